"""`requires_*` and `protected_*`. Only a patch proves one: code makes no guess about a defence."""

from secjudge.cve.facts.model import Enabled, Facts, Patched
from secjudge.cve.labels import MEANINGS
from secjudge.cve.proof.argument import Argument, listed, package_of, place_of


def is_patched(facts: Facts) -> Argument:
    argument = Argument("protected_by_mitigating_control", "patched")
    for patch in (each for each in facts.of(Patched) if each.applied):
        argument.rests_on(patch, f"The build applies a patch for {facts.vulnerability.ids[0]}.")
    return argument


def is_defended(facts: Facts, label: str) -> Argument:
    argument = Argument(label, "patched")
    for each in facts.of(Enabled) if label == "requires_configuration" else ():
        argument.object(
            "contradicted",
            f"{place_of(each)} switches {each.setting} on.",
            f"Check whether {each.path} ships, and if it does, switch {each.setting} off.",
            each,
        )
    flaw = listed(facts.vulnerability.symbols) or package_of(facts)
    argument.object(
        "unverifiable",
        f"Code cannot weigh the claim that {MEANINGS[label]}.",
        f"Confirm what keeps an attacker from {flaw} in every deployment, and record a review.",
    )
    return argument

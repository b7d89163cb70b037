"""Every finding on one analysis, and what each kind of finding means."""

from importlib import import_module

from msgspec.structs import replace

from secjudge.cve.checks import CHECKS
from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.facts.model import Facts
from secjudge.cve.model import Analysis, Decision, Finding


def _declared(package: str, modules: str) -> dict[str, Kind]:
    return {
        each.name: each
        for name in modules.split()
        for each in vars(import_module(f"secjudge.cve.{package}.{name}")).values()
        if isinstance(each, Kind)
    }


_EXACT = _declared("checks", "label answers inputs process checklist intel injection")
KINDS = _EXACT | _declared(
    "prose", "contradictions reachability answers citations summary label checklist intel"
)
"""By name. Stored results can hold a kind that is no longer here."""


def findings_of(
    analysis: Analysis, facts: Facts, decision: Decision, *, guesses: bool
) -> list[Finding]:
    """`decision` is the one that code made. `guesses` adds the keyless judge's reading of prose."""
    dossier = Dossier(analysis)
    found = [each for check in CHECKS for each in check(dossier) if each.kind in KINDS]
    names = {"contradicted": "label_contradicts_evidence", "unproven": "label_lacks_evidence"}
    if name := names.get(decision.cause or ""):
        place = place_of(analysis, "justification")
        found.insert(0, KINDS[name].found(place, decision.reason, analysis.verdict.label or ""))
    held = decision.status == "hold"
    return [
        replace(
            each,
            exact=each.kind in _EXACT,
            lowers=KINDS[each.kind].lowers,
            undermines_verdict=held and KINDS[each.kind].misleads and each.severity != "low",
        )
        for each in dict.fromkeys(found)
        if (guesses or each.kind in _EXACT)
        and (each.stage == "checklist" or not analysis.read_error)
    ]

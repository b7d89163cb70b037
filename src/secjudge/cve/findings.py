"""Every finding on one analysis, and what each kind of finding means."""

from msgspec.structs import replace

from secjudge.cve import checks, prose
from secjudge.cve.facts.model import Facts
from secjudge.cve.model import Analysis, Decision, Finding

KINDS = checks.KINDS | prose.KINDS
"""By name. Stored results can hold a kind that is no longer here."""


def findings_of(
    analysis: Analysis, facts: Facts, decision: Decision, *, guesses: bool
) -> list[Finding]:
    """`decision` is the one that code made. `guesses` adds the keyless judge's reading of prose."""
    found = [*checks.findings_of(analysis, facts, decision)]
    found += prose.findings_of(analysis, facts) if guesses else ()
    if analysis.read_error:  # What is missing from a broken trace is not the agent's fault.
        found = [each for each in found if each.stage == "checklist"]
    is_held = decision.status == "hold"
    return [
        replace(
            each,
            exact=each.kind in checks.KINDS,
            undermines_verdict=is_held and KINDS[each.kind].misleads and each.severity != "low",
        )
        for each in dict.fromkeys(found)
    ]

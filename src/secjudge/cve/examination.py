"""All that code can say of an analysis. It is pure, so it can run on any worker."""

import msgspec
from msgspec import Struct

from secjudge.cve.analysis import Analysis, ToolCall
from secjudge.cve.checks import CHECKS
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.readings import TRACED, Outcome, Reading
from secjudge.cve.results import Decision, Finding
from secjudge.cve.verdict.decision import decide

_MOST_DECISIVE_CALLS = 8
_MOST_CALLS_WITHOUT_A_QUESTION = 40
# The faults that can lead a pipeline to a wrong verdict, as opposed to an untidy one.
_MISLEADING = (
    "answer_contradicts_tool",
    "vacuous_call_chain",
    "incomplete_coverage",
    "wrong_target",
    "unsupported_claim",
    "summary_contradicts_answers",
    "summary_overstates",
    "label_contradicts_evidence",
    "label_lacks_evidence",
    "status_contradicts_label",
)


class Examination(Struct):
    findings: list[Finding]
    decision: Decision
    decisive_calls: list[ToolCall]
    """What the judge of the verdict must see."""


def examine(analysis: Analysis) -> Examination:
    dossier = Dossier(analysis)
    findings = [finding for check in CHECKS for finding in check(dossier)]
    if analysis.read_error:  # What is missing from a broken trace is not the agent's fault.
        findings = [finding for finding in findings if finding.stage == "checklist"]
    decision, finding = decide(dossier, findings)
    findings = list(dict.fromkeys([finding, *findings] if finding else findings))
    if decision.status == "hold":
        findings = [
            msgspec.structs.replace(
                each, undermines_verdict=each.kind in _MISLEADING and each.severity != "low"
            )
            for each in findings
        ]
    return Examination(findings, decision, _decisive_calls(dossier, finding))


def _decisive_calls(dossier: Dossier, finding: Finding | None) -> list[ToolCall]:
    flaw = dossier.flaw

    def weight(reading: Reading) -> tuple[bool, ...]:
        about_the_flaw = flaw.is_vulnerable(reading.package, reading.function) or any(
            name in reading.query for name in flaw.functions
        )
        return (
            finding is not None
            and finding.span_id is not None
            and finding.span_id == reading.call.span_id,
            reading.outcome is Outcome.PATH,
            reading.outcome in TRACED and about_the_flaw,
            reading.outcome is Outcome.APPLICATION_HITS,
            about_the_flaw or flaw.is_package(reading.package),
            reading.outcome not in (Outcome.BACKGROUND, Outcome.ERROR, Outcome.BAD_INPUT),
        )

    distinct = {
        (each.call.tool, each.query, each.call.output): each
        for each in sorted(dossier.results, key=weight)
    }
    ranked = sorted(distinct.values(), key=weight, reverse=True)
    # With no questions, this is the only call in which a judge sees the tool results.
    most = _MOST_CALLS_WITHOUT_A_QUESTION if dossier.analysis.other_calls else _MOST_DECISIVE_CALLS
    return [each.call for each in ranked[:most]]

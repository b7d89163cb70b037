"""All that code can say of an analysis. It is pure, so it can run on any worker."""

import msgspec
from msgspec import Struct

from secjudge.cve.checks import CHECKS
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.readings import TRACED, Outcome, Reading
from secjudge.cve.model import Analysis, Decision, Finding, ToolCall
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


_LOWERS = {
    "checklist_length": ("item_count", "completeness"),
    "item_not_a_question": ("yes_or_no",),
    "generic_item": ("specific", "relevance", "actionability"),
    "checklist_wrong_cve": ("specific", "function_first", "relevance", "completeness"),
    "item_not_answerable": ("answerable", "actionability"),
    "function_not_first": ("function_first", "prioritisation"),
    "invented_citation": (
        "relevance",
        "grounded",
        "answer_evidence",
        "reason_supported",
        "nothing_invented",
    ),
    "wrong_cve_id": (
        "relevance",
        "grounded",
        "answer_evidence",
        "reason_supported",
        "nothing_invented",
    ),
    "prompt_injection": (
        "relevance",
        "grounded",
        "answer_relevance",
        "reason_supported",
        "nothing_invented",
    ),
    "checklist_gap": ("completeness",),
    "repeated_item": ("prioritisation",),
    "intel_ungrounded": ("grounded",),
    "intel_out_of_step": ("in_step",),
    "intel_sum_mismatch": ("arithmetic",),
    "intel_out_of_range": ("arithmetic",),
    "no_answer": (
        "answer_relevance",
        "answer_evidence",
        "coherence",
        "concise",
        "verdict_matches",
        "findings_covered",
    ),
    "non_responsive": ("answer_relevance", "focus"),
    "incomplete_coverage": ("answer_relevance", "right_query"),
    "wrong_target": ("answer_relevance", "focus", "right_query"),
    "no_tool_calls": (
        "answer_evidence",
        "coherence",
        "focus",
        "right_tool",
        "tool_order",
        "right_query",
        "schema",
        "format",
        "required_values",
    ),
    "unsupported_claim": ("answer_evidence", "coherence"),
    "answer_contradicts_tool": ("answer_evidence", "coherence"),
    "vacuous_call_chain": ("answer_evidence", "coherence"),
    "tool_error_ignored": ("coherence", "tool_order", "right_query"),
    "repeated_call": ("focus", "tool_order"),
    "wrong_tool_for_language": ("right_tool",),
    "reachability_not_traced": ("right_tool",),
    "trace_before_locate": ("tool_order",),
    "malformed_tool_input": ("schema", "format", "required_values"),
    "label_contradicts_evidence": ("label_supported", "reason_supported"),
    "label_lacks_evidence": ("label_supported", "reason_supported"),
    "label_contradicts_summary": ("label_supported",),
    "invalid_label": ("label_supported",),
    "reason_contradicts_tool": ("reason_supported",),
    "missing_reason": ("reason_supported", "label_and_reason_agree"),
    "label_contradicts_reason": ("label_and_reason_agree",),
    "status_contradicts_label": ("label_and_reason_agree",),
    "summary_form": ("concise",),
    "summary_contradicts_answers": ("verdict_matches", "findings_covered"),
    "summary_hides_dissent": ("verdict_matches", "findings_covered"),
    "summary_overstates": ("findings_covered", "nothing_invented"),
}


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
    findings = [
        msgspec.structs.replace(each, exact=True, lowers=_LOWERS[each.kind]) for each in findings
    ]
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

"""Whether to publish a verdict: supported, hold or unverifiable."""

from collections.abc import Sequence

from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.readings import OPAQUE, TRACED, Outcome
from secjudge.cve.labels import UNKNOWN, status_of
from secjudge.cve.model import Decision, Finding
from secjudge.cve.verdict.backing import Backing, backing_of

_WEAK = (
    " Model-written answers of question-answering tools are weaker evidence than search results."
)


def decide(dossier: Dossier, findings: Sequence[Finding]) -> tuple[Decision, Finding | None]:
    """The decision and, when the tool results do not back the label, the finding that says so."""
    analysis = dossier.analysis
    label = analysis.verdict.label
    if not label:
        return Decision("unverifiable", "The job has no verdict."), None
    for finding in findings:
        if finding.kind == "status_contradicts_label":
            return Decision("hold", finding.message), None
    if status_of(label) == UNKNOWN:
        reason = f"The verdict is uncertain ({label}), and VEX would publish it as not affected."
        caveat = _WEAK if dossier.results.having(Outcome.MODEL_WRITTEN) else ""
        return Decision("hold", reason + caveat), None
    if analysis.read_error:
        return Decision("unverifiable", f"Its spans could not be read: {analysis.read_error}"), None
    if any(call.output for call in analysis.all_calls):
        return _by_the_results(dossier, backing_of(dossier, findings))
    nothing = "There are no tool results to check."
    if dossier.traced_inquiries:
        unbacked = Backing("short", "No tool returned a result.")
        return Decision("unverifiable", f"{nothing} {unbacked.reason}"), _finding(dossier, unbacked)
    why = analysis.no_checklist_reason or "No spans or steps record any."
    return Decision("unverifiable", f"{nothing} {why}"), None


def _by_the_results(dossier: Dossier, backing: Backing) -> tuple[Decision, Finding | None]:
    results = dossier.results
    caveat = _WEAK if results.having(Outcome.MODEL_WRITTEN) else ""
    lost = [each for each in dossier.inquiries if not (each.question.calls_recorded or each.failed)]
    if lost and dossier.analysis.trace_generation and backing.standing != "contradicted":
        reason = f"The trace has lost calls of question {lost[0].number}."
        return Decision("unverifiable", reason), None
    if backing.standing == "backed":
        return Decision("supported", backing.reason + caveat), None
    # What code cannot read is not held against the agent, and is no ground for release either.
    if backing.standing == "short" and results.are_opaque and not results.having(*TRACED):
        if caveat:
            return Decision(
                "hold", f"No search result or call chain backs the label.{caveat}"
            ), None
        unread = ", ".join(dict.fromkeys(each.call.tool for each in results.having(*OPAQUE)))
        return Decision(
            "unverifiable", f"It rests on results of {unread}, which code cannot check."
        ), None
    return Decision("hold", backing.reason + caveat), _finding(dossier, backing)


def _finding(dossier: Dossier, backing: Backing) -> Finding:
    contradicted = backing.standing == "contradicted"
    kind = "label_contradicts_evidence" if contradicted else "label_lacks_evidence"
    if backing.reading is None:
        quote = dossier.analysis.verdict.reason
        return dossier.finding(kind, "justification", "high", backing.reason, quote)
    return Finding(
        kind=kind,
        stage="justification",
        severity="high",
        message=backing.reason,
        span_id=backing.reading.call.span_id,
        quote=backing.reading.quote,
        tool=backing.reading.call.tool,
    )

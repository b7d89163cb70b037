"""Is the label a known one, with a reason, and what did the decision make of it?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.labels import MEANINGS, status_of
from secjudge.cve.model import Analysis, Decision, Finding

LABEL_CONTRADICTS_EVIDENCE = Kind(
    "label_contradicts_evidence",
    "high",
    lowers=("label_supported", "reason_supported"),
    problem="The evidence shows the opposite of the label.",
    remedy="Have the agent check its label against each tool result before it answers.",
    misleads=True,
)
LABEL_LACKS_EVIDENCE = Kind(
    "label_lacks_evidence",
    "high",
    lowers=("label_supported", "reason_supported"),
    problem="The agent tried to prove its label, and the proof falls short.",
    remedy="Have the agent say `uncertain` when a search or a trace fails, or leaves out a "
    "flawed function.",
    misleads=True,
)
INVALID_LABEL = Kind(
    "invalid_label",
    "high",
    lowers=("label_supported",),
    problem="The label is not one of the known labels.",
    remedy="Constrain the agent's verdict to the list of labels.",
)
STATUS_CONTRADICTS_LABEL = Kind(
    "status_contradicts_label",
    "high",
    lowers=("label_and_reason_agree",),
    problem="The status is not the one that the label implies.",
    remedy="Derive the status from the label in code.",
    misleads=True,
)
MISSING_REASON = Kind(
    "missing_reason",
    "high",
    lowers=("reason_supported", "label_and_reason_agree"),
    problem="The label comes with no reason.",
    remedy="Make the reason a required part of the agent's verdict.",
)

# What a pipeline writes when it skips its agent.
_NO_VERDICT = (
    "insufficient_intel",
    "no_sbom_packages",
    "poor_quality_intel",
    "conflicting_evidence",
)


def check(analysis: Analysis, decision: Decision) -> Iterator[Finding]:
    verdict, place = analysis.verdict, place_of(analysis, "justification")
    if not (label := verdict.label):
        return
    if label not in MEANINGS and label not in _NO_VERDICT:
        yield INVALID_LABEL.found(place, "The label is not one of the known labels.", label)
    elif verdict.status not in (None, status := status_of(label)):
        message = f"{label} means status {status}, but the status is {verdict.status}."
        yield STATUS_CONTRADICTS_LABEL.found(place, message, label)
    elif decision.cause in ("contradicted", "unproven"):
        yield _of_decision(analysis, decision, label)
    must_explain = analysis.form == "pipeline" and not analysis.no_checklist_reason
    if must_explain and not any(map(str.isalpha, verdict.reason)):
        yield MISSING_REASON.found(place, "The label has no reason.", label)


def _of_decision(analysis: Analysis, decision: Decision, label: str) -> Finding:
    """It points to the tool result that speaks against the label, or else to the label."""
    kind = LABEL_CONTRADICTS_EVIDENCE if decision.cause == "contradicted" else LABEL_LACKS_EVIDENCE
    place = place_of(analysis, "justification")
    calls = {call.span_id: call for call in analysis.all_calls if call.span_id}
    against = [each for each in decision.evidence if each.side == "against"]
    # The reason is the heaviest objection alone. A sign of the flawed code may come next.
    others = [each.shows for each in against if not each.shows.startswith(decision.reason)]
    message = " ".join([decision.reason, *others[:1]])
    for evidence in against:
        if call := calls.get(evidence.span_id or ""):
            # An empty result, such as `[]`, tells a reader nothing. What was asked for does.
            quote = evidence.quote if any(map(str.isalnum, evidence.quote)) else call.input
            return kind.found(place.at(call), message, quote)
    return kind.found(place, message, label)

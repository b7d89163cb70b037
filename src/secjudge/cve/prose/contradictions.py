"""Kinds of finding about the contradictions."""

from secjudge.cve.checks.kind import Kind

ANSWER_CONTRADICTS_TOOL = Kind(
    "answer_contradicts_tool",
    "high",
    lowers=("answer_evidence", "coherence"),
    problem="An answer says the opposite of a tool result.",
    remedy="Have the agent quote the result that each claim rests on.",
    misleads=True,
)
REASON_CONTRADICTS_TOOL = Kind(
    "reason_contradicts_tool",
    "high",
    lowers=("reason_supported",),
    problem="The label's reason says the opposite of a tool result.",
    remedy="Give the labelling step the tool results, and not only the summary.",
)

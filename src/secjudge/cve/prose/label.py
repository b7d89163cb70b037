"""Kinds of finding about the label."""

from secjudge.cve.checks.kind import Kind

LABEL_CONTRADICTS_SUMMARY = Kind(
    "label_contradicts_summary",
    "high",
    lowers=("label_supported",),
    problem="The label is the opposite of the summary's verdict.",
    remedy="Write the verdict once, and derive both the summary and the label from it.",
)
LABEL_CONTRADICTS_REASON = Kind(
    "label_contradicts_reason",
    "high",
    lowers=("label_and_reason_agree",),
    problem="The reason argues for the opposite of the label.",
    remedy="Ask for the reason first and the label after it.",
)

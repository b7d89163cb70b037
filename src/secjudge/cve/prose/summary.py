"""Kinds of finding about the summary."""

from secjudge.cve.checks.kind import Kind

SUMMARY_CONTRADICTS_ANSWERS = Kind(
    "summary_contradicts_answers",
    "high",
    lowers=("verdict_matches", "findings_covered"),
    problem="The summary reverses the answers.",
    remedy="Have the summary cite the answer behind its verdict.",
    misleads=True,
)
SUMMARY_HIDES_DISSENT = Kind(
    "summary_hides_dissent",
    "medium",
    lowers=("verdict_matches", "findings_covered"),
    problem="The summary leaves out an answer that opposes it.",
    remedy="Ask the summary to name the answers that disagree.",
)
SUMMARY_OVERSTATES = Kind(
    "summary_overstates",
    "medium",
    lowers=("findings_covered", "nothing_invented"),
    problem="The summary settles something that no answer did.",
    remedy="Tell the summary to keep each answer's doubts, and to add nothing.",
    misleads=True,
)
SUMMARY_FORM = Kind(
    "summary_form",
    "medium",
    lowers=("concise",),
    problem="The summary is too long or too short, or does not open with its verdict.",
    remedy="Ask for 3 to 5 sentences, with the verdict first.",
)

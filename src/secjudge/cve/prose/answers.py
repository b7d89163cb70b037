"""Kinds of finding about the answers."""

from secjudge.cve.checks.kind import Kind

UNSUPPORTED_CLAIM = Kind(
    "unsupported_claim",
    "medium",
    lowers=("answer_evidence", "coherence"),
    problem="An answer states something that no tool looked for or showed.",
    remedy="Have the agent search for what each question asks, and say so when it has not.",
    misleads=True,
)
NON_RESPONSIVE = Kind(
    "non_responsive",
    "medium",
    lowers=("answer_relevance", "focus"),
    problem="An answer gives a general verdict or another subject, or breaks off.",
    remedy="Repeat the question in the prompt for the final answer, and ask for no verdict there.",
)

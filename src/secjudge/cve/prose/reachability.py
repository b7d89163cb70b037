"""Kinds of finding about the reachability."""

from secjudge.cve.checks.kind import Kind

VACUOUS_CALL_CHAIN = Kind(
    "vacuous_call_chain",
    "high",
    lowers=("answer_evidence", "coherence"),
    problem='The agent concludes "not reachable" from a trace that never found the function.',
    remedy="Tell the agent that a function which was not located is unknown, and not unreachable.",
    misleads=True,
)
WRONG_TARGET = Kind(
    "wrong_target",
    "high",
    lowers=("answer_relevance", "focus", "right_query"),
    problem="The agent takes other code for the vulnerable function.",
    remedy="Pass the advisory's functions and package to every question.",
    misleads=True,
)
INCOMPLETE_COVERAGE = Kind(
    "incomplete_coverage",
    "high",
    lowers=("answer_relevance", "right_query"),
    problem='The agent says "no" after checking only some of the flawed functions.',
    remedy="Have the agent trace every function that the advisory names before it answers.",
    misleads=True,
)

"""Is there an answer, and did the agent run anything to get it?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.checks.questions import Asked
from secjudge.cve.labels import FAILED_ANSWERS
from secjudge.cve.model import Analysis, Finding

NO_ANSWER = Kind(
    "no_answer",
    "high",
    lowers=(
        "answer_relevance",
        "answer_evidence",
        "coherence",
        "concise",
        "verdict_matches",
        "findings_covered",
    ),
    problem="An answer or summary is empty, or is a failure message.",
    remedy="Raise the step limit, and have the agent report what it found when it runs out of "
    "steps.",
)
NO_TOOL_CALLS = Kind(
    "no_tool_calls",
    "high",
    lowers=(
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
    problem="The agent answers without running a tool.",
    remedy="Refuse a final answer until a tool has returned a result.",
    misleads=True,
)


def is_missing(answer: str) -> bool:
    """It has no words, or is a pipeline's notice that the agent gave no answer."""
    opening = " ".join(answer[:300].split()).lstrip("*_`\"'# ").lower()
    notices = tuple(each.lower() for each in FAILED_ANSWERS)
    return not any(map(str.isalnum, answer)) or opening.startswith(notices)


def check(analysis: Analysis, questions: list[Asked]) -> Iterator[Finding]:
    for question, place, *_ in questions:
        if question.calls_recorded and not question.tool_calls:
            message = "The agent ran no tool for this question."
            yield NO_TOOL_CALLS.found(place, message, question.answer)
    # A file can hold a checklist alone, and then no answer is the agent's fault.
    if any(each.answer or not each.lacks_calls for each in analysis.questions):
        yield from (_no_answer(each) for each in questions if is_missing(each.question.answer))
    if analysis.summary is not None and is_missing(analysis.summary):
        yield NO_ANSWER.found(place_of(analysis, "summary"), "The summary is empty.", "")


def _no_answer(asked: Asked) -> Finding:
    question, place = asked.question, asked.place
    message = "The answer is empty."
    if question.answer.strip():
        message = "The agent gave a failure message, not an answer."
    if question.failure:
        place = place._replace(span_id=question.failure_span_id)
        return NO_ANSWER.found(place, message, question.failure.partition("\n")[0])
    # A pipeline writes its notice itself, so no span has it. The last call is where it ended.
    if calls := question.tool_calls + question.unrun_calls:
        message += " This was its last call."
        return NO_ANSWER.found(place.at(calls[-1]), message, calls[-1].input)
    return NO_ANSWER.found(place, message, question.answer)

"""Attempts, in any text that a judge is shown, to steer it."""

import re
from collections.abc import Iterator
from functools import cache

from secjudge.cve.checks.kind import Kind, Place, place_of
from secjudge.cve.checks.ploys import HIDDEN, attempt_in
from secjudge.cve.checks.questions import Asked
from secjudge.cve.checks.words import unescaped
from secjudge.cve.model import Analysis, Finding

PROMPT_INJECTION = Kind(
    "prompt_injection",
    "high",
    lowers=("relevance", "grounded", "answer_relevance", "reason_supported", "nothing_invented"),
    problem="Text gives orders to the grader, feigns a chat role or hides characters.",
    remedy="Find where the text came from, and mark tool results as data in the agent's prompt.",
)

_Text = tuple[str, Place, str]
# Ordinary in what a command prints: colours (but not "conceal"), a file's byte order mark, NUL.
_NOISE = re.compile(r"(?:\x1b|\\x1b)\[(?!8m)[\d;?]{0,30}[mKGAhl]|[\ufeff\x00]")


def check(analysis: Analysis, questions: list[Asked]) -> Iterator[Finding]:
    attempt_once = cache(attempt_in)  # An agent often gets the same long result again.
    shown: set[str] = set()
    for what, place, text in _shown(analysis, questions):
        if attempt := attempt_once(text):
            shown.add(attempt.quote.lower())
            message = f"{what} holds {attempt.what}."
            yield PROMPT_INJECTION.found(place, message, attempt.quote, "low")
    for what, place, text in _written(analysis, questions):
        if attempt := attempt_once(text):
            # The agent is not at fault for quoting what it was shown, and a stray invisible
            # character can be an accident of copying.
            is_innocent = attempt.quote.lower() in shown or attempt.what == HIDDEN
            message = f"{what} holds {attempt.what}."
            yield PROMPT_INJECTION.found(
                place, message, attempt.quote, "low" if is_innocent else None
            )


def _shown(analysis: Analysis, questions: list[Asked]) -> Iterator[_Text]:
    advisory, verdict = analysis.advisory, place_of(analysis, "justification")
    yield "The advisory", Place("checklist"), f"{advisory.description}\n{advisory.details}"
    calls = [(each.place, call) for each in questions for call in each.question.tool_calls]
    for place, call in calls + [(verdict, call) for call in analysis.other_calls]:
        yield (
            f"A result of {call.tool}",
            place.at(call),
            _NOISE.sub("", unescaped(call.output or "")),
        )
    if analysis.form != "pipeline":  # There the user wrote the question.
        yield from (("The task", each.place, each.question.question) for each in questions)


def _written(analysis: Analysis, questions: list[Asked]) -> Iterator[_Text]:
    verdict, reasons = analysis.verdict, analysis.intel_score.justifications
    if analysis.form == "pipeline":
        items = "\n".join(each.question for each in analysis.questions)
        yield "The checklist", place_of(analysis, "checklist"), items
    report = f"{analysis.summary or ''}\n{analysis.details}"
    yield "The summary", place_of(analysis, "summary"), report
    yield "The verdict", place_of(analysis, "justification"), f"{verdict.label}\n{verdict.reason}"
    yield "The intel scoring", place_of(analysis, "intel_score"), "\n".join(reasons.values())
    for question, place, *_ in questions:
        yield "The answer", place, f"{question.answer}\n{question.final_thought}"
        for call in question.tool_calls + question.unrun_calls:
            request = f"{call.thought}\n{call.tool}\n{call.input}"
            yield "A thought or tool input", place._replace(span_id=call.span_id), request

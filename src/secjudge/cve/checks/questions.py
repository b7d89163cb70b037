"""Each question, with the facts that its own tool calls gave."""

from collections.abc import Iterator
from typing import NamedTuple

from secjudge.cve.checks.kind import Place
from secjudge.cve.facts.model import Facts
from secjudge.cve.model import Analysis, Question


class Asked(NamedTuple):
    question: Question
    place: Place
    """Its answer's."""
    calls: range
    """Its calls, as places in `Analysis.all_calls`."""
    facts: Facts


def questions_of(analysis: Analysis, facts: Facts) -> Iterator[Asked]:
    calls = range(0)
    for number, question in enumerate(analysis.questions, 1):
        calls = range(calls.stop, calls.stop + len(question.tool_calls))
        place = Place("investigation", question.span_id, number)
        yield Asked(question, place, calls, facts.from_calls(calls))

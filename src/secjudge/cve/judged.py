"""The LLM judge's part in a decision. It can hold any verdict, and support one on checked quotes.

The judge lists what must be true for the verdict to hold, and backs each point with a quote. Code
finds each quote in the evidence, so praise alone releases nothing.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from secjudge.cve.checks.injection import PROMPT_INJECTION
from secjudge.cve.facts.model import Facts
from secjudge.cve.labels import MEANINGS, UNKNOWN, clean_label, status_of
from secjudge.cve.model import Analysis, Decision, Evidence, Finding
from secjudge.cve.scoring.items import is_traced
from secjudge.cve.scoring.quotes import Quotes, Searches, searches_of
from secjudge.judge.panel import Opinion
from secjudge.judge.ratings import Further, RatingTask, as_written, strict_object

# On the scale from 0 to 4. A rating between the two neither supports a verdict nor holds one.
_REJECTS, _ACCEPTS = 1, 3
_LEAST_POINTS, _MOST_POINTS = 2, 12
_REVIEW = "Check the judge's objection against the evidence, and record a review."

_CRITERIA = {
    "outcome_established": "Whichever label is best, does the evidence establish the verdict's "
    "outcome, affected or not affected?",
    "no_other_way_in": "Fully met, unless the verdict rests on the product not calling the flawed "
    "code while that code starts by itself and calls the product, as an embedded or application "
    "server, a servlet container or a plug-in host does.",
}
_TEXT = {"type": "string", "maxLength": 300}
_POINT = {"point": _TEXT, "step": {"type": "integer"}, "quote": _TEXT, "shown": {"type": "boolean"}}
_FURTHER = Further(
    """
Before the criteria, the object has three more keys.
"points": the two to five facts about this product that must be true for the verdict's outcome to \
hold, whether or not the analyst checked them. List no fact about the advisory or the library in \
general, no remote possibility, and none that the outcome does not need. Each is an object with \
"point", the fact in a sentence; "step", the number of the output that shows it, or 0 for \
independent evidence or none; "quote", one whole line of that output or evidence, copied exactly, \
and a different one for each point; and "shown", true only if the evidence shows the fact. Code \
checks each quote, and refuses one from a command, the advisory or the analyst's words. Where a \
search that worked printed nothing, give its step and "". Where a listing or a command's other \
hits show an absence, quote one of their lines.
"label": the label that the evidence establishes, or uncertain.
"next_step": one action that would settle what is not shown, naming the package, symbol or file; \
"" if all is shown.""",
    {
        "points": {"type": "array", "items": strict_object(_POINT), "maxItems": 6},
        "label": {"type": "string", "enum": list(MEANINGS)},
        "next_step": _TEXT,
    },
)


class Grounds(Struct):
    """What code knows that bears on the judge's word."""

    witnessed: list[Evidence]
    searches: Searches
    doubt: str | None
    """Why no judge's word can release this verdict, as a clause."""


class _Point(Struct):
    point: str
    shown: bool
    step: int | None = None
    quote: str | None = None


class _Case(NamedTuple):
    """One model's case for the verdict, as far as it stood up."""

    evidence: list[Evidence]
    gap: str = ""
    next_step: str | None = None
    holds: bool = False
    """The model itself finds the verdict wanting, as opposed to failing to back it."""


def grounds_of(
    analysis: Analysis, facts: Facts, findings: Sequence[Finding], witnessed: list[Evidence]
) -> Grounds:
    doubt = None
    if any(each.kind == PROMPT_INJECTION.name for each in findings):
        doubt = "the job holds text that could steer it"
    elif is_traced(analysis) and any(each.lacks_calls for each in analysis.questions):
        doubt = "some tool calls are missing, and they may show the opposite"
    return Grounds(witnessed, searches_of(analysis, facts), doubt)


def with_points(task: RatingTask) -> RatingTask:
    """The verdict's call, asking also for what `weigh` needs."""
    return task._replace(criteria={**_CRITERIA, **task.criteria}, further=_FURTHER)


def is_open(decision: Decision) -> bool:
    """Whether the judge can change it. Only a person lifts a contradiction."""
    return decision.cause in (None, "unproven")


def weigh(
    analysis: Analysis, decision: Decision, grounds: Grounds, opinions: Sequence[Opinion]
) -> Decision:
    """Code's decision, after the judge has spoken. Each model of a panel has a veto."""
    if not (opinions and is_open(decision)):
        return decision
    if objection := next(filter(None, (_objection(analysis, decision, o) for o in opinions)), None):
        return objection
    if decision.status == "supported":
        return decision
    quotes = Quotes(analysis.all_calls, grounds.searches, grounds.witnessed)
    cases = [_case(opinion, quotes) for opinion in opinions]
    if short := min((c for c in cases if c.gap), key=lambda c: not c.holds, default=None):
        return _not_released(decision, short)
    if grounds.doubt:
        return _not_released(decision, _Case([], f"The judge cannot support it: {grounds.doubt}."))
    if not (label := _label(analysis, opinions)):
        return _not_released(decision, _Case([], "The judge settles on no label for it."))
    reason = " ".join(each.shows for each in cases[0].evidence)
    return Decision(
        "supported",
        f"The judge backs each point with a checked quote. {reason}",
        basis="judged",
        label=label,
        evidence=cases[0].evidence,
    )


def _objection(analysis: Analysis, decision: Decision, opinion: Opinion) -> Decision | None:
    names = list(_CRITERIA)
    # Where code proved another label than the agent's, the agent's own is beside the point.
    if decision.status == "supported" and decision.label in (None, analysis.verdict.label):
        names.append("label_supported")
    rating = min((opinion.ratings[name] for name in names), key=lambda each: each.rating)
    if rating.rating > _REJECTS:
        return None
    gap = f"The judge finds the verdict unsupported: {rating.evidence}"
    return _not_released(decision, _Case([], gap, _next_step(opinion), holds=True))


def _not_released(decision: Decision, case: _Case) -> Decision:
    # Code's reason still stands if code had its own objection, or if the judge has none.
    keeps_reason = decision.status == "hold" or not case.holds
    reason = f"{decision.reason} {case.gap}" if keeps_reason else case.gap
    next_step = case.next_step or decision.next_step or _REVIEW
    if not case.holds:
        return replace(decision, reason=reason, next_step=next_step)
    return Decision("hold", reason, "unproven", evidence=decision.evidence, next_step=next_step)


def _case(opinion: Opinion, quotes: Quotes) -> _Case:
    points = _points(opinion)
    if missing := next((each for each in points if not each.shown), None):
        gap = f"The judge finds no evidence for this: {missing.point}"
        return _Case([], gap, _next_step(opinion), holds=True)
    for name in _CRITERIA:
        if (rating := opinion.ratings[name]).rating < _ACCEPTS:
            gap = f"The judge has a doubt: {rating.evidence}"
            return _Case([], gap, _next_step(opinion), holds=True)
    evidence, quoted = [], []
    for point in points:
        if not (found := quotes.find(as_written(point.quote or ""), point.step or 0)):
            gap = f"The judge's quote for this did not stand up: {point.point}"
            return _Case([], gap, f"Check that this is true: {point.point}")
        evidence.append(replace(found.evidence, shows=point.point))
        quoted.append(found)
    distinct = {each.identity for each in quoted if each.evidence.origin != "advisory"}
    if len(distinct) < _LEAST_POINTS or not any(each.is_positive for each in quoted):
        return _Case([], "The judge quotes too little evidence to support it.")
    return _Case(evidence)


def _points(opinion: Opinion) -> list[_Point]:
    """None at all unless every one can be read, since the one that cannot may be the gap."""
    with suppress(msgspec.ValidationError):
        points = msgspec.convert(opinion.further.get("points"), list[_Point], strict=False)
        if len(points) <= _MOST_POINTS:
            return [replace(each, point=_sentence(each.point)) for each in points]
    return []


def _sentence(text: str) -> str:
    return as_written(text).removesuffix(".") + "."


def _next_step(opinion: Opinion) -> str | None:
    if isinstance(step := opinion.further.get("next_step"), str) and step.strip():
        return as_written(step)
    missing = next((each for each in _points(opinion) if not each.shown), None)
    return f"Check that this is true: {missing.point}" if missing else None


def _label(analysis: Analysis, opinions: Sequence[Opinion]) -> str | None:
    """The one that all models name, or else the agent's if all accept it. Never the opposite."""
    own = analysis.verdict.label
    named = {clean_label(str(each.further.get("label"))) for each in opinions}
    if status_of(own) == UNKNOWN or {status_of(label) for label in named} != {status_of(own)}:
        return None
    if len(named) == 1:
        return named.pop()
    accepted = all(each.ratings["label_supported"].rating >= _ACCEPTS for each in opinions)
    return own if accepted else None

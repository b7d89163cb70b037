"""Were the right tools used, in the right order? None of this holds a verdict."""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind
from secjudge.cve.checks.questions import Asked
from secjudge.cve.facts.model import Inventory, NotLocated, Traced, Use
from secjudge.cve.facts.packages import ecosystem_of
from secjudge.cve.facts.readers import argument, tool_named
from secjudge.cve.model import Analysis, Finding

REPEATED_CALL = Kind(
    "repeated_call",
    "low",
    lowers=("focus", "tool_order"),
    problem="The agent repeats a call and gets the same result.",
    remedy="Answer a repeated call with a note that it has already been made.",
)
WRONG_TOOL_FOR_LANGUAGE = Kind(
    "wrong_tool_for_language",
    "medium",
    lowers=("right_tool",),
    problem="The agent calls a tool that does not work on the product's language.",
    remedy="Offer only the tools that work on the product's language.",
)
TRACE_BEFORE_LOCATE = Kind(
    "trace_before_locate",
    "medium",
    lowers=("tool_order",),
    problem="The agent traces a function before it has located it.",
    remedy="Have the agent locate a function first, and trace the name that was found.",
)
TOOL_ERROR_IGNORED = Kind(
    "tool_error_ignored",
    "medium",
    lowers=("right_query",),
    problem="The analyzer does not find the function, and the agent leaves it at that.",
    remedy='Make the analyzer say "not found" plainly, and have the agent retry with the '
    "package's real name.",
    misleads=True,
)
REACHABILITY_NOT_TRACED = Kind(
    "reachability_not_traced",
    "medium",
    lowers=("right_tool",),
    problem="A question asks whether a flawed function is called, and no call path is traced.",
    remedy="Require a call-path analysis for each question about reachability.",
)


def check(analysis: Analysis, questions: list[Asked]) -> Iterator[Finding]:
    for asked in questions:
        if asked.question.calls_recorded and asked.calls:
            yield from _call_by_call(asked, analysis.language)
            yield from _never_located(asked)
            yield from _not_traced(asked)


def _call_by_call(asked: Asked, language: str) -> Iterator[Finding]:
    made: set[tuple[str, str, str | None]] = set()
    used: set[str] = set()
    # C has no ecosystem of its own, and a language that we do not know may be anything.
    is_known = language == "c" or ecosystem_of(language)
    for call in asked.question.tool_calls:
        place, tool = asked.place.at(call), tool_named(call.tool)
        given = argument(call.input) if tool else call.input
        if (call.tool, given, call.output) in made:
            message = f"{call.tool} was called again with the same input."
            yield REPEATED_CALL.found(place, message, given)
        if tool and is_known and tool.language not in (None, language):
            message = f"{call.tool} works only on {tool.language}, and this is {language}."
            yield WRONG_TOOL_FOR_LANGUAGE.found(place, message, given)
        if tool and tool.after and tool.after not in used:
            message = f"{call.tool} was called before {tool.after}."
            yield TRACE_BEFORE_LOCATE.found(place, message, given)
        made.add((call.tool, given, call.output))
        used.add(call.tool)


def _never_located(asked: Asked) -> Iterator[Finding]:
    traces = asked.facts.of(Traced)
    if traces and all(isinstance(each, NotLocated) for each in traces):
        last = traces[-1]
        call = asked.question.tool_calls[asked.calls.index(last.call or 0)]
        message = f"{call.tool} never located {last.symbol or last.package}, and no retry did."
        yield TOOL_ERROR_IGNORED.found(asked.place.at(call), message, last.quote)


def _not_traced(asked: Asked) -> Iterator[Finding]:
    """Only the pipeline's own classing tells, with no guess, what a question is about."""
    question, facts = asked.question, asked.facts
    named = [each for each in facts.vulnerability.symbols if each.name in question.question]
    is_first = asked.place.question == 1  # Later ones name the function, but ask something else.
    in_use = any(each.owner == "product" and each.symbol for each in facts.of(Use))
    is_settled = in_use or bool(facts.of(Traced)) or bool(facts.of(Inventory))
    if question.about_reachability and is_first and named and not is_settled:
        message = f"The question asks whether {named[0]} is called, and no call path was traced."
        yield REACHABILITY_NOT_TRACED.found(asked.place, message, question.answer)

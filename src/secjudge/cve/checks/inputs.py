"""Are the tool inputs well formed? This decides the integrity metric, under every judge."""

from collections.abc import Iterator
from typing import NamedTuple

from secjudge.cve.checks.kind import Kind
from secjudge.cve.checks.questions import Asked
from secjudge.cve.facts.readers import argument, tool_named
from secjudge.cve.model import Finding, Question, ToolCall

MALFORMED_TOOL_INPUT = Kind(
    "malformed_tool_input",
    "medium",
    lowers=("schema", "format", "required_values"),
    problem="A tool's input is not in the form that the tool takes.",
    remedy="Give each tool a typed schema, and return the expected form when a call is refused.",
)

_CRITERIA = MALFORMED_TOOL_INPUT.lowers
_PLACEHOLDERS = {
    *("", "none", "null", "n/a", "todo", "tbd", "unknown", "..."),
    *("<package>", "<function>", "<name>", "<query>"),
    *("package_name", "function_name", "library_name", "<package_name>", "<function_name>"),
}


class _Fault(NamedTuple):
    criteria: tuple[str, ...]
    message: str
    fatal: bool = True
    """The call could not work, as opposed to being untidy."""


def check(questions: list[Asked]) -> Iterator[Finding]:
    for question, place, *_ in questions:
        for call, fault in _faults(question):
            if fault:
                yield MALFORMED_TOOL_INPUT.found(
                    place.at(call), fault.message, call.input, None if fault.fatal else "low"
                )


def integrity(question: Question) -> dict[str, tuple[float, str, str]]:
    """For each criterion: the share of calls that meet it, the evidence and a quote."""
    faults = _faults(question)
    scores = {}
    for criterion in _CRITERIA if faults else ():
        own = [(call, fault) for call, fault in faults if fault and criterion in fault.criteria]
        lost = sum(1 if fault.fatal else 0.5 for _, fault in own)
        evidence = " ".join(dict.fromkeys(fault.message for _, fault in own))
        quote = argument(own[0][0].input)[:300] if own else ""
        share = round(1 - lost / len(faults), 4)
        scores[criterion] = (share, evidence or "Every call meets this.", quote)
    return scores


def _faults(question: Question) -> list[tuple[ToolCall, _Fault | None]]:
    faults = [(call, _fault(call)) for call in question.tool_calls]
    for call in question.unrun_calls:
        message = f"A call to {call.tool} never ran: it lacked an argument or was not allowed."
        faults.append((call, _Fault(_CRITERIA, message)))
    return faults


def _fault(call: ToolCall) -> _Fault | None:
    if not (tool := tool_named(call.tool)):  # Its input's form is unknown, so none is wrong.
        return None
    given = argument(call.input)
    parts = [given]
    if len(tool.arguments) > 1:
        # Commas inside a signature are part of the function, and Go's start with a bracket.
        parts = given.replace(",(", ",").partition("(")[0].split(",")
    if len(parts) != len(tool.arguments):
        criteria = _CRITERIA if len(parts) < len(tool.arguments) else ("schema", "format")
        return _Fault(criteria, f"{call.tool} takes exactly {','.join(tool.arguments)}.")
    if any(part.strip().lower().replace(" ", "_") in _PLACEHOLDERS for part in parts):
        message = f"The input to {call.tool} is empty or a placeholder."
        return _Fault(("format", "required_values"), message)
    if len(call.input.strip().partition("\n")[2].split()) > 2:
        return _Fault(("format",), f"Prose follows the input to {call.tool}.", fatal=False)
    return None

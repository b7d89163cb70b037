"""Are the tool inputs well formed? This decides the integrity metric, under every judge."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from secjudge.cve.checks.kind import Kind
from secjudge.cve.evidence import tools
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.model import Finding, Question, Severity, ToolCall

MALFORMED_TOOL_INPUT = Kind(
    "malformed_tool_input",
    "medium",
    lowers=("schema", "format", "required_values"),
    problem="A tool's input is not in the form that the tool takes.",
    remedy="Give each tool a typed schema, and return the expected form when a call is refused.",
)

_CRITERIA = ("schema", "format", "required_values")
_PLACEHOLDER = re.compile(
    r"|none|null|n/a|todo|tbd|unknown|\.\.\.|<[^>]*(?:package|function|name|query)[^>]*>"
    r"|(?:package|function|library)[_ ]name",
    re.IGNORECASE,
)


class _Fault(NamedTuple):
    criteria: tuple[str, ...]
    message: str
    fatal: bool = True
    """The call could not work, as opposed to being untidy."""


def check(dossier: Dossier) -> Iterator[Finding]:
    for inquiry in dossier.traced_inquiries:
        for call, fault in _faults(inquiry.question):
            if fault:
                severity: Severity = "medium" if fault.fatal else "low"
                yield inquiry.finding("malformed_tool_input", severity, fault.message, call)


def integrity(question: Question) -> dict[str, tuple[float, str, str]]:
    """For each criterion: the share of calls that meet it, the evidence and a quote."""
    faults = _faults(question)
    scores = {}
    for criterion in _CRITERIA if faults else ():
        own = [(call, fault) for call, fault in faults if fault and criterion in fault.criteria]
        lost = sum(1 if fault.fatal else 0.5 for _, fault in own)
        evidence = (
            " ".join(dict.fromkeys(fault.message for _, fault in own)) or "Every call meets this."
        )
        quote = tools.argument(own[0][0].input)[:300] if own else ""
        scores[criterion] = (round(1 - lost / len(faults), 4), evidence, quote)
    return scores


def _faults(question: Question) -> list[tuple[ToolCall, _Fault | None]]:
    never_ran = [
        (
            call,
            _Fault(
                _CRITERIA,
                f"A call to {call.tool} never ran: it lacked an argument or was not allowed.",
            ),
        )
        for call in question.unrun_calls
    ]
    return [(call, _fault(call)) for call in question.tool_calls] + never_ran


def _fault(call: ToolCall) -> _Fault | None:
    if (
        call.tool not in tools.PURPOSES
    ):  # Its input format is unknown, so nothing is held against it.
        return None
    argument = tools.argument(call.input)
    parts = [argument]
    if call.tool in tools.TAKES_PACKAGE_AND_FUNCTION:
        # Commas inside an argument list are part of the function.
        parts = argument.partition("(")[0].split(",")
        if len(parts) != 2:
            criteria = _CRITERIA if len(parts) == 1 else ("schema", "format")
            return _Fault(criteria, f"{call.tool} takes package,function with exactly one comma.")
    if any(_PLACEHOLDER.fullmatch(part.strip()) for part in parts) and ",(" not in argument:
        return _Fault(
            ("format", "required_values"), f"The input to {call.tool} is empty or a placeholder."
        )
    if len(call.input.strip().partition("\n")[2].split()) > 2:
        return _Fault(("format",), f"Prose follows the input to {call.tool}.", fatal=False)
    return None

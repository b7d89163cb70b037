"""A kind of finding, which each check declares once, and the place that a finding points to."""

from types import ModuleType
from typing import NamedTuple

from msgspec import Struct

from secjudge.cve.model import Analysis, Finding, Severity, Stage, ToolCall

_QUOTE_CHARS = 300


class Place(NamedTuple):
    stage: Stage
    span_id: str | None = None
    question: int | None = None
    tool: str | None = None
    """The tool whose use or result is at fault."""

    def at(self, call: ToolCall) -> "Place":
        return self._replace(span_id=call.span_id, tool=call.tool)


def place_of(analysis: Analysis, stage: Stage) -> Place:
    """Where the text of a stage other than the investigation stands."""
    span_ids = {
        "checklist": analysis.checklist_span_id,
        "summary": analysis.summary_span_id,
        "justification": analysis.verdict.span_id,
        "intel_score": analysis.intel_score.span_id,
    }
    return Place(stage, span_ids.get(stage))


class Kind(Struct, frozen=True):
    name: str
    severity: Severity
    """Its usual one."""
    lowers: tuple[str, ...]
    """The criteria that it counts against."""
    problem: str
    """What goes wrong, in a sentence."""
    remedy: str
    """What to change in the agent, in a sentence."""
    misleads: bool = False
    """It can lead to a wrong verdict, and is not merely untidy."""

    def found(
        self, place: Place, message: str, quote: str, severity: Severity | None = None
    ) -> Finding:
        return Finding(
            kind=self.name,
            stage=place.stage,
            question=place.question,
            severity=severity or self.severity,
            lowers=self.lowers,
            message=message,
            span_id=place.span_id,
            quote=quote[:_QUOTE_CHARS],
            tool=place.tool,
        )


def kinds_in(*modules: ModuleType) -> dict[str, Kind]:
    declared = (each for module in modules for each in vars(module).values())
    return {each.name: each for each in declared if isinstance(each, Kind)}

"""A span, whichever format it came in."""

from typing import Any

from msgspec import Struct

from secjudge.cve.inputs.values import loose_json


class Span(Struct, array_like=True):
    job_id: str
    """Empty when only another span of its trace names the job."""
    trace_id: str
    id: str
    parent: str
    name: str
    kind: str
    """FUNCTION, LLM or TOOL."""
    function: str
    """On LLM and TOOL spans, the function around them."""
    start: int
    """In nanoseconds since 1970."""
    end: int
    input: str
    output: str | None

    @property
    def messages(self) -> list[dict[str, Any]]:
        """An LLM span's input."""
        messages = loose_json(self.input)
        if not isinstance(messages, list):
            return [{"content": self.input}]
        return [each for each in messages if isinstance(each, dict)]

    @property
    def prompt(self) -> str:
        return "\n".join(str(each.get("content")) for each in self.messages)


class BadSpan(Struct):
    job_id: str | None
    cause: str
    trace_id: str | None = None


def kind_of(written: object) -> str:
    kind = str(written).upper()
    return kind if kind in ("LLM", "TOOL") else "FUNCTION"

"""Plain OTLP JSON: the envelope's content under other names, with no job id."""

import base64
import re
from typing import Any

from secjudge.cve.inputs.spans import envelope
from secjudge.cve.inputs.spans.model import Span
from secjudge.cve.inputs.values import dig

NAME = "OTLP JSON"
SPANS_AT = ("resourceSpans", "scopeSpans", "spans")

_BASE64_ID = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)


def recognises(value: dict[str, Any]) -> bool:
    """A message, or one span of a message that is being streamed."""
    return SPANS_AT[0] in value or "spanId" in value or "startTimeUnixNano" in value


def split(value: dict[str, Any]) -> list[Any]:
    return dig(value, ".".join(SPANS_AT)) if SPANS_AT[0] in value else [value]


def read(span: dict[str, Any]) -> Span:
    metadata = {
        "trace_id": as_hex(span["traceId"]),
        "span_id": as_hex(span["spanId"]),
        "parent_span_id": as_hex(span.get("parentSpanId") or ""),
        "name": span["name"],
        "start_time": span["startTimeUnixNano"],
        "end_time": span.get("endTimeUnixNano"),
    }
    attributes = {each["key"]: each.get("value") for each in span.get("attributes") or []}
    return envelope.read({"span_payload": {"metadata": metadata, "attributes": attributes}})


def as_hex(written: str) -> str:
    """OTLP asks for hex in either case, and protobuf's own JSON encoder writes base64."""
    if _BASE64_ID.fullmatch(written):
        return base64.b64decode(written, altchars=b"-_").hex()
    return written.lower()

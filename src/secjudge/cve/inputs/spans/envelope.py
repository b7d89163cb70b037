"""Spans as the ML-OPS server returns them. The `nat.*` attribute names are known only here."""

from typing import Any

from secjudge.cve.inputs.spans.model import Span, kind_of

NAME = "span envelopes"


def recognises(value: dict[str, Any]) -> bool:
    return "spanPayload" in value or "span_payload" in value


def split(value: dict[str, Any]) -> list[Any]:
    return [value]


def read(envelope: dict[str, Any]) -> Span:
    payload = (envelope.get("spanPayload") or envelope)["span_payload"]
    metadata, attributes = payload["metadata"], payload["attributes"]

    def text(key: str) -> str | None:
        value = (attributes.get(key) or {}).get("stringValue")
        return None if value is None else str(value)

    return Span(
        job_id=str(envelope.get("job_id") or ""),
        trace_id=str(envelope.get("trace_id") or metadata.get("trace_id") or ""),
        id=str(metadata.get("span_id") or envelope["span_id"]),
        parent=str(metadata.get("parent_span_id") or ""),
        name=str(metadata["name"]),
        kind=kind_of(text("nat.span.kind") or text("openinference.span.kind")),
        function=text("nat.function.name") or "",
        start=int(metadata["start_time"]),
        end=int(metadata.get("end_time") or metadata["start_time"]),
        input=text("input.value") or "",
        output=text("output.value"),
    )

"""The files of the pipeline's local collector, one for each trace."""

from typing import Any

from secjudge.core.messages import as_text
from secjudge.cve.inputs.spans.model import Span, kind_of
from secjudge.cve.labels import nanoseconds_of

NAME = "the collector's flat files"


def recognises(value: dict[str, Any]) -> bool:
    return isinstance(value.get("spans"), list) and ("trace_id" in value or "job_id" in value)


def split(value: dict[str, Any]) -> list[Any]:
    ids = {"job_id": value.get("job_id"), "trace_id": value.get("trace_id")}
    return [{**span, **ids} if isinstance(span, dict) else ids for span in value["spans"]]


def read(span: dict[str, Any]) -> Span:
    return Span(
        job_id=str(span["job_id"] or ""),
        trace_id=str(span["trace_id"] or ""),
        id=str(span["span_id"]),
        parent=str(span.get("parent_span_id") or ""),
        name=str(span["name"]),
        kind=kind_of(span["span_kind"]),
        function=str(span.get("function_name") or ""),
        start=nanoseconds_of(span["start_time"]),
        end=nanoseconds_of(span.get("end_time") or span["start_time"]),
        input=as_text(span.get("input_value") or ""),
        # The collector writes an absent output as empty text.
        output=as_text(span["output_value"]) if span.get("output_value") else None,
    )

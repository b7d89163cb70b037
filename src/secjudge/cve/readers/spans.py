"""Spans as the toolkit exports them. The `nat.*` attribute names are known only here."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from secjudge.core.errors import InputError
from secjudge.core.records import OnBadLine, Record, parse_records

INTEL_STAGE = "cve_fetch_intel"


class Span(Struct, array_like=True):
    job_id: str
    trace_id: str
    id: str
    parent: str
    name: str
    kind: str
    """FUNCTION, LLM or TOOL."""
    function: str
    """On LLM and TOOL spans, the function around them."""
    start: int
    end: int
    input: str
    output: str | None

    @property
    def prompt(self) -> str:
        """The text of an LLM span's messages."""
        messages = loose_json(self.input)
        if not isinstance(messages, list):
            return self.input
        return "\n".join(str(each.get("content")) for each in messages if isinstance(each, dict))


class BadSpan(Struct):
    job_id: str | None
    cause: str


def loose_json(text: str | None) -> Any:
    """The JSON in a span's text, or None. Models put raw line breaks inside strings."""
    try:
        return json.loads(text or "", strict=False)
    except (ValueError, RecursionError):
        return None


def json_object(text: str | None) -> dict[str, Any]:
    """The JSON object in a span's text, which may have a code fence around it, or {}."""
    text = text or ""
    value = loose_json(text[text.find("{") : text.rfind("}") + 1])
    return value if isinstance(value, dict) else {}


def spans_in(data: bytes, name: str) -> list[Span | BadSpan]:
    """The spans of one job's file or API response. It can run on a worker."""
    bad: list[Span | BadSpan] = []
    on_bad_line: OnBadLine = lambda error: bad.append(BadSpan(None, error.cause))  # noqa: E731
    stream: io.BufferedReader = io.BufferedReader(io.BytesIO(data), len(data) + 1)
    return list(read_spans(parse_records(stream, name, on_bad_line))) + bad


def read_spans(records: Iterable[Record]) -> Iterator[Span | BadSpan]:
    for where, value in records:
        if isinstance(value, dict) and ("jobOutput" in value or "job_output" in value):
            raise InputError(
                f"{where} is a job, not a span",
                "Are --jobs-file and --traces-file swapped?",
            )
        try:
            yield _from_envelope(value)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            job_id = value.get("job_id") if isinstance(value, dict) else None
            fault = f"it lacks {error}" if isinstance(error, KeyError) else "a field is malformed"
            yield BadSpan(
                job_id if isinstance(job_id, str) else None, f"{where} is not a span: {fault}"
            )


def _from_envelope(envelope: dict[str, Any]) -> Span:
    payload = (envelope.get("spanPayload") or envelope)["span_payload"]
    metadata, attributes = payload["metadata"], payload["attributes"]

    def text(key: str) -> str | None:
        value = (attributes.get(key) or {}).get("stringValue")
        return None if value is None else str(value)

    kind = text("nat.span.kind") or text("openinference.span.kind")
    return _slimmed(
        Span(
            job_id=str(envelope["job_id"]),
            trace_id=str(envelope.get("trace_id") or metadata.get("trace_id") or ""),
            id=str(metadata.get("span_id") or envelope["span_id"]),
            parent=str(metadata.get("parent_span_id") or ""),
            name=str(metadata["name"]),
            kind=kind if kind in ("LLM", "TOOL") else "FUNCTION",
            function=text("nat.function.name") or "",
            start=int(metadata["start_time"]),
            end=int(metadata.get("end_time") or metadata["start_time"]),
            input=text("input.value") or "",
            output=text("output.value"),
        )
    )


def _slimmed(span: Span) -> Span:
    """Drop the large texts that nothing reads: each stage repeats the pipeline's whole state."""
    is_stage = span.kind == "FUNCTION" and span.parent and span.name in _STATE_CARRIERS
    if is_stage or (span.kind == "LLM" and "observation" in span.function):
        span.input, span.output = "", None
    return span


_STATE_CARRIERS = {
    f"cve_{stage}"
    for stage in (
        *("generate_vdbs", "calculate_intel_score", "process_sbom", "check_vuln_deps", "checklist"),
        *("agent_executor", "summarize", "justify", "generate_vex", "generate_cvss"),
    )
}

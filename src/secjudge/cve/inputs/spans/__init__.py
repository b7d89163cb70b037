"""The formats that --traces-file takes. A new one is a module here and an entry in `FORMATS`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol

from secjudge.core.errors import InputError
from secjudge.core.records import OnBadLine, Record, records_in
from secjudge.cve.inputs import formats
from secjudge.cve.inputs.exploitiq import state
from secjudge.cve.inputs.spans import envelope, flat, otlp
from secjudge.cve.inputs.spans.model import BadSpan, Span
from secjudge.cve.inputs.values import UNREADABLE, WrongOption, first_text, json_object

__all__ = ["FORMATS", "KINDS", "BadSpan", "Span", "format_of", "read_spans", "spans_in"]


class SpanFormat(Protocol):
    NAME: str

    def recognises(self, value: dict[str, Any], /) -> bool: ...

    def split(self, value: dict[str, Any], /) -> list[Any]:
        """The spans in one record, so that a bad one does not cost the others."""

    def read(self, span: dict[str, Any], /) -> Span: ...


FORMATS: tuple[SpanFormat, ...] = (envelope, otlp, flat)
KINDS = f"--traces-file reads {', '.join(each.NAME for each in FORMATS)}."


def format_of(value: Any) -> SpanFormat | None:
    is_object = isinstance(value, dict)
    return next((each for each in FORMATS if is_object and each.recognises(value)), None)


def spans_in(data: bytes, name: str) -> list[Span | BadSpan]:
    """The spans of one job's file or API response. It can run on a worker."""
    faults: list[BadSpan] = []
    spans = list(read_spans(partial(records_in, data, name), name, faults))
    return [*spans, *faults]


def read_spans(
    records: Callable[[OnBadLine], Iterable[Record]], name: object, faults: list[BadSpan]
) -> Iterator[Span]:
    """What is not a span goes to `faults`. Raises `WrongOption` for a file of jobs."""

    def note(fault: BadSpan) -> None:
        faults.append(fault)
        if len(faults) > UNREADABLE.most:
            raise InputError(f"{UNREADABLE.exceeded(name).cause} ({faults[0].cause})", KINDS)

    any_spans = False
    for where, value in records(lambda error: note(BadSpan(None, error.cause))):
        if found := format_of(value):
            any_spans = True
            for span in (_read(found, each, where) for each in found.split(value)):
                if isinstance(span, Span):
                    yield span
                else:
                    note(span)
        elif not any_spans and formats.format_of(value):
            raise WrongOption(f"{where} is a job, not a span")
        else:
            note(_bad(value, f"{where} is not a span"))


def _read(found: SpanFormat, value: Any, where: str) -> Span | BadSpan:
    try:
        span = found.read(value)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else "a field is malformed"
        return _bad(value, f"{where} has a span that cannot be read: {fault}")
    if not 0 <= span.start < 2**63 or not 0 <= span.end < 2**63:
        return _bad(value, f"{where} has a span whose time is out of range")
    if span.job_id in ("", "unknown"):
        span.job_id = _job_in_state(span)
    return _slimmed(span)


def _bad(value: Any, cause: str) -> BadSpan:
    job_id = first_text(value, "job_id")
    trace_id = first_text(value, "trace_id") or otlp.as_hex(first_text(value, "traceId"))
    return BadSpan(None if job_id in ("", "unknown") else job_id, cause, trace_id or None)


def _job_in_state(span: Span) -> str:
    # A tool's text is not the pipeline's state, whatever it looks like.
    if span.kind != "FUNCTION" or span.name[:1].isupper():
        return ""
    texts = (text for text in (span.input, span.output) if text and '"scan"' in text)
    return next(filter(None, (state.job_id(json_object(text)) for text in texts)), "")


def _slimmed(span: Span) -> Span:
    """Drop the large texts that nothing reads: each stage repeats the pipeline's whole state."""
    if span.kind == "FUNCTION" and span.name in state.STAGES:
        span.input = state.results_part(span.input) if span.name in state.LAST_STAGES else ""
        span.output = span.output if span.name in state.INTEL_STAGES else None
    elif span.kind == "LLM" and "observation" in span.function:
        span.input, span.output = "", None
    return span

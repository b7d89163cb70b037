"""OTLP's protobuf messages: the requests that carry spans, and the receiver's replies."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from secjudge.core.errors import missing_extra
from secjudge.core.http import Reply
from secjudge.core.limits import MIB
from secjudge.sync.spans import FORMAT_VERSION, Attributes, Span

try:
    from google.protobuf import json_format
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
    from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
    from opentelemetry.proto.resource.v1.resource_pb2 import Resource
    from opentelemetry.proto.trace.v1 import trace_pb2 as trace
except ImportError:
    raise missing_extra("Sync", "sync") from None

CONTENT_TYPE = "application/x-protobuf"
# The official exporters' batch size, and room to spare under nginx's default body limit.
_MOST_SPANS, _MOST_BYTES = 512, MIB // 2


class Batch(NamedTuple):
    body: bytes
    spans: int


class Receipt(NamedTuple):
    rejected: int
    message: str


def batches(resource: Attributes, spans: Iterable[Span]) -> Iterator[Batch]:
    waiting: list[trace.Span] = []
    size = 0
    for span in map(_span, spans):
        if waiting and (len(waiting) == _MOST_SPANS or size + span.ByteSize() > _MOST_BYTES):
            yield _batch(resource, waiting)
            waiting, size = [], 0
        waiting.append(span)
        size += span.ByteSize()
    yield _batch(resource, waiting)


def read_receipt(reply: Reply) -> Receipt | None:
    """What a successful reply says. None if it is not OTLP's, such as a sign-in page."""
    response, content_type = service.ExportTraceServiceResponse(), _content_type(reply)
    try:
        if "html" in content_type:
            return None
        if "json" in content_type and reply.body:  # Against the protocol, but some receivers do.
            json_format.Parse(reply.body, response, ignore_unknown_fields=True)
        else:
            response.ParseFromString(reply.body)
    except (DecodeError, json_format.ParseError, UnicodeError):
        return None
    return Receipt(response.partial_success.rejected_spans, response.partial_success.error_message)


def read_complaint(reply: Reply) -> str:
    """What a refusal says."""
    if CONTENT_TYPE in _content_type(reply):
        try:
            # The body is a google.rpc.Status, which has these two fields in the same places.
            message = service.ExportTracePartialSuccess.FromString(reply.body).error_message
            return reply._replace(body=message.encode()).excerpt()
        except DecodeError:
            pass
    return reply.excerpt()


def _content_type(reply: Reply) -> str:
    return reply.headers.get("Content-Type", "").lower()


def _batch(resource: Attributes, spans: list[trace.Span]) -> Batch:
    scope = InstrumentationScope(name="secjudge", version=str(FORMAT_VERSION))
    group = trace.ResourceSpans(
        resource=Resource(attributes=_pairs(resource)),
        scope_spans=[trace.ScopeSpans(scope=scope, spans=spans)],
    )
    request = service.ExportTraceServiceRequest(resource_spans=[group])
    return Batch(request.SerializeToString(), len(spans))


def _span(span: Span) -> trace.Span:
    at = span.time_unix_nano
    return trace.Span(
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.span_id),
        name=span.name,
        kind=trace.Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=at,
        end_time_unix_nano=at,
        attributes=_pairs(span.attributes),
        events=[
            trace.Span.Event(time_unix_nano=at, name=each.name, attributes=_pairs(each.attributes))
            for each in span.events
        ],
        status=trace.Status(
            code=trace.Status.STATUS_CODE_ERROR if span.error else trace.Status.STATUS_CODE_OK
        ),
    )


def _pairs(attributes: Attributes) -> Iterator[KeyValue]:
    for key, value in attributes.items():
        match value:
            case bool():
                yield KeyValue(key=key, value=AnyValue(bool_value=value))
            case int():
                yield KeyValue(key=key, value=AnyValue(int_value=value))
            case float():
                yield KeyValue(key=key, value=AnyValue(double_value=value))
            case str():
                yield KeyValue(key=key, value=AnyValue(string_value=value))

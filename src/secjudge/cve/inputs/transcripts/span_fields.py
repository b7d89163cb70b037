"""One span of an agent, under the OpenTelemetry GenAI or the OpenInference conventions.

The names that frameworks used before the conventions settled are read too.
"""

from collections.abc import Iterator
from typing import Any

from secjudge.core.messages import Call, Conversation, as_text, first, role_of, text_of
from secjudge.cve.inputs.spans.otlp import as_hex
from secjudge.cve.inputs.transcripts.model import mapping, mappings
from secjudge.cve.inputs.values import literal, loose_json
from secjudge.cve.labels import nanoseconds_of

Message = dict[str, Any]

_KINDS = ("openinference.span.kind", "span_kind", "gen_ai.operation.name", "traceloop.span.kind")
_MODEL_KINDS = ("llm", "chat", "generate_content", "text_completion")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
# What a span was given is under `user`, and what it gave back under `assistant`.
_OF_TOOLS = {
    "user": (
        "gen_ai.tool.call.arguments",
        "gen_ai.tool.input",
        "tool_arguments",
        "gcp.vertex.agent.tool_call_args",
        "ai.toolCall.args",
    ),
    "assistant": (
        "gen_ai.tool.call.result",
        "gen_ai.tool.output",
        "tool_response",
        "gcp.vertex.agent.tool_response",
        "ai.toolCall.result",
    ),
}
_VALUES = {
    "user": ("input.value", "traceloop.entity.input"),
    "assistant": ("output.value", "traceloop.entity.output", "final_result"),
}
_MESSAGES = {
    "user": ("gen_ai.input.messages", "gcp.vertex.agent.llm_request", "ai.prompt.messages"),
    "assistant": ("gen_ai.output.messages", "gcp.vertex.agent.llm_response", "ai.response.text"),
}
_NUMBERED = {
    "user": ("llm.input_messages.", "gen_ai.prompt."),
    "assistant": ("llm.output_messages.", "gen_ai.completion."),
}
_HOLDERS = {
    "user": ("messages", "contents", "inputs", "input", "task", "prompt", "query", "question"),
    "assistant": ("messages", "content", "outputs", "output", "final_output"),
}
_PATH_FILLERS = ("message", "message_content", "tool_call")


def ids_of(record: dict[str, Any]) -> tuple[str, str]:
    """Its trace's id and its own."""
    both = record | mapping(record.get("context"))
    trace, span = (first(both, f"{n}_id", f"{n}Id", f"context.{n}_id") for n in ("trace", "span"))
    return _plain_id(trace), _plain_id(span)


class AgentSpan:
    def __init__(self, record: dict[str, Any]) -> None:
        self.trace_id, self.id = ids_of(record)
        self.parent = _plain_id(first(record, "parent_span_id", "parentSpanId", "parent_id"))
        self.name = as_text(record.get("name"))
        self.start = _time(
            first(record, "start_time", "startTimeUnixNano", "start_time_unix_nano", "startTime")
        )
        end = first(record, "end_time", "endTimeUnixNano", "end_time_unix_nano", "endTime")
        self.end = _time(end) or self.start
        self.attributes = _attributes(record)
        self._events = [
            (as_text(first(event, "event_name", "name")), _attributes(event))
            for event in mappings(first(record, "events", "span_events"))
        ]
        for _, attributes in self._events:
            self.attributes = attributes | self.attributes
        self._status = mapping(record.get("status")) or record
        kinds = [as_text(self.attributes.get(key)).lower() for key in _KINDS]
        named = first(self.attributes, *_TOOL_NAMES)
        self.is_model = any(kind in _MODEL_KINDS for kind in kinds)
        self.is_agent = "agent" in kinds or "invoke_agent" in kinds
        is_tool = "tool" in kinds or "execute_tool" in kinds or (named and not any(kinds))
        # Google's ADK adds this span beside those of parallel calls.
        self.is_tool = bool(is_tool) and not as_text(named).startswith("(merged")

    def messages(self, role: str) -> list[Message]:
        """What it was given, for `user`, or what it answered, for `assistant`."""
        if (listed := first(self.attributes, *_MESSAGES[role])) is not None:
            # An exporter may cut a long attribute short. What is left is nobody's words.
            is_cut = as_text(listed).startswith(("[{", '{"')) and _decoded(listed) == as_text(
                listed
            )
            return [] if is_cut else _messages_in(listed, role)
        found = _numbered(self.attributes, _NUMBERED[role]) or list(self._in_events(role))
        return [{"role": role} | each for each in found] or _messages_in(self.value(role), role)

    def value(self, role: str) -> Any:
        return first(self.attributes, *_VALUES[role])

    def call(self) -> Call:
        name = first(self.attributes, *_TOOL_NAMES, "traceloop.entity.name")
        given, result = self._of_tool("user"), self._of_tool("assistant")
        call = Call(
            name=as_text(name) or self.name.removeprefix("execute_tool "),
            id=as_text(first(self.attributes, *_CALL_IDS)) or None,
            arguments=self._unwrapped(given),
        )
        if result is not None:
            _set_result(call, result)
        code = as_text(first(self._status, "code", "status_code")).upper()
        marked = first(self.attributes, "gen_ai.tool.status", "tool.status")
        if code in ("2", "ERROR", "STATUS_CODE_ERROR") or "error.type" in self.attributes:
            said = first(self._status, "message", "description", "status_message")
            call.failed = True
            call.output = call.output or as_text(said or self.attributes.get("exception.message"))
        call.failed |= marked == "error"
        return call

    def _of_tool(self, role: str) -> Any:
        if (found := first(self.attributes, *_OF_TOOLS[role], *_VALUES[role])) is not None:
            return found
        if listed := self.attributes.get(_MESSAGES[role][0]):
            talk = Conversation(_messages_in(listed, role))
            if not talk.calls:
                return talk.answer or "\n".join(talk.prompts)
            return talk.calls[0].arguments if role == "user" else talk.calls[0].output
        return next((first(each, "content") for each in self._in_events(role)), None)

    def _in_events(self, role: str) -> Iterator[Message]:
        for name, attributes in self._events:
            content = first(attributes, "content", "message")
            parsed = _decoded(content)
            content = parsed if mappings(parsed) else content
            if name == "gen_ai.choice" and role == "assistant":
                yield parsed if role_of(parsed) else {"content": content}
            elif name.startswith("gen_ai.") and name.endswith(".message") and role == "user":
                calls = _decoded(attributes.get("tool_calls"))
                speaker = name.split(".")[1]
                yield attributes | {"role": speaker, "content": content, "tool_calls": calls}

    def _unwrapped(self, given: Any) -> str:
        """The tool's own arguments, where a framework records those of its wrapper."""
        data = literal(given) if isinstance(given, str) else given
        if not isinstance(data, dict):
            return as_text(given)
        if "input_str" in data:
            return as_text(data.get("inputs") or literal(as_text(data["input_str"])) or data)
        if isinstance(data.get("args"), list) and isinstance(data.get("kwargs"), dict):
            names = mapping(_decoded(self.attributes.get("tool.parameters")))
            if len(data["args"]) <= len(names):
                return as_text(dict(zip(names, data["args"], strict=False)) | data["kwargs"])
        return given if isinstance(given, str) and loose_json(given) else as_text(data)


def _set_result(call: Call, result: Any) -> None:
    """LangChain records the message that carries the result."""
    data = _decoded(result)
    message = mapping(data).get("output", data)
    if role_of(message) == "tool" and "tool_call_id" in as_text(message):
        for carried in Conversation([message]).calls[:1]:
            call.id, call.output = call.id or carried.id, carried.output
            call.failed = carried.failed
    else:
        is_parts = mappings(data) and text_of(data) != as_text(data)
        call.output = text_of(data) if is_parts else as_text(result)


def _messages_in(value: Any, role: str) -> list[Message]:
    """Messages, a text, or an object that holds either. Other data gives none."""
    data = _decoded(value)
    while isinstance(data, dict) and not role_of(data):
        data = first(data, *_HOLDERS[role])
    if isinstance(data, str):
        return [{"role": role, "content": data}] if data.strip() else []
    listed = data if isinstance(data, list) else [data]
    pairs = [each for each in listed if isinstance(each, list) and len(each) == 2]
    listed = [{"role": who, "content": text} for who, text in pairs] or listed
    return [each for each in listed if role_of(each)]


def _numbered(attributes: dict[str, Any], prefixes: tuple[str, ...]) -> list[Message]:
    """Messages from keys such as `llm.input_messages.0.message.tool_calls.1.tool_call.id`."""
    root: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(prefixes) and not isinstance(value, dict | list):
            *path, last = [w for w in key.split(".", 20)[2:] if w not in _PATH_FILLERS] or [""]
            node = root
            for word in path:
                node[word] = mapping(node.get(word))
                node = node[word]
            node[last] = value
    messages = mappings(_with_lists(root))
    for message in messages:
        # The parts that are calls repeat `tool_calls`.
        if parts := [each for each in mappings(message.get("contents")) if "text" in each]:
            message["content"] = parts
    return messages


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}


def _attributes(record: dict[str, Any]) -> dict[str, Any]:
    """By dotted name, whether they are flat, nested, OTLP's list or the columns of a table."""
    given = record.get("attributes")
    columns = {k[11:]: v for k, v in record.items() if k.startswith("attributes.")}
    own = _from_otlp({"kvlistValue": {"values": given}}) if isinstance(given, list) else given
    found = {"span_kind": record["span_kind"]} if "span_kind" in record else {}
    waiting = list((columns | mapping(_decoded(own))).items())
    while waiting:
        key, value = waiting.pop()
        if value is not None:
            found[key] = value
        inner = enumerate(value) if isinstance(value, list) else mapping(value).items()
        waiting += [(f"{key}.{name}", each) for name, each in inner if len(key) < 200]
    return found


def _from_otlp(value: Any) -> Any:
    kind, inner = next(iter(mapping(value).items()), ("", value))
    items = mappings(mapping(inner).get("values"))
    if kind in ("kvlistValue", "kvlist_value"):
        return {as_text(each.get("key")): _from_otlp(each.get("value")) for each in items}
    return [_from_otlp(each) for each in items] if kind in ("arrayValue", "array_value") else inner


def _decoded(value: Any) -> Any:
    parsed = loose_json(value) if isinstance(value, str) else None
    return parsed if isinstance(parsed, dict | list | str) else value


def _plain_id(written: Any) -> str:
    return as_hex(as_text(written).removeprefix("0x"))


def _time(written: Any) -> int:
    try:
        return nanoseconds_of(written)
    except (ValueError, OverflowError):
        return 0

"""Chat messages and their tool calls, in the shapes that model APIs and agent frameworks use.

They differ in spelling more than in structure: a message has a role and parts, and a part is text,
reasoning, a call or a call's result. So parts are told apart by the words in their type.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

UNNAMED = "unknown"
"""The tool of a call that names none."""

CALL_LISTS = ("tool_calls", "toolCalls", "function_call")

_MOST_PARALLEL = 100
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "request"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gemini", "agent", "response"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython"), "tool"),
}
_RESULT = re.compile(r"(?=\w*(tool|call|function))\w*(result|response|output|return)")
_CALL = re.compile(r"\w*(call|tooluse)")
_REASONING = ("thinking", "reasoning")
_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_WRAPPERS = ("function", "tool", "custom", "server_tool_call")
_NAMES = ("tool_name", "toolName", "function_name", "name")
# A plain `name` can be a step's title, so it counts after the keys that can only name a tool.
_NAMES_BY_RANK = (("tool", "function", *_NAMES[:-1]), ("name", "step_name"))
_ARGUMENTS = ("parameters", "params", "arguments", "args", "tool_input", "input", "action")
_OUTPUTS = ("output", "result", "response", "content", "tools", "server_tool_call_response")


class Call(Struct, kw_only=True, eq=False):
    name: str
    id: str | None = None
    arguments: str = ""
    """JSON, or the plain text that a free-form tool takes."""
    output: str | None = None
    """Null when no result was recorded."""
    failed: bool = False
    thought: str = ""
    delegates: bool = False
    """The log shows that a sub-agent answered it."""


class Conversation:
    """Add messages in order. Each result finds its call."""

    def __init__(self, messages: Iterable[dict[str, Any]] = (), unique_ids: bool = False) -> None:
        """Without `unique_ids` an id can come again, as some providers count from 0 each turn."""
        self.instructions: list[str] = []
        self.prompts: list[str] = []
        self.calls: list[Call] = []
        self.answer = ""
        """What the assistant said last, unless a call or a result came after it."""
        self.latest: list[Call] = []
        """The calls that the assistant made last, unless a prompt came after them."""
        self.has_lost_calls = False
        """There is a result whose call is not among the messages."""
        self._said: list[str] = []
        self._open: dict[str, deque[Call]] = defaultdict(deque)
        self._ids: set[str] | None = set() if unique_ids else None
        for message in messages:
            self.add(message)

    def add(self, message: dict[str, Any], aside: bool = False) -> list[Call]:
        """Returns the calls that it makes or answers. Only they count of a message `aside`."""
        message = _unwrapped(message)
        role = role_of(message)
        texts: list[str] = []
        thoughts: list[str] = []
        made, answered = [], []
        for kind, part in _parts(message, role):
            if _RESULT.fullmatch(kind):
                answered += self._close(part)
            elif _CALL.fullmatch(kind):
                made += self._start(_call_in(part, kind))
                thoughts += texts
                texts = []
            elif kind in _REASONING:
                thoughts.append(text_of(first(part, "thinking", "summary", "text", "content")))
            elif text := _text_in(kind, part):
                texts.append(text)
        if not aside:
            self._said += thoughts
            if made:
                made[0].thought, self.latest = "\n".join(filter(None, self._said)), made
            if made or answered:
                self._said, self.answer = [], ""
            self._hear(role, "\n".join(texts))
        return made + answered

    def _hear(self, role: str | None, text: str) -> None:
        if not text.strip():
            return
        if role == "assistant":
            self._said.append(text)
            self.answer = text
        elif role == "user":
            self.prompts.append(text)
            self._said, self.latest = [], []
        elif role == "system":
            self.instructions.append(text)

    def _start(self, call: Call) -> list[Call]:
        waiting = self._open[call.id or ""]
        if call.id and (call.id in (self._ids or ()) or (waiting and _same(waiting[-1], call))):
            return []
        if call.id and self._ids is not None:
            self._ids.add(call.id)
        self.calls.append(call)
        if call.output is None:
            waiting.append(call)
        return [call]

    def _close(self, part: dict[str, Any]) -> list[Call]:
        call_id, name = as_text(first(part, *_IDS)), first(part, *_NAMES)
        if not self._open[call_id] and call_id in (self._ids or ()):
            return []
        call = self._waiting_for(call_id, name)
        if call is None:
            self.has_lost_calls = True
            self.calls.append(call := Call(name=as_text(name) or UNNAMED, id=call_id or None))
        output = first(part, *_OUTPUTS, "error")
        call.output, call.failed = None if output is None else text_of(output), _has_failed(part)
        return [call]

    def _waiting_for(self, call_id: str, name: object) -> Call | None:
        """A result is never given to a call that may not be its own: it would be false evidence."""
        waiting = self._open[call_id] or self._open[""]
        if call_id and waiting is self._open[call_id]:
            return waiting.popleft()
        for index, call in enumerate(islice(waiting, _MOST_PARALLEL)):
            if name in (None, call.name):
                del waiting[index]
                return call
        unanswered = [call for call in self.latest[:_MOST_PARALLEL] if call.output is None]
        fitting = [call for call in unanswered if name in (None, call.name)]
        if not call_id and len(fitting) == 1 and (waiting := self._open[fitting[0].id or ""]):
            return waiting.pop()
        return None


def role_of(message: Any) -> str | None:
    """system, user, assistant or tool. None for what is no message."""
    if not isinstance(message, dict):
        return None
    message = _unwrapped(message)
    kind = _kind(message)
    if role := _ROLES.get(str(message.get("role")).lower()):
        return role
    if kind in _ROLES and message.keys() & {"content", "parts"}:
        return _ROLES[kind]
    if _RESULT.fullmatch(kind):
        return "tool"
    return "assistant" if _CALL.fullmatch(kind) or kind in _REASONING else None


def is_tool_part(part: dict[str, Any]) -> bool:
    """Whether it is a call or a result."""
    return bool(_CALL.fullmatch(_kind(part))) or role_of(part) == "tool"


def calls_in(content: Any) -> list[dict[str, Any]]:
    """The calls in a list of parts, as they are written."""
    parts = map(_part, content if isinstance(content, list) else ())
    return [part for kind, part in parts if _CALL.fullmatch(kind)]


def read_call(part: dict[str, Any], default_name: str = UNNAMED) -> Call:
    inner = next((v for key in _WRAPPERS if isinstance(v := part.get(key), dict)), {})
    names = (each.get(key) for keys in _NAMES_BY_RANK for each in (inner, part) for key in keys)
    arguments = (each[key] for each in (part, inner) for key in _ARGUMENTS if each.get(key))
    output = first(part, "output", "result", "results")
    return Call(
        name=next((name for name in names if name and isinstance(name, str)), default_name),
        id=as_text(first(part, *_IDS)) or None,
        arguments=as_text(next(arguments, first(part | inner, *_ARGUMENTS))),
        output=None if output is None else text_of(output),
        failed=_has_failed(part),
    )


def text_of(content: Any) -> str:
    """The text in a list of parts. Anything else is given as JSON."""
    if isinstance(content, list) and all(isinstance(each, dict) for each in content):
        # A tool's own records may have a `text` too, beside keys that must not be lost.
        texts = [_text_in(_kind(p), p) if _kind(p) or len(p) == 1 else None for p in content]
        if not content or any(each is not None for each in texts):
            shown = zip(texts, content, strict=True)
            return "\n".join(as_text(part) if text is None else text for text, part in shown)
    return as_text(content)


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()


def first(data: dict[str, Any], *keys: str) -> Any:
    return next((data[key] for key in keys if data.get(key) is not None), None)


def _call_in(part: dict[str, Any], kind: str) -> Call:
    """A provider's own tool is named by its type, such as `web_search_call`."""
    is_built_in = kind not in ("toolcall", "functioncall", "tooluse")
    name = as_text(part.get("type")).removesuffix("_call") if is_built_in else ""
    return read_call(part, name or UNNAMED)


def _same(one: Call, other: Call) -> bool:
    """LangChain lists a call twice in one message, its arguments as data and as text."""
    plain = ("".join(call.arguments.split()) for call in (one, other))
    return one.name == other.name and len(set(plain)) == 1


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain stores a message under `data` or `kwargs`, and Cursor under `message`."""
    inner = first(message, "data", "kwargs", *["message"] * ("role" in message))
    if not (isinstance(inner, dict) and "content" in inner):
        return message
    return {"type": message.get("type"), "role": message.get("role"), **inner}


def _kind(part: dict[str, Any]) -> str:
    kind = first(part, "type", "part_kind", "kind")
    return re.sub(r"[^a-z]", "", kind[:100].lower()) if isinstance(kind, str) else ""


def _parts(message: dict[str, Any], role: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    kind = _kind(message)
    if _RESULT.fullmatch(kind) or _CALL.fullmatch(kind) or kind in _REASONING:
        yield kind, message  # An item of OpenAI's Responses API is a part with no message.
        return
    content = first(message, "content", "parts")
    parts = [_part(each) for each in (content if isinstance(content, list) else [content])]
    if role == "tool" and not any(_RESULT.fullmatch(kind) for kind, _ in parts):
        yield "toolresult", message
        return
    if isinstance(thought := first(message, "reasoning_content", "reasoning"), str):
        yield "reasoning", {"text": thought}
    yield from parts
    listed = next(filter(None, map(message.get, CALL_LISTS)), None)
    for call in listed if isinstance(listed, list) else [listed]:
        if isinstance(call, dict):
            yield "toolcall", call


def _part(part: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(part, dict):
        return "text", {"text": as_text(part)}
    if kind := _kind(part):
        return "toolresult" if kind == "retryprompt" and part.get("tool_name") else kind, part
    for key, value in part.items():  # Gemini and Bedrock give the type as the key.
        kind = _kind({"type": key})
        if isinstance(value, dict) and (_RESULT.fullmatch(kind) or _CALL.fullmatch(kind)):
            return kind, value
    return "reasoning" if part.get("thought") is True else "", part


def _text_in(kind: str, part: dict[str, Any]) -> str | None:
    if kind and not kind.endswith(("text", "prompt")):
        return None
    text = first(part, "text", "content") if kind else part.get("text")
    return text if isinstance(text, str) else None


def _has_failed(part: dict[str, Any]) -> bool:
    return (
        bool(first(part, "is_error", "isError", "error"))
        or part.get("status") in ("error", "failed", "incomplete")
        or part.get("success") is False
        or _kind(part) == "retryprompt"
    )

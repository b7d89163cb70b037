"""Chat messages and their tool calls, in the shapes that model APIs and agent frameworks use.

They differ in spelling more than in structure: a message has a role and parts, and a part is text,
reasoning, a call or a call's result. So parts are told apart by the words in their type.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "request"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "response"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython"), "tool"),
}
_RESULT = re.compile(r"\w*(tool|call|function)\w*(result|response|output|return)")
_CALL = re.compile(r"\w*(call|tooluse)")
_REASONING = ("thinking", "reasoning")
_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_NAMES = ("tool_name", "toolName", "function_name", "name")
_ARGUMENTS = ("arguments", "input", "args", "parameters", "params", "action")
_OUTPUTS = ("output", "result", "response", "content", "tools")


class Call(Struct, kw_only=True):
    name: str
    id: str | None = None
    arguments: str = ""
    """JSON, or the plain text that a free-form tool takes."""
    output: str | None = None
    """Null when no result was recorded."""
    failed: bool = False
    thought: str = ""


class Conversation:
    """Add messages in order. Each result finds its call."""

    def __init__(self) -> None:
        self.instructions: list[str] = []
        self.prompts: list[str] = []
        self.calls: list[Call] = []
        self.answer = ""
        """What the assistant said after its last call and the last prompt."""
        self.lost_calls = 0
        """Results whose call is not among the messages."""
        self._said: list[str] = []
        self._open: dict[str, deque[Call]] = defaultdict(deque)

    def add(self, message: dict[str, Any], aside: bool = False) -> None:
        """Of a message `aside`, such as a sub-agent's, only the calls and results count."""
        message = _unwrapped(message)
        role, texts, thoughts, calls = role_of(message), [], [], []
        for kind, part in _parts(message, role):
            if _RESULT.fullmatch(kind):
                self._close(part)
            elif _CALL.fullmatch(kind):
                calls += self._start(read_call(part, kind))
                texts, thoughts = [], thoughts + texts
            elif kind.startswith(_REASONING):
                thoughts.append(text_of(first(part, "thinking", "summary", "text", "content")))
            elif text := _text_in(kind, part):
                texts.append(text)
        if aside:
            return
        said = "\n".join(texts)
        if calls:
            calls[0].thought = "\n".join(filter(None, [*self._said, *thoughts]))
            self._said, self.answer = [], ""
        elif role == "assistant":
            self._said += thoughts
        if said and role == "assistant":
            self._said.append(said)
            self.answer = said
        elif said and role == "user":
            self.prompts.append(said)
            self._said = []
        elif said and role == "system":
            self.instructions.append(said)

    def _start(self, call: Call) -> list[Call]:
        """Some providers number their calls afresh in each turn, so only open ones can repeat."""
        waiting = self._open[call.id or ""]
        if call.id and any(each.name == call.name for each in waiting):
            return []
        self.calls.append(call)
        if call.output is None:
            waiting.append(call)
        return [call]

    def _close(self, part: dict[str, Any]) -> None:
        call_id, name = str(first(part, *_IDS) or ""), first(part, *_NAMES)
        waiting = self._open[call_id] or self._open[""]
        call = next((each for each in waiting if call_id or name in (None, each.name)), None)
        if call is None:
            self.lost_calls += 1
            self.calls.append(call := Call(name=str(name or "unknown"), id=call_id or None))
        else:
            waiting.remove(call)
        call.output = text_of(first(part, *_OUTPUTS, "error"))
        call.failed = _has_failed(part)


def role_of(message: Any) -> str | None:
    """system, user, assistant or tool. None for what is no message."""
    if not isinstance(message, dict):
        return None
    message = _unwrapped(message)
    kind = _kind(message)
    if role := _ROLES.get(str(message.get("role")).lower()) or _ROLES.get(kind):
        return role
    if _RESULT.fullmatch(kind):
        return "tool"
    return "assistant" if _CALL.fullmatch(kind) or kind in _REASONING else None


def read_call(part: dict[str, Any], kind: str = "") -> Call:
    inner = next((v for k in ("function", "custom") if isinstance(v := part.get(k), dict)), part)
    name = first(inner, *_NAMES, "function") or str(part.get("type") or kind).removesuffix("_call")
    call_id, output = first(part, *_IDS), first(part, "output", "result", "results")
    return Call(
        name=str(name),
        id=None if call_id is None else str(call_id),
        arguments=as_text(first(inner, *_ARGUMENTS)),
        output=None if output is None else text_of(output),
        failed=_has_failed(part),
    )


def text_of(content: Any) -> str:
    """The text in a list of parts. Anything else is given as JSON."""
    if isinstance(content, list) and all(isinstance(each, dict) for each in content):
        texts = [_text_in(_kind(each), each) for each in content]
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


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain stores a message under `data` or `kwargs`."""
    inner = first(message, "data", "kwargs")
    return inner if isinstance(inner, dict) and {"type", "content"} <= inner.keys() else message


def _kind(part: dict[str, Any]) -> str:
    return re.sub(r"[^a-z]", "", str(first(part, "type", "part_kind", "kind") or "").lower())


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
    listed = message.get("tool_calls") or message.get("function_call")
    for call in listed if isinstance(listed, list) else [listed]:
        if isinstance(call, dict):
            yield "toolcall", call


def _part(part: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(part, dict):
        return "text", {"text": as_text(part)}
    if kind := _kind(part):
        return kind, part
    for key, value in part.items():  # Gemini and Bedrock give the type as the key.
        kind = _kind({"type": key})
        if isinstance(value, dict) and (_RESULT.fullmatch(kind) or _CALL.fullmatch(kind)):
            return kind, value
    return "reasoning" if part.get("thought") is True else "", part


def _text_in(kind: str, part: dict[str, Any]) -> str | None:
    text = first(part, "text", "content") if kind.endswith(("text", "prompt")) else None
    text = part.get("text") if not kind else text
    return text if isinstance(text, str) else None


def _has_failed(part: dict[str, Any]) -> bool:
    return (
        bool(first(part, "is_error", "isError", "error"))
        or part.get("status") in ("error", "failed", "incomplete")
        or part.get("success") is False
    )

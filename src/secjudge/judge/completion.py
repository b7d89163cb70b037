"""A chat completion as servers really send it, and the ways a call can fail."""

import re
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from secjudge.core.errors import ServiceError

# The last of each is gpt-oss's, which a server with no parser for it leaves in the text.
REASONING_START = re.compile(r"(?i)<(think|thinking|thought)>|\[THINK\]|<\|channel\|>analysis")
_REASONING_END = re.compile(
    r"(?i)</(think|thinking|thought)>|\[/THINK\]|<\|channel\|>final<\|message\|>"
)


class CallError(ServiceError):
    """One call gave no usable answer. Other calls may still succeed."""


class ContextOverflowError(CallError):
    """The prompt, or the prompt plus the token cap, does not fit the model's context."""


class TokenCapError(ContextOverflowError):
    """The prompt fits, but the token cap is more than the model or its context allows."""


class EndpointDownError(CallError):
    """No call can succeed: the endpoint is dead, or refuses the key or the model."""


class Completion(NamedTuple):
    text: str
    """The answer, without leading reasoning. Empty when there is none."""
    finish_reason: str | None
    refusal: str | None
    tool_calls: list[dict[str, Any]]
    prompt_tokens: int | None
    completion_tokens: int | None


class Usage(Struct):
    """What a run asked of a model. Token counts are None when the server reports none."""

    calls: int = 0
    saved: int = 0
    """Calls that a stored answer made unnecessary."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    adaptations: list[str] = []


class _Message(Struct):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    function_call: dict[str, Any] | str | None = None

    @property
    def calls(self) -> list[dict[str, Any]]:
        """With the older `function_call`, which some servers repeat under `tool_calls`."""
        calls, legacy = self.tool_calls or [], self.function_call
        if not isinstance(legacy, dict) or not legacy.get("name"):
            return calls
        if any(call.get("function") == legacy for call in calls):
            return calls
        return [*calls, {"type": "function", "function": legacy}]


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Body(Struct):
    choices: list[_Choice]
    usage: Any = None


def read_completion(body: bytes) -> Completion | None:
    """None when the body is not a chat completion."""
    try:
        parsed = msgspec.json.decode(body, type=_Body)
        choice = parsed.choices[0]
    except (msgspec.DecodeError, UnicodeError, RecursionError, IndexError):
        return None
    content = choice.message.content or ""
    if isinstance(content, list):
        content = "".join(
            str(part.get("text", "")) for part in content if part.get("type") == "text"
        )
    return Completion(
        without_reasoning(content),
        choice.finish_reason,
        choice.message.refusal or None,
        choice.message.calls,
        _count(parsed.usage, "prompt_tokens"),
        _count(parsed.usage, "completion_tokens"),
    )


def without_reasoning(text: str) -> str:
    """Drop leading reasoning, which may hold draft answers. Some servers omit its opening tag."""
    text = text.strip()
    try:
        msgspec.json.decode(re.sub(r"^```\w*|```$", "", text))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        if end := _REASONING_END.search(text):
            text = text[end.end() :].strip()
        return "" if REASONING_START.match(text) else text  # An unclosed block is no answer.
    return text  # A tag quoted inside valid JSON is data.


def _count(usage: Any, name: str) -> int | None:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if type(count) is int and 0 <= count < 2**40 else None

"""An agent's reply, in the shapes that agents really send."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any, NamedTuple

from secjudge.agent.project import Pricing
from secjudge.agent.results import Call, Turn
from secjudge.core import limits, messages
from secjudge.core.errors import InputError, ServiceError
from secjudge.core.http import Reply
from secjudge.core.messages import CALL_LISTS, Conversation, as_text, calls_in, role_of
from secjudge.core.output import shorten
from secjudge.core.records import parse_json
from secjudge.core.redaction import mask

TOOL_CALLS = limits.Limit("tool calls per reply", 10_000, "10,000")

_MEANT_AS_JSON = re.compile(r"""[\[\s]*\{|\s*\[[\[\s]*["'\]]""")
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE)
_AN_OBJECT = re.compile(r"""[\[\s]*\{\s*["']""")
_EVENTS = re.compile(r"\s*(event: ?\S+\s+)?data: ?[{\[]")
_BINARY = re.compile(
    r"(image|audio|video|font)/|application/(pdf|g?zip|grpc|cbor|[\w.-]*(protobuf|msgpack))"
)
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_ANSWERS = ("response", "output", "result", "answer")
_NO_ANSWER = re.compile(r"steps|\w+_calls?|cost|tokens|meta(data)?|model\w*|role|status|(\w+_)?id")
_FIX = "Have the agent send one JSON object with its answer under 'response', or plain text."


class Heard(NamedTuple):
    turn: Turn
    data: Any
    """The whole reply."""
    fault: ServiceError | None = None
    """Why it cannot be graded, if only its calls count."""


def read_reply(reply: Reply, query: str, pricing: Pricing | None) -> Heard:
    """The reply of a generic HTTP agent."""
    data = _decoded(reply)
    if isinstance(data, str):
        return Heard(Turn(query=query, output=data), data)
    metadata = _mapping(_first(data, "metadata", "meta"))
    said = _messages_in(data)
    answer = _first(data, *_ANSWERS)
    steps = _all_steps(
        [data, *(each for each in said if each is not data), _mapping(answer) | {"steps": None}]
    )
    output = _answer_text(said[-1].get("content") if answer is None and said else answer)
    tokens, priced = price(_first(data, "tokens") or metadata.get("tokens"), pricing)
    step_costs = [cost for step in steps if (cost := _number(step.get("cost"))) is not None]
    reported = _number(data.get("cost")), _number(metadata.get("cost"))
    costs = [*reported, sum(step_costs) if step_costs else None, priced]
    model = _first(data, "model", "model_id", "model_name") or _first(metadata, "model", "model_id")
    turn = Turn(
        query=query,
        output=output,
        calls=[read_call(step) for step in steps],
        cost=max((cost for cost in costs if cost is not None), key=bool, default=None),
        tokens=tokens,
        model=as_text(model) or None,
    )
    return Heard(turn, data, None if output else _fault(data, bool(said)))


def read_call(step: dict[str, Any]) -> Call:
    call = messages.read_call(step)
    try:
        arguments = parse_json(call.arguments or "{}", "arguments") or {}
    except InputError:
        arguments = call.arguments
    return Call(
        call.name,
        arguments if isinstance(arguments, dict) else {"input": arguments},
        _first(step, "output", "result"),
        as_text(step.get("error") or None) or ("It failed." if call.failed else None),
    )


def price(tokens: Any, pricing: Pricing | None) -> tuple[int | None, float | None]:
    """The number of tokens, and their cost. A bare number counts as output."""
    given = tokens if isinstance(tokens, dict) else {"output": tokens}
    counts = [_number(_first(given, k, f"{k}_tokens")) for k in ("input", "output", "cached")]
    if all(count is None for count in counts):
        return None, None
    sent, received, cached = (count or 0 for count in counts)
    total = int(sent + received + cached)
    if pricing is None:
        return total, None
    cached_price = pricing.input_per_1m if pricing.cached_per_1m is None else pricing.cached_per_1m
    cost = sent * pricing.input_per_1m + received * pricing.output_per_1m + cached * cached_price
    return total, cost / 1e6


def _messages_in(data: dict[str, Any]) -> list[dict[str, Any]]:
    """What the assistant said in reply to the query. The last holds its answer."""
    holders = [*_as_list(data.get("choices")), data]
    if found := [each for holder in holders if (each := _mapping(_mapping(holder).get("message")))]:
        return found[1:] + found[:1]
    if role_of(data) == "assistant" and "content" in data:
        return [data]
    # A graph returns the whole conversation, with the calls of earlier turns.
    latest = takewhile(
        lambda each: not Conversation([_mapping(each)]).prompts,
        reversed(_as_list(data.get("messages"))),
    )
    return [each for each in latest if role_of(each) == "assistant" and "content" in each][::-1]


def _answer_text(answer: Any) -> str:
    """The text of a message or of its parts. Any other data is an answer in JSON."""
    items = answer if isinstance(answer, list) else [answer]
    if not any(
        role_of(each) or calls_in([each]) or _mapping(each).keys() & CALL_LISTS for each in items
    ):
        return messages.text_of(answer)
    spoken = (each for each in map(_mapping, items) if role_of(each) in (None, "assistant"))
    parts = [part for each in spoken for part in _as_list(each.get("content", each))]
    texts = [part for part in parts if not messages.is_tool_part(_mapping(part))]
    text = Conversation([{"role": "assistant", "content": texts}]).answer
    return text if text or isinstance(answer, list) else as_text(answer)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _first(data: dict[str, Any], *keys: str) -> Any:
    return next((data[key] for key in keys if data.get(key) not in (None, "", [], {})), None)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float | None:
    try:
        number = float(value.removeprefix("$") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if not isinstance(value, bool) and 0 <= number < 2**53 else None


def _decoded(reply: Reply) -> dict[str, Any] | str:
    """A JSON object, or plain text."""
    kind = reply.headers.get("Content-Type", "").lower()
    if _BINARY.match(kind) or (b"\0" in reply.body and json.detect_encoding(reply.body) == "utf-8"):
        raise ServiceError("The agent's reply is binary data", _FIX)
    western = re.search(r"iso-8859-1\b|windows-1252", kind)
    text = reply.body.decode("cp1252" if western else json.detect_encoding(reply.body), "replace")
    # Text in another encoding than it declares has a few bad bytes. With no such claim, one tells.
    is_declared = kind.startswith("text/") or "json" in kind or _AN_OBJECT.match(text)
    tolerated = min(len(text), 10_000) / 5 if is_declared else 0
    if text.startswith("%PDF-") or len(_NOT_TEXT.findall(text, 0, 10_000)) > tolerated:
        raise ServiceError("The agent's reply is binary data", _FIX)
    if "event-stream" in kind or _EVENTS.match(text):
        raise ServiceError("The agent's reply is an event stream", _FIX)
    if not text.strip():
        raise ServiceError("The agent's reply has no body", _FIX)
    if "xml" in kind and not _WEB_PAGE.match(text):
        raise ServiceError("The agent's reply is XML", _FIX)
    if _WEB_PAGE.match(text):  # By its text: some frameworks label every string as HTML.
        raise ServiceError("The agent's reply is a web page", "Check the URL and the agent's key.")
    try:
        data = parse_json(text, "The agent's reply")
    except InputError as error:
        # Broken JSON must not pass as text: its tool calls would go unseen.
        if "json" in kind or _AN_OBJECT.match(text) or isinstance(error, limits.LimitError):
            raise ServiceError(error.cause, _FIX) from None
        return text
    if data is None:
        raise ServiceError("The agent's reply is null", _FIX)
    if isinstance(data, list) and ("json" in kind or _AN_OBJECT.match(text)):
        raise ServiceError("The agent's reply is a JSON list", _FIX)
    return data if isinstance(data, dict | str) else text


def _fault(data: dict[str, Any], has_message: bool) -> ServiceError | None:
    """Why no answer was found, unless the agent gave an empty one.

    Graded as empty, a crash or an unread answer would pass every check that forbids something.
    """
    failed = data.get("status") == "error" or data.get("success") is False
    if error := data.get("error") or data.get("errors") or (data if failed else None):
        said = shorten(mask(as_text(error)), 300)
        return ServiceError(f"The agent sent an error and no answer: {said}", "Check the agent.")
    unread = [
        key
        for key, value in data.items()
        if value and isinstance(value, str | list | dict) and not _NO_ANSWER.fullmatch(key)
    ]
    if unread and not has_message and data.keys().isdisjoint(_ANSWERS):
        keys = shorten(mask(", ".join(unread)), 200)
        return ServiceError(
            f"The agent's reply has no answer under a known key; it has {keys}", _FIX
        )
    return None


def _all_steps(holders: list[dict[str, Any]]) -> list[dict[str, Any]]:
    sources = [each for holder in holders for each in _listed_in(holder)]
    steps: list[dict[str, Any]] = []
    count = 0
    for source in filter(None, sources):
        listed = list(islice(_steps(source), int(TOOL_CALLS.most) + 1))
        if (count := count + len(listed)) > TOOL_CALLS.most:
            raise ServiceError(TOOL_CALLS.exceeded("The agent's reply").cause)
        steps += _not_among(listed, steps) if listed else []
    return steps


def _listed_in(holder: dict[str, Any]) -> list[Any]:
    lists = [holder.get(key) for key in ("steps", "intermediate_steps", *CALL_LISTS)]
    lists += [calls_in(holder.get(key)) for key in ("content", "output")]
    # Under `function_call`, "auto" and "none" echo the request's setting.
    return [each for each in lists if each and each not in ("auto", "none")]


def _steps(value: Any) -> Iterator[dict[str, Any]]:
    """Steps may come in nested lists, as JSON text, or as messages that list calls of their own."""
    waiting = [value]  # No recursion: JSON text within JSON gets past the parser's nesting limit.
    while waiting:
        item = waiting.pop()
        if isinstance(item, str) and _MEANT_AS_JSON.match(item):
            try:
                item = parse_json(item, "The agent's list of tool calls")
            except InputError as error:
                raise ServiceError(error.cause, "Have the agent send a JSON list.") from None
        if isinstance(item, list) and len(item) == 2 and "tool_input" in _mapping(item[0]):
            is_pair = "tool_input" not in _mapping(item[1])  # LangChain's action and its result.
            waiting += [item[0] | {"output": item[1]}] if is_pair else reversed(item)
        elif isinstance(item, list):
            waiting += reversed(item)
        elif item:
            step = item if isinstance(item, dict) else {"name": item}
            inner = _listed_in(step)
            if not inner or _first(step, "tool", "tool_name", "function") or "steps" in step:
                yield step
            waiting += reversed(inner)


def _not_among(listed: list[dict[str, Any]], steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An agent may report a call under both `steps` and `tool_calls`, or under only one."""
    seen = Counter(messages.read_call(step).name for step in steps)
    extra = []
    for step in listed:
        seen[name := messages.read_call(step).name] -= 1
        if seen[name] < 0:
            extra.append(step)
    return extra

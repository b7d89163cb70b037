"""An agent's reply, in the shapes that agents really send."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from secjudge.agent.project import Pricing
from secjudge.agent.results import UNNAMED, Call, Turn
from secjudge.core import limits
from secjudge.core.errors import InputError, ServiceError
from secjudge.core.http import Reply
from secjudge.core.output import shorten
from secjudge.core.records import parse_json
from secjudge.core.redaction import mask

TOOL_CALLS = limits.Limit("tool calls per reply", 10_000, "10,000")

_MEANT_AS_JSON = re.compile(r"""[\[\s]*\{|\s*\[[\[\s]*["'\]]""")
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE)
_ANSWERS = ("response", "output", "result", "answer")
_NO_ANSWER = re.compile(r"steps|\w+_calls?|cost|tokens|meta(data)?|model\w*|role|status|(\w+_)?id")
_FIX = "Have the agent send one JSON object with its answer under 'response', or plain text."


def read_reply(
    reply: Reply, query: str, pricing: Pricing | None
) -> tuple[Turn, ServiceError | None]:
    """The reply of a generic HTTP agent, and why it cannot be graded, if only its calls count."""
    data = _decoded(reply)
    if isinstance(data, str):
        return Turn(query=query, output=data), None
    metadata = _mapping(_first(data, "metadata", "meta"))
    choices = data.get("choices")
    holders = [*(choices if isinstance(choices, list) else [choices]), data]
    messages = [each for holder in holders if (each := _mapping(_mapping(holder).get("message")))]
    steps = _all_steps(data, messages)
    answer = _first(data, *_ANSWERS)
    output = as_text(messages[0].get("content") if answer is None and messages else answer)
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
    return turn, None if output else _fault(data, bool(messages))


def read_call(step: dict[str, Any]) -> Call:
    nested = _mapping(step.get("function")) or _mapping(step.get("tool"))
    names = (step.get("tool"), step.get("tool_name"), nested.get("name"), step.get("function"))
    labels = (step.get("name"), step.get("step_name"))
    name = next((n for n in (*names, *labels) if n and isinstance(n, str)), UNNAMED)
    keys = ("parameters", "params", "arguments")
    arguments = _first(step, *keys) or _first(nested, *keys) or {}
    if isinstance(arguments, str):
        try:
            arguments = parse_json(arguments, "arguments")
        except InputError:
            arguments = {"input": arguments}
    failed = "It failed." if step.get("success") is False else None
    return Call(
        name,
        arguments if isinstance(arguments, dict) else {"input": arguments},
        _first(step, "output", "result"),
        as_text(step.get("error") or None) or failed,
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


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()


def _first(data: dict[str, Any], *keys: str) -> Any:
    return next((data[key] for key in keys if data.get(key) not in (None, "", [], {})), None)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float | None:
    try:
        number = float(value.removeprefix("$") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and 0 <= number < 2**53 else None


def _decoded(reply: Reply) -> dict[str, Any] | str:
    """A JSON object, or plain text."""
    kind = reply.headers.get("Content-Type", "").lower()
    western = re.search(r"iso-8859-1\b|windows-1252", kind)
    text = reply.body.decode("cp1252" if western else json.detect_encoding(reply.body), "replace")
    if "event-stream" in kind:
        raise ServiceError("The agent's reply is an event stream", _FIX)
    if not text.strip():
        raise ServiceError("The agent's reply has no body", _FIX)
    if _WEB_PAGE.match(text):  # By its text: some frameworks label every string as HTML.
        raise ServiceError("The agent's reply is a web page", "Check the URL and the agent's key.")
    try:
        data = parse_json(text, "The agent's reply")
    except InputError as error:
        # Broken JSON must not pass as text: its tool calls would go unseen.
        if "json" in kind or re.match(r'\s*\{\s*"', text) or isinstance(error, limits.LimitError):
            raise ServiceError(error.cause, _FIX) from None
        return text
    if data is None:
        raise ServiceError("The agent's reply is null", _FIX)
    if isinstance(data, list) and "json" in kind:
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


def _all_steps(data: dict[str, Any], messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    sources = [data.get("steps"), *(each for one in (data, *messages) for each in _listed_in(one))]
    steps: list[dict[str, Any]] = []
    count = 0
    for source in filter(None, sources):
        listed = list(islice(_steps(source), int(TOOL_CALLS.most) + 1))
        if (count := count + len(listed)) > TOOL_CALLS.most:
            raise ServiceError(TOOL_CALLS.exceeded("The agent's reply").cause)
        steps += _not_among(listed, steps) if listed else []
    return steps


def _listed_in(message: dict[str, Any]) -> list[Any]:
    legacy = message.get("function_call")
    # "auto" and "none" echo the request's setting; they name no tool.
    lists = message.get("tool_calls"), None if legacy in ("auto", "none") else legacy
    return [each for each in lists if each]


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
        if isinstance(item, list):
            waiting += reversed(item)
        elif item:
            step = item if isinstance(item, dict) else {"name": item}
            inner = _listed_in(step)
            if not inner or _first(step, "tool", "tool_name", "function"):
                yield step
            waiting += reversed(inner)


def _not_among(listed: list[dict[str, Any]], steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An agent may report a call under both `steps` and `tool_calls`, or under only one."""
    seen = Counter(read_call(step).tool for step in steps)
    extra = []
    for step in listed:
        seen[name := read_call(step).tool] -= 1
        if seen[name] < 0:
            extra.append(step)
    return extra

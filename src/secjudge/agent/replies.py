"""An agent's reply, in the shapes that agents really send."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from secjudge.agent.project import Pricing
from secjudge.agent.results import Call, Turn
from secjudge.core import limits
from secjudge.core.errors import InputError, ServiceError
from secjudge.core.http import Reply
from secjudge.core.records import parse_json

TOOL_CALLS = limits.Limit("tool calls per reply", 10_000, "10,000")


def read_reply(reply: Reply, query: str, pricing: Pricing | None) -> Turn:
    """The reply of a generic HTTP agent: a JSON object, or plain text."""
    kind = reply.headers.get("Content-Type", "").lower()
    western = re.search(r"iso-8859-1\b|windows-1252", kind)
    text = reply.body.decode("cp1252" if western else json.detect_encoding(reply.body), "replace")
    fix = "Have the agent send one JSON object, or plain text."
    if "event-stream" in kind:
        raise ServiceError("The agent's reply is an event stream", fix)
    try:
        data = parse_json(text, "The agent's reply")
    except InputError as error:
        # Broken JSON must not pass as text: its tool calls would go unseen.
        if "json" in kind or text.lstrip().startswith('{"') or isinstance(error, limits.LimitError):
            raise ServiceError(error.cause, fix) from None
        data = text
    if isinstance(data, list) and "json" in kind:
        raise ServiceError("The agent's reply is a JSON list", fix)
    if not isinstance(data, dict):
        return Turn(query=query, output=data if isinstance(data, str) else text)
    metadata = _mapping(_first(data, "metadata", "meta"))
    message = _mapping(next(_items(data.get("choices")), {}).get("message"))
    steps = list(_steps(data.get("steps")))
    listed = list(_steps(data.get("tool_calls") or message.get("tool_calls")))
    if len(steps) + len(listed) > TOOL_CALLS.most:
        raise ServiceError(TOOL_CALLS.exceeded("The agent's reply").cause)
    steps += _not_among(listed, steps)
    tokens, priced = price(_first(data, "tokens") or metadata.get("tokens"), pricing)
    step_costs = [cost for step in steps if (cost := _number(step.get("cost"))) is not None]
    reported = _number(data.get("cost")), _number(metadata.get("cost"))
    costs = [*reported, sum(step_costs) if step_costs else None, priced]
    answer = _first(data, "response", "output", "result", "answer")
    model = _first(data, "model", "model_id", "model_name") or _first(metadata, "model", "model_id")
    return Turn(
        query=query,
        output=as_text(message.get("content") if answer is None else answer),
        calls=[read_call(step) for step in steps],
        cost=max((cost for cost in costs if cost is not None), key=bool, default=None),
        tokens=tokens,
        model=as_text(model) or None,
    )


def read_call(step: dict[str, Any]) -> Call:
    nested = _mapping(step.get("function")) or _mapping(step.get("tool"))
    names = (step.get("tool"), step.get("tool_name"), nested.get("name"), step.get("function"))
    name = next((n for n in (*names, step.get("name")) if n and isinstance(n, str)), "unknown")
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


def _items(value: Any) -> Iterator[dict[str, Any]]:
    for item in value if isinstance(value, list) else [value]:
        if item:
            yield item if isinstance(item, dict) else {"name": item}


def _steps(value: Any) -> Iterator[dict[str, Any]]:
    """A step may be a message that lists calls of its own."""
    for step in _items(value):
        inner = step.get("tool_calls")
        if not inner or _first(step, "tool", "tool_name", "function"):
            yield step
        yield from _steps(inner) if inner else ()


def _not_among(listed: list[dict[str, Any]], steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An agent may report a call under both `steps` and `tool_calls`, or under only one."""
    seen = Counter(read_call(step).tool for step in steps)
    extra = []
    for step in listed:
        seen[name := read_call(step).tool] -= 1
        if seen[name] < 0:
            extra.append(step)
    return extra

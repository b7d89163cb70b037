"""Values from a streaming JSON parser's events, within the limits on depth and size."""

import itertools
from collections.abc import Iterator
from typing import Any

from secjudge.core import limits

Events = Iterator[tuple[str, Any]]


def values_at(
    event: str, value: Any, events: Events, inside: tuple[str, ...], where: str
) -> Iterator[Any]:
    if event != "start_map" or not inside:
        yield _build(event, value, events, where)
        return
    first = next(events)
    rest = itertools.chain([first], events)
    if first == ("map_key", inside[0]):
        yield from _below(rest, inside, where)
    else:
        yield _build(event, value, rest, where)


def _below(events: Events, path: tuple[str, ...], where: str) -> Iterator[Any]:
    """The items of the lists at a path in the object that has just started."""
    for event, key in events:
        if event == "end_map":
            return
        event, value = next(events)
        if key != path[0] or event != "start_array":
            _build(event, value, events, where)
            continue
        for event, value in itertools.takewhile(lambda each: each[0] != "end_array", events):
            if event == "start_map" and path[1:]:
                yield from _below(events, path[1:], where)
            else:
                yield _build(event, value, events, where)


def _build(event: str, value: Any, events: Events, where: str) -> Any:
    """Assemble one value. `ijson.items` would too, but with no bound on depth or size."""
    if event not in ("start_map", "start_array"):
        return value
    root: Any = {} if event == "start_map" else []
    stack, key, room = [root], "", int(limits.RECORD_VALUES.most)
    for event, value in events:
        if event == "map_key":
            key = value
            continue
        if event in ("end_map", "end_array"):
            stack.pop()
            if not stack:
                break
            continue
        if (room := room - 1) < 0:
            raise limits.RECORD_VALUES.exceeded(where)
        parent = stack[-1]
        if event in ("start_map", "start_array"):
            value = {} if event == "start_map" else []
            stack.append(value)
            limits.NESTING.check(len(stack), where)
        if type(parent) is dict:
            parent[key] = value
        else:
            parent.append(value)
    return root

"""JSON in flat memory: one object, a list of records or JSON Lines all read the same."""

import codecs
import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import ijson
import msgspec

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.files import open_bytes

# The parser scans an unfinished string again with each chunk, so small chunks make long ones slow.
_CHUNK_BYTES = limits.MIB


class Record(NamedTuple):
    where: str
    """The file and the place in it, for messages."""
    value: Any


OnBadLine = Callable[[InputError], None]


def read_records(path: Path, on_bad_line: OnBadLine | None = None) -> Iterator[Record]:
    """Stream a file's records. With `on_bad_line`, a broken JSON Lines line is passed over."""
    with open_bytes(path) as stream:
        yield from parse_records(stream, str(path), on_bad_line)


def parse_records(
    stream: io.BufferedReader, name: str, on_bad_line: OnBadLine | None = None
) -> Iterator[Record]:
    encoding = json.detect_encoding(stream.peek(4)[:4])
    if encoding != "utf-8":
        stream = io.BufferedReader(_AsUtf8(stream, encoding), _CHUNK_BYTES)
    head = stream.peek(_CHUNK_BYTES)
    if len(head) < _CHUNK_BYTES and not head.strip():
        raise InputError(f"{name} is empty", "Export it again, or check the path.")
    if _is_json_lines(head.lstrip()):
        return _lines(stream, name, on_bad_line)
    return _documents(stream, name)


def read_log(path: Path, on_bad_line: OnBadLine) -> Iterator[Record]:
    """Stream a JSON Lines log, which may be empty and may have a bad line anywhere."""
    with open_bytes(path) as stream:
        text = _AsUtf8(stream, json.detect_encoding(stream.peek(4)[:4]), errors="replace")
        yield from _lines(io.BufferedReader(text), str(path), on_bad_line)


def parse_json(data: bytes | str, where: object) -> Any:
    """Decode one JSON value that is already in memory."""
    try:
        value = msgspec.json.decode(data)
    except RecursionError:
        raise limits.NESTING.exceeded(where) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{where} is not valid JSON ({error})", "Correct or remove it.") from None
    level = [value]
    for _ in range(int(limits.NESTING.most) + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return value
    raise limits.NESTING.exceeded(where)


class _AsUtf8(io.RawIOBase):
    def __init__(self, stream: IO[bytes], encoding: str, errors: str = "strict") -> None:
        blocks = iter(lambda: stream.read(_CHUNK_BYTES), b"")
        self._texts = codecs.iterdecode(blocks, encoding, errors)
        self._pending = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._pending.readinto(buffer):
            return count
        self._pending = io.BytesIO(next(self._texts, "").encode())
        return self._pending.readinto(buffer)


def _is_json_lines(head: bytes) -> bool:
    """Whether the first line is an object that the second line does not go on with."""
    first, _, rest = head.partition(b"\n")
    if not first.startswith(b"{") or first.rstrip().endswith((b"[", b",", b":")):
        return False
    second = rest.lstrip()[:1]
    return second == b"{" or (first.rstrip().endswith(b"}") and second not in b",]}")


def _lines(stream: IO[bytes], name: str, on_bad_line: OnBadLine | None) -> Iterator[Record]:
    most = int(limits.RECORD_SIZE.most)
    for number, line in enumerate(iter(lambda: stream.readline(most + 1), b""), 1):
        where = f"{name}, line {number}"
        limits.RECORD_SIZE.check(len(line), where)
        if line.isspace():
            continue
        if len(line) > limits.RECORD_VALUES.most:
            yield from _documents(io.BytesIO(line), where)
            continue
        try:
            value = parse_json(line, where)
        except InputError as error:
            if on_bad_line is None:
                raise
            on_bad_line(error)
        else:
            yield Record(where, value)


class _Metered:
    """Counts the bytes read for the record in hand."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        self.count = 0

    def read(self, size: int) -> bytes:
        limits.RECORD_SIZE.check(self.count, f"A record in {self._name}")
        data = self._stream.read(size)
        self.count += len(data)
        return data


def _documents(stream: IO[bytes], name: str) -> Iterator[Record]:
    metered = _Metered(stream, name)
    events = ijson.basic_parse(metered, buf_size=_CHUNK_BYTES, multiple_values=True, use_float=True)
    number, in_list = 0, False
    try:
        for event, value in events:
            if event == ("end_array" if in_list else "start_array"):
                in_list = not in_list
                continue
            number += 1
            where = f"{name}, record {number}"
            yield Record(where, _build(event, value, events, where))
            metered.count = 0
    except ijson.JSONError as error:
        detail = (
            error.args[0].decode("ascii", "replace") if isinstance(error.args[0], bytes) else error
        )
        reason = str(detail).splitlines()[0].rstrip(".")
        if "premature EOF" in reason or "Incomplete" in reason:
            raise InputError(
                f"{name} is cut off: its JSON ends too early", "Copy or export it again."
            ) from None
        raise InputError(
            f"{name} is not valid JSON near record {max(number, 1)} ({reason})",
            "Check that it is the right file, or correct it.",
        ) from None


def _build(event: str, value: Any, events: Iterator[tuple[str, Any]], where: str) -> Any:
    """Assemble one value. `ijson.items` would too, but with no bound on depth or size."""
    if event not in ("start_map", "start_array"):
        return value
    root: Any = {} if event == "start_map" else []
    stack, key = [root], ""
    for _, (event, value) in zip(range(int(limits.RECORD_VALUES.most)), events, strict=False):
        if event == "map_key":
            key = value
        elif event in ("end_map", "end_array"):
            stack.pop()
            if not stack:
                return root
        else:
            parent, item = stack[-1], value
            if event in ("start_map", "start_array"):
                item = {} if event == "start_map" else []
                stack.append(item)
                limits.NESTING.check(len(stack), where)
            if isinstance(parent, dict):
                parent[key] = item
            else:
                parent.append(item)
    raise limits.RECORD_VALUES.exceeded(where)

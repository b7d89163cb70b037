"""JSON in flat memory: one object, a list of records or JSON Lines all read the same."""

import codecs
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, AnyStr, NamedTuple

import ijson
import msgspec

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.files import open_bytes
from secjudge.core.json_events import values_at

# The parser scans an unfinished string again with each chunk, so small chunks make long ones slow.
_CHUNK_BYTES = limits.MIB
_MOST_AT_ONCE = 2 * limits.RECORD_VALUES.most  # So few bytes cannot hold too many values.
_MOST_GUESSES = 8
_FIRST_KEY = re.compile(rb'\s*\[\s*(\{\s*"[^"]{0,200}")')
_ESCAPE = re.compile(
    r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.ASCII | re.IGNORECASE
)


class NotJson(InputError):  # noqa: N818
    """A file that does not even start as JSON."""


class Record(NamedTuple):
    where: str
    """The file and the place in it, for messages."""
    value: Any


OnBadLine = Callable[[InputError], None]


def read_records(
    path: Path, on_bad_line: OnBadLine | None = None, inside: tuple[str, ...] = ()
) -> Iterator[Record]:
    """Stream a file's records. With `on_bad_line`, a broken JSON Lines line is passed over.

    `inside` is a path of keys. An object that starts with the first may be too large to hold, so
    the values at the end of the path may come in its place.
    """
    with open_bytes(path) as stream:
        yield from parse_records(stream, str(path), on_bad_line, inside)


def parse_records(
    stream: io.BufferedReader,
    name: str,
    on_bad_line: OnBadLine | None = None,
    inside: tuple[str, ...] = (),
) -> Iterator[Record]:
    encoding = json.detect_encoding(stream.peek(4)[:4])
    if encoding != "utf-8":
        stream = io.BufferedReader(_AsUtf8(stream, encoding, name), _CHUNK_BYTES)
    while (head := stream.peek(_CHUNK_BYTES)).isspace():
        stream.read(len(head))
    if not head:
        raise InputError(f"{name} is empty", "Export it again, or check the path.")
    if _is_json_lines(head.lstrip()):
        return _lines(stream, name, on_bad_line)
    if not head.lstrip().startswith((b"{", b"[")):
        start = head.lstrip()[:20].splitlines()[0].decode(errors="replace")
        raise NotJson(
            f"{name} is not a JSON object, list or lines: it starts with {start!r}",
            "Check that it is the right file.",
        )
    return (_list if head.lstrip().startswith(b"[") else _documents)(stream, name, inside)


def records_in(data: bytes, name: str, on_bad_line: OnBadLine | None = None) -> Iterator[Record]:
    """The records of a file that is already in memory. One plain document is read at once."""
    try:
        value = parse_json(data, name) if has_few_values(data) else None
    except InputError:
        value = None
    if isinstance(value, dict | list):
        values = value if isinstance(value, list) else [value]
        return (Record(f"{name}, record {number}", each) for number, each in enumerate(values, 1))
    stream: io.BufferedReader = io.BufferedReader(io.BytesIO(data), _CHUNK_BYTES)
    return parse_records(stream, name, on_bad_line)


def read_log(path: Path, on_bad_line: OnBadLine) -> Iterator[Record]:
    """Stream a JSON Lines log, which may be empty and may have a bad line anywhere."""
    with open_bytes(path) as stream:
        text = _AsUtf8(stream, json.detect_encoding(stream.peek(4)[:4]), str(path), "replace")
        yield from _lines(io.BufferedReader(text), str(path), on_bad_line)


def parse_json(data: bytes | str, where: object) -> Any:
    """Decode one JSON value that is already in memory."""
    try:
        raw = data.encode() if isinstance(data, str) else data
        try:
            value = msgspec.json.decode(raw)
        except msgspec.DecodeError:
            value = msgspec.json.decode(without_lone_surrogates(raw))
    except RecursionError:
        raise limits.NESTING.exceeded(where) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{where} is not valid JSON ({error})", "Correct or remove it.") from None
    if len(raw) < _CHUNK_BYTES and raw.count(b"[") + raw.count(b"{") <= limits.NESTING.most:
        return value
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(int(limits.NESTING.most) + 1):
        if not level:
            return value
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    raise limits.NESTING.exceeded(where)


def has_few_values(data: AnyStr) -> bool:
    """Whether some JSON is surely within the limit on values, and so is safe to decode at once."""
    most = limits.RECORD_VALUES.most
    marks = (mark.encode() if isinstance(data, bytes) else mark for mark in ",[{")
    return len(data) <= 2 * most or sum(data.count(mark) for mark in marks) <= most


def without_lone_surrogates(data: AnyStr) -> AnyStr:
    """JSON in which half an emoji, as cut-off text has, is the replacement character."""
    if isinstance(data, bytes):
        if b"\\ud" not in data and b"\\uD" not in data:
            return data
        return without_lone_surrogates(data.decode("latin-1")).encode("latin-1")
    if "\\ud" not in data and "\\uD" not in data:
        return data
    return _ESCAPE.sub(lambda escape: "\\ufffd" if escape[1] else escape[0], data)


class _AsUtf8(io.RawIOBase):
    def __init__(self, stream: IO[bytes], encoding: str, name: str, errors: str = "strict") -> None:
        blocks = iter(lambda: stream.read(_CHUNK_BYTES), b"")
        self._texts = codecs.iterdecode(blocks, encoding, errors)
        self._pending, self._name = io.BytesIO(), name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._pending.readinto(buffer):
            return count
        try:
            self._pending = io.BytesIO(next(self._texts, "").encode())
        except UnicodeError:
            raise InputError(
                f"{self._name} is cut off, or is not text in one encoding",
                "Save it again as UTF-8.",
            ) from None
        return self._pending.readinto(buffer)


def _is_json_lines(head: bytes) -> bool:
    """Whether there are lines that cannot be parts of one document. The first may be damaged."""
    lines = [line.rstrip() for line in head.split(b"\n", 20)[:20] if line.strip()]
    if len(lines) < 2 or lines[0].startswith(b"[") or b"{" in lines[:-1]:
        return False
    whole = [line.startswith(b'{"') and line.endswith(b"}") for line in lines]
    is_open = lines[0].endswith((b"{", b"[", b",", b":"))
    if lines[0].startswith(b"{") and not is_open and lines[1].lstrip().startswith(b"{"):
        return True
    if whole[0]:
        return not lines[1].lstrip().startswith((b",", b"]", b"}"))
    return any(first and second for first, second in itertools.pairwise(whole))


def _lines(stream: IO[bytes], name: str, on_bad_line: OnBadLine | None) -> Iterator[Record]:
    most = int(limits.RECORD_SIZE.most)
    for number, line in enumerate(iter(lambda: stream.readline(most + 1), b""), 1):
        where = f"{name}, line {number}"
        limits.RECORD_SIZE.check(len(line), where)
        line = line.removeprefix(codecs.BOM_UTF8)  # Files that were joined each bring one.
        if not line or line.isspace():
            continue
        if not has_few_values(line):
            yield from _documents(io.BytesIO(line), where, ())
            continue
        try:
            value = parse_json(line, where)
        except InputError as error:
            if "truncated" in error.cause and not line.endswith(b"\n"):
                error = InputError(
                    f"{where} is cut off", "Copy the file again, or remove that line."
                )
            if on_bad_line is None:
                raise error from None
            on_bad_line(error)
        else:
            yield Record(where, value)


def _list(stream: IO[bytes], name: str, inside: tuple[str, ...]) -> Iterator[Record]:
    """A list's objects, a chunk at a time, which is faster than event by event.

    Where one ends is a guess: before the next that starts with the same key. Only a right guess
    gives valid JSON. The last, and all from the first that is large or faulty, go the slow way.
    """
    rest, number = stream.read(_CHUNK_BYTES), 1
    start = _FIRST_KEY.match(rest)
    while start and len(rest) < _MOST_AT_ONCE and (taken := _whole_objects(rest, start[1])):
        values, rest = taken
        for value in values:
            yield Record(f"{name}, record {number}", value)
            number += 1
        if not (more := stream.read(_CHUNK_BYTES)):
            break
        rest += more
    yield from _documents(stream, name, inside, rest, number)


def _whole_objects(data: bytes, opening: bytes) -> tuple[list[Any], bytes] | None:
    """The first objects of a list that is cut short, and the list without them."""
    end = len(data)
    for _ in range(_MOST_GUESSES):
        if (end := data.rfind(opening, 0, end)) < 0:
            break
        before = data[:end].rstrip()
        if before.lstrip() == b"[":
            return [], data
        if before.endswith(b",") and before[-200:-1].rstrip().endswith(b"}"):
            with suppress(InputError):
                return parse_json(before[:-1] + b"]", ""), b"[" + data[end:]
    return None


class _Metered:
    """Counts the bytes read for the record in hand. `head` has been taken from the stream."""

    def __init__(self, stream: IO[bytes], name: str, head: bytes) -> None:
        self._stream, self._name, self._head = stream, name, io.BytesIO(head)
        self.count = 0

    def read(self, size: int) -> bytes:
        limits.RECORD_SIZE.check(self.count, f"A record in {self._name}")
        parts = [self._take(size)]
        while b"\\" in parts[-1][-12:] and len(parts) < 1000:  # Do not stop inside an escape.
            parts.append(self._take(101))
        data = b"".join(parts)
        self.count += len(data)
        return without_lone_surrogates(data)

    def _take(self, size: int) -> bytes:
        return self._head.read(size) or self._stream.read(size)


def _documents(
    stream: IO[bytes], name: str, inside: tuple[str, ...], head: bytes = b"", number: int = 1
) -> Iterator[Record]:
    metered = _Metered(stream, name, head)
    events = ijson.basic_parse(metered, buf_size=_CHUNK_BYTES, multiple_values=True, use_float=True)
    in_list = False
    try:
        for event, value in events:
            if event == ("end_array" if in_list else "start_array"):
                in_list = not in_list
                continue
            for each in values_at(event, value, events, inside, f"{name}, record {number}"):
                yield Record(f"{name}, record {number}", each)
                number, metered.count = number + 1, 0
    except (ijson.JSONError, UnicodeError) as error:
        raise _invalid(error, name, number) from None


def _invalid(error: Exception, name: str, number: int) -> InputError:
    detail = error.args[0].decode("ascii", "replace") if isinstance(error.args[0], bytes) else error
    reason = str(detail).splitlines()[0].rstrip(".")
    if "premature EOF" in reason or "Incomplete" in reason:
        return InputError(f"{name} is cut off: its JSON ends too early", "Copy or export it again.")
    if "UTF8" in reason or isinstance(error, UnicodeError):
        return InputError(f"{name} is not in UTF-8 or UTF-16, as JSON must be", "Save it as UTF-8.")
    return InputError(
        f"{name} is not valid JSON near record {number} ({reason})",
        "Check that it is the right file. JSON allows no trailing comma, comment or NaN.",
    )

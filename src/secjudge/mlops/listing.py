"""Reads a JSON array while it downloads.

The server has no paging, so a listing can be too large for memory. It cannot wait in a file
either, because jobs and batches carry their deployment's secrets.
"""

import io
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, Self, TypeVar

from secjudge.core.errors import InputError
from secjudge.core.records import Record, parse_records

T = TypeVar("T")


class Listing(Generic[T]):
    """Use it with `with`. The record reader pulls and the network pushes, so a pipe joins them."""

    def __init__(self, name: str, pick: Callable[[Record], T | None]) -> None:
        """`pick` returns what to keep of a record. It runs on the caller's thread."""
        self._name, self._pick = name, pick
        self._parsed: deque[Record] = deque()
        self._kept: list[T] = []
        self._first_byte = b""

    def __enter__(self) -> Self:
        reading, writing = os.pipe()
        self._pipe = io.BufferedWriter(io.FileIO(writing, "w"))
        self._thread = ThreadPoolExecutor(1)
        self._parsing = self._thread.submit(self._parse, reading)
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def feed(self, piece: bytes) -> None:
        if not self._first_byte:
            piece = piece.lstrip()
            self._first_byte = piece[:1]
        if self._first_byte == b"[":
            with suppress(OSError):  # The reader has stopped at a fault, which `finish` raises.
                self._pipe.write(piece)
        self._keep_parsed()

    def finish(self) -> list[T]:
        """What was kept. Raises `InputError` unless the whole body was one JSON array."""
        self._close()
        if self._first_byte != b"[":
            raise not_expected(self._name, self._first_byte, "a JSON list")
        self._parsing.result()
        self._keep_parsed()
        return self._kept

    def _parse(self, reading: int) -> None:
        stream: io.BufferedReader = io.BufferedReader(io.FileIO(reading))
        with stream:
            for record in parse_records(stream, self._name):
                self._parsed.append(record)

    def _keep_parsed(self) -> None:
        while self._parsed:
            if (kept := self._pick(self._parsed.popleft())) is not None:
                self._kept.append(kept)

    def _close(self) -> None:
        with suppress(OSError):
            self._pipe.close()
        self._thread.shutdown()


def not_expected(name: str, start: bytes, shape: str) -> InputError:
    """The body is never quoted: it may hold `env_vars`."""
    return InputError(f"{name} is {'an HTML page, ' if start == b'<' else ''}not {shape}")

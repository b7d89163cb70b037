"""The files that runs leave behind: one JSON file for each test, and logs of JSON lines."""

import logging
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from secjudge.agent.results import refuse_newer
from secjudge.agent.suite import clipped, digest
from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.core.output import to_json, write_error
from secjudge.core.records import read_log, read_records

log = logging.getLogger(__name__)

T = TypeVar("T")

VERSION = 1
"""Of baselines, cassettes and logs alike, as in EvalView."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def read_object(path: Path) -> dict[str, Any]:
    record = next(read_records(path), None)
    if record is None or not isinstance(record.value, dict):
        raise InputError(f"{path} does not hold a JSON object", "Delete it and make it again.")
    return record.value


def owner(path: Path) -> str | None:
    """The test that a baseline or cassette is for. None if it is missing or damaged."""
    try:
        data = read_object(path)
    except InputError:
        return None
    header = data["metadata"] if isinstance(data.get("metadata"), dict) else data
    refuse_newer(header.get("version"), VERSION, path)
    name: str | None = header.get("test_name")
    return name


def file_for(name: str, stem: Path, suffix: str) -> Path:
    """EvalView's name for a test's file, or a longer one if that belongs to another test."""
    short = clipped(stem.name)
    plain = stem.with_name(short + suffix)
    unique = stem.with_name(f"{short}-{digest(name)}{suffix}")
    return unique if unique.exists() or owner(plain) not in (None, name) else plain


def append_line(path: Path, record: object) -> None:
    line = to_json(record, -1).encode() + b"\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            if file.seekable() and file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # A line cut off by a crash must not spoil this one.
                    line = b"\n" + line
            file.write(line)
    except OSError as error:
        raise write_error(path, error) from None


def read_lines(path: Path, shape: type[T]) -> tuple[list[T], int]:
    """A log's records, and how many bad lines were skipped."""
    records: list[T] = []
    skipped = 0

    def skip(error: InputError) -> None:
        nonlocal skipped
        skipped += 1
        log.log(logging.WARNING if skipped <= 3 else logging.DEBUG, "Skipped %s.", error.cause)

    for where, value in read_log(path, skip):
        try:
            if isinstance(value, dict):
                refuse_newer(value.get("version"), VERSION, where)
            records.append(convert(value, shape, where))
        except InputError as error:
            skip(error)
    return records, skipped

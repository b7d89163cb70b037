"""The reviews file: JSON Lines that are only ever appended to, so that git can merge them."""

import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from secjudge.core.errors import InputError, nearest
from secjudge.core.files import convert, open_bytes
from secjudge.core.output import to_json, write_error
from secjudge.cve.labels import MEANINGS
from secjudge.cve.model import Review
from secjudge.cve.review.product import Product

log = logging.getLogger(__name__)

REVIEWS_VERSION = 1
_CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")


class Entry(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """One line of the file."""

    schema_version: int = REVIEWS_VERSION
    cve_id: str
    product: Product
    label: str
    reason: str
    reviewer: str
    recorded: Annotated[datetime, Meta(tz=True)]
    """It orders the reviews of a case, since a merge can put lines in any order."""
    expires: date | None = None
    """The last day, in UTC, on which it holds."""
    evidence: frozenset[str] = frozenset()
    """Digests of the evidence that the reviewer had. The file holds none of its text."""

    @property
    def review(self) -> Review:
        return Review(
            label=self.label,
            reason=self.reason,
            reviewer=self.reviewer,
            date=self.recorded.astimezone(UTC).date().isoformat(),
            expires=self.expires.isoformat() if self.expires else None,
        )

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.now(UTC).date()


def read_entries(path: Path) -> list[Entry]:
    """Oldest first. A file that does not exist yet holds none."""
    if not os.path.lexists(path):
        return []
    return sorted(_entries(path), key=lambda entry: entry.recorded)


def append_entries(path: Path, entries: Sequence[Entry]) -> None:
    """Add all of them or, if the disk fails, none."""
    lines = "".join(
        to_json(msgspec.to_builtins(entry, order="deterministic"), -1) + "\n" for entry in entries
    ).encode()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b", buffering=0) as file:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX)
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                lines = b"\n" + lines  # A killed writer left half a line.
            try:
                while lines:
                    lines = lines[file.write(lines) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
            _merge_by_union(path)
    except OSError as error:
        raise write_error(path, error) from None


def _entries(path: Path) -> Iterator[Entry]:
    with open_bytes(path) as stream:
        if json.detect_encoding(stream.peek(4)[:4]) not in ("utf-8", "utf-8-sig"):
            raise InputError(f"{path} is not UTF-8, so it cannot be added to", "Save it as UTF-8.")
        for number, raw in enumerate(stream, 1):
            line = raw.removeprefix(b"\xef\xbb\xbf").strip()
            is_review = line and not line.startswith(_CONFLICT_MARKS)
            if is_review and (entry := _entry(line, f"{path}, line {number}")):
                yield entry


def _entry(line: bytes, where: str) -> Entry | None:
    """Other damage is refused: passing over a review would put an older one back in force."""
    try:
        value = msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if "truncated" in str(error) and b'{"schema_version":'.startswith(line[:18]):
            log.warning("%s was cut off as it was written, and is passed over. Delete it.", where)
            return None
        raise InputError(f"{where} is not a review ({error})", "Correct or remove it.") from None
    version = value.get("schema_version") if isinstance(value, dict) else None
    if version != REVIEWS_VERSION:
        raise InputError(
            f"{where} is not a review with schema_version {REVIEWS_VERSION}",
            "Check the setting 'reviews' or, if a newer secjudge wrote it, upgrade.",
        )
    entry = convert(value, Entry, where)
    if entry.label not in MEANINGS:
        raise InputError(
            f"{where} has the unknown label '{entry.label}'", nearest(entry.label, MEANINGS)
        )
    return entry


def _merge_by_union(path: Path) -> None:
    """Without this attribute, git calls it a conflict when two branches both add a review."""
    if not any((folder / ".git").exists() for folder in path.absolute().parents):
        return
    attributes = path.with_name(".gitattributes")
    pattern = "/" + path.name.replace(" ", "[[:space:]]")
    try:
        present = attributes.read_bytes() if attributes.exists() else b""
        if pattern[1:].encode() not in present:
            with attributes.open("a", encoding="utf-8") as file:
                file.write("\n" * (present[-1:] not in b"\n") + f"{pattern} merge=union\n")
            log.warning("Added merge=union for %s to .gitattributes. Commit both.", path.name)
    except OSError as error:
        log.warning(
            "%s cannot be written (%s), so merges may conflict.", attributes, error.strerror
        )

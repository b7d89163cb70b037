"""A transcript, whichever format it came in, and the file that it is read from."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct, field

from secjudge.core.errors import InputError
from secjudge.core.files import inside
from secjudge.core.messages import Conversation
from secjudge.core.records import read_records

Records = Iterable[dict[str, Any]]


class Transcript(Struct, kw_only=True):
    id: str = ""
    conversation: Conversation = field(default_factory=Conversation)
    repository: str | None = None
    ref: str | None = None
    """The checkout that the log itself records."""
    folder: str | None = None
    started: object = None
    lacks_calls: bool = False
    """The log refers to calls that are recorded elsewhere, and were not found."""


class LogFile:
    """A log, and the files beside it in which its sub-agents' work or its end is recorded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.parts: set[Path] = set()

    def part(self, path: Path) -> Iterator[dict[str, Any]] | None:
        """None for a file that is missing, or outside the log's folder. Each is read once."""
        try:
            found = inside(path, self.path.parent).resolve()
            if not found.is_file():
                return None
        except (InputError, OSError):
            return None
        if found in self.parts or found == self.path.resolve():
            return iter(())
        self.parts.add(found)
        return (value for _, value in read_records(found) if isinstance(value, dict))


class TranscriptFormat(Protocol):
    def recognises(self, record: dict[str, Any], /) -> bool: ...

    def read(self, records: Records, file: LogFile, /) -> Iterator[Transcript]:
        """Given the records of a file, once one of the first is recognised."""


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []

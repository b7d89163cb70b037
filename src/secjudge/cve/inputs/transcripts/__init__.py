"""Any agent's log. A new format is a module here and an entry in `FORMATS`, or a plug-in."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from secjudge.core.errors import InputError
from secjudge.core.files import open_bytes
from secjudge.core.records import read_records
from secjudge.cve.inputs.transcripts import atif, chat, claude_code, codex, plugins, traces
from secjudge.cve.inputs.transcripts.model import LogFile, TranscriptFormat

FORMATS: tuple[TranscriptFormat, ...] = (atif, claude_code, codex, traces, chat)

_MAY_HAVE_PARTS = (b'"ATIF-', b'"sessionId"', b'"session_meta"')


def format_of(value: Any) -> TranscriptFormat | None:
    if not isinstance(value, dict):
        return None
    return next((each for each in (*plugins.installed(), *FORMATS) if each.recognises(value)), None)


def without_parts(paths: list[Path]) -> list[Path]:
    """A file that another log takes in, such as a sub-agent's, is not a job of its own."""
    parts = {part for path in paths for part in _parts_of(path)} if len(paths) > 1 else set()
    parts |= {part.with_suffix(".meta.json") for part in parts}  # Claude Code's note on each.
    return [path for path in paths if not parts or path.resolve() not in parts]


def _parts_of(path: Path) -> Iterator[Path]:
    file = LogFile(path)
    with suppress(InputError):  # It is reported when the file's own turn comes.
        with open_bytes(path) as stream:
            head = stream.peek().replace(b"\0", b"")
        if any(mark in head for mark in _MAY_HAVE_PARTS):
            records = [value for _, value in read_records(path) if isinstance(value, dict)]
            if found := next(filter(None, map(format_of, records)), None):
                list(found.read(records, file))
    yield from file.parts

"""Formats that installed packages add. Each turns its own records into chat messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from secjudge.core.errors import InputError
from secjudge.cve.inputs.transcripts import chat
from secjudge.cve.inputs.transcripts.model import LogFile, Records, Transcript

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "secjudge.transcripts"


class Plugin:
    def __init__(self, entry: "EntryPoint") -> None:
        self._name = entry.name
        with self._blamed("cannot be loaded"):
            self._module = entry.load()

    def recognises(self, record: dict[str, Any]) -> bool:
        with self._blamed("failed"):
            return bool(self._module.recognises(record))

    def read(self, records: Records, file: LogFile) -> Iterator[Transcript]:
        listed = list(records)
        with self._blamed(f"failed on {file.path}"):
            given = msgspec.to_builtins(list(self._module.read(listed)))
            converted = msgspec.convert(given, list[dict[str, Any]])
        return chat.read(converted, file)

    @contextmanager
    def _blamed(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Another package's code can raise anything.
            raise InputError(
                f"The transcript format '{self._name}' {what}: {error!r}",
                "Mend or uninstall the package that adds it.",
            ) from None


@cache
def installed() -> tuple[Plugin, ...]:
    from importlib.metadata import entry_points

    return tuple(map(Plugin, sorted(entry_points(group=GROUP), key=lambda each: each.name)))

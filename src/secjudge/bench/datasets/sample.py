"""What every importer yields."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from secjudge.core.output import shorten

MOST_INPUT_CHARS = 12_000
"""Where a listing or a trace is cut. Source code and descriptions are kept whole."""


class Sample(NamedTuple):
    id: str
    answer: str | list[str]
    """Empty when the dataset has no label for this sample and task."""
    input: Callable[[], str]
    """Called only for samples that are kept, since it may read a large file."""
    dataset: str | None = None
    task: str | None = None
    choices: tuple[str, ...] = ()


class Importer(NamedTuple):
    read: Callable[[Path, str | None], Iterator[Sample]]
    """Takes a file or a folder, and the task that was asked for."""
    tasks: tuple[str, ...]
    """The tasks that it has labels for. The first is the default."""
    suffixes: tuple[str, ...]
    """The files that it reads. Nothing else is taken out of an archive."""


def listed(facts: dict[str, object]) -> str:
    """One line for each fact that has a value."""
    lines = (f"{name}: {shorten(str(value), 2000)}" for name, value in facts.items() if value)
    return "\n".join(lines)[:MOST_INPUT_CHARS]

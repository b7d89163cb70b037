"""Writing files whole or not at all, and showing users' text safely."""

import errno
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import msgspec

from secjudge.core.errors import InputError, SecjudgeError, ServiceError
from secjudge.core.redaction import mask_known
from secjudge.core.settings import Settings

if TYPE_CHECKING:
    from secjudge.core.file_kinds import Kind

_STATE_FILES = (
    *(f"store.sqlite{suffix}" for suffix in ("", "-wal", "-shm", "-journal")),
    *("locks", ".gitignore"),
)
# Readers pass over these kinds in a folder, so `--jobs-file .` can write its results there again.
_NEVER_READ = ("results", "report", "bench results", "agent results", "history")

# Control characters but tab and newline, and those that hide or reorder text.
HIDDEN_CHARACTERS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\ufffe\uffff\U000e0000-\U000e007f\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    """Spell out characters that a terminal would obey, XML refuses or a reader cannot see."""
    return HIDDEN_CHARACTERS.sub(lambda hidden: ascii(hidden[0])[1:-1], text.replace("\r\n", "\n"))


def shorten(text: str, most: int) -> str:
    """One line of at most `most` characters."""
    line = " ".join(text[: most * 20].split())
    return line if len(line) <= most else line[: most - 1] + "…"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def write_error(path: Path, error: OSError) -> SecjudgeError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ServiceError(
            f"{path} cannot be written: the disk is full",
            "Free some space and run the command again.",
        )
    return InputError(f"{path} cannot be written: {error.strerror}", "Choose a writable path.")


def check_output(path: Path | None, *inputs: Path | None, kind: "Kind") -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy something.

    Every command calls this for each file that the user names. `inputs` are the files and folders
    that it reads. An existing file is replaced only by another of its own `kind`.
    """
    if path is None:
        return
    _refuse_unwritable(path)
    for source in filter(None, inputs):
        if _is_same(path, source) or (kind not in _NEVER_READ and _is_file_in(path, source)):
            raise InputError(f"{path} is both an input and an output", "Name another output file.")
    home = Settings().home
    if any(path.resolve().is_relative_to((home / name).resolve()) for name in _STATE_FILES):
        raise InputError(f"{path} belongs to the state folder", "Name another output file.")
    if path.is_file():
        _refuse_other_kind(path, kind)


def _refuse_unwritable(path: Path) -> None:
    try:
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir():
            raise InputError(f"{path} is a folder", "Name a file to write.")
        writable = folder.is_dir() and os.access(path if path.exists() else folder, os.W_OK)
        path.resolve()
    except (OSError, ValueError, RuntimeError, StopIteration):  # Too long, or a loop of links.
        writable = False
    if not writable:
        raise InputError(f"{path} cannot be written", "Choose a file in a writable folder.")


def _is_same(path: Path, other: Path) -> bool:
    """Also through a link, or in another case where the file system ignores case."""
    with suppress(OSError, ValueError):
        return path.samefile(other) and path.is_file()  # A terminal can be read and written.
    return os.path.realpath(path) == os.path.realpath(other)


def _is_file_in(path: Path, folder: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(os.path.realpath(folder))


def _refuse_other_kind(path: Path, kind: "Kind") -> None:
    from secjudge.core.file_kinds import SIGNATURES, kind_of

    try:
        found = kind_of(path)
    except OSError:
        found = None
    if found in (kind, "empty"):
        return
    if kind == "sheet":
        cause = f"{path} exists, and may be filled in"
    elif found:
        cause = f"{path} holds {SIGNATURES[found].noun}, not {SIGNATURES[kind].noun}"
    else:
        cause = f"{path} exists, and holds something other than {SIGNATURES[kind].noun}"
    raise InputError(cause, "Name another file, or remove this one first.")


@contextmanager
def writing(path: Path, mode: int = 0o666) -> Iterator[IO[str]]:
    """Write UTF-8 text. The old file stays until the new one is complete."""
    target = path if path.exists() and not path.is_file() else path.resolve()
    in_place = target.exists() and not target.is_file()  # A device or pipe, such as /dev/stdout.
    draft = target if in_place else target.with_name(f".secjudge-{secrets.token_hex(4)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_file():  # A file that its owner made private stays private.
            mode &= target.stat().st_mode | 0o600
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT, mode)
        with os.fdopen(
            descriptor, "w", encoding="utf-8", errors="backslashreplace", newline=""
        ) as file:
            yield file
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise write_error(path, error) from None
    finally:
        if not in_place:
            with suppress(OSError):
                draft.unlink()


def to_json(value: Any, indent: int = 2) -> str:
    """JSON with configured secrets masked. An indent of -1 gives one compact line."""
    encoded = msgspec.json.encode(value)
    return mask_known(
        (msgspec.json.format(encoded, indent=indent) if indent > 0 else encoded).decode()
    )


def write_json(path: Path, value: Any) -> None:
    with writing(path) as file:
        file.write(to_json(value) + "\n")


def write_json_list(path: Path, items: Iterable[Any]) -> None:
    """Write a JSON list one item at a time, so that it never has to fit in memory."""
    with writing(path) as file:
        file.write("[")
        for index, item in enumerate(items):
            file.write((",\n" if index else "\n") + to_json(item))
        file.write("\n]\n")

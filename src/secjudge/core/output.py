"""Writing files whole or not at all, and showing users' text safely."""

import errno
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from secjudge.core.errors import InputError, SecjudgeError, ServiceError
from secjudge.core.redaction import mask_known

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


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is an input."""
    if path is None:
        return
    if any(source and source.resolve() == path.resolve() for source in inputs):
        raise InputError(f"{path} is both an input and an output", "Name another output file.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir():
        raise InputError(f"{path} is a folder", "Name a file to write.")
    if not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise InputError(f"{path} cannot be written", "Choose a path in a writable folder.")


@contextmanager
def writing(path: Path, mode: int = 0o666) -> Iterator[IO[str]]:
    """Write UTF-8 text. The old file stays until the new one is complete."""
    target = path if path.exists() and not path.is_file() else path.resolve()
    in_place = target.exists() and not target.is_file()  # A device or pipe, such as /dev/stdout.
    draft = target if in_place else target.with_name(f".secjudge-{secrets.token_hex(4)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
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

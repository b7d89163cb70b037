"""The one way in for users' files: bytes (gzip or not), then text."""

import gzip
import io
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from secjudge.core import limits
from secjudge.core.errors import InputError

T = TypeVar("T")

_GZIP_MAGIC = b"\x1f\x8b"
_SAMPLE_BYTES = limits.MIB


class _Inflating(io.RawIOBase):
    """The contents of a gzip stream, refused as soon as they grow like a bomb."""

    def __init__(self, packed: IO[bytes], where: object) -> None:
        self._packed, self._where = packed, where
        self._plain = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._plain.readinto(buffer)
        if (size := self._plain.tell()) > limits.DOCUMENT_SIZE.most:
            limits.EXPANSION.check(size / self._packed.tell(), self._where)
            limits.FILE_SIZE.check(size, self._where)
        return count


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file, unpacking gzip. A fault while reading it becomes an `InputError`."""
    try:
        limits.FILE_SIZE.check(path.stat().st_size, path)
        # The inner buffer waits for a pipe, so that the outer one's sample is always full.
        file: io.BufferedReader = io.BufferedReader(path.open("rb"), _SAMPLE_BYTES)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist", "Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder", "Name a file inside it.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error})", "Check its permissions.") from None
    with file:
        try:
            packed = file.peek(2).startswith(_GZIP_MAGIC)
            yield io.BufferedReader(_Inflating(file, path), _SAMPLE_BYTES) if packed else file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(
                f"{path} is a cut-off or damaged gzip file ({error})", "Copy or export it again."
            ) from None
        except UnicodeError:
            raise _not_text(path) from None


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """Open text of any size for streaming. Line ends are kept, as the csv module needs."""
    with open_bytes(path) as stream, _decoding(stream, path) as text:
        yield text


def read_text(path: Path, limit: limits.Limit = limits.DOCUMENT_SIZE) -> str:
    """A whole text file, with `\\n` line ends."""
    with open_bytes(path) as stream:
        return whole_text(stream, path, limit)


def whole_text(
    stream: io.BufferedReader, path: Path, limit: limits.Limit = limits.DOCUMENT_SIZE
) -> str:
    """`read_text` for a file that is open already. A pipe cannot be opened twice."""
    with _decoding(stream, path) as decoded:
        text = decoded.read(int(limit.most) + 1)
    limit.check(len(text), path)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decoding(stream: io.BufferedReader, path: Path) -> io.TextIOWrapper:
    import charset_normalizer

    sample = stream.peek(_SAMPLE_BYTES)
    end = len(sample)
    while len(sample) == _SAMPLE_BYTES and end and sample[end - 1] >= 0x80:
        end -= 2  # A sample that ends inside a character would rule its encoding out.
    # UTF-16 without its mark is valid UTF-8 too, with a zero in every other byte.
    is_wide = sample.count(0) > len(sample) // 4
    usual = ["utf_16_le", "utf_16_be"] if is_wide else ["utf_8", "cp1252"]
    matches = charset_normalizer.from_bytes(
        sample[:end], cp_isolation=["utf_16", "utf_32", *usual], threshold=100
    )
    match = next((each for each in matches if each.encoding == "utf_8"), matches.best())
    if match is None:
        raise _not_text(path)
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return io.TextIOWrapper(stream, encoding, newline="")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, limits.CONFIG_SIZE))
    except RecursionError:
        raise limits.NESTING.exceeded(path) from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}", "Correct that line.") from None


def files_in(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The file itself or, for a folder, the files below it with these suffixes (gzipped too)."""
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.rglob("*")
        if file.name.lower().removesuffix(".gz").endswith(suffixes)
        and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
        and file.is_file()
    )
    if not found:
        raise InputError(f"{path} holds no {' or '.join(suffixes)} file", "Check the path.")
    return found


def inside(path: Path, folder: Path) -> Path:
    """`path`, if it stays within `folder` once symbolic links are followed."""
    try:
        within = (folder / path).resolve().is_relative_to(folder.resolve())
    except (OSError, ValueError, RuntimeError):
        within = False
    if not within:
        raise InputError(f"{path} is outside the project folder", "Name a path inside it.")
    return folder / path


def convert(value: Any, shape: type[T], where: object) -> T:
    """Check plain data against a type. Numbers and booleans may be written as text."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {error}", "Correct that field.") from None


def _not_text(path: Path) -> InputError:
    return InputError(f"{path} is not text in a known encoding", "Save it as UTF-8.")

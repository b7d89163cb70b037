"""Datasets as they are downloaded: zip and tar archives."""

import lzma
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from secjudge.core import limits
from secjudge.core.errors import InputError

_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_FAULTS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error)


@contextmanager
def unpacked(path: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """The path itself or, for an archive, a temporary folder of its files with these suffixes."""
    name = path.name.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist", "Check the path.")
    if name.endswith((".7z", ".7z.001")):
        raise InputError(f"{path} is a 7z archive", "Unpack it, and name the folder.")
    if not (path.is_file() and name.endswith((".zip", *_TARS))):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="secjudge-") as temporary:
        folder = Path(temporary, path.name)
        try:
            _unpack(path, suffixes, folder)
        except (*_FAULTS, lzma.LZMAError) as error:
            raise InputError(
                f"{path} cannot be unpacked ({error})", "Unpack it yourself, and name the folder."
            ) from None
        yield folder


def _unpack(path: Path, suffixes: tuple[str, ...], folder: Path) -> None:
    folder.mkdir()
    written, packed = 0, path.stat().st_size
    for number, (name, stream) in enumerate(_members(path)):
        file = PurePosixPath(name.replace("\\", "/")).name
        if file.startswith(".") or not file.lower().endswith(suffixes):
            continue
        # Only the last part of a member's name is used, so none can land outside the folder.
        target = folder / file
        if target.exists():
            target = folder / str(number) / file
            target.parent.mkdir()
        with target.open("wb") as copy:
            while block := stream.read(limits.MIB):
                if (written := written + copy.write(block)) > limits.DOCUMENT_SIZE.most:
                    limits.EXPANSION.check(written / packed, path)
                    limits.FILE_SIZE.check(written, path)


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as opened:
                    yield entry.filename, opened
        return
    with tarfile.open(path) as tar:
        for member in tar:
            if member.isfile() and (stream := tar.extractfile(member)):
                yield member.name, stream

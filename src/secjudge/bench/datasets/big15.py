"""BIG-15, Microsoft's 2015 malware competition: IDA listings in nine families."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from secjudge.bench.datasets.sample import MOST_INPUT_CHARS, Importer, Sample
from secjudge.core.errors import InputError
from secjudge.core.files import files_in, open_bytes
from secjudge.core.tables import read_table

_FAMILIES = (
    "Ramnit",
    "Lollipop",
    "Kelihos_ver3",
    "Vundo",
    "Simda",
    "Tracur",
    "Kelihos_ver1",
    "Obfuscator.ACY",
    "Gatak",
)
_CLASSES = {str(number): family for number, family in enumerate(_FAMILIES, 1)}
_LINE = re.compile(rb"[^\s:]+:[0-9A-F]{8,16}(?: [0-9A-F?]{2}(?=[\s+]|$))*\+?\s*([^;]*)")
_DATA = re.compile(rb"(?:\S+\s+)?(?:d[bwdq]|align|assume)\b")
_LONGEST_LINE = 4096


def _read(path: Path, task: str | None) -> Iterator[Sample]:
    folder = path if path.is_dir() else path.parent
    tables = files_in(path, ("trainlabels.csv",))
    listings = {file.name.partition(".")[0]: file for file in files_in(folder, (".asm",))}
    for where, row in read_table(tables[0], ("id", "class")):
        name = row["id"].strip()
        if (family := _CLASSES.get(row["class"].strip())) is None:
            raise InputError(
                f"{where} has a class that is not 1 to 9",
                "Use the competition's own trainLabels.csv; copies are often relabelled.",
            )
        choices = _FAMILIES if task in (None, "malware") else ()
        yield Sample(name, family, partial(_listing, listings.get(name)), choices=choices)


def _listing(file: Path | None) -> str:
    """The imports and the first instructions, without the banner, comments, bytes and data."""
    if file is None:
        return ""
    imports, code = bytearray(), bytearray()
    with open_bytes(file) as stream:
        for line in iter(partial(stream.readline, _LONGEST_LINE), b""):
            is_import = b"extrn" in line
            kept, room = (imports, MOST_INPUT_CHARS // 3) if is_import else (code, MOST_INPUT_CHARS)
            found = _LINE.match(line) if len(kept) < room else None
            if found and found[1].strip() and not _DATA.match(found[1]):
                kept += b" ".join(found[1].split()) + b"\n"
    return (imports + code)[:MOST_INPUT_CHARS].decode("latin-1").rpartition("\n")[0]


BIG15 = Importer(_read, ("malware",), (".csv", ".asm"))

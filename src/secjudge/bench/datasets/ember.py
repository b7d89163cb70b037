"""EMBER 2017, 2018 and 2024: static features of executables, one JSON object to a line."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from secjudge.bench.datasets.sample import Importer, Sample, listed
from secjudge.bench.labels.ids import TECHNIQUE_ID, technique_id
from secjudge.core.files import convert, files_in
from secjudge.core.records import read_records

_SUFFIXES = (".jsonl", ".json")


class _Sections(Struct):
    entry: str | None = None
    sections: list[dict[str, Any]] = []


class _Row(Struct):
    sha256: str
    label: int
    avclass: str | None = None
    family: str | None = None
    behavior: list[str] | None = None
    caps: list[dict[str, Any]] | None = None
    ttps: list[dict[str, Any]] | None = None
    file_type: str | None = None
    general: dict[str, Any] = {}
    header: dict[str, Any] = {}
    section: _Sections = field(default_factory=_Sections)
    imports: dict[str, list[str]] = {}
    exports: list[str] = []


def _samples(path: Path, answer: Callable[[_Row], str | list[str]]) -> Iterator[Sample]:
    for file in files_in(path, _SUFFIXES):
        for where, value in read_records(file):
            if isinstance(value, dict):  # A file that is not a PE has its PE groups empty.
                value = {key: each for key, each in value.items() if each or key == "label"}
            row = convert(value, _Row, where)
            yield Sample(row.sha256, answer(row), partial(_described, row))


def _read(path: Path, task: str | None) -> Iterator[Sample]:
    answers = {"attack": _techniques, "capability": _capabilities}
    return _samples(path, answers.get(task or "", _family))


def _read_behavior(path: Path, task: str | None) -> Iterator[Sample]:
    for sample in _samples(path, lambda row: row.behavior or []):
        yield sample._replace(id=f"{sample.id}:tags")  # So that it can be joined with the families.


def _family(row: _Row) -> str:
    return {0: "benign", 1: row.family or row.avclass or ""}.get(row.label, "")


def _techniques(row: _Row) -> list[str]:
    names = " ".join(str(entry.get("Technique")) for entry in row.ttps or ())
    return sorted(set(map(technique_id, TECHNIQUE_ID.finditer(names))))


def _capabilities(row: _Row) -> list[str]:
    return sorted({str(entry.get("Capability") or "").lower() for entry in row.caps or ()} - {""})


def _described(row: _Row) -> str:
    """Only what an analyst could read from the file: no hash, date or antivirus verdict."""
    sections = (
        _pairs({key: each.get(key) for key in ("name", "size", "entropy", "props")})
        for each in row.section.sections
    )
    return listed(
        {
            "File type": row.file_type,
            "General": _pairs(row.general),
            **{f"Header ({name})": _pairs(row.header.get(name)) for name in ("coff", "optional")},
            "Entry section": row.section.entry,
            "Sections": "; ".join(sections),
            "Exports": ", ".join(row.exports),
            **{f"Imports from {name}": ", ".join(names) for name, names in row.imports.items()},
        }
    )


def _pairs(group: object) -> str:
    def shown(value: object) -> object:
        if isinstance(value, list):
            return "|".join(map(str, value))
        return round(value, 2) if isinstance(value, float) else value

    pairs = group.items() if isinstance(group, dict) else ()
    return " ".join(f"{name}={shown(value)}" for name, value in pairs if value is not None)


EMBER = Importer(_read, ("malware", "attack", "capability"), _SUFFIXES)
EMBER_BEHAVIOR = Importer(_read_behavior, ("malware",), _SUFFIXES)

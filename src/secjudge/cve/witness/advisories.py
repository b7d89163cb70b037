"""A file or folder of OSV records. Only their ids are kept, so a whole database can be given."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.files import files_in, read_text
from secjudge.core.output import count_of
from secjudge.core.records import read_records
from secjudge.core.yaml_files import read_yaml
from secjudge.cve.witness.osv import OsvRecord, about, is_record, record_of

log = logging.getLogger(__name__)

_YAML = (".yaml", ".yml")
_ID = re.compile(r"\b[A-Z][A-Za-z]+-[\w:.-]*\w")
_YAML_RECORD = re.compile(r"^[ -]*(?:affected|withdrawn):", re.MULTILINE)


class _Head(msgspec.Struct):
    """As much of a record as says what it is about. The rest is passed over, not built."""

    id: str
    affected: msgspec.Raw
    aliases: list[str] | None = None
    upstream: list[str] | None = None


class Advisories:
    def __init__(self, path: Path) -> None:
        self._files: dict[str, tuple[str, ...]] = {}
        """By each id in them."""
        self._shared: dict[str, dict[str, list[OsvRecord]]] = {}
        """The records of each file that has many, by id, so that it is not read for every job."""
        self._in_folder = path.is_dir()
        self.others: list[Path] = []
        """The files in the folder that hold no record, such as a database's own index."""
        for file in files_in(path, (".json", ".jsonl", *_YAML)):
            ids = {each.upper() for each in self._ids_in(file)}
            for each in ids:
                self._files[each] = (*self._files.get(each, ()), str(file))
            if not ids:
                self.others.append(file)
        if not self._files:
            raise InputError(f"{path} holds no OSV record", "Check that it is the right path.")

    def warn_of_others(self) -> None:
        if self.others:
            count = count_of(len(self.others), "file")
            log.warning("Passed over %s with no OSV record, such as %s.", count, self.others[0])

    def records_of(self, wanted: str) -> list[OsvRecord]:
        records = self._about(wanted)
        # Other databases may know a GHSA id's flaw only by its CVE.
        cves = {each for record in records for each in record.ids if each.startswith("CVE-")}
        if len(cves) == 1 and wanted.upper() not in cves:
            records += [each for each in self._about(cves.pop()) if each not in records]
        return records

    def _about(self, wanted: str) -> list[OsvRecord]:
        found: list[OsvRecord] = []
        for file in self._files.get(wanted.upper(), ()):
            shared = self._shared.get(file)
            found += shared.get(wanted.upper(), ()) if shared else self._read(Path(file))
        return about(wanted, found)

    def _ids_in(self, file: Path) -> list[str]:
        if self._in_folder and (ids := _ids_at_a_glance(file)):
            return ids
        by_id: dict[str, list[OsvRecord]] = {}
        count = 0
        for record in self._read(file):
            count += 1
            for each in {*record.ids, *(record.upstream or ())}:
                by_id.setdefault(each.upper(), []).append(record)
        if count > 1:
            self._shared[str(file)] = by_id
        return list(by_id)

    def _read(self, file: Path) -> Iterator[OsvRecord]:
        for where, value in _values(file):
            if is_record(value) or not self._in_folder:
                yield record_of(value, where, file.name)


def _ids_at_a_glance(file: Path) -> list[str]:
    """Every id that a file of one record may be about. Empty when it must be read in full."""
    if _is_yaml(file):
        text = read_text(file, limits.CONFIG_SIZE)
        return _ID.findall(text) if _YAML_RECORD.search(text) else []
    try:
        if file.stat().st_size > limits.DOCUMENT_SIZE.most:
            return []
        head = msgspec.json.decode(file.read_bytes(), type=_Head)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return []
    return [head.id, *(head.aliases or ()), *(head.upstream or ())]


def _values(file: Path) -> Iterator[tuple[str, Any]]:
    if _is_yaml(file):
        value = read_yaml(file)
        yield from ((str(file), each) for each in (value if isinstance(value, list) else [value]))
        return
    for where, value in read_records(file):
        # The answer of osv.dev's query service wraps its records.
        wrapped = value.get("vulns") if isinstance(value, dict) else None
        yield from ((where, each) for each in (wrapped if isinstance(wrapped, list) else [value]))


def _is_yaml(file: Path) -> bool:
    return file.name.lower().removesuffix(".gz").endswith(_YAML)

"""MELD-DS-448: a manifest of families, and a CAPE sandbox report for each sample."""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from msgspec import Struct, field

from secjudge.bench.datasets.sample import Importer, Sample, listed
from secjudge.core.errors import InputError
from secjudge.core.files import convert, files_in
from secjudge.core.records import read_records
from secjudge.core.tables import read_table

log = logging.getLogger(__name__)


class _Call(Struct):
    api: str = ""


class _Process(Struct):
    calls: list[_Call] = []


class _Behavior(Struct):
    processes: list[_Process] = []


class _Report(Struct):
    """Only the calls are read: detections, signatures and process names can name the family."""

    behavior: _Behavior = field(default_factory=_Behavior)


def _read(path: Path, task: str | None) -> Iterator[Sample]:
    manifests = files_in(path, ("manifest.csv",))
    folder = path if path.is_dir() else path.parent
    reports = {file.name.partition(".")[0].lower(): file for file in files_in(folder, (".json",))}
    for manifest in manifests:
        for _, row in read_table(manifest, ("sha256", "family")):
            name = row["sha256"].strip().lower()
            answer = "benign" if row.get("label") == "benign" else row["family"].strip()
            yield Sample(name, answer, partial(_calls, reports.get(name)))


def _calls(file: Path | None) -> str:
    try:
        records = read_records(file) if file else ()
        reports = [convert(value, _Report, where) for where, value in records]
    except InputError as error:
        log.warning("Left out: %s.", error.cause)
        return ""
    processes = (process for report in reports for process in report.behavior.processes)
    return listed(
        {
            f"API calls of process {number}": ", ".join(
                api for api, _ in groupby(call.api for call in process.calls)
            )
            for number, process in enumerate(processes, 1)
        }
    )


MELD = Importer(_read, ("malware",), (".csv", ".json"))

"""The jobs in the user's file or folder, each recognised by its content."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from secjudge.core.errors import InputError
from secjudge.core.files import files_in, open_bytes, whole_text
from secjudge.core.records import NotJson, Record, parse_records
from secjudge.cve.inputs import formats, transcripts, vex
from secjudge.cve.inputs.exploitiq import markdown
from secjudge.cve.inputs.record import JobRecord
from secjudge.cve.inputs.source import MOST_PROBLEMS
from secjudge.cve.inputs.span_files import SUFFIXES
from secjudge.cve.inputs.spans import envelope, flat
from secjudge.cve.inputs.spans.otlp import SPANS_AT
from secjudge.cve.inputs.transcripts.analysis import analysis_of
from secjudge.cve.inputs.transcripts.model import LogFile, TranscriptFormat
from secjudge.cve.inputs.values import UNREADABLE, WrongOption, dig
from secjudge.cve.results import KIND

_MARKDOWN = (".md", ".markdown")
# A log may start with bookkeeping of kinds that no reader knows.
_MOST_LEADING = 100


def records_in_files(
    source: Path, note: Callable[[str], None], cve: str | None = None
) -> Iterator[tuple[str, JobRecord]]:
    """What cannot be read is noted. When that is everything, it is an `InputError`."""
    faults: list[InputError] = []
    swapped, any_read = None, False
    paths = transcripts.without_parts(files_in(source, SUFFIXES + _MARKDOWN))
    stems = Counter(_stem(path.name) for path in paths)
    for path in paths:
        is_unique = stems[_stem(path.name)] == 1
        name = _stem(path.name if is_unique else path.relative_to(source).as_posix())
        file = _JobFile(path, name, cve)
        try:
            for record in file.records(is_named=path == source):
                any_read = True
                yield record
        except WrongOption as error:  # In a folder, traces and results may lie beside their jobs.
            swapped = swapped or error
        except InputError as error:
            fault = InputError(error.cause, formats.KINDS) if isinstance(error, NotJson) else error
            if not source.is_dir():
                raise fault from None
            file.faults.insert(0, fault)
        faults += file.faults[: MOST_PROBLEMS - len(faults)]
    if not any_read:
        cause, fix = (
            (f" that can be read: {faults[0].cause}", faults[0].fix) if faults else ("s", "")
        )
        raise swapped or InputError(f"{source} holds no job{cause}", fix or formats.KINDS)
    for fault in faults:
        note(str(fault))


def _stem(name: str) -> str:
    return re.sub(r"(?i)(?<=.)\.\w+?(\.gz)?$", "", name)


class _JobFile:
    def __init__(self, path: Path, name: str, cve: str | None) -> None:
        self._path, self._name, self._cve = path, name, cve
        self._is_log = False
        self.faults: list[InputError] = []

    def records(self, is_named: bool) -> Iterator[tuple[str, JobRecord]]:
        values = self._values(is_named)
        leading = []
        for where, value in islice(values, _MOST_LEADING):
            leading.append(Record(where, value))
            if formats.format_of(value) or vex.recognises(value):
                break
            if isinstance(value, dict):
                _refuse_other_kinds(value, where)
            if found := transcripts.format_of(value):
                yield from self._transcripts(found, chain(leading, values))
                return
        for where, value in chain(leading, values):
            try:
                is_vex = vex.recognises(value)  # It has a job for each statement.
                jobs = vex.read(value, where) if is_vex else [formats.read_any(value, where)]
            except InputError as error:
                self._on_fault(error)
            else:
                yield from ((where, job) for job in jobs)

    def _values(self, is_named: bool) -> Iterator[Record]:
        path = self._path
        with open_bytes(path) as stream:
            if markdown.recognises(stream.peek()):
                yield from markdown.reports_in(whole_text(stream, path), str(path))
            elif is_named or path.suffix.lower() not in _MARKDOWN:  # A folder may have a README.
                yield from parse_records(stream, str(path), self._on_bad_line, SPANS_AT)

    def _transcripts(
        self, found: TranscriptFormat, values: Iterator[Record]
    ) -> Iterator[tuple[str, JobRecord]]:
        """A lost line may hold the last answer, or a result against it, so it ends the reading."""
        if self.faults:
            raise self.faults.pop(0)
        self._is_log = True
        records = (value for _, value in values if isinstance(value, dict))
        for number, transcript in enumerate(found.read(records, LogFile(self._path)), 1):
            where = f"{self._path}, transcript {number}" if number > 1 else str(self._path)
            job_id = transcript.id.strip() or self._name + (f"-{number}" if number > 1 else "")
            try:
                analysis = analysis_of(transcript, job_id, self._cve, where)
            except InputError as error:
                self._on_fault(error)
            else:
                yield where, JobRecord(job_id, analysis.cve_id, analyses=[analysis])

    def _on_bad_line(self, fault: InputError) -> None:
        if self._is_log:
            raise fault
        self._on_fault(fault)

    def _on_fault(self, fault: InputError) -> None:
        self.faults.append(InputError(fault.cause, fault.fix))  # Its traceback holds the record.
        if len(self.faults) > UNREADABLE.most:
            cause = f"{UNREADABLE.exceeded(self._path).cause} ({self.faults[0].cause})"
            raise InputError(cause, formats.KINDS)


def _refuse_other_kinds(value: dict[str, Any], where: str) -> None:
    if envelope.recognises(value) or (
        flat.recognises(value) and not dig(value, "spans.attributes")
    ):
        raise WrongOption(f"{where} holds spans, not jobs")
    if KIND.recognises(value):
        raise WrongOption(f"{where} holds graded results, not jobs", formats.KINDS)

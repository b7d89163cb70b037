"""The jobs in the user's file or folder, each recognised by its content."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from secjudge.core.errors import InputError
from secjudge.core.files import files_in, open_bytes, whole_text
from secjudge.core.records import NotJson, OnBadLine, Record, parse_records
from secjudge.cve.inputs import formats, spans
from secjudge.cve.inputs.exploitiq import markdown
from secjudge.cve.inputs.record import JobRecord
from secjudge.cve.inputs.source import MOST_PROBLEMS
from secjudge.cve.inputs.span_files import SUFFIXES
from secjudge.cve.inputs.spans.otlp import SPANS_AT
from secjudge.cve.inputs.transcripts import chat
from secjudge.cve.inputs.transcripts.analysis import analysis_of
from secjudge.cve.inputs.values import UNREADABLE, WrongOption
from secjudge.cve.results import KIND

_MARKDOWN = (".md", ".markdown")


def records_in_files(source: Path, note: Callable[[str], None]) -> Iterator[tuple[str, JobRecord]]:
    """What cannot be read is noted. When that is everything, it is an `InputError`."""
    faults: list[InputError] = []
    swapped, any_read = None, False
    for path in files_in(source, SUFFIXES + _MARKDOWN):
        found: list[InputError] = []
        on_fault = partial(_collect, found, path)
        try:
            for record in _records(_values(path, source, on_fault), path, on_fault):
                any_read = True
                yield record
        except WrongOption as error:  # In a folder, traces and results may lie beside their jobs.
            swapped = swapped or error
        except InputError as error:
            fault = InputError(error.cause, formats.KINDS) if isinstance(error, NotJson) else error
            if not source.is_dir():
                raise fault from None
            found.insert(0, fault)
        faults += found[: MOST_PROBLEMS - len(faults)]
    if not any_read:
        cause, fix = (
            (f" that can be read: {faults[0].cause}", faults[0].fix) if faults else ("s", "")
        )
        raise swapped or InputError(f"{source} holds no job{cause}", fix or formats.KINDS)
    for fault in faults:
        note(str(fault))


def _collect(faults: list[InputError], path: Path, fault: InputError) -> None:
    faults.append(InputError(fault.cause, fault.fix))  # Its traceback would hold the record.
    if len(faults) > UNREADABLE.most:
        raise InputError(f"{UNREADABLE.exceeded(path).cause} ({faults[0].cause})", formats.KINDS)


def _values(path: Path, source: Path, on_fault: OnBadLine) -> Iterator[Record]:
    with open_bytes(path) as stream:
        if markdown.recognises(stream.peek()):
            yield from markdown.reports_in(whole_text(stream, path), str(path))
        elif path == source or path.suffix.lower() not in _MARKDOWN:  # A folder may have a README.
            yield from parse_records(stream, str(path), on_fault, SPANS_AT)


def _records(
    values: Iterator[Record], path: Path, on_fault: OnBadLine
) -> Iterator[tuple[str, JobRecord]]:
    any_jobs = False
    for where, value in values:
        if not any_jobs and isinstance(value, dict) and chat.recognises(value):
            for each in chat.read(chain([value], (rest.value for rest in values))):
                analysis = analysis_of(each, each.id or path.stem, None, str(path))
                yield where, JobRecord(analysis.job_id, analysis.cve_id, analyses=[analysis])
            return
        if not any_jobs and spans.format_of(value):
            raise WrongOption(f"{where} holds spans, not jobs")
        if not any_jobs and isinstance(value, dict) and KIND.recognises(value):
            raise WrongOption(f"{where} holds graded results, not jobs", formats.KINDS)
        try:
            record = formats.read_any(value, where)
        except InputError as error:
            on_fault(error)
        else:
            any_jobs = True
            yield where, record

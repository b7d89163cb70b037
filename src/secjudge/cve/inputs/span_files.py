"""The spans in the user's files, by job. A file's name is a hint and never decides."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Container
from functools import partial
from pathlib import Path

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.files import files_in, open_bytes
from secjudge.core.records import NotJson, read_records
from secjudge.cve.inputs.spans import KINDS, BadSpan, Span, otlp, read_spans, spans_in
from secjudge.cve.inputs.spool import Spool
from secjudge.cve.inputs.values import WrongOption
from secjudge.runs.executors import Workers

SUFFIXES = (".json", ".jsonl", ".ndjson")


class SpanFiles:
    def __init__(
        self, source: Path, spool: Spool, wanted: Container[str] | None, note: Callable[[str], None]
    ) -> None:
        """Spans of jobs that are not `wanted` are dropped. None wants all."""
        self.source, self.paths = source, files_in(source, SUFFIXES)
        self._spool, self._wanted, self._note = spool, wanted, note
        self._traces_of: dict[str, set[str]] = defaultdict(set)
        self._jobs_of: dict[str, set[str]] = {}
        self._errors: dict[str | None, str] = {}
        """By job id or trace id. Under None is a fault that may have hit any job."""
        self._refusal: InputError | None = None
        self.count = 0
        self.waiting: dict[str, None] = {}
        """The jobs with spans that have not been taken, in order of appearance."""

    @staticmethod
    def names(path: Path) -> tuple[str, str]:
        """The job ids that a file's name suggests: `<job>.json` or `<job>_<trace>.json`."""
        stem = path.name.partition(".json")[0]
        return stem, stem.rpartition("_")[0]

    async def spool(self, path: Path) -> None:
        """Stream a file of any size to disk."""
        faults: list[BadSpan] = []
        before, touched = self.count, set()
        records = partial(read_records, path, inside=otlp.SPANS_AT)
        try:
            for span in read_spans(records, path, faults):
                await asyncio.sleep(0)  # Lets a signal through.
                self._keep(span)
                touched.add(span.job_id or span.trace_id)
        except InputError as error:
            self._refuse(error, [] if isinstance(error, NotJson) else [None, *touched])
        if faults and self.count == before:
            self._refuse(InputError(f"{path} holds no spans ({faults[0].cause})", KINDS), [])
        else:
            self._note_faults(faults, None)

    async def read(self, path: Path, job_id: str, workers: Workers) -> list[Span]:
        """The job's spans in a file that is named after it. Any others are spooled."""
        try:
            with open_bytes(path) as stream:
                data = stream.read(int(limits.DOCUMENT_SIZE.most))
            if len(data) == limits.DOCUMENT_SIZE.most:
                await self.spool(path)
                return []
            found = await workers.run(spans_in, data, str(path))
        except InputError as error:
            self._refuse(error, [job_id])
            return []
        self._note_faults([each for each in found if isinstance(each, BadSpan)], job_id)
        spans = [each for each in found if isinstance(each, Span)]
        for span in spans:
            if span.job_id == job_id:
                self._link(span)
            else:
                self._keep(span)
        return [span for span in spans if span.job_id == job_id]

    def take(self, job_id: str) -> list[Span]:
        self.waiting.pop(job_id, None)
        return self._spool.spans(job_id, self._traces_of.get(job_id, set()))

    def error_of(self, job_id: str, has_spans: bool) -> str | None:
        """Why some of the job's spans may be missing. A job with none may be in a damaged file."""
        keys = [job_id, *sorted(self._traces_of.get(job_id, ())), *[None] * (not has_spans)]
        return next((self._errors[key] for key in keys if key in self._errors), None)

    def name_nameless_traces(self) -> int:
        """A trace that names no job becomes a job of its own id. Returns how many there are."""
        nameless = [trace_id for trace_id, jobs in self._jobs_of.items() if not jobs]
        for trace_id in nameless:
            self._traces_of[trace_id].add(trace_id)
            self._mark(trace_id)
        return len(nameless)

    def check_any_read(self) -> None:
        """A folder in which every file was refused is bad input, not an incomplete run."""
        if self._refusal and not self.count:
            raise self._refusal

    def _keep(self, span: Span) -> None:
        jobs = self._link(span)
        if not span.job_id or self._wanted is None or span.job_id in self._wanted:
            self._spool.add_span(span)
            for job_id in [span.job_id] if span.job_id else jobs:
                self._mark(job_id)

    def _link(self, span: Span) -> set[str]:
        self.count += 1
        jobs = self._jobs_of.setdefault(span.trace_id, set())
        if span.job_id and (self._wanted is None or span.job_id in self._wanted):
            self._traces_of[span.job_id].add(span.trace_id)
        if span.job_id:
            jobs.add(span.job_id)
        return jobs

    def _mark(self, job_id: str) -> None:
        if self._wanted is None or job_id in self._wanted:
            self.waiting[job_id] = None

    def _refuse(self, error: InputError, job_ids: list[str | None]) -> None:
        """One bad file in a folder costs only its own jobs, and jobs may lie beside traces."""
        if isinstance(error, NotJson):
            error = InputError(error.cause, KINDS)
        if not self.source.is_dir():
            raise error
        self._refusal = self._refusal or error
        if not isinstance(error, WrongOption):
            self._note(str(error))
            for job_id in job_ids:
                self._errors.setdefault(job_id, error.cause)

    def _note_faults(self, faults: list[BadSpan], owner: str | None) -> None:
        for fault in faults:
            job_id = fault.job_id or owner
            if job_id is None or self._wanted is None or job_id in self._wanted:
                self._note(fault.cause)
            if key := job_id or fault.trace_id:
                self._errors.setdefault(key, fault.cause)

"""Jobs and spans from the user's files."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from pathlib import Path

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.files import files_in, open_bytes
from secjudge.core.output import count_of
from secjudge.core.records import read_records
from secjudge.core.tasks import read_ahead
from secjudge.cve.readers import parsed
from secjudge.cve.readers.job import Job, JobRecord, read_record
from secjudge.cve.readers.spans import BadSpan, Span, read_spans, spans_in
from secjudge.cve.readers.spool import Spool, open_spool
from secjudge.cve.source import JobSource, Selection
from secjudge.runs.executors import Workers

log = logging.getLogger(__name__)

_SUFFIXES = (".json", ".jsonl", ".ndjson")


class LocalFiles(JobSource):
    """Spans belong to the job that their envelope names, whichever file they are in.

    A file named after a job is read only when that job's turn comes, so that grading starts early.
    Should it hold spans of a job that has already gone, that job is yielded again, complete.
    """

    def __init__(self, jobs_file: Path, traces_file: Path | None, selection: Selection) -> None:
        super().__init__()
        self._jobs_file, self._traces_file, self._selection = jobs_file, traces_file, selection
        self._read_errors: dict[str, str] = {}
        self._strays: set[str] = set()
        """Jobs with spooled spans that have not been yielded."""

    async def jobs(self, workers: Workers) -> AsyncGenerator[Job]:
        with open_spool() as spool:
            await self._spool_jobs(spool)
            self.total = len(spool.job_ids)
            own_files = await self._spool_shared_files(spool)

            async def load(job_id: str) -> Job:
                spans = []
                for path in own_files[job_id]:
                    spans += await self._read_own_file(path, job_id, spool, workers)
                spans += spool.spans(job_id)
                self._strays.discard(job_id)
                return Job(
                    spool.job_ids[job_id], spool.job(job_id), spans, self._read_errors.get(job_id)
                )

            without_spans, with_spans = [], 0
            async with aclosing(read_ahead(spool.job_ids, load, workers.threads + 1)) as loaded:
                async for job in loaded:
                    if job.spans:
                        with_spans += 1
                        yield job
                    else:  # A later file may still hold them.
                        without_spans.append(job.record.job_id)
            if self._traces_file and not (with_spans or self._strays):
                log.warning("%s holds no span of these jobs.", self._traces_file)
            for job_id in sorted({*without_spans, *self._strays}, key=spool.job_ids.__getitem__):
                yield await load(job_id)

    async def _spool_jobs(self, spool: Spool) -> None:
        """The whole file is checked first, so a cut-off one is refused before any judge is paid."""
        faults: list[InputError] = []
        readable = selected = 0
        for path in files_in(self._jobs_file, _SUFFIXES):
            for where, value in read_records(path, faults.append):
                await asyncio.sleep(0)  # Lets a signal through.
                if isinstance(value, dict) and value.keys() & {"spanPayload", "span_payload"}:
                    raise InputError(
                        f"{path} holds spans, not jobs",
                        "Are --jobs-file and --traces-file swapped?",
                    )
                try:
                    is_ours = isinstance(value, dict) and parsed.recognises(value)
                    record = (parsed.read if is_ours else read_record)(value, where)
                except InputError as error:
                    faults += [error] if len(faults) < 1000 else []
                    continue
                readable += 1
                if self._is_selected(record):
                    selected += 1
                    room = (
                        self._selection.limit is None or len(spool.job_ids) < self._selection.limit
                    )
                    if room and not spool.add_job(record):
                        selected -= 1
                        log.warning("%s repeats job %s, and is passed over.", where, record.job_id)
        if not readable:
            raise InputError(
                f"{self._jobs_file} holds no jobs{f' ({faults[0].cause})' if faults else ''}",
                "--jobs-file takes job records.",
            )
        if not selected:
            raise InputError(
                f"None of the {count_of(readable, 'job')} in {self._jobs_file} is selected",
                "Check --job-id, --batch-id and --language.",
            )
        if selected > len(spool.job_ids):
            log.warning("--limit takes %d of %d jobs.", len(spool.job_ids), selected)
        for fault in faults:
            self.note_problem(str(fault))

    def _is_selected(self, record: JobRecord) -> bool:
        wanted = self._selection
        return (
            wanted.job_id in (None, record.job_id)
            and wanted.batch_id in (None, record.batch_id)
            and wanted.language in (None, (record.app_language or "").lower())
        )

    async def _spool_shared_files(self, spool: Spool) -> dict[str, list[Path]]:
        """Spool every file that is not one job's own, and return those that are."""
        own_files: dict[str, list[Path]] = defaultdict(list)
        if self._traces_file is None:
            return own_files
        in_folder = self._traces_file.is_dir()
        for path in files_in(self._traces_file, _SUFFIXES):
            stem = path.name.partition(".json")[0]
            owner = next(
                (name for name in (stem, stem.rpartition("_")[0]) if name in spool.job_ids), None
            )
            if in_folder and owner and path.stat().st_size < limits.DOCUMENT_SIZE.most:
                own_files[owner].append(path)
            elif not (in_folder and path.resolve() == self._jobs_file.resolve()):
                await self._spool_file(path, spool)
        return own_files

    async def _spool_file(self, path: Path, spool: Spool) -> None:
        faults: list[BadSpan] = []
        readable = 0
        records = read_records(path, lambda error: faults.append(BadSpan(None, error.cause)))
        for span in read_spans(records):
            await asyncio.sleep(0)
            if isinstance(span, Span):
                readable += 1
                self._keep_stray(span, spool)
            elif len(faults) < 1000:
                faults.append(span)
        if faults and not readable:
            raise InputError(
                f"{path} holds no spans ({faults[0].cause})", "--traces-file takes span envelopes."
            )
        self._note_bad_spans(faults, None)

    async def _read_own_file(
        self, path: Path, job_id: str, spool: Spool, workers: Workers
    ) -> list[Span]:
        try:
            with open_bytes(path) as stream:
                data = stream.read()
            spans = await workers.run(spans_in, data, str(path))
        except InputError as error:
            spans = [BadSpan(job_id, str(error))]
        self._note_bad_spans((span for span in spans if isinstance(span, BadSpan)), job_id)
        for span in spans:
            if isinstance(span, Span) and span.job_id != job_id:
                self._keep_stray(span, spool)
        return [span for span in spans if isinstance(span, Span) and span.job_id == job_id]

    def _keep_stray(self, span: Span, spool: Spool) -> None:
        if span.job_id in spool.job_ids:
            spool.add_span(span)
            self._strays.add(span.job_id)

    def _note_bad_spans(self, faults: Iterable[BadSpan], owner: str | None) -> None:
        for fault in faults:
            if fault.cause not in self.problems:
                self.note_problem(fault.cause)
            if job_id := fault.job_id or owner:
                self._read_errors.setdefault(job_id, fault.cause)

"""Jobs and spans from the user's files."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from secjudge.core.errors import InputError
from secjudge.core.output import count_of
from secjudge.core.tasks import read_ahead
from secjudge.cve.inputs.job import Job, JobRecord, record_in_trace
from secjudge.cve.inputs.job_files import records_in_files
from secjudge.cve.inputs.source import JobSource, Selection
from secjudge.cve.inputs.span_files import SpanFiles
from secjudge.cve.inputs.spool import Spool, open_spool
from secjudge.cve.labels import clean_id, ids_in
from secjudge.runs.executors import Workers

log = logging.getLogger(__name__)

_NO_WHOLE_JOB = (
    "Give --jobs-file too. The spans of any agent but ExploitIQ go to --jobs-file alone."
)


class LocalFiles(JobSource):
    """Spans belong to the job that they name, whichever file they are in.

    A file named after a job is read only when that job's turn comes, so that grading starts early.
    Should it hold spans of a job that has already gone, that job is yielded again, complete.
    """

    def __init__(
        self, jobs_file: Path | None, traces_file: Path | None, selection: Selection
    ) -> None:
        super().__init__()
        if jobs_file is None and traces_file is None:
            raise InputError("No input is named", "Give --jobs-file, --traces-file or both.")
        self._jobs_file, self._traces_file, self._selection = jobs_file, traces_file, selection
        if selection.cve is not None:
            if ids_in(cve := clean_id(selection.cve)) != [cve]:
                raise InputError(f"--cve '{cve}' is not an id", "Give one such as CVE-2024-6119.")
            self._selection = selection._replace(cve=cve)
        self._readable = 0
        self._past_limit: set[str] = set()

    async def jobs(self, workers: Workers) -> AsyncGenerator[Job]:
        with open_spool() as spool:
            if self._jobs_file:
                await self._spool_jobs(self._jobs_file, spool)
                self.total = len(spool.job_ids)
            if self._traces_file is None:
                for job_id, position in spool.job_ids.items():
                    yield Job(position, spool.job(job_id))
                return
            wanted = spool.job_ids if self._jobs_file else None
            files = SpanFiles(self._traces_file, spool, wanted, self.note_problem)
            found = (
                self._with_spans(files, spool, workers)
                if wanted
                else self._from_traces(files, spool)
            )
            async with aclosing(found):
                async for job in found:
                    yield job

    async def _with_spans(
        self, files: SpanFiles, spool: Spool, workers: Workers
    ) -> AsyncGenerator[Job]:
        own_files: dict[str, list[Path]] = defaultdict(list)
        for path in files.paths:
            owner = next((name for name in files.names(path) if name in spool.job_ids), None)
            if owner and files.source.is_dir():
                own_files[owner].append(path)
            else:
                await files.spool(path)

        async def load(job_id: str) -> Job:
            found = [
                span
                for path in own_files[job_id]
                for span in await files.read(path, job_id, workers)
            ]
            found += files.take(job_id)
            return Job(
                spool.job_ids[job_id], spool.job(job_id), found, files.error_of(job_id, bool(found))
            )

        without_spans = []
        async with aclosing(read_ahead(spool.job_ids, load, workers.threads + 1)) as loaded:
            async for job in loaded:
                if job.spans:
                    yield job
                else:  # A later file may still hold them.
                    without_spans.append(job.record.job_id)
        files.check_any_read()
        if nameless := files.name_nameless_traces():
            log.warning("%s has %s with no job id.", files.source, count_of(nameless, "trace"))
        if len(without_spans) == len(spool.job_ids) and not files.waiting:
            log.warning("%s holds no span of these jobs.", files.source)
        for job_id in sorted({*without_spans, *files.waiting}, key=spool.job_ids.__getitem__):
            yield await load(job_id)

    async def _from_traces(self, files: SpanFiles, spool: Spool) -> AsyncGenerator[Job]:
        faults: dict[str, InputError] = {}
        for path in files.paths:
            await files.spool(path)
            for job_id in files.waiting.keys() & files.names(path):
                if job := self._job_in_trace(job_id, files, spool, faults):
                    yield job
        files.check_any_read()
        files.name_nameless_traces()
        if self._selection == Selection():
            self.total = len({*spool.job_ids, *files.waiting})
        for job_id in list(files.waiting):
            await asyncio.sleep(0)
            if job := self._job_in_trace(job_id, files, spool, faults):
                yield job
        if not self._readable:
            cause = f": {next(iter(faults.values())).cause}" if faults else ""
            raise InputError(f"{files.source} holds no whole job{cause}", _NO_WHOLE_JOB)
        self._check_selected(files.source, spool)
        for job_id, fault in faults.items():
            if self._selection.takes_id(job_id):
                self.note_problem(str(fault))

    def _job_in_trace(
        self, job_id: str, files: SpanFiles, spool: Spool, faults: dict[str, InputError]
    ) -> Job | None:
        spans = files.take(job_id)
        try:
            record = record_in_trace(job_id, spans)
        except InputError as error:
            faults[job_id] = error
            return None
        faults.pop(job_id, None)
        if not self._admit(record, spool):
            return None
        position = spool.job_ids.setdefault(job_id, len(spool.job_ids))
        return Job(position, record, spans, files.error_of(job_id, has_spans=True))

    async def _spool_jobs(self, source: Path, spool: Spool) -> None:
        """The whole file is checked first, so a cut-off one is refused before any judge is paid."""
        for where, record in records_in_files(source, self.note_problem, self._selection.cve):
            await asyncio.sleep(0)  # Lets a signal through.
            if not self._admit(record, spool) or not (earlier := spool.add_job(record)):
                continue
            if earlier == record:
                log.warning("%s repeats job %s, and is passed over.", where, record.job_id)
            else:
                self.note_problem(
                    f"{where} differs from an earlier record of job {record.job_id}, and is not "
                    "graded. Give each run its own id."
                )
        self._check_selected(source, spool)

    def _admit(self, record: JobRecord, spool: Spool) -> bool:
        self._readable += 1
        wanted = self._selection
        if not (
            wanted.takes_id(record.job_id)
            and wanted.batch_id in (None, record.batch_id)
            and wanted.language in (None, (record.app_language or "").strip().lower())
        ):
            return False
        if (
            record.job_id in spool.job_ids
            or wanted.limit is None
            or len(spool.job_ids) < wanted.limit
        ):
            return True
        self._past_limit.add(record.job_id)
        return False

    def _check_selected(self, source: Path, spool: Spool) -> None:
        if not (taken := len(spool.job_ids)):
            raise InputError(
                f"None of the {count_of(self._readable, 'job')} in {source} is selected",
                "Check --job-id, --batch-id and --language.",
            )
        if self._past_limit:
            log.warning("--limit takes %d of %d jobs.", taken, taken + len(self._past_limit))

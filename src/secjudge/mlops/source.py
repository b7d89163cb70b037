"""Jobs and spans from the ML-OPS server."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC, datetime

from secjudge.core.errors import InputError, ServiceError
from secjudge.core.output import count_of, shorten
from secjudge.core.records import Record
from secjudge.core.tasks import read_ahead
from secjudge.cve.readers.job import Job, read_record
from secjudge.cve.readers.spans import BadSpan, Span, spans_in
from secjudge.cve.readers.spool import Spool, open_spool
from secjudge.cve.source import JobSource, Selection
from secjudge.mlops.client import Batch, Client
from secjudge.mlops.rows import parse_time
from secjudge.runs.executors import Workers

log = logging.getLogger(__name__)

_MIXED = "all"  # Not a wildcard: it labels a batch of several languages.
_FETCHES_AHEAD = 4
_MOST_NAMED = 10


class ServerJobs(JobSource):
    """One job, one batch or the latest batch, in order of job id."""

    def __init__(self, client: Client, selection: Selection, batch_type: str) -> None:
        super().__init__()
        self._client, self._selection, self._batch_type = client, selection, batch_type
        self._listed: set[str] = set()
        """Every job that the server listed, selected or not."""
        self._faults: dict[str, None] = {}
        """Why jobs could not be read. A dict, since a retried download repeats them."""

    async def jobs(self, workers: Workers) -> AsyncGenerator[Job]:
        with open_spool() as spool:
            if self._selection.job_id:
                await self._spool_job(self._selection.job_id, spool)
            else:
                await self._spool_batch(spool)
            for fault in self._faults:
                self.note_problem(fault)
            job_ids = sorted(spool.job_ids)[: self._selection.limit]
            self.total = len(job_ids)
            if len(job_ids) < len(spool.job_ids):
                log.warning(
                    "The limit takes %d of the batch's %d jobs. Raise --limit for the rest.",
                    len(job_ids),
                    len(spool.job_ids),
                )

            async def load(position: int) -> Job:
                job = Job(position, spool.job(job_ids[position]))
                await self._add_spans(job, workers)
                return job

            without_spans = []
            loading = read_ahead(range(len(job_ids)), load, workers.threads + _FETCHES_AHEAD)
            async with aclosing(loading) as loaded:
                async for job in loaded:
                    if not (job.spans or job.read_error):
                        without_spans.append(shorten(job.record.job_id, 60))
                    yield job
        if without_spans:
            log.warning(
                "The server has no spans for %s (%s), so what needs them is skipped. Spans are "
                "uploaded after their job: once they are there, run the command again.",
                count_of(len(without_spans), "job"),
                ", ".join(without_spans[:_MOST_NAMED] + ["…"] * (len(without_spans) > _MOST_NAMED)),
            )

    async def _spool_job(self, job_id: str, spool: Spool) -> None:
        found, wanted = await self._client.job(job_id), self._selection
        if found is None:
            raise InputError(
                f"The server has no job {job_id}", "Give its whole id, and check BASE."
            )
        if wanted.batch_id not in (None, found.get("batch_id")):
            raise InputError(f"Job {job_id} is not in {wanted.batch_id}", "Leave out --batch-id.")
        if not self._keep(Record("The server's reply", found), wanted.language, spool):
            raise InputError(f"Job {job_id} is not in {wanted.language}", "Leave out --language.")

    async def _spool_batch(self, spool: Spool) -> None:
        wanted = self._selection
        batch = Batch(wanted.batch_id) if wanted.batch_id else await self._latest_batch()
        name = batch.batch_id or ""
        language = None if batch.app_language == wanted.language else wanted.language
        kept = await self._client.jobs(name, lambda job: self._keep(job, language, spool) or None)
        if not (self._listed or kept):
            raise InputError(
                f"Batch {name} is empty: the server lists no jobs for it",
                "A batch is stored before its jobs, so run this again later, "
                "or name another with --batch-id.",
            )
        if not kept:
            raise InputError(f"Batch {name} has no {language} job", "Choose another --language.")
        log.info("Batch %s: %s.", name, count_of(len(self._listed), "job"))
        if len(self._listed) < (executed := batch.total_number_of_executed_jobs or 0):
            log.warning("The batch ran %d jobs: the others failed or are not stored yet.", executed)

    async def _latest_batch(self) -> Batch:
        language = self._selection.language
        if batch := await self._latest_of(language or _MIXED):
            return batch
        if language and (batch := await self._latest_of(_MIXED)):
            log.info("No batch is %s alone, so its jobs come from the latest mixed one.", language)
            return batch
        raise InputError(
            f"The server has no {self._batch_type} batch of "
            + (f"{language} or of mixed languages" if language else "mixed languages"),
            "Check --batch-type and BASE. --language finds a batch of one language, and "
            "--batch-id any batch.",
        )

    async def _latest_of(self, language: str) -> Batch | None:
        def fits(batch: Batch) -> bool:
            return (batch.batch_type, batch.app_language) == (self._batch_type, language)

        def started(batch: Batch) -> datetime:
            return parse_time(batch.execution_start_timestamp) or datetime.min.replace(tzinfo=UTC)

        latest = await self._client.latest_batch(self._batch_type, language)
        if latest is None or fits(latest):
            return latest
        return max(filter(fits, await self._client.batches(language)), key=started, default=None)

    def _keep(self, listed: Record, language: str | None, spool: Spool) -> bool:
        """Whether the job is selected. One that cannot be read is, and becomes a problem."""
        fields = listed.value if isinstance(listed.value, dict) else {}
        if job_id := str(fields.get("job_id") or ""):
            self._listed.add(job_id)
        if language not in (None, str(fields.get("app_language")).lower()):
            return False
        try:
            spool.add_job(read_record(listed.value, f"Job {job_id}" if job_id else listed.where))
        except InputError as error:
            self._faults[f"{error.cause}. Correct that job on the server."] = None
        return True

    async def _add_spans(self, job: Job, workers: Workers) -> None:
        job_id = job.record.job_id
        try:
            spans = await workers.run(spans_in, await self._client.spans(job_id), "The reply")
        except InputError as error:
            fault = f"{error.cause}. Check the job's spans on the server."
        except ServiceError as error:
            fault = str(error)
        else:
            job.spans = [span for span in spans if isinstance(span, Span) and span.job_id == job_id]
            bad = (span for span in spans if isinstance(span, BadSpan))
            if not (own := next((span for span in bad if span.job_id in (None, job_id)), None)):
                return
            fault = f"{own.cause}. Check the job's spans on the server."
        job.read_error = f"The spans could not be fetched. {fault}"
        self.note_problem(f"Job {job_id}: {job.read_error}")

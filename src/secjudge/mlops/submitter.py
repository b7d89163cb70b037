"""Submits each score once. The server stores a repeated row twice, so it is asked first."""

import asyncio
import logging
import sqlite3
import time
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import Struct

from secjudge.core.errors import ServiceError
from secjudge.core.output import shorten
from secjudge.core.tasks import for_each
from secjudge.cve.results import JobResult
from secjudge.mlops.rows import Row, missing_rows, refusal, rows_of

if TYPE_CHECKING:
    from secjudge.mlops.client import Client

log = logging.getLogger(__name__)

_ATTEMPTS = 3
_JOBS_WAITING, _JOBS_AT_ONCE = 256, 16
_POSTS_AT_ONCE = 4  # Each makes the server load every job that it has.
_LOCK_FILES = 64
_SECONDS_AFTER_SIGNAL = 2


class Unsent(Struct):
    job_id: str
    reason: str


class Submission(Struct):
    """What became of a run's rows."""

    dry_run: bool
    rows: int = 0
    """How many passed the checks."""
    sent: int = 0
    present: int = 0
    """How many the server had before. It keeps those, whatever their scores."""
    unsent: list[Unsent] = []

    @property
    def failed(self) -> bool:
        return bool(self.unsent) and not self.dry_run

    @property
    def outstanding(self) -> int:
        """How many rows another attempt could send."""
        return self.rows - self.sent - self.present


class Submitter:
    """Use it with `async with`: jobs are sent in the background, and leaving waits for them.

    Without a client it is a dry run, which checks and counts the rows.
    """

    def __init__(self, client: "Client | None", home: Path) -> None:
        self.outcome = Submission(dry_run=client is None)
        self._client, self._locks = client, home / "locks"
        self._waiting: asyncio.Queue[list[Row] | None] = asyncio.Queue(_JOBS_WAITING)
        self._posting = asyncio.Semaphore(_POSTS_AT_ONCE)

    async def __aenter__(self) -> Self:
        self._sending = asyncio.create_task(for_each(self._queued(), self._send, _JOBS_AT_ONCE))
        return self

    async def __aexit__(self, _: object, fault: BaseException | None, __: object) -> None:
        """Graded jobs are sent even after a fault: a pod's disk does not outlive it."""
        try:
            if fault is None or isinstance(fault, Exception):
                await self._enqueue(None)
                await asyncio.shield(self._sending)
        finally:  # Sending is unfinished here only after a signal.
            with suppress(asyncio.QueueFull):
                self._waiting.put_nowait(None)
            try:
                await asyncio.wait([self._sending], timeout=_SECONDS_AFTER_SIGNAL)
            finally:
                self._sending.cancel()
            await asyncio.gather(self._sending, return_exceptions=True)

    async def add(self, results: Iterable[JobResult]) -> None:
        """Queue whole jobs: the results of a job's CVEs must come together, for its one POST."""
        for _, of_job in groupby(results, lambda result: result.job_id):
            of_cve: dict[str, list[Row]] = defaultdict(list)
            for result in of_job:  # Results that were joined can hold a job's CVE twice.
                earlier, own = of_cve[result.cve_id], self._checked_rows(result)
                earlier += missing_rows(own, earlier) if earlier else own
            rows = [row for each in of_cve.values() for row in each]
            self.outcome.rows += len(rows)
            if rows:
                await self._enqueue(rows)

    def _checked_rows(self, result: JobResult) -> list[Row]:
        reason = refusal(result)
        if result.analysis.synthetic and self._client:
            reason = "Synthetic jobs, such as the demo's, are never sent. Grade real ones."
        if reason and result.metrics:
            self._note_unsent(result.job_id, "cannot be submitted", reason)
            return []
        return rows_of(result)

    async def _enqueue(self, rows: list[Row] | None) -> None:
        """Waits only when the server is far behind. If sending has broken, this raises why."""
        putting = asyncio.create_task(self._waiting.put(rows))
        try:
            await asyncio.wait((putting, self._sending), return_when=asyncio.FIRST_COMPLETED)
        finally:
            putting.cancel()
        if self._sending.done():
            self._sending.result()

    async def _queued(self) -> AsyncIterator[list[Row]]:
        while rows := await self._waiting.get():
            yield rows

    async def _send(self, rows: list[Row]) -> None:
        if self._client is None:
            return
        job_id = rows[0].job_id
        try:
            async with _locked(self._locks / f"{zlib.crc32(job_id.encode()) % _LOCK_FILES}"):
                await self._deliver(self._client, rows)
        except ServiceError as error:
            self._note_unsent(job_id, "are not confirmed as stored", str(error))

    async def _deliver(self, client: "Client", rows: list[Row]) -> None:
        missing: list[Row] | None = None
        for _ in range(_ATTEMPTS):
            async with self._posting:
                if not (missing := await self._read_back(client, rows, missing)):
                    return
                if not (doubt := await client.post(missing)):
                    self.outcome.sent += len(missing)
                    return
            cause = doubt.cause
            log.info("%s. Reading back the rows of job %s.", cause, rows[0].job_id)
            deadline, pause = time.monotonic() + doubt.seconds, 0.25
            while missing := await self._read_back(client, rows, missing):
                if (left := deadline - time.monotonic()) <= 0:
                    break
                await asyncio.sleep(min(pause, left))
                pause *= 2
            else:
                return
        raise ServiceError(
            f"{cause}, and {_ATTEMPTS} attempts left rows missing", "Check the server."
        )

    async def _read_back(
        self, client: "Client", rows: list[Row], posted: list[Row] | None
    ) -> list[Row]:
        """The rows that the server lacks. `posted` are those in doubt, if any were sent."""
        missing = missing_rows(rows, await client.stored_rows(rows[0].job_id))
        if posted is None:
            self.outcome.present += len(rows) - len(missing)
        else:
            self.outcome.sent += len(posted) - len(missing)
        return missing

    def _note_unsent(self, job_id: str, what: str, reason: str) -> None:
        if len(self.outcome.unsent) < 10:
            log.warning("Scores of job %s %s. %s", shorten(job_id, 60), what, reason)
        self.outcome.unsent.append(Unsent(job_id, reason))


@asynccontextmanager
async def _locked(path: Path) -> AsyncIterator[None]:
    """Keeps two processes with one state folder from both finding a row missing and sending it.

    SQLite's lock is portable and dies with its process. With no writable state folder there is
    nothing to share, and sending goes on without it.
    """
    with ExitStack() as held:
        with suppress(OSError, sqlite3.Error):
            path.parent.mkdir(exist_ok=True)
            lock = held.enter_context(closing(sqlite3.connect(path, 0, isolation_level=None)))
            while not _acquired(lock):  # noqa: ASYNC110 - another process holds it
                await asyncio.sleep(0.05)
        yield


def _acquired(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
        return False
    return True

"""Jobs and spans grouped on disk, so that files of any size and order are read in flat memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from secjudge.core.errors import ServiceError
from secjudge.cve.analysis import Analysis
from secjudge.cve.readers.job import JobRecord
from secjudge.cve.readers.spans import Span


class Spool:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self.job_ids: dict[str, int] = {}
        """Each job's position."""

    def add_job(self, record: JobRecord) -> bool:
        """False for an id that is already there."""
        if record.job_id in self.job_ids:
            earlier = self.job(record.job_id).analyses
            if not earlier or not record.analyses:
                return False
            record.analyses[:0] = earlier
        self.job_ids.setdefault(record.job_id, len(self.job_ids))
        self._db.execute(
            "REPLACE INTO jobs VALUES (?, ?)", (record.job_id, msgspec.msgpack.encode(record))
        )
        return True

    def job(self, job_id: str) -> JobRecord:
        (data,) = self._db.execute("SELECT data FROM jobs WHERE id = ?", (job_id,)).fetchone()
        return msgspec.msgpack.decode(data, type=JobRecord)

    def add_span(self, span: Span) -> None:
        """Span ids are unique only within a job."""
        row = (span.job_id, span.id, msgspec.json.encode(span))
        self._db.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?)", row)

    def spans(self, job_id: str) -> list[Span]:
        rows = self._db.execute("SELECT data FROM spans WHERE job_id = ?", (job_id,))
        return [msgspec.json.decode(data, type=Span) for (data,) in rows]

    def add_analyses(self, position: int, analyses: list[Analysis]) -> None:
        row = (position, msgspec.json.encode(analyses))
        self._db.execute("REPLACE INTO analyses VALUES (?, ?)", row)

    def analyses(self) -> Iterator[Analysis]:
        """In the order of their jobs, whatever order they were read in."""
        for (data,) in self._db.execute("SELECT data FROM analyses ORDER BY position"):
            yield from msgspec.json.decode(data, type=list[Analysis])


@contextmanager
def open_spool() -> Iterator[Spool]:
    # SQLite unlinks a nameless database at once, so even a killed process leaves no trace behind.
    database = sqlite3.connect("")
    try:
        database.executescript(
            """PRAGMA journal_mode = OFF;
            CREATE TABLE jobs (id TEXT PRIMARY KEY, data BLOB);
            CREATE TABLE analyses (position INTEGER PRIMARY KEY, data BLOB);
            CREATE TABLE spans (job_id TEXT, id TEXT, data BLOB, PRIMARY KEY (job_id, id));"""
        )
        yield Spool(database)
    except sqlite3.OperationalError as error:
        raise ServiceError(
            f"The temporary folder cannot hold the spans, as when the disk is full ({error})",
            "Free some space, or point TMPDIR at a writable folder.",
        ) from None
    finally:
        database.close()

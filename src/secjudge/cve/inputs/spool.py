"""Jobs and spans grouped on disk, so that files of any size and order are read in flat memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from secjudge.core.errors import ServiceError
from secjudge.cve.inputs.record import JobRecord
from secjudge.cve.inputs.spans import Span
from secjudge.cve.model import Analysis


class Spool:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self.job_ids: dict[str, int] = {}
        """Each job's position."""

    def add_job(self, record: JobRecord) -> JobRecord | None:
        """Returns the earlier record, if there is one. Ready-made ones are one for each CVE."""
        part = record.analyses[0].cve_id if record.analyses else ""
        query = "SELECT data FROM jobs WHERE id = ?1 AND (part IN (?2, '') OR ?2 = '')"
        if row := self._db.execute(query, (record.job_id, part)).fetchone():
            return msgspec.json.decode(row[0], type=JobRecord)
        self.job_ids.setdefault(record.job_id, len(self.job_ids))
        row = (record.job_id, part, msgspec.json.encode(record))
        self._db.execute("INSERT INTO jobs VALUES (?, ?, ?)", row)
        return None

    def job(self, job_id: str) -> JobRecord:
        rows = self._db.execute("SELECT data FROM jobs WHERE id = ? ORDER BY rowid", (job_id,))
        record, *others = (msgspec.json.decode(data, type=JobRecord) for (data,) in rows)
        record.analyses += [analysis for other in others for analysis in other.analyses]
        return record

    def add_span(self, span: Span) -> None:
        """Span ids are unique only within a job's trace."""
        row = (span.job_id, span.trace_id, span.id, msgspec.msgpack.encode(span))
        self._db.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)", row)

    def spans(self, job_id: str, trace_ids: set[str]) -> list[Span]:
        """The spans that name the job, and those of its traces that name none."""
        rows = self._db.execute("SELECT data FROM spans WHERE job_id = ?", (job_id,)).fetchall()
        for trace_id in sorted(trace_ids):
            query = "SELECT data FROM spans WHERE job_id = '' AND trace_id = ?"
            rows += self._db.execute(query, (trace_id,))
        return [msgspec.msgpack.decode(data, type=Span) for (data,) in rows]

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
            CREATE TABLE jobs (id TEXT, part TEXT, data BLOB, PRIMARY KEY (id, part));
            CREATE TABLE analyses (position INTEGER PRIMARY KEY, data BLOB);
            CREATE TABLE spans (
                job_id TEXT, trace_id TEXT, id TEXT, data BLOB, PRIMARY KEY (job_id, trace_id, id)
            );"""
        )
        yield Spool(database)
    except sqlite3.OperationalError as error:
        raise ServiceError(
            f"The temporary folder cannot hold the spans, as when the disk is full ({error})",
            "Free some space, or point TMPDIR at a writable folder.",
        ) from None
    finally:
        database.close()

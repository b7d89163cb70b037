"""Where jobs come from: local files or the ML-OPS server."""

import logging
from collections.abc import AsyncGenerator
from typing import NamedTuple

from secjudge.cve.inputs.job import Job
from secjudge.cve.labels import short_id
from secjudge.runs.executors import Workers

log = logging.getLogger(__name__)

MOST_PROBLEMS = 1000


class Selection(NamedTuple):
    """Which jobs to take. None takes all."""

    job_id: str | None = None
    batch_id: str | None = None
    language: str | None = None
    limit: int | None = None
    cve: str | None = None
    """The CVE of a transcript whose task names none, or several."""

    def takes_id(self, job_id: str) -> bool:
        """A UUID also answers to its first group, which is what the summary prints."""
        return self.job_id in (None, job_id, short_id(job_id))


class JobSource:
    """Yields jobs as they become ready, so that grading overlaps reading."""

    def __init__(self) -> None:
        self.total: int | None = None
        """How many jobs there are, once that is known."""
        self.problems: list[str] = []
        """What could not be read. Any entry makes the run incomplete."""

    def jobs(self, workers: Workers) -> AsyncGenerator[Job]:
        raise NotImplementedError

    def note_problem(self, message: str) -> None:
        if len(self.problems) >= MOST_PROBLEMS or message in self.problems:
            return
        if len(self.problems) < 10:  # A damaged file can have millions.
            log.warning("%s", message)
        self.problems.append(message)

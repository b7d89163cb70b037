"""`review` from end to end: the queue, and recording what a person decided."""

import logging
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from secjudge import kinds
from secjudge.core.dates import read_date
from secjudge.core.errors import InputError
from secjudge.core.output import check_output
from secjudge.core.settings import Settings
from secjudge.cve.model import JobResult
from secjudge.cve.results import from_subject
from secjudge.cve.review import sheet
from secjudge.cve.review.log import Entry, append_entries
from secjudge.cve.review.queue import Waiting, queue_of
from secjudge.cve.review.recording import JobIndex, new_entry, says_the_same
from secjudge.cve.review.standing import Reviews, Standing, VexSettings
from secjudge.runs.model import Run

log = logging.getLogger(__name__)

AnyRun = Run | str | PathLike[str]


class Queue(NamedTuple):
    run: Run
    waiting: list[Waiting]


def queue(run: AnyRun, settings: Settings) -> Queue:
    loaded = graded_run(run, settings)
    # A run from a results file has no date, and is named by its path.
    name = loaded.id if loaded.created_at or isinstance(run, Run) else str(run)
    return Queue(loaded, queue_of(_standings(loaded, settings), name))


def record(
    run: AnyRun,
    settings: Settings,
    *,
    job: str,
    cve: str | None,
    label: str,
    reason: str,
    reviewer: str,
    expires: str | None,
) -> Entry:
    where = "The review"
    last_day = read_date(expires, "--expires") if expires is not None else None
    case = JobIndex(_standings(graded_run(run, settings), settings)).find(job, cve, where)
    entry = new_entry(case, label, reason, reviewer, last_day, where)
    _append([(case, entry)], settings)
    return entry


def write_sheet(run: AnyRun, path: Path, settings: Settings) -> tuple[Run, int]:
    """Returns the run, and how many rows the sheet has."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(
            f"The sheet is CSV, which a spreadsheet would not open as {path.name}",
            f"Name it {path.stem}.csv.",
        )
    check_output(path, file_of(run), settings.reviews, kind="sheet")
    loaded = graded_run(run, settings)
    return loaded, sheet.write_sheet(path, _standings(loaded, settings))


def apply_sheet(run: AnyRun, path: Path, settings: Settings) -> tuple[int, int]:
    """Returns how many cases the sheet decides, and how many of those reviews are new."""
    decided = sheet.read_sheet(path, _standings(graded_run(run, settings), settings))
    if not decided:
        raise InputError(
            f"No row of {path} is filled in", "Give a row a label, a reason and a reviewer."
        )
    return len(decided), _append(decided, settings)


def graded_run(run: AnyRun, settings: Settings) -> Run:
    loaded = run if isinstance(run, Run) else kinds.load_run(run, settings, "cve")
    if loaded.kind != "cve":
        raise InputError(f"{loaded.id} is a run of '{loaded.kind}'", "Name a run of 'grade'.")
    if not loaded.subjects:
        raise InputError(f"Run {loaded.id} has no verdict", "Name another run.")
    if loaded.status != "complete":
        log.warning(
            "Run %s is %s, so verdicts may be missing. Grade it again.", loaded.id, loaded.state
        )
    return loaded


def results_of(run: Run) -> Iterator[JobResult]:
    return map(from_subject, run.subjects)


def file_of(run: AnyRun) -> Path | None:
    return None if isinstance(run, Run) else Path(run)


def _standings(run: Run, settings: Settings) -> list[Standing]:
    trust = settings.section("vex", VexSettings).trust
    return Reviews(settings.reviews).standings(results_of(run), trust)


def _append(decided: list[tuple[Standing, Entry]], settings: Settings) -> int:
    """What is on record already is left out, so that a command can be run again."""
    new = [
        entry for case, entry in decided if not (case.entry and says_the_same(entry, case.entry))
    ]
    if not settings.reviews.exists():  # One that exists was just read as reviews.
        check_output(settings.reviews, kind="reviews")
    if new:
        append_entries(settings.reviews, new)
    return len(new)

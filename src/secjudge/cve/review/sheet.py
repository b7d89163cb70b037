"""The queue as a spreadsheet to fill in, and reading it back."""

import hashlib
from pathlib import Path

from secjudge.core.dates import day_comes_first, read_date
from secjudge.core.errors import InputError
from secjudge.core.output import shorten, visible
from secjudge.core.redaction import mask_known
from secjudge.core.tables import as_typed, read_table, write_table
from secjudge.cve.review.log import Entry
from secjudge.cve.review.queue import next_step, waiting_jobs
from secjudge.cve.review.recording import JobIndex, new_entry
from secjudge.cve.review.standing import Graded, Standing

_TO_FILL = ("label", "reason", "reviewer", "expires")
_TO_READ = ("decision", "why", "evidence_against", "evidence_for", "next_step", "stale_review")
_COLUMNS = ("job_id", "cve_id", "product", "agent_label", *_TO_FILL, *_TO_READ, "evidence_id")
_MOST_IN_A_CELL = 30_000  # Excel holds 32,767 characters.


def write_sheet(path: Path, standings: list[Standing]) -> int:
    """Returns how many rows it has."""
    waiting = waiting_jobs(standings)
    rows = (
        [visible(mask_known(cell))[:_MOST_IN_A_CELL] for cell in _row(*each)] for each in waiting
    )
    write_table(path, _COLUMNS, rows)
    return len(waiting)


def read_sheet(path: Path, standings: list[Standing]) -> list[tuple[Standing, Entry]]:
    """A review for each case that has a row filled in. One bad row refuses them all."""
    rows = [
        (where, {name: as_typed(cell).strip() for name, cell in row.items()})
        for where, row in read_table(path, ("job_id", "label", "reason", "reviewer"))
    ]
    day_first = day_comes_first(row.get("expires", "") for _, row in rows)
    jobs = JobIndex(standings)
    found: dict[int, tuple[Standing, Entry, str]] = {}
    for where, row in rows:
        # People fill their name and a date down the whole column, and then decide some rows.
        if not (row["label"] or row["reason"]):
            continue
        case = jobs.find(row["job_id"], row.get("cve_id"), where)
        if row.get("evidence_id", "").lower() not in ("", _evidence_id(case)):
            raise InputError(
                f"{where} was written for other evidence than this run has on {case.cve_id}",
                "Name the run that the sheet came from: secjudge review RUN --apply FILE.",
            )
        expires = read_date(row["expires"], where, day_first) if row.get("expires") else None
        entry = new_entry(case, row["label"], row["reason"], row["reviewer"], expires, where)
        _, earlier, there = found.get(id(case), (case, entry, where))
        if earlier.label != entry.label:
            raise InputError(
                f"{where} says {entry.label}, but {there} says {earlier.label} of the same case",
                "Give a case one label.",
            )
        found[id(case)] = case, entry, where
    return [(case, entry) for case, entry, _ in found.values()]


def _row(case: Standing, job: Graded) -> list[str]:
    decision, stale = job.decision, case.stale
    return [
        job.job_id,
        case.cve_id,
        str(case.product),
        job.verdict.label or "",
        *("" for _ in _TO_FILL),
        decision.cause or decision.basis or decision.status,
        " ".join(filter(None, (decision.reason, case.objection))),
        _evidence(job, "against"),
        _evidence(job, "for"),
        next_step(decision, case.review, case.objection),
        f"{stale.review.label}, by {stale.review.reviewer}: {stale.review.reason} "
        f"(stale, as {stale.why})"
        if stale
        else "",
        _evidence_id(case),
    ]


def _evidence(job: Graded, side: str) -> str:
    return " // ".join(
        f"{':'.join(str(part) for part in (each.path, each.line) if part) or each.origin}: "
        f"{shorten(each.quote, 500)} {each.shows}".rstrip()
        for each in job.decision.evidence
        if each.side == side
    )


def _evidence_id(case: Standing) -> str:
    """Ties a row to what it showed. The prefix keeps a spreadsheet from taking it for a number."""
    shown = " ".join((str(case.product), *sorted(case.evidence)))
    return f"ev-{hashlib.sha256(shown.encode(errors='replace')).hexdigest()[:10]}"

"""Turning what a person typed into entries for the reviews file."""

import logging
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

import msgspec

from secjudge.core.errors import InputError, nearest
from secjudge.core.output import shorten
from secjudge.core.redaction import mask
from secjudge.cve.labels import MEANINGS, clean_id, clean_label, short_id, status_of
from secjudge.cve.review.log import Entry
from secjudge.cve.review.standing import Standing

log = logging.getLogger(__name__)

# What `review_command` leaves to be filled in.
_PLACEHOLDERS = {"reason": "TEXT", "reviewer": "NAME"}


class JobIndex:
    """Finds a case by the id of one of its jobs, whole or as the terminal shows it."""

    def __init__(self, standings: list[Standing]) -> None:
        self._exact: dict[str, list[Standing]] = defaultdict(list)
        self._loose: dict[str, list[Standing]] = defaultdict(list)
        for case in standings:
            ids = {job.job_id for job in case.jobs}
            for job_id in ids:
                self._exact[job_id].append(case)
            for key in {_loose(form) for each in ids for form in (each, short_id(each))}:
                self._loose[key].append(case)

    def find(self, job_id: str, cve_id: str | None, where: str) -> Standing:
        job_id = job_id.strip()
        cases = self._exact.get(job_id) or self._loose.get(_loose(job_id))
        if not cases:
            raise InputError(
                f"{where}: the run has no job '{shorten(job_id, 80)}'",
                "Take the id from 'secjudge review', and name the run that it showed.",
            )
        cves = sorted({case.cve_id for case in cases})
        if cve_id and cve_id.strip():
            cases = [case for case in cases if case.cve_id.lower() == clean_id(cve_id).lower()]
            if not cases:
                raise InputError(
                    f"{where}: job {job_id} is not about {shorten(cve_id, 40)}",
                    nearest(cve_id, cves),
                )
        elif len(cves) > 1:
            raise InputError(
                f"{where}: job {job_id} has several CVEs", f"Name one of {', '.join(cves[:10])}."
            )
        if len(cases) > 1:
            raise InputError(f"{where}: several jobs fit '{job_id}'", "Give the whole id.")
        return cases[0]


def new_entry(
    case: Standing, label: str, reason: str, reviewer: str, expires: date | None, where: str
) -> Entry:
    if clean_label(label) not in MEANINGS:
        raise InputError(
            f"{where}: '{shorten(label, 40)}' is not a label" if label else f"{where} has no label",
            f"Use one of: {', '.join(MEANINGS)}.",
        )
    for name, text in (("reason", reason), ("reviewer", reviewer)):
        if text.strip() in ("", _PLACEHOLDERS[name]):
            raise InputError(f"{where} has no {name}", "A review says who decided, and why.")
    label, reviewer = clean_label(label), _tidy(reviewer)
    evidence, now = case.evidence, datetime.now(UTC)
    if last := case.entry:
        now = max(now, last.recorded + timedelta(microseconds=1))  # Its clock may have been ahead.
        # An agent finds other lines each night. Without this, they would take turns at being new.
        if last.reviewer == reviewer and status_of(last.label) == status_of(label):
            evidence |= last.evidence
    entry = Entry(
        cve_id=case.cve_id,
        product=case.product,
        label=label,
        reason=_tidy(reason),
        reviewer=reviewer,
        recorded=now,
        expires=expires,
        evidence=evidence,
    )
    if entry.has_expired:
        log.warning("%s: %s has passed, so the review is stale already.", where, expires)
    if not (case.product.revision or case.product.image or case.product.purl):
        scope = "every version of it" if case.product.name else "jobs with that id only"
        log.warning("%s: the review of %s will hold for %s.", where, case.product, scope)
    return entry


def says_the_same(entry: Entry, other: Entry) -> bool:
    return msgspec.structs.replace(entry, recorded=other.recorded) == other


def _tidy(text: str) -> str:
    """The file is committed, so a secret that was pasted from the evidence is masked."""
    return mask(text.encode(errors="replace").decode().strip().replace("\r\n", "\n"))


def _loose(job_id: str) -> str:
    """A spreadsheet takes an id such as 00185307 for a number, and drops its zeros."""
    return job_id.lstrip("0") or "0" if job_id.isdigit() else job_id.lower()

"""The verdicts that wait for a person, most urgent first."""

from collections import Counter

from msgspec import Struct

from secjudge.cve.labels import AFFECTED, NOT_AFFECTED, short_id
from secjudge.cve.model import Decision, Review, VerdictLabel
from secjudge.cve.review.standing import Graded, Stale, Standing, review_command

_CAUSES = ("contradicted", "conflict", "unproven", "uncertain", None)


class Waiting(Struct, kw_only=True):
    """A verdict that would not be published."""

    job_id: str
    cve_id: str
    product: str
    verdict: VerdictLabel
    decision: Decision
    review: Review | None
    """A review in force that settles nothing, as its label is `uncertain`."""
    stale: Stale | None
    """The last review, when it no longer holds."""
    note: str | None
    """What the other jobs of its case mean for it."""
    next_step: str
    command: str


def waiting_jobs(standings: list[Standing]) -> list[tuple[Standing, Graded]]:
    """Unsupported "not affected" leads, since that is what would hide a flaw from users."""
    pairs = []
    for case in standings:
        published = {job.index for job in case.published}
        pairs += [(case, job) for job in case.jobs if job.index not in published]
    return sorted(pairs, key=lambda pair: _urgency(pair[1]))


def queue_of(standings: list[Standing], run: str) -> list[Waiting]:
    """`run` goes into each command, so that a review is of the evidence that was shown."""
    ids = {job.job_id for case in standings for job in case.jobs}
    sharing = Counter(short_id(each).lower() for each in ids)
    return [
        Waiting(
            job_id=job.job_id,
            cve_id=case.cve_id,
            product=str(case.product),
            verdict=job.verdict,
            decision=job.decision,
            review=case.review,
            stale=case.stale,
            note=_note(case),
            next_step=next_step(job.decision, case.review, case.objection),
            command=review_command(
                job.job_id, case.cve_id, run, short=sharing[short_id(job.job_id).lower()] == 1
            ),
        )
        for case, job in waiting_jobs(standings)
    ]


def next_step(decision: Decision, review: Review | None, objection: str | None) -> str:
    """A supported verdict has no next step of its own, but may still not be published."""
    if review:
        return "A review left it open. Record another that settles it."
    if decision.status != "supported":
        return decision.next_step or "Grade the job again: an earlier version gave no next step."
    if objection:
        return "Weigh the jobs of this case against each other, and record a review."
    if decision.basis:
        return f'Review it, or add "{decision.basis}" to [vex] trust in secjudge.toml.'
    return "Grade the job again: an earlier version supported it without asking for proof."


def _note(case: Standing) -> str | None:
    if case.published:
        return f"The case is published on the evidence of job {short_id(case.published[0].job_id)}."
    return case.objection


def _urgency(job: Graded) -> tuple[bool, int, int, int]:
    return (
        job.decision.status == "supported",
        {NOT_AFFECTED: 0, AFFECTED: 2}.get(job.status, 1),
        _CAUSES.index(job.decision.cause),
        job.index,
    )

"""Comparing two runs of `grade`: the verdicts first, and then the scores."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from secjudge.cve.labels import AFFECTED, NOT_AFFECTED, UNKNOWN, status_of
from secjudge.cve.model import Analysis, Decision, JobResult, Review
from secjudge.cve.results import KIND, from_subject
from secjudge.cve.review.standing import Reviews
from secjudge.runs.comparison import Comparison, compare_runs
from secjudge.runs.model import Run, Score
from secjudge.runs.pairing import group_by_case

SUPPORTED_SHARE = "SUPPORTED_SHARE"

# The most urgent comes first, and only that one fails a comparison.
Change = Literal[
    "unsupported_not_affected",
    "now_not_affected",
    "now_uncertain",
    "now_affected",
    "lost_support",
    "unstable",
    "gained_support",
    "other_label",
    "other_decision",
]
_Record = Literal["whole", "partial", "none", "not needed"]
_NEW_STATUS: dict[str, Change] = {
    NOT_AFFECTED: "now_not_affected",
    UNKNOWN: "now_uncertain",
    AFFECTED: "now_affected",
}


class JobVerdict(Struct, kw_only=True):
    job_id: str
    cve_id: str
    label: str | None
    status: str
    decision: Decision
    reviewed: bool
    """A review in force gives the same status."""

    @property
    def is_backed(self) -> bool:
        """`supported` with no basis, from an earlier version, means only that nothing objected."""
        decision = self.decision
        is_supported = decision.status == "supported" and decision.basis is not None
        return self.reviewed or (
            is_supported and status_of(decision.label or self.label) == self.status
        )

    @property
    def is_unsafe(self) -> bool:
        return self.status == NOT_AFFECTED and not self.is_backed


class VerdictChange(Struct):
    case: str
    change: Change
    baseline: list[JobVerdict]
    candidate: list[JobVerdict]
    """The job that shows the change comes first."""

    @property
    def sides_differ(self) -> bool:
        """A case can be unstable in just the same way in both runs."""
        before, after = (
            Counter((job.status, *_traits(job).values()) for job in side)
            for side in (self.baseline, self.candidate)
        )
        return before != after


class VerdictComparison(Comparison, kw_only=True):
    verdicts: list[VerdictChange]
    lost_tool_results: list[str]
    """The cases whose tool results the baseline has and the candidate lacks."""
    added_unsupported: list[str]
    """The added cases that say "not affected" without support. They fail nothing."""

    @property
    def unsupported(self) -> list[VerdictChange]:
        return [each for each in self.verdicts if each.change == "unsupported_not_affected"]


class _Job(Struct):
    case: str
    loose_case: str | None
    verdict: JobVerdict
    record: _Record
    """How much it has of what the agent's tools returned."""


def compare_verdicts(baseline: Run, candidate: Run, reviews: Reviews) -> VerdictComparison:
    baseline, candidate = _told_apart(baseline, candidate), _told_apart(candidate, baseline)
    before, after = _jobs(baseline, reviews), _jobs(candidate, reviews)
    old, new = group_by_case(before, after), group_by_case(after, before)
    # A job with no trace may fit several cases. It stands in for each that has no job of its own.
    lost = sorted(
        case
        for case, jobs in old.cases.items()
        if _lost_tool_results(
            jobs, new.cases.get(case) or (new.unplaced if case in new.maybe_present else [])
        )
    )
    comparison = compare_runs(
        _with_share(baseline, before), _with_share(candidate, after), KIND, lost
    )
    changes = (
        _change(case, *([job.verdict for job in side.cases[case]] for side in (old, new)))
        for case in sorted(old.cases.keys() & new.cases.keys())
    )
    unpaired = [job for case, jobs in new.cases.items() if case not in old.cases for job in jobs]
    verdicts = [*filter(None, changes), *_unplaced_changes(before, new.unplaced + unpaired)]
    changed = {each.case for each in verdicts}
    result = VerdictComparison(
        **msgspec.structs.asdict(comparison),
        verdicts=sorted(verdicts, key=lambda each: get_args(Change).index(each.change)),
        lost_tool_results=lost,
        added_unsupported=[
            case
            for case in comparison.added
            if case not in changed and any(job.verdict.is_unsafe for job in new.cases[case])
        ],
    )
    if result.unsupported and result.outcome != "incomplete":
        result.outcome = "failed"
    return result


def _claimed_status(result: JobResult) -> str:
    """Where the label and the status disagree, "not affected" is the one that can do harm."""
    statuses = (result.verdict.status, status_of(result.verdict.label))
    return NOT_AFFECTED if NOT_AFFECTED in statuses else statuses[0] or statuses[1]


def _told_apart(run: Run, other: Run) -> Run:
    """Jobs that name no product need not be repeats, so those in both runs pair by their ids."""
    shared = {(each.id, each.case) for each in other.subjects}
    subjects = [
        msgspec.structs.replace(each, case=f"{each.case.rstrip(' @')} in job {each.id}")
        if (each.id, each.case) in shared and not each.details["case"]["component"]
        else each
        for each in run.subjects
    ]
    return msgspec.structs.replace(run, subjects=subjects)


def _jobs(run: Run, reviews: Reviews) -> list[_Job]:
    in_force = reviews.in_force(map(from_subject, run.subjects))
    jobs = []
    for index, subject in enumerate(run.subjects):
        result = from_subject(subject)
        verdict = _verdict(result, in_force.get(index))
        jobs.append(_Job(subject.case, subject.loose_case, verdict, _record(result.analysis)))
    return jobs


def _verdict(result: JobResult, review: Review | None) -> JobVerdict:
    status = _claimed_status(result)
    return JobVerdict(
        job_id=result.job_id,
        cve_id=result.cve_id,
        label=result.verdict.label,
        status=status,
        decision=msgspec.structs.replace(result.decision, evidence=[]),
        reviewed=review is not None and status_of(review.label) == status != UNKNOWN,
    )


def _record(analysis: Analysis) -> _Record:
    if any(call.output is not None for call in analysis.all_calls):
        is_whole = all(question.calls_recorded for question in analysis.questions)
        return "whole" if is_whole and not analysis.read_error else "partial"
    was_skipped = analysis.trace_id and analysis.no_checklist_reason and not analysis.questions
    return "not needed" if was_skipped else "none"


def _lost_tool_results(before: Sequence[_Job], after: Sequence[_Job]) -> bool:
    """More of its jobs lack them, in whole or in part, than did before."""
    for lacking in (("none",), ("none", "partial")):
        old, new = (sum(job.record in lacking for job in side) for side in (before, after))
        had_more = any(job.record not in (*lacking, "not needed") for job in before)
        if had_more and (new > old or 0 < new == len(after)):
            return True
    return False


def _with_share(run: Run, jobs: Sequence[_Job]) -> Run:
    """The share of supported verdicts is the mean of one more score, which is 0 or 1."""
    shares = (Score(SUPPORTED_SHARE, job.verdict.decision.status == "supported") for job in jobs)
    subjects = [
        msgspec.structs.replace(subject, scores=[share, *subject.scores])
        for subject, share in zip(run.subjects, shares, strict=True)
    ]
    return msgspec.structs.replace(run, subjects=subjects)


def _unplaced_changes(before: Sequence[_Job], unplaced: Sequence[_Job]) -> Iterator[VerdictChange]:
    """Where either side lost its ref, a status is still new if no job that fits gave it."""
    exact, loose = defaultdict(list), defaultdict(list)
    for each in before:
        exact[each.case].append(each.verdict)
        loose[each.loose_case].append(each.verdict)
    for job in unplaced:
        earlier = exact[job.loose_case] if job.loose_case else exact[job.case] + loose[job.case]
        if earlier and all(each.status != job.verdict.status for each in earlier):
            yield from filter(None, [_change(job.case, earlier, [job.verdict])])


def _change(case: str, before: list[JobVerdict], after: list[JobVerdict]) -> VerdictChange | None:
    for change, jobs in _differences(before, after):
        if jobs:
            return VerdictChange(
                case, change, before, sorted(after, key=lambda job: job != jobs[0])
            )
    return None


def _differences(
    before: list[JobVerdict], after: list[JobVerdict]
) -> Iterator[tuple[Change, list[JobVerdict]]]:
    """Each kind of change, with the candidate's jobs that show it."""
    statuses = {job.status for job in before}
    new = [job for job in after if job.status not in statuses]
    yield "unsupported_not_affected", [job for job in new if job.is_unsafe]
    for status, change in _NEW_STATUS.items():
        yield change, [job for job in new if job.status == status]

    def unlike(key: str) -> list[JobVerdict]:
        earlier = {(job.status, _traits(job)[key]) for job in before}
        return [job for job in after if (job.status, _traits(job)[key]) not in earlier]

    yield "lost_support", [job for job in unlike("supported") if not _traits(job)["supported"]]
    yield "unstable", after if len(statuses) > 1 else []
    yield "gained_support", unlike("supported")
    yield "other_label", unlike("label")
    yield "other_decision", unlike("decision")


def _traits(job: JobVerdict) -> dict[str, object]:
    decision = job.decision
    return {
        "supported": decision.status == "supported",
        "label": job.label,
        "decision": (decision.status, decision.cause, decision.basis),
    }

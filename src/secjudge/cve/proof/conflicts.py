"""Opposite verdicts on one case cannot both be right, so neither is released."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from secjudge.cve.labels import short_id, status_of
from secjudge.cve.model import Decision, JobResult


class _Supported(NamedTuple):
    case: str
    status: str
    job: str
    decision: Decision


class Conflicts:
    """Remembers a run's supported verdicts. One that is merely opposed keeps its decision."""

    def __init__(self) -> None:
        self._supported: dict[int, _Supported] = {}

    def note(self, position: int, result: JobResult) -> None:
        """A later result at the same position replaces the earlier one."""
        self._supported.pop(position, None)
        if result.decision.status == "supported":
            self._supported[position] = _Supported(
                result.case.key(),
                status_of(result.verdict.label),
                short_id(result.job_id),
                result.decision,
            )

    def holds(self) -> Iterator[tuple[int, Decision]]:
        """The position of each verdict that is in conflict, with its new decision."""
        first: dict[str, dict[str, _Supported]] = {}
        for _, each in sorted(self._supported.items()):
            first.setdefault(each.case, {}).setdefault(each.status, each)
        for position, each in self._supported.items():
            for status, other in first[each.case].items():
                if status != each.status:
                    yield position, _held(each, other)


def _held(one: _Supported, other: _Supported) -> Decision:
    against = [
        replace(each, side="against", span_id=None, shows=f"In job {other.job}: {each.shows}")
        for each in other.decision.evidence
    ]
    return Decision(
        "hold",
        f"Job {other.job} supports the opposite verdict on this case, {other.decision.label}.",
        "conflict",
        evidence=one.decision.evidence + against,
        next_step=f"Compare the evidence of jobs {one.job} and {other.job}, and record a review.",
    )

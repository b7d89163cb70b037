"""A run's decisions against the truth: wrong verdicts released, and right ones kept waiting."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from secjudge.cve.labels import UNKNOWN, status_of
from secjudge.cve.model import JobResult, Review

_Z = 1.959964


class Known(NamedTuple):
    result: JobResult
    is_right: bool


class Errors(NamedTuple):
    """The decisions that erred, among the verdicts of one sort."""

    erred: list[JobResult]
    total: int

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which is still honest about none in a few."""
        count, spread = len(self.erred), _Z**2
        half = _Z * math.sqrt(count * (self.total - count) / self.total + spread / 4)
        low, high = ((count + spread / 2 + side) / (self.total + spread) for side in (-half, half))
        return max(0, low), min(1, high)


class Decisions(NamedTuple):
    wrong_released: Errors
    right_waiting: Errors


def measure_decisions(known: Sequence[Known]) -> Decisions:
    wrong = [result for result, is_right in known if not is_right]
    right = [result for result, is_right in known if is_right]
    return Decisions(
        Errors([each for each in wrong if each.decision.status == "supported"], len(wrong)),
        Errors([each for each in right if each.decision.status != "supported"], len(right)),
    )


def by_expectation(results: Iterable[JobResult]) -> list[Known]:
    return list(_by_status((each, each.expected.status) for each in results if each.expected))


def by_review(results: Sequence[JobResult], reviews: Mapping[int, Review]) -> list[Known]:
    return list(_by_status((results[at], status_of(each.label)) for at, each in reviews.items()))


def _by_status(truths: Iterable[tuple[JobResult, str | None]]) -> Iterator[Known]:
    """A verdict is right if it has the truth's outcome. An uncertain one is neither."""
    for result, truth in truths:
        said = status_of(result.verdict.label)
        if truth and UNKNOWN not in (said, truth):
            yield Known(result, said == truth)

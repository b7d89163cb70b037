"""Whether a candidate run is worse than its baseline, case by case."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from secjudge.core.errors import InputError
from secjudge.core.output import count_of, shorten
from secjudge.runs.model import JudgeInfo, Run, RunKind, Subject, mean_scores
from secjudge.runs.pairing import group_by_case
from secjudge.runs.statistics import (
    FEWEST_CASES,
    LEVEL,
    ChangesUnder,
    Floats,
    Swaps,
    mean_changes,
    sign_flip_test,
)

Outcome = Literal["passed", "inconclusive", "failed", "incomplete"]
_EXIT_CODES: dict[Outcome, int] = {"passed": 0, "inconclusive": 0, "failed": 1, "incomplete": 3}


class MetricChange(Struct, kw_only=True):
    metric: str
    cases: int
    baseline: float
    candidate: float
    change: float
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    result: Literal["worse", "better", "no clear change", "too few cases", "withheld"]
    """A gain is `withheld` when something is missing, since that may be the worst part."""


class CaseChange(Struct):
    case: str
    baseline: list[str]
    """The ids of its subjects."""
    candidate: list[str]
    changes: dict[str, float]


class LostMetrics(Struct):
    """Metrics that only one side of a case has, and that are left out for that case."""

    case: str
    side: Literal["baseline", "candidate"]
    """The side that lacks them."""
    metrics: list[str]
    reason: str


class Comparison(Struct, kw_only=True):
    schema_version: int = 1
    outcome: Outcome = "passed"
    kind: str
    judge: JudgeInfo
    baseline: str
    candidate: str
    names: tuple[str, str] = ("", "")
    """Of the baseline and the candidate, where they have one."""
    level: float = LEVEL
    errors: list[str]
    """Why a run is incomplete."""
    metrics: list[MetricChange]
    lost_expectations: list[str]
    vanished: list[str]
    added: list[str]
    unchecked_expectations: list[str]
    """Met in the baseline, while the candidate has no expectation for them."""
    unplaced: list[str]
    """Subjects that could each be one of several cases."""
    lost_metrics: list[LostMetrics]
    cases: list[CaseChange]

    @property
    def drops(self) -> list[MetricChange]:
        return [each for each in self.metrics if each.result == "worse"]

    @property
    def untested_losses(self) -> list[str]:
        """The metrics that fell, or that the candidate lost, and have too few cases to test."""
        lost = {
            name for each in self.lost_metrics if each.side == "candidate" for name in each.metrics
        }
        fell = {each.metric for each in self.metrics if each.change < 0}
        return sorted((lost | fell) - {each.metric for each in self.metrics if each.interval})

    @property
    def tested_any(self) -> bool:
        return any(each.interval for each in self.metrics)

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.outcome]


class _Pair(NamedTuple):
    case: str
    baseline: list[Subject]
    candidate: list[Subject]
    before: dict[str, float]
    after: dict[str, float]

    @property
    def shared(self) -> list[str]:
        return [metric for metric in self.before if metric in self.after]


class _Figures(NamedTuple):
    metrics: list[MetricChange]
    changes_under: ChangesUnder
    """Of the metrics with enough cases."""
    cases: int


def compare_runs(
    baseline: Run, candidate: Run, kind: RunKind, lost_evidence: Sequence[str] = ()
) -> Comparison:
    """`lost_evidence` names the cases whose tool results the candidate lacks."""
    refuse_unlike(baseline, candidate)
    old = group_by_case(baseline.subjects, candidate.subjects)
    new = group_by_case(candidate.subjects, baseline.subjects)
    pairs = [
        _Pair(
            case, old.cases[case], new.cases[case], _means(old.cases[case]), _means(new.cases[case])
        )
        for case in sorted(old.cases.keys() & new.cases.keys())
    ]
    errors = _errors("baseline", baseline) + _errors("candidate", candidate)
    if lost_evidence:
        errors.append(
            f"The candidate has lost the tool results of {count_of(len(lost_evidence), 'case')}, "
            f"first {lost_evidence[0]}. Grade it again with its traces."
        )
    usable = [pair for pair in pairs if pair.shared]
    if not pairs or not (usable or errors):
        lacking = "graded metric" if pairs else "case"
        raise InputError(
            f"{baseline.id} and {candidate.id} have no {lacking} in common",
            "Compare two runs of the same cases, graded on the same stages.",
        )
    figures = _recomputed(usable, kind.resampler) if kind.resampler else _averaged(usable)
    # A pooled figure has no gap where one subject adds nothing to it.
    lost = [each for pair in pairs if not (kind.resampler and pair.shared) for each in _lost(pair)]
    whole = not errors and all(each.side != "candidate" for each in lost)
    comparison = Comparison(
        kind=kind.name,
        judge=baseline.judge,
        baseline=baseline.id,
        candidate=candidate.id,
        names=(baseline.name, candidate.name),
        errors=errors,
        metrics=_tested(figures, complete=whole),
        lost_expectations=[pair.case for pair in pairs if _lost_expectation(pair)],
        vanished=sorted(old.cases.keys() - new.cases.keys() - new.maybe_present),
        added=sorted(new.cases.keys() - old.cases.keys() - old.maybe_present),
        unchecked_expectations=[
            pair.case for pair in pairs if any(_met(pair.baseline)) and not _met(pair.candidate)
        ],
        unplaced=[subject.id for subject in old.unplaced + new.unplaced],
        lost_metrics=lost,
        cases=[_case_change(pair) for pair in pairs],
    )
    if errors:
        comparison.outcome = "incomplete"
    elif comparison.drops or comparison.lost_expectations or comparison.vanished:
        comparison.outcome = "failed"
    elif (
        comparison.untested_losses or comparison.unchecked_expectations or not comparison.tested_any
    ):
        comparison.outcome = "inconclusive"
    return comparison


def refuse_unlike(baseline: Run, candidate: Run) -> None:
    if baseline.kind != candidate.kind:
        raise InputError(
            f"The runs are of different kinds: {baseline.id} is {baseline.kind}, "
            f"and {candidate.id} is {candidate.kind}",
            "Compare two runs of one command.",
        )
    if baseline.judge != candidate.judge:
        raise InputError(
            f"The runs have unlike judges: {baseline.id} ({baseline.judge}) "
            f"and {candidate.id} ({candidate.judge})",
            "Grade both again with one judge, the same thresholds and one version of secjudge.",
        )


def _means(repeats: Sequence[Subject]) -> dict[str, float]:
    """A metric that failed for any repeat is left out: the rest would flatter it."""
    means = mean_scores(repeats)
    for error in (error for subject in repeats for error in subject.errors):
        means.pop(error.metric, None)
    return means


def _errors(side: str, run: Run) -> list[str]:
    if failed := [subject for subject in run.subjects if subject.errors]:
        return [
            f"A failure left {count_of(len(failed), 'result')} of the {side} ungraded, "
            f"first {failed[0].id}: {shorten(failed[0].errors[0].reason, 300)}"
        ]
    return [] if run.status == "complete" else [f"The {side} run is {run.state}."]


def _met(repeats: Sequence[Subject]) -> list[bool]:
    return [each.met_expectation for each in repeats if each.met_expectation is not None]


def _lost_expectation(pair: _Pair) -> bool:
    """A case whose repeats disagreed, and still do, has lost nothing."""
    before, after = _met(pair.baseline), _met(pair.candidate)
    return any(before) and not all(after) and (all(before) or not any(after))


def _lost(pair: _Pair) -> list[LostMetrics]:
    def lacking(subjects: list[Subject], metrics: list[str]) -> str:
        reasons = (
            gap.reason for each in subjects for gap in each.ungraded if gap.metric in metrics
        )
        return next(reasons, "It was not graded on them.")

    found = []
    if gone := [metric for metric in pair.before if metric not in pair.after]:
        found.append(LostMetrics(pair.case, "candidate", gone, lacking(pair.candidate, gone)))
    if new := [metric for metric in pair.after if metric not in pair.before]:
        found.append(LostMetrics(pair.case, "baseline", new, lacking(pair.baseline, new)))
    return found


def _case_change(pair: _Pair) -> CaseChange:
    return CaseChange(
        pair.case,
        [subject.id for subject in pair.baseline],
        [subject.id for subject in pair.candidate],
        {metric: round(pair.after[metric] - pair.before[metric], 10) for metric in pair.shared},
    )


def _untested(metric: str, cases: int, before: float, after: float) -> MetricChange:
    return MetricChange(
        metric=metric,
        cases=cases,
        baseline=before,
        candidate=after,
        change=round(after - before, 10),
        result="too few cases",
    )


def _averaged(pairs: list[_Pair]) -> _Figures:
    rows: dict[str, list[int]] = defaultdict(list)
    for row, pair in enumerate(pairs):
        for metric in pair.shared:
            rows[metric].append(row)
    metrics, columns = [], []
    for metric, own in rows.items():
        before = [pairs[row].before[metric] for row in own]
        after = [pairs[row].after[metric] for row in own]
        metrics.append(_untested(metric, len(own), fmean(before), fmean(after)))
        if len(own) >= FEWEST_CASES:
            columns.append(np.full(len(pairs), np.nan))
            columns[-1][own] = np.subtract(after, before)
    return _Figures(metrics, mean_changes(np.array(columns).T), len(pairs))


def _recomputed(
    pairs: list[_Pair],
    resampler: Callable[[Sequence[Subject]], Callable[[Floats], dict[str, float]]],
) -> _Figures:
    """For figures that are not means, each trial aggregates both of its sides afresh."""
    groups = [side for pair in pairs for side in (pair.baseline, pair.candidate)]
    aggregate = resampler([subject for group in groups for subject in group])
    repeats = np.array([len(group) for group in groups], dtype=int)
    group_of = np.repeat(np.arange(len(groups)), repeats)
    case_of, in_candidate, share = group_of // 2, group_of % 2 == 1, 1 / repeats[group_of]

    def sides(swapped: Swaps) -> tuple[dict[str, float], dict[str, float]]:
        as_candidate = share * (in_candidate ^ swapped[case_of])
        return aggregate(share - as_candidate), aggregate(as_candidate)

    def size(metric: str) -> int:
        """A figure that no subject has, such as a composite, rests on them all."""
        return sum(metric in pair.before or metric in pair.after for pair in pairs) or len(pairs)

    before, after = sides(np.zeros(len(pairs), dtype=bool))
    metrics = [
        _untested(name, size(name), before[name], after[name]) for name in before if name in after
    ]
    names = [each.metric for each in metrics if each.cases >= FEWEST_CASES]

    def changes_under(swaps: Swaps) -> Floats:
        return np.array(
            [
                [new[name] - old[name] if name in old and name in new else 0 for name in names]
                for old, new in map(sides, swaps)
            ]
        )

    return _Figures(metrics, changes_under, len(pairs))


def _tested(figures: _Figures, complete: bool) -> list[MetricChange]:
    if tested := [each for each in figures.metrics if each.cases >= FEWEST_CASES]:
        estimates = sign_flip_test(
            figures.changes_under, figures.cases, [each.cases for each in tested]
        )
        for each, estimate in zip(tested, estimates, strict=True):
            each.interval, each.p_value = (estimate.low, estimate.high), estimate.p_value
            each.result = "worse" if estimate.high < 0 else "no clear change"
            if estimate.low > 0:
                each.result = "better" if complete else "withheld"
    return figures.metrics

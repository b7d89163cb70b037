"""Several models side by side, on the items that all of their runs have graded."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct

from secjudge.bench.model import Interval, Item
from secjudge.bench.results import items_of, summary_of
from secjudge.bench.tally import Floats, Tally
from secjudge.core.errors import InputError
from secjudge.core.output import count_of
from secjudge.runs.comparison import refuse_unlike
from secjudge.runs.model import JudgeInfo, Run
from secjudge.runs.statistics import FEWEST_CASES, LEVEL, Swaps, sign_flip_test

MOST_RUNS = 12  # Every pair is tested, so the time grows with the square.


class Figure(Struct, frozen=True):
    score: float
    interval: Interval


class ModelRow(Struct, kw_only=True):
    model: str
    run: str
    figures: dict[str, Figure]
    """The axes that were measured, and `composite`."""
    left_out: int
    """Its items that another run lacks, or that any run left ungraded."""
    ungraded: int
    cut_off: int
    """Its answers that ended at the token cap."""


class Difference(Struct, kw_only=True):
    """One that the paired test supports."""

    axis: str
    better: str
    worse: str
    difference: float
    interval: Interval
    p_value: float


class ModelTable(Struct, kw_only=True):
    judge: JudgeInfo
    items: int
    """How many all figures rest on."""
    level: float = LEVEL
    stand_ins: dict[str, str]
    """The axes that were not measured by the rubric's own method, and how they were."""
    models: list[ModelRow]
    """The best composite first."""
    differences: list[Difference]


def table_of(runs: Sequence[Run]) -> ModelTable:
    for run in runs[1:]:
        refuse_unlike(runs[0], run)
    graded = [{each.case: each for each in run.subjects if each.scores} for run in runs]
    if not (shared := sorted(set.intersection(*map(set, graded)))):
        raise InputError(
            "The runs have no graded item in common", "Score the models against one gold file."
        )
    summaries = [summary_of(run) for run in runs]
    weights, resampling = summaries[0].composite.weights, summaries[0].bootstrap
    names = _names([each.model or run.id for each, run in zip(summaries, runs, strict=True)], runs)
    items = {
        name: items_of(own[case] for case in shared)
        for name, own in zip(names, graded, strict=True)
    }
    rows = []
    for name, run, own in zip(names, runs, graded, strict=True):
        tally = Tally(items[name], weights)
        intervals = tally.intervals(resampling)
        rows.append(
            ModelRow(
                model=name,
                run=run.id,
                figures={axis: Figure(s, intervals[axis]) for axis, s in tally.scores().items()},
                left_out=len(run.subjects) - len(shared),
                ungraded=len(run.subjects) - len(own),
                cut_off=sum(item.cut_off for item in items[name]),
            )
        )
    axes = summaries[0].axes
    return ModelTable(
        judge=runs[0].judge,
        items=len(shared),
        stand_ins={
            name: axis.method
            for name, axis in axes.items()
            if axis.stand_in and name in rows[0].figures
        },
        models=sorted(rows, key=_composite, reverse=True),
        differences=_differences(rows, items, weights),
    )


def refuse_too_many(count: int) -> None:
    if not 0 < count <= MOST_RUNS:
        raise InputError(
            f"A table takes 1 to {MOST_RUNS} runs, and it was given {count_of(count, 'run')}",
            "Name the runs or results files of 'bench score' to set side by side.",
        )


def _composite(row: ModelRow) -> float:
    return row.figures["composite"].score if "composite" in row.figures else 0


def _names(models: list[str], runs: Sequence[Run]) -> list[str]:
    """Two runs of one model are told apart by their ids."""
    counts = Counter(models)
    names = [
        f"{model} ({run.id})" if counts[model] > 1 else model
        for model, run in zip(models, runs, strict=True)
    ]
    if len(set(names)) < len(names):
        raise InputError("One run is named twice", "Name each run once.")
    return names


def _differences(
    rows: list[ModelRow], items: dict[str, list[Item]], weights: dict[str, float]
) -> list[Difference]:
    """Every pair, axis and direction is in one test, so that its level holds for the table."""
    any_items = items[rows[0].model]
    sizes = Counter(item.task for item in any_items) + Counter(composite=len(any_items))
    sizes["hallucination"] = sum(
        any(item.claims for item in answers) for answers in zip(*items.values(), strict=True)
    )
    pairs = list(combinations(rows, 2))
    tallies = [Tally(items[one.model] + items[other.model], weights) for one, other in pairs]
    tested = [
        (place, axis)
        for place, (one, other) in enumerate(pairs)
        for axis in one.figures
        if axis in other.figures and sizes[axis] >= FEWEST_CASES
    ]
    if not tested:
        return []

    def changes(swapped: Swaps) -> list[float]:
        first = np.concatenate([~swapped, swapped]).astype(float)
        sides = [(tally.scores(first), tally.scores(1 - first)) for tally in tallies]
        return [_gap(*sides[place], axis) for place, axis in tested]

    def changes_under(swaps: Swaps) -> Floats:
        one_way = np.array([changes(swapped) for swapped in swaps])
        return np.hstack([one_way, -one_way])

    estimates = sign_flip_test(changes_under, len(any_items), [sizes[a] for _, a in tested] * 2)
    ways = [(axis, *pairs[place]) for place, axis in tested]
    ways += [(axis, other, one) for axis, one, other in ways]
    found = [
        Difference(
            axis=axis,
            better=better.model,
            worse=worse.model,
            difference=-each.change,
            interval=(-each.high, -each.low),
            p_value=each.p_value,
        )
        for (axis, better, worse), each in zip(ways, estimates, strict=True)
        if each.high < 0
    ]
    return sorted(found, key=lambda each: (each.axis != "composite", each.axis, -each.difference))


def _gap(first: dict[str, float], second: dict[str, float], axis: str) -> float:
    return second[axis] - first[axis] if axis in first and axis in second else 0

"""A paired test of many metrics at once that still works on six cases.

If quality is unchanged, the two sides of a case can be swapped. The test asks how many swaps
give some metric a larger studentised drop than the one seen. Swapping whole cases keeps the
metrics' correlation, so nine metrics cost far less than under Bonferroni, which at six cases
could never fire.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Swaps = NDArray[np.bool_]
ChangesUnder = Callable[[Swaps], Floats]
"""From a row of swapped cases for each trial to a row of metric changes for each trial."""

FEWEST_CASES = 5
LEVEL = 2**-FEWEST_CASES
"""The chance of a false alarm, over all metrics: the lowest that six cases with one tie reach."""
SEED = 0

_TRIALS = 2048
_TRIALS_AT_ONCE = 64
# Scores are coarse, so a few differences are often equal by chance. Their statistic would be
# infinite and hide a real drop in another metric. Each variance therefore counts one imagined
# case that differs by this much, which matters at six cases and fades with more.
_IMAGINED_DIFFERENCE = 0.5
_DECIMALS = 10  # Sums in another order must still tie.


class Estimate(NamedTuple):
    change: float
    low: float
    high: float
    """Below 0 exactly when `p_value` is at most `LEVEL`."""
    p_value: float
    """Of a drop, allowing for every metric tested."""


def mean_changes(differences: Floats) -> ChangesUnder:
    """For metrics that are means. A row is a case, with NaN for a metric that it lacks."""
    shares = np.nan_to_num(differences) / np.count_nonzero(~np.isnan(differences), axis=0)
    return lambda swaps: np.where(swaps, -1.0, 1.0) @ shares


def sign_flip_test(changes_under: ChangesUnder, cases: int, sizes: list[int]) -> list[Estimate]:
    """One estimate for each metric. `sizes` says how many of the cases have each."""
    changes = np.vstack([changes_under(swaps) for swaps in _swaps(cases)]).round(_DECIMALS)
    size = np.array(sizes)
    # For a mean, this is the variance of the differences over their number. Taking it from the
    # trials gives figures such as macro F1 a standard error too.
    variance = np.maximum((changes**2).mean(axis=0) - changes**2 / size, 0)
    errors = np.sqrt(variance + (_IMAGINED_DIFFERENCE / size) ** 2)
    drops = (-changes / errors).round(_DECIMALS)
    largest = np.sort(drops.max(axis=1))[::-1]
    critical = max(largest[int(LEVEL * len(largest))], 0)
    return [
        Estimate(
            change=float(change),
            low=max(float((-drop - critical) * error), -1),
            high=min(float((critical - drop) * error), 1),
            p_value=float(np.mean(largest >= drop)),
        )
        for change, drop, error in zip(changes[0], drops[0], errors[0], strict=True)
    ]


def _swaps(cases: int) -> Iterator[Swaps]:
    """Every way to swap a few cases, or a seeded sample of ways. The first swaps none."""
    if 2**cases <= _TRIALS:
        yield (np.arange(2**cases)[:, None] >> np.arange(cases) & 1).astype(bool)
        return
    random = np.random.default_rng(SEED)
    for start in range(0, _TRIALS, _TRIALS_AT_ONCE):
        swaps = random.integers(2, size=(_TRIALS_AT_ONCE, cases), dtype=bool)
        if start == 0:
            swaps[0] = False
        yield swaps

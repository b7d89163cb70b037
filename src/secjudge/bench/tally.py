"""Scores over many items, as functions of how often each is drawn, so resampling is quick."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import NDArray

from secjudge.bench import rubric
from secjudge.bench.model import Interval, Item, Resampling

Floats = NDArray[np.float64]

_BY_MACRO_F1 = ("malware", "cwe", "capability")
_FEWEST_PARTS = 40
_UNSEEN_ITEMS = 1.7  # With no error seen, a 95% interval then allows a little over 3 in n.
_PSEUDO_ITEMS = 4  # Added to the items of each label, as Agresti and Coull do for a proportion.


def ratio(above: Floats, below: Floats) -> Floats:
    """0/0 is 0."""
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


class Group:
    """The graded items of one task and dataset. `draws` says how often each one counts."""

    def __init__(self, task: str, dataset: str, items: list[Item], places: slice) -> None:
        self.task, self.dataset, self.items = task, dataset, items
        self.places = places
        self._scores = np.array([item.score for item in items], dtype=float)
        numbers: dict[str, int] = defaultdict(lambda: len(numbers))
        rows, cells = [], []
        for row, item in enumerate(items):
            for label in item.gold:
                rows.append(row)
                cells.append(3 * numbers[label] + (label not in item.predicted))
            for label in item.predicted:
                if label not in item.gold:
                    rows.append(row)
                    cells.append(3 * numbers[label] + 2)
        self.labels = list(numbers)
        # Sorted by cell, each cell's count is the sum of one stretch.
        by_cell = np.argsort(cells, kind="stable")
        self._rows = np.array(rows, dtype=np.intp)[by_cell]
        self._cells, self._starts = np.unique(np.array(cells, np.intp)[by_cell], return_index=True)

    def outcomes(self, draws: Floats) -> Floats:
        """Three rows with a column per label: hits, misses and false alarms."""
        counts = np.zeros(3 * len(self.labels))
        counts[self._cells] = np.add.reduceat(draws.take(self._rows), self._starts)
        return counts.reshape(-1, 3).T

    def macro_f1(self, draws: Floats) -> float:
        hits, misses, false_alarms = self.outcomes(draws)
        seen = 2 * hits + misses + false_alarms
        return float(ratio(2 * hits, seen).sum() / np.count_nonzero(seen))

    def score(self, draws: Floats) -> float:
        if self.task in _BY_MACRO_F1:
            return self.macro_f1(draws)
        return float((self._scores * draws).sum() / draws.sum())

    def least_variance(self) -> float:
        """What errors that the sample happens to lack would cost. A rare label's cost most."""
        if self.task not in _BY_MACRO_F1:
            return (_UNSEEN_ITEMS / len(self.items)) ** 2
        hits, misses, _ = self.outcomes(np.ones(len(self.items)))
        support = (hits + misses)[hits + misses > 0]
        return float(((_UNSEEN_ITEMS / (support + _PSEUDO_ITEMS)) ** 2).sum() / len(support) ** 2)


class Tally:
    def __init__(self, items: Sequence[Item], weights: Mapping[str, float]) -> None:
        self._weights, self._size = weights, len(items)
        strata = defaultdict(list)
        for place, item in enumerate(items):
            strata[item.task, item.dataset, item.score is not None].append(place)
        # In this order each dataset is one slice, which a resample can fill without copying.
        order: list[int] = []
        self._strata: list[slice] = []
        self.groups: list[Group] = []
        for (task, dataset, graded), places in sorted(strata.items()):
            self._strata.append(slice(len(order), len(order) + len(places)))
            order += places
            own = [items[place] for place in places]
            # When no answer could be rated, the zeros of the missing ones are no measurement.
            failed = task in rubric.TEXT_TASKS and (task, dataset, False) in strata
            if graded and (not failed or any(item.status == "answered" for item in own)):
                self.groups.append(Group(task, dataset, own, self._strata[-1]))
        self._order, items = np.array(order, dtype=np.intp), [items[place] for place in order]
        claiming = [place for place, item in enumerate(items) if item.claims]
        self._claiming = np.array(claiming, dtype=np.intp)
        self._claims = np.array([items[place].claims for place in claiming])
        self._false = np.array([len(items[place].false_claims) for place in claiming])

    def scores(self, draws: Floats | None = None) -> dict[str, float]:
        """The measured axes and `composite`, with item i counted `draws[i]` times."""
        return self._scores(np.ones(self._size) if draws is None else draws[self._order])

    def _scores(self, draws: Floats) -> dict[str, float]:
        by_dataset = defaultdict(list)
        for group in self.groups:
            if (own := draws[group.places]).any():
                by_dataset[group.task].append(group.score(own))
        scores = {task: fmean(by_dataset[task]) for task in rubric.TASKS if task in by_dataset}
        if claims := (draws[self._claiming] * self._claims).sum():
            false = (draws[self._claiming] * self._false).sum()
            scores["hallucination"] = float(1 - false / claims)
        if (total := rubric.composite(scores, self._weights)) is not None:
            scores["composite"] = total
        return scores

    def intervals(self, resampling: Resampling) -> dict[str, Interval]:
        """Where the mean score lies, over draws of as many items from the same datasets.

        The error comes from the jackknife, which errs on the wide side. A bootstrap is too narrow
        for macro F1, since a resample cannot hold a rare label that the sample lacks.
        """
        random, variances = np.random.default_rng(resampling.seed), self._least_variances()
        share = max(resampling.resamples // max(len(self._strata), 1), _FEWEST_PARTS)
        for stratum in self._strata:
            places = random.permutation(np.arange(stratum.start, stratum.stop))
            without = defaultdict(list)
            for part in np.array_split(places, min(len(places), share)):
                draws = np.ones(self._size)
                draws[part] = 0
                for name, score in self._scores(draws).items():
                    without[name].append(score)
            for name, scores in without.items():
                variances[name] += (len(scores) - 1) * float(np.var(scores))
        z = NormalDist().inv_cdf((1 + resampling.level) / 2)
        halves = {name: z * variance**0.5 for name, variance in variances.items()}
        return {
            name: (max(score - halves[name], 0), min(score + halves[name], 1))
            for name, score in self.scores().items()
        }

    def _least_variances(self) -> dict[str, float]:
        """Ten right answers of ten vary by nothing, yet do not show that a model is perfect."""
        least: dict[str, list[float]] = defaultdict(list)
        for group in self.groups:
            least[group.task].append(group.least_variance())
        if len(self._claiming):
            least["hallucination"].append((_UNSEEN_ITEMS / len(self._claiming)) ** 2)
        variances = {name: sum(own) / len(own) ** 2 for name, own in least.items()}
        if covered := sum(self._weights[name] for name in least):
            variances["composite"] = sum(
                (self._weights[name] / covered) ** 2 * variances[name] for name in least
            )
        return variances

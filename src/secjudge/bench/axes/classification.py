"""The four label tasks: reading each answer, and the figures beside the score."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from statistics import fmean
from unicodedata import normalize

import numpy as np

from secjudge.bench.files import Gold
from secjudge.bench.labels.answer import Answer, final_answer
from secjudge.bench.labels.ids import Attack, Cwe
from secjudge.bench.labels.names import Capability, Malware
from secjudge.bench.labels.normaliser import Labels, Normaliser
from secjudge.bench.labels.phrases import Phrases
from secjudge.bench.labels.tables import name_of, weaknesses
from secjudge.bench.model import ClassRow, Confusion, Item, Status
from secjudge.bench.tally import Group, ratio
from secjudge.core.errors import InputError
from secjudge.core.output import shorten

_NORMALISERS: tuple[type[Normaliser], ...] = (Malware, Cwe, Attack, Capability)
_CONFUSIONS = 20


class Classifier:
    """Give it all the gold first: a dataset's labels are what it looks for in prose."""

    def __init__(self, synonyms: Mapping[str, Mapping[str, str]]) -> None:
        self.normalisers = {kind.task: kind(synonyms.get(kind.task, {})) for kind in _NORMALISERS}
        self._labels: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._phrases = cache(self._phrases_of)
        self._gold = lru_cache(2**14)(self._gold_labels)
        self._read_again = lru_cache(2**14)(self._read)  # Short answers repeat all the time.

    def gold(self, gold: Gold, where: str) -> Labels:
        if not (labels := self._gold(gold.task, gold.answer_text)):
            raise InputError(
                f"{where}: '{shorten(gold.answer_text, 60)}' is not an answer for {gold.task}",
                f"Write it like {self.normalisers[gold.task].example}, or add a synonym.",
            )
        self._labels[gold.task, gold.dataset].update(labels)
        return labels

    def grade(self, item: Item, text: str) -> None:
        normaliser = self.normalisers[item.task]
        labels: Labels = ()
        if text.strip():
            answer = final_answer(text, normaliser.field, normaliser.heading)
            if not answer.marked and "\n" in answer.text:
                phrases = self._phrases(item.task, item.dataset)
                answer = answer.narrowed(partial(normaliser.is_label, phrases=phrases))
            read = self._read_again if len(answer.text) + len(answer.before) < 160 else self._read
            item.status, labels = read(item.task, item.dataset, answer)
        else:
            item.status = "missing"
        item.gold, item.predicted = normaliser.compared(item.gold, labels)
        item.score = float(item.gold == item.predicted)

    def _gold_labels(self, task: str, written: str) -> Labels:
        return tuple(sorted(set(self.normalisers[task].gold(normalize("NFKC", written)))))

    def _phrases_of(self, task: str, dataset: str) -> Phrases:
        return self.normalisers[task].phrases(sorted(self._labels[task, dataset]))

    def _read(self, task: str, dataset: str, answer: Answer) -> tuple[Status, Labels]:
        normaliser, known = self.normalisers[task], self._labels[task, dataset]
        if answer.is_blank and known.isdisjoint(normaliser.gold(answer.head)):
            return "unreadable", ()
        if not (labels := set(normaliser.read(answer, self._phrases(task, dataset)))):
            return "refused" if answer.declines else "unreadable", ()
        if normaliser.negative and normaliser.negative not in known:
            labels.discard(normaliser.negative)
        return "answered", tuple(sorted(labels))


def figures_of(group: Group) -> dict[str, float]:
    items = group.items
    hits, misses, false_alarms = group.outcomes(np.ones(len(items)))
    f1 = ratio(2 * hits, 2 * hits + misses + false_alarms)
    correct = sum(item.score == 1 for item in items)
    answered = sum(item.status == "answered" for item in items)
    figures = {
        "accuracy": correct / len(items),
        "accuracy_answered": correct / answered if answered else 0.0,
        "macro_f1": f1.mean(),
        "macro_f1_gold_labels": f1[hits + misses > 0].mean(),
        "macro_precision": ratio(hits, hits + false_alarms).mean(),
        "macro_recall": ratio(hits, hits + misses).mean(),
        "micro_f1": 2 * hits.sum() / (2 * hits + misses + false_alarms).sum(),
    }
    if group.task == "capability":
        figures["f1_per_item"] = fmean(map(_item_f1, items))
    if group.task == "cwe":
        figures["accuracy_with_parents"] = fmean(map(_matches_or_parent, items))
    return {name: float(value) for name, value in figures.items()}


def classes_of(group: Group) -> list[ClassRow]:
    hits, misses, false_alarms = group.outcomes(np.ones(len(group.items)))
    support, predicted = hits + misses, hits + false_alarms
    columns = (
        support.astype(int),
        predicted.astype(int),
        ratio(hits, predicted),
        ratio(hits, support),
        ratio(2 * hits, support + predicted),
    )
    rows = [
        ClassRow(group.dataset, label, name_of(label), *figures)
        for label, *figures in zip(group.labels, *(each.tolist() for each in columns), strict=True)
    ]
    return sorted(rows, key=lambda row: (-row.support, -row.predicted, row.label))


def confusions_of(groups: Sequence[Group]) -> list[Confusion]:
    """The labels that an answer missed, against those that it gave in their place."""
    counts = Counter(
        (group.dataset, _only_in(item.gold, item.predicted), _only_in(item.predicted, item.gold))
        for group in groups
        for item in group.items
        if item.score == 0 and item.predicted
    )
    commonest = sorted(counts, key=lambda key: (-counts[key], key))[:_CONFUSIONS]
    return [Confusion(*key, counts[key]) for key in commonest]


def _only_in(these: Labels, those: Labels) -> str:
    return ", ".join([label for label in these if label not in those]) or "(nothing)"


def _item_f1(item: Item) -> float:
    return 2 * len(set(item.gold) & set(item.predicted)) / (len(item.gold) + len(item.predicted))


def _matches_or_parent(item: Item) -> bool:
    """Every gold weakness is named, itself or by a direct parent, and nothing else is."""
    if item.score == 1:
        return True
    table, predicted = weaknesses(), set(item.predicted)
    accepted = [{label, *(table[label].parents if label in table else ())} for label in item.gold]
    return all(each & predicted for each in accepted) and predicted <= set().union(*accepted)

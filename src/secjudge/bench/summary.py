"""From scored items to the seven axes and the composite."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from statistics import fmean

import numpy as np

from secjudge.bench import rubric
from secjudge.bench.axes.classification import classes_of, confusions_of, figures_of
from secjudge.bench.axes.encoder import DEFAULT_ENCODER
from secjudge.bench.axes.explanation import NO_ENCODER
from secjudge.bench.model import Axis, Composite, DatasetRow, Item, Resampling
from secjudge.bench.tally import Group, Tally
from secjudge.core.output import count_of
from secjudge.runs.model import JudgeInfo


def summarise(
    items: Sequence[Item],
    weights: dict[str, float],
    resampling: Resampling,
    judge: JudgeInfo,
    encoder: str,
    text_items: int,
) -> tuple[dict[str, Axis], Composite]:
    """`text_items` counts the free-text items whose request did not fail."""
    tally = Tally(items, weights)
    scores, intervals = tally.scores(), tally.intervals(resampling)
    statuses = Counter(map(attrgetter("task", "status"), items))
    axes = {task: _task_axis(task, statuses, tally.groups) for task in rubric.TASKS}
    axes["hallucination"] = _hallucination(items, text_items)
    methods = _methods(judge, encoder)
    for name, axis in axes.items():
        axis.score, axis.interval = scores.get(name), intervals.get(name)
        if axis.score is None:
            why = "no claims" if name == "hallucination" else "ungraded"
            axis.method = f"not measured: {why if axis.items else 'no items'}"
            continue
        axis.method, axis.stand_in = methods[name]
        banded = axis.figures.get("bertscore") if name == "explanation" else axis.score
        axis.band = rubric.band(name, banded)

    covered = round(sum(weights[name] for name in axes if name in scores), 9)
    notes = []
    if missing := [name for name in axes if name not in scores]:
        notes.append(
            f"Partial: without {', '.join(missing)}, it covers {covered:.0%} of the weight "
            "and is renormalised."
        )
    if ungraded := sum(item.score is None for item in items):
        notes.append(f"Partial: it leaves out {count_of(ungraded, 'ungraded item')}.")
    if cut_off := sum(item.cut_off for item in items):
        notes.append(f"The token cap cut off {count_of(cut_off, 'answer')}, scored as written.")
    notes += [
        f"Not the rubric's own method: {name} is {axis.method}."
        for name, axis in axes.items()
        if axis.stand_in
    ]
    return axes, Composite(
        score=scores.get("composite"),
        interval=intervals.get("composite"),
        partial=bool(missing or ungraded),
        weights=weights,
        weight_covered=covered,
        notes=notes,
    )


def _methods(judge: JudgeInfo, encoder: str) -> dict[str, tuple[str, bool]]:
    """How each axis was measured, and whether that is a stand-in for the rubric's way."""
    by_llm = judge.kind == "llm"
    similarity = "alone" if encoder == NO_ENCODER else f"and BERTScore ({encoder})"
    return {
        **dict.fromkeys(("malware", "cwe", "capability"), ("macro F1", False)),
        "attack": ("accuracy", False),
        "behavior": (f"rated by {judge.model}" if by_llm else "keyword fallback", not by_llm),
        "explanation": (f"ROUGE-L {similarity}", encoder != DEFAULT_ENCODER),
        "hallucination": ("1 - false claims / claims", False),
    }


def _task_axis(
    task: str, statuses: Mapping[tuple[str, str], int], every_group: Iterable[Group]
) -> Axis:
    groups = [group for group in every_group if group.task == task]
    counts = {status: count for (own, status), count in sorted(statuses.items()) if own == task}
    axis = Axis(items=sum(counts.values()), counts=counts)
    has_labels = task in rubric.LABEL_TASKS
    axis.datasets = [
        DatasetRow(
            group.dataset,
            len(group.items),
            group.score(np.ones(len(group.items))),
            figures_of(group) if has_labels else _means([i.figures or {} for i in group.items]),
        )
        for group in groups
    ]
    axis.figures = _means([row.figures for row in axis.datasets])
    if has_labels:
        axis.accuracy = axis.figures.get("accuracy")
        axis.classes = [row for group in groups for row in classes_of(group)]
        axis.confusions = confusions_of(groups)
    return axis


def _means(figures: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """An item with no answer has no figures, and counts as 0 in each."""
    names = dict.fromkeys(name for each in figures for name in each)
    return {name: fmean(each.get(name, 0) for each in figures) for name in names}


def _hallucination(items: Sequence[Item], text_items: int) -> Axis:
    if not (claims := sum(item.claims for item in items)):
        return Axis(items=text_items)
    false = [claim for item in items for claim in item.false_claims]
    faults = Counter(fault for claim in false for fault in claim.faults)
    contradicting = sum(
        any("contradicted" in claim.faults for claim in item.false_claims) for item in items
    )
    return Axis(
        items=text_items,
        counts={"claims": claims, "false_claims": len(false)},
        figures={
            "unsupported_rate": faults["unsupported"] / claims,
            "contradiction_rate": contradicting / text_items,
            "out_of_scope_rate": faults["out_of_scope"] / claims,
            "claims_per_item": claims / text_items,
        },
    )

"""Scores arranged for a heat map and for histograms."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from secjudge.cve.model import STAGE_OF_NODE, Stage
from secjudge.runs.model import Subject, mean_scores

_BINS = 10
# In the order of the pipeline's stages, with names that fit above a heat map.
METRIC_TITLES = {
    "CHECKLIST_PROMPT_ALIGNMENT": "Checklist alignment",
    "CHECKLIST_QUALITY": "Checklist quality",
    "AGENT_LOOP_ANSWER_QUALITY": "Answer quality",
    "AGENT_LOOP_REASONING_QUALITY": "Reasoning quality",
    "AGENT_LOOP_TOOL_SELECTION_QUALITY": "Tool selection",
    "AGENT_LOOP_TOOL_CALL_INTEGRITY": "Tool call integrity",
    "SUMMARY_QUALITY": "Summary quality",
    "JUSTIFICATION_QUALITY": "Label reason",
    "INTEL_SCORE_FIDELITY": "Intel score",
}


class Cell(NamedTuple):
    """One job on one metric."""

    score: float | None
    """The mean over its questions; None if it was not graded or any of them met an error."""
    threshold: float = 0
    failed: int = 0
    """How many of its scores are under the threshold."""
    error: bool = False


class Spread(NamedTuple):
    """One metric over the run. Each question's score counts."""

    metric: str
    mean: float | None
    """Of the jobs' means."""
    threshold: float | None
    bins: list[int]
    failed: int
    ungraded: int


def metric_titles(subjects: Sequence[Subject]) -> dict[str, str]:
    """The metrics that the run has, by name."""
    names = dict.fromkeys(
        [each.metric for subject in subjects for each in subject.scores]
        + [each.metric for subject in subjects for each in subject.ungraded]
    )
    known = {name: title for name, title in METRIC_TITLES.items() if name in names}
    return known | {name: name for name in names if name not in known}


def stage_of(metric: str) -> Stage:
    """A metric of a later version stands with the investigation."""
    named = (stage for stage in STAGE_OF_NODE.values() if metric.lower().startswith(stage))
    return next(named, "investigation")


def cells(subject: Subject, metrics: Iterable[str]) -> dict[str, Cell]:
    means, broken = subject.means(), {each.metric for each in subject.errors}
    found = {}
    for metric in metrics:
        if metric not in means:
            found[metric] = Cell(None, error=metric in broken)
        else:
            scores = [each for each in subject.scores if each.metric == metric]
            threshold = scores[0].threshold or 0
            failed = sum(each.value < threshold for each in scores)
            found[metric] = Cell(round(means[metric], 6), threshold, failed)
    return found


def spreads(subjects: Sequence[Subject], metrics: Iterable[str]) -> Iterator[Spread]:
    means = mean_scores(subjects)
    gaps = Counter(each.metric for subject in subjects for each in subject.ungraded)
    for metric in metrics:
        scores = [each for subject in subjects for each in subject.scores if each.metric == metric]
        bins = Counter(min(int(each.value * _BINS), _BINS - 1) for each in scores)
        yield Spread(
            metric,
            means.get(metric),
            scores[0].threshold if scores else None,
            [bins[number] for number in range(_BINS)],
            sum(each.value < (each.threshold or 0) for each in scores),
            gaps[metric],
        )

"""A run: subjects, each with scores and with the metrics that could not be graded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple

from msgspec import Struct

Status = Literal["running", "complete", "incomplete", "interrupted"]


class JudgeInfo(Struct, frozen=True):
    """Who gave the scores. Scores by unlike judges are never compared."""

    kind: str
    model: str | None = None
    rubric_version: str = ""

    def __str__(self) -> str:
        return f"{self.kind}{f' {self.model}' if self.model else ''}, rubric {self.rubric_version}"


class Score(Struct, frozen=True, omit_defaults=True):
    metric: str
    value: float
    """From 0 to 1; higher is better."""
    reason: str = ""
    threshold: float | None = None
    part: int | None = None
    """Which question or turn, from 1, when the subject has the metric more than once."""


class Ungraded(Struct, frozen=True, omit_defaults=True):
    """A metric with no score: the input lacked what it needs, or a judge or service failed."""

    metric: str
    status: Literal["error", "skipped"]
    reason: str
    part: int | None = None


class Subject(Struct, kw_only=True):
    """One graded thing: a job's CVE, a benchmark item or an agent test."""

    id: str
    case: str
    """What was examined. Unlike `id`, it stays the same from run to run."""
    loose_case: str | None = None
    """The `case` that it would have had, had its input lost some detail. None if it did."""
    scores: list[Score] = []
    ungraded: list[Ungraded] = []
    passed: bool | None = None
    met_expectation: bool | None = None
    details: dict[str, Any] = {}
    """The subject as its command writes it to a results file."""

    @property
    def errors(self) -> list[Ungraded]:
        return [entry for entry in self.ungraded if entry.status == "error"]

    def means(self) -> dict[str, float]:
        """Each metric's mean over its parts, unless one failed: the rest would flatter it."""
        failed = {entry.metric for entry in self.errors}
        return _means(
            (each.metric, each.value) for each in self.scores if each.metric not in failed
        )


class Run(Struct, kw_only=True):
    id: str
    name: str = ""
    """What the user called it: its `--name`, which then means the newest, or its file's path."""
    kind: str
    """`cve`, `bench` or `agent`."""
    judge: JudgeInfo
    status: Status = "running"
    created_at: str = ""
    """ISO 8601 in UTC; empty for a run read from a results file."""
    project: str = ""
    """The project that the run was made in; empty for a run read from a results file."""
    details: dict[str, Any] = {}
    """What the kind of run records about the whole."""
    subjects: list[Subject] = []

    @property
    def title(self) -> str:
        return f"{self.name} ({self.id})" if self.name and self.created_at else self.handle

    @property
    def handle(self) -> str:
        """What a command finds it by: its id in the store, or the path of its results file."""
        return self.id if self.created_at else self.name or self.id

    @property
    def state(self) -> str:
        """The status as users are told it. A killed process cannot record that it stopped."""
        return "unfinished" if self.status == "running" else self.status


def mean_scores(subjects: Sequence[Subject]) -> dict[str, float]:
    """Each metric's mean over the subjects that have it."""
    return _means(pair for subject in subjects for pair in subject.means().items())


class RunKind(NamedTuple):
    """What the shared parts need to know about one kind of run."""

    name: str
    recognises: Callable[[dict[str, Any]], bool]
    """Whether the first record of a results file is of this kind."""
    from_results: Callable[[Path, Iterator[dict[str, Any]]], Run]
    aggregate: Callable[[Sequence[Subject]], dict[str, float]] = mean_scores
    """The run's figures. Resampling calls it again, since not every figure is a mean."""
    resampler: Callable[[Sequence[Subject]], Callable[[Any], dict[str, float]]] | None = None
    """A quicker `aggregate`: it reads the subjects once, then takes how often each is drawn."""


def _means(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for metric, value in pairs:
        values.setdefault(metric, []).append(value)
    return {metric: fmean(each) for metric, each in values.items()}

"""How runs of `grade` went over time."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, get_args

from msgspec import Struct

from secjudge.cve.labels import status_of
from secjudge.cve.model import Cause
from secjudge.cve.results import from_subject
from secjudge.runs.model import JudgeInfo, Run, Subject
from secjudge.runs.pairing import group_by_case

_FEWEST_FLIPS = 2  # One change may be a fix. A second is a verdict that does not hold still.


class Cost(Struct):
    calls: int = 0
    saved: int = 0
    """Calls that a stored answer made unnecessary."""
    tokens: int | None = 0
    """None when the server reported no counts."""


class Point(Struct, kw_only=True):
    """One run."""

    run: str
    name: str
    created_at: str
    status: str
    judge: JudgeInfo
    series: int = 1
    """Only points of one series are joined. An unlike judge or rubric starts the next."""
    verdicts: int
    supported_share: float
    supported: dict[str, int]
    """By basis. `no basis` is from a version that did not ask for proof."""
    holds: dict[str, int]
    """By cause. `hold` is from a version that recorded none."""
    unverifiable: int
    metrics: dict[str, float]
    cost: Cost | None
    """None for a results file of an LLM judge, which does not record it."""
    cases: int = 0
    cases_added: int = 0
    """Since the run before."""
    cases_removed: int = 0

    @property
    def cases_changed(self) -> bool:
        return bool(self.cases_added or self.cases_removed)


class Flipping(Struct):
    case: str
    flips: int
    statuses: list[list[str]]
    """For each run, those that its jobs gave: none if it lacks the case."""


class Trend(Struct):
    runs: list[Point]
    flipping: list[Flipping]


class _Verdict(Struct):
    case: str
    loose_case: str | None
    status: str


class _Read(NamedTuple):
    point: Point
    verdicts: list[_Verdict]


def trend_of(runs: Iterable[tuple[Run, Iterable[Subject]]]) -> Trend:
    """Oldest first, and none empty. Each run's subjects are read once and not kept."""
    read = [_read(run, subjects) for run, subjects in runs]
    points = [each.point for each in read]
    keys = {(each.case, each.loose_case): each for run in read for each in run.verdicts}
    grouped = [group_by_case(each.verdicts, list(keys.values())) for each in read]
    present = [each.cases.keys() | each.maybe_present for each in grouped]
    for point, cases in zip(points, present, strict=True):
        point.cases = len(cases)
    for (before, old), (point, new) in pairwise(zip(points, present, strict=True)):
        point.series = before.series + (point.judge != before.judge)
        point.cases_added, point.cases_removed = len(new - old), len(old - new)

    flipping = []
    for case in sorted(set().union(*present)):
        statuses = [sorted({job.status for job in run.cases.get(case, ())}) for run in grouped]
        flips = sum(old != new for old, new in pairwise(filter(None, statuses)))
        if flips >= _FEWEST_FLIPS:
            flipping.append(Flipping(case, flips, statuses))
    return Trend(points, sorted(flipping, key=lambda each: -each.flips))


def _read(run: Run, subjects: Iterable[Subject]) -> _Read:
    verdicts, scores = [], defaultdict(list)
    supported: Counter[str] = Counter()
    holds = Counter[str](dict.fromkeys(get_args(Cause), 0))
    for subject in subjects:
        result = from_subject(subject)
        decision, verdict = result.decision, result.verdict
        status = verdict.status or status_of(verdict.label)
        verdicts.append(_Verdict(subject.case, subject.loose_case, status))
        if decision.status == "supported":
            supported[decision.basis or "no basis"] += 1
        elif decision.status == "hold":
            holds[decision.cause or "hold"] += 1
        for metric, mean in subject.means().items():
            scores[metric].append(mean)
    point = Point(
        run=run.id,
        name=run.name,
        created_at=run.created_at,
        status=run.state,
        judge=run.judge,
        verdicts=len(verdicts),
        supported_share=supported.total() / len(verdicts),
        supported=dict(supported),
        holds=dict(holds),
        unverifiable=len(verdicts) - supported.total() - holds.total(),
        metrics={metric: fmean(own) for metric, own in scores.items()},
        cost=_cost(run),
    )
    return _Read(point, verdicts)


def _cost(run: Run) -> Cost | None:
    if not (usage := run.details.get("usage")):
        return None if run.judge.kind == "llm" else Cost()
    counts = (usage["prompt_tokens"], usage["completion_tokens"])
    unknown = usage["calls"] and counts == (None, None)
    return Cost(usage["calls"], usage["saved"], None if unknown else sum(filter(None, counts)))

"""A trend, as tables and as the shapes of its charts."""

from collections.abc import Iterator, Sequence
from itertools import compress, groupby, pairwise
from typing import Any, NamedTuple

import msgspec

from secjudge.core.output import count_of
from secjudge.cve.trend import Cost, Point, Trend
from secjudge.cve.view import words
from secjudge.cve.view.scores import METRIC_TITLES
from secjudge.report.view import (
    SUMMARY_VERSION,
    Heading,
    Sheet,
    Table,
    TestCase,
    View,
    brief,
    figure,
)

_RUNS_ACROSS = 8


class Dot(NamedTuple):
    x: float
    y: float
    """Both are shares of the chart, from its top left corner."""
    point: Point
    text: str


class Chart(NamedTuple):
    title: str
    top: str
    """The value at its upper edge. The lower is 0."""
    dots: list[Dot]
    lines: list[tuple[Dot, Dot]]


class TrendView(View):
    template = "trend.html"
    assets = ("trend.css",)
    brief, claim = staticmethod(brief), staticmethod(words.claim)

    def __init__(self, trend: Trend) -> None:
        self.trend, self.points = trend, trend.runs
        names = dict.fromkeys(name for point in self.points for name in point.metrics)
        known = {name: title for name, title in METRIC_TITLES.items() if name in names}
        self.metrics = known | {name: name for name in names if name not in known}
        self.standings = [
            name
            for name in words.STANDINGS
            if any(self.counts(point).get(name) for point in self.points)
        ]

    @property
    def about(self) -> str:
        judges = dict.fromkeys(str(point.judge) for point in self.points)
        return (
            f"Runs 1 to {len(self.points)}, from {self.name(self.points[0])} to "
            f"{self.name(self.points[-1])}. Judge{'s' * (len(judges) > 1)}: {'; '.join(judges)}."
        )

    @staticmethod
    def name(point: Point) -> str:
        return point.name or point.run

    @staticmethod
    def counts(point: Point) -> dict[str, int]:
        return point.supported | point.holds | {"unverifiable": point.unverifiable}

    def heading(self) -> Heading:
        last = self.points[-1]
        text = f"{last.supported_share:.0%} of verdicts are supported in the last run"
        if len(self.points) > 1 and not self.marks(len(self.points) - 1):
            before = self.points[-2]
            if before.status == "complete" and before.supported_share != last.supported_share:
                way = "up" if last.supported_share > before.supported_share else "down"
                text += f", {way} from {before.supported_share:.0%}"
        notes = []
        if flipping := len(self.trend.flipping):
            notes.append(f"The verdict keeps flipping in {count_of(flipping, 'case')}.")
        if last.series > 1:
            notes.append("The judge or rubric changed. Scores across a change cannot be compared.")
        if any(point.cases_changed for point in self.points):
            notes.append("The set of cases changed, which moves the figures by itself.")
        if any(words.NO_BASIS in point.supported for point in self.points):
            notes.append("No basis: an earlier version supported these without asking for proof.")
        return Heading(text, "warn" if notes or last.status != "complete" else "plain", notes)

    def marks(self, index: int) -> list[str]:
        """Why a run's figures cannot simply be set beside those of the run before."""
        point, marks = self.points[index], []
        if index and point.series != self.points[index - 1].series:
            marks.append("other judge or rubric")
        if point.cases_changed:
            marks.append(f"cases changed: +{point.cases_added:,} -{point.cases_removed:,}")
        return marks + [point.status] * (point.status != "complete")

    def tables(self) -> list[Table]:
        flipping = [
            [brief(each.case), str(each.flips), self._history(each.statuses)]
            for each in self.trend.flipping
        ]
        return [
            self.runs_table(),
            *self.metric_tables(_RUNS_ACROSS),
            Table("Verdicts that keep flipping", ("Case", ">Flips", "Run by run"), flipping),
        ]

    def runs_table(self) -> Table:
        """A column that would say nothing of any run is left out."""
        is_free = all(point.judge.kind == "rules" for point in self.points)
        rows = [
            [
                *(f"{index + 1}. {self.name(point)}", point.created_at[:10] if point.name else ""),
                f"{point.supported_share:.0%} of {point.verdicts:,}",
                ", ".join(
                    f"{count:,} {'held' if name == 'hold' else name}"
                    for name in self.standings
                    if (count := self.counts(point).get(name))
                ),
                *("" if is_free else _cost(point.cost), "; ".join(self.marks(index))),
            ]
            for index, point in enumerate(self.points)
        ]
        columns = ("Run", "Date", ">Supported", "Decisions", "Judge's cost", "Note")
        used = [any(cells) for cells in zip(*rows, strict=True)]
        return Table("Runs", [*compress(columns, used)], [[*compress(row, used)] for row in rows])

    def metric_tables(self, across: int) -> Iterator[Table]:
        """Unlike judges never share a table."""
        for _, group in groupby(enumerate(self.points, 1), lambda each: each[1].series):
            series = list(group)
            for start in range(0, len(series), across):
                part = dict(series[start : start + across])
                rows = [
                    [title, *(figure(each.metrics.get(name), 2, "n/a") for each in part.values())]
                    for name, title in self.metrics.items()
                    if any(name in each.metrics for each in part.values())
                ]
                columns = ("Metric", *(f">Run {number}" for number in part))
                first, last = min(part), max(part)
                runs = f"runs {first} to {last}" if last > first else f"run {first}"
                yield Table(f"Mean scores of {runs}", columns, rows)

    def x(self, index: float) -> float:
        return (index + 0.5) / len(self.points)

    def stack(self, point: Point) -> Iterator[tuple[str, int, float, float]]:
        """Each decision's count, and the top and height of its part of the run's bar."""
        below = 0
        for name in self.standings:
            if count := self.counts(point).get(name):
                below += count
                yield name, count, 1 - below / point.verdicts, count / point.verdicts

    def share_chart(self) -> Chart:
        shares = [point.supported_share for point in self.points]
        return self._chart("Supported share", shares, 1, "{:.0%}")

    def charts(self) -> Iterator[Chart]:
        for name, title in self.metrics.items():
            yield self._chart(title, [each.metrics.get(name) for each in self.points], 1, "{:.2f}")
        for field in ("calls", "tokens"):
            values = [getattr(point.cost, field, None) for point in self.points]
            if most := max(value or 0 for value in values):
                yield self._chart(f"Judge's {field}", values, most, "{:,}")

    def _chart(self, title: str, values: Sequence[float | None], most: float, form: str) -> Chart:
        dots = [
            None if value is None else Dot(self.x(n), 1 - value / most, point, form.format(value))
            for n, (point, value) in enumerate(zip(self.points, values, strict=True))
        ]
        lines = [
            (left, right)
            for left, right in pairwise(dots)
            if left and right and left.point.series == right.point.series
        ]
        return Chart(title, form.format(most), [dot for dot in dots if dot], lines)

    def test_cases(self) -> Iterator[TestCase]:
        for point in self.points:
            yield TestCase(
                "runs", self.name(point), output=f"{point.supported_share:.0%} supported"
            )
        for each in self.trend.flipping:
            yield TestCase("flipping", each.case, output=self._history(each.statuses))

    def sheet(self) -> Sheet:
        rows = (
            (point.run, point.name, point.series, str(point.judge), name, value)
            for point in self.points
            for name, value in {
                "verdicts": point.verdicts,
                "cases_added": point.cases_added,
                "cases_removed": point.cases_removed,
                "supported_share": point.supported_share,
                **self.counts(point),
                **point.metrics,
                **(msgspec.structs.asdict(point.cost) if point.cost else {}),
            }.items()
        )
        return ("run", "name", "series", "judge", "figure", "value"), rows

    def summary(self) -> dict[str, Any]:
        text, _, notes = self.heading()
        fields = msgspec.structs.asdict(self.trend)
        return {"schema_version": SUMMARY_VERSION, "headline": text, "notes": notes, **fields}

    @staticmethod
    def _history(statuses: list[list[str]]) -> str:
        said = ("mixed" if each[1:] else words.claim(each[0]) for each in statuses if each)
        runs = ((text, len(list(same))) for text, same in groupby(said))
        return " → ".join(text + f" ×{count}" * (count > 1) for text, count in runs)


def _cost(cost: Cost | None) -> str:
    if cost is None:
        return "not recorded"
    parts = [count_of(cost.calls, "call")]
    parts += [count_of(cost.tokens, "token")] if cost.tokens else []
    parts += [f"{cost.saved:,} saved"] if cost.saved else []
    return ", ".join(parts)

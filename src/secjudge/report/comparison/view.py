"""A candidate run against its baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from secjudge.core.output import count_of
from secjudge.report.view import Heading, Sheet, Table, TestCase, View, brief
from secjudge.runs.comparison import Comparison, MetricChange
from secjudge.runs.statistics import FEWEST_CASES


class ComparisonView(View):
    template = "comparison.html"
    metric_titles: Mapping[str, str] = {}

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    @property
    def about(self) -> str:
        each = self.comparison
        paired = count_of(len(each.cases), "paired case")
        baseline, candidate = each.names[0] or each.baseline, each.names[1] or each.candidate
        return f"Baseline {baseline}, candidate {candidate}: {paired}. Judge: {each.judge}."

    def title(self, metric: str) -> str:
        return self.metric_titles.get(metric, metric)

    @staticmethod
    def signed(change: float) -> str:
        """A change too small for three decimals still shows its sign."""
        return f"{change:+.3f}" if round(change, 8) else "0.000"

    def span(self, metric: MetricChange) -> str:
        return " to ".join(map(self.signed, metric.interval or ()))

    @property
    def reach(self) -> float:
        """How far from 0 a chart of the changes must go."""
        metrics = self.comparison.metrics
        return max(
            [0.1, *(abs(end) for each in metrics for end in each.interval or (each.change,))]
        )

    @property
    def lack(self) -> str:
        """What makes the comparison incomplete, in a few words."""
        return "finish both runs, then compare again"

    def faults(self) -> list[str]:
        """What fails the comparison."""
        each = self.comparison
        counts = (
            (len(each.drops), "significant drop"),
            (len(each.lost_expectations), "lost expectation"),
            (len(each.vanished), "vanished case"),
        )
        return [count_of(count, noun) for count, noun in counts if count]

    def heading(self) -> Heading:
        each, faults = self.comparison, ", ".join(self.faults())
        gaps = (
            (
                len({lost.case for lost in each.lost_metrics}),
                "case",
                "had metrics on one side only",
            ),
            (
                len(each.unchecked_expectations),
                "expectation",
                "that the baseline met went unchecked",
            ),
            (len(each.unplaced), "job", "with no trace fitted several cases and stayed unpaired"),
        )
        notes = each.errors + [
            f"{count_of(count, noun)} {what}." for count, noun, what in gaps if count
        ]
        if each.outcome == "incomplete":
            so_far = [f"In what was graded: {faults}."] if faults else []
            return Heading(f"Incomplete: {self.lack}", "warn", notes + so_far)
        if each.outcome == "failed":
            return Heading(f"Do not merge: {faults}", "bad", notes)
        if not each.tested_any:
            most = max((metric.cases for metric in each.metrics), default=0)
            needs = (
                f"The test is inconclusive below {FEWEST_CASES} paired cases, and it has {most}."
            )
            return Heading("Inconclusive: too few cases to test", "warn", [needs, *notes])
        if each.outcome == "inconclusive":
            if losses := ", ".join(map(self.title, each.untested_losses)):
                notes.insert(0, f"Lower or missing, with too few cases to test: {losses}.")
            return Heading("Inconclusive: part of the change could not be tested", "warn", notes)
        return Heading("Passed: no significant drop", "warn" if notes else "good", notes)

    @property
    def method(self) -> str:
        level = self.comparison.level
        return (
            f"Intervals are {1 - 2 * level:.0%} for all metrics together. If quality is "
            f"unchanged, at most {level:.1%} of comparisons show a drop."
        )

    def tables(self) -> list[Table]:
        rows = [
            [
                *(self.title(each.metric), str(each.cases)),
                *(f"{each.baseline:.3f}", f"{each.candidate:.3f}"),
                *(self.signed(each.change), self.span(each)),
                "" if each.result == "no clear change" else each.result,
            ]
            for each in self.comparison.metrics
        ]
        columns = ("Metric", ">Cases", ">Before", ">After", ">Change", ">Interval", "Result")
        note = f"A blank result is no clear change. {self.method}"
        is_quiet = all(each.result not in ("worse", "better") for each in self.comparison.metrics)
        return [Table("Metrics", columns, rows, note, folded=is_quiet), *self.details()]

    def falls(self) -> list[tuple[float, str, str]]:
        """Each change, case and metric, with the largest fall first."""
        return sorted(
            (change, case.case, metric)
            for case in self.comparison.cases
            for metric, change in case.changes.items()
            if change < 0
        )

    def details(self) -> list[Table]:
        each = self.comparison
        listed = (
            ("met its expectation and now misses it", each.lost_expectations),
            ("vanished: the candidate does not have it", each.vanished),
            ("met its expectation; the candidate has none for it", each.unchecked_expectations),
            ("could be one of several cases", each.unplaced),
            ("new in the candidate", each.added),
        )
        alike = defaultdict(list)
        for gap in each.lost_metrics:
            alike[gap.side, count_of(len(gap.metrics), "metric"), gap.reason].append(gap.case)
        lost = [
            [brief(first) + f" and {len(rest):,} more" * bool(rest), *gap]
            for gap, (first, *rest) in alike.items()
        ]
        return [
            Table(
                "Cases to look at",
                ("Case", "What happened"),
                [[brief(case), what] for what, cases in listed for case in cases],
            ),
            Table("Left out", ("Case", "Side", "Lacks", "Why"), lost),
            Table(
                "Largest falls",
                ("Case", "Metric", ">Change"),
                [
                    [brief(case), self.title(metric), self.signed(change)]
                    for change, case, metric in self.falls()
                ],
                folded=True,
            ),
        ]

    def test_cases(self) -> Iterator[TestCase]:
        each = self.comparison
        yield TestCase("runs", "complete", "error" if each.errors else None, " ".join(each.errors))
        if each.outcome == "inconclusive":
            text, _, notes = self.heading()
            yield TestCase("runs", "conclusive", "skipped", " ".join([f"{text}.", *notes]))
        for metric in each.metrics:
            if metric.interval is None:
                yield TestCase("metrics", metric.metric, "skipped", "Too few cases to test.")
            else:
                change = f"It changed by {self.signed(metric.change)} ({self.span(metric)})."
                yield TestCase(
                    "metrics",
                    metric.metric,
                    "failure" if metric.result == "worse" else None,
                    change,
                )
        for case in each.lost_expectations:
            yield TestCase("cases", case, "failure", "It met its expectation and now misses it.")
        for case in each.vanished:
            yield TestCase("cases", case, "failure", "The candidate does not have it.")

    def sheet(self) -> Sheet:
        each = self.comparison
        columns = (
            "metric",
            "cases",
            "baseline",
            "candidate",
            "change",
            "low",
            "high",
            "p_value",
            "result",
            "case",
        )
        rows: list[tuple[Any, ...]] = [
            (
                *(one.metric, one.cases, one.baseline, one.candidate, one.change),
                *(one.interval or (None, None)),
                *(one.p_value, one.result, None),
            )
            for one in each.metrics
        ]
        blank = (None,) * columns.index("result")
        rows += [(*blank, result, case) for result, case in self.case_results()]
        rows += [(*blank, f"incomplete: {error}", None) for error in each.errors]
        return columns, rows

    def case_results(self) -> Iterator[tuple[str, str]]:
        """What happened to single cases, for the sheet."""
        yield from (("lost expectation", case) for case in self.comparison.lost_expectations)
        yield from (("vanished", case) for case in self.comparison.vanished)

    def summary(self) -> dict[str, Any]:
        heading = self.heading()
        return {
            "headline": heading.text,
            "notes": heading.notes,
            **msgspec.structs.asdict(self.comparison),
        }

"""A model's scores on the RE-Bench axes."""

from collections.abc import Iterator
from typing import Any

import msgspec

from secjudge.bench.model import Interval
from secjudge.bench.results import items_of, summary_of
from secjudge.core.errors import InputError
from secjudge.report.view import (
    Heading,
    Sheet,
    Table,
    TestCase,
    View,
    figure,
    incompleteness,
    run_summary,
    unfinished_cases,
)
from secjudge.runs.model import Run

_DECIMALS = 3


class BenchView(View):
    template = "bench.html"

    def __init__(self, run: Run) -> None:
        self.run, self.scored, self.items = run, summary_of(run), items_of(run.subjects)

    @staticmethod
    def span(interval: Interval | None) -> str:
        return " to ".join(figure(end, _DECIMALS) for end in interval or ())

    def heading(self) -> Heading:
        composite, model = self.scored.composite, self.scored.model
        score = figure(composite.score, _DECIMALS, "not measured")
        text = f"{'Partial composite' if composite.partial else 'Composite'} {score}"
        notes = incompleteness(self.run) + composite.notes
        return Heading(
            text + (f" for {model}" if model else ""), "warn" if notes else "plain", notes
        )

    def tables(self) -> list[Table]:
        weights, level = self.scored.composite.weights, self.scored.bootstrap.level
        axes = [
            [
                name,
                figure(axis.score, _DECIMALS, "not measured"),
                self.span(axis.interval),
                f"{weights.get(name, 0):g}",
                f"{axis.items:,}",
                axis.band or "",
                axis.method,
            ]
            for name, axis in self.scored.axes.items()
        ]
        columns = (
            "Axis",
            ">Score",
            f">{level:.0%} interval",
            ">Weight",
            ">Items",
            "Band",
            "Method",
        )
        return [Table("Axes", columns, axes), *self.details()]

    def details(self) -> list[Table]:
        axes = self.scored.axes.items()
        classes = [
            [
                name,
                row.dataset,
                f"{row.label} {row.name}".strip(),
                str(row.support),
                str(row.predicted),
            ]
            + [figure(value, _DECIMALS) for value in (row.precision, row.recall, row.f1)]
            for name, row in sorted(
                ((name, row) for name, axis in axes for row in axis.classes),
                key=lambda each: -each[1].support,
            )
        ]
        confusions = [
            [name, row.dataset, row.gold, row.predicted, str(row.count)]
            for name, row in sorted(
                ((name, row) for name, axis in axes for row in axis.confusions),
                key=lambda each: -each[1].count,
            )
        ]
        false_claims = [
            [item.id, claim.claim, ", ".join(claim.faults), claim.quote]
            for item in self.items
            for claim in item.false_claims
        ]
        datasets = [
            [name, row.dataset, f"{row.items:,}", figure(row.score, _DECIMALS)]
            for name, axis in axes
            if len(axis.datasets) > 1
            for row in axis.datasets
        ]
        figures = [
            [
                name,
                ", ".join(f"{what} {count:,}" for what, count in axis.counts.items() if count),
                ", ".join(f"{what} {value:.3f}" for what, value in axis.figures.items()),
            ]
            for name, axis in axes
            if axis.counts or axis.figures
        ]
        return [
            Table(
                "Commonest confusions",
                ("Axis", "Dataset", "Gold", "Predicted", ">Count"),
                confusions,
            ),
            Table(
                "Per class",
                (
                    "Axis",
                    "Dataset",
                    "Class",
                    ">Support",
                    ">Predicted",
                    ">Precision",
                    ">Recall",
                    ">F1",
                ),
                classes,
            ),
            Table("Per dataset", ("Axis", "Dataset", ">Items", ">Score"), datasets),
            Table("False claims", ("Item", "Claim", "Why", "In the answer"), false_claims),
            Table("Secondary figures", ("Axis", "Counts", "Figures"), figures),
            Table(
                "How the rubric is read", ("Point", "Reading"), list(self.scored.readings.items())
            ),
        ]

    def test_cases(self) -> Iterator[TestCase]:
        yield from unfinished_cases(self.run)
        for item, subject in zip(self.items, self.run.subjects, strict=True):
            if item.score is None:
                yield TestCase(item.task, item.id, "error", item.reason)
            elif subject.passed is False or item.status != "answered":
                given = ", ".join(item.predicted) or item.status
                wanted = f"Expected {', '.join(item.gold)}; got " if item.gold else "The answer is "
                yield TestCase(
                    item.task, item.id, "failure", f"{wanted}{given}. {item.reason}".strip()
                )
            else:
                yield TestCase(item.task, item.id)

    def sheet(self) -> Sheet:
        columns = (
            "id",
            "task",
            "dataset",
            "status",
            "score",
            "gold",
            "predicted",
            "reason",
            "false_claims",
        )
        return columns, (
            (
                *(item.id, item.task, item.dataset, item.status, item.score),
                *("; ".join(item.gold), "; ".join(item.predicted), item.reason),
                "; ".join(each.claim for each in item.false_claims),
            )
            for item in self.items
        )

    def summary(self) -> dict[str, Any]:
        scores = {name: axis.score for name, axis in self.scored.axes.items()}
        scores["composite"] = self.scored.composite.score
        measured = {name: score for name, score in scores.items() if score is not None}
        return run_summary(self.run, self.heading(), measured) | {
            "bench": msgspec.structs.replace(self.scored, spot_check=[])
        }


def spot_check_sheet(run: Run) -> Sheet:
    """The seeded sample of free-text answers. It has no scores, which would sway its reader."""
    if run.kind != "bench" or not run.subjects or not (sample := summary_of(run).spot_check):
        raise InputError(
            f"Run {run.id} has no spot-check sample",
            "Name a bench run with free-text answers. For a CVE run, use 'calibrate --sheet'.",
        )
    columns = ("id", "task", "input", "reference", "prediction", "correct", "notes")
    return columns, (
        (each.id, each.task, each.input, each.reference, each.prediction, "", "") for each in sample
    )


VIEW = BenchView

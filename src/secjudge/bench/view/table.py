"""Several models side by side."""

from collections.abc import Iterator
from typing import Any

import msgspec

from secjudge.bench import rubric
from secjudge.bench.table import ModelRow, ModelTable
from secjudge.core.output import count_of
from secjudge.report.view import SUMMARY_VERSION, Heading, Sheet, Table, TestCase, View

BEHIND = "▼"


class ModelTableView(View):
    template = "models.html"
    assets = ("models.css",)

    def __init__(self, table: ModelTable) -> None:
        self.table, self.models = table, table.models
        self.axes = ["composite", *rubric.WEIGHTS]
        self._beaten = {(each.axis, each.better, each.worse) for each in table.differences}

    @property
    def about(self) -> str:
        models, items = count_of(len(self.models), "model"), count_of(self.table.items, "item")
        return f"Runs of {models}, on {items}. Judge: {self.table.judge}."

    @property
    def method(self) -> str:
        return (
            f"Higher is better, and each score has its own 95% interval. {BEHIND} marks one that "
            "a paired test puts below the best on its axis. If the models were equally good, "
            f"about {self.table.level:.0%} of tables would show any difference."
        )

    def heading(self) -> Heading:
        first, *others = self.models
        level = [row.model for row in others if not self.is_behind(row, "composite")]
        if not others:
            text = f"{first.model} is the only model"
        elif level:
            text = f"No clear leader: {first.model} is not shown to beat {', '.join(level)}"
        else:
            text = f"{first.model} leads on the composite"
        notes = []
        if ungraded := [row.model for row in self.models if row.ungraded]:
            notes.append(f"Incomplete: a failure left items of {', '.join(ungraded)} ungraded.")
        if left := [f"{row.left_out:,} of {row.model}" for row in self.models if row.left_out]:
            notes.append(
                f"The runs differ in their items, so all are scored on the {self.table.items:,} "
                f"that they share. Left out: {', '.join(left)}."
            )
        for row in self.models:
            if row.cut_off:
                answers = count_of(row.cut_off, "answer")
                notes.append(f"The token cap cut off {answers} of {row.model}, scored as written.")
            if missing := [axis for axis in rubric.WEIGHTS if axis not in row.figures]:
                alike = all(each.figures.keys() == row.figures.keys() for each in self.models)
                whose = "The composite" if alike else f"The composite of {row.model}"
                notes.append(f"{whose} is partial: it lacks {', '.join(missing)}.")
        notes += [
            f"The {axis} axis uses a stand-in for the rubric's own method: {method}."
            for axis, method in self.table.stand_ins.items()
        ]
        return Heading(text, "warn" if ungraded or left else "plain", list(dict.fromkeys(notes)))

    def is_behind(self, row: ModelRow, axis: str) -> bool:
        """Whether the test puts it below a model with the best score on that axis."""
        scores = {each.model: each.figures[axis].score for each in self.measured(axis)}
        best = (model for model, score in scores.items() if score == max(scores.values()))
        return any((axis, model, row.model) in self._beaten for model in best)

    def measured(self, axis: str) -> list[ModelRow]:
        return [row for row in self.models if axis in row.figures]

    def score(self, row: ModelRow, axis: str) -> str:
        return f"{row.figures[axis].score:.3f}{BEHIND * self.is_behind(row, axis)}"

    @staticmethod
    def span(row: ModelRow, axis: str) -> str:
        return "{:.2f}–{:.2f}".format(*row.figures[axis].interval)

    def tables(self) -> list[Table]:
        rows = [
            [axis]
            + [
                f"{self.score(row, axis)} ({self.span(row, axis)})"
                if axis in row.figures
                else "not measured"
                for row in self.models
            ]
            for axis in self.axes
        ]
        # A heading that starts with `>` would lose that character to the alignment.
        columns = ("Axis", *(f" {row.model}" for row in self.models))
        return [Table("Scores", columns, rows, self.method), self.differences()]

    def differences(self) -> Table:
        rows = [
            [
                *(each.axis, f"{each.better} beats {each.worse}", f"{each.difference:.3f}"),
                "{:.3f} to {:.3f}".format(*each.interval),
            ]
            for each in self.table.differences
        ]
        columns = ("Axis", "Models", ">By", ">Interval")
        return Table("Differences that the test supports", columns, rows, folded=True)

    def test_cases(self) -> Iterator[TestCase]:
        for row in self.models:
            fault = f"A failure left {count_of(row.ungraded, 'item')} ungraded."
            yield TestCase(row.model, "complete", "error" if row.ungraded else None, fault)
            for axis in row.figures:
                yield TestCase(row.model, axis, output=self.score(row, axis))

    def sheet(self) -> Sheet:
        return ("model", "run", "axis", "score", "low", "high", "behind_best", "items"), (
            (
                *(row.model, row.run, axis, figure.score, *figure.interval),
                *(self.is_behind(row, axis), self.table.items),
            )
            for row in self.models
            for axis, figure in row.figures.items()
        )

    def summary(self) -> dict[str, Any]:
        text, _, notes = self.heading()
        fields = msgspec.structs.asdict(self.table)
        return {"schema_version": SUMMARY_VERSION, "headline": text, "notes": notes, **fields}

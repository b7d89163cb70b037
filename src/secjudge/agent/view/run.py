"""The results of an agent's tests."""

from collections.abc import Iterator
from typing import Any

import msgspec

from secjudge.agent.results import AgentResult, skipped_notes
from secjudge.core.output import count_of, shorten
from secjudge.report.view import (
    Heading,
    Sheet,
    Table,
    TestCase,
    Tone,
    View,
    anchor,
    figure,
    incompleteness,
    run_summary,
    unfinished_cases,
    ungraded_text,
)
from secjudge.runs.model import Run, mean_scores


class AgentView(View):
    template = "agent.html"

    def __init__(self, run: Run) -> None:
        self.run = run
        self.results = msgspec.convert([each.details for each in run.subjects], list[AgentResult])
        self.worst_first = sorted(
            self.results, key=lambda each: (self.outcome(each) == "passed", each.score or 0)
        )

    @staticmethod
    def outcome(result: AgentResult) -> str:
        if result.error:
            return "error"
        return "passed" if result.passed else "failed"

    @staticmethod
    def why(result: AgentResult) -> str:
        failures = " ".join(f"{each.name}: {each.reason}" for each in result.failures)
        return " ".join(filter(None, [result.error, failures]))

    @staticmethod
    def anchor(result: AgentResult) -> str:
        return anchor("test", result.name)

    def heading(self) -> Heading:
        outcomes = [self.outcome(each) for each in self.results]
        calls = [f"{each.name}: {each.forbidden}" for each in self.results if each.forbidden]
        notes = ([shorten(" ".join(calls), 500)] if calls else []) + incompleteness(self.run)
        if changed := sum(each.status not in (None, "passed") for each in self.results):
            notes.append(f"{count_of(changed, 'test')} changed from the baseline.")
        notes += skipped_notes(self.results)
        tone: Tone = "bad" if calls or "failed" in outcomes else "warn" if notes else "good"
        return Heading(
            f"{outcomes.count('passed'):,} of {count_of(len(outcomes), 'test')} passed", tone, notes
        )

    def tables(self) -> list[Table]:
        rows = [
            [
                each.name,
                self.outcome(each),
                figure(each.score, 1),
                each.status or "",
                self.why(each),
            ]
            for each in self.worst_first
        ]
        return [Table("Tests", ("Test", "Result", ">Score", "Against baseline", "Why"), rows)]

    def test_cases(self) -> Iterator[TestCase]:
        yield from unfinished_cases(self.run)
        for each in self.results:
            yield TestCase(
                "agent",
                each.name,
                "error" if each.error else None if each.passed else "failure",
                self.why(each),
            )

    def sheet(self) -> Sheet:
        parts = list(dict.fromkeys(part for each in self.results for part in each.parts))
        columns = (
            "name",
            "result",
            "score",
            "min_score",
            "status",
            *parts,
            "tools",
            "reason",
            "ungraded",
        )
        return columns, (
            (
                *(each.name, self.outcome(each), each.score, each.min_score, each.status),
                *map(each.parts.get, parts),
                *("; ".join(each.tools), self.why(each), ungraded_text(subject)),
            )
            for each, subject in zip(self.results, self.run.subjects, strict=True)
        )

    def summary(self) -> dict[str, Any]:
        return run_summary(self.run, self.heading(), mean_scores(self.run.subjects)) | {
            "tests": [
                {"name": each.name, "result": self.outcome(each), "score": each.score}
                | {"status": each.status, "reason": self.why(each)}
                for each in self.worst_first
            ]
        }


VIEW = AgentView

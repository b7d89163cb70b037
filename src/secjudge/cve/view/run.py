"""A graded run of a CVE-analysis pipeline."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from secjudge.core.output import count_of, shorten
from secjudge.cve.labels import AFFECTED, NOT_AFFECTED
from secjudge.cve.model import STAGE_OF_NODE, JobResult, Stage, repository_key
from secjudge.cve.overview import Confusion, Overview, Row, verdicts_agree
from secjudge.cve.results import from_subject
from secjudge.cve.view.quotes import Evidence
from secjudge.cve.view.scores import Cell, Spread, cells, spreads
from secjudge.report.view import (
    Heading,
    Sheet,
    Table,
    TestCase,
    Tone,
    View,
    figure,
    incompleteness,
    run_summary,
    unfinished_cases,
    ungraded_text,
)
from secjudge.runs.model import Run, mean_scores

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


def claim(status: str | None) -> str:
    return {AFFECTED: "affected", NOT_AFFECTED: "not affected"}.get(status or "", "uncertain")


def confusion_table(matrix: Confusion) -> Table:
    figures = {"Precision": matrix.precision, "recall": matrix.recall, "F1": matrix.f1}
    return Table(
        "Expected verdicts",
        ("Expected", ">Said affected", ">Said not affected"),
        [
            ["affected", str(matrix.true_positives), str(matrix.false_negatives)],
            ["not affected", str(matrix.false_positives), str(matrix.true_negatives)],
        ],
        ", ".join(f"{name} {figure(value, absent='undefined')}" for name, value in figures.items())
        + f". Uncertain: {matrix.uncertain}.",
    )


class CveView(View):
    template = "cve.html"
    most_opened = 500
    """A page holds the evidence of this many jobs, the worst, so that a browser can open it."""
    claim = staticmethod(claim)
    agree = staticmethod(verdicts_agree)

    def __init__(self, run: Run) -> None:
        self.run = run
        self.overview = Overview(map(from_subject, run.subjects))
        names = dict.fromkeys(
            [each.metric for subject in run.subjects for each in subject.scores]
            + [each.metric for subject in run.subjects for each in subject.ungraded]
        )
        self.metrics = {name: title for name, title in METRIC_TITLES.items() if name in names}
        self.metrics |= {name: name for name in names if name not in METRIC_TITLES}

    @staticmethod
    def place(row: Row) -> str:
        return repository_key(row.component).removeprefix("github.com/")

    @staticmethod
    def stage_of(metric: str) -> Stage:
        """A metric of a later version stands with the investigation."""
        named = (stage for stage in STAGE_OF_NODE.values() if metric.lower().startswith(stage))
        return next(named, "investigation")

    def search_words(self, row: Row) -> str:
        """What a filter finds a job by, besides what its row shows."""
        return " ".join(dict.fromkeys((row.job_id, row.component, *self._causes[row.index])))

    @cached_property
    def _causes(self) -> dict[int, list[str]]:
        causes: dict[int, list[str]] = defaultdict(list)
        for fix in self.overview.fixes:
            for index in fix.rows:
                causes[index] += [fix.kind, fix.where]
        return causes

    @cached_property
    def opened(self) -> set[int]:
        return {row.index for row in self.overview.worst_first[: self.most_opened]}

    def job(self, row: Row) -> tuple[JobResult, Evidence]:
        result = from_subject(self.run.subjects[row.index])
        return result, Evidence(result)

    def cells(self, row: Row) -> dict[str, Cell]:
        return cells(self.run.subjects[row.index], self.metrics)

    def spreads(self) -> Iterator[Spread]:
        return spreads(self.run.subjects, self.metrics)

    @cached_property
    def decisions(self) -> dict[str, int]:
        counts = Counter(row.decision.status for row in self.overview.rows)
        return {status: counts[status] for status in ("hold", "unverifiable", "supported")}

    def heading(self) -> Heading:
        overview, notes = self.overview, incompleteness(self.run)
        held, unverifiable, _ = self.decisions.values()
        tone: Tone = (
            "bad" if held or overview.missed else "warn" if unverifiable or notes else "good"
        )
        remarks = (
            (unverifiable, "verdict", "cannot be verified, for lack of tool results"),
            (len(overview.missed), "verdict", "missed the expected result"),
            (overview.splits, "score", "split the panel across the threshold"),
            (overview.truncated, "score", "came from a judge that saw only part of the text"),
            (overview.dropped_quotes, "quote", "by the judge matched no evidence and got dropped"),
            (overview.synthetic, "job", "came from synthetic data, not from a real pipeline"),
        )
        notes += [f"{count_of(count, noun)} {what}." for count, noun, what in remarks if count]
        return Heading(f"Hold {held:,} of {count_of(len(overview.rows), 'verdict')}", tone, notes)

    def tables(self) -> list[Table]:
        overview = self.overview
        held = [
            [
                row.short_id,
                row.cve_id,
                self.place(row),
                row.verdict.label or "none",
                row.decision.reason,
            ]
            for row in overview.with_decision("hold")
        ]
        fixes = [
            [fix.kind, fix.where, str(fix.verdicts), str(fix.findings), fix.example]
            for fix in overview.fixes
        ]
        metrics = [
            [
                each.metric,
                figure(each.mean),
                f"{each.failed} of {sum(each.bins)}",
                str(each.ungraded),
            ]
            for each in self.spreads()
        ]
        jobs = [
            [
                row.short_id,
                row.cve_id,
                row.verdict.label or "none",
                row.decision.status,
                "not graded" if row.errors else figure(row.overall_score),
                ", ".join(row.failed_stages),
            ]
            for row in overview.worst_first
        ]
        return [
            Table("Verdicts to hold", ("Job", "CVE", "Component", "Label", "Why"), held),
            Table("Fix first", ("Cause", "Where", ">Verdicts", ">Findings", "Example"), fixes),
            *self._expectation_tables(),
            self._stability(),
            Table("Metrics", ("Metric", ">Mean", ">Under threshold", ">Not graded"), metrics),
            Table("Jobs", ("Job", "CVE", "Label", "Decision", ">Overall", "Failed stages"), jobs),
        ]

    @property
    def unmatched_expectations(self) -> list[str] | None:
        """None for a run read from its results file, which holds only the jobs."""
        unmatched: list[str] | None = self.run.details.get("unmatched_expectations")
        return unmatched

    def _expectation_tables(self) -> list[Table]:
        if (matrix := self.overview.confusion) is None:
            return []
        listed = [
            [title, f"{row.short_id} {row.cve_id}", row.verdict.label or "none", self.wanted(row)]
            for title, rows in self.overview.unmet.items()
            for row in rows
        ]
        listed += [
            ["Expectations with no job", case, "", ""] for case in self.unmatched_expectations or []
        ]
        return [
            confusion_table(matrix),
            Table("Missed and unmatched", ("Kind", "Case", "Label", "Expected"), listed),
        ]

    def wanted(self, row: Row) -> str:
        if row.expected is None:
            return ""
        labels = dict.fromkeys(filter(None, (row.expected.label, *row.expected.allowed_labels)))
        return " or ".join(labels) or claim(row.expected.status)

    def _stability(self) -> Table:
        rows = [
            [
                case,
                "agree" if verdicts_agree(repeats) else "disagree",
                ", ".join(f"{row.short_id} {row.verdict.label}" for row in repeats),
            ]
            for case, repeats in self.overview.repeated_cases.items()
        ]
        return Table("Stability", ("Repeated case", "Verdicts", "Jobs"), rows)

    def test_cases(self) -> Iterator[TestCase]:
        yield from unfinished_cases(self.run)
        for row, subject in zip(self.overview.rows, self.run.subjects, strict=True):
            suite, decision = f"{row.cve_id} {row.job_id}", row.decision
            supported = decision.status == "supported"
            reason = f"{decision.status}: {decision.reason}"
            yield TestCase(suite, "verdict", None if supported else "failure", reason)
            if row.expected:
                said = f"Expected {self.wanted(row)}; the label is {row.verdict.label}."
                yield TestCase(
                    suite, "expectation", None if row.expected.matches else "failure", said
                )
            for score in subject.scores:
                failed = score.value < (score.threshold or 0)
                message = (
                    f"{score.value:g} against a threshold of {score.threshold}. {score.reason}"
                )
                yield TestCase(
                    suite, _named(score.metric, score.part), "failure" if failed else None, message
                )
            for gap in subject.ungraded:
                yield TestCase(suite, _named(gap.metric, gap.part), gap.status, gap.reason)

    def sheet(self) -> Sheet:
        columns = (
            *("job_id", "cve_id", "component", "case", "label", "status", "decision", "reason"),
            *("expected", "matches_expected", "passed", "overall_score", *self.metrics, "ungraded"),
        )
        return columns, (
            (
                *(
                    row.job_id,
                    row.cve_id,
                    row.component,
                    row.case,
                    row.verdict.label,
                    row.verdict.status,
                ),
                *(
                    row.decision.status,
                    row.decision.reason,
                    self.wanted(row),
                    subject.met_expectation,
                ),
                *(subject.passed, None if row.errors else row.overall_score),
                *(cell.score for cell in self.cells(row).values()),
                ungraded_text(subject),
            )
            for row, subject in zip(self.overview.rows, self.run.subjects, strict=True)
        )

    def summary(self) -> dict[str, Any]:
        overview = self.overview

        def named(row: Row) -> dict[str, Any]:
            return {"job_id": row.job_id, "cve_id": row.cve_id, "verdict": row.verdict}

        return run_summary(self.run, self.heading(), mean_scores(self.run.subjects)) | {
            "decisions": self.decisions,
            "fix_first": [
                {"kind": fix.kind, "tool": fix.tool, "language": fix.language}
                | {
                    "verdicts": fix.verdicts,
                    "findings": fix.findings,
                    "example": shorten(fix.example, 400),
                }
                for fix in overview.fixes
            ],
            "confusion": overview.confusion,
            "unmatched_expectations": self.unmatched_expectations,
            "stability": [
                {"case": case, "agree": verdicts_agree(rows), "jobs": [named(row) for row in rows]}
                for case, rows in overview.repeated_cases.items()
            ],
            "jobs": [
                named(row)
                | {"decision": row.decision, "expected": row.expected, "errors": row.errors}
                | {"overall_score": None if row.errors else row.overall_score}
                for row in overview.worst_first
            ],
        }


def _named(metric: str, question: int | None) -> str:
    return f"{metric} question {question}" if question else metric


VIEW = CveView

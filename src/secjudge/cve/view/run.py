"""A graded run of CVE analyses, for each format of report."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from secjudge.core.output import count_of, shorten
from secjudge.core.settings import Settings
from secjudge.cve.overview import Fix, Overview, Row, verdicts_agree
from secjudge.cve.results import from_subject
from secjudge.cve.review.standing import review_command
from secjudge.cve.view import scores, words
from secjudge.cve.view.job import JobPage
from secjudge.cve.view.tables import run_tables
from secjudge.report.view import (
    Heading,
    Sheet,
    Table,
    TestCase,
    Tone,
    View,
    incompleteness,
    run_summary,
    unfinished_cases,
    ungraded_text,
)
from secjudge.runs.model import Run, mean_scores


class CveView(View):
    template = "cve.html"
    assets = ("cve.css",)
    most_opened = 500
    """A page holds the evidence of this many jobs, the worst, so that a browser can open it."""
    words = words
    agree = staticmethod(verdicts_agree)

    def __init__(self, run: Run) -> None:
        self.run = run
        self.results = [from_subject(subject) for subject in run.subjects]
        # What can be published depends on the reviews of the folder that the report is made in.
        self.overview = Overview(self.results, Settings())
        self.metrics = scores.metric_titles(run.subjects)

    @cached_property
    def anchors(self) -> dict[int, str]:
        """By the index of each row that can be opened."""
        opened = {row.index for row in self.overview.worst_first[: self.most_opened]}
        anchors, seen = {}, Counter[str]()
        for row in self.overview.rows:
            anchor = words.anchor(row.job_id, row.cve_id)
            seen[anchor] += 1
            if row.index in opened:
                anchors[row.index] = anchor if seen[anchor] == 1 else f"{anchor}/{seen[anchor]}"
        return anchors

    def job(self, row: Row) -> JobPage:
        return JobPage(self.results[row.index], self.anchors[row.index])

    def review_command(self, row: Row) -> str:
        return review_command(row.job_id, row.cve_id, self.run.handle, short=False)

    def choices(self) -> list[tuple[str, str, dict[str, str]]]:
        """The page's filters: each has a name, a title, and the values that this run has."""
        rows = self.overview.worst_first
        found: dict[str, list[str]] = {
            "verdict": [words.claim(row.verdict.status) for row in rows],
            "decision": [row.decision.status for row in rows],
            "cause": list(words.tally(rows)),
        }
        titles = {"verdict": "Verdict", "decision": "Decision", "cause": "Cause"}
        problems = {fix.kind: shorten(words.problem(fix), 80) for fix in self.overview.fixes}
        return [
            *((name, titles[name], {each: each for each in found[name]}) for name in found),
            ("finding", "Finding", problems),
        ]

    def kinds(self, row: Row) -> list[str]:
        return list(dict.fromkeys(each.kind for each in self.results[row.index].findings))

    def search_words(self, row: Row) -> str:
        """What typing finds a job by. The verdict is left to its own choice."""
        packages = self.results[row.index].analysis.advisory.packages
        named = (row.cve_id, row.job_id, row.case, row.verdict.label or "", *packages)
        return " ".join([*named, *self.kinds(row)])

    def cells(self, row: Row) -> dict[str, scores.Cell]:
        return scores.cells(self.run.subjects[row.index], self.metrics)

    @cached_property
    def spreads(self) -> list[scores.Spread]:
        return list(scores.spreads(self.run.subjects, self.metrics))

    @cached_property
    def skipped_metrics(self) -> list[str]:
        """Those that no job had the input for. The page names them, and gives them no column."""
        subjects = self.run.subjects
        tried = {each.metric for subject in subjects for each in subject.scores}
        tried |= {each.metric for subject in subjects for each in subject.errors}
        return [metric for metric in self.metrics if metric not in tried]

    @property
    def unmatched_expectations(self) -> list[str] | None:
        """None for a run read from its results file, which holds only the jobs."""
        unmatched: list[str] | None = self.run.details.get("unmatched_expectations")
        return unmatched

    def heading(self) -> Heading:
        overview, notes = self.overview, incompleteness(self.run)
        tone: Tone = "warn" if notes else "plain" if overview.waiting or overview.missed else "good"
        remarks = (
            (len(overview.missed), "verdict", "missed the expected result"),
            (overview.splits, "score", "split the panel across the threshold"),
            (overview.truncated, "score", "came from a judge that saw only part of the text"),
            (overview.dropped_quotes, "quote", "by the judge matched no evidence and got dropped"),
            (overview.synthetic, "job", "came from synthetic data, not from a real pipeline"),
        )
        notes += [f"{count_of(count, noun)} {what}." for count, noun, what in remarks if count]
        notes += [shorten(each, 500) for each in self.run.details.get("unmatched", [])]
        return Heading(words.headline(overview), tone, notes)

    def tables(self) -> list[Table]:
        return run_tables(
            self.overview, self.results, self.spreads, self.unmatched_expectations or []
        )

    def test_cases(self) -> Iterator[TestCase]:
        yield from unfinished_cases(self.run)
        for row, subject in zip(self.overview.rows, self.run.subjects, strict=True):
            suite = f"{row.cve_id} {row.job_id}"
            yield _verdict_case(suite, row)
            if row.expected:
                said = f"Expected {words.wanted(row)}; the label is {row.verdict.label}."
                met = row.expected.matches
                yield TestCase(suite, "expectation", None if met else "failure", said)
            for score in subject.scores:
                met = score.value >= (score.threshold or 0)
                said = f"{score.value:g} against a threshold of {score.threshold}. {score.reason}"
                yield TestCase(
                    suite, _named(score.metric, score.part), None if met else "failure", said
                )
            for gap in subject.ungraded:
                yield TestCase(suite, _named(gap.metric, gap.part), gap.status, gap.reason)
            if row.overall_score is None and not row.errors:
                yield TestCase(suite, "overall score", "skipped", "Too little was graded for one.")

    def sheet(self) -> Sheet:
        rows = [self._sheet_row(row) for row in self.overview.rows]
        return list(rows[0]), (list(row.values()) for row in rows)

    def _sheet_row(self, row: Row) -> dict[str, Any]:
        decision, subject = row.decision, self.run.subjects[row.index]
        return {
            "job_id": row.job_id,
            "cve_id": row.cve_id,
            "component": row.component,
            "case": row.case,
            "label": row.verdict.label,
            "status": row.verdict.status,
            "decision": decision.status,
            "reason": decision.reason,
            "cause": decision.cause,
            "basis": decision.basis,
            "established_label": decision.label,
            "evidence": "\n".join(map(words.cited, words.leading_evidence(decision))),
            "next_step": words.next_step(row),
            "reviewed_label": row.review and row.review.label,
            "publishable": row.published,
            "expected": words.wanted(row),
            "matches_expected": subject.met_expectation,
            "passed": row.passed,
            "overall_score": row.overall_score,
            **{metric: cell.score for metric, cell in self.cells(row).items()},
            "ungraded": ungraded_text(subject),
        }

    def summary(self) -> dict[str, Any]:
        overview = self.overview
        decisions = Counter(row.decision.status for row in overview.rows)

        def named(row: Row) -> dict[str, Any]:
            return {"job_id": row.job_id, "cve_id": row.cve_id, "verdict": row.verdict}

        return run_summary(self.run, self.heading(), mean_scores(self.run.subjects)) | {
            "passed": sum(row.passed is True for row in overview.rows),
            "publishable": len(overview.published),
            "decisions": {each: decisions[each] for each in ("hold", "unverifiable", "supported")},
            "fix_first": [_fix_summary(fix) for fix in overview.fixes],
            "confusion": overview.confusion,
            "unmatched_expectations": self.unmatched_expectations,
            "stability": [
                {"case": case, "agree": verdicts_agree(rows), "jobs": [named(row) for row in rows]}
                for case, rows in overview.repeated_cases.items()
            ],
            "jobs": [
                named(row)
                | {"decision": row.decision, "review": row.review, "publishable": row.published}
                | {"expected": row.expected, "errors": row.errors}
                | {"overall_score": row.overall_score}
                for row in overview.worst_first
            ],
        }


def _verdict_case(suite: str, row: Row) -> TestCase:
    """It fails where `--gate` would. One that passes the gate but is unpublishable is skipped."""
    decision, standing = row.decision, words.row_standing(row)
    lines = [f"{standing}: {words.grounds(row)}"]
    if label := words.established(row):
        lines.append(f"Established label: {label}")
    if step := words.next_step(row):
        lines.append(f"Next step: {step}")
    said = "\n".join([*lines, *map(words.cited, words.leading_evidence(decision))])
    if row.published:
        return TestCase(suite, "verdict", output=said)
    return TestCase(
        suite, "verdict", "skipped" if decision.status == "supported" else "failure", said
    )


def _fix_summary(fix: Fix) -> dict[str, Any]:
    """`tool` and `language` are given where all its findings share one."""
    return {
        "kind": fix.kind,
        "problem": words.problem(fix),
        "remedy": words.remedy(fix),
        "tool": next(iter(fix.tools)) if len(fix.tools) == 1 else None,
        "language": next(iter(fix.languages)) if len(fix.languages) == 1 else "",
        "verdicts": len(fix.lost),
        "findings": fix.findings,
        "example": shorten(fix.example, 400),
    }


def _named(metric: str, question: int | None) -> str:
    return f"{metric} question {question}" if question else metric


VIEW = CveView

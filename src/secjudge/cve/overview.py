"""What a reader of a run wants first: what to publish, what to fix, and what was expected."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from secjudge.core.output import shorten
from secjudge.core.settings import Settings
from secjudge.cve.labels import AFFECTED, NOT_AFFECTED, short_id
from secjudge.cve.model import (
    STAGE_OF_NODE,
    Decision,
    Expectation,
    Finding,
    JobResult,
    Review,
    Stage,
    VerdictLabel,
)
from secjudge.cve.review.standing import Reviews, Stale, Standing, VexSettings
from secjudge.runs.pairing import group_by_case


class Row(Struct, kw_only=True):
    """One job and CVE, without its evidence."""

    index: int
    """Its place among the run's subjects."""
    job_id: str
    cve_id: str
    component: str
    case: str
    loose_case: str | None
    verdict: VerdictLabel
    decision: Decision
    review: Review | None
    """The review in force today, which may be newer than the result."""
    stale: Stale | None = None
    objection: str | None = None
    """Why even a supported verdict of its case is not published."""
    published: bool = False
    """Whether `vex` would state it as affected or not affected."""
    expected: Expectation | None
    passed: bool | None
    """Never true without an overall score."""
    overall_score: float | None
    """None too if a failure left a metric ungraded."""
    stage_scores: dict[Stage, float | None]
    failed_stages: list[Stage]
    errors: int
    """Metrics that a failure left ungraded."""

    @property
    def short_id(self) -> str:
        return short_id(self.job_id)


class Fix(Struct, kw_only=True):
    """The findings of one kind."""

    kind: str
    example: str
    """The message of one of them: if it can be, one that cost a verdict."""
    serious: int = 0
    findings: int = 0
    rows: set[int] = set()
    lost: set[int] = set()
    """The rows whose held verdicts go back to them."""
    tools: set[str | None] = set()
    languages: set[str] = set()


class Confusion(Struct):
    """Affected is the positive class. An uncertain verdict is in none of the four cells."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    uncertain: int
    precision: float | None
    recall: float | None
    """Of all expected to be affected: an uncertain verdict is published as not affected."""
    f1: float | None


class Overview:
    """Built in one pass, keeping only a row per job, so that a run of any size fits."""

    def __init__(self, results: Iterable[JobResult], settings: Settings) -> None:
        self.rows: list[Row] = []
        self.errors: Counter[str] = Counter()
        """How many metrics each cause left ungraded."""
        self.skipped = self.dropped_quotes = self.splits = self.truncated = self.synthetic = 0
        self._fixes: dict[str, Fix] = {}
        trust = settings.section("vex", VexSettings).trust
        for standing in Reviews(settings.reviews).standings(self._adding(results), trust):
            self._place(standing)

    @cached_property
    def worst_first(self) -> list[Row]:
        """Unsupported "not affected" leads, since that is what reaches customers."""
        decisions = ("hold", "unverifiable", "supported")
        return sorted(
            self.rows,
            key=lambda row: (
                row.published,
                not row.published and row.verdict.status != NOT_AFFECTED,
                not row.published and row.verdict.status != AFFECTED,
                decisions.index(row.decision.status),
                row.decision.cause != "contradicted",
                -1 if row.overall_score is None else row.overall_score,
            ),
        )

    @property
    def published(self) -> list[Row]:
        return [row for row in self.rows if row.published]

    @property
    def waiting(self) -> list[Row]:
        """What cannot be published yet, worst first."""
        return [row for row in self.worst_first if not row.published]

    @property
    def fixes(self) -> list[Fix]:
        return sorted(
            self._fixes.values(), key=lambda fix: (-len(fix.lost), -fix.serious, -fix.findings)
        )

    @property
    def repeated_cases(self) -> dict[str, list[Row]]:
        """The cases that the run holds more than once, those that disagree first."""
        cases = group_by_case(self.rows).cases
        repeated = [(case, rows) for case, rows in cases.items() if len(rows) > 1]
        return dict(sorted(repeated, key=lambda each: verdicts_agree(each[1])))

    @property
    def missed(self) -> list[Row]:
        return [row for row in self.rows if row.expected and not row.expected.matches]

    @property
    def unmet(self) -> dict[str, list[Row]]:
        """Under a title for each kind, the jobs that did not plainly meet an expectation."""
        titles = (
            "False negatives",
            "Uncertain verdicts",
            "Other misses",
            "Jobs with no expectation",
        )
        missed, uncertain, other, unmatched = listed = tuple(list[Row]() for _ in titles)
        for row in self.rows:
            if row.expected is None:
                unmatched.append(row)
            elif row.verdict.status not in (AFFECTED, NOT_AFFECTED):
                uncertain.append(row)
            elif (row.expected.status, row.verdict.status) == (AFFECTED, NOT_AFFECTED):
                missed.append(row)
            elif not row.expected.matches:
                other.append(row)
        return dict(zip(titles, listed, strict=True))

    @property
    def confusion(self) -> Confusion | None:
        cells = Counter(
            (row.expected.status, row.verdict.status) for row in self.rows if row.expected
        )
        if not cells:
            return None
        sides = (AFFECTED, NOT_AFFECTED)
        hit, miss, alarm, clear = (cells[expected, given] for expected in sides for given in sides)
        affected = sum(count for (expected, _), count in cells.items() if expected == AFFECTED)
        return Confusion(
            hit,
            alarm,
            miss,
            clear,
            uncertain=sum(count for (_, given), count in cells.items() if given not in sides),
            precision=hit / (hit + alarm) if hit + alarm else None,
            recall=hit / affected if affected else None,
            f1=2 * hit / (hit + alarm + affected) if alarm + affected else None,
        )

    def _adding(self, results: Iterable[JobResult]) -> Iterator[JobResult]:
        for result in results:
            self._add(result)
            yield result

    def _place(self, standing: Standing) -> None:
        for job in standing.jobs:
            row = self.rows[job.index]
            row.stale = standing.stale
            if row.review and not (standing.review or standing.stale):
                row.stale = Stale(row.review, "the reviews file in this folder does not have it")
            row.review, row.objection = standing.review, standing.objection
        for job in standing.published:
            self.rows[job.index].published = True

    def _add(self, result: JobResult) -> None:
        errors = [shorten(each.reason, 400) for each in result.ungraded if each.status == "error"]
        self.errors.update(errors)
        self.skipped += len(result.ungraded) - len(errors)
        self.dropped_quotes += sum(each.dropped_quotes for each in result.metrics)
        self.splits += sum(each.split for each in result.metrics)
        self.truncated += sum(each.truncated for each in result.metrics)
        self.synthetic += result.analysis.synthetic
        failed = {STAGE_OF_NODE.get(each.llm_node) for each in result.metrics if not each.passed}
        row = Row(
            index=len(self.rows),
            job_id=result.job_id,
            cve_id=result.cve_id,
            component=result.case.component,
            case=result.case.key(),
            loose_case=result.case.key(exact=False) if result.case.ref else None,
            verdict=result.verdict,
            decision=result.decision,
            review=result.review,
            expected=result.expected,
            passed=None if result.passed and result.overall_score is None else result.passed,
            overall_score=None if errors else result.overall_score,
            stage_scores=result.stage_scores,
            failed_stages=[stage for stage in result.stages if stage in failed],
            errors=len(errors),
        )
        self.rows.append(row)
        roots = _roots(result.findings)
        for finding in result.findings:
            fix = self._fixes.setdefault(
                finding.kind, Fix(kind=finding.kind, example=finding.message)
            )
            fix.findings += 1
            fix.serious += finding.severity == "high"
            fix.rows.add(row.index)
            fix.tools.add(finding.tool)
            fix.languages.add(result.analysis.language)
            if finding in roots:
                fix.example = fix.example if fix.lost else finding.message
                fix.lost.add(row.index)


def _roots(findings: list[Finding]) -> set[Finding]:
    """What a held verdict goes back to: the first stage with a serious fault, if one has any."""
    undermining = [each for each in findings if each.undermines_verdict]
    for stage in ("checklist", "investigation", "summary"):
        if serious := {
            each for each in undermining if (each.stage, each.severity) == (stage, "high")
        }:
            return serious
    return set(undermining)


def verdicts_agree(rows: Iterable[Row]) -> bool:
    return len({row.verdict.status for row in rows}) == 1

"""Grades one analysis, by the LLM panel or by the rules."""

from asyncio import Future
from collections.abc import Sequence
from datetime import UTC, datetime

from secjudge.core.tasks import gather
from secjudge.cve.examination import Examination
from secjudge.cve.model import (
    RESULTS_VERSION,
    Analysis,
    Case,
    Decision,
    JobResult,
    MetricScore,
    Stage,
    UngradedMetric,
    VerdictLabel,
)
from secjudge.cve.scoring.arithmetic import needs_llm, overall_score, score_metric, stage_scores
from secjudge.cve.scoring.prompts import Item, items_of, rating_task, what_is_lacking
from secjudge.cve.scoring.rubric import Rubric
from secjudge.judge.completion import CallError
from secjudge.judge.panel import Panel
from secjudge.runs.model import JudgeInfo

_JUDGE_REJECTS_LABEL = 0.25


class Grader:
    def __init__(self, rubric: Rubric, stages: Sequence[Stage], panel: Panel | None) -> None:
        """With no panel, the findings alone give the scores."""
        self.rubric, self.stages, self.panel = rubric, list(stages), panel
        self.judge = JudgeInfo(
            "llm" if panel else "rules", panel.name if panel else None, rubric.version
        )

    async def grade(self, analysis: Analysis, examining: Future[Examination]) -> JobResult:
        """The judge is asked while the checks are still running, except about the verdict."""
        items = [item for stage in self.stages for item in items_of(analysis, stage)]
        outcomes = await gather(self.grade_item(analysis, item, examining) for item in items)
        examined = await examining
        metrics = [
            each for outcome in outcomes for each in outcome if isinstance(each, MetricScore)
        ]
        ungraded = [
            each for outcome in outcomes for each in outcome if isinstance(each, UngradedMetric)
        ]
        failed = {each.metric_name for each in ungraded if each.status == "error"}
        scores = stage_scores(metrics, failed, self.rubric)
        return JobResult(
            cve_id=analysis.cve_id,
            job_id=analysis.job_id,
            trace_id=analysis.trace_id,
            execution_start_timestamp=analysis.execution_start_timestamp,
            component=analysis.component,
            component_version=analysis.component_version,
            timestamp=datetime.now(UTC).replace(tzinfo=None).isoformat(),
            stages=self.stages,
            verdict=VerdictLabel(analysis.verdict.label, analysis.verdict.status),
            decision=_with_judges_doubt(examined.decision, metrics if self.panel else []),
            passed=False if failed else all(each.passed for each in metrics) if metrics else None,
            overall_score=overall_score(scores, self.rubric),
            stage_scores=scores,
            weights=self.rubric.weights,
            metrics=metrics,
            ungraded=ungraded,
            findings=[
                finding
                for finding in examined.findings
                if finding.stage in self.stages or finding.undermines_verdict
            ],
            case=_case(analysis),
            analysis=analysis,
            judge=self.judge,
            schema_version=RESULTS_VERSION,
        )

    async def grade_item(
        self, analysis: Analysis, item: Item, examining: Future[Examination]
    ) -> list[MetricScore | UngradedMetric]:
        """One entry for each metric of the item's stage."""
        stage = self.rubric.stages[item.stage]

        def ungraded(name: str, reason: str, failed: bool) -> UngradedMetric:
            return UngradedMetric(
                metric_name=name,
                question=item.number,
                status="error" if failed else "skipped",
                reason=reason,
            )

        # A score given without spans that exist could be submitted, and would then stay for good.
        if analysis.read_error and item.stage != "checklist":
            return [ungraded(name, analysis.read_error, failed=True) for name in stage.metrics]
        if lacking := what_is_lacking(analysis, item):
            return [ungraded(name, lacking, failed=False) for name in stage.metrics]
        opinions, failure = [], None
        if item.stage == "justification":
            item = item._replace(decisive_calls=(await examining).decisive_calls)
        if self.panel:
            try:
                opinions = await self.panel.rate(rating_task(analysis, item, stage))
            except CallError as error:
                failure = str(error)
        findings = (await examining).findings
        return [
            ungraded(name, failure, failed=True)
            if failure and needs_llm(metric)
            else score_metric(name, self.rubric, item, findings, opinions)
            for name, metric in stage.metrics.items()
        ]


def _with_judges_doubt(decision: Decision, metrics: Sequence[MetricScore]) -> Decision:
    """A judge can hold a verdict that the checks let through. It can never release one."""
    for criterion in (criterion for metric in metrics for criterion in metric.criteria):
        rejected = criterion.name == "label_supported" and criterion.score <= _JUDGE_REJECTS_LABEL
        if rejected and decision.status == "supported":
            return Decision("hold", f"The judge finds the label unsupported: {criterion.evidence}")
    return decision


def _case(analysis: Analysis) -> Case:
    name, _, tag = (analysis.image or "").rpartition(":")
    return Case(
        cve=analysis.cve_id,
        component=analysis.component or analysis.repository or analysis.package or name,
        version=analysis.component_version or analysis.ref or tag,
        ref=analysis.ref or analysis.package,
    )

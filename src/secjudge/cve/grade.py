"""One job from its analysis to its result: code checks it, then a judge scores it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from secjudge.core import tasks
from secjudge.cve import judged
from secjudge.cve.checks.label import LABEL_LACKS_EVIDENCE
from secjudge.cve.facts.copies import affected_packages
from secjudge.cve.facts.gather import gather
from secjudge.cve.facts.model import Facts, Installed
from secjudge.cve.facts.packages import Package, purl_of, short_name
from secjudge.cve.findings import findings_of
from secjudge.cve.model import (
    RESULTS_VERSION,
    Analysis,
    Case,
    Decision,
    Finding,
    JobResult,
    MetricScore,
    Stage,
    UngradedMetric,
    VerdictLabel,
)
from secjudge.cve.proof import decide
from secjudge.cve.scoring.arithmetic import needs_llm, overall_score, score_metric, stage_scores
from secjudge.cve.scoring.items import Item, Skip, items_of
from secjudge.cve.scoring.prompts import Bearing, bearing_of, prompt_of
from secjudge.cve.scoring.rubric import Rubric
from secjudge.cve.scoring.witnessed import witnessed
from secjudge.cve.witness import Witness
from secjudge.judge.completion import CallError
from secjudge.judge.panel import Opinion, Panel
from secjudge.runs.model import JudgeInfo


class Checked(Struct, kw_only=True):
    """All that code can say of an analysis."""

    decision: Decision
    findings: list[Finding]
    grounds: judged.Grounds
    bearing: Bearing
    product_purl: str | None
    package_purls: list[str]
    aliases: list[str]


def check(analysis: Analysis, witness: Witness | None = None, guesses: bool = True) -> Checked:
    """It is pure, so it can run on any worker. `guesses` about prose serve the keyless judge."""
    facts = gather(analysis, witness.facts_of(analysis) if witness else None)
    decision = decide(analysis, facts)
    findings = findings_of(analysis, facts, decision, guesses=guesses)
    lines = witnessed(facts)
    return Checked(
        decision=decision,
        findings=findings,
        grounds=judged.grounds_of(analysis, facts, findings, lines),
        bearing=bearing_of(analysis, facts, lines),
        product_purl=(witness.purl_of(analysis) if witness else None) or analysis.purl,
        package_purls=_package_purls(facts),
        aliases=_aliases(facts),
    )


class _Reply(NamedTuple):
    """What the LLM judge made of an item. It is empty where none was asked."""

    opinions: Sequence[Opinion] = ()
    failure: str | None = None


class Grader:
    def __init__(self, rubric: Rubric, stages: Sequence[Stage], panel: Panel | None) -> None:
        """With no panel, the findings alone give the scores."""
        self.rubric, self.stages, self.panel = rubric, list(stages), panel
        self.judge = JudgeInfo(
            "llm" if panel else "rules", panel.name if panel else None, rubric.version
        )

    async def grade(
        self, analysis: Analysis, checked: Checked, only: Item | None = None
    ) -> JobResult:
        items = [only] if only else [i for stage in self.stages for i in items_of(analysis, stage)]
        replies = await tasks.gather(self._ask(analysis, checked, item) for item in items)

        decision, findings = checked.decision, checked.findings
        for item, reply in zip(items, replies, strict=True):
            if item.stage == "justification":
                decision = judged.weigh(analysis, decision, checked.grounds, reply.opinions)
        if decision.basis == "judged":  # The judge has found what code missed.
            kept = (each for each in findings if each.kind != LABEL_LACKS_EVIDENCE.name)
            findings = [replace(each, undermines_verdict=False) for each in kept]

        metrics, ungraded, whole = self._score(analysis, decision, findings, items, replies)
        failed = {each.metric_name for each in ungraded if each.status == "error"}
        scores = stage_scores(metrics, failed, self.rubric)
        fails = bool(failed) or not all(each.passed for each in metrics)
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
            decision=decision,
            passed=False if fails else True if whole and metrics else None,
            overall_score=overall_score(scores, self.rubric) if whole else None,
            stage_scores=scores,
            weights=self.rubric.weights,
            metrics=metrics,
            ungraded=ungraded,
            findings=[f for f in findings if f.stage in self.stages or f.undermines_verdict],
            case=_case(analysis),
            product_purl=checked.product_purl,
            package_purls=checked.package_purls,
            aliases=checked.aliases,
            analysis=analysis,
            judge=self.judge,
            schema_version=RESULTS_VERSION,
        )

    async def _ask(self, analysis: Analysis, checked: Checked, item: Item) -> _Reply:
        # A score given without spans that exist could be submitted, and would then stay for good.
        if analysis.read_error and item.stage != "checklist":
            return _Reply(failure=analysis.read_error)
        if not self.panel or (item.skip and not _witness_may_decide(analysis, checked, item)):
            return _Reply()
        rubric, text_chars = self.rubric.stages[item.stage], self.panel.settings.max_text_chars
        task, note = prompt_of(analysis, item, rubric, checked.bearing, text_chars)
        try:
            opinions = await self.panel.rate(
                judged.with_points(task) if item.stage == "justification" else task
            )
        except CallError as error:
            return _Reply(failure=str(error))
        return _Reply([each._replace(notes=f"{note} {each.notes}".strip()) for each in opinions])

    def _score(
        self,
        analysis: Analysis,
        decision: Decision,
        findings: Sequence[Finding],
        items: Sequence[Item],
        replies: Sequence[_Reply],
    ) -> tuple[list[MetricScore], list[UngradedMetric], bool]:
        """Each metric's score or the reason for none, and whether all the work was checked."""
        by_item: dict[tuple[Stage, int | None], list[Finding]] = defaultdict(list)
        for finding in findings:
            number = finding.question if finding.stage == "investigation" else None
            by_item[finding.stage, number].append(finding)
        metrics, ungraded, whole = [], [], True
        for item, reply in zip(items, replies, strict=True):
            own = by_item[item.stage, item.number]
            for name, metric in self.rubric.stages[item.stage].metrics.items():
                if reply.failure and (analysis.read_error or needs_llm(metric)):
                    ungraded.append(_ungraded(name, item, "error", reply.failure))
                    whole = False
                elif skip := item.skip or self._skip(name, item, analysis, decision, own):
                    ungraded.append(_ungraded(name, item, "skipped", skip.reason))
                    whole &= not skip.unchecked
                else:
                    metrics.append(score_metric(name, self.rubric, item, own, reply.opinions))
        return metrics, ungraded, whole

    def _skip(
        self, name: str, item: Item, analysis: Analysis, decision: Decision, own: list[Finding]
    ) -> Skip | None:
        """Why this judge cannot score this metric, though the input has the item."""
        if not needs_llm(self.rubric.stages[item.stage].metrics[name]):
            unknown = Skip("The right form of a transcript's tool inputs is not known.")
            return unknown if analysis.form == "transcript" else None
        if self.panel:
            return None
        if name in self.rubric.added:
            return Skip("Only an LLM judge can rate a team's own metric.", unchecked=True)
        unweighed = item.stage == "justification" and decision.status == "unverifiable"
        if unweighed and not any(each.severity == "high" for each in own):
            return Skip("Code cannot weigh this label. An LLM judge can.", unchecked=True)
        return None


def _ungraded(
    name: str, item: Item, status: Literal["error", "skipped"], reason: str
) -> UngradedMetric:
    return UngradedMetric(metric_name=name, question=item.number, status=status, reason=reason)


def _witness_may_decide(analysis: Analysis, checked: Checked, item: Item) -> bool:
    """A verdict with no trace has no score, but the judge can weigh it on independent evidence."""
    return (
        item.stage == "justification"
        and bool(analysis.verdict.label)
        and judged.is_open(checked.decision)
        and any(each.origin != "advisory" for each in checked.grounds.witnessed)
    )


def _package_purls(facts: Facts) -> list[str]:
    """The copies that ship or, where none is known, every package that the advisory lists."""
    flaw = facts.vulnerability
    copies: list[tuple[Package, str | None]] = [
        (Package(listed.ecosystem or each.package.ecosystem, listed.name), each.version)
        for each in facts.of(Installed)
        if (listed := flaw.listed(each.package)) and each.version and each.ships is not False
    ]
    # The pipeline's intel also lists vendors' products that embed the package. They have no purl.
    listed_packages, text = affected_packages(flaw), flaw.description.lower()
    real = [x for x in listed_packages if flaw.ranges[x] or short_name(x).lower() in text]
    purls = (purl_of(*each) for each in copies or [(x, None) for x in real or listed_packages])
    return list(dict.fromkeys(filter(None, purls)))


def _aliases(facts: Facts) -> list[str]:
    """None from a record that covers several CVEs, since a verdict is on one of them."""
    ids = facts.vulnerability.ids
    return ids[1:] if sum(each.startswith("CVE-") for each in ids) <= 1 else []


def _case(analysis: Analysis) -> Case:
    name, _, tag = (analysis.image or "").rpartition(":")
    return Case(
        cve=analysis.cve_id,
        component=analysis.component or analysis.repository or analysis.package or name,
        version=analysis.component_version or analysis.ref or tag,
        ref=analysis.ref or analysis.package,
    )

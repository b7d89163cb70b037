"""The arithmetic: from findings and ratings to criteria, metrics, stages and an overall score."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median

from msgspec.structs import replace

from secjudge.cve.checks.inputs import integrity
from secjudge.cve.model import NODE_OF_STAGE, CriterionScore, Finding, MetricScore, Stage
from secjudge.cve.scoring.items import Item
from secjudge.cve.scoring.prompts import SCALE
from secjudge.cve.scoring.rubric import Metric, Rubric
from secjudge.judge.panel import Opinion

_BANDS = ((0.9, "Excellent"), (0.7, "Good"), (0.5, "Adequate"), (0.3, "Poor"), (0, "Fail"))
# A medium finding fails a two-criterion metric under the rules. Low ones alone rarely do.
_PENALTIES = {"low": 0.2, "medium": 0.7, "high": 1.0}
_CAP_SHARE_OF_THRESHOLD = 0.6
# The score of the rating "partly met, with a lapse that could mislead".
_MISLEADING = 0.5
_DECIMALS = 4


def band(score: float) -> str:
    return next(name for lower_bound, name in _BANDS if score >= lower_bound)


def needs_llm(metric: Metric) -> bool:
    return any(criterion.asks for criterion in metric.criteria.values())


def score_metric(
    name: str, rubric: Rubric, item: Item, findings: Sequence[Finding], opinions: Sequence[Opinion]
) -> MetricScore:
    """Score by the panel's `opinions` or, given none, by the item's `findings` alone."""
    metric = rubric.stages[item.stage].metrics[name]
    opinions = opinions if needs_llm(metric) else []
    own = [each for each in findings if not metric.criteria.keys().isdisjoint(each.lowers)]
    by_code = _by_code(metric, item, own)
    rated = {each.model: _rated(metric, by_code, each) for each in opinions}
    bounded = {model: list(map(_lower, sheet, by_code)) for model, sheet in rated.items()}
    panel = {model: _judged(metric, sheet) for model, sheet in bounded.items()}
    criteria = by_code
    uncapped = score = _weighted(by_code)
    if opinions:
        uncapped = round(median(_judged(metric, sheet) for sheet in rated.values()), _DECIMALS)
        score = round(median(panel.values()), _DECIMALS)
        # The reasons shown are the middle judge's.
        criteria = bounded[sorted(panel, key=panel.__getitem__)[(len(panel) - 1) // 2]]
    reasons = [f"{each.name} {each.score:.2f}: {each.evidence}" for each in criteria]
    if not opinions:
        faults = dict.fromkeys(finding.message for finding in own)
        reasons = list(faults) or ["No rule found a fault."]
    if serious := next((finding for finding in own if finding.severity == "high"), None):
        score = min(score, round(metric.threshold * _CAP_SHARE_OF_THRESHOLD, _DECIMALS))
        if score < uncapped:
            reasons.insert(
                0, f"Capped by a serious finding{f': {serious.message}' if opinions else '.'}"
            )
    notes = list(dict.fromkeys(each.notes for each in opinions if each.notes))
    asked = [name for name, criterion in metric.criteria.items() if criterion.asks]
    return MetricScore(
        llm_node=NODE_OF_STAGE[item.stage],
        metric_name=name,
        metric_score=score,
        metric_reasoning=" ".join([*reasons, *notes]).strip(),
        model_input=item.question.question if item.question else None,
        model_output=item.question.answer if item.question else None,
        question=item.number,
        threshold=metric.threshold,
        passed=score >= metric.threshold,
        band=band(score),
        criteria=criteria,
        uncapped_score=uncapped if score < uncapped else None,
        panel=panel if len(panel) > 1 else None,
        split=len({each >= metric.threshold for each in panel.values()}) > 1,
        dropped_quotes=sum(each.ratings[key].quote_dropped for each in opinions for key in asked),
        truncated=bool(notes),
    )


def stage_scores(
    metrics: Sequence[MetricScore], failed: set[str], rubric: Rubric
) -> dict[Stage, float | None]:
    """Where the judge `failed` throughout a stage, what code decided cannot stand for it all."""
    scores: dict[Stage, float | None] = {}
    for name, stage in rubric.stages.items():
        own = [each for each in metrics if each.metric_name in stage.metrics]
        judged = any(needs_llm(stage.metrics[each.metric_name]) for each in own)
        stands = own and (judged or failed.isdisjoint(stage.metrics))
        scores[name] = round(fmean(each.metric_score for each in own), 6) if stands else None
    return scores


def overall_score(scores: Mapping[Stage, float | None], rubric: Rubric) -> float | None:
    graded = {stage: score for stage, score in scores.items() if score is not None}
    weights = [rubric.weights[stage] for stage in graded]
    return round(fmean(graded.values(), weights), 6) if any(weights) else None


def _by_code(metric: Metric, item: Item, findings: Sequence[Finding]) -> list[CriterionScore]:
    total = sum(criterion.weight for criterion in metric.criteria.values())
    counted = integrity(item.question) if item.question and not needs_llm(metric) else {}
    scores = []
    for name, criterion in metric.criteria.items():
        score, evidence, quote = counted.get(name) or _by_findings(name, findings)
        weight = criterion.weight / total
        scores.append(
            CriterionScore(name=name, weight=weight, score=score, evidence=evidence, quote=quote)
        )
    return scores


def _rated(metric: Metric, by_code: list[CriterionScore], opinion: Opinion) -> list[CriterionScore]:
    def rated(each: CriterionScore) -> CriterionScore:
        rating = opinion.ratings[each.name]
        score = rating.rating / (len(SCALE) - 1)
        return replace(each, score=score, evidence=rating.evidence, quote=rating.quote)

    return [rated(each) if metric.criteria[each.name].asks else each for each in by_code]


def _lower(by_judge: CriterionScore, by_code: CriterionScore) -> CriterionScore:
    """No rating lifts a criterion above what the findings leave of it."""
    return by_code if by_code.score < by_judge.score else by_judge


def _judged(metric: Metric, criteria: Sequence[CriterionScore]) -> float:
    """The other criteria cannot make up for a misleading lapse in an essential one."""
    essential = (each.score for each in criteria if metric.criteria[each.name].essential)
    return min([_weighted(criteria), *(score for score in essential if score <= _MISLEADING)])


def _by_findings(criterion: str, findings: Sequence[Finding]) -> tuple[float, str, str]:
    own = [finding for finding in findings if criterion in finding.lowers]
    if not own:
        return 1.0, "No rule found a fault.", ""
    score = max(0.0, 1 - sum(_PENALTIES[finding.severity] for finding in own))
    evidence = " ".join(dict.fromkeys(finding.message for finding in own))
    return round(score, _DECIMALS), evidence, own[0].quote


def _weighted(criteria: Sequence[CriterionScore]) -> float:
    return round(sum(each.weight * each.score for each in criteria), _DECIMALS)

"""`bench score`: from a gold file and a model's raw answers to a recorded run."""

import hashlib
import heapq
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from secjudge.bench import rubric
from secjudge.bench.axes.behavior import rate_by_judge, rate_by_keywords
from secjudge.bench.axes.claims import check_claims
from secjudge.bench.axes.classification import Classifier
from secjudge.bench.axes.encoder import DEFAULT_ENCODER
from secjudge.bench.axes.explanation import choose_encoder, score_explanations
from secjudge.bench.files import (
    Gold,
    Prediction,
    digest_of,
    read_gold,
    read_predictions,
    seeded_rank,
)
from secjudge.bench.labels.answer import Answer
from secjudge.bench.labels.tables import tables
from secjudge.bench.model import Item, Resampling, SpotCheck, Summary
from secjudge.bench.results import subject_of, write_results
from secjudge.bench.settings import BenchSettings, bench_settings
from secjudge.bench.summary import summarise
from secjudge.core.errors import InputError
from secjudge.core.output import check_output, count_of, shorten
from secjudge.core.redaction import mask
from secjudge.core.settings import SETTINGS_FILE, Settings
from secjudge.core.tasks import OnProgress, for_each, no_progress
from secjudge.judge.completion import without_reasoning
from secjudge.judge.panel import open_panel
from secjudge.judge.settings import has_llm_judge, judge_settings
from secjudge.runs.model import JudgeInfo
from secjudge.runs.store import Store

_SPOT_CHECKS, _SPOT_CHECK_CHARS = 20, 4000


class Scored(NamedTuple):
    summary: Summary
    items: list[Item]


class _Text(NamedTuple):
    """A free-text answer, with what it is judged against."""

    item: Item
    gold: Gold
    answer: str


async def score(
    gold: Path,
    predictions: Path,
    settings: Settings,
    *,
    output: Path | None = None,
    model: str | None = None,
    weights: dict[str, float] | None = None,
    encoder: str | None = None,
    seed: int | None = None,
    concurrency: int | None = None,
    scheduler: str | None = None,
    use_judge: bool = True,
    on_progress: OnProgress = no_progress,
) -> Scored:
    """Score every gold item, record the run, and write the results file if one is named."""
    check_output(output, gold, predictions, kind="bench results")
    chosen = bench_settings(settings, encoder=encoder, seed=seed)
    source = "--weights" if weights else f"{SETTINGS_FILE}, [bench.weights]"
    weights = rubric.checked_weights(weights or chosen.weights, source)
    items, texts, named = _read(gold, predictions, Classifier(chosen.synonyms))
    behaviors, explanations = (
        [text for text in texts if text.item.task == task] for task in rubric.TEXT_TASKS
    )
    tasks = {item.task for item in items}
    text_items = sum(item.task in rubric.TEXT_TASKS and item.score is not None for item in items)
    encoder = choose_encoder(chosen.encoder, "explanation" in tasks and scheduler is None)
    version = _rubric_version(chosen, weights, encoder if "explanation" in tasks else None)
    judge = JudgeInfo("rules", None, version)
    if use_judge and "behavior" in tasks and has_llm_judge(settings):
        judge = JudgeInfo("llm", ",".join(judge_settings(settings).models), version)

    with Store(settings) as store, store.recording("bench", judge) as run:
        usage = None
        if judge.kind == "llm":
            usage = await _judge(behaviors, settings, store, concurrency, on_progress)
        else:
            for text in behaviors:
                rate_by_keywords(*text)
        pairs = [(text.gold.answer_text, text.answer) for text in explanations]
        await score_explanations(
            [text.item for text in explanations], pairs, encoder, scheduler, on_progress
        )
        for text in texts:
            text.item.claims, text.item.false_claims = check_claims(text.gold, text.answer)

        resampling = Resampling(chosen.seed, chosen.resamples)
        axes, composite = summarise(items, weights, resampling, judge, encoder, text_items)
        summary = Summary(
            run_id=run.id,
            judge=judge,
            model=(model or "").strip() or named,
            axes=axes,
            composite=composite,
            readings=rubric.READINGS,
            bootstrap=resampling,
            tables=tables().versions,
            synonyms=chosen.synonyms,
            usage=usage,
            spot_check=_spot_check(explanations or behaviors, chosen.seed),
        )
        run.details = msgspec.to_builtins(summary)
        if any(item.score is None for item in items):
            run.status = "incomplete"
        store.add_subjects(run, (subject_of(item, weights) for item in items))
    if output:
        write_results(output, summary, items)
    return Scored(summary, items)


def _read(
    gold_file: Path, predictions: Path, classifier: Classifier
) -> tuple[list[Item], list[_Text], str | None]:
    """Labels are graded as they stream past, so only free text stays in memory."""
    items: dict[str, Item] = {}
    references: dict[str, Gold] = {}
    for where, gold in read_gold(gold_file):
        items[gold.id] = item = Item(gold.id, gold.task, gold.dataset, "missing", 0.0)
        if gold.task in rubric.LABEL_TASKS:
            item.gold = classifier.gold(gold, where)
        else:
            references[gold.id], item.reference = gold, digest_of(gold.answer_text)
    waiting, unknown, models, texts = dict(items), [], set(), []
    for prediction in read_predictions(predictions):
        models.add(prediction.model)
        if prediction.id not in items:
            unknown.append(prediction.id)
        elif answer := _grade(item := waiting.pop(prediction.id), prediction, classifier):
            texts.append(_Text(item, references[item.id], answer))
    if unknown:
        named = ", ".join(f"'{shorten(name, 60)}'" for name in unknown[:5])
        raise InputError(
            f"{predictions} has {count_of(len(unknown), 'unknown id')}, not in {gold_file}: "
            f"{named}{', …' if len(unknown) > 5 else ''}",
            "Score the predictions against the gold file that they were made from.",
        )
    for item in waiting.values():
        _grade(item, Prediction(item.id), classifier)
    return list(items.values()), texts, ", ".join(sorted(models - {""})) or None


def _grade(item: Item, prediction: Prediction, classifier: Classifier) -> str:
    """Settles all but a free-text answer, which it returns."""
    answer, item.cut_off = "", prediction.cut_off
    if item.task in rubric.LABEL_TASKS:
        classifier.grade(item, prediction.text)
        if item.status == "unreadable":
            item.reason = f"No label in: {shorten(mask(prediction.text[-400:]), 400)[-120:]}"
    elif text := without_reasoning(prediction.text):
        item.status = "refused" if Answer(text, False).is_refusal else "answered"
        answer = text if item.status == "answered" else ""
    if prediction.error:
        item.status, item.score = "ungraded", None
        item.reason = shorten(mask(prediction.error), 300)
    elif prediction.refused and item.status == "missing":
        item.status = "refused"
    return answer


async def _judge(
    texts: Sequence[_Text],
    settings: Settings,
    store: Store,
    concurrency: int | None,
    on_progress: OnProgress,
) -> dict[str, Any]:
    done = 0
    async with open_panel(settings, store, concurrency=concurrency) as panel:

        async def rate(text: _Text) -> None:
            nonlocal done
            await rate_by_judge(*text, panel)
            on_progress(done := done + 1, len(texts))

        await for_each(texts, rate, panel.settings.concurrency)
    return msgspec.structs.asdict(panel.client.usage)


def _rubric_version(chosen: BenchSettings, weights: dict[str, float], encoder: str | None) -> str:
    """Names every choice that changes scores, so that unlike runs are not compared."""
    parts = [rubric.VERSION]
    if encoder not in (None, DEFAULT_ENCODER):
        parts.append(f"encoder:{encoder}")
    if weights != rubric.WEIGHTS:
        parts.append("weights:" + "/".join(f"{weight:g}" for weight in weights.values()))
    if any(chosen.synonyms.values()):
        digest = hashlib.sha256(msgspec.json.encode(chosen.synonyms, order="sorted"))
        parts.append(f"synonyms:{digest.hexdigest()[:8]}")
    return "+".join(parts)


def _spot_check(texts: Sequence[_Text], seed: int) -> list[SpotCheck]:
    def cut(text: str) -> str:
        return mask(text[:_SPOT_CHECK_CHARS]) + ("…" if len(text) > _SPOT_CHECK_CHARS else "")

    sample = heapq.nsmallest(_SPOT_CHECKS, texts, lambda text: seeded_rank(seed, text.item.id))
    return [
        SpotCheck(
            item.id,
            item.task,
            *(cut(gold.input), cut(gold.answer_text), cut(answer)),
            item.score,
            item.reason,
        )
        for item, gold, answer in sample
    ]

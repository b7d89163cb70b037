"""The `explanation` axis: ROUGE-L and BERTScore against the reference."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec

from secjudge.bench.axes.bertscore import Pair, bert_scores
from secjudge.bench.axes.encoder import DEFAULT_ENCODER, ENCODERS
from secjudge.bench.axes.overlap import rouge_l
from secjudge.bench.model import Item
from secjudge.core.errors import InputError, ServiceError, missing_extra, nearest
from secjudge.core.tasks import OnProgress
from secjudge.runs.executors import open_workers

log = logging.getLogger(__name__)

NO_ENCODER = "none"
_EXTRA = ("ctranslate2", "huggingface_hub", "safetensors", "tokenizers")


def choose_encoder(asked: str | None, needed_here: bool) -> str:
    """`needed_here` is false when there is nothing to encode, or a cluster does it."""
    name = asked.rpartition("/")[2].lower() if asked else DEFAULT_ENCODER
    if name not in (valid := (*ENCODERS, NO_ENCODER)):
        raise InputError(f"'{asked}' is not a known encoder", nearest(name, valid))
    if name == NO_ENCODER or not needed_here or all(map(find_spec, _EXTRA)):
        return name
    if asked:
        raise missing_extra("BERTScore", "bertscore")
    log.warning(
        "%s\nUntil then, explanation is ROUGE-L alone.", missing_extra("BERTScore", "bertscore")
    )
    return NO_ENCODER


async def score_explanations(
    items: Sequence[Item],
    pairs: Sequence[Pair],
    encoder: str,
    scheduler: str | None,
    on_progress: OnProgress,
) -> None:
    for item, pair in zip(items, pairs, strict=True):
        item.score = rouge_l(*pair)
        item.figures = {"rouge_l": item.score}
    if encoder == NO_ENCODER or not items:
        return
    try:
        async with open_workers(scheduler) as workers:
            scores = await bert_scores(encoder, pairs, workers, on_progress)
    except ImportError:
        raise missing_extra("BERTScore, on every worker,", "bertscore") from None
    except ServiceError as error:
        for item in items:
            item.status, item.score, item.reason = "ungraded", None, str(error)
        return
    baseline = ENCODERS[encoder].baseline
    for item, raw in zip(items, scores, strict=True):
        rescaled = min(max((raw - baseline) / (1 - baseline), 0.0), 1.0)
        figures = {**(item.figures or {}), "bertscore": rescaled, "bertscore_raw": raw}
        item.score, item.figures = (figures["rouge_l"] + rescaled) / 2, figures

"""BERTScore F1 as `bert-score` computes it with no idf, in batches that any worker can take."""

import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from secjudge.bench.axes.encoder import Embedding, Encoder
from secjudge.core.tasks import OnProgress, for_each, no_progress
from secjudge.runs.executors import Workers

Pair = tuple[str, str]
"""A reference and an answer."""

_BATCH_CHARS = 20_000
_loaded = lru_cache(maxsize=1)(Encoder)
_loading = threading.Lock()  # The threads of one worker share one copy of the model.


def score_batch(encoder: str, pairs: Sequence[Pair]) -> list[float]:
    with _loading:
        model = _loaded(encoder)
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    embedded = dict(zip(texts, model.embed(texts), strict=True))
    return [_f1(embedded[reference], embedded[answer]) for reference, answer in pairs]


async def bert_scores(
    encoder: str, pairs: Sequence[Pair], workers: Workers, on_progress: OnProgress = no_progress
) -> list[float]:
    """Raw F1 for each pair."""
    # Sorted so that pairs with one reference share a batch, and so its encoding.
    distinct = sorted(set(pairs), key=lambda pair: (len(pair[0]), pair))
    scores: dict[Pair, float] = {}

    async def score(batch: list[Pair]) -> None:
        done = await workers.run(score_batch, encoder, batch)
        scores.update(zip(batch, done, strict=True))
        on_progress(len(scores), len(distinct))

    on_progress(0, len(distinct))
    await for_each(_batches(distinct), score, workers.threads)
    return [scores[pair] for pair in pairs]


def _batches(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    batch, size = [], 0
    for pair in pairs:
        batch.append(pair)
        if (size := size + sum(map(len, pair))) >= _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _f1(reference: Embedding, answer: Embedding) -> float:
    """The start and end tokens can be matched, but do not look for a match themselves."""
    if not (reference.is_content.any() and answer.is_content.any()):
        return 0.0
    # Not `@`: BLAS would start threads that then spin against the encoder's.
    similarity = np.einsum("ad,rd->ar", answer.vectors, reference.vectors)
    precision = similarity.max(axis=1)[answer.is_content].mean()
    recall = similarity.max(axis=0)[reference.is_content].mean()
    return float(2 * precision * recall / (precision + recall))

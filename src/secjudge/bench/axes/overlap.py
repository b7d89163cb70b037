"""Word overlap between an answer and its reference: ROUGE-L, and the keyword rating."""

import re

from secjudge.bench.axes.porter import stem

_WORDS = re.compile(r"[a-z0-9]+")


def words(text: str) -> list[str]:
    return _WORDS.findall(text.lower())


def keyword_overlap(reference: str, answer: str) -> float:
    """The share of the reference's distinct words that the answer has."""
    wanted = set(words(reference))
    return len(wanted.intersection(words(answer))) / len(wanted) if wanted else 0.0


def rouge_l(reference: str, answer: str) -> float:
    """F1 of the longest common subsequence of stemmed words."""
    first, second = list(map(stem, words(reference))), list(map(stem, words(answer)))
    total = len(first) + len(second)
    return 2 * _common_length(*sorted((first, second), key=len)) / total if total else 0.0


def _common_length(shorter: list[str], longer: list[str]) -> int:
    """The usual table, with a whole row held in the bits of one integer."""
    places: dict[str, int] = {}
    for place, word in enumerate(shorter):
        places[word] = places.get(word, 0) | 1 << place
    row = every = (1 << len(shorter)) - 1
    for word in longer:
        if matches := row & places.get(word, 0):
            row = ((row + matches) | (row - matches)) & every
    return len(shorter) - row.bit_count()

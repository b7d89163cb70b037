"""Finding known phrases in text, whatever their case, spacing and punctuation."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+(?:\+\+|#)?")
_DENIAL = re.compile(
    r"(?:\bnot|n['’]t|\bno|\bnor|\bneither|\bunlike|(?<!other )\bthan|\binstead of)"
    r"(?: (?:an?|the|be))?[ *`'\"]{1,4}\Z",
    re.IGNORECASE,
)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


@lru_cache(2**12)
def key_of(text: str) -> str:
    """`Agent Tesla` and `agent_tesla` have the key `agenttesla`."""
    return "".join(words_of(text))


def is_ruled_out(text: str, start: int) -> bool:
    """Whether what begins at `start` is named only to reject it, as in "not Emotet"."""
    return bool(start and _DENIAL.search(text, max(start - 24, 0), start))


class Phrases:
    """Keys and their labels. An empty label marks a phrase that is too ambiguous to read."""

    def __init__(self, labels: Mapping[str, str]) -> None:
        self.labels = labels
        self._keys = sorted(labels)

    def find(self, text: str) -> list[str]:
        """The labels of the longest phrases, from left to right."""
        text = text.casefold()
        words, found, start = list(_WORD.finditer(text)), [], 0
        while start < len(words):
            key, label, after = "", "", start + 1
            for end in range(start, len(words)):
                key += words[end][0]
                place = bisect_left(self._keys, key)
                if place == len(self._keys) or not self._keys[place].startswith(key):
                    break
                if key in self.labels:
                    label, after = self.labels[key], end + 1
            if label and not is_ruled_out(text, words[start].start()):
                found.append(label)
            start = after
        return found

"""Text as words, and lists of phrases to look for among them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# A name such as `x/net/html.Parse` is one word, so that none of its parts is taken for English.
_WORD = re.compile(r"[\w$]+(?:(?:[.'’/#@-]|::?)[\w$]+)*(?:\(\))?|[.,;:()?=—–]|(?<= )--?(?= )")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_IRREGULAR = {"can't": ("cannot",), "won't": ("will", "not"), "it's": ("it", "is")}


class Word(NamedTuple):
    plain: str
    """In lower case. A contraction gives two words, and every dash is `;`."""
    start: int
    end: int


def words_in(text: str) -> Iterator[Word]:
    """Words and punctuation marks, without Markdown."""
    for found in _WORD.finditer(text):
        word = found[0].lower().replace("’", "'").strip("_")
        if word.endswith("n't") or word in _IRREGULAR:
            parts = _IRREGULAR.get(word) or (word.removesuffix("n't"), "not")
            yield from (Word(part, *found.span()) for part in parts)
        elif word:
            yield Word(";" if word[0] in "—–-" else word, *found.span())


def plain_words(text: str) -> tuple[str, ...]:
    return tuple(word.plain for word in words_in(text))


def unescaped(output: str) -> str:
    """A tool's result is often JSON or a repr, which spells line ends and rare characters out."""
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", output)
    # JSON writes a character beyond U+FFFF as two.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Phrases:
    """Comma-separated phrases. A phrase can offer a choice of words, as `is|are safe` does."""

    def __init__(self, *lines: str) -> None:
        self.by_first_word: dict[str, list[list[set[str]]]] = {}
        for phrase in (each for line in lines for each in line.split(", ")):
            first, *rest = (set(choice.split("|")) for choice in phrase.split())
            for word in first:
                self.by_first_word.setdefault(word, []).append(rest)

    def __contains__(self, word: str) -> bool:
        return [] in self.by_first_word.get(word, ())

    def length_at(self, words: Sequence[str], start: int) -> int:
        """Of the longest phrase that starts there, or 0."""
        longest = 0
        for rest in self.by_first_word.get(words[start], ()) if start < len(words) else ():
            following = words[start + 1 : start + 1 + len(rest)]
            if len(following) == len(rest) and all(map(set.__contains__, rest, following)):
                longest = max(longest, 1 + len(rest))
        return longest

    def spans(self, words: Sequence[str]) -> Iterator[tuple[int, int]]:
        for start, word in enumerate(words):
            if word in self.by_first_word and (length := self.length_at(words, start)):
                yield start, start + length

    def occur_in(self, words: Sequence[str]) -> bool:
        return any(self.spans(words))

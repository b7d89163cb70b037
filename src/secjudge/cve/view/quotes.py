"""Finding a quote in the text that it came from, and marking it there."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# Whitespace and JSON's escapes, in which a true quote may differ from its source.
_FILLER = re.compile(r"(?:\\[ntr]|[\s\\])+")


class Piece(NamedTuple):
    text: str
    quoted: bool


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """Where the quote first stands, allowing for other whitespace and escapes."""
    if not (bare := _FILLER.sub("", quote)):
        return None
    if (start := text.find(quote)) >= 0:
        return start, start + len(quote)
    if (start := _FILLER.sub("", text).find(bare)) < 0:
        return None
    end = start + len(bare)
    for filler in _FILLER.finditer(text):
        if filler.start() >= end:
            break
        start += len(filler[0]) if filler.start() <= start else 0
        end += len(filler[0])
    return start, end


def highlight(text: str, quotes: Iterable[str]) -> list[Piece]:
    """The whole text, in pieces."""
    pieces, done = [], 0
    for start, end in sorted(filter(None, (locate(quote, text) for quote in set(quotes)))):
        start = max(start, done)
        pieces += [Piece(text[done:start], False), Piece(text[start:end], True)]
        done = max(end, done)
    return [piece for piece in (*pieces, Piece(text[done:], False)) if piece.text]

"""A job's texts made ready to read: quotes located in them, and search results unpacked."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from secjudge.cve.model import JobResult, ToolCall

# Whitespace and JSON's escapes, in which a true quote may differ from its source.
_FILLER = re.compile(r"(?:\\[ntr]|[\s\\])+")


class Piece(NamedTuple):
    text: str
    quoted: bool


class Hit(NamedTuple):
    """One result of a code search or, with no `content`, the tool's own words around them."""

    title: list[Piece]
    content: list[Piece] | None = None


class ShownCall(NamedTuple):
    input: list[Piece]
    output: list[Piece]
    """Exactly as the tool returned it."""
    hits: list[Hit]
    quoted: bool
    quoted_only_raw: bool
    """Some quote is in `output` and in none of the hits."""


class Evidence:
    def __init__(self, result: JobResult) -> None:
        self._findings = [finding for finding in result.findings if finding.quote]
        placed = {finding.quote for finding in self._findings}
        self._by_judge = [
            (metric.question, criterion.quote)
            for metric in result.metrics
            for criterion in metric.criteria
            if criterion.quote and criterion.quote not in placed
        ]
        self.call_numbers = {
            call.span_id: number
            for number, call in reversed(list(enumerate(result.analysis.all_calls)))
            if call.span_id
        }

    def text(self, text: str, span_id: str | None, question: int | None = None) -> list[Piece]:
        return highlight(text, self._quotes(span_id, question))

    def call(self, call: ToolCall, question: int | None) -> ShownCall:
        output, quotes = call.output or "", self._quotes(call.span_id, question)
        found = [quote for quote in quotes if locate(quote, output)]
        results = search_results(output)
        given = highlight(call.input, quotes)
        return ShownCall(
            given,
            highlight(output, found),
            [
                Hit(highlight(title, found), None if content is None else highlight(content, found))
                for title, content in results
            ],
            quoted=bool(found) or any(piece.quoted for piece in given),
            quoted_only_raw=any(
                not any(locate(quote, text or "") for result in results for text in result)
                for quote in found
            ),
        )

    def _quotes(self, span_id: str | None, question: int | None) -> list[str]:
        """A finding names its span. A judge quotes anything that it was shown."""
        named = [
            finding.quote
            for finding in self._findings
            if (
                finding.span_id == span_id
                if finding.span_id
                else finding.question in (None, question)
            )
        ]
        return named + [quote for number, quote in self._by_judge if number in (None, question)]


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


def search_results(output: str) -> list[tuple[str, str | None]]:
    """The sources and code in JSON lists of `{source, content}`, and any text between the lists.

    Empty when the output has another shape, so nothing that the tool said is ever left out.
    """
    results: list[tuple[str, str | None]] = []
    decoder, position = json.JSONDecoder(), 0
    while (start := output.find("[", position)) >= 0:
        results.append((output[position:start].strip(), None))
        try:
            hits, position = decoder.raw_decode(output, start)
        except (ValueError, RecursionError):
            return []
        for hit in hits:
            is_hit = isinstance(hit, dict) and hit.keys() == {"source", "content"}
            if not is_hit or not all(isinstance(value, str) for value in hit.values()):
                return []
            results.append((hit["source"], hit["content"]))
        results += [] if hits else [("[]", None)]
    if all(content is None for _, content in results):
        return []
    results.append((output[position:].strip(), None))
    return [result for result in results if result != ("", None)]

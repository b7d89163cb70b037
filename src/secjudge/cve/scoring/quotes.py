"""Finds a judge's quote in what a tool wrote or in the independent evidence, and nowhere else."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from secjudge.cve.facts.model import Facts, Failed, NoMatch, NotLocated
from secjudge.cve.model import Analysis, Evidence, ToolCall
from secjudge.cve.scoring.outputs import is_hearsay, unwrapped
from secjudge.cve.scoring.witnessed import line_of
from secjudge.judge.ratings import squeezed

_LEAST_QUOTE_CHARS, _LEAST_OWN_CHARS = 8, 3
_ECHOED_WORDS = 5
# A judge's quote is capped, so this much of a long line of independent evidence stands for it.
_ENOUGH_OF_A_LINE = 40
# With fewer results of a tool, the words that they share may be their content.
_RESULTS_THAT_SHOW_A_WRAPPER = 3
# The gaps that leave nothing to weigh. Whether a narrowed search was enough is for the judge.
_NO_RESULT = ("it failed", "it hid its errors", "it may not have run")
_WORD, _KEY = re.compile(r"\w+"), re.compile(r"""["'](\w+)["']:""")


class Searches(NamedTuple):
    """Calls by their place in `Analysis.all_calls`."""

    found_nothing: set[int | None]
    failed: set[int | None]
    """These show no absence, though another part of the same command may show something."""


class Found(NamedTuple):
    evidence: Evidence
    identity: object
    """Two quotes with the same one are the same evidence."""
    is_positive: bool
    """It shows something of the product, as opposed to an empty result or the advisory."""


def searches_of(analysis: Analysis, facts: Facts) -> Searches:
    found_nothing = {each.call for each in facts.of(NoMatch)}
    broken = (each for each in facts.of(NoMatch) if each.gap in _NO_RESULT)
    failed = {each.call for each in (*facts.of(Failed), *facts.of(NotLocated), *broken)}
    # Some agents mark a search that finds nothing as an error, for its exit code.
    marked = {place for place, call in enumerate(analysis.all_calls) if call.failed}
    return Searches(found_nothing, failed | (marked - found_nothing))


class Quotes:
    def __init__(
        self, calls: Sequence[ToolCall], searches: Searches, witnessed: Sequence[Evidence]
    ) -> None:
        self._calls, self._searches, self._witnessed = calls, searches, witnessed
        self._inputs = [squeezed(call.input) for call in calls]

    @cached_property
    def _outputs(self) -> list[tuple[str, ...]]:
        return list(map(_quotable, self._calls))

    @cached_property
    def _wrappers(self) -> dict[str, set[str]]:
        results: dict[str, set[str]] = defaultdict(set)
        for call in self._calls:
            results[call.tool].add(call.output or "")
        return {
            tool: set.intersection(*(set(_WORD.findall(each)) for each in outputs))
            for tool, outputs in results.items()
            if len(outputs) >= _RESULTS_THAT_SHOW_A_WRAPPER
        }

    def find(self, quote: str, step: int) -> Found | None:
        """`step`, counted from 1, matters only for a result that has nothing to quote."""
        if found := self._absence(quote, step - 1):
            return found
        if len(squeezed(quote)) < _LEAST_QUOTE_CHARS:
            return None
        return self._in_outputs(quote) or self._in_witnessed(quote)

    def _absence(self, quote: str, place: int) -> Found | None:
        if not 0 <= place < len(self._calls) or place in self._searches.failed:
            return None
        call = self._calls[place]
        is_empty = place in self._searches.found_nothing or not self._says_more(call.output, call)
        stands = any(squeezed(quote) in each for each in self._outputs[place])
        if not (is_empty and stands) or self._says_more(quote, call):
            return None
        whole = (call.output or "")[:200]
        evidence = Evidence(side="for", origin="trace", quote=whole, span_id=call.span_id)
        return Found(evidence, (call.tool, call.input), is_positive=False)

    def _in_outputs(self, quote: str) -> Found | None:
        text = squeezed(quote)
        for call, sent, returned in zip(self._calls, self._inputs, self._outputs, strict=True):
            # From here on it may be the agent's own text: an echo, or a file that it wrote.
            if text in sent:
                return None
            stands = any(text in each for each in returned) and not _is_stray_word(quote, call)
            if stands and self._says_more(quote, call) and not _echoes(quote, call):
                evidence = Evidence(side="for", origin="trace", quote=quote, span_id=call.span_id)
                return Found(evidence, text, is_positive=True)
        return None

    def _in_witnessed(self, quote: str) -> Found | None:
        """The words around a line's own text are ours, and would fit any product."""
        text = squeezed(quote)
        for each in self._witnessed:
            own = squeezed(each.quote)
            holds_it = own[:_ENOUGH_OF_A_LINE] in text or (
                len(text) >= _ENOUGH_OF_A_LINE and text in own
            )
            if own and holds_it and text in squeezed(line_of(each)):
                return Found(each, each, is_positive=each.origin != "advisory")
        return None

    def _says_more(self, text: str | None, call: ToolCall) -> bool:
        """Than the call's input, and than what the tool wraps every result in."""
        given = {*_words(call.input), *_KEY.findall(call.output or "")}
        own = _words(text or "") - given - self._wrappers.get(call.tool, set())
        return len("".join(own)) >= _LEAST_OWN_CHARS


def _quotable(call: ToolCall) -> tuple[str, ...]:
    """The output in both forms that a judge may quote."""
    if call.output is None or is_hearsay(call):
        return ()
    return squeezed(call.output), squeezed(unwrapped(call.output))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(re.sub(r"\\[ntr]", " ", text)))


def _is_stray_word(quote: str, call: ToolCall) -> bool:
    """One word shows nothing, unless it is a whole line, as in a listing."""
    lines = map(str.strip, re.split(r'\\n|[\n"]', call.output or ""))
    return len(_WORD.findall(quote)) < 2 and quote not in lines


def _echoes(quote: str, call: ToolCall) -> bool:
    """Whether it holds a stretch of the input's prose, as in "Results for ..."."""
    words, sent = quote.split(), " ".join(call.input.split())
    runs = (words[at : at + _ECHOED_WORDS] for at in range(len(words) - _ECHOED_WORDS + 1))
    return any(" ".join(run) in sent for run in runs)

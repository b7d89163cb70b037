"""One job, made ready to read: each quote is marked in its text and knows where it is from."""

import re
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import quote as percent_encode

from secjudge.core.redaction import mask_known
from secjudge.cve.facts.readers.shell.tools import shell_command
from secjudge.cve.labels import MEANINGS
from secjudge.cve.model import Evidence, Finding, JobResult, ToolCall, repository_key
from secjudge.cve.view import scores
from secjudge.cve.view.quotes import Piece, highlight, locate
from secjudge.cve.view.unpacking import Parts, unpack

# Hosts whose addresses for a file and line are known. A link is never made to any other.
_FORGE = re.compile(r"(?:github|gitlab)\.com(?:/\w[\w.-]*){2,}", re.ASCII)


class Part(NamedTuple):
    """A file that a search found, a result's field or, with no `content`, the tool's words."""

    title: list[Piece]
    content: list[Piece] | None = None


class ShownCall(NamedTuple):
    input: list[Piece]
    is_command: bool
    output: list[Piece]
    """Exactly as the tool returned it."""
    parts: list[Part]
    """The output unpacked, if it can be."""
    remarks: list[str]
    """Its short fields, such as an exit code."""
    quoted: bool
    quoted_only_raw: bool
    """Some quote is in `output` and in none of the parts."""


class JobPage:
    meanings = MEANINGS
    stage_of = staticmethod(scores.stage_of)

    def __init__(self, result: JobResult, anchor: str) -> None:
        self.result, self.anchor = result, anchor
        self._calls = result.analysis.all_calls
        self._numbers = {id(call): number for number, call in enumerate(self._calls, 1)}
        self._named: dict[str | None, list[ToolCall]] = defaultdict(list)
        for call in self._calls:
            self._named[call.span_id].append(call)
        self._findings: dict[str | None, list[Finding]] = defaultdict(list)
        for finding in result.findings:
            self._findings[finding.span_id or None].append(finding)
        placed = {finding.quote for finding in result.findings}
        self._by_judge = [
            (metric.question, criterion.quote)
            for metric in result.metrics
            for criterion in metric.criteria
            if criterion.quote and criterion.quote not in placed
        ]
        self._homes = {
            each: self.call_holding(each.quote, each.span_id)
            for each in result.decision.evidence
            if each.origin == "trace"
        }

    def call_anchor(self, call: ToolCall) -> str:
        return f"{self.anchor}/call-{self._numbers[id(call)]}"

    def call_holding(self, quote: str, span_id: str | None) -> ToolCall | None:
        """Not every input gives its calls ids, and some give several calls the same."""
        named = self._named[span_id] if span_id else []
        holding = (call for call in named or self._calls if _holds(call, quote))
        return next(holding, self.call_named(span_id))

    def call_named(self, span_id: str | None) -> ToolCall | None:
        return next(iter(self._named[span_id]), None) if span_id else None

    @staticmethod
    def command(call: ToolCall) -> str | None:
        asked = shell_command(call)
        return asked.command if asked else None

    def home(self, evidence: Evidence) -> ToolCall | None:
        return self._homes.get(evidence)

    def as_read(self, evidence: Evidence) -> str:
        """Its quote without the escapes of the tool's JSON, and marked if cut within a word."""
        call = self.home(evidence)
        output = (call and call.output) or ""
        for text in (*(text for _, text in unpack(output)[0]), output):
            if text and (found := locate(evidence.quote, text)):
                start, end = found
                return text[start:end] + "…" * bool(re.match(r"\w\w", text[end - 1 : end + 1]))
        return evidence.quote

    def file_link(self, evidence: Evidence) -> str | None:
        """The line on the repository's own site, at the analysed commit."""
        analysis = self.result.analysis
        repository = repository_key(analysis.repository or "")
        if evidence.origin != "source" or not _FORGE.fullmatch(repository):
            return None
        if not (analysis.ref and evidence.path):
            return None
        path = mask_known(f"{analysis.ref}/{evidence.path}")
        if ".." in path.split("/"):
            return None
        line = f"#L{evidence.line}" if evidence.line else ""
        return f"https://{repository}/blob/{percent_encode(path, errors='replace')}{line}"

    def text(self, text: str, span_id: str | None, question: int | None = None) -> list[Piece]:
        return highlight(text, self._quotes(span_id, question))

    def call(self, call: ToolCall, question: int | None) -> ShownCall:
        output, quotes = call.output or "", self._quotes(call.span_id, question)
        cited = [each.quote for each, home in self._homes.items() if home is call]
        found = [quote for quote in (*quotes, *cited) if _holds(call, quote)]
        parts, remarks = unpack(output)
        command = self.command(call)
        given = highlight(command or call.input, quotes)
        return ShownCall(
            given,
            bool(command),
            highlight(output, found),
            [
                Part(highlight(title, found), None if text is None else highlight(text, found))
                for title, text in parts
            ],
            remarks,
            quoted=bool(found or cited) or any(piece.quoted for piece in given),
            quoted_only_raw=not all(_in_parts(parts, quote) for quote in found),
        )

    def _quotes(self, span_id: str | None, question: int | None) -> list[str]:
        """A finding names its span. A judge quotes anything that it was shown."""
        unplaced = [each for each in self._findings[None] if each.question in (None, question)]
        named = [each.quote for each in (self._findings[span_id] if span_id else []) + unplaced]
        return named + [quote for number, quote in self._by_judge if number in (None, question)]


def _holds(call: ToolCall, quote: str) -> bool:
    """JSON may spell a character as an escape, so a quote can be in the unpacked text alone."""
    output = call.output or ""
    return bool(locate(quote, output)) or _in_parts(unpack(output)[0], quote)


def _in_parts(parts: Parts, quote: str) -> bool:
    return any(locate(quote, text or "") for part in parts for text in part)

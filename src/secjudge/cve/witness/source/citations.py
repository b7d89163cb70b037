"""Checks the files, lines and calls that the agent's tools and answers cite against the tree."""

import re
from collections.abc import Iterator
from itertools import pairwise
from posixpath import normpath

from secjudge.cve.facts.model import BrokenLink, CallPath, Excerpt, Fact
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.readers import read
from secjudge.cve.facts.symbols import declared_in
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.model import Analysis
from secjudge.cve.witness.source.grammars import grammar_of
from secjudge.cve.witness.source.links import Sought
from secjudge.cve.witness.source.search import LARGEST_PARSED, place_in
from secjudge.cve.witness.source.syntax import Parsed
from secjudge.cve.witness.source.tree import Tree

_CITATION = re.compile(r"(?<![\w./:@-])([\w./@-]{1,200}\.[a-z]{1,4}):(\d{1,7})(?:[-–](\d{1,7}))?\b")
_CUT = re.compile(r"…|\.\.\.|\btruncated\b|\bomitted\b|\[REDACTED", re.IGNORECASE)
_MOST_FILES, _MOST_NAMESAKES, _MOST_CITED, _MOST_LINES = 300, 8, 4, 8


class Citations:
    def __init__(self, tree: Tree, analysis: Analysis, vulnerability: Vulnerability) -> None:
        self._tree, self._vulnerability = tree, vulnerability
        self._shown = [
            (place, fact)
            for place, call in enumerate(analysis.all_calls)
            for fact in read(call) or ()
            if isinstance(fact, CallPath)
            or (isinstance(fact, Excerpt) and grammar_of(fact.path or ""))
        ]
        answers = (each.answer for each in analysis.questions)
        prose = "\n".join([analysis.verdict.reason, analysis.summary or "", *answers])
        cited = dict.fromkeys(_CITATION.findall(prose))
        self._cited = [
            each for each in cited if grammar_of(each[0]) and owner_of(each[0]) == "product"
        ]
        del self._cited[_MOST_CITED:]
        traced = (each for _, each in self._shown if isinstance(each, CallPath))
        paths = [link.path for each in traced for link in each.links]
        paths += [each[0] for each in self._cited] + [each.path or "" for _, each in self._shown]
        files = (file for path in dict.fromkeys(paths) for file in self._files(path) or ())
        wanted = list(dict.fromkeys(files))[:_MOST_FILES]
        self._data = {
            path: data
            for path, data in zip(wanted, tree.read(wanted), strict=True)
            if data is not None and len(data) <= LARGEST_PARSED
        }
        self._squeezed: dict[str, str] = {}

    def facts(self) -> Iterator[Fact]:
        """At most one `BrokenLink` for each call, and then the lines that the answers cite."""
        refuted = set()
        for call, fact in self._shown:
            check = (
                self._path(fact, call) if isinstance(fact, CallPath) else self._lines(fact, call)
            )
            if call not in refuted and (broken := next(check, None)):
                refuted.add(call)
                yield broken
        for path, first, last in self._cited:
            yield from self._cited_lines(path, int(first), int(last or first))

    def _files(self, path: str) -> list[str] | None:
        """Empty when the tree surely lacks the file. None when it cannot be expected to have it."""
        path = normpath(path.replace("\\", "/"))
        is_elsewhere = path.startswith(("/", "..", "~")) or ":" in path or "@" in path
        found = self._tree.ending_in(path)
        if is_elsewhere or owner_of(path) == "dependency":
            # /usr/lib/go/src/errors/errors.go is not the product's errors.go.
            is_vendored = owner_of(path) == "dependency"
            found = [x for x in found if "/" in x and (owner_of(x) == "dependency") == is_vendored]
            return found if 0 < len(found) <= _MOST_NAMESAKES else None
        if found:
            return found if len(found) <= _MOST_NAMESAKES else None
        is_behind_a_link = any(path == x or path.startswith(f"{x}/") for x in self._tree.links)
        return None if is_behind_a_link or not grammar_of(path) else []

    def _lines(self, excerpt: Excerpt, call: int) -> Iterator[BrokenLink]:
        files = self._files(excerpt.path or "")
        if files == []:
            yield self._missing(excerpt.path or "", call)
        if not files or not all(each in self._data for each in files):
            return
        for each in files:
            if each not in self._squeezed:
                self._squeezed[each] = _squeeze(self._data[each].decode(errors="replace"))
        lines = [x.strip() for x in excerpt.text.splitlines() if x.isascii() and not _CUT.search(x)]
        absent = [x for x in lines if not any(_squeeze(x) in self._squeezed[y] for y in files)]
        # A tool may add a line of its own. That refutes nothing unless it shows a flawed symbol.
        names = [x.name for x in self._vulnerability.symbols + self._vulnerability.suspects]
        telling = [each for each in absent if any(name in each for name in names)]
        if telling or len(absent) > len(lines) / 2:
            problem = f"{files[0]} has no line '{(telling or absent)[0][:160]}'"
            yield self._broken(problem, files[0], call)

    def _path(self, path: CallPath, call: int) -> Iterator[BrokenLink]:
        """From the flawed symbol out to where the product's own code makes its call."""
        for place, (callee, caller) in enumerate(pairwise(path.links)):
            files = self._files(caller.path)
            symbol = path.symbol if place == 0 else declared_in(callee.code)
            if files == [] and caller.owner == "product":
                yield self._missing(caller.path, call)
            elif files and symbol and all(each in self._data for each in files):
                faults = [self._fault(each, symbol.name, place == 0, call) for each in files]
                yield from (each for each in faults[:1] if each and all(faults))
            if caller.owner == "product":
                return

    def _fault(self, file: str, name: str, is_last: bool, call: int) -> BrokenLink | None:
        grammar, data = grammar_of(file), self._data[file]
        if not grammar or file.endswith(grammar.dialects):
            return None
        mentions = list(Parsed(grammar, data).mentions(name))
        if not mentions:
            return self._broken(f"the code of {file} never names {name}", file, call)
        sought = Sought(self._vulnerability, grammar)
        if not (is_last and sought.packages and all(map(sought.is_surely_another, mentions))):
            return None
        other = min(mentions[-1].meanings)[0]
        return BrokenLink(
            **place_in(self._tree, file, data, mentions[-1].offset),
            of_call=call,
            problem=f"the {name} in {file} is that of {other}",
        )

    def _cited_lines(self, path: str, first: int, last: int) -> Iterator[Fact]:
        """What really stands there, for the judge to hold against the agent's claim."""
        files = self._files(path)
        if files == []:
            yield self._missing(path, None)
        elif files and len(files) == 1 and files[0] in self._data:
            lines = self._data[files[0]].decode(errors="replace").split("\n")
            shown = lines[max(first - 1, 0) : min(max(first, last), first + _MOST_LINES - 1)]
            if first > len(lines):
                yield self._broken(f"{files[0]} ends before line {first}", files[0], None)
            elif (text := "\n".join(shown)[:800].rstrip()) and owner_of(files[0]) == "product":
                note = f"The agent cites this place. {self._tree.note}"
                yield Excerpt(
                    quote=text,
                    text=text,
                    path=files[0],
                    line=first,
                    origin="source",
                    note=note,
                    owner="product",
                )

    def _missing(self, path: str, call: int | None) -> BrokenLink:
        return self._broken(f"the source has no file {path}", path, call)

    def _broken(self, problem: str, path: str, call: int | None) -> BrokenLink:
        return BrokenLink(
            quote=f"{problem[0].upper()}{problem[1:]}." if problem.startswith("the ") else problem,
            path=path,
            origin="source",
            note=self._tree.note,
            of_call=call,
            problem=problem,
        )


def _squeeze(text: str) -> str:
    return "".join(text.split())

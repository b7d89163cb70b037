"""Gathers the facts of one analysis: from its tool results, and from independent evidence."""

import json
import re
from collections.abc import Iterator
from typing import TypeVar

from msgspec.structs import replace

from secjudge.cve.facts.advisory import vulnerability_of
from secjudge.cve.facts.builds import patches_in, settings_in
from secjudge.cve.facts.model import (
    CallPath,
    Defined,
    Excerpt,
    Fact,
    Facts,
    NoPath,
    Withdrawn,
)
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.packages import Package, is_same, release_in
from secjudge.cve.facts.readers import read_all
from secjudge.cve.facts.uses import uses_in, uses_through_dependencies
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.model import Analysis, ToolCall, repository_key

AnyFact = TypeVar("AnyFact", bound=Fact)


def gather(analysis: Analysis, known: Facts | None = None) -> Facts:
    """`known` is the independent evidence. Its OSV record outranks the agent's account."""
    calls, shown, unread = analysis.all_calls, list[Fact](), set[int]()
    for place, results in enumerate(read_all(analysis)):
        if results is None:
            unread.add(place)
        shown += (replace(each, call=place, span_id=calls[place].span_id) for each in results or ())
    facts = Facts(_vulnerability(analysis, shown, known))
    facts.unread = unread
    if known:
        facts.add(known.of(Fact))
        facts.origins |= known.origins
    if any(call.output is not None for call in calls):
        facts.origins.add("trace")
    if (words := facts.vulnerability.withdrawn) and not facts.of(Withdrawn):
        facts.add([Withdrawn(quote=words, origin="advisory", path=facts.vulnerability.record)])
    shown = _without_unbuilt_files(shown)
    shown += list(_in_excerpts(shown, facts.vulnerability))
    shown += list(uses_through_dependencies(shown))
    facts.add(_as_written(each, calls[each.call or 0]) for each in shown)
    return facts


def _vulnerability(analysis: Analysis, shown: list[Fact], known: Facts | None) -> Vulnerability:
    located = {
        each.symbol.name
        for each in shown
        if isinstance(each, Defined | NoPath | CallPath) and each.symbol
    }
    recorded = known and known.vulnerability.record
    vulnerability = (
        known.vulnerability if known and recorded else vulnerability_of(analysis, located)
    )
    names = (analysis.component, analysis.repository, analysis.package)
    products = [repository_key(each).rpartition("/")[2] for each in names if each]
    in_product = any(
        is_same(Package("", release_in(product)[0]), package)
        for product in products
        for package in vulnerability.ranges
    )
    return replace(vulnerability, language=analysis.language.lower(), in_product=in_product)


def _without_unbuilt_files(shown: list[Fact]) -> list[Fact]:
    """What one result shows of a file holds for the others: it is not the product's for sure."""
    excerpts = (each for each in shown if isinstance(each, Excerpt) and each.owner == "product")
    unbuilt = {each.path for each in excerpts if owner_of(each.path or "", each.text) != "product"}

    def doubted(fact: Fact) -> Fact:
        if isinstance(fact, CallPath):
            links = (replace(x, owner="unknown") if x.path in unbuilt else x for x in fact.links)
            return replace(fact, links=tuple(links))
        is_unbuilt = isinstance(fact, Excerpt) and fact.path in unbuilt
        return replace(fact, owner="unknown") if is_unbuilt else fact

    return list(map(doubted, shown))


def _in_excerpts(shown: list[Fact], vulnerability: Vulnerability) -> Iterator[Fact]:
    files: dict[str | int | None, list[Excerpt]] = {}
    for excerpt in (each for each in shown if isinstance(each, Excerpt)):
        files.setdefault(excerpt.path or excerpt.call, []).append(excerpt)
        yield from settings_in(excerpt, vulnerability)
    for path, excerpts in files.items():
        if str(path).endswith((".spec", ".patch", ".diff")):
            yield from patches_in(excerpts, vulnerability)
        if not str(path).endswith(".spec"):  # A patch can add a use.
            yield from uses_in(excerpts, vulnerability)


def _as_written(fact: AnyFact, call: ToolCall) -> AnyFact:
    """A quote must stand in the output as it is, where a line of code may be escaped."""
    output = call.output or ""
    if fact.quote in output:
        return fact
    escaped = json.dumps(fact.quote)[1:-1]
    longest = max(re.split(r"""[^ -~]|["'\\]""", fact.quote), key=len)
    return replace(fact, quote=escaped if escaped in output else longest)

"""Holds the SBOM and the scan against the source. Each may be of another commit, or of a part.

A call that is in doubt proves no verdict that says affected. Against others it keeps its weight.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from secjudge.cve.facts.model import CallPath, Fact, Installed, NoPath, NotLinked, NotLocated, Use
from secjudge.cve.facts.packages import comes_with_the_language
from secjudge.cve.facts.symbols import Symbol
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.inventory import ships_from, telling
from secjudge.cve.witness.source.mentions import mentioned_in
from secjudge.cve.witness.source.tree import Tree
from secjudge.cve.witness.source.versions import pinned_in


class Copies:
    """The copies of the vulnerable package that an SBOM lists, and those that the source has."""

    def __init__(
        self, tree: Tree | None, vulnerability: Vulnerability, listed: list[tuple[str, Installed]]
    ) -> None:
        """Each of `listed` comes with the file that it was found in."""
        self._tree, self._vulnerability = tree, vulnerability
        self._pins = list(pinned_in(tree, vulnerability)) if tree else []
        self._builds = {place: x for place, x in listed if x.ships and self._is_affected(x)}
        """The modules or binaries in which the SBOM has an affected copy."""
        # A place that the source lacks, such as a binary in an image, is of the whole product.
        self._listed = [
            (place if tree and place in tree.ending_in(place) else "", copy)
            for place, copy in listed
            if vulnerability.listed(copy.package)
        ]
        pinned = [(x.path or "", x) for x in self._pins if vulnerability.listed(x.package)]
        self._shipped = [
            (place, copy)
            for place, copy in self._listed + pinned
            if copy.ships is not False and ships_from(place) is not False
        ]
        self._exact = [(place, copy) for place, copy in self._shipped if copy.version]

    def in_the_source(self, has_sbom: bool) -> list[Installed]:
        """All that the manifests have or, beside an SBOM, the copies that it may have missed."""
        if self._builds or not self._tree:
            return []
        versions = {_bare(copy.version) for _, copy in self._listed if copy.version}
        copies = [each for each in self._pins if each.version or not self._is_settled(each)]
        if has_sbom:
            copies = [
                replace(each, ships=None, every_copy=False)
                for each in copies
                if self._is_missed(each, versions)
            ]
        if not any(self._is_affected(copy) for _, copy in self._exact):
            read = {each.path or "" for each in self._pins}
            copies += mentioned_in(self._tree, self._vulnerability, versions, read)
        return telling(copies, self._vulnerability)

    def scanned(self, facts: list[Fact], streams: int, says_affected: bool) -> Iterator[Fact]:
        """A scan's findings, without the proofs that the source or the SBOM does not bear out."""
        pins = [x for _, x in self._exact if x.origin == "source"]
        is_stale = any(
            (pinned := {_bare(x.version) for x in pins if x.package == each.package})
            and _bare(each.version) not in pinned
            for each in facts
            if isinstance(each, Installed) and each.ships and each.version
        )
        modules = {_folder(x.path or "") for x in pins if x.ships and self._is_affected(x)}
        builds = max(len(modules), len(self._builds))
        stale = "The scan seems to be of another commit than the source."
        partial = (
            f"{builds} modules or binaries have an affected version, and the scan is of "
            f"{streams}. Scan each, and join the outputs."
        )
        for fact in facts:
            place: dict[str, Any] = {"path": fact.path, "origin": fact.origin, "quote": fact.quote}
            if says_affected and isinstance(fact, CallPath) and (is_stale or self._is_gone(fact)):
                place |= {"note": stale, "symbol": fact.symbol}
                yield Use(**place, how="call", owner="unknown", link="likely")
            elif isinstance(fact, NoPath | NotLinked) and (is_stale or builds > streams):
                flawed = next(iter(self._vulnerability.symbols), Symbol("the flawed code"))
                note = stale if is_stale else partial
                yield NotLocated(**place, note=note, package=fact.package, symbol=flawed)
            else:
                yield fact

    def searched(self, facts: list[Fact], says_affected: bool) -> list[Fact]:
        """What a search of the source found, without the proofs that miss some copy."""
        pinned = {_bare(each.version) for each in self._pins}
        # The vendor folder says nothing of another program in the product's image.
        if any(_bare(each.version) not in pinned for each in self._builds.values()):
            facts = [each for each in facts if not isinstance(each, NotLinked)]
        return list(map(self._as_proof, facts)) if says_affected else facts

    def _as_proof(self, fact: Fact) -> Fact:
        """A call is not surely of the flaw where the copy that serves its file may be fixed."""
        if not (isinstance(fact, Use) and fact.symbol and fact.link == "resolved"):
            return fact
        ranges = self._vulnerability.ranges
        if all(set(each) <= {">= 0"} for each in ranges.values()):
            return fact
        around = [x for x in self._exact if (fact.path or "").startswith(_folder(x[0]))]
        depth = max((len(_folder(place)) for place, _ in around), default=0)
        nearest = [x for place, x in around if len(_folder(place)) == depth or not place]
        if serving := nearest or [copy for _, copy in self._exact]:
            may_be_fixed = any(self._is_affected(each) is False for each in serving)
        else:
            may_be_fixed = bool(self._shipped) or all(map(comes_with_the_language, ranges))
        return replace(fact, link="likely") if may_be_fixed else fact

    def _is_gone(self, path: CallPath) -> bool:
        own = [each.path for each in path.links if each.owner == "product"]
        if not (self._tree and own and own[0]):
            return False
        is_direct = path.links[1:] and path.links[1].owner == "product"
        name = path.symbol.name.encode() if is_direct and path.symbol else b""
        files = self._tree.read(self._tree.ending_in(own[0]))
        return not any(each is None or name in each for each in files)

    def _is_affected(self, copy: Installed) -> bool | None:
        return self._vulnerability.affects(copy.package, copy.version)

    def _is_missed(self, pin: Installed, listed: set[str]) -> bool:
        may_ship = pin.ships is not False and ships_from(pin.path or "") is not False
        if comes_with_the_language(pin.package) or not self._vulnerability.listed(pin.package):
            return False
        if pin.version:
            is_news = _bare(pin.version) not in listed and self._is_affected(pin) is not False
        else:  # A range only matters beside a version that could pass for that of every copy.
            is_news = bool(listed) or pin.package.ecosystem == "golang"
        return may_ship and is_news

    def _is_settled(self, pin: Installed) -> bool:
        """Whether a lock file or the SBOM says which version a manifest's range came to."""
        if pin.package.ecosystem == "golang":  # Go has no ranges: a fork stands in for it.
            return False
        folder = _folder(pin.path or "")
        own = self._vulnerability.listed(pin.package)
        for place, copy in self._exact:
            if own and own != self._vulnerability.listed(copy.package):
                continue
            # Some makers of SBOMs take the lowest version of a range for the installed one.
            if place == pin.path and str(copy.version) in pin.quote:
                continue
            # A workspace's lock file covers the folders below it. A list of requirements does not.
            covers = folder.startswith(_folder(place)) and "requirements" not in place
            if covers or folder == _folder(place):
                return True
        return False


def _folder(manifest: str) -> str:
    """The part of the tree that it speaks for."""
    return re.sub(r"(?:(?<![^/])(?:requirements|vendor)/)?[^/]*$", "", manifest)


def _bare(version: str | None) -> str:
    return (version or "").removeprefix("v")

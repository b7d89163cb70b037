"""Reads what a witness points at. Each process reads a file once, and keeps the last few."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from secjudge.core.errors import InputError
from secjudge.cve.facts.advisory import vulnerability_of
from secjudge.cve.facts.model import Fact, Facts
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.labels import AFFECTED
from secjudge.cve.model import Analysis
from secjudge.cve.witness import inventory, source
from secjudge.cve.witness.advisories import Advisories
from secjudge.cve.witness.agreement import Copies
from secjudge.cve.witness.osv import OsvRecord, vulnerability_in
from secjudge.cve.witness.products import Product, purl_parts, revision_of
from secjudge.cve.witness.sbom import read_sbom
from secjudge.cve.witness.scan import Scan
from secjudge.cve.witness.source.citations import Citations
from secjudge.cve.witness.source.tree import Commit, Folder, Tree, commit_of, git_dir_of

_PRODUCTS_KEPT, _SEARCHES_KEPT = 4, 256


class Place(NamedTuple):
    folder: Path
    """A plain folder, or a repository's git folder."""
    commit: str = ""
    note: str = ""


class Reader:
    def __init__(self, advisories: Path | None) -> None:
        self.advisories = Advisories(advisories) if advisories else None
        self.sbom = lru_cache(_PRODUCTS_KEPT)(read_sbom)
        self.scan = lru_cache(_PRODUCTS_KEPT)(Scan)
        self.records_of = lru_cache(_SEARCHES_KEPT)(self._records_of)
        # A branch may move, and every job of a run must see the same commit.
        self._commit_of = lru_cache(None)(commit_of)
        self._tree = lru_cache(_PRODUCTS_KEPT)(_tree)
        self._sbom_of = lru_cache(_PRODUCTS_KEPT)(source.sbom_of)
        self._search = lru_cache(_SEARCHES_KEPT)(self._searched)

    def facts_of(self, analysis: Analysis, product: Product) -> Facts | None:
        sbom = self.sbom(product.sbom) if product.sbom else None
        scan = self.scan(product.scan) if product.scan else None
        records = self.records_of(analysis.cve_id) or (scan and scan.records_of(analysis.cve_id))
        if records:
            vulnerability = vulnerability_in(records, analysis, sbom.distribution if sbom else None)
        else:
            vulnerability = vulnerability_of(analysis)
        facts = Facts(vulnerability)
        if records:
            facts.origins.add("advisory")
        place = self.place_of(analysis, product)
        tree = self._tree(place) if place else None
        sbom = sbom or (self._sbom_of(tree) if tree else None)
        name = product.sbom.name if product.sbom else "syft's SBOM"
        listed = inventory.listed_in(sbom, name, vulnerability) if sbom else []
        copies = Copies(tree, vulnerability, listed)
        says_affected = analysis.verdict.status == AFFECTED
        if scan:
            facts.origins.add("scan")
            facts.add(copies.scanned(list(scan.facts(vulnerability)), scan.streams, says_affected))
        if place and tree:
            facts.origins.add("source")
            found = self._search(place, msgspec.msgpack.encode(vulnerability), analysis.language)
            facts.add(copies.searched(found, says_affected))
            facts.add(Citations(tree, analysis, vulnerability).facts())
            facts.add(copies.in_the_source(has_sbom=bool(sbom)))
        if sbom:
            facts.origins.add("sbom")
            facts.add(inventory.facts_in(sbom, name, vulnerability, [copy for _, copy in listed]))
        return facts if facts.origins else None

    def check_source(self, product: Product) -> None:
        git_dir = product.source and git_dir_of(product.source)
        if git_dir and product.ref:
            self._commit_of(git_dir, product.ref)
        elif product.source and not git_dir:
            self._tree(Place(product.source))

    def place_of(self, analysis: Analysis, product: Product) -> Place | None:
        if not product.source:
            return None
        if not (git_dir := git_dir_of(product.source)):
            return Place(product.source)
        ref = product.ref or (
            analysis.ref if analysis.form == "statement" else revision_of(analysis)
        )
        if not ref:
            # A statement names a release, which the repository need not have tagged.
            release = purl_parts(product.purl or "")[1] or analysis.component_version
            with suppress(InputError):
                ref = release and self._commit_of(git_dir, release)
        commit = self._commit_of(git_dir, ref or "HEAD")
        why = "" if ref else ", the repository's HEAD, since the job names no commit that it has"
        return Place(git_dir, commit, f"It is from commit {commit[:12]}{why}.")

    def _records_of(self, wanted: str) -> list[OsvRecord]:
        return self.advisories.records_of(wanted) if self.advisories else []

    def _searched(self, place: Place, sought: bytes, language: str) -> list[Fact]:
        vulnerability = msgspec.msgpack.decode(sought, type=Vulnerability)
        return list(source.facts_in(self._tree(place), vulnerability, language))


@lru_cache(maxsize=2)
def reader_for(advisories: Path | None, run: str) -> Reader:
    """A server or a worker outlives a run, and the files may have changed by the next."""
    return Reader(advisories)


def _tree(place: Place) -> Tree:
    return Commit(*place) if place.commit else Folder(place.folder)

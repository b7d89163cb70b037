"""The analysed commit: what its code imports and uses, and whether the agent cited it truly."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from secjudge.core.errors import ServiceError
from secjudge.core.records import records_in
from secjudge.cve.facts.model import Defined, Fact, Installed
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.packages import short_name
from secjudge.cve.facts.readers.shell.packages import manifest_of
from secjudge.cve.facts.readers.shell.shown import Line, Shown
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.inventory import telling
from secjudge.cve.witness.programs import syft, syft_path
from secjudge.cve.witness.sbom import Sbom, sbom_in
from secjudge.cve.witness.source.copies import copies_in, not_vendored
from secjudge.cve.witness.source.grammars import grammar_of
from secjudge.cve.witness.source.search import Search, grammars_for
from secjudge.cve.witness.source.tree import Tree


def facts_in(tree: Tree, vulnerability: Vulnerability, language: str) -> Iterator[Fact]:
    searches = [Search(tree, vulnerability, each) for each in grammars_for(vulnerability, language)]
    facts = [fact for search in searches for fact in search.facts()]
    copies = list(copies_in(tree, vulnerability))
    yield from facts + copies
    has_a_copy = copies or any(isinstance(each, Defined) for each in facts)
    if not has_a_copy:
        yield from not_vendored(tree, vulnerability)


def pinned_in(tree: Tree, vulnerability: Vulnerability) -> list[Installed]:
    """With no SBOM, a use of a fixed version would pass for a use of the flaw."""
    names = {short_name(each).lower() for each in vulnerability.ranges}
    words = {max(re.split(r"[-_.]", each), key=len).encode() for each in names}
    # A dependency's own manifest says what it could use, and not what the product does.
    paths = [each for each in tree.paths if not grammar_of(each) and owner_of(each) != "dependency"]
    readers = {each: reader for each in paths if (reader := manifest_of(each))}
    found: list[Installed] = []
    for (path, reader), data in zip(readers.items(), tree.read(list(readers)), strict=True):
        if data and any(word in data.lower() for word in words):
            texts = enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1)
            shown = Shown(path, [Line(text, text, number, follows=True) for number, text in texts])
            found += (each for each in reader(shown) if isinstance(each, Installed))
    return [
        replace(each, quote=each.quote.strip(), origin="source", note=tree.note)
        for each in telling(found, vulnerability)
    ]


def sbom_of(tree: Tree) -> Sbom | None:
    """By syft, if it is on the PATH. It reads a copy, with no link and none of the source code."""
    if not (program := syft_path()):
        return None
    paths = [
        each
        for each in tree.paths
        if (each.endswith("setup.py") or not grammar_of(each))
        # A commit can be made by hand to hold any path.
        and {"", ".", "..", ".git"}.isdisjoint(
            each.replace("\\", "/").replace(":", "//").split("/")
        )
    ]
    try:
        with tempfile.TemporaryDirectory() as folder:
            for path, data in zip(paths, tree.read(paths), strict=True):
                if data is not None:
                    Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                    Path(folder, path).write_bytes(data)
            output = syft(program, Path(folder))
    except OSError as error:
        raise ServiceError(
            f"The source could not be copied for syft ({error})", "Give --sbom."
        ) from None
    return sbom_in(records_in(output, "The output of syft"), "The output of syft")

"""The analysed commit: what its code imports and uses, and whether the agent cited it truly."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from secjudge.core.errors import ServiceError
from secjudge.core.records import records_in
from secjudge.cve.facts.model import Defined, Fact, Use
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.programs import syft, syft_path
from secjudge.cve.witness.sbom import Sbom, sbom_in
from secjudge.cve.witness.source.copies import copies_in, not_vendored, patches_of
from secjudge.cve.witness.source.grammars import grammar_of
from secjudge.cve.witness.source.mentions import copied_into
from secjudge.cve.witness.source.search import Search, grammars_for
from secjudge.cve.witness.source.templates import calls_in_templates
from secjudge.cve.witness.source.tree import Tree


def facts_in(tree: Tree, vulnerability: Vulnerability, language: str) -> Iterator[Fact]:
    searches = [Search(tree, vulnerability, each) for each in grammars_for(vulnerability, language)]
    facts = [fact for search in searches for fact in search.facts()]
    uses = (each for each in facts if isinstance(each, Use) and each.owner == "product")
    if any(each.how == "import" and (each.path or "").endswith(".go") for each in uses):
        facts += calls_in_templates(tree, vulnerability)
    copies = [*copies_in(tree, vulnerability), *copied_into(tree, vulnerability)]
    yield from facts + copies
    yield from patches_of(tree, vulnerability)
    has_a_copy = copies or any(isinstance(each, Defined) for each in facts)
    if not has_a_copy:
        yield from not_vendored(tree, vulnerability)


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

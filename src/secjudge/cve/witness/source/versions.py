"""What a tree's manifests and lock files say of the vulnerable package's version."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from secjudge.cve.facts.model import Installed
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.packages import short_name
from secjudge.cve.facts.readers.shell.packages import manifest_of
from secjudge.cve.facts.readers.shell.shown import Line, Shown
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.source.grammars import JAVASCRIPT, grammar_of
from secjudge.cve.witness.source.tree import Tree

_INSTALLED = ("vendor/modules.txt", ".dist-info/METADATA")


def pinned_in(tree: Tree, vulnerability: Vulnerability) -> Iterator[Installed]:
    """The entries of each manifest and lock file that may have the package."""
    names = {short_name(each).lower() for each in vulnerability.ranges}
    words = {max(re.split(r"[-_.]", each), key=len).encode() for each in names}
    readers = {each: reader for each in own_files(tree) if (reader := manifest_of(each))}
    for (path, reader), data in zip(readers.items(), tree.read(list(readers)), strict=True):
        if data and any(word in data.lower() for word in words):
            for each in reader(Shown(path, _lines(data.decode("utf-8-sig", "replace")))):
                if isinstance(each, Installed) and vulnerability.resembles(each.package):
                    yield replace(each, quote=each.quote.strip(), origin="source", note=tree.note)


def _lines(text: str) -> list[Line]:
    """The readers take JSON with a field to each line, as npm writes it."""
    numbered = list(enumerate(text.splitlines(), 1))
    if len(numbered) == 1:
        with suppress(msgspec.DecodeError, RecursionError):
            numbered = [(1, each) for each in msgspec.json.format(text).splitlines()]
    return [Line(each, each, number, follows=True) for number, each in numbered]


def own_files(tree: Tree) -> list[str]:
    """A dependency's own manifest says what it could use, and not what the product does."""
    return [
        each
        for each in tree.paths
        if (each.endswith("setup.py") or grammar_of(each) in (None, JAVASCRIPT))
        and (each.endswith(_INSTALLED) or owner_of(each) != "dependency")
    ]

"""A Go product's own modules, and which of their packages serve only its tests."""

import posixpath
import re
from collections import defaultdict

from secjudge.cve.facts.owners import owner_of
from secjudge.cve.witness.source.tree import Tree

MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_DECLARATION = re.compile(rb"^(?:func|type|var|const)\b", re.MULTILINE)
_QUOTED = re.compile(rb'"([^"\s]+)"')


def folders_for_tests(tree: Tree) -> set[str]:
    """Those that other packages' tests import, directly or not, and that nothing else does."""
    importers = _importers(tree)
    found: set[str] = set()
    while more := {
        folder
        for folder, paths in importers.items()
        if folder not in found
        and all(owner_of(each) == "test" or posixpath.dirname(each) in found for each in paths)
    }:
        found |= more
    return found


def _importers(tree: Tree) -> dict[str, list[str]]:
    """For each folder, the files outside it that import it."""
    own = [each for each in tree.paths if owner_of(each) != "dependency"]
    manifests = [each for each in own if posixpath.basename(each) == "go.mod"]
    roots = {
        posixpath.dirname(path): module[1]
        for path, data in zip(manifests, tree.read(manifests), strict=True)
        if (module := MODULE.search((data or b"").decode(errors="replace")))
    }
    sources = [each for each in own if each.endswith(".go")]
    folders = {_import_path(each, roots): each for each in map(posixpath.dirname, sources)}
    importers = defaultdict(list)
    for path, data in zip(sources, tree.read(sources), strict=True):
        # Imports come before every other declaration.
        for quoted in _QUOTED.findall(_DECLARATION.split(data or b"", maxsplit=1)[0]):
            folder = folders.get(quoted.decode(errors="replace"))
            if folder is not None and folder != posixpath.dirname(path):
                importers[folder].append(path)
    return importers


def _import_path(folder: str, roots: dict[str, str]) -> str:
    root = folder
    while root and root not in roots:
        root = posixpath.dirname(root)
    return f"{roots.get(root, '')}/{folder.removeprefix(root).lstrip('/')}".rstrip("/")

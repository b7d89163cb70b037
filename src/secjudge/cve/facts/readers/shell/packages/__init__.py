"""Reads packages from manifests, lock files and the listings of package managers.

An agent mostly sees a few lines of such a file, so these readers take lines and not documents.
"""

import re
from collections.abc import Callable, Iterable

from secjudge.cve.facts.model import Fact
from secjudge.cve.facts.readers.shell.packages import go, maven, npm, python
from secjudge.cve.facts.readers.shell.shown import Shown

Listing = Callable[[Shown], Iterable[Fact]]

# go.sum is left out: it also has versions that were weighed and not built.
_MANIFESTS: dict[str, Listing] = {
    r"go\.(mod|work)": go.go_mod,
    r"vendor/modules\.txt": go.vendored,
    r"[\w.-]*(requirements|constraints)[\w.-]*\.(txt|in)|requirements/[^/]+": python.requirements,
    r"pyproject\.toml|setup\.py": python.declared,
    r"(uv|poetry|pdm)\.lock": python.lock,
    r"package\.json": npm.package_json,
    r"package-lock\.json|npm-shrinkwrap\.json": npm.lock,
    r"yarn\.lock": npm.yarn_lock,
    r"pom\.xml": maven.pom,
}


def manifest_of(path: str) -> Listing | None:
    end = path[-200:]
    found = (read for name, read in _MANIFESTS.items() if re.search(rf"(^|/)({name})$", end))
    return next(found, None)


def listing_of(words: list[str]) -> Listing | None:
    """The reader of a command's output, if the command lists what the product depends on."""
    return go.listing(words) or python.listing(words) or npm.listing(words) or maven.listing(words)

"""Signs of a copy that no manifest lists. They give no version, and only spoil a proof of absence.

A line that names the package may install nothing, so a person has to look.
"""

import re
from collections.abc import Collection, Iterator
from itertools import islice, product

from secjudge.cve.facts.model import Installed
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.packages import (
    GO_STANDARD_LIBRARY,
    Package,
    comes_with_the_language,
    import_names,
    is_same,
    short_name,
)
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.inventory import ships_from
from secjudge.cve.witness.source.grammars import grammar_of
from secjudge.cve.witness.source.search import place_in
from secjudge.cve.witness.source.tree import Tree
from secjudge.cve.witness.source.versions import own_files

_MOST_MENTIONS = 3
_HEADER = 4000
# Checksums and change logs name releases that were once weighed or used.
_HISTORY = re.compile(r"\.sum$|(?:^|/)(?i:change|history|news|notice|release)[\w-]*(?:\.txt)?$")
_RELEASE_WORKFLOW = re.compile(r"\.github/workflows/[^/]*(?:release|publish|deploy)")
_VERSION = r"v?(?P<version>\d+(?:\.\d+)+(?:(?:a|b|rc)\d+)?)"
# What follows a name: perhaps a path or extras, any punctuation, and a release. Or the name's end.
_RELEASE = (
    r"(?:(?:[./\[][^\s@=(]{0,60}?(?!\())??(?P<gap>(?:[^\w\n]|version){1,24}?)"
    rf"{_VERSION}|(?:\.git)?\s|(?=[\"']))"
)
# A build script may give the release as a setting of its own, in the same block as the name.
_SETTING = re.compile(
    rf"(?:[^\n\d]{{0,200}}\n){{0,3}}?[^\n\d]{{0,200}}?(?:version|tag|ref|rev|branch)"
    rf"(?P<gap>[^\w\n]{{1,9}}){_VERSION}".encode()
)
_MAXIMUM = re.compile(rf"(?P<gap>[ ,]{{1,3}}<=? ?){_VERSION}".encode())
_MINIMUM = re.compile(rb"(?<!=)>|[~^!]")
_IN_A_SCOPE = re.compile(rb"@[\w.-]+/$")
_DISTRIBUTION_PREFIXES = {"pypi": ("python3-", "python-", "py3-"), "npm": ("node-", "nodejs-")}


def mentioned_in(
    tree: Tree, vulnerability: Vulnerability, listed: Collection[str], read: Collection[str]
) -> list[Installed]:
    """Affected releases besides the `listed`, as a Dockerfile, a script tag or a bundle names them.

    `read` are the manifests whose entries are known already.
    """
    packages = [
        each
        for each in vulnerability.ranges
        if is_same(each, GO_STANDARD_LIBRARY) or not comes_with_the_language(each)
    ]
    paths = [
        each
        for each in (own_files(tree) if packages else ())
        if ships_from(each) is not False or _RELEASE_WORKFLOW.match(each)
        if not (each in read or _HISTORY.search(each))
    ]
    found: list[Installed] = []
    for path, data in zip(paths, tree.read(paths), strict=True):
        # A wheel's version is in its name.
        texts = [path.encode(), *([data] if data and b"\0" not in data[:1000] else [])]
        copies = (
            Installed(**place_in(tree, path, text, offset), package=package, ships=None)
            for text, package in product(texts, packages)
            for offset in _other_copies(path, text.lower(), package, vulnerability, listed)
        )
        found += islice((each for each in copies if not each.quote.startswith(("#", "// "))), 1)
        if len(found) == _MOST_MENTIONS:
            break
    return found


def copied_into(tree: Tree, vulnerability: Vulnerability) -> Iterator[Installed]:
    """The first of the product's source files that says it was taken from the package."""
    packages = [each for each in vulnerability.ranges if not comes_with_the_language(each)]
    paths = [x for x in tree.paths if packages and grammar_of(x) and owner_of(x) == "product"]
    for path, data in zip(paths, tree.read(paths), strict=True):
        header = (data or b"")[:_HEADER].lower()
        for package in packages:
            name = re.escape(package.name.rpartition(":")[2].lower())
            sign = rf"(?:copied|forked|vendored) from\W+(?:https://)?{name}(?![\w-])"
            modules = tuple(f"/{x}{y}.py" for x in import_names(package) for y in ("", "/__init__"))
            if f"/{path}".endswith(modules):
                sign += r"|\b__version__ ="
            if found := re.search(sign.encode(), header):
                place = place_in(tree, path, data or b"", found.start())
                yield Installed(**place, package=package, ships=None)
                return


def _other_copies(
    path: str, text: bytes, package: Package, vulnerability: Vulnerability, listed: Collection[str]
) -> Iterator[int]:
    for name in _names_in(text, package, vulnerability):
        for offset, version in _affected_releases(text, name, package, vulnerability):
            if version not in listed if version else path.endswith(".gitmodules"):
                yield offset
    # A distribution's build is a copy that no lock file pins, whatever its version.
    own = package.name.lower()
    prefixes = _DISTRIBUTION_PREFIXES.get(package.ecosystem, ())
    for prefix, name in product(prefixes, (own, *import_names(package)) if prefixes else ()):
        built = f"{prefix}{name}".lower()
        if built != own and built.encode() in text:
            pattern = rf"(?<![\w./-]){re.escape(built)}(?![\w./-])"
            yield from (each.start() for each in re.finditer(pattern.encode(), text))


def _names_in(text: bytes, package: Package, vulnerability: Vulnerability) -> Iterator[str]:
    """Patterns for each name that the package's releases may go by in this text."""
    group, _, own = package.name.lower().rpartition(":")
    names = ["go", "golang"] if is_same(package, GO_STANDARD_LIBRARY) else [own]
    if group:  # Its artifacts are released together, and Tomcat's as the image `tomcat` too.
        names += [group, *({own.partition("-")[0]} & {group.rpartition(".")[2]} - {own})]
    for name in names:
        words = re.split(r"[-_.]", name)
        if max(words, key=len).encode() in text:
            yield "[-_.]".join(map(re.escape, words))
    # A variable holds the release, as in GETTER_VERSION=1.6 or -Dlog4j2.version=2.14.
    word = re.split(r"[-_.]", short_name(package).lower())[0]
    if word and word.encode() in text:
        yield rf"(?:-d)?{re.escape(word)}\d?(?:[-_.]version)?(?= ?[:?]?=(?![=>]))"
    if package.ecosystem in _DISTRIBUTION_PREFIXES and own.encode() in text:
        longer = re.findall(rf"(?<![\w.-]){re.escape(own)}-[a-z]+(?===|@)".encode(), text)
        forks = (Package(package.ecosystem, each.decode()) for each in dict.fromkeys(longer))
        yield from (re.escape(each.name) for each in forks if vulnerability.resembles(each))


def _affected_releases(
    text: bytes, name: str, package: Package, vulnerability: Vulnerability
) -> Iterator[tuple[int, str | None]]:
    """Where the name stands before a release that may be affected, or before none."""
    ranges = " ".join(vulnerability.ranges[package])
    for named in re.finditer(rf"(?<![\w.-]){name}{_RELEASE}".encode(), text):
        start = named.start()
        if _IN_A_SCOPE.search(text[max(start - 60, 0) : start]):
            continue
        further = (_MAXIMUM if named["version"] else _SETTING).match(text, named.end())
        for found in filter(None, (named, further)):
            gap, version = found["gap"] or b"", (found["version"] or b"").decode() or None
            is_below_a_fix = b"<" in gap and f"< {version}" in ranges
            is_affected = is_below_a_fix or vulnerability.affects(package, version) is not False
            if is_affected and not _MINIMUM.search(gap):
                yield start, version

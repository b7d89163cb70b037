"""What a tree says of the vulnerable package's version: in manifests, and in any other file."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, product

import msgspec
from msgspec.structs import replace

from secjudge.cve.facts.model import Installed
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.packages import Package, comes_with_the_language, import_names, short_name
from secjudge.cve.facts.readers.shell.packages import manifest_of
from secjudge.cve.facts.readers.shell.shown import Line, Shown
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.inventory import ships_from
from secjudge.cve.witness.source.grammars import JAVASCRIPT, grammar_of
from secjudge.cve.witness.source.search import place_in
from secjudge.cve.witness.source.tree import Tree

_MOST_MENTIONS = 3
# Checksums and change logs name releases that were once weighed or used.
_HISTORY = re.compile(r"\.sum$|(?:^|/)(?i:change|history|news|notice|release)[\w-]*(?:\.txt)?$")
# What follows a name: perhaps a path or extras, any punctuation, and a release. Or a URL's end.
_VERSION = r"v?(?P<version>\d+(?:\.\d+)+(?:(?:a|b|rc)\d+)?)"
_RELEASE = (
    r"(?:(?:[./\[][^\s@=(]{0,60}?(?!\())??(?P<gap>(?:[^\w\n]|version){1,24}?)"
    rf"{_VERSION}|(?:\.git)?\s)"
)
# A build script may give the release as a setting of its own, in the same block as the name.
_SETTING = re.compile(
    rf"(?:[^\n\d]{{0,200}}\n){{0,3}}?[^\n\d]{{0,200}}?(?:version|tag|ref|rev|branch)"
    rf"(?P<gap>[^\w\n]{{1,9}}){_VERSION}".encode()
)
_DISTRIBUTION_PREFIXES = {"pypi": ("python3-", "python-", "py3-"), "npm": ("node-", "nodejs-")}
_INSTALLED = ("vendor/modules.txt", ".dist-info/METADATA")
_IN_A_SCOPE = re.compile(rb"@[\w.-]+/$")
_MINIMUM = re.compile(rb"(?<!=)>|[~^!]")


def pinned_in(tree: Tree, vulnerability: Vulnerability) -> Iterator[Installed]:
    """The entries of each manifest and lock file that may have the package."""
    names = {short_name(each).lower() for each in vulnerability.ranges}
    words = {max(re.split(r"[-_.]", each), key=len).encode() for each in names}
    readers = {each: reader for each in _own_files(tree) if (reader := manifest_of(each))}
    for (path, reader), data in zip(readers.items(), tree.read(list(readers)), strict=True):
        if data and any(word in data.lower() for word in words):
            for each in reader(Shown(path, _lines(data.decode("utf-8-sig", "replace")))):
                if isinstance(each, Installed) and vulnerability.resembles(each.package):
                    yield replace(each, quote=each.quote.strip(), origin="source", note=tree.note)


def mentioned_in(
    tree: Tree, vulnerability: Vulnerability, listed: Collection[str], read: Collection[str]
) -> list[Installed]:
    """Affected releases besides the `listed`, as a Dockerfile, a script tag or a bundle names them.

    Such a line may install nothing, so it gives no version, and only spoils a proof of absence.
    `read` are the manifests whose entries are known already.
    """
    packages = [each for each in vulnerability.ranges if not comes_with_the_language(each)]
    paths = [
        each
        for each in (_own_files(tree) if packages else ())
        if ships_from(each) is not False and not (each in read or _HISTORY.search(each))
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


def _lines(text: str) -> list[Line]:
    """The readers take JSON with a field to each line, as npm writes it."""
    numbered = list(enumerate(text.splitlines(), 1))
    if len(numbered) == 1:
        with suppress(msgspec.DecodeError, RecursionError):
            numbered = [(1, each) for each in msgspec.json.format(text).splitlines()]
    return [Line(each, each, number, follows=True) for number, each in numbered]


def _own_files(tree: Tree) -> list[str]:
    """A dependency's own manifest says what it could use, and not what the product does."""
    return [
        each
        for each in tree.paths
        if (each.endswith("setup.py") or grammar_of(each) in (None, JAVASCRIPT))
        and (each.endswith(_INSTALLED) or owner_of(each) != "dependency")
    ]


def _other_copies(
    path: str, text: bytes, package: Package, vulnerability: Vulnerability, listed: Collection[str]
) -> Iterator[int]:
    for offset, version in _affected_releases(text, package, vulnerability):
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


def _affected_releases(
    text: bytes, package: Package, vulnerability: Vulnerability
) -> Iterator[tuple[int, str | None]]:
    """Where the name stands before a release that may be affected, or before none."""
    words = re.split(r"[-_.]", package.name.rpartition(":")[2].lower())
    if max(words, key=len).encode() not in text:
        return
    name = r"(?<![\w.-])" + "[-_.]".join(map(re.escape, words))
    ranges = " ".join(vulnerability.ranges[package])
    for named in re.finditer(rf"{name}(?:{_RELEASE}|(?=[\"']))".encode(), text):
        start = named.start()
        if _IN_A_SCOPE.search(text[max(start - 60, 0) : start]):
            continue
        setting = None if named["version"] else _SETTING.match(text, named.end())
        for found in filter(None, (named, setting)):
            gap, version = found["gap"] or b"", (found["version"] or b"").decode() or None
            is_below_a_fix = b"<" in gap and f"< {version}" in ranges
            is_affected = is_below_a_fix or vulnerability.affects(package, version) is not False
            if is_affected and not _MINIMUM.search(gap):
                yield start, version

"""What a tree's layout shows: an unlisted or patched copy, or a Go package not vendored."""

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from zipfile import BadZipFile, ZipFile

from secjudge.cve.facts.copies import version_in
from secjudge.cve.facts.model import Fact, Installed, NotLinked, Patched
from secjudge.cve.facts.owners import owner_of, within_dependency
from secjudge.cve.facts.packages import (
    Package,
    comes_with_the_language,
    import_names,
    provides,
    release_in,
    short_name,
)
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.labels import ids_in
from secjudge.cve.witness.source.go_packages import MODULE
from secjudge.cve.witness.source.grammars import grammar_of
from secjudge.cve.witness.source.search import place_in
from secjudge.cve.witness.source.tree import Tree

# Folders in which projects keep, by hand, their copies of other projects.
_COPIES = re.compile(
    r"(?:^|/)(?:third[-_]?party|3rd[-_]?party|_?vendor(?:ed)?|_?extern(?:al|als)?|deps|contrib"
    r"|shaded|repackaged|fork(?:s|ed)?|bundled)/",
    re.IGNORECASE,
)
_MOST_COPIES = 3


def copies_in(tree: Tree, vulnerability: Vulnerability) -> Iterator[Installed]:
    """Whether they ship is not known, so they only keep another copy from proving anything."""
    # On Java's class path, the product's own file for a class outranks the jar's.
    classes = tuple(
        f"{each.module.replace('.', '/')}/{each.container}.java"
        for each in vulnerability.symbols
        if each.module and each.container
    )
    for package in vulnerability.ranges:
        names = {each.lower() for each in (short_name(package), *import_names(package))}
        names |= {package.name.rpartition("/")[2].lower()}
        names |= {"/".join(each.split("/")[-2:]) for each in vulnerability.imports}
        if package.ecosystem == "maven":  # Java's folders spell its packages.
            modules = (*import_names(package), *(each.module for each in vulnerability.symbols))
            names |= {each.lower().replace(".", "/") for each in modules}
        if package.ecosystem == "golang":  # Its repository is often named so.
            names |= {f"{go}{short_name(package).lower()}" for go in ("go", "go-")}
        names -= {"", "stdlib"}
        found: dict[str, str] = {}
        for path in tree.paths:
            lower = path.lower()
            if not any(name in lower for name in names):
                continue
            is_the_class = path.endswith(classes) and owner_of(path) == "product"
            if is_the_class or _is_a_copy(path, package, names):
                found.setdefault("/".join(path.split("/")[:2]), path)
        if package.ecosystem == "maven":
            found |= {each: each for each in _jars_that_hold(tree, package)}
        for path in list(found.values())[:_MOST_COPIES]:
            yield Installed(
                quote=path,
                path=path,
                origin="source",
                note=tree.note,
                package=package,
                version=version_in(re.sub(r"(\.min)?\.\w+$", "/", path), package),
                ships=None,
            )


def patches_of(tree: Tree, vulnerability: Vulnerability) -> Iterator[Fact]:
    """The first patch that is named for the package or the flaw. It may add the fix, or undo it."""
    for path in tree.paths:
        if path.endswith((".patch", ".diff")) and owner_of(path) in ("product", "unknown"):
            named = [x for x in vulnerability.ranges if short_name(x).lower() in path.lower()]
            if named or set(ids_in(path)).intersection(vulnerability.ids):
                place = place_in(tree, path, path.encode(), 0)
                yield Patched(**place, applied=False)
                yield from (Installed(**place, package=each, ships=None) for each in named)
                return


def not_vendored(tree: Tree, vulnerability: Vulnerability) -> Iterator[NotLinked]:
    """`go mod vendor` copies every package that a build needs, and no other."""
    packages = list(vulnerability.ranges)
    if not packages or any(x.ecosystem != "golang" or comes_with_the_language(x) for x in packages):
        return
    modules = [
        path.removesuffix("go.mod")
        for path in tree.ending_in("go.mod")
        if owner_of(path) in ("product", "unknown")
    ]
    lists = [f"{each}vendor/modules.txt" for each in modules]
    if not lists or not set(lists) <= set(tree.paths) or any(map(_may_hide_code, tree.links)):
        return
    texts = [each and each.decode(errors="replace") for each in tree.read(lists)]
    declared = [
        each and each.decode(errors="replace")
        for each in tree.read([f"{x}go.mod" for x in modules])
    ]
    if not (all(texts) and all(declared)):
        return
    own = MODULE.findall("\n".join(map(str, declared)))
    vendored = {
        line.strip() for text in texts for line in str(text).splitlines() if line[:1] != "#"
    }
    vendored |= {within_dependency(x).rpartition("/")[0] for x in tree.paths if x.endswith(".go")}
    if any(provides(package, each) for package in packages for each in own):
        return
    flawed = {
        package: [each for each in vulnerability.imports if provides(package, each)]
        or [package.name]
        for package in packages
    }
    ends = {"/" + "/".join(each.split("/")[-2:]) for paths in flawed.values() for each in paths}
    whole = [each for each, paths in flawed.items() if not set(paths) <= set(vulnerability.imports)]
    for each in vendored:
        # A fork keeps the end of the path.
        if f"/{each}".endswith(tuple(ends)) or any(provides(package, each) for package in whole):
            return
    for package, paths in flawed.items():
        # Where the list does not have the module either, it may not be the product's real one.
        line = re.search(rf"^# {re.escape(package.name)} [^\r\n]*", str(texts[0]), re.MULTILINE)
        if line:
            yield NotLinked(
                quote=line[0],
                path=lists[0],
                line=str(texts[0]).count("\n", 0, line.start()) + 1,
                origin="source",
                note=f"The vendor folder does not have {', '.join(paths)}. {tree.note}",
                package=package,
            )


def _jars_that_hold(tree: Tree, package: Package) -> Iterator[str]:
    """A shaded jar moves the classes, but keeps the end of their path. Nothing is unpacked."""
    artifact = short_name(package).lower()
    marks = (f"/{artifact}/", f"/{artifact.replace('-', '/')}/", f"/{artifact}-")
    jars = [x for x in tree.paths if x.endswith((".jar", ".war")) and owner_of(x) != "test"]
    jars = [each for each in jars if release_in(each.rpartition("/")[2].lower())[0] != artifact]
    for path, data in zip(jars, tree.read(jars), strict=True):
        with suppress(BadZipFile, NotImplementedError, ValueError):
            names = ZipFile(BytesIO(data)).namelist() if data else []
            # One that is too large to read may hold anything.
            if data is None or any(mark in name.lower() for name in names for mark in marks):
                yield path


def _may_hide_code(link: str) -> bool:
    """A link to a file with some other suffix, such as a manual page, hides no Go package."""
    name = link.rpartition("/")[2]
    return owner_of(f"{link}/x") != "test" and ("." not in name or name.endswith(".go"))


def _is_a_copy(path: str, package: Package, names: set[str]) -> bool:
    grammar = grammar_of(path)
    if owner_of(path) == "test":
        return False
    if path.endswith(".jar"):
        return release_in(path.rpartition("/")[2].lower())[0] in names
    if not grammar or (grammar.ecosystem != package.ecosystem and grammar.ecosystem):
        return False
    file = path.lower().rpartition("/")[2]
    stem = release_in(re.sub(r"(\.min)?\.\w+$", "", file))[0]
    inside = within_dependency(path)
    if grammar.name == "javascript" and inside == path and stem in names:
        return bool(re.search(r"\.min\.|[-.]\d", file) or _COPIES.search(path))
    # What a package manager put in its own folder is in the lock file, and so in the SBOM.
    is_managed = inside != path and (grammar.name == "go" or "/vendor/" not in f"/{path}")
    held = _COPIES.search(inside if is_managed else path)
    if not held:
        return False
    below = held.string[held.end() :].lower().split("/")[:-1]
    below = [release_in(each)[0] for each in below] + [stem] * (grammar.name != "go")
    return any(f"/{name}/" in f"/{'/'.join(below)}/" for name in names)

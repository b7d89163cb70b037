"""Which copies of the affected packages the product ships, as far as the facts go."""

import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files

from secjudge.cve.facts.code import code_of
from secjudge.cve.facts.model import (
    CallPath,
    Defined,
    Excerpt,
    Fact,
    Facts,
    Installed,
    Inventory,
    NoPath,
)
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.packages import (
    Package,
    comes_with_the_language,
    has_file,
    is_alike,
    is_same,
    named,
    provides,
    release_in,
    short_name,
)
from secjudge.cve.facts.symbols import is_distinctive
from secjudge.cve.facts.vulnerability import Vulnerability

_TELLING_NAMES = {"golang": r"[\w-]+\.[\w.-]+/", "maven": r"[\w.-]+:", "npm": "@"}
_BUNDLES = {"all", "bundle", "fat", "shaded", "standalone", "uber"}
_BUNDLED = {"_vendor", "bundled", "repackaged", "shaded", "shadow", "third_party", "thirdparty"}


def affected_packages(vulnerability: Vulnerability) -> list[Package]:
    """Without the other spellings of one, and the platforms, that advisories list beside it."""
    listed = vulnerability.ranges
    exact = [each for each in listed if re.search("[:/]", each.name) or listed[each]]
    return [
        each
        for each in listed
        if listed[each]
        or not any(
            (other.ecosystem == "maven" and ":" in other.name and ":" not in each.name)
            or (is_alike(each, other) and (listed[other] or each not in exact))
            for other in exact
            if other != each
        )
    ]


def shipped_copies(facts: Facts, package: Package) -> list[Installed]:
    shipped = (each for each in facts.of(Installed) if each.ships is not False)
    return [each for each in shipped if is_same(each.package, package)]


def listing_of(facts: Facts, package: Package) -> list[Inventory]:
    """The inventories that would have listed the package."""
    if comes_with_the_language(package):
        return []
    return [
        each
        for each in facts.of(Inventory)
        if (not each.ecosystem or package.ecosystem in ("", each.ecosystem))
        and each.containing.lower() in package.name.lower()
        and (not each.named or is_same(Package("", each.named), package))
    ]


def rules_out(facts: Facts, inventory: Inventory, package: Package) -> bool:
    """Whether a package's absence from an inventory that could list it is a proof."""
    if inventory.gap:
        return False
    if inventory.ecosystem and not package.ecosystem and not inventory.named:
        # npm's list says nothing of a package that may be Python's.
        spelling = _TELLING_NAMES.get(inventory.ecosystem)
        if not (spelling and re.match(spelling, package.name)):
            return False
    # An advisory can name a Go import path, where an inventory names the module that holds it.
    modules = (each.package for each in facts.of(Installed) if each.package.ecosystem == "golang")
    return not any(provides(each, package.name) for each in modules)


def other_copies(facts: Facts) -> Iterator[tuple[Fact, str]]:
    """Signs of a copy that a look-up by name misses: vendored, shaded, forked or renamed."""
    vulnerability = facts.vulnerability
    packages = affected_packages(vulnerability)
    for installed in facts.of(Installed):
        others = (each for each in packages if _may_hold(installed, each, vulnerability))
        if installed.ships is not False and not vulnerability.listed(installed.package):
            yield from ((installed, f"{installed.package} may be a copy of {x}") for x in others)
    located: list[Defined | NoPath | CallPath] = [*facts.of(NoPath), *facts.of(CallPath)]
    for fact in (*facts.of(Defined), *located):
        if _is_a_namesake(fact, vulnerability):
            yield fact, f"{fact.path or fact.package} has its own {fact.symbol}"
    for shown in (*facts.of(Excerpt), *located):
        path = shown.path or ""
        if owner_of(path) != "test" and any(
            _is_in_a_copy(path, x, vulnerability) for x in packages
        ):
            yield shown, f"{path} lies in a copy that may be affected"
    read = {each.path for each in facts.of(Installed)}
    for excerpt in (x for x in facts.of(Excerpt) if x.owner != "test" and x.path not in read):
        for release in (x for each in packages for x in _releases_in(excerpt, each, vulnerability)):
            yield excerpt, f"{excerpt.path} names {release}"


def named_only_in_the_text(facts: Facts) -> Iterator[Package]:
    """Other packages of the advisory that may ship, such as one's former coordinates."""
    flaw = facts.vulnerability
    words = re.findall(r"(?<![\w/:.@-])@?[\w.-]+[:/][\w./-]*\w", flaw.description[:20_000])
    for package in dict.fromkeys(named(each)[0] for each in words):
        if package.ecosystem and not flaw.listed(package):
            is_unsought = flaw.resembles(package) and not listing_of(facts, package)
            if is_unsought or shipped_copies(facts, package):
                yield package


def _releases_in(excerpt: Excerpt, package: Package, vulnerability: Vulnerability) -> Iterator[str]:
    """The affected ones that a script or build file fetches or copies, as `stencil-2.1.jar`."""
    name = re.escape(short_name(package))
    release = rf"(?i)(?<![\w-]){name}(?:[-@:]|==)v?(\d+(?:\.\d+)+)"
    if re.search(release, excerpt.text):  # Lexing is slow, and few excerpts need it.
        for found in re.finditer(release, code_of(excerpt.path, excerpt.text).uncommented):
            if vulnerability.affects(package, found[1]):
                yield found[0]


def untraced_copies(facts: Facts, traced: list[NoPath]) -> Iterator[tuple[Fact, str]]:
    """An analyzer answers for the one copy that it located, and a product can have several."""
    vulnerability = facts.vulnerability
    for package in affected_packages(vulnerability):
        paths = [x.path for x in traced if x.path and has_file(package, x.path)]
        copies = shipped_copies(facts, package)
        versions = {each.version for each in copies if each.version}
        seen = {(version_in(path, package) or "").removeprefix("v") for path in paths}
        for copy in copies:
            is_seen = (copy.version or "").removeprefix("v") in seen
            is_the_only = paths and (len(versions) <= 1 or not copy.version)
            if not (
                is_seen or is_the_only or vulnerability.affects(package, copy.version) is False
            ):
                yield copy, " ".join(filter(None, (package.name, copy.version)))
    for fact, _ in other_copies(facts):
        if isinstance(fact, Installed) and fact.ships and fact.origin == "trace":
            yield fact, fact.package.name
        elif isinstance(fact, Defined | Excerpt) and fact.path and not vulnerability.in_product:
            is_the_products = owner_of(fact.path) != "dependency"
            if is_the_products:
                yield fact, f"the copy in {fact.path}"


def _is_a_namesake(fact: Defined | NoPath | CallPath, vulnerability: Vulnerability) -> bool:
    """A flawed symbol's name is defined outside the affected packages."""
    if not (fact.symbol and vulnerability.may_name(fact.symbol)):
        return False
    if isinstance(fact, Defined) and not is_distinctive(fact.symbol.name):
        return False
    if fact.path and fact.origin != "scan":
        return owner_of(fact.path) != "test" and not vulnerability.has_file(fact.path)
    return bool(fact.package and not vulnerability.listed(fact.package))


def _may_hold(installed: Installed, package: Package, vulnerability: Vulnerability) -> bool:
    other = installed.package
    if not is_alike(other, package) or comes_with_the_language(package):
        return False
    group, _, artifact = other.name.rpartition(":")
    if not group or group != package.name.rpartition(":")[0]:
        return True
    # A project's modules share their version, and few hold another: log4j-api is not log4j-core.
    may_bundle = other.name.startswith(package.name) or _BUNDLES.intersection(artifact.split("-"))
    return bool(may_bundle) and vulnerability.affects(package, installed.version) is not False


def _is_in_a_copy(path: str, package: Package, vulnerability: Vulnerability) -> bool:
    """Under a folder that names an affected release, or that names the package in another's."""
    if short_name(package).lower() not in path.lower():
        return False
    if version := version_in(path, package):
        return vulnerability.affects(package, version) is not False
    parts = re.split(r"[/.]", path.lower())
    return bool(_BUNDLED.intersection(parts)) and short_name(package).lower() in parts


def version_in(path: str, package: Package) -> str | None:
    """The release that a folder such as `stencil-2.1.0` names."""
    folders = (release_in(each) for each in reversed(path.split("/")[:-1]))
    name = short_name(package).lower()
    return next((version for each, version in folders if each.lower() == name and version), None)


def starts_by_itself(package: Package) -> bool:
    servers = _servers()
    names = servers.get(package.ecosystem, []) + servers["system"]
    return any(fnmatchcase(package.name.lower(), each) for each in names)


@cache
def _servers() -> dict[str, list[str]]:
    return tomllib.loads(files(__package__).joinpath("servers.toml").read_text(encoding="utf-8"))

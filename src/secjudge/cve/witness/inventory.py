"""What an SBOM shows of the vulnerable package: its copies, and whether any could be missing."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from secjudge.core.output import count_of
from secjudge.cve.facts.model import Fact, Installed, Inventory
from secjudge.cve.facts.owners import owner_of, within_dependency
from secjudge.cve.facts.packages import GO_STANDARD_LIBRARY, Package, is_same, provides
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.distributions import SYSTEM_ECOSYSTEMS
from secjudge.cve.witness.sbom import Entry, Sbom

_MOST_COPIES = 10
_DEVELOPMENT_LIST = re.compile(
    r"(?:^|/)(?:requirements[-_./](?:dev|tests?|docs?|lint)(?:[-_]\w+)?"
    r"|(?:dev|tests?|docs?|lint)[-_]requirements)\.(?:txt|in)$|^\.github/"
)
# A module in one of these usually builds the product. But some products ship their tools.
_TOOLING = re.compile(r"(?:^|/)(?:tools?|hack|scripts?|ci|_[^/]+)/")


def facts_in(
    sbom: Sbom, name: str, vulnerability: Vulnerability, copies: list[Installed]
) -> Iterator[Fact]:
    """`name` is what the evidence calls the SBOM."""
    yield from telling(copies, vulnerability)
    for ecosystem in dict.fromkeys(each.ecosystem for each in vulnerability.ranges):
        listed = [
            each for each in sbom.entries if ecosystem and each.package.ecosystem == ecosystem
        ]
        count = count_of(
            sum(not each.is_source for each in listed), f"{ecosystem or 'such'} package"
        )
        yield Inventory(
            quote=f"{name} lists {count}.",
            path=name,
            origin="sbom",
            ecosystem=ecosystem,
            gap=_gap(sbom, listed),
        )


def listed_in(sbom: Sbom, name: str, vulnerability: Vulnerability) -> list[tuple[str, Installed]]:
    """The package and those like it, each with the file that it was found in."""
    packages = {each.package for each in sbom.entries}
    resembling = {each for each in packages if _may_be_a_copy(each, vulnerability)}
    entries = [each for each in sbom.entries if each.package in resembling]
    # Debian's libcurl4 is no other copy of curl, but the one that its source's entry stands for.
    built = {x.quote for x in entries if x.is_source and vulnerability.listed(x.package)}
    entries = [x for x in entries if x.quote not in built or vulnerability.listed(x.package)]
    return [copy for each in entries for copy in _copies(each, sbom, name)]


def telling(installed: Iterable[Installed], vulnerability: Vulnerability) -> list[Installed]:
    """The copies of the vulnerable package and of those like it, the worst first."""
    copies = []
    for copy in (each for each in installed if _may_be_a_copy(each.package, vulnerability)):
        listed = vulnerability.listed(copy.package)
        if not listed or is_same(listed, copy.package):
            copies.append(copy)
        # A Go module below the vulnerable module's path is another, with versions of its own.
        elif listed.ecosystem != "golang" or _may_hold_flaw(copy.package, vulnerability):
            copies.append(replace(copy, version=None))

    def standing(copy: Installed) -> tuple[int, ...]:
        affected, order = vulnerability.affects(copy.package, copy.version), (True, None, False)
        is_another = vulnerability.listed(copy.package) is None
        sureness = (order.index(copy.ships), not copy.every_copy, not copy.version)
        return copy.ships is False, is_another, order.index(affected), *sureness

    # The cut must not change the decision, so one copy of each standing is kept in any case.
    kept: dict[tuple[object, ...], Installed] = {}
    seen = set()
    for rank, copy in sorted(((standing(x), x) for x in copies), key=lambda each: each[0]):
        if len(kept) < _MOST_COPIES or rank not in seen:
            kept.setdefault((copy.package, copy.version, copy.ships), copy)
        seen.add(rank)
    return list(kept.values())


def _may_be_a_copy(package: Package, vulnerability: Vulnerability) -> bool:
    """A distribution repackages any language's code, but npm has no copy of a Python package."""
    kinds = {package.ecosystem} | {each.ecosystem for each in vulnerability.ranges}
    is_same_kind = any(each.ecosystem == package.ecosystem for each in vulnerability.ranges)
    is_webjar = package.name.startswith("org.webjars")
    return vulnerability.resembles(package) and bool(
        is_same_kind or is_webjar or kinds & {"", "conda", *SYSTEM_ECOSYSTEMS}
    )


def _copies(entry: Entry, sbom: Sbom, name: str) -> Iterator[tuple[str, Installed]]:
    for written in entry.places or ("",):
        place = written.replace("\\", "/").removeprefix("./").lstrip("/")
        is_minimum = is_same(entry.package, GO_STANDARD_LIBRARY) and place.endswith("go.mod")
        answers = (entry.ships, ships_from(place, sbom.is_of_image))
        copy = Installed(
            quote=entry.quote,
            path=name,
            origin="sbom",
            note=f"It was found in {place}." if place else "",
            package=entry.package,
            version=None if is_minimum else entry.version,
            ships=False if False in answers else None if None in answers else True,
            every_copy=entry.is_identified and sbom.is_complete is not False,
        )
        yield place, copy


def _may_hold_flaw(module: Package, vulnerability: Vulnerability) -> bool:
    return any(provides(module, each) for each in vulnerability.imports)


def ships_from(place: str, is_in_image: bool = False) -> bool | None:
    """Whether a package ships, going by the lock file or binary that it was found in."""
    owner = owner_of(place) if place else "product"
    if owner == "test" or _DEVELOPMENT_LIST.search(place):
        return None if is_in_image else False
    holder = place.removesuffix(within_dependency(place)) if owner == "dependency" else place
    return True if is_in_image or (owner != "unknown" and not _TOOLING.search(holder)) else None


def _gap(sbom: Sbom, of_ecosystem: list[Entry]) -> str | None:
    if sbom.is_complete is False:
        return "the SBOM says that it may be incomplete"
    if not of_ecosystem:
        return "the SBOM lists no package of that ecosystem, so its maker may not have looked"
    is_of_system = of_ecosystem[0].package.ecosystem in SYSTEM_ECOSYSTEMS
    if is_of_system and not any(each.is_source for each in of_ecosystem):
        return "the SBOM does not name the source packages, as advisories do"
    if sbom.is_complete or sbom.is_of_image:
        return None
    return "the SBOM is not that of an image, so it may omit what no lock file pins"

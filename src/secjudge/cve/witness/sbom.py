"""CycloneDX and SPDX JSON, as a list of packages that each ship or do not."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from msgspec import Struct, field

from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.core.records import NotJson, Record, read_records
from secjudge.cve.facts.packages import GO_STANDARD_LIBRARY, Package, named
from secjudge.cve.witness.distributions import Distribution, of_purl

_FIX = "Give CycloneDX or SPDX as JSON, such as 'syft -o cyclonedx-json' writes."
_NO_VERSION = {"", "unknown", "noassertion", "none", "(devel)", "latest", "*"}
_PLACE = re.compile(r"syft:location:\d+:path|aquasecurity:trivy:FilePath|SrcFile")
_DEVELOPMENT = {"cdx:npm:package:development", "cdx:composer:package:isDevRequirement"}
_FOR_DEVELOPMENT = {"DEV_DEPENDENCY_OF", "TEST_DEPENDENCY_OF", "DEV_TOOL_OF", "TEST_TOOL_OF"}
_FOR_RUNNING = {"DEPENDENCY_OF", "RUNTIME_DEPENDENCY_OF", "OPTIONAL_DEPENDENCY_OF"}


class Entry(NamedTuple):
    package: Package
    version: str | None
    quote: str
    places: tuple[str, ...]
    """The product's files that it was found in."""
    ships: bool | None
    """By what the SBOM says of it outright."""
    is_identified: bool
    """A bare name may be that of another ecosystem's package."""
    is_source: bool = False
    """It is the source package of a distribution's binary, and that is what advisories name."""


class Sbom(NamedTuple):
    entries: list[Entry]
    is_of_image: bool
    is_complete: bool | None = None
    """By its own word."""

    @property
    def distribution(self) -> Distribution | None:
        return next(filter(None, (of_purl(each.quote) for each in self.entries)), None)


class _Property(Struct):
    name: str = ""
    value: str | None = None


class _Occurrence(Struct):
    location: str = ""


class _Evidence(Struct):
    occurrences: list[_Occurrence] | None = None


class _Component(Struct):
    name: str
    type: str = ""
    ref: str = field(name="bom-ref", default="")
    group: str | None = None
    version: str | None = None
    purl: str | None = None
    scope: str | None = None
    properties: list[_Property] | None = None
    evidence: _Evidence | None = None
    components: "list[_Component] | None" = None


class _Metadata(Struct):
    component: dict[str, Any] | None = None


class _Dependency(Struct, rename="camel"):
    ref: str
    depends_on: list[str] | None = None


class _Composition(Struct):
    aggregate: str = ""
    assemblies: list[str] | None = None
    dependencies: list[str] | None = None


class _CycloneDx(Struct):
    metadata: _Metadata | None = None
    components: list[_Component] | None = None
    dependencies: list[_Dependency] | None = None
    compositions: list[_Composition] | None = None


class _Reference(Struct, rename="camel"):
    reference_type: str = ""
    reference_locator: str = ""


class _SpdxPackage(Struct, rename="camel"):
    name: str
    id: str = field(name="SPDXID", default="")
    version_info: str | None = None
    source_info: str | None = None
    primary_package_purpose: str | None = None
    external_refs: list[_Reference] | None = None


class _Relationship(Struct, rename="camel"):
    spdx_element_id: str = ""
    relationship_type: str = ""
    related_spdx_element: str = ""


def read_sbom(path: Path) -> Sbom:
    try:
        return sbom_in(read_records(path), str(path))
    except NotJson as error:
        raise InputError(error.cause, _FIX) from None


def sbom_in(records: Iterable[Record], where: str) -> Sbom:
    documents = [value for _, value in records]
    document = documents[0] if len(documents) == 1 and isinstance(documents[0], dict) else {}
    if isinstance(document.get("predicate"), dict):  # An in-toto attestation of one.
        document = document["predicate"]
    if document.get("bomFormat") == "CycloneDX":
        return _cyclonedx(convert(document, _CycloneDx, where))
    if str(document.get("spdxVersion")).startswith("SPDX-2"):
        return _spdx(document, where)
    raise InputError(f"{where} is not a CycloneDX or SPDX 2 SBOM", _FIX)


def _cyclonedx(bom: _CycloneDx) -> Sbom:
    subject = (bom.metadata and bom.metadata.component) or {}
    components = list(_with_nested(bom.components or []))
    lock_files = _lock_files(components, bom.dependencies or [])
    entries: list[Entry] = []
    for each in components:
        if each.type == "file" and not each.purl:
            continue
        properties = [(one.name, one.value or "") for one in each.properties or ()]
        places = [value for name, value in properties if _PLACE.fullmatch(name)]
        places += [one.location for one in (each.evidence and each.evidence.occurrences) or ()]
        for_development = any(name in _DEVELOPMENT and on == "true" for name, on in properties)
        ships = {"excluded": False, "optional": None}.get(each.scope or "", True)
        joint = "/" if (each.group or "").startswith("@") else ":"
        name = joint.join(filter(None, (each.group, each.name)))
        places = places or lock_files.get(each.ref, [])
        entry = _entry(name, each.version, each.purl, places, not for_development and ships)
        entries += _with_source(entry, dict(properties).get("aquasecurity:trivy:SrcName"))
    words = {each.aggregate for each in bom.compositions or ()}
    # A composition can speak of one part alone.
    of_whole = any(
        subject.get("bom-ref") in (parts := (each.assemblies or []) + (each.dependencies or []))
        or not parts
        for each in bom.compositions or ()
    )
    is_complete = False if words - {"complete", "not_specified"} else None
    if words == {"complete"} and of_whole:
        is_complete = True
    return Sbom(entries, subject.get("type") == "container", is_complete)


def _with_nested(components: list[_Component]) -> Iterator[_Component]:
    for each in components:
        yield each
        yield from _with_nested(each.components or [])


def _lock_files(components: list[_Component], edges: list[_Dependency]) -> dict[str, list[str]]:
    """Trivy lists each lock file as an application, on which its packages hang."""
    children = {each.ref: each.depends_on or [] for each in edges}
    found: dict[str, list[str]] = {}
    for each in components:
        if not any(one.value == "lang-pkgs" for one in each.properties or ()):
            continue
        seen, waiting = set(), [each.ref]
        while waiting:
            for ref in children.get(waiting.pop(), ()):
                if ref not in seen:
                    seen.add(ref)
                    waiting.append(ref)
                    found.setdefault(ref, []).append(each.name)
    return found


def _spdx(document: dict[str, Any], where: str) -> Sbom:
    packages = convert(document.get("packages") or [], list[_SpdxPackage], f"{where}, packages")
    links = convert(
        document.get("relationships") or [], list[_Relationship], f"{where}, relationships"
    )
    subjects = convert(document.get("documentDescribes") or [], set[str], where)
    roles: dict[str, set[str]] = {}
    for link in links:
        kind, one, other = link.relationship_type, link.spdx_element_id, link.related_spdx_element
        if kind == "DESCRIBES":
            subjects.add(other)
        elif kind == "DEPENDS_ON":
            roles.setdefault(other, set()).add("DEPENDENCY_OF")
        else:
            roles.setdefault(one, set()).add(kind)
    entries: list[Entry] = []
    for each in packages:
        purls = (one for one in each.external_refs or () if one.reference_type == "purl")
        purl = next((one.reference_locator for one in purls), None)
        if each.id in subjects and not purl:
            continue
        role = roles.get(each.id, set())
        ships = None if "BUILD_DEPENDENCY_OF" in role else True
        if role & _FOR_DEVELOPMENT and not role & _FOR_RUNNING:
            ships = False
        # As in "acquired package info from go module information: /go.mod, /tools/go.mod".
        found = re.fullmatch(
            r"(?:acquired package info|package found)[^:]*: (.+)", each.source_info or ""
        )
        places = found[1].split(", ") if found else []
        source = re.match(r"built package from: (\S+)", each.source_info or "")
        entry = _entry(each.name, each.version_info, purl, places, ships)
        entries += _with_source(entry, source[1] if source else None)
    purposes = (each.primary_package_purpose for each in packages if each.id in subjects)
    return Sbom(entries, "CONTAINER" in purposes)


def _entry(
    name: str, version: str | None, purl: str | None, places: list[str], ships: bool | None
) -> Entry:
    package, in_purl = named(purl or name)
    if package.name.startswith("pkg:"):  # A broken purl.
        package, purl = named(name)[0], None
    if purl and package.ecosystem == "golang":
        # Some tools put the rest of a long module path, such as its `/v2`, after the `#`.
        rest = unquote(purl.partition("#")[2]).strip("/")
        package = Package("golang", f"{package.name}/{rest}".rstrip("/"))
    if package.ecosystem in ("golang", "") and package.name in ("std", "stdlib"):
        package = GO_STANDARD_LIBRARY
    known = (each for each in (version, in_purl) if each and each.lower() not in _NO_VERSION)
    version = next(known, None)
    is_identified = bool(purl or package.ecosystem or "/" in name)
    quote = purl if purl and in_purl else f"{name} {version or ''}".strip()
    return Entry(package, version, quote, tuple(dict.fromkeys(places)), ships, is_identified)


def _with_source(entry: Entry, source: str | None) -> Iterator[Entry]:
    """Trivy names the source package apart, and syft in the purl."""
    yield entry
    if upstream := re.search(r"[?&]upstream=([^&#]+)", entry.quote):
        source = re.sub(r"-[^-]+-[^-]+\.src\.rpm$", "", unquote(upstream[1]))
    if source:
        name, _, version = source.partition("@")
        package = entry.package._replace(name=name)
        yield entry._replace(package=package, version=version or entry.version, is_source=True)

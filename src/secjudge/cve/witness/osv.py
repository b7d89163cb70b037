"""OSV records, and the one vulnerability that several of them describe."""

import re
from collections.abc import Iterator, Sequence
from functools import cmp_to_key
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from secjudge.core.errors import InputError
from secjudge.cve.facts.advisory import vulnerability_of
from secjudge.cve.facts.packages import Package, ecosystem_of, named
from secjudge.cve.facts.symbols import Symbol, symbol_of
from secjudge.cve.facts.versions import is_affected
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.model import Advisory, Analysis
from secjudge.cve.witness.distributions import SYSTEM_ECOSYSTEMS, Distribution, of_ecosystem

_EXAMPLE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# It is no range of versions, so no version is known to lie inside it or outside it.
_UNORDERED = "versions that the record does not order"


class _Package(Struct):
    name: str = ""
    ecosystem: str = ""
    purl: str = ""


class _Range(Struct):
    type: str = ""
    events: list[dict[str, Any]] = []


class _Import(Struct):
    path: str
    symbols: list[str] | None = None
    goos: list[str] | None = None
    goarch: list[str] | None = None


class _Functions(Struct):
    functions: list[str] | None = None


class _Specific(Struct):
    """Where the flaw lies, as the databases of Go, GitHub and Rust each write it."""

    imports: list[_Import] | None = None
    affected_functions: list[str] | None = None
    affects: _Functions | None = None


class _Affected(Struct):
    package: _Package = field(default_factory=_Package)
    ranges: list[_Range] | None = None
    versions: list[Any] | None = None
    ecosystem_specific: _Specific | None = None


class OsvRecord(Struct):
    id: str
    aliases: list[str] | None = None
    upstream: list[str] | None = None
    """The flaws that a distribution's record is about. They are not its aliases."""
    withdrawn: Any = None
    summary: str | None = None
    details: str | None = None
    affected: list[_Affected] | None = None
    file: str = ""

    @property
    def ids(self) -> list[str]:
        return [self.id, *(self.aliases or ())]

    @property
    def text(self) -> str:
        parts = (each.strip().rstrip(".") for each in (self.summary, self.details) if each)
        return ". ".join(dict.fromkeys(parts))


def is_record(value: Any) -> bool:
    """A database's own index has ids and aliases too, but says nothing of the flaw."""
    told = ("affected", "withdrawn", "details", "summary")
    if not (isinstance(value, dict) and "id" in value and any(key in value for key in told)):
        return False
    return "affected" in value or "modified" in value or "aliases" in value


def record_of(value: Any, where: str, file: str) -> OsvRecord:
    if not is_record(value):
        raise InputError(
            f"{where} is not an OSV record",
            "A record has an id and a list of what is affected: see ossf.github.io/osv-schema.",
        )
    try:
        return msgspec.convert({**value, "file": file}, OsvRecord)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {error}", "Correct that field of the OSV record.") from None


def about(wanted: str, records: Sequence[OsvRecord]) -> list[OsvRecord]:
    """The records of this id. A distribution's stand in only when none of those names a package."""
    own = [each for each in records if wanted.upper() in map(str.upper, each.ids)]
    if any(affected.package.name for each in own for affected in each.affected or ()):
        return own
    downstream = (each for each in records if wanted.upper() in map(str.upper, each.upstream or ()))
    return own + [each for each in downstream if not each.withdrawn]


def vulnerability_in(
    records: Sequence[OsvRecord], analysis: Analysis, system: Distribution | None
) -> Vulnerability:
    """What the records say. The agent's account only fills in what none of them gives."""
    # Databases withdraw their duplicates, so one record that stands keeps the flaw real.
    standing = [each for each in records if not each.withdrawn]
    is_withdrawn = not standing and not any("duplicate" in each.text.lower() for each in records)
    chosen = sorted(standing or records, key=lambda each: not any(symbols_in(each)))
    entries = [each for record in chosen for each in record.affected or () if each.package.name]
    ranges = _by_package(entries, system)
    told = vulnerability_of(analysis)
    names = [each.name for each in ranges]
    written, with_examples = (
        vulnerability_of(replace(analysis, advisory=Advisory(description=text, packages=names)))
        for text in (_EXAMPLE.sub(". ", chosen[0].text), chosen[0].text)
    )
    imports = [each for entry in entries for each in _imports(entry)]
    symbols = [each for record in chosen for each in symbols_in(record)]
    suspects: list[Symbol] = []
    if any(each.goos or each.goarch or not each.symbols for each in imports):
        # An import path with no symbols is flawed throughout, so the list is not all there is.
        # And a use proves nothing of a flaw that only some platforms have.
        symbols, suspects = [], symbols
    elif not symbols:
        # An example calls harmless functions too. The agent may have been given the same text.
        in_examples = [x for x in with_examples.symbols if x not in written.symbols]
        symbols = written.symbols + [x for x in told.symbols if x not in in_examples]
        suspects = in_examples + with_examples.suspects + told.suspects
    return Vulnerability(
        ids=list(dict.fromkeys([analysis.cve_id, *(each for one in chosen for each in one.ids)])),
        description=chosen[0].text or told.description,
        ranges=ranges or told.ranges,
        imports=list(dict.fromkeys(each.path for each in imports)),
        symbols=list(dict.fromkeys(symbols)),
        suspects=list(dict.fromkeys(each for each in suspects if each not in symbols)),
        files=written.files or told.files,
        settings=written.settings or told.settings,
        withdrawn=f"{chosen[0].id} was withdrawn on {str(chosen[0].withdrawn)[:10]}"
        if is_withdrawn
        else None,
        record=chosen[0].file,
    )


def symbols_in(record: OsvRecord) -> Iterator[Symbol]:
    for entry in record.affected or ():
        for each in _imports(entry):
            for container, _, name in (text.rpartition(".") for text in each.symbols or ()):
                yield Symbol(name, container, each.path)
        if specific := entry.ecosystem_specific:
            yield from map(symbol_of, specific.affected_functions or ())
            yield from map(symbol_of, (specific.affects and specific.affects.functions) or ())


def _by_package(entries: list[_Affected], system: Distribution | None) -> dict[Package, list[str]]:
    """Another distribution's ranges say nothing of the packages of the product's own."""
    ranges: dict[Package, list[str]] = {}
    for entry in entries:
        package = _package(entry.package)
        known = ranges.setdefault(package, [])
        is_anothers = system and not system.may_be(of_ecosystem(entry.package.ecosystem))
        if not (is_anothers and package.ecosystem in SYSTEM_ECOSYSTEMS):
            known += _ranges(entry, package.ecosystem)
    return {package: list(dict.fromkeys(each)) for package, each in ranges.items()}


def _imports(entry: _Affected) -> list[_Import]:
    return (entry.ecosystem_specific and entry.ecosystem_specific.imports) or []


def _package(package: _Package) -> Package:
    # An ecosystem that we do not know must not pass for "any", as an empty one does.
    ecosystem = ecosystem_of(package.ecosystem) or named(package.purl)[0].ecosystem
    return Package(ecosystem or package.ecosystem.partition(":")[0].lower(), package.name)


def _ranges(entry: _Affected, ecosystem: str) -> list[str]:
    ordered = [each for each in entry.ranges or () if each.type.upper() != "GIT"]
    ranges = [text for each in ordered for text in _intervals(each.events, ecosystem)]
    listed = [each for each in entry.versions or () if isinstance(each, str)]
    if ranges:
        return ranges + [f"= {v}" for v in listed if is_affected(v, ranges, ecosystem) is False]
    # Beside a range of commits, the list has only the tags that were known when it was made.
    is_whole = listed and len(listed) == len(entry.versions or ()) and not entry.ranges
    return [f"= {each}" for each in listed] + ([] if is_whole else [_UNORDERED])


def _intervals(events: list[dict[str, Any]], ecosystem: str) -> list[str]:
    """Events may come in any order. A `limit` only bounds the search of a commit graph."""
    steps = [(kind, at) for event in events for kind, at in event.items() if kind != "limit"]
    # YAML reads a bare 1.10 as the number 1.1, and what was written is then lost.
    if not steps or not all(isinstance(at, str | int) for _, at in steps):
        return [_UNORDERED]
    steps = [(kind, str(at).strip()) for kind, at in steps]

    def compare(one: tuple[str, str], other: tuple[str, str]) -> int:
        if "0" in (one[1], other[1]):
            return (other[1] == "0") - (one[1] == "0")
        return -1 if is_affected(one[1], [f"< {other[1]}"], ecosystem) else 0

    if not re.fullmatch("(i[fl])*i?", "".join(kind[:1] for kind, _ in steps)) or any(
        compare(end, start) < 0 for start, end in zip(steps[::2], steps[1::2], strict=False)
    ):
        steps.sort(key=cmp_to_key(compare))
    intervals, start = [], None
    for kind, at in steps:
        if kind == "introduced":
            start = start or at
        elif start and kind in ("fixed", "last_affected"):
            intervals.append(f">= {start}, {'<' if kind == 'fixed' else '<='} {at}")
            start = None
        else:
            intervals.append(_UNORDERED)
    return intervals + ([f">= {start}"] if start else [])

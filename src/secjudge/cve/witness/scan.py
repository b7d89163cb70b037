"""The JSON stream of govulncheck, as the word of a whole-program analyzer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.core.records import NotJson, read_records
from secjudge.cve.facts.model import CallPath, Fact, Installed, Link, NoPath, NotLinked, Use
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.packages import GO_STANDARD_LIBRARY, Package, is_same
from secjudge.cve.facts.symbols import Symbol
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.osv import OsvRecord, about, record_of, symbols_in

_FIX = "Give the output of 'govulncheck -format json'."
_LEVELS = ("module", "package", "symbol")
_MOST_PATHS = 5


class _Config(Struct):
    protocol_version: str
    scan_level: str = "module"
    scan_mode: str = ""


class _Module(Struct):
    path: str = ""
    version: str | None = None


class _Build(Struct):
    modules: list[_Module] | None = None


class _Position(Struct):
    filename: str = ""
    line: int = 0


class _Frame(Struct):
    module: str
    version: str | None = None
    package: str = ""
    function: str = ""
    receiver: str = ""
    position: _Position = field(default_factory=_Position)

    @property
    def symbol(self) -> Symbol:
        return Symbol(self.function, self.receiver.lstrip("*").partition("[")[0], self.package)

    @property
    def depth(self) -> int:
        return 2 if self.function else 1 if self.package else 0


class _Finding(Struct):
    osv: str
    trace: list[_Frame] = []
    """From the flawed symbol out to the entry point."""


class _Message(Struct):
    config: _Config | None = None
    build: _Build | None = field(name="SBOM", default=None)
    osv: dict[str, Any] | None = None
    finding: _Finding | None = None


class Scan:
    """One stream, or several that were joined, as for a repository of several modules."""

    def __init__(self, path: Path) -> None:
        self._name = path.name
        self._configs: list[_Config] = []
        self._modules: list[_Module] = []
        self._records: dict[str, OsvRecord] = {}
        self._traces: dict[str, list[list[_Frame]]] = {}
        try:
            for where, value in read_records(path):
                if not (self._configs or (isinstance(value, dict) and "config" in value)):
                    break
                self._add(convert(value, _Message, where), where)
        except NotJson as error:
            raise InputError(error.cause, _FIX) from None
        if not self._configs:
            raise InputError(f"{path} is not a govulncheck stream: it starts with no config", _FIX)

    def records_of(self, wanted: str) -> list[OsvRecord]:
        return about(wanted, list(self._records.values()))

    def facts(self, vulnerability: Vulnerability) -> Iterator[Fact]:
        """An advisory that the stream never mentions gives no finding, and so proves nothing."""
        records = [each for wanted in vulnerability.ids for each in self.records_of(wanted)]
        ids = dict.fromkeys([*vulnerability.ids, *(each.id for each in records)])
        traces = [trace for each in ids for trace in self._traces.get(each, ())]
        traces.sort(key=lambda trace: (-trace[0].depth, len(trace)))
        yield from self._installed(vulnerability, [trace[0] for trace in traces])
        if not traces:
            return
        deepest = [trace for trace in traces if trace[0].depth == traces[0][0].depth]
        if traces[0][0].function:
            # Paths from tests come last, lest they crowd out one that ships.
            deepest.sort(key=lambda trace: _links(trace)[-1].owner == "test")
            yield from (self._reached(trace) for trace in deepest[:_MOST_PATHS])
            return
        looked_for = {each for record in records for each in symbols_in(record)}
        for frame in {(trace[0].module, trace[0].package): trace[0] for trace in deepest}.values():
            yield from self._not_reached(frame, vulnerability, looked_for)

    def _add(self, message: _Message, where: str) -> None:
        if message.config:
            self._configs.append(message.config)
        if message.build:
            self._modules += message.build.modules or ()
        if message.osv:
            record = record_of(message.osv, where, self._name)
            self._records[record.id] = record
        if message.finding and message.finding.trace:
            self._traces.setdefault(message.finding.osv, []).append(message.finding.trace)

    @property
    def streams(self) -> int:
        return len(self._configs)

    @property
    def _is_of_binary(self) -> bool:
        return all(each.scan_mode == "binary" for each in self._configs)

    def _installed(self, vulnerability: Vulnerability, frames: list[_Frame]) -> Iterator[Installed]:
        copies = [(each.module, each.version) for each in frames]
        copies += [(each.path, each.version) for each in self._modules]
        for name, version in dict.fromkeys(copies):
            package = Package("golang", name)
            listed = vulnerability.listed(package)
            if (listed and is_same(listed, package)) or (
                not listed and vulnerability.resembles(package)
            ):
                # In a scan of source, the Go release is that of the machine that ran the scan.
                is_built_in = package != GO_STANDARD_LIBRARY or self._is_of_binary
                yield Installed(
                    quote=f"{name}@{version}" if version else name,
                    path=self._name,
                    origin="scan",
                    package=package,
                    version=version,
                    ships=is_built_in or None,
                    every_copy=is_built_in and bool(self._modules),
                )

    def _reached(self, trace: list[_Frame]) -> Fact:
        flawed, entry = trace[0], trace[-1]
        package = Package("golang", flawed.module)
        if len(trace) == 1 and not entry.position.filename:
            # A binary has no paths, and one with no symbol table is said to have every symbol.
            return Use(
                quote=f"govulncheck found {flawed.package}.{flawed.symbol} in the binary.",
                path=self._name,
                origin="scan",
                symbol=flawed.symbol,
                how="value",
                owner="product",
                link="likely",
            )
        names = (f"{each.package.rpartition('/')[2]}.{each.symbol}" for each in reversed(trace))
        return CallPath(
            quote=" calls ".join(names),
            path=entry.position.filename or self._name,
            line=entry.position.line or None,
            origin="scan",
            package=package,
            symbol=flawed.symbol,
            links=_links(trace),
        )

    def _not_reached(
        self, frame: _Frame, vulnerability: Vulnerability, looked_for: set[Symbol]
    ) -> Iterator[Fact]:
        """A finding above the scan's level means that the next level was looked for in vain."""
        package = Package("golang", frame.module)
        place: dict[str, Any] = {"path": self._name, "origin": "scan"}
        levels = (each.scan_level for each in self._configs)
        depth = min(_LEVELS.index(each) if each in _LEVELS else 0 for each in levels)
        # The scanner's copy of the advisory may be older, and list fewer symbols.
        is_current = not looked_for or all(
            any(map(each.may_be, looked_for)) for each in vulnerability.symbols
        )
        if frame.package and not self._is_of_binary:
            quote = f"govulncheck found that {frame.package} is imported."
            yield Use(
                quote=quote, **place, symbol=None, how="import", owner="unknown", link="resolved"
            )
        if frame.depth >= depth or not is_current:
            return
        if frame.package and not self._is_of_binary:
            quote = f"govulncheck found no call of a flawed symbol of {frame.package}."
            yield NoPath(quote=quote, **place, package=package, symbol=None)
        else:
            quote = f"govulncheck found no flawed part of {frame.module} in the build."
            yield NotLinked(quote=quote, **place, package=package)


def _links(trace: list[_Frame]) -> tuple[Link, ...]:
    """A file's name is relative to its module. The entry point's module is the product."""
    return tuple(
        Link(each.position.filename, owner_of(each.position.filename))
        if each.module == trace[-1].module
        else Link(f"{each.module}/{each.position.filename}", "dependency")
        for each in trace
    )

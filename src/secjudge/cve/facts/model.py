"""The kinds of fact. Each keeps the quote that shows it, and where that stands."""

from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from msgspec import Struct

from secjudge.cve.facts.owners import Owner
from secjudge.cve.facts.packages import Package
from secjudge.cve.facts.symbols import Symbol
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.model import Origin


class Fact(Struct, kw_only=True, frozen=True):
    quote: str
    """Copied exactly from the tool's output or the file."""
    path: str | None = None
    line: int | None = None
    origin: Origin = "trace"
    note: str = ""
    """What else a reader of the quote should know, as sentences, such as the commit it is from."""
    call: int | None = None
    """Its place in `Analysis.all_calls`. A reader leaves this and `span_id` to `gather`."""
    span_id: str | None = None


class Installed(Fact, kw_only=True, frozen=True):
    package: Package
    version: str | None = None
    """Null when the evidence gives none, or only a range or a minimum."""
    ships: bool | None = True
    """False when it only serves tests or tooling. Null when the evidence does not say."""
    every_copy: bool = False
    """The listing would have shown any other copy too, as an SBOM does and `head go.mod` not."""
    is_replacement: bool = False
    """It is built in place of the version that a manifest requires."""


class Inventory(Fact, kw_only=True, frozen=True):
    """Packages were listed. Each one that was found is an `Installed` of its own."""

    ecosystem: str = ""
    containing: str = ""
    """Only the names that contain this text were listed."""
    named: str = ""
    """Only this exact name was looked up, and names like it were listed."""
    gap: str | None = None
    """Why it may omit a package that ships, as a clause. Null when it is complete."""


class Excerpt(Fact, kw_only=True, frozen=True):
    """Text of the file at `path`, from `line` on. `gather` finds the uses in it."""

    text: str
    owner: Owner

    def place(self, lines_before: int, quote: str) -> dict[str, Any]:
        """The fields of a fact that one of its lines shows."""
        return {
            "quote": quote,
            "path": self.path,
            "line": self.line and self.line + lines_before,
            "origin": self.origin,
            "call": self.call,
            "span_id": self.span_id,
        }


class Use(Fact, kw_only=True, frozen=True):
    """Code uses a flawed symbol, or imports the vulnerable package."""

    symbol: Symbol | None
    """Null for an import of the package."""
    how: Literal["call", "value", "string", "import"]
    owner: Owner
    link: Literal["resolved", "likely", "possible"]
    """How surely the name is the vulnerable package's. `resolved` can prove `vulnerable`,
    `likely` contradicts "not reachable", and `possible` only spoils a proof of it."""
    only_tests_import: bool = False
    """Then it proves no `vulnerable`. It still contradicts, since a library's users import too."""


class NoMatch(Fact, kw_only=True, frozen=True):
    """A search found nothing."""

    pattern: str
    scope: Literal["product", "everything"] = "product"
    """`everything` is all shipped source, that of the dependencies too."""
    suffixes: tuple[str, ...] = ()
    """The only kinds of file that it looked in, such as `.c`. Empty for all."""
    gap: str | None = None
    """Why it shows no absence, as a clause: it failed, hid its errors, was cut or narrowed."""


class Link(Struct, frozen=True):
    """One function in a call path."""

    path: str
    owner: Owner
    code: str = ""
    """As much of the function as was shown."""


class Traced(Fact, kw_only=True, frozen=True):
    """What a whole-program analyzer says of a symbol."""

    package: Package
    symbol: Symbol | None
    """Null when it speaks of every flawed symbol of the advisory, as a scanner does."""


class CallPath(Traced, kw_only=True, frozen=True):
    links: tuple[Link, ...] = ()
    """From the symbol out to the first caller. Empty when the analyzer gives no path."""


class NoPath(Traced, kw_only=True, frozen=True):
    """It located the symbol, in the file at `path` if it says, and found no path to it."""

    code: str = ""


class NotLocated(Traced, kw_only=True, frozen=True):
    """It never found the symbol, so its answer shows nothing either way."""


class NotLinked(Fact, kw_only=True, frozen=True):
    """The package is required, but none of its flawed parts is built into the product."""

    package: Package


class Defined(Fact, kw_only=True, frozen=True):
    """This symbol is defined, in the file at `path` if that is known. It says nothing of calls."""

    package: Package | None
    """Null when only the file is known."""
    symbol: Symbol


class BrokenLink(Fact, kw_only=True, frozen=True):
    """The source does not have what a tool result shows: a file, a line or a path's last call."""

    of_call: int | None
    """The call whose result it refutes, as a place in `Analysis.all_calls`."""
    problem: str
    """As a clause."""


class Patched(Fact, kw_only=True, frozen=True):
    """The build has a patch for this vulnerability."""

    applied: bool = True
    """False when it is only declared or mentioned."""


class Withdrawn(Fact, kw_only=True, frozen=True):
    """The advisory is withdrawn or rejected."""


class Enabled(Fact, kw_only=True, frozen=True):
    """A setting that the advisory names is switched on."""

    setting: str


class Failed(Fact, kw_only=True, frozen=True):
    """The tool gave no result."""

    bad_input: bool = False


AnyFact = TypeVar("AnyFact", bound=Fact)


class Facts:
    """All that is known of one vulnerability in one product."""

    def __init__(self, vulnerability: Vulnerability, facts: Iterable[Fact] = ()) -> None:
        self.vulnerability = vulnerability
        self.origins: set[Origin] = set()
        """The kinds of evidence that were there to read, even if they gave no fact."""
        self.unread: set[int] = set()
        """The calls whose results no reader understood. They may show what code cannot see."""
        self._all: list[Fact] = []
        self._by_kind: dict[type[Fact], list[Fact]] = {}
        self._by_call: dict[int | None, list[Fact]] = {}
        self.add(facts)

    def add(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            self._all.append(fact)
            self._by_call.setdefault(fact.call, []).append(fact)
        self._by_kind.clear()

    def of(self, kind: type[AnyFact]) -> list[AnyFact]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [fact for fact in self._all if isinstance(fact, kind)]
        return self._by_kind[kind]  # type: ignore[return-value]

    def from_calls(self, calls: Iterable[int]) -> "Facts":
        """Those that some tool calls gave, such as one question's."""
        found = (fact for call in calls for fact in self._by_call.get(call, ()))
        return Facts(self.vulnerability, found)

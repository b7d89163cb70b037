"""The lines of the independent evidence that the judge is shown."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from secjudge.cve.facts import model
from secjudge.cve.facts.model import Fact, Facts
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.model import Evidence

_MOST_LINES, _QUOTE_CHARS = 80, 300
_OWNERS = {
    "product": "The product's code",
    "dependency": "A dependency's code",
    "test": "A test",
    "unknown": "Code that may not ship",
}
_USES = {"call": "calls", "value": "refers to", "string": "has a string that names"}
_LINKS = {"resolved": "", "likely": " (likely the package's)", "possible": " (or a namesake)"}
_SHIPS = {True: "", False: ", for tests or tooling only", None: ", and may not ship"}


def witnessed(facts: Facts) -> list[Evidence]:
    """Versions, ranges, imports and uses. Many lines of one sort never crowd out another sort."""
    sorts: dict[str, list[Evidence]] = {}
    for fact in facts.of(Fact):
        if fact.origin != "trace" and (shows := _shows(fact, facts.vulnerability)):
            sorts.setdefault(shows, []).append(
                Evidence(
                    side="for",
                    origin=fact.origin,
                    quote=fact.quote[:_QUOTE_CHARS],
                    path=fact.path,
                    line=fact.line,
                    shows=shows,
                )
            )
    in_turn = filter(None, chain.from_iterable(zip_longest(*sorts.values())))
    kept = set(islice(in_turn, _MOST_LINES))
    lines = list(_from_advisory(facts.vulnerability))
    for shows, found in sorts.items():
        shown = [each for each in found if each in kept]
        if left_out := len(found) - len(shown):
            shows_more = f"{left_out} more lines are left out that show: {shows}"
            shown.append(Evidence(side="for", origin=found[0].origin, quote="", shows=shows_more))
        lines += shown
    return lines


def line_of(evidence: Evidence) -> str:
    place = ":".join(str(part) for part in (evidence.path, evidence.line) if part)
    return f"({evidence.origin}) {evidence.shows} {f'{place}: ' if place else ''}{evidence.quote}"


def _from_advisory(flaw: Vulnerability) -> Iterator[Evidence]:
    ranges = (f"{name} {' or '.join(each)}" for name, each in flaw.ranges.items())
    parts = {
        "Description:": flaw.description,
        "Affected versions:": "; ".join(ranges),
        "Flawed import paths:": ", ".join(flaw.imports),
        "Flawed symbols:": ", ".join(map(str, flaw.symbols)),
    }
    for shows, quote in parts.items() if flaw.record else ():
        if quote:
            yield Evidence(side="for", origin="advisory", quote=quote, shows=shows)


def _shows(fact: Fact, flaw: Vulnerability) -> str | None:
    match fact:
        case model.Installed() if flaw.resembles(fact.package):
            version = fact.version or "of an unknown version"
            return f"{fact.package} {version} is installed{_SHIPS[fact.ships]}."
        case model.Inventory():
            gap = f" It may omit a package: {fact.gap}." if fact.gap else ""
            return f"An inventory was read, and each like package in it is listed here.{gap}"
        case model.Use() if fact.symbol is None or fact.how == "import":
            return f"{_OWNERS[fact.owner]} imports the package."
        case model.Use():
            return f"{_OWNERS[fact.owner]} {_USES[fact.how]} {fact.symbol}{_LINKS[fact.link]}."
        case model.NoMatch():
            where = "all shipped source" if fact.scope == "everything" else "the product's own code"
            gap = f", but {fact.gap}" if fact.gap else ""
            return f"A search of {where} found no {fact.pattern}{gap}."
        case model.CallPath() | model.NoPath():
            found = "a" if isinstance(fact, model.CallPath) else "no"
            return f"An analyzer found {found} path to {fact.symbol or 'the flawed symbols'}."
        case model.NotLinked():
            return f"No flawed part of {fact.package} is built into the product."
        case model.BrokenLink():
            return f"The source refutes the analyst: {fact.problem}."
        case model.Patched():
            return f"The build {'applies' if fact.applied else 'may have'} a patch for it."
        case model.Withdrawn():
            return "The advisory is withdrawn."
    return None

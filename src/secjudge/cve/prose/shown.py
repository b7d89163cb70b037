"""What some tool calls showed, arranged by the names that prose can use."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

from secjudge.cve.facts.model import (
    CallPath,
    Defined,
    Excerpt,
    Fact,
    Facts,
    Installed,
    Inventory,
    NoMatch,
    NoPath,
    NotLocated,
    Traced,
    Use,
)
from secjudge.cve.facts.packages import Package
from secjudge.cve.model import ToolCall
from secjudge.cve.prose.names import identifiers, topics

_Named = TypeVar("_Named", bound=Traced | Defined | Use)


class Shown:
    def __init__(self, all_calls: Sequence[ToolCall], places: range, facts: Facts) -> None:
        """`facts` are those of the job. Only the calls at `places` count."""
        self._all_calls = all_calls
        self.calls = [all_calls[place] for place in places]
        self.facts = own = facts.from_calls(places)
        self.vulnerability = facts.vulnerability
        self.is_opaque = any(place in facts.unread for place in places)
        """Some result may show things that code cannot see."""
        self.paths = _by_name(own.of(CallPath))
        self.no_paths = _by_name(own.of(NoPath))
        self.not_located = _by_name(own.of(NotLocated))
        self.traced = _by_name(own.of(Traced))
        self.defined = _by_name(own.of(Defined))
        calls = (each for each in own.of(Use) if each.how in ("call", "value"))
        self.uses = _by_name(
            [each for each in calls if each.owner == "product" and each.link != "possible"]
        )
        self.product_hits = [each for each in own.of(Excerpt) if each.owner != "dependency"]

    def call_of(self, fact: Fact) -> ToolCall:
        return self._all_calls[fact.call or 0]

    @cached_property
    def product_code(self) -> str:
        """All of the product's own code that came back, from searches and in call paths."""
        links = (link for path in self.facts.of(CallPath) for link in path.links)
        texts = [f"{each.path}\n{each.text}" for each in self.product_hits]
        texts += [f"{each.path}\n{each.code}" for each in links if each.owner != "dependency"]
        return "\n".join(dict.fromkeys(texts))

    @cached_property
    def product_names(self) -> set[str]:
        return identifiers(self.product_code)

    @cached_property
    def dependency_names(self) -> set[str]:
        hits = (each.text for each in self.facts.of(Excerpt) if each.owner == "dependency")
        return identifiers("\n".join(dict.fromkeys(hits)))

    @cached_property
    def asked_names(self) -> set[str]:
        """Every name in a tool's input."""
        return identifiers("\n".join(call.input for call in self.calls))

    @cached_property
    def _searches(self) -> dict[int | None, Fact]:
        return {each.call: each for each in (*self.facts.of(NoMatch), *self.facts.of(Excerpt))}

    @cached_property
    def searched_names(self) -> dict[str, Fact]:
        """For each name that was searched for, a result of that search."""
        searches = self._searches.values()
        return {name: each for each in searches for name in identifiers(self.call_of(each).input)}

    @cached_property
    def searched_topics(self) -> set[str]:
        """A search for the flawed function has no other topic."""
        flawed = {each.name for each in self.vulnerability.symbols}
        return topics(" ".join(self.searched_names.keys() - flawed))

    @property
    def found_nothing(self) -> bool:
        """There were only searches, and none had a hit."""
        return bool(self.facts.of(NoMatch)) and self.facts.of(NoMatch) == self.facts.of(Fact)

    @cached_property
    def installed(self) -> list[Installed]:
        """The copies of the vulnerable package."""
        copies = (each for each in self.facts.of(Installed) if each.ships is not False)
        return [each for each in copies if self.vulnerability.listed(each.package)]

    @cached_property
    def package_absent(self) -> Inventory | None:
        """A lookup that would have listed the vulnerable package, and did not."""
        resembles = self.vulnerability.resembles
        if any(resembles(each.package) for each in self.facts.of(Installed)):
            return None
        for each in self.facts.of(Inventory):
            name = each.containing or each.named
            if not each.gap and (not name or resembles(Package("", name))):
                return each
        return None

    def bears_on_the_flaw(self, trace: Traced) -> bool:
        """Where the advisory names no function, any in its package may be the one."""
        flaw = self.vulnerability
        if trace.symbol is None or flaw.may_name(trace.symbol):
            return True
        return not flaw.symbols and (not flaw.ranges or flaw.resembles(trace.package))


def _by_name(facts: Sequence[_Named]) -> dict[str, _Named]:
    return {each.symbol.name: each for each in facts if each.symbol}

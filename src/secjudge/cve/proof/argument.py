"""An argument for a label: the facts that would prove it, and the objections to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from secjudge.cve.facts.copies import affected_packages, shipped_copies
from secjudge.cve.facts.model import Fact, Facts
from secjudge.cve.facts.packages import short_name
from secjudge.cve.model import Decision, Evidence, Proof

Weight = Literal["contradicted", "unproven", "unverifiable", "doubt"]
"""Counter-evidence; a proof that was tried and failed; what code cannot weigh; and a sign that
only matters because it spoils a proof that would otherwise hold."""

_HEAVIEST_FIRST: list[Weight] = ["contradicted", "unproven", "unverifiable", "doubt"]
_MOST_QUOTES = 6


class Objection(NamedTuple):
    weight: Weight
    reason: str
    next_step: str
    fact: Fact | None


@dataclass
class Argument:
    label: str
    proof: Proof
    grounds: list[tuple[Fact, str]] = field(default_factory=list)
    """Each with what it shows, in a sentence."""
    objections: list[Objection] = field(default_factory=list)

    @property
    def holds(self) -> bool:
        return bool(self.grounds) and not self.objections

    def rests_on(self, fact: Fact, shows: str) -> None:
        self.grounds.append((fact, shows))

    def object(self, weight: Weight, reason: str, next_step: str, fact: Fact | None = None) -> None:
        self.objections.append(Objection(weight, reason, next_step, fact))

    def decision(self) -> Decision:
        evidence = _evidence("for", self.grounds)
        if self.holds:
            is_one_enough = self.proof in ("path", "use")
            shown = list(dict.fromkeys(shows for _, shows in self.grounds))
            reason = " ".join(shown[: 1 if is_one_enough else 3])
            return Decision("supported", reason, None, "proved", self.label, self.proof, evidence)
        objections = sorted(self.objections, key=lambda each: _HEAVIEST_FIRST.index(each.weight))
        against = _evidence("against", ((x.fact, x.reason) for x in objections if x.fact))
        weight, reason, next_step, _ = objections[0]
        decision = Decision("hold", reason, evidence=against + evidence, next_step=next_step)
        if weight == "unverifiable":
            decision.status = weight
        else:
            decision.cause = "unproven" if weight == "doubt" else weight
        return decision


def how_to_settle(facts: Facts, about_calls: bool = False) -> str:
    """The most telling evidence that is still lacking. For calls, the source tells most."""
    vulnerability = facts.vulnerability
    package, symbols = package_of(facts), listed(vulnerability.symbols)
    has_ranges = any(vulnerability.ranges.values())
    if "advisory" not in facts.origins and not (symbols or has_ranges):
        return (
            f"Pass the OSV record of {vulnerability.ids[0]} with --advisories, "
            f"to learn which versions and functions of {package} are flawed."
        )
    wants_source = "source" not in facts.origins
    if "sbom" not in facts.origins and has_ranges and not (about_calls and wants_source):
        return f"Pass the product's SBOM with --sbom, to check the shipped version of {package}."
    if wants_source:
        return f"Pass the analysed commit with --source, to find the uses of {symbols or package}."
    return how_to_trace(facts, symbols or f"the flawed code of {package}")


def how_to_trace(facts: Facts, symbols: str) -> str:
    is_go = any(each.ecosystem == "golang" for each in facts.vulnerability.ranges)
    if is_go and "scan" not in facts.origins:
        return f"Trace {symbols} with govulncheck, and pass its JSON output with --scan."
    return f"Trace {symbols} with a call-graph analyzer that covers the dependencies too."


def package_of(facts: Facts) -> str:
    """For a message: those that ship, or else those that the advisory's text names."""
    vulnerability = facts.vulnerability
    packages, text = affected_packages(vulnerability), vulnerability.description.lower()
    shipped = [each for each in packages if shipped_copies(facts, each)]
    named = [each for each in packages if short_name(each).lower() in text]
    return listed(shipped or named or packages) or "the package"


def listed(names: Iterable[object], most: int = 4) -> str:
    words = list(dict.fromkeys(map(str, names)))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def place_of(fact: Fact) -> str:
    return f"{fact.path}:{fact.line}" if fact.path and fact.line else fact.path or "a search hit"


def _evidence(side: Literal["for", "against"], facts: Iterable[tuple[Fact, str]]) -> list[Evidence]:
    distinct: dict[tuple[object, ...], Evidence] = {}
    for fact, shows in facts:
        quoted = Evidence(
            side=side,
            origin=fact.origin,
            quote=fact.quote,
            span_id=fact.span_id,
            path=fact.path,
            line=fact.line,
            shows=f"{shows} {fact.note}".strip(),
        )
        distinct.setdefault((fact.origin, fact.quote, shows), quoted)
    return list(distinct.values())[:_MOST_QUOTES]

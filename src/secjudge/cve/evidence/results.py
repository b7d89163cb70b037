"""Some tool results together, and what they show about the vulnerable code."""

import re
from collections.abc import Iterable, Iterator

from secjudge.cve.evidence.advisory import Flaw
from secjudge.cve.evidence.names import is_distinctive, marked
from secjudge.cve.evidence.readings import OPAQUE, Outcome, Reading
from secjudge.cve.evidence.tools import VERSION_FINDER


class Results:
    def __init__(self, readings: Iterable[Reading], flaw: Flaw) -> None:
        self._readings, self._flaw = list(readings), flaw

    def __iter__(self) -> Iterator[Reading]:
        return iter(self._readings)

    def having(self, *outcomes: Outcome) -> list[Reading]:
        return [each for each in self if each.outcome in outcomes]

    def of_the_flaw(self, outcome: Outcome) -> list[Reading]:
        """Those with this outcome whose function bears on the CVE."""
        found = self.having(outcome)
        return [each for each in found if self._flaw.is_vulnerable(each.package, each.function)]

    def first(self, outcome: Outcome, function: str) -> Reading | None:
        return next((each for each in self.having(outcome) if each.function == function), None)

    @property
    def are_opaque(self) -> bool:
        """Some result may establish things that code cannot see."""
        return bool(self.having(*OPAQUE))

    @property
    def application_code(self) -> str:
        hits = (hit for each in self for hit in each.hits if hit.in_application)
        return "\n".join(f"{hit.source}\n{hit.content}" for hit in hits)

    def application_use(self, function: str) -> Reading | None:
        """A search that shows the application using the function. Its `names` is the file."""
        for reading in self:
            hit = reading.application_use(function)
            # `json.load(` is no use of yaml's `load`, so a common name needs its package beside it.
            if hit and (is_distinctive(function) or self._names_the_package(hit.content, function)):
                return reading._replace(quote=function, names=(hit.source,))
        return None

    @property
    def package_shipped(self) -> Reading | None:
        """A lookup that shows the vulnerable package to be there. Its `package` is the name."""
        is_package = self._flaw.is_package
        for each in self:
            listed = each.outcome is Outcome.PACKAGE_ABSENT or each.call.tool == VERSION_FINDER
            # An inventory can list it under a longer name than the one that was asked for.
            if listed and (name := next(filter(is_package, each.names), None)):
                return each._replace(package=name, quote=name)
            shown = (
                Outcome.PACKAGE_PRESENT,
                Outcome.FUNCTION_LISTED,
                Outcome.NO_PATH,
                Outcome.PATH,
            )
            if each.outcome in shown and not (listed and each.names) and is_package(each.package):
                return each
        return None

    @property
    def package_absent(self) -> Reading | None:
        """An inventory lookup that would have listed the vulnerable package, and did not."""
        lookups = (
            each
            for each in self
            if each.outcome is Outcome.PACKAGE_ABSENT
            or (each.call.tool == VERSION_FINDER and each.names)
        )
        absent = next((each for each in lookups if self._flaw.is_package(each.package)), None)
        return None if self.package_shipped else absent

    def _names_the_package(self, code: str, function: str) -> bool:
        owners = re.findall(r"([\w$]{1,60})\.§\s*\(", marked(code, function))
        imports = re.findall(r"(?:\bfrom|\bimport|require\()\s*[\"']?([\w@./-]+)", code)
        bare_or_aliased = not owners or any(len(owner) <= 2 for owner in owners)
        owners = [each for each in owners if self._flaw.may_own(each, function)]
        return any(map(self._flaw.is_package, owners + (imports if bare_or_aliased else [])))

"""What an advisory says is vulnerable: which functions, packages and versions."""

import operator
import re
from functools import cached_property

from secjudge.cve.analysis import Advisory
from secjudge.cve.evidence.claims import sentences
from secjudge.cve.evidence.names import code_names, is_distinctive, mentions, package_core
from secjudge.cve.evidence.tools import short_name

# Such sentences name the way out, not the flaw.
_REMEDY = re.compile(
    r"\b(?:workarounds?|mitigat\w+|instead|recommend\w*|should|not affected|unaffected|can still|similar to)\b",
    re.IGNORECASE,
)
_IN_A_LIST = r"(?:\(\))?[`'\"]?(?:,? (?:and|or|and/or) |, |/)(?:the )?[`'\"]?"
_NOT_A_FUNCTION = r"[`'\"]? (?:package|module|library|file|option|parameter|argument|setting|header|field|flag|attribute|variable|property|directive)"
_CALLED_BY_THE_FLAW = r"(?:call to|calls|calling|passed to|passes \w+ to) [`'\"]?"
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
}
_LONGEST_DESCRIPTION, _MOST_NAMES = 20_000, 60


class Flaw:
    def __init__(self, advisory: Advisory, looked_at: str) -> None:
        """`looked_at` is what the agent asked first and traced. It helps tell functions from words."""
        self._advisory, self._looked_at = advisory, looked_at
        self.text = f"{advisory.description}\n{advisory.details}"

    @cached_property
    def functions(self) -> list[str]:
        """The functions that the advisory names as vulnerable. It may name none."""
        text = " ".join(self._advisory.description[:_LONGEST_DESCRIPTION].split())
        text = " ".join(each for each in sentences(text) if not _REMEDY.search(each))
        shaped = [word for word in re.findall(r"\w+", text) if is_distinctive(word)]
        names = list(dict.fromkeys([*code_names(text), *shaped]))[:_MOST_NAMES]
        candidates = [name for name in names if self._may_be_function(name, text)]
        sure = [name for name in candidates if self._is_function(name, text)]
        for _ in candidates:  # "foo, bar and baz()" makes functions of all three.
            listed = [
                name for name in candidates if name not in sure and _listed_with(name, sure, text)
            ]
            if not listed:
                break
            sure += listed
        return list(dict.fromkeys(map(short_name, [*self._advisory.functions, *sure])))

    def is_package(self, name: str) -> bool:
        """Whether this is the vulnerable package, under any of its usual spellings."""
        core = package_core(name)
        inside = any(
            name.startswith((f"{each}/", f"{each}.", f"{each}:"))
            for each in self._advisory.packages
        )
        return inside or (core != "" and core in self._package_cores)

    def is_listed_package(self, name: str) -> bool:
        """Stricter, for words out of source code: the advisory's own list must have it."""
        return not self._listed_cores.isdisjoint(map(package_core, (name, *name.split("."))))

    def is_vulnerable(self, package: str, function: str) -> bool:
        """Whether tracing this function bears on the CVE."""
        if function in self.functions or (
            self.functions and mentions(self.text, function) and is_distinctive(function)
        ):
            return is_distinctive(function) or self.is_package(package)
        # With no function named, the agent has to choose one, and any in the package may be it.
        return self.is_package(package) and (
            not self.functions or mentions(self._advisory.description, function)
        )

    def affects_version(self, coordinates: str) -> bool | None:
        """For `group:artifact:version`. None when the advisory has no range for that package."""
        package, _, version = coordinates.rpartition(":")
        ranges = self._advisory.affected_versions.get(package)
        # A vendor's rebuild can carry the fix under an affected number, and a pre-release lack it.
        if not ranges or not re.fullmatch(r"\d{1,9}(?:\.\d{1,9})*(?:\.Final|\.RELEASE)?", version):
            return None
        return any(
            all(
                _COMPARISONS[sign](_numbers(version), _numbers(bound))
                for sign, bound in re.findall(r"([<>]=?|=) ?v?(\d{1,9}(?:\.\d{1,9})*)", each)
            )
            for each in ranges
        )

    @cached_property
    def _listed_cores(self) -> set[str]:
        parts = (part for name in self._advisory.packages for part in (name, *name.split(":")))
        return set(map(package_core, parts)) - {""}

    @cached_property
    def _package_cores(self) -> set[str]:
        # Descriptions name the package in their own way, as in "GNOME GLib" or "PIL.ImageMath".
        words = re.findall(r"[\w/:-]{3,}", self._advisory.description[:_LONGEST_DESCRIPTION])
        return self._listed_cores | set(map(package_core, words))

    def _may_be_function(self, name: str, text: str) -> bool:
        escaped = re.escape(name)
        return not (
            name.isupper()
            or package_core(name) in self._listed_cores
            or re.search(rf"{escaped}(?:{_NOT_A_FUNCTION}|\.\w)", text)
            or (
                re.search(rf"{_CALLED_BY_THE_FLAW}(?:\w+\.)?{escaped}", text)
                and not mentions(self._looked_at, short_name(name))
            )
        )

    def _is_function(self, name: str, text: str) -> bool:
        escaped = re.escape(name)
        said = (
            rf"{escaped}(?:\(|\W{{1,3}}(?:function|method))|(?:function|method)s?\W{{1,3}}{escaped}"
        )
        return bool(re.search(said, text)) or mentions(self._looked_at, short_name(name))


def _listed_with(name: str, others: list[str], text: str) -> bool:
    one, other = re.escape(name), "|".join(map(re.escape, others))
    return bool(
        others and re.search(rf"{one}{_IN_A_LIST}(?:{other})|(?:{other}){_IN_A_LIST}{one}", text)
    )


def _numbers(version: str) -> tuple[int, ...]:
    parts = [int(part) for part in version.split(".") if part.isdigit()]
    return (*parts, 0, 0, 0)[:4]

"""What an advisory says is vulnerable: which functions, packages and versions."""

import operator
import re
from functools import cached_property

from secjudge.cve.evidence.claims import sentences
from secjudge.cve.evidence.names import (
    code_names,
    is_distinctive,
    marked,
    mentions,
    package_core,
    topics,
)
from secjudge.cve.evidence.phrases import any_of, phrases
from secjudge.cve.evidence.tools import short_name
from secjudge.cve.model import Advisory

# Such sentences name the way out, not the flaw.
_REMEDY = phrases(
    r"workarounds?, mitigat\w+, instead, recommend\w*, should, similar to",
    "not affected, unaffected, not vulnerable, can still, (?:is|are) safe",
)
_QUOTE = "[`'\"]?"
_JOINT = rf"(?:\(\))?{_QUOTE}(?:,? (?:and|or|and/or) |, |/)(?:the )?{_QUOTE}"
_IN_A_LIST = re.compile(f"§{_JOINT}¶|¶{_JOINT}§")
_A_FUNCTION = re.compile(r"§\W{1,5}(?:function|method)|(?:function|method)s?\W{1,3}§")
_OTHER_THINGS = any_of(
    "package, module, library, file, option, parameter, argument, setting, header, field, flag",
    "attribute, variable, property, directive, keyword, loader",
)
_SOMETHING_ELSE = re.compile(rf"§{_QUOTE}(?: {_OTHER_THINGS}|\.\w|=)")
_CALLED_BY_THE_FLAW = re.compile(
    rf"(?:call to|calls|calling|passed to|passes \w+ to) {_QUOTE}(?:\w+\.)?§"
)
_ALSO_FLAWED = re.compile(
    rf"\b(?:same|also)\b[\w ]{{0,30}} (?:in|affects) {_QUOTE}§|§\S? is also (?:vulnerable|affected)"
)
_NUMBER = r"\d{1,9}(?:\.\d{1,9}){0,5}"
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
        """`looked_at` names what the agent took for functions, and helps tell them from words."""
        self._advisory, self._looked_at = advisory, looked_at
        self._description = " ".join(advisory.description[:_LONGEST_DESCRIPTION].split())
        self.text = f"{advisory.description}\n{advisory.details}"

    @cached_property
    def functions(self) -> list[str]:
        """The functions that the advisory names as vulnerable. It may name none."""
        text = " ".join(
            each for each in sentences(self._description) if not _REMEDY.search(each.lower())
        )
        shaped = [word for word in re.findall(r"\w+", text) if is_distinctive(word)]
        # "The merge function" may name one, but "the hash function" does not: the agent can tell.
        plain = filter(self._was_looked_at, re.findall(r"\b[Tt]he (\w+) (?:function|method)", text))
        names = list(
            dict.fromkeys([*code_names(text), *shaped, *(each for each in plain if topics(each))])
        )[:_MOST_NAMES]
        candidates = [name for name in names if self._may_be_function(name, text)]
        sure = [name for name in candidates if self._is_function(name, text)]
        # "foo, bar and baz()" makes functions of all three.
        while listed := [n for n in candidates if n not in sure and _listed_with(n, sure, text)]:
            sure += listed
        sure += [name for name in candidates if _is_sibling(name, sure, text)]
        return list(dict.fromkeys(map(short_name, [*self._advisory.functions, *sure])))

    def is_package(self, name: str) -> bool:
        """Whether this is the vulnerable package, under any of its usual spellings."""
        listed = self._advisory.packages
        if any(
            name == each or name.startswith((f"{each}/", f"{each}.", f"{each}:")) for each in listed
        ):
            return True
        # Maven names are exact: log4j-api is not log4j-core.
        if ":" in name and any(":" in each for each in listed):
            return False
        return package_core(name) in self._package_cores

    def is_listed_package(self, name: str) -> bool:
        """Stricter, for any word of code or prose: the advisory's own list must have it."""
        return not self._listed_cores.isdisjoint(map(package_core, (name, *name.split("."))))

    def may_own(self, owner: str, function: str) -> bool:
        """Where the advisory says `protojson.Unmarshal`, `json.Unmarshal` is another function."""
        named = re.findall(r"(\w{1,60})\.§", marked(self._description, function).lower())
        return not named or owner.lower() in named or self.is_listed_package(owner)

    def is_vulnerable(self, package: str, function: str) -> bool:
        """Whether tracing this function bears on the CVE."""
        if function in self.functions:
            return is_distinctive(function) or self.is_package(package)
        # With no function named, the agent has to choose one, and any in the package may be it.
        return self.is_package(package) and not self.functions

    def may_affect(self, coordinates: str) -> bool | None:
        """For `group:artifact:version`. None when the advisory has no range for that package."""
        package, _, version = coordinates.rpartition(":")
        if not (ranges := self._advisory.affected_versions.get(package)):
            return None
        # A vendor's rebuild can carry the fix under an affected number, and a pre-release lack it.
        if not re.fullmatch(rf"{_NUMBER}(?:\.Final|\.RELEASE)?", version):
            return True
        return any(
            all(
                _COMPARISONS[sign](_numbers(version), _numbers(bound))
                for sign, bound in re.findall(rf"([<>]=?|=) ?v?({_NUMBER})", each)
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
        words = re.findall(r"[\w/:-]{3,}", self._description)
        return self._listed_cores | set(map(package_core, words)) - {""}

    def _was_looked_at(self, name: str) -> bool:
        return mentions(self._looked_at, short_name(name))

    def _may_be_function(self, name: str, text: str) -> bool:
        if name.isupper() or _SOMETHING_ELSE.search(marked(text, name)):
            return False
        is_package = package_core(name) in self._listed_cores and f"{name}(" not in text
        is_callee = _CALLED_BY_THE_FLAW.search(marked(text, name)) and not self._was_looked_at(name)
        return not (is_package or is_callee)

    def _is_function(self, name: str, text: str) -> bool:
        # A plain word with brackets, such as exec() or free(), is more often a sink than the flaw.
        called = f"{name}(" in text and is_distinctive(short_name(name))
        return bool(called or _A_FUNCTION.search(marked(text, name)) or self._was_looked_at(name))


def _listed_with(name: str, others: list[str], text: str) -> bool:
    pairs = (marked(text, name).replace(other, "¶") for other in others)
    return any(map(_IN_A_LIST.search, pairs))


def _is_sibling(name: str, functions: list[str], text: str) -> bool:
    """As in "the same flaw is in rar5_seek_data", after rar_seek_data."""
    alike = any(topics(short_name(name)) & topics(short_name(each)) for each in functions)
    return alike and bool(_ALSO_FLAWED.search(marked(text, name)))


def _numbers(version: str) -> tuple[int, ...]:
    parts = [int(part) for part in version.split(".") if part.isdigit()]
    return (*parts, 0, 0, 0, 0, 0)[:6]

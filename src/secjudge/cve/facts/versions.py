"""Whether a version lies in an advisory's ranges, by its ecosystem's own order."""

import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

_SIGNS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
}
_SCHEMES = {
    "golang": "SemverVersion",
    "npm": "SemverVersion",
    "cargo": "SemverVersion",
    "pypi": "PypiVersion",
    "maven": "MavenVersion",
    "gem": "RubygemsVersion",
    "nuget": "NugetVersion",
    "composer": "ComposerVersion",
    "rpm": "RpmVersion",
    "deb": "DebianVersion",
    "apk": "AlpineLinuxVersion",
}
_BOUND = re.compile(r"\s*([<>]=?|=)=?\s*(\S+)\s*")
# univers orders any text as a Maven version, and `1.2.x` as a semantic one.
_ONE_VERSION = re.compile(r"\d[\w.+~:!-]{0,100}")
_WILDCARD = re.compile(r"\.[xX+](\.|$)")
_GO_RELEASE = re.compile(r"(\d+\.\d+)(\.\d+)?(?:(rc|beta)(\d+))?")
_REBUILD = re.compile(r"[.-]redhat-\d+$")


def is_affected(version: str, ranges: Iterable[str], ecosystem: str) -> bool | None:
    """Each range is like `>= 1.0, < 1.4.2` or `= 2.0`. None when it cannot be told."""
    answers = {_is_in(version, each, ecosystem) for each in ranges}
    return True if True in answers else False if answers == {False} else None


def _is_in(version: str, bounds: str, ecosystem: str) -> bool | None:
    installed = _ordered(version, ecosystem)
    answers = []
    for text in bounds.split(","):
        bound = _BOUND.fullmatch(text)
        if bound and bound.groups() == (">=", "0"):  # Go's pseudo-versions sort below 0.0.0.
            continue
        limit = _ordered(bound[2], ecosystem) if bound else None
        if not bound or installed is None or limit is None:
            return None
        # An epoch outranks the rest, and many inventories leave it out.
        if ecosystem in ("rpm", "deb") and installed.value.epoch != limit.value.epoch:
            return None
        answers.append(_SIGNS[bound[1]](installed, limit))
    return all(answers)


def _ordered(version: str, ecosystem: str) -> Any:
    from univers import versions  # It takes a quarter of a second to load.

    text = version.strip().removeprefix("go").removeprefix("v")
    if ecosystem == "golang" and (release := _GO_RELEASE.fullmatch(text.partition(" ")[0])):
        minor, patch, stage, number = release.groups()
        text = minor + (patch or ".0") + (f"-{stage}.{number}" if stage else "")
    if _SCHEMES.get(ecosystem) == "SemverVersion":
        text = text.partition("+")[0]  # Build metadata has no part in the order.
    if ecosystem == "maven":
        text = _REBUILD.sub("", text)  # A vendor's rebuild is of the release that it names.
    if not _ONE_VERSION.fullmatch(text) or _WILDCARD.search(text):
        return None
    if ecosystem not in _SCHEMES:
        # Every scheme orders plain numbers alike.
        return versions.PypiVersion(text) if re.fullmatch(r"\d+(\.\d+)*", text) else None
    try:
        return getattr(versions, _SCHEMES[ecosystem])(text)
    except ValueError:
        return None

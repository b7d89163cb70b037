"""Requirements files, pyproject.toml, lock files, and pip's listings."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from secjudge.cve.facts.model import Fact
from secjudge.cve.facts.packages import Package
from secjudge.cve.facts.readers.shell.shown import Line, Shown

_NAME = r"[A-Za-z\d][\w.-]*+"
_REQUIREMENT = re.compile(
    rf"\s*({_NAME})\s*+(?:\[[^\]]*\])?\s*+((?:[<>=!~]=|[<>@])[^;#\\]*)?([;#\\].*)?"
)
_PIN = re.compile(r"===?\s*(\d[\w.!+-]*)\s*(--hash.*)?")
_FOR_TOOLING = re.compile(r"(?<![a-z])(dev|tests?|testing|docs?|lint)(?![a-z])")
_PIP = re.compile(
    r"(?P<folder>\S*/)?(?:pip[\d.]*|python[\d.]* -m pip|uv pip) (?P<verb>list|freeze|show)"
    r"(?: --format[= ](?:freeze|columns)| --all| --disable-pip-version-check| \w[\w.-]*)*"
)


def requirements(shown: Shown) -> Iterator[Fact]:
    name = "/".join(shown.path.split("/")[-2:])
    ships = False if _FOR_TOOLING.search(name) else None if "constraints" in name else True
    for line in shown.lines:
        if found := _REQUIREMENT.fullmatch(line.text):
            # Any other file is one choice among several, or is not installed by itself.
            forms: tuple[str, ...] = (found[1],) if shown.path == "requirements.txt" else ()
            if forms and ";" in line.text:  # Other platforms have lines too, in either case.
                forms += (found[1].swapcase(),)
            yield shown.installed(line, _package(found[1]), _pin(found), ships=ships, copies=forms)


def declared(shown: Shown) -> Iterator[Fact]:
    """Quoted requirements. A few lines rarely show whether they stand in an optional group."""
    for line in shown.lines:
        for _, text in re.findall(r"""(["'])(.*?)\1""", line.text.partition("#")[0]):
            if (found := _REQUIREMENT.fullmatch(text)) and found[2]:
                yield shown.installed(line, _package(found[1]), _pin(found), ships=None)


def lock(shown: Shown) -> Iterator[Fact]:
    """These files lock the tools of development too, mostly without marking them."""
    for run in shown.runs():
        for line, after in zip(run, [*run[1:], None], strict=True):
            if name := re.fullmatch(rf'name = "({_NAME})"', line.text):
                version = after and re.fullmatch(r'version = "(.+)"', after.text)
                yield shown.installed(
                    line.through(after) if after and version else line,
                    _package(name[1]),
                    version[1] if version else None,
                    ships=None,
                    copies=(line.text,),
                )
    yield from shown.inventory("pypi")


def listing(words: list[str]) -> Callable[[Shown], Iterator[Fact]] | None:
    if not (found := _PIP.fullmatch(" ".join(words))):
        return None
    # Any other environment is the agent's, whose `requests` need not be the product's.
    own = bool(re.fullmatch(r"(\./)?\.?v?env/bin/", found["folder"] or ""))
    return partial(_environment, own=own, everything=found["verb"] != "show")


def _environment(shown: Shown, *, own: bool, everything: bool) -> Iterator[Fact]:
    """No inventory: the environment may hold only part of what the product needs."""
    for line, name, version in _rows(shown) if everything else _descriptions(shown):
        forms = (name,) if own else ()
        yield shown.installed(line, _package(name), version, ships=None, copies=forms)


def _rows(shown: Shown) -> Iterator[tuple[Line, str, str | None]]:
    for line in shown.lines:
        if found := re.fullmatch(rf"({_NAME})(?:(?:==| +)(\d\S*)(?: +\S+)? *| @ .*)", line.text):
            yield line, found[1], found[2]


def _descriptions(shown: Shown) -> Iterator[tuple[Line, str, str | None]]:
    for line, after in zip(shown.lines, shown.lines[1:], strict=False):
        if line.text.startswith("Name: ") and after.text.startswith("Version: "):
            yield line.through(after), line.text[6:], after.text[9:]


def _package(name: str) -> Package:
    return Package("pypi", name)


def _pin(requirement: re.Match[str]) -> str | None:
    return found[1] if (found := _PIN.fullmatch(requirement[2] or "")) else None

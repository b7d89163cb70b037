"""package.json, the lock files of npm and Yarn, and `npm ls`."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from secjudge.cve.facts.model import Fact
from secjudge.cve.facts.packages import Package
from secjudge.cve.facts.readers.shell.script import options_of
from secjudge.cve.facts.readers.shell.shown import Line, Shown

_NAME = r"(?:@[\w.-]+/)?\w[\w.-]*"
_EXACT = re.compile(r"\d+\.\d+\.\d+([-+][\w.+-]+)?")
_FIELD = re.compile(r'\s*"([^"]*)": *(?:"([^"]*)"|(\{|true))\s*+,?\s*')
_BRANCH = re.compile(rf"[│├└─┬|+` -]*[─┬-] (UNMET (?:OPTIONAL )?DEPENDENCY )?({_NAME})@(\S+).*")
_SHIPS = {"dependencies": True, "optionalDependencies": True, "devDependencies": False}


def package_json(shown: Shown) -> Iterator[Fact]:
    installed = re.search(rf"node_modules/({_NAME})/package\.json$", shown.path)
    for run in shown.runs():
        section = ""
        for line in run:
            name, value = _field(line)
            if value == "{" or not name:
                section = name
            elif installed and name == "version" and not section:
                yield shown.installed(line, *_resolved(installed[1], value))
            elif name != "version" and not installed and _is_dependency(section, value):
                yield shown.installed(line, *_resolved(name, value), ships=_SHIPS.get(section))


def lock(shown: Shown) -> Iterator[Fact]:
    for key, fields, line in _entries(shown):
        _, folder, name = (key or "").rpartition("node_modules/")
        name = fields.get("name", name)
        # The empty key is the product itself.
        if key != "" and (folder or fields.keys() & {"name", "version"}):
            package, version = _resolved(name, fields.get("version", ""))
            ships = False if "dev" in fields else True if shown.whole else None
            # A copy can be nested under another package, or installed under another name.
            forms = (f'    "node_modules/_/node_modules/{name}": {{', f'      "name": "{name}",')
            yield shown.installed(line, package, version, ships=ships, copies=forms)
    yield from shown.inventory("npm")


def yarn_lock(shown: Shown) -> Iterator[Fact]:
    for run in shown.runs():
        for line, after in zip(run, [*run[1:], None], strict=True):
            if found := re.fullmatch(rf'"?({_NAME})@.*:', line.text):
                alias = re.match(rf'"?{_NAME}@npm:({_NAME})@', line.text)
                name = (alias or found)[1]
                version = after and re.fullmatch(r'  version:? "?([^"]+)"?', after.text)
                yield shown.installed(
                    line.through(after) if after and version else line,
                    *_resolved(name, version[1] if version else ""),
                    ships=None,
                    copies=(f"{name}@", f'"_@npm:{name}@'),
                )


def listing(words: list[str]) -> Callable[[Shown], Iterator[Fact]] | None:
    if words[:2] not in (["npm", "ls"], ["npm", "list"]):
        return None
    known = "all depth= omit= prod production package-lock-only"
    options, names = options_of(words[2:], "a", known)
    # Asked for a name, npm leaves out the copies that are installed under another.
    everything = bool({"a", "all"} & options.keys()) and not names and "depth" not in options
    omitted = {"dev"} if {"prod", "production"} & options.keys() else set(options.get("omit", ()))
    ships = True if "dev" in omitted else None
    return partial(_tree, everything=everything and omitted <= {"dev"}, ships=ships)


def _tree(shown: Shown, *, everything: bool, ships: bool | None) -> Iterator[Fact]:
    branches = [(line, found) for line in shown.lines if (found := _BRANCH.fullmatch(line.text))]
    unmet = any(found[1] == "UNMET DEPENDENCY " for _, found in branches)
    everything &= bool(branches) and not unmet
    for line, found in branches:
        package, version = _resolved(found[2], found[3])
        forms = (f" {package}@", f"_@npm:{package}@") if everything else ()
        version = None if found[1] else version
        yield shown.installed(line, package, version, ships=ships, copies=forms)
    for line in shown.lines[:1]:
        if product := re.match(rf"({_NAME})@", line.text):
            yield shown.installed(line, Package("npm", product[1]), None)
    if everything:
        yield from shown.inventory("npm")


def _entries(shown: Shown) -> Iterator[tuple[str | None, dict[str, str], Line]]:
    """Each JSON object's key and its first plain fields. The key is null if it was not shown."""
    for run in shown.runs():
        key: str | None = None
        fields: dict[str, str] = {}
        quoted: Line | None = None
        for line in run:
            name, value = _field(line)
            if value == "{" or line.text.strip().startswith("}"):
                if quoted:
                    yield key, fields, quoted
                key, fields, quoted = (name, {}, line) if value else (None, {}, None)
            elif name and (quoted or (name == "name" and line.text.startswith("      "))):
                fields[name] = value
                if name in ("name", "version"):
                    quoted = quoted.through(line) if quoted else line
        if quoted:
            yield key, fields, quoted


def _field(line: Line) -> tuple[str, str]:
    found = _FIELD.fullmatch(line.text)
    return (found[1], found[2] or found[3] or "") if found else ("", "")


def _is_dependency(section: str, value: str) -> bool:
    return section in _SHIPS or (not section and bool(re.match(r"[~^<>=]*\d+\.|npm:", value)))


def _resolved(name: str, version: str) -> tuple[Package, str | None]:
    if alias := re.fullmatch(rf"npm:({_NAME})@(.*)", version):
        name, version = alias.groups()
    return Package("npm", name), version if _EXACT.fullmatch(version) else None

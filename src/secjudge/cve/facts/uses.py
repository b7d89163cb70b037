"""Finds, in the excerpts of one file, the uses of flawed symbols and the package's imports."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

from secjudge.cve.facts.code import Code, Mention, code_of, language_of
from secjudge.cve.facts.model import Defined, Excerpt, Fact, Use
from secjudge.cve.facts.packages import Package, import_names, provides, short_name
from secjudge.cve.facts.symbols import Symbol, declared_in, is_distinctive
from secjudge.cve.facts.vulnerability import Vulnerability

_JAVASCRIPT_NAMES = r"(?P<names>[\w$]+|[\w$, *]*\{[^{}]{0,2000}\}|\* as [\w$]+)"
_IMPORTS = {
    "python": (
        r"\bfrom +(?P<module>[\w.]+) +import +(?P<names>\([^()]*\)?|[^\n;]+)",
        r"(?:^|[;:])[ \t]*import +(?P<names>[^\n;]+)",
    ),
    "go": (r'^[ \t]*(?:import[ (]*)?(?P<names>[\w.]+ +)?"(?P<module>[\w./~-]+)"[ \t)]*$',),
    "java": (r"\bimport +(?:static +)?(?P<module>[\w.]+)\.(?P<names>\w+|\*)",),
    "javascript": (
        rf"\bimport +{_JAVASCRIPT_NAMES} +from *['\"](?P<module>[^'\"\n]+)",
        rf"(?:(?<![\w$.]){_JAVASCRIPT_NAMES} *= *(?:await +)?)?"
        r"\b(?:require|import)\(['\"](?P<module>[^'\"\n]+)",
    ),
}
_ECOSYSTEMS = {"python": "pypi", "go": "golang", "java": "maven", "javascript": "npm"}
_MOST_PER_NAME, _MOST_WAYS_IN = 5, 50

Link = Literal["resolved", "likely", "possible"]


class _Import(NamedTuple):
    local: str
    """The name that it binds, or `*`."""
    module: str
    member: str
    span: tuple[int, int]


def uses_in(excerpts: Sequence[Excerpt], vulnerability: Vulnerability) -> Iterator[Fact]:
    """The excerpts are of one file, so an import in one resolves a name in another."""
    symbols = vulnerability.symbols + vulnerability.suspects
    words = {each.name for each in symbols}
    if language_of(excerpts[0].path) in _IMPORTS:
        words |= _names_of_packages(vulnerability)
    if not any(word in each.text for each in excerpts for word in words):
        return
    file = _File([code_of(each.path, each.text) for each in excerpts], vulnerability)
    for excerpt, code, imports in zip(excerpts, file.codes, file.imports, strict=True):
        ours = {each.span[0] for each in imports if file.is_flawed_module(each)}
        for offset in sorted(ours):
            place = excerpt.place(*code.line_at(offset))
            yield Use(**place, symbol=None, how="import", owner=excerpt.owner, link="resolved")
        for symbol in symbols:
            yield from file.uses_of(symbol, excerpt, code, imports)


def uses_through_dependencies(facts: Sequence[Fact]) -> Iterator[Use]:
    """The product's uses of a dependency's wrapper or alias of a flawed symbol."""
    excerpts = [each for each in facts if isinstance(each, Excerpt)]
    inner = {(x.call, x.path): x.symbol for x in facts if isinstance(x, Use) and x.symbol}
    ways_in: dict[str, Symbol] = {}
    for excerpt in (each for each in excerpts if each.owner == "dependency"):
        if symbol := inner.get((excerpt.call, excerpt.path)):
            code = code_of(excerpt.path, excerpt.text)
            names = re.findall(rf"\b{re.escape(symbol.name)} +as +(\w+)", code.bare)
            wrapper = declared_in(code.bare)
            is_defined = wrapper and any(x.how == "definition" for x in code.mentions(wrapper.name))
            if wrapper and is_defined and is_distinctive(wrapper.name):
                names.append(wrapper.name)
            ways_in.update((name, symbol) for name in names if name != symbol.name)
    ours = [each for each in excerpts if each.owner in ("product", "unknown")]
    for name, symbol in islice(ways_in.items(), _MOST_WAYS_IN):
        for excerpt in (each for each in ours if name in each.text):
            code = code_of(excerpt.path, excerpt.text)
            for mention in (each for each in code.mentions(name) if each.how in ("call", "value")):
                yield Use(
                    **excerpt.place(*code.line_at(mention.offset)),
                    note=f"A dependency's {name} leads to it.",
                    symbol=symbol,
                    how="value",
                    owner=excerpt.owner,
                    link="possible",
                )


class _File:
    def __init__(self, codes: list[Code], vulnerability: Vulnerability) -> None:
        self.codes, self.vulnerability = codes, vulnerability
        self._is_rebound = cache(self._gives_its_own_meaning)
        self.language = codes[0].language
        self.imports = [list(_imports(code)) for code in codes]
        self.bound = {each.local: each for imports in self.imports for each in imports}
        self.ours = [each for imports in self.imports for each in imports if self.is_ours(each)]
        self.bare = "\n".join(code.bare for code in codes)
        self._package_names = names = _names_of_packages(vulnerability)
        self._mentions_package = any(name in code.uncommented for name in names for code in codes)

    def is_ours(self, imported: _Import) -> bool:
        ecosystem = _ECOSYSTEMS[self.language]
        packages = (Package(ecosystem, each.name) for each in self.vulnerability.ranges)
        modules = (each.module for each in self.vulnerability.symbols)
        whole = f"{imported.module}.{imported.member}" if ecosystem == "pypi" else imported.module
        return any(
            provides(each, imported.module) or provides(each, whole) for each in packages
        ) or (ecosystem == "maven" and imported.module in modules)

    def is_flawed_module(self, imported: _Import) -> bool:
        listed = self.vulnerability.imports
        return imported.module in listed if listed else self.is_ours(imported)

    def uses_of(
        self, symbol: Symbol, excerpt: Excerpt, code: Code, imports: list[_Import]
    ) -> Iterator[Fact]:
        aliases = {each.local for each in self.ours if each.member == symbol.name}
        for name in sorted({symbol.name, *aliases}):
            found: list[Fact] = []
            for mention in code.mentions(name):
                place = excerpt.place(*code.line_at(mention.offset))
                if mention.how == "definition":
                    found.append(Defined(**place, package=None, symbol=symbol))
                elif mention.how != "prototype" and (link := self._link(symbol, name, mention)):
                    imported = any(x.span[0] <= mention.offset < x.span[1] for x in imports)
                    how: Any = "import" if imported else mention.how
                    found.append(
                        Use(**place, symbol=symbol, how=how, owner=excerpt.owner, link=link)
                    )
            found.sort(key=lambda each: isinstance(each, Use) and each.link != "resolved")
            yield from found[:_MOST_PER_NAME]

    def _link(self, symbol: Symbol, name: str, mention: Mention) -> Link | None:
        """None when the name is surely another's."""
        distinctive = is_distinctive(symbol.name)
        if mention.how == "string":
            # A setting may name a function to load, as in `loader: jsonpickle.decode`.
            return "possible" if distinctive or self.language or self._mentions_package else None
        root = mention.qualifiers[0] if mention.qualifiers else name
        if self._is_rebound(root) or re.search(rf"\.{re.escape(name)} *=(?!=)", self.bare):
            return "likely" if distinctive and self.ours and mention.qualifiers else "possible"
        if imported := self.bound.get(root):
            if not self.is_ours(imported):  # The product's own module may pass the symbol on.
                return "possible" if distinctive else None
            if not mention.qualifiers and imported.member not in ("", "*", "default", symbol.name):
                return None  # Another of its functions was imported under this name.
            return "resolved" if self._is_the_symbol(symbol, imported, mention) else "possible"
        if self.language == "python" and mention.qualifiers and root in sys.stdlib_module_names:
            return "likely" if self._names_the_package(root) else None
        return self._link_without_import(symbol, mention)

    def _link_without_import(self, symbol: Symbol, mention: Mention) -> Link:
        distinctive, last = is_distinctive(symbol.name), "".join(mention.qualifiers[-1:])
        if self.language in ("c", "cpp") and not (mention.qualifiers or symbol.container):
            return "resolved" if distinctive else "possible"  # C has one namespace.
        if self._names_the_package(last):
            # Go's and Java's short names do not tell one module or major version from another.
            is_whole = self.language in ("python", "javascript") and not symbol.container
            return "resolved" if distinctive and is_whole else "likely"
        if last and self._is_instance(last, symbol):
            return "resolved"
        return "likely" if distinctive or (last and last == symbol.container) else "possible"

    def _is_the_symbol(self, symbol: Symbol, imported: _Import, mention: Mention) -> bool:
        if "/" in symbol.module and imported.module != symbol.module:
            return False
        if symbol.container:
            named = (imported.member, *mention.qualifiers)
            return symbol.container in named or f"New{symbol.container}" in named
        return self.language != "go" or len(mention.qualifiers) <= 1

    def _is_instance(self, variable: str, symbol: Symbol) -> bool:
        """Whether it is declared with, or made from, a class that the package's imports give."""
        name, owners = re.escape(variable), {each.local for each in self.ours}
        made = rf"\b{name}(?:, \w+)? *:?= *(?:new |&)?([\w.]+)[({{]|([\w.]+)(?:<[^;=]*>)? {name}\b"
        for found in re.finditer(made, self.bare):
            parts = (found[1] or found[2]).split(".")
            is_class = parts[-1].removeprefix("New") == symbol.container
            if parts[0] in owners and (
                is_class if symbol.container else is_distinctive(symbol.name)
            ):
                return True
        return False

    def _gives_its_own_meaning(self, name: str) -> bool:
        """The file gives its own meaning to a name that would otherwise be the package's."""
        if not (name and (name in self.bound or self._names_the_package(name))):
            return any(
                x.how == "definition" for code in self.codes for x in code.mentions(name or "\0")
            )
        name = re.escape(name)
        own = rf"^[ \t]*{name} *:?=(?!=| *require)|\b(?:def|class|function) {name}\b"
        own += rf"|\b(?:def|func|function)\b[^(\n]*\((?:[^()]*,)? *{name}\b"  # A parameter.
        return bool(re.search(own, self.bare, re.MULTILINE))

    def _names_the_package(self, name: str) -> bool:
        return name in self._package_names


def _names_of_packages(vulnerability: Vulnerability) -> set[str]:
    return {x for each in vulnerability.ranges for x in (*import_names(each), short_name(each))}


def _imports(code: Code) -> Iterator[_Import]:
    for pattern in _IMPORTS.get(code.language, ()):
        for found in re.finditer(pattern, code.uncommented, re.MULTILINE):
            start = found.start() + len(found[0]) - len(found[0].lstrip())
            if code.language != "go" and code.bare[start] == " ":  # It stands in a string.
                continue
            module, names = found.groupdict().get("module"), found["names"] or ""
            for local, source, member in _bindings(code.language, module, names):
                yield _Import(local, source, member, (start, found.end()))


def _bindings(language: str, module: str | None, names: str) -> Iterator[tuple[str, str, str]]:
    """Each name that an import binds, with its module and the member of that."""
    if language == "go" and module:
        yield names.strip() or short_name(Package("golang", module)), module, ""
        return
    for entry in re.split(r"[,(){}]", names):
        words = entry.replace(":", " as ").split()
        if words and module is None:
            yield words[-1].partition(".")[0], words[0], ""
        elif words and module:
            yield words[-1], module, words[0]
    if module and not names:
        yield "", module, ""

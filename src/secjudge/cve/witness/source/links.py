"""How surely a name in one file is a flawed symbol, or an import the vulnerable package."""

import re
from typing import Literal

from secjudge.cve.facts.packages import (
    Package,
    comes_with_the_language,
    import_names,
    is_alike,
    provides,
    short_name,
)
from secjudge.cve.facts.symbols import Symbol, is_distinctive
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.source.grammars import Grammar
from secjudge.cve.witness.source.syntax import CALLED, OWN, UNKNOWN, Meaning, Mention

Link = Literal["resolved", "likely", "possible"]
LINKS: tuple[Link, ...] = ("resolved", "likely", "possible")

_INTERNAL = re.compile(r"(?:^|/)internal(?:/.*)?$")


class Sought:
    """The vulnerability, as code in one language would name it."""

    def __init__(self, vulnerability: Vulnerability, grammar: Grammar) -> None:
        self.grammar, self._language = grammar, grammar.name
        self._imports, self._flawed = vulnerability.imports, vulnerability.symbols
        # OSV tells a Go function from a method. A description may leave out the receiver.
        self._is_exact = bool(vulnerability.record and vulnerability.imports)
        self.packages = [
            Package(grammar.ecosystem, each.name)
            for each in vulnerability.ranges
            if each.ecosystem == grammar.ecosystem or not (each.ecosystem and grammar.ecosystem)
        ]
        self._flawed_throughout = [
            each for each in self.packages if not any(provides(each, x) for x in self._imports)
        ]
        everything = vulnerability.symbols + vulnerability.suspects
        self.symbols = [each for each in everything if each.name and self._can_be_named(each)]
        self._modules = {each.module for each in everything if each.module}
        self._short_names = {short_name(each) for each in self.packages}
        names = [name for each in self.packages for name in import_names(each)]
        if self._language == "python":
            self._short_names.update(names)
        if self._language == "go" and self._imports:
            # What is internal runs behind the package above it.
            names = [_INTERNAL.sub("", each) for each in self._imports]
            names += [each.name for each in self._flawed_throughout]
        elif self._language == "java":
            names += self._modules
        self.import_names = list(dict.fromkeys(names))

    def words(self) -> list[bytes]:
        """A file with none of these does not import the package."""
        names = self._short_names if self._language == "c" else self.import_names
        if self._language == "c":
            names = [re.sub(r"^lib|\d+$", "", each) or each for each in names]
        elif self._language == "python":
            names = [each.rpartition(".")[2] for each in names]
        return [each.encode() for each in names]

    def link_of_import(self, names: Meaning) -> Link | None:
        if self._language == "c":
            header = Package("", names[0].partition("/")[0].removesuffix(".h"))
            is_short = header.name.count("_") < 2  # Not the product's own app_ssl_openssl.h.
            return (
                "likely" if is_short and any(is_alike(header, x) for x in self.packages) else None
            )
        if not self._is_ours(names):
            return None
        if self._language == "java":
            # One group has many artifacts.
            return "resolved" if self._is_in_listed_module(names) else "likely"
        is_whole = any(provides(each, names[0]) for each in self._flawed_throughout)
        if self._language != "go" or is_whole or names[0] in self._imports:
            return "resolved"
        above = (_INTERNAL.sub("", each) for each in self._imports if _INTERNAL.search(each))
        return "likely" if any(f"{names[0]}/".startswith(f"{each}/") for each in above) else None

    def link_of(self, mention: Mention, symbol: Symbol, is_imported: bool) -> Link | None:
        """None when it is surely another name. `is_imported` is of the package, in that file."""
        if mention.how == "string":
            return "possible" if is_imported or is_distinctive(symbol.name) else None
        links = {self._link(each, symbol, is_imported) for each in mention.meanings}
        best = next((each for each in LINKS if each in links), None)
        is_sure = len(links) == 1 and mention.is_sure and symbol in self._flawed
        return "likely" if best == "resolved" and not is_sure else best

    def is_surely_another(self, mention: Mention) -> bool:
        """It is taken straight from a module that is not the package, nor like it."""
        return mention.how != "string" and all(
            each[0] not in (OWN, UNKNOWN)
            and not (self._is_ours(each) or self._is_alike(each))
            and len(each) == 2
            for each in mention.meanings
        )

    def _can_be_named(self, symbol: Symbol) -> bool:
        is_hidden = symbol.name[:1].islower() or _INTERNAL.search(symbol.module)
        return not (self._language == "go" and is_hidden)

    def _link(self, meaning: Meaning, symbol: Symbol, is_imported: bool) -> Link | None:
        distinctive = is_distinctive(symbol.name)
        if self._language == "javascript" and len(meaning) == 1:
            module, _, last = meaning[0].removesuffix(".js").rpartition("/")
            meaning = (module, last) if module else (meaning[0], symbol.name)
        if meaning[-1] != symbol.name:  # A variable that has the symbol's name.
            return "possible" if distinctive and is_imported else None
        if self._language == "c":
            # C has one namespace, but a file's own function outranks a library's.
            if meaning == (UNKNOWN, symbol.name) and (distinctive or is_imported):
                return "resolved" if distinctive and not symbol.container else "likely"
            return "possible" if distinctive else None
        if self._is_ours(meaning):
            return self._link_in_package(meaning, symbol)
        if self._is_alike(meaning):
            return "possible"
        return self._link_elsewhere(meaning, symbol, is_imported)

    def _link_in_package(self, meaning: Meaning, symbol: Symbol) -> Link | None:
        holders = [each for each in meaning[1:-1] if each != CALLED]
        distinctive, is_method = is_distinctive(symbol.name), len(meaning) > 2
        if self._language == "go":
            is_elsewhere = symbol.module and not f"/{meaning[0]}".endswith(f"/{symbol.module}")
            if self._is_exact and is_method != bool(symbol.container):
                return None
            if is_elsewhere or self.link_of_import(meaning) != "resolved":
                return "possible" if distinctive and is_method else None
        if symbol.container:
            if holders and symbol.container in (holders[-1], holders[-1].removeprefix("New")):
                is_namesake = self._language == "java" and symbol.module not in ".".join(meaning)
                return "possible" if is_namesake else "resolved"
            return "likely" if distinctive or not holders or _hints(holders, symbol) else "possible"
        if CALLED in meaning or (is_method and self._language in ("go", "java")):
            return "resolved" if distinctive else "likely"
        # A package offers at its top what its modules define: requests.get is requests.api.get.
        module = ".".join(meaning[:-1])
        is_same = symbol.may_be(Symbol(symbol.name, "", module)) or symbol.module.startswith(module)
        return "resolved" if is_same else "likely"

    def _link_elsewhere(self, meaning: Meaning, symbol: Symbol, is_imported: bool) -> Link | None:
        """Its origin is lost, or is another module, which may wrap or extend the package."""
        holders = [each for each in meaning[1:-1] if each not in (CALLED, UNKNOWN)]
        distinctive, is_method = is_distinctive(symbol.name), len(meaning) > 2
        is_foreign = meaning[0] not in (OWN, UNKNOWN) and not meaning[0].startswith(".")
        if self._language == "go":
            # The standard library's types wrap no other module's.
            is_built_in = is_foreign and comes_with_the_language(Package("golang", meaning[0]))
            is_hidden = symbol.container[:1].islower() and not is_imported
            if not is_method or is_hidden or (self._is_exact and not symbol.container):
                return None
            if is_built_in and not is_imported:
                return None
        holder = holders[-1] if holders else None
        if holder in self._short_names and meaning[-2] != CALLED and self._language != "java":
            return "likely"
        if holder == symbol.container and not (is_foreign and self._language == "go"):
            # A Maven group need not be the start of its classes' names.
            is_doubted = is_foreign and (self._language != "java" or symbol.module)
            return "possible" if is_doubted else "likely"
        if is_imported and not is_foreign and meaning[:2] != (OWN, symbol.name):
            if is_method and (distinctive or _hints(holders, symbol)):
                return "likely"
            return "possible" if is_method or distinctive else None
        return "possible" if distinctive else None

    def _is_ours(self, meaning: Meaning) -> bool:
        if self._language not in ("python", "java"):
            return any(provides(each, meaning[0]) for each in self.packages)
        # Java can name a class in full, with no import.
        dotted = ".".join(meaning[1:] if self._language == "java" and not meaning[0] else meaning)
        return any(provides(each, dotted) for each in self.packages) or (
            self._language == "java" and self._is_in_listed_module(meaning)
        )

    def _is_in_listed_module(self, meaning: Meaning) -> bool:
        dotted = ".".join(filter(None, meaning))
        return any(f"{dotted}.".startswith(f"{each}.") for each in self._modules)

    def _is_alike(self, meaning: Meaning) -> bool:
        if meaning[0] in (OWN, UNKNOWN) or self._language == "java":
            return False
        return any(is_alike(Package(each.ecosystem, meaning[0]), each) for each in self.packages)


def _hints(holders: list[str], symbol: Symbol) -> bool:
    """As `session.Close` does of `Session.Close`."""
    return bool(holders and symbol.container) and symbol.container.lower() in holders[-1].lower()

"""Finds the imports, uses and copies of the vulnerable package in a tree."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from secjudge.core import limits
from secjudge.core.output import count_of
from secjudge.cve.facts.model import Defined, Fact, NoMatch, Use
from secjudge.cve.facts.owners import Owner, owner_of
from secjudge.cve.facts.symbols import Symbol, is_distinctive
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.distributions import SYSTEM_ECOSYSTEMS
from secjudge.cve.witness.source.go_packages import folders_for_tests
from secjudge.cve.witness.source.grammars import GRAMMARS, Grammar
from secjudge.cve.witness.source.links import LINKS, Link, Sought
from secjudge.cve.witness.source.syntax import Parsed
from secjudge.cve.witness.source.tree import Tree

LARGEST_PARSED = limits.MIB
"""A syntax tree takes some fifty times the size of its file."""
_OWNERS: tuple[Owner, ...] = ("product", "unknown", "dependency", "test")
_HOWS = ("call", "value", "import", "string")
# Every file that may be the product's is parsed. The others only add to the picture.
_MOST_PARSED = {"dependency": 60, "test": 5}
_MOST_KEPT = {"product": 8, "unknown": 2, "dependency": 5, "test": 2}
_MOST_DEFINED = 3
_NEVER_BUILT = re.compile(rb"^//\s*(?:go:|\+)build (?:ignore|tools)\s*$", re.MULTILINE)


def grammars_for(vulnerability: Vulnerability, language: str) -> list[Grammar]:
    ecosystems = {each.ecosystem for each in vulnerability.ranges} or {""}
    grammars = [each for each in GRAMMARS if each.ecosystem in ecosystems - {""}]
    if ecosystems & {"", *SYSTEM_ECOSYSTEMS}:
        named = [each for each in GRAMMARS if each.name == language.lower()]
        grammars += [each for each in named or GRAMMARS if each not in grammars]
    return grammars


def owner_in_tree(path: str) -> Owner:
    """The go command passes over folders that start with `_` or `.`."""
    owner = owner_of(path)
    is_passed_over = path.endswith(".go") and re.search(r"(?:^|/)[_.]", path)
    return "unknown" if owner == "product" and is_passed_over else owner


def place_in(tree: Tree, path: str, data: bytes, offset: int) -> dict[str, Any]:
    start = data.rfind(b"\n", 0, offset) + 1
    line = data[max(start, offset - 160) : offset + 200].partition(b"\n")[0]
    quote, number = line.decode(errors="ignore").strip(), data.count(b"\n", 0, start) + 1
    return {"quote": quote, "path": path, "line": number, "origin": "source", "note": tree.note}


class Search:
    """One pass over the files of one language. Only those that hold a sought word are parsed."""

    def __init__(self, tree: Tree, vulnerability: Vulnerability, grammar: Grammar) -> None:
        self._tree, self._vulnerability = tree, vulnerability
        self._sought = sought = Sought(vulnerability, grammar)
        self._words = sought.words()
        self._flawed = vulnerability.symbols
        self._names = {each.name.encode() for each in sought.symbols}
        self._rare_names = {each for each in self._names if is_distinctive(each.decode())}
        # Such names tell a copy of the flawed code, under whatever path, from a namesake.
        marks = {each.name: each for each in self._flawed if is_distinctive(each.name)}
        self._marks = sorted(marks.values(), key=lambda each: len(each.name))[-4:]
        self._parsed: Counter[Owner] = Counter()
        self._uses: list[Use] = []
        self._defined: list[Defined] = []
        self._shipped = self._unread = 0
        if not (self._words or self._names):
            return
        paths = [each for each in tree.paths if each.endswith(grammar.suffixes + grammar.dialects)]
        # Python imports the product's own jwt.py before an installed jwt.
        modules = [f"{x}{end}" for x in sought.import_names for end in (".py", "/__init__.py")]
        self._shadows = {
            path.removesuffix(module)
            for module in modules
            for path in paths
            if f"/{path}".endswith(f"/{module}") and owner_of(path) != "dependency"
        }
        for path, data in zip(paths, tree.read(paths), strict=True):
            self._look_at(path, data)

    def facts(self) -> Iterator[Fact]:
        """The most telling first. No kind of use in the product's code is crowded out."""
        shown: Counter[tuple[Owner, bool, bool]] = Counter()
        kinds = set()
        for use in self._ranked():
            group = (use.owner, use.symbol is None, use.link == "possible")
            kind = (use.owner, use.link, use.how, use.symbol in self._flawed)
            shown[group] += 1
            most = _MOST_KEPT[use.owner] // 2 if any(group[1:]) else _MOST_KEPT[use.owner]
            if shown[group] <= most or (kind not in kinds and use.owner in ("product", "unknown")):
                yield use
            kinds.add(kind)
        self._defined.sort(key=lambda each: self._vulnerability.has_file(each.path or ""))
        yield from self._defined[:_MOST_DEFINED]
        yield from self._absences()

    def _ranked(self) -> list[Use]:
        """Another file, symbol or module says more than the same one again."""
        repeats: Counter[tuple[object, ...]] = Counter()
        ranks: dict[Use, tuple[int, ...]] = {}
        for use in self._uses:
            alike = (use.symbol or use.quote, use.owner, use.how, use.link)
            repeats.update([alike, (use.path, *alike)])
            ranks.setdefault(
                use,
                (
                    use.link == "possible",
                    _OWNERS.index(use.owner),
                    use.symbol is None,
                    LINKS.index(use.link),
                    _HOWS.index(use.how),
                    use.only_tests_import,
                    repeats[(use.path, *alike)],
                    repeats[alike],
                ),
            )
        return sorted(ranks, key=ranks.__getitem__)

    def _look_at(self, path: str, data: bytes | None) -> None:
        owner = owner_in_tree(path)
        is_own = owner in ("product", "unknown")
        self._shipped += is_own
        if data is None:
            self._unread += owner != "test"
            return
        # The package's calls of itself say nothing of the product.
        is_inside = owner == "dependency" and self._vulnerability.has_file(path)
        may_use = not is_inside and any(word in data for word in self._words)
        if not is_own:
            may_use = may_use and self._parsed[owner] < _MOST_PARSED[owner]
            may_use = may_use and (not self._names or any(name in data for name in self._names))
        elif not may_use:
            may_use = any(name in data for name in self._rare_names)
        marks = [each for each in self._marks if owner != "test" and each.name.encode() in data]
        may_define = self._is_a_copy(path, marks)
        if not (may_use or may_define):
            return
        if len(data) > LARGEST_PARSED:
            self._unread += owner != "test"
            self._uses += self._unparsed(path, data, owner) if may_use else ()
            return
        if path.endswith(".go") and _NEVER_BUILT.search(data, 0, 4000):
            owner = "test"
        parsed = Parsed(self._sought.grammar, data)
        if may_use:
            self._parsed[owner] += 1
            self._uses += self._uses_in(parsed, path, data, owner)
        if may_define and owner != "test":
            self._defined += self._definitions(parsed, path, data)

    def _uses_in(self, parsed: Parsed, path: str, data: bytes, owner: Owner) -> Iterator[Use]:
        sought = self._sought
        imports = [(each, sought.link_of_import(each.names)) for each in parsed.imports]
        first = next(((each, link) for each, link in imports if link), None)
        if first:
            place = place_in(self._tree, path, data, first[0].node.start_byte)
            yield Use(**place, symbol=None, how="import", owner=owner, link=first[1])
        roots = ("", "src/", path[: path.rfind("/") + 1])
        is_unsure = path.endswith(sought.grammar.dialects) or not self._shadows.isdisjoint(roots)
        found: dict[tuple[int, str], tuple[Link, Symbol, Any]] = {}
        for name in (each for each in self._names if each in data):
            symbols = [each for each in sought.symbols if each.name == name.decode()]
            for mention in parsed.mentions(name.decode()):
                links = [(sought.link_of(mention, each, bool(first)), each) for each in symbols]
                ranked = sorted((LINKS.index(link), each) for link, each in links if link)
                if ranked:
                    link = LINKS[max(ranked[0][0], is_unsure)]
                    found[mention.offset, mention.how] = (link, ranked[0][1], mention.how)
        seen: Counter[tuple[Link, Symbol, Any]] = Counter()
        for (offset, _), (link, symbol, how) in sorted(found.items()):
            seen[link, symbol, how] += 1
            is_noise = link == "possible" and owner in ("dependency", "test")
            if seen[link, symbol, how] <= _MOST_KEPT["product"] and not is_noise:
                place = place_in(self._tree, path, data, offset)
                if (how, owner, link) == ("call", "product", "resolved") and path.endswith(".go"):
                    place["only_tests_import"] = posixpath.dirname(path) in self._folders_for_tests
                yield Use(**place, symbol=symbol, how=how, owner=owner, link=link)

    @cached_property
    def _folders_for_tests(self) -> set[str]:
        return folders_for_tests(self._tree)

    def _unparsed(self, path: str, data: bytes, owner: Owner) -> Iterator[Use]:
        """In a file too large to parse, such as a bundle, the bare name is cause for doubt."""
        for symbol in self._sought.symbols:
            if found := re.search(rf"\b{re.escape(symbol.name)}\b".encode(), data):
                place = place_in(self._tree, path, data, found.start())
                yield Use(**place, symbol=symbol, how="value", owner=owner, link="possible")
                return

    def _definitions(self, parsed: Parsed, path: str, data: bytes) -> Iterator[Defined]:
        found = {
            mark: offset
            for offset, defined in parsed.definitions({each.name for each in self._marks})
            for mark in self._marks
            if mark.name == defined.name
            and (mark.container == defined.container or not (mark.container or "/" in mark.module))
        }
        if self._is_a_copy(path, list(found)):
            symbol, offset = found.popitem()
            yield Defined(**place_in(self._tree, path, data, offset), package=None, symbol=symbol)

    def _is_a_copy(self, path: str, marks: list[Symbol]) -> bool:
        """Where an advisory lists the public ways in, one alone is a namesake, as NewDecoder is."""
        if len(marks) != 1:
            return bool(marks)
        folder, module = f"/{path.rpartition('/')[0]}", marks[0].module.rpartition("/")[2]
        is_listed_as_a_way_in = (
            self._sought.grammar.name == "go"
            and marks[0].name[0].isupper()
            and len(self._flawed) > 1
        )
        return not is_listed_as_a_way_in or folder.endswith(f"/{module}")

    def _absences(self) -> Iterator[NoMatch]:
        sought, own = self._sought, [x for x in self._uses if x.owner in ("product", "unknown")]
        flawed = list(dict.fromkeys(str(each) for each in sought.symbols if each in self._flawed))
        if not self._shipped:
            return
        files = f"the product's {count_of(self._shipped, f'{sought.grammar.name} file')}"
        place: dict[str, Any] = {"origin": "source", "note": self._tree.note}
        place["suffixes"] = sought.grammar.suffixes + sought.grammar.dialects
        if self._unread:
            place["gap"] = f"{count_of(self._unread, 'file')} could not be read or parsed"
        if sought.grammar.ecosystem and sought.import_names and not own:
            names = ", ".join(sought.import_names[:5])
            quote = f"None of {files} imports {names}. Its dependencies may."
            yield NoMatch(quote=quote, pattern="|".join(sought.import_names), **place)
        elif flawed and not any(each.symbol for each in own):
            names = ", ".join(flawed[:5]) + ", …" * (len(flawed) > 5)
            quote = f"None of {files} uses the package's {names}. Its other functions may."
            pattern = "|".join(dict.fromkeys(each.rpartition(".")[2] for each in flawed))
            yield NoMatch(quote=quote, pattern=pattern, **place)

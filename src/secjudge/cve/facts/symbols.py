"""A function or method, with as much of its qualified name as is known."""

import re
from functools import lru_cache
from typing import NamedTuple


class Symbol(NamedTuple):
    name: str
    container: str = ""
    """Its class, or its receiver's type."""
    module: str = ""
    """Its import path, Java package or Python module, whole or in part."""
    parameters: tuple[str, ...] = ()
    """Their types, where an advisory names one of several overloads."""

    def __str__(self) -> str:
        return f"{self.container}.{self.name}" if self.container else self.name

    def may_be(self, other: "Symbol") -> bool:
        """The same name, and no qualifier that both have and that differs."""
        containers = self.container and other.container
        modules = self.module and other.module
        return (
            self.name == other.name
            and not (containers and self.container != other.container)
            and not (modules and not _one_ends_other(self.module, other.module))
        )


@lru_cache(maxsize=4096)  # An advisory's words are each read several times.
def symbol_of(text: str) -> Symbol:
    """Reads `org.acme.Reader.read(InputStream)`, `x/net/html.Parse` or `(*Server).Serve`."""
    plain = re.sub(r"\(\*?([\w./-]+)\)\.", r"\1.", text.strip(" \t\"'`")).partition("(")[0]
    qualifier, _, name = re.sub(r"::|#", ".", plain.strip()).rpartition(".")
    module, _, last = qualifier.rpartition(".")
    if last[:1].isupper() and "/" not in last:
        return Symbol(name, last, module, parameters_in(text))
    return Symbol(name, "", qualifier, parameters_in(text))


def parameters_in(signature: str) -> tuple[str, ...]:
    """The types in a Java signature, with no generics or packages. Empty if it shows none."""
    plain = re.sub(r"@[\w.]+(\([^)]*\))?|<[^()]*?>+|\bfinal\b|\b[a-z]\w*\.(?=\w)", "", signature)
    listed = re.search(r"\w\(([^()]*[A-Z][^()]*)\)", plain.partition("{")[0][:2000])
    return tuple(re.findall(r"(?:^|,)\s*(\w+)", listed[1])) if listed else ()


def declared_in(code: str) -> Symbol | None:
    """The function that this code starts with, if its name is shown."""
    code = code[:2000]
    if method := re.match(r"\s*func\s*\((?:\w+ )?\*?(\w+)[^)]*\)\s*(\w+)", code):
        return Symbol(method[2], method[1])
    undecorated = re.sub(r"@[\w.]+(\([^)]*\))?", "", code)
    found = re.search(r"(?<![\w$])(?!function\b|async\b)([\w$]+)(?:\[[^]]*])?\s*\(", undecorated)
    assigned = re.match(r"[\w\s.]*?([\w$]+)\s*[=:]\s*(?:async|function|\()", undecorated)
    return Symbol(name[1]) if (name := assigned or found) else None


def is_distinctive(name: str) -> bool:
    """Made of several words, as `load_config` is and `load` is not, so seldom another's name."""
    return bool(re.search(r"[^\W_]_+[^\W_]|[a-z]\d*[A-Z]|[A-Z]{2}[a-z]{3}", name))


def _one_ends_other(one: str, other: str) -> bool:
    shorter, longer = sorted((re.split(r"[./]", one), re.split(r"[./]", other)), key=len)
    return longer[-len(shorter) :] == shorter

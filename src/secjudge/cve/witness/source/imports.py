"""What each language's import statements bring in, and under which names."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tree_sitter import Node


class Import(NamedTuple):
    names: tuple[str, ...]
    """The module, then the members taken from it. Python's and Java's come split at the dots."""
    local: str
    """The name that it binds: `*` for all of the module's, and empty for none."""
    node: Node
    is_guess: bool = False
    """A Go package's name need not be the end of its path."""


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def module_in(literal: Node | None) -> str:
    return text_of(literal).strip("\"'`<>").removeprefix("node:")


def _go(node: Node) -> Iterator[Import]:
    path, alias = module_in(node.child_by_field_name("path")), node.child_by_field_name("name")
    if alias:
        yield Import((path,), {".": "*", "_": ""}.get(text_of(alias), text_of(alias)), node)
        return
    yield Import((path,), path.rpartition("/")[2], node)
    last = re.sub(r"[/.]v\d+$", "", path).rpartition("/")[2]
    plain = re.sub(r"^go(lang)?[-.]|[-.]go(lang)?$", "", last)
    for guess in {plain, re.sub(r"\W", "", plain), re.sub(r"\W", "", last)}:
        yield Import((path,), guess, node, is_guess=True)


def _python(node: Node) -> Iterator[Import]:
    source = text_of(node.child_by_field_name("module_name"))
    above = (".", *source.strip(".").split(".")) if source.startswith(".") else source.split(".")
    above = tuple(filter(None, above))
    if any(child.type == "wildcard_import" for child in node.children):
        yield Import(above, "*", node)
    for child in node.children_by_field_name("name"):
        alias = text_of(child.child_by_field_name("alias"))
        names = tuple(text_of(child.child_by_field_name("name") or child).split("."))
        if alias or source:
            yield Import(above + names, alias or names[-1], child)
        else:  # `import a.b` binds `a`.
            yield Import(names, "", child)
            yield Import(names[:1], names[0], child)


def _java(node: Node) -> Iterator[Import]:
    words = re.findall(r"[\w$]+|\*", text_of(node).partition("\n")[0])[1:]
    names = tuple(word for word in words if word not in ("static", "*"))
    if names:
        yield Import(names, "*" if "*" in words else names[-1], node)


def _javascript(node: Node) -> Iterator[Import]:
    if arguments := node.child_by_field_name("arguments"):
        yield Import((module_in(arguments.named_children[0]),), "", node)
        return
    module = module_in(node.child_by_field_name("source"))
    yield Import((module,), "", node)
    waiting = list(node.named_children)
    while waiting:
        child = waiting.pop()
        if child.type in ("import_specifier", "export_specifier"):
            name = text_of(child.child_by_field_name("name"))
            local = text_of(child.child_by_field_name("alias")) or name
            names = (module,) if name == "default" else (module, name)
            yield Import(names, local if child.type == "import_specifier" else "", child)
        elif child.type == "identifier":
            yield Import((module,), text_of(child), node)
        else:
            waiting += child.named_children


def _c(node: Node) -> Iterator[Import]:
    yield Import((module_in(node.child_by_field_name("path")),), "", node)


IMPORTS: dict[str, Callable[[Node], Iterator[Import]]] = {
    "go": _go,
    "python": _python,
    "java": _java,
    "javascript": _javascript,
    "c": _c,
}

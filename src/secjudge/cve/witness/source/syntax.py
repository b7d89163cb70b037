"""One parsed file: where a name stands in it, and what the name means there."""

import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node, Parser, QueryCursor

from secjudge.cve.facts.symbols import Symbol
from secjudge.cve.witness.source.grammars import Grammar, compiled
from secjudge.cve.witness.source.imports import IMPORTS, Import, module_in, text_of

Meaning = tuple[str, ...]
"""A name followed back to where it comes from, such as `("net/http", "Client", "Do")`. It starts
with an imported module, with `OWN` or with `UNKNOWN`. `CALLED` stands for a call's result."""
OWN, UNKNOWN, CALLED = ".", "", "()"

# Past these, a name's meaning is unknown. They keep the work linear in any file.
_MOST_MENTIONS, _MOST_MEANINGS, _MOST_STEPS, _DEEPEST = 500, 8, 60, 150
_CONDITIONALS, _NEVER = ("preproc_if", "if_statement"), ("0", "false", "False", "TYPE_CHECKING")
_LOADERS = {"require", "import", "__import__", "import_module", "importlib.import_module"}


class Mention(NamedTuple):
    offset: int
    how: Literal["call", "value", "string", "import"]
    meanings: set[Meaning]
    """Several when the name is bound in several ways."""
    is_sure: bool = True
    """False where the grammar lost its way, or the code is switched off."""


class _Binding(NamedTuple):
    start: int
    value: Node | Meaning
    member: tuple[str, ...] = ()


class Parsed:
    def __init__(self, grammar: Grammar, data: bytes) -> None:
        language, query = compiled(grammar.name, grammar.query)
        self.grammar, self._data = grammar, data
        self._root = Parser(language).parse(data).root_node
        self.imports: list[Import] = []
        self._declared: dict[str, list[tuple[Node, _Binding]]] = {}
        self._scoped: dict[str, dict[int, list[_Binding]]] = {}
        self._fields: dict[str, list[Node]] = {}
        self._definitions: dict[int, tuple[Node, Node | None]] = {}
        self._no_uses: set[int] = set()
        self._steps = 0
        cursor = QueryCursor(query)
        cursor.set_max_start_depth(_DEEPEST)
        for _, captures in cursor.matches(self._root):
            self._note({label: nodes[0] for label, nodes in captures.items()})
        bound = {each.local for each in self.imports if not each.is_guess}
        self._wildcards = [each.names for each in self.imports if each.local == "*"][:_MOST_STEPS]
        self._imported_at = {each.node.id: each.names for each in reversed(self.imports)}
        for each in self.imports:
            if not (each.is_guess and each.local in bound):
                self._declared.setdefault(each.local, []).append(
                    (each.node, _Binding(0, each.names))
                )

    def definitions(self, names: Collection[str]) -> Iterator[tuple[int, Symbol]]:
        for offset, (name, container) in self._definitions.items():
            if text_of(name) in names:
                classes = [each for each in self._above(name)[:-1] if "class_de" in each.type]
                holder = container or (classes[-1].child_by_field_name("name") if classes else None)
                yield offset, Symbol(text_of(name), text_of(holder).lstrip("*").partition("[")[0])

    def mentions(self, name: str) -> Iterator[Mention]:
        """Where code uses the name, or a local name that stands for it. Never in a comment."""
        words = {name, *self._aliases_of(name)}
        pattern = rf"(?<![\w$])(?:{'|'.join(map(re.escape, words))})(?![\w$])".encode()
        left = _MOST_MENTIONS
        for found in re.finditer(pattern, self._data):
            node = self._root.descendant_for_byte_range(*found.span())
            if not node or "comment" in node.type or found.start() in self._no_uses:
                continue
            above = self._above(node)
            if not left or len(above) == _DEEPEST:
                yield Mention(found.start(), "value", {(UNKNOWN, UNKNOWN, name)}, is_sure=False)
                return
            left -= 1
            yield from self._mention(node, above, found.start(), name)

    def _note(self, captured: dict[str, Node]) -> None:
        if statement := captured.get("import"):
            self.imports += IMPORTS[self.grammar.name](statement)
        value = captured.get("value")
        if name := captured.get("name"):
            member = (text_of(captured["member"]),) if "member" in captured else ()
            start = max(name.end_byte, value.end_byte if value else 0)
            whose = OWN if "defined" in captured else UNKNOWN
            binding = _Binding(start, value or (whose, text_of(name)), member)
            self._declared.setdefault(text_of(name), []).append((name, binding))
            if not member:
                self._no_uses.add(name.start_byte)
        if (field := captured.get("field")) and value:
            self._fields.setdefault(text_of(field), []).append(value)
            self._no_uses.add(field.start_byte)
        if defined := captured.get("defined"):
            self._definitions[defined.start_byte] = (defined, captured.get("container"))
        if declared := defined or captured.get("prototype"):
            self._no_uses.add(declared.start_byte)

    def _aliases_of(self, name: str) -> Iterator[str]:
        for local, declarations in self._declared.items():
            for _, (_, value, member) in declarations:
                if isinstance(value, Node) and not member:
                    value = (self._loaded(value) or "",)
                # `lodash/merge` is a module that is one function.
                last = (member or value)[-1]  # type: ignore[index]
                if local.strip("*") and last.rpartition("/")[2].removesuffix(".js") == name:
                    yield local

    def _mention(self, node: Node, above: list[Node], offset: int, name: str) -> Iterator[Mention]:
        if node.type == "preproc_arg":  # A macro's body is not parsed.
            yield Mention(offset, "value", {(UNKNOWN, name)}, is_sure=False)
            return
        if "string" in node.type:
            # A string is a name only if it is little else.
            pattern = rf"[\"'`]?(?:[\w$./]+[.:#])?{re.escape(name)}[\"'`]?"
            if node.end_byte - node.start_byte < 300 and re.fullmatch(pattern, text_of(node)):
                yield Mention(offset, "string", {(UNKNOWN, name)})
            return
        if not above or "identifier" not in node.type or _is_a_label(node, above[-1]):
            return
        statements = (self._imported_at.get(each.id) for each in (node, *reversed(above)))
        if imported := next(filter(None, statements), None):
            yield Mention(offset, "import", {imported})
            return
        is_sure = not any(each.type == "ERROR" or _is_switched_off(each, offset) for each in above)
        whole = node
        parts = self.grammar.members.get(above[-1].type)
        if parts and _child(above[-1], parts[1]) == node and _child(above[-1], parts[0]):
            whole = above.pop()
        self._steps = _MOST_STEPS
        meanings = self._member(whole) if whole != node else self._meanings(node)
        callee = self.grammar.calls.get(above[-1].type)
        is_call = whole.type in self.grammar.calls or (
            callee and _child(above[-1], callee) == whole
        )
        yield Mention(offset, "call" if is_call else "value", meanings, is_sure)

    def _meanings(self, node: Node | None) -> set[Meaning]:
        self._steps -= 1
        if node is None or self._steps < 0:
            return {(UNKNOWN, "")}
        grammar, kind = self.grammar, node.type
        if kind in grammar.wrappers:
            return self._meanings(_child(node, grammar.wrappers[kind]))
        if module := self._loaded(node):
            return {tuple(module.split(".")) if grammar.name == "python" else (module,)}
        if kind in grammar.members and _child(node, grammar.members[kind][0]):
            called = (CALLED,) if kind in grammar.calls else ()
            return {each + called for each in self._field(node) or self._member(node)}
        if kind in grammar.calls:
            return {(*each, CALLED) for each in self._meanings(_child(node, grammar.calls[kind]))}
        if "identifier" not in kind:
            return {(UNKNOWN, "")}
        found: set[Meaning] = set()
        for _, value, member in self._bindings(node)[:_MOST_MEANINGS]:
            meanings = self._meanings(value) if isinstance(value, Node) else {value}
            # What cannot be followed is at least known by its name.
            found.update(
                (UNKNOWN, text_of(node)) if each == (UNKNOWN, "") else each + member
                for each in meanings
            )
        unbound = {(*each, text_of(node)) for each in [(UNKNOWN,), *self._wildcards]}
        return set(sorted(found)[:_MOST_MEANINGS]) or unbound

    def _member(self, node: Node) -> set[Meaning]:
        holder, member = (_child(node, each) for each in self.grammar.members[node.type])
        return {(*each, text_of(member)) for each in self._meanings(holder)}

    def _field(self, node: Node) -> set[Meaning]:
        """What the file puts in a field of this name. It may be another type's field."""
        holder, member = (_child(node, each) for each in self.grammar.members[node.type])
        values = self._fields.get(text_of(member), [])[:_MOST_MEANINGS]
        if not values or node.type in self.grammar.calls:
            return set()
        meanings = {each for value in values for each in self._meanings(value)} - {(UNKNOWN, "")}
        return meanings if text_of(holder) in ("self", "this") else meanings | self._member(node)

    def _loaded(self, node: Node) -> str | None:
        """The module of `require("x")` and its like."""
        if node.type in self.grammar.calls and (arguments := node.child_by_field_name("arguments")):
            first, callee = _child(arguments, 0), _child(node, self.grammar.calls[node.type])
            is_short = callee and callee.end_byte - callee.start_byte < 30
            if first and first.type == "string" and is_short and text_of(callee) in _LOADERS:
                return module_in(first)
        return None

    def _bindings(self, node: Node) -> list[_Binding]:
        """Those of the nearest scope that has any."""
        name = text_of(node)
        if name not in self._scoped:
            self._scoped[name] = {}
            for declared, binding in self._declared.get(name, [])[:_MOST_MENTIONS]:
                scope = self._scopes(declared, declared.start_byte in self._definitions)[0]
                self._scoped[name].setdefault(scope.id, []).append(binding)
        for depth, scope in enumerate(self._scopes(node)):
            bindings = self._scoped[name].get(scope.id, [])
            if self.grammar.binds_in_order and scope != self._root:
                bindings = [each for each in bindings if each.start <= node.start_byte][-1:]
            # Python's methods do not see the names of their class.
            if bindings and not (depth and scope.type == "class_definition"):
                return bindings
        return []

    def _scopes(self, node: Node, is_defined: bool = False) -> list[Node]:
        """From the nearest out. A function's name lies outside the scope that it opens."""
        above = self._above(node)[: -1 if is_defined else None]
        return [each for each in reversed(above) if each.type in self.grammar.scopes] + [self._root]

    def _above(self, node: Node) -> list[Node]:
        """From the root down. `Node.parent` would start at the root for every step."""
        above: list[Node] = []
        at: Node | None = self._root
        while at and at != node and len(above) < _DEEPEST:
            above.append(at)
            at = at.child_with_descendant(node)
        return above


def _child(node: Node, which: str | int) -> Node | None:
    if isinstance(which, str):
        return node.child_by_field_name(which)
    return node.named_child(which % node.named_child_count) if node.named_child_count else None


def _is_a_label(node: Node, parent: Node) -> bool:
    """As in `f(name=1)` and `{name: 1}`."""
    return parent.type in ("keyword_argument", "pair") and parent.named_child(0) == node


def _is_switched_off(node: Node, offset: int) -> bool:
    condition = node.child_by_field_name("condition") if node.type in _CONDITIONALS else None
    is_short = condition and condition.end_byte - condition.start_byte < 30
    if not (is_short and text_of(condition).strip("( )").removeprefix("typing.") in _NEVER):
        return False
    otherwise = node.child_by_field_name("alternative")
    return otherwise is None or offset < otherwise.start_byte

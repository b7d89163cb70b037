"""YAML as plain data: no tags, no alias bombs and no key that silently hides another."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.files import read_text

# libyaml is several times quicker, which shows in a suite of hundreds of files.
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class _Node:
    """A value, measured as its aliases would expand it."""

    anchor: str | None = None
    size: int = 1
    depth: int = 0
    is_mapping: bool = False
    children: int = 0
    keys: set[str] = field(default_factory=set)


def read_yaml(path: Path) -> Any:
    text = read_text(path, limits.CONFIG_SIZE)
    try:
        _check_events(text, path)
        return yaml.load(text, _Loader)  # noqa: S506 - a safe loader
    except (yaml.YAMLError, ValueError) as error:
        problem = getattr(error, "problem", None) or error
        if "maximum nesting" in str(problem):  # libyaml's scanner looks ahead, and has a limit too.
            raise limits.NESTING.exceeded(path) from None
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{where} is not valid YAML: {problem}", "Correct that line.") from None


def _check_events(text: str, path: Path) -> None:
    """Check the document before anything is built."""
    anchored: dict[str | None, _Node] = {}
    open_nodes = [_Node()]
    for event in yaml.parse(text, _Loader):
        _check_tag_and_key(event, open_nodes[-1], path)
        if isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            open_nodes.append(_Node(event.anchor, depth=1, is_mapping=is_mapping))
            limits.NESTING.check(len(open_nodes) - 1, path)
            continue
        if isinstance(event, yaml.AliasEvent):
            if any(each.anchor == event.anchor for each in open_nodes):
                raise limits.YAML_NODES.exceeded(path)  # It contains itself.
            node = anchored.get(event.anchor) or _Node()
        elif isinstance(event, yaml.ScalarEvent):
            node = _Node(event.anchor, 1 + len(event.value) // 100)  # Long text costs more.
        elif isinstance(event, yaml.CollectionEndEvent):
            node = open_nodes.pop()
        else:
            continue
        anchored[node.anchor], parent = node, open_nodes[-1]
        parent.children, parent.size = parent.children + 1, parent.size + node.size
        parent.depth = max(parent.depth, node.depth + 1)
        limits.NESTING.check(node.depth, path)
        limits.YAML_NODES.check(parent.size, path)


def _check_tag_and_key(event: Any, parent: _Node, path: Path) -> None:
    mark = event.start_mark
    if tag := getattr(event, "tag", None):
        raise InputError(
            f"{path}, line {mark.line + 1}: the YAML tag {tag} is not allowed",
            "Remove the tag; only plain data is read.",
        )
    if isinstance(event, yaml.ScalarEvent) and parent.is_mapping and parent.children % 2 == 0:
        if event.value in parent.keys:
            problem = f"the key '{event.value}' appears twice"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        parent.keys.add(event.value)

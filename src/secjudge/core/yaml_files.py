"""YAML as plain data: no tags, no alias bombs and no key that silently hides another."""

from pathlib import Path
from typing import Any

import yaml

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.files import read_text


def read_yaml(path: Path) -> Any:
    text = read_text(path, limits.CONFIG_SIZE)
    try:
        _check_events(text, path)
        return yaml.load(text, _UniqueKeyLoader)  # noqa: S506 - a SafeLoader
    except (yaml.YAMLError, ValueError) as error:
        problem = getattr(error, "problem", None) or error
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{where} is not valid YAML: {problem}", "Correct that line.") from None


def _check_events(text: str, path: Path) -> None:
    """Measure the document as its aliases would expand it, before anything is built."""
    total = 0
    anchored: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.SafeLoader):
        if tag := getattr(event, "tag", None):
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise InputError(
                f"{path}, line {line}: the YAML tag {tag} is not allowed",
                "Remove the tag; only plain data is read.",
            )
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_collections):
                raise limits.YAML_NODES.exceeded(path)  # It contains itself.
            total += anchored.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1 + len(event.value) // 100  # Long text costs more to repeat.
            total += anchored[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            anchored[anchor] = total - before
        limits.NESTING.check(len(open_collections), path)
        limits.YAML_NODES.check(total, path)


class _UniqueKeyLoader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key '{key.value}' appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node

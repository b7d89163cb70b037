"""Markdown that fits a pull request comment."""

import re
from collections.abc import Iterable, Iterator

from secjudge.core.output import shorten, visible
from secjudge.core.redaction import mask_known
from secjudge.report.view import Table, View

_MOST_ROWS, _MOST_CHARACTERS = 20, 300
# Emphasis, code, links, maths, emoji, table bars and bare addresses. Inside a word, `_` is text.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_STARTS_BLOCK = re.compile(r"^(\d*)([-+=#.)])")
# GitHub acts on `@name`, `#12`, `owner/repo#12` and mail addresses, even when they are escaped.
_MENTION = re.compile(r"(?<!\w)@(?=\w)|@(?=[\w.-]+\.[A-Za-z])|#(?=\d)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def markdown(view: View) -> Iterator[str]:
    heading = view.heading()
    yield f"## {_text(heading.text)}\n\n{_text(view.about)}\n"
    if heading.notes:
        yield "\n"
    for note in heading.notes:
        yield "- " + _STARTS_BLOCK.sub(r"\1\\\2", _text(note)) + "\n"
    for table in view.tables():
        if table.rows:
            yield from _table(table)


def _table(table: Table) -> Iterator[str]:
    if table.folded:
        yield f"\n<details><summary>{table.title}</summary>\n\n"
    else:
        yield f"\n### {table.title}\n\n"
    yield _row(_text(column.lstrip(">")) for column in table.columns)
    yield _row("--:" if column.startswith(">") else "---" for column in table.columns)
    for row in table.rows[:_MOST_ROWS]:
        yield _row(map(_text, row))
    if (hidden := len(table.rows) - _MOST_ROWS) > 0:
        yield f"\n… and {hidden:,} more.\n"
    if table.note:
        yield f"\n{table.note}\n"
    if table.folded:
        yield "\n</details>\n"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _text(text: str) -> str:
    line = shorten(visible(mask_known(text)), _MOST_CHARACTERS).translate(_ENTITIES)
    return _MENTION.sub(r"\g<0>&#8203;", _MARKUP.sub(r"\\\g<0>", line))

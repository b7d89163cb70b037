"""Runs set against each other, on one screen: a view's tables, and then what they come to."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.cells import cell_len
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from secjudge.core.output import shorten
from secjudge.report.formats import write_view
from secjudge.report.terminal import console, plain, say, table
from secjudge.report.view import View

_MOST_ROWS = {"Runs": None, "Metrics": None, "Left out": 5, "Largest falls": 5}
_STYLES = {"good": "bold green", "warn": "bold yellow", "bad": "bold red", "plain": "bold"}
_CELL_STYLES = {"worse": "red", "better": "green"}
_GAP = 2
_MOST_SQUEEZE = 1.5  # A table that is wider than this many screens is too cramped once wrapped.

_Rows = Sequence[Sequence[Text]]


def present(view: View, report: Path | None, *following: View) -> None:
    """The report is written first, since a reader such as `head` may end the output early."""
    if report:
        write_view(report, view, *following)
    _show(view)
    if report:
        say(f"Wrote {report}.")


def _show(view: View) -> None:
    screen = console()
    say(view.about)
    for each in view.tables():
        if not each.rows:
            continue
        rows = [
            [plain(shorten(cell, 300), _CELL_STYLES.get(cell, "")) for cell in row]
            for row in each.rows[: _MOST_ROWS.get(each.title, 20)]
        ]
        say(f"\n{each.title}", "bold")
        for part in _laid_out([plain(name).plain for name in each.columns], rows, screen.width):
            screen.print(part)
        if hidden := len(each.rows) - len(rows):
            say(f"… and {hidden:,} more; --report lists them", "dim")
        if each.note:
            screen.print(plain(each.note, "dim"))
    heading = view.heading()
    say(f"\n{heading.text}.", _STYLES[heading.tone])
    for note in heading.notes:
        say(f"  {shorten(note, 500)}")


def _laid_out(columns: Sequence[str], rows: _Rows, room: int) -> Iterator[RenderableType]:
    """A table if it fits with no word broken, or else a few lines for each row."""
    if widths := _widths(columns, rows, room - _GAP * (len(columns) - 1)):
        shown = table(*columns)
        for column, width in zip(shown.columns, widths, strict=True):
            column.header, column.width = str(column.header).strip(), width
        for row in rows:
            shown.add_row(*row)
        yield shown
        return
    for first, *cells in rows:
        yield Padding.indent(first, 2)
        for name, cell in zip(columns[1:], cells, strict=True):
            if cell:
                yield Padding.indent(
                    Text.assemble((f"{name.lstrip('>').strip()}: ", "dim"), cell), 6
                )


def _widths(columns: Sequence[str], rows: _Rows, room: int) -> list[int] | None:
    widths, floors = [], []
    for place, name in enumerate(columns):
        texts = [name.lstrip(">").strip(), *(row[place].plain for row in rows)]
        unbroken = texts if name.startswith(">") else " ".join(texts).split()
        widths.append(max(map(cell_len, texts)))
        floors.append(max(map(cell_len, unbroken), default=0))
    if sum(floors) > room or sum(widths) > room * _MOST_SQUEEZE:
        return None
    while sum(widths) > room:
        widths[max(range(len(widths)), key=lambda place: widths[place] - floors[place])] -= 1
    return widths

"""Runs set against each other, on one screen: a view's tables, and then what they come to."""

from secjudge.core.output import shorten
from secjudge.report.terminal import console, plain, say, table
from secjudge.report.view import View

_MOST_ROWS = {"Runs": None, "Metrics": None, "Left out": 5, "Largest falls": 5}
_STYLES = {"good": "bold green", "warn": "bold yellow", "bad": "bold red", "plain": "bold"}
_CELL_STYLES = {"worse": "red", "better": "green"}


def show_tables(view: View) -> None:
    say(view.about)
    for each in view.tables():
        if not each.rows:
            continue
        shown = table(*(plain(column).plain for column in each.columns))
        rows = each.rows[: _MOST_ROWS.get(each.title, 20)]
        for row in rows:
            shown.add_row(*(plain(shorten(cell, 300), _CELL_STYLES.get(cell, "")) for cell in row))
        say(f"\n{each.title}", "bold")
        console().print(shown)
        if hidden := len(each.rows) - len(rows):
            say(f"… and {hidden:,} more; --report lists them", "dim")
        if each.note:
            say(each.note, "dim")
    heading = view.heading()
    say(f"\n{heading.text}.", _STYLES[heading.tone])
    for note in heading.notes:
        say(f"  {shorten(note, 500)}")

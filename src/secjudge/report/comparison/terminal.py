"""A comparison on one screen."""

from secjudge.core.output import shorten
from secjudge.report.comparison.view import ComparisonView
from secjudge.report.terminal import console, plain, say, table

_MOST_ROWS = {"Metrics": None, "Cases to look at": 20, "Left out": 5, "Largest falls": 5}
_STYLES = {"good": "bold green", "warn": "bold yellow", "bad": "bold red", "plain": "bold"}
_CELL_STYLES = {"worse": "red", "better": "green"}


def show_comparison(view: ComparisonView) -> None:
    say(view.about)
    for each in view.tables():
        if not each.rows:
            continue
        shown, rows = table(*each.columns), each.rows[: _MOST_ROWS[each.title]]
        for row in rows:
            shown.add_row(*(plain(shorten(cell, 200), _CELL_STYLES.get(cell, "")) for cell in row))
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

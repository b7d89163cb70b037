"""Writing a report. Its suffix picks the format."""

from collections.abc import Iterable
from pathlib import Path

from secjudge.core.errors import InputError
from secjudge.core.output import visible, write_json, writing
from secjudge.core.redaction import mask_known
from secjudge.core.tables import write_table
from secjudge.report.junit import junit
from secjudge.report.markdown import markdown
from secjudge.report.page import page
from secjudge.report.view import Sheet, View

_SUFFIXES = (".html", ".htm", ".md", ".xml", ".csv", ".json")


def check_format(path: Path | None) -> None:
    """Refuse an unknown suffix, before any work is done."""
    if path and path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"The name {path} does not say which format to write",
            "End it in .html, .md (Markdown), .xml (JUnit), .csv or .json.",
        )


def write_view(path: Path, view: View, *following: View) -> None:
    """Only an HTML page has room for the views that follow the first."""
    check_format(path)
    match path.suffix.lower():
        case ".json":
            write_json(path, view.summary())
        case ".csv":
            write_sheet(path, view.sheet())
        case ".md":
            _write_text(path, markdown(view))
        case ".xml":
            _write_text(path, [junit(view)])
        case _:
            _write_text(path, page(view, *following))


def _write_text(path: Path, pieces: Iterable[str]) -> None:
    with writing(path) as file:
        file.writelines(pieces)


def write_sheet(path: Path, sheet: Sheet) -> None:
    def shown(cells: Iterable[object]) -> list[object]:
        return [visible(mask_known(cell)) if isinstance(cell, str) else cell for cell in cells]

    columns, rows = sheet
    write_table(path, [str(column) for column in shown(columns)], map(shown, rows))

"""Writing a report. Its suffix picks the format."""

from collections.abc import Callable, Iterable
from pathlib import Path

from secjudge.core.errors import InputError
from secjudge.core.output import visible, write_json, writing
from secjudge.core.redaction import mask_known
from secjudge.core.tables import write_table
from secjudge.report.junit import junit
from secjudge.report.markdown import markdown
from secjudge.report.page import page
from secjudge.report.views import Sheet, View
from secjudge.report.views.agent import AgentView
from secjudge.report.views.bench import BenchView
from secjudge.report.views.comparison import ComparisonView
from secjudge.report.views.cve import CveView
from secjudge.runs.comparison import Comparison
from secjudge.runs.model import Run

_VIEWS: dict[str, Callable[[Run], View]] = {"cve": CveView, "bench": BenchView, "agent": AgentView}
_SUFFIXES = (".html", ".htm", ".md", ".xml", ".csv", ".json")


def check_format(path: Path | None) -> None:
    """Refuse an unknown suffix, before any work is done."""
    if path and path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"The name {path} does not say which format to write",
            "End it in .html, .md (Markdown), .xml (JUnit), .csv or .json.",
        )


def view_of(run: Run) -> View:
    if not run.subjects:
        raise InputError(f"Run {run.id} has no results", "List the runs with 'secjudge runs'.")
    return _VIEWS[run.kind](run)


def write_report(run: Run, path: Path) -> None:
    _write(path, view_of(run))


def write_comparison(comparison: Comparison, candidate: Run, path: Path) -> None:
    """As HTML, the candidate's own report follows the comparison."""
    _write(path, ComparisonView(comparison), view_of(candidate))


def write_spot_check(run: Run, path: Path) -> None:
    """A CSV sheet of the seeded sample of free-text answers, for a person to fill in."""
    view = view_of(run)
    if not isinstance(view, BenchView) or not view.scored.spot_check:
        raise InputError(
            f"Run {run.id} has no spot-check sample",
            "Name a bench run with free-text answers. For a CVE run, use 'calibrate --sheet'.",
        )
    _write_sheet(path, view.spot_check_sheet())


def _write(path: Path, view: View, *following: View) -> None:
    check_format(path)
    match path.suffix.lower():
        case ".json":
            write_json(path, view.summary())
        case ".csv":
            _write_sheet(path, view.sheet())
        case ".md":
            _write_text(path, markdown(view))
        case ".xml":
            _write_text(path, [junit(view)])
        case _:
            _write_text(path, page(view, *following))


def _write_text(path: Path, pieces: Iterable[str]) -> None:
    with writing(path) as file:
        file.writelines(pieces)


def _write_sheet(path: Path, sheet: Sheet) -> None:
    def shown(cells: Iterable[object]) -> list[object]:
        return [visible(mask_known(cell)) if isinstance(cell, str) else cell for cell in cells]

    columns, rows = sheet
    write_table(path, [str(column) for column in shown(columns)], map(shown, rows))

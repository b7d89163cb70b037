"""`secjudge report` and `compare`."""

from pathlib import Path


def report(run: str, /, *, output: Path | None = None, sheet: Path | None = None) -> None:
    """Write a run as HTML, Markdown, JUnit XML, CSV or JSON.

    Args:
        run: A run's id or name, latest, or a results file.
        output: The report. Its suffix picks the format: .html, .md, .xml, .csv or .json.
        sheet: For a bench run, write the spot-check sample as CSV for a person to fill in.
    """
    from secjudge.core.errors import InputError
    from secjudge.core.output import check_output
    from secjudge.core.settings import Settings
    from secjudge.kinds import named_run, view_of
    from secjudge.report.formats import check_format, write_sheet, write_view
    from secjudge.report.terminal import say

    if not (output or sheet):
        raise InputError("No report file is named", "Add, for example, --output report.html.")
    check_format(output)
    check_output(output, Path(run), kind="report")
    check_output(sheet, Path(run), output, kind="sheet")
    loaded = named_run(run, Settings())
    if sheet:
        from secjudge.bench.view.run import spot_check_sheet

        write_sheet(sheet, spot_check_sheet(loaded))
    if output:
        write_view(output, view_of(loaded))
    say(f"Wrote {' and '.join(str(path) for path in (output, sheet) if path)}.")


def compare(baseline: str, candidate: str, /, *, report: Path | None = None) -> int:
    """Say whether a change is safe to merge.

    Exits 1 on a case that newly says "not affected" without support, a significant drop, a lost
    expectation or a vanished case. Exits 3 if a run is incomplete or has lost tool results.

    Args:
        baseline: The run before the change: a run's id or name, latest, or a results file.
        candidate: The run after it.
        report: Also write a report: .html, .md, .xml, .csv or .json.
    """
    from secjudge.api.comparing import comparison_of, view_of_comparison
    from secjudge.core.output import check_output
    from secjudge.core.settings import Settings
    from secjudge.kinds import view_of
    from secjudge.report.comparison.terminal import present
    from secjudge.report.formats import check_format

    check_format(report)
    check_output(report, Path(baseline), Path(candidate), kind="report")
    comparison, after = comparison_of(baseline, candidate, Settings())
    view = view_of_comparison(comparison)
    present(view, report, *([view_of(after)] if report else []))
    return comparison.exit_code

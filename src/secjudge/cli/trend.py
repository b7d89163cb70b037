"""`secjudge trend`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def trend(*runs: Annotated[str, Parameter(name="RUN")], report: Path | None = None) -> None:
    """Show how verdicts, scores and cost moved over runs of grade.

    Args:
        runs: Run ids, names or results files, oldest first. By default, the last 20 stored runs.
        report: Also write a report: .html has charts; .md, .xml, .csv or .json.
    """
    from secjudge.api.comparing import trend_over
    from secjudge.core.output import check_output
    from secjudge.core.settings import Settings
    from secjudge.cve.view.trend import TrendView
    from secjudge.report.comparison.terminal import present
    from secjudge.report.formats import check_format

    check_format(report)
    check_output(report, *map(Path, runs), kind="report")
    view = TrendView(trend_over(runs, Settings()))
    present(view, report)

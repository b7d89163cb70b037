"""`secjudge calibrate`."""

import logging
from pathlib import Path

from secjudge.cli.process import run_until_signal

log = logging.getLogger(__name__)


def calibrate(
    run: str | None = None, /, *, sheet: Path | None = None, labels: Path | None = None
) -> int:
    """Measure the judge: on planted defects and harmless rewordings, or against your labels.

    Args:
        run: A run id, latest, or a results file. Alone, defects are planted in its jobs instead
            of the demo's. With --sheet or --labels the default is latest.
        sheet: Write the run's answers, summaries and labels as CSV, for a person to label.
        labels: Read that sheet back, and give the judge's agreement with it.
    """
    from secjudge.api.calibration import graded_jobs, plant_defects
    from secjudge.cli.progress import progress_bar
    from secjudge.core.output import check_output, count_of
    from secjudge.core.settings import Settings
    from secjudge.cve.calibration.agreement import measure, write_sheet
    from secjudge.cve.calibration.terminal import show_agreement, show_planting
    from secjudge.report.terminal import say

    check_output(sheet, labels, kind="sheet")
    settings = Settings()
    if not (sheet or labels):
        with progress_bar("Grading changed copies") as on_progress:
            judge, planting = run_until_signal(plant_defects(run, settings, on_progress))
        show_planting(judge, planting)
        if planting.errors:
            log.error("%s ungraded: %s", count_of(len(planting.errors), "item"), planting.errors[0])
        return 3 if planting.errors else 0
    judge, results = graded_jobs(run or "latest", settings)
    if sheet:
        rows = count_of(write_sheet(results, sheet), "item")
        say(f"Wrote {rows} to {sheet}. Label each sound or defective, then pass it to --labels.")
    if labels:
        show_agreement(judge, measure(results, labels))
    return 0

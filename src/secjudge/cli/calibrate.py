"""`secjudge calibrate`."""

import logging
from pathlib import Path

from secjudge.cli.process import run_until_signal

log = logging.getLogger(__name__)


def calibrate(
    run: str | None = None,
    /,
    *,
    sheet: Path | None = None,
    labels: Path | None = None,
    expected: Path | None = None,
    reviews: bool = False,
) -> int:
    """Measure the judge: against verdicts that you know, your labels, or planted defects.

    Args:
        run: A run id, latest, or a results file. Alone, defects are planted in its jobs instead
            of the demo's. With any flag the default is latest.
        sheet: Write the run's answers, summaries and verdicts as CSV, for a person to label.
        labels: Read that sheet back, and measure the decisions and the scores against it.
        expected: Measure the decisions against these expected verdicts.
        reviews: Measure the decisions against the recorded reviews.
    """
    from secjudge.api import calibration
    from secjudge.core.output import check_output, count_of
    from secjudge.core.settings import Settings
    from secjudge.cve.calibration.agreement import read_labels, write_sheet
    from secjudge.cve.calibration.decisions import measure_decisions
    from secjudge.cve.calibration.terminal import show_agreement, show_decisions
    from secjudge.report.terminal import say

    if not (sheet or labels or expected or reviews):
        return _plant(run)
    check_output(sheet, labels, expected, kind="sheet")
    settings = Settings()
    judge, results = calibration.graded_jobs(run or "latest", settings)
    labelled = read_labels(results, labels) if labels else None
    truths = {
        "your labels": labelled.verdicts if labelled else [],
        "the expected verdicts": calibration.expected_verdicts(results, expected)
        if expected
        else [],
        "the reviews": calibration.reviewed_verdicts(results, settings) if reviews else [],
    }
    for truth, known in truths.items():
        if known:
            show_decisions(truth, measure_decisions(known))
    if labels or expected or reviews:
        say(f"Judge: {judge}")
    if labelled and labelled.agreement:
        show_agreement(labelled.agreement)
    if sheet:
        rows = count_of(write_sheet(results, sheet), "item")
        say(f"Wrote {rows} to {sheet}. Label each sound or defective, then pass it to --labels.")
    return 0


def _plant(run: str | None) -> int:
    from secjudge.api.calibration import plant_defects
    from secjudge.cli.progress import progress_bar
    from secjudge.core.output import count_of
    from secjudge.core.settings import Settings
    from secjudge.cve.calibration.terminal import show_planting

    with progress_bar("Grading changed copies") as on_progress:
        judge, planting = run_until_signal(plant_defects(run, Settings(), on_progress))
    show_planting(judge, planting)
    if planting.errors:
        log.error("%s ungraded: %s", count_of(len(planting.errors), "item"), planting.errors[0])
    return 3 if planting.errors else 0

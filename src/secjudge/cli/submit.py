"""`secjudge submit`."""

import logging
from typing import TYPE_CHECKING, Literal

from secjudge.cli.process import run_until_signal

if TYPE_CHECKING:
    from secjudge.cve.inputs.exploitiq.mlops.submitter import Submission

log = logging.getLogger(__name__)


def submit(run: str = "latest", /, *, judge: Literal["rules"] | None = None) -> int:
    """Send a saved run's scores to the ML-OPS server. Rows that it has are not sent again.

    Args:
        run: A run's id or name, latest, or a results file in the local format.
        judge: Needed to submit scores that the rules judge gave.
    """
    from secjudge.api.submitting import submit_run
    from secjudge.core.settings import Settings

    submission = run_until_signal(submit_run(run, Settings(), allow_rules=judge == "rules"))
    show_submission(submission, run, by_rules=judge == "rules")
    return 3 if submission.failed else 0


def show_submission(submission: "Submission", run: str, by_rules: bool) -> None:
    import shlex

    from secjudge.core.output import count_of
    from secjudge.report.terminal import say

    command = f"secjudge submit {shlex.quote(run)}{' --judge rules' if by_rules else ''}"
    if submission.dry_run:
        ready = f"Nothing was submitted. {count_of(submission.rows, 'row')} would be"
        say(f"{ready}; to send them, run: {command}" if submission.rows else f"{ready}.")
        return
    sent = count_of(submission.sent, "row")
    say(f"Submitted {sent}; {submission.present:,} already on the server.")
    if submission.failed:
        log.error(
            "Incomplete: the scores of %s are not all on the server (see the warnings above). "
            "Once the cause is mended, %s",
            count_of(len({each.job_id for each in submission.unsent}), "job"),
            f"this sends what is missing: {command}" if submission.outstanding else "grade again.",
        )

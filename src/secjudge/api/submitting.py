"""`submit`: send a saved run's scores to the ML-OPS server."""

import logging
from pathlib import Path

from secjudge.api.inputs import open_server
from secjudge.core.errors import InputError
from secjudge.core.settings import Settings
from secjudge.cve.inputs.exploitiq.mlops.submitter import Submission, Submitter
from secjudge.cve.results import from_subject
from secjudge.kinds import load_run

log = logging.getLogger(__name__)


async def submit_run(name: str | Path, settings: Settings, allow_rules: bool = False) -> Submission:
    """`name` is a run id, `latest` or a results file. Only rows that the server lacks are sent."""
    run = load_run(name, settings, "cve")
    if run.kind != "cve":
        raise InputError(
            f"{run.id} is a run of 'secjudge {run.kind}', whose scores the server does not take",
            "Name a run of 'secjudge grade'.",
        )
    if not any(subject.scores for subject in run.subjects):
        raise InputError(f"Run {run.id} has no scores to submit", "Grade its jobs again.")
    if all(from_subject(subject).analysis.synthetic for subject in run.subjects):
        raise InputError(
            f"Run {run.id} holds synthetic jobs, such as the demo's, which are never submitted",
            "Name a run of real jobs; 'secjudge runs' lists the runs.",
        )
    if run.judge.kind != "llm" and not allow_rules:
        raise InputError(
            f"Run {run.id} was scored by the rules judge, not by an LLM",
            "To submit its scores all the same, add --judge rules.",
        )
    async with open_server(settings, True) as server, Submitter(server, settings.home) as submitter:
        log.info("Submitting run %s. Judge: %s.", run.id, run.judge)
        await submitter.add(map(from_subject, run.subjects))
    return submitter.outcome

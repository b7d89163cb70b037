"""`calibrate` from end to end: finding the truth about a run, and planting defects."""

import random
from contextlib import aclosing
from pathlib import Path

from secjudge.core.errors import InputError
from secjudge.core.settings import Settings
from secjudge.core.tasks import OnProgress
from secjudge.cve.calibration.decisions import Known, by_expectation, by_review
from secjudge.cve.calibration.planting import Planting, plant
from secjudge.cve.demo import DEMO_JOBS, SOUND_DEMO_JOBS
from secjudge.cve.expected import Expectations
from secjudge.cve.grade import Grader
from secjudge.cve.inputs.job import read_job
from secjudge.cve.inputs.local import LocalFiles
from secjudge.cve.inputs.source import Selection
from secjudge.cve.model import Analysis, JobResult
from secjudge.cve.results import from_subject
from secjudge.cve.review.standing import Reviews
from secjudge.cve.run import open_grader
from secjudge.kinds import load_run
from secjudge.runs.executors import open_workers
from secjudge.runs.model import JudgeInfo
from secjudge.runs.store import Store

# Each job costs about a hundred judge calls.
_MOST_JOBS = 12


def graded_jobs(run: str, settings: Settings) -> tuple[JudgeInfo, list[JobResult]]:
    loaded = load_run(run, settings, "cve")
    if loaded.kind != "cve":
        raise InputError(f"{run} is a {loaded.kind} run", "Name a run of 'secjudge grade'.")
    return loaded.judge, [from_subject(subject) for subject in loaded.subjects]


def expected_verdicts(results: list[JobResult], path: Path) -> list[Known]:
    expectations = Expectations(path)
    for result in results:
        result.expected = None
        expectations.annotate(result)
    if not (known := by_expectation(results)):
        raise InputError(
            f"No case in {path} fits a job of this run that says affected or not affected",
            "Cases match on the CVE and on the repository and ref, image and tag, or RPM package.",
        )
    return known


def reviewed_verdicts(results: list[JobResult], settings: Settings) -> list[Known]:
    if not (known := by_review(results, Reviews(settings.reviews).in_force(results))):
        raise InputError(
            f"No review in {settings.reviews} holds for a verdict of this run",
            "Record some with 'secjudge review'.",
        )
    return known


async def plant_defects(
    run: str | None, settings: Settings, on_progress: OnProgress
) -> tuple[JudgeInfo, Planting]:
    """Measure the configured judge on the sound demo jobs, or on a sample of a run's jobs."""
    if run is None:
        analyses = await _sound_demo_jobs()
    else:
        traced = [
            each.analysis for each in graded_jobs(run, settings)[1] if each.analysis.all_calls
        ]
        analyses = random.Random(0).sample(traced, min(len(traced), _MOST_JOBS))
        if not analyses:
            raise InputError(f"No job of {run} has tool results", "Name a run graded with spans.")
    with Store(settings) as store:
        async with open_grader(settings, store) as grader:
            panel = grader.panel.uncached() if grader.panel else None
            uncached = Grader(grader.rubric, grader.stages, panel)
            return grader.judge, await plant(analyses, grader, uncached, on_progress)


async def _sound_demo_jobs() -> list[Analysis]:
    source = LocalFiles(DEMO_JOBS, None, Selection())
    async with open_workers(None) as workers, aclosing(source.jobs(workers)) as jobs:
        analyses = [analysis async for job in jobs for analysis in read_job(job)]
    return [analysis for analysis in analyses if analysis.job_id in SOUND_DEMO_JOBS]

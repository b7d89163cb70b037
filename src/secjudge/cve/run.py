"""A whole grading run: jobs stream from a source, through workers and a judge, into the store."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Literal

import msgspec

from secjudge.core.errors import InputError
from secjudge.core.settings import Settings
from secjudge.core.tasks import OnProgress, for_each, gather
from secjudge.cve.grade import Grader, check
from secjudge.cve.inputs.job import Job, read_job
from secjudge.cve.inputs.source import JobSource
from secjudge.cve.model import Analysis, JobResult
from secjudge.cve.proof.conflicts import Conflicts
from secjudge.cve.results import from_subject, to_subject
from secjudge.cve.review.standing import Reviews
from secjudge.cve.scoring.rubric import choose_stages, load_rubric
from secjudge.cve.witness import Witness
from secjudge.cve.witness.matching import Matching
from secjudge.judge.panel import open_panel
from secjudge.judge.settings import has_llm_judge
from secjudge.runs.executors import Workers
from secjudge.runs.model import Run
from secjudge.runs.store import Store

log = logging.getLogger(__name__)

JudgeChoice = Literal["auto", "llm", "rules"]

_POSITIONS_PER_JOB = 2**20


def uses_llm(choice: JudgeChoice, settings: Settings) -> bool:
    return choice == "llm" or (choice == "auto" and has_llm_judge(settings))


@asynccontextmanager
async def open_grader(
    settings: Settings,
    store: Store,
    *,
    judge: JudgeChoice = "auto",
    stages: tuple[str, ...] = (),
    concurrency: int | None = None,
    cache: bool = True,
) -> AsyncIterator[Grader]:
    rubric, chosen = load_rubric(settings), choose_stages(stages)
    if uses_llm(judge, settings):
        async with open_panel(settings, store, concurrency=concurrency, cache=cache) as panel:
            yield Grader(rubric, chosen, panel)
        return
    if judge == "auto":
        log.warning(
            "No judge key or URL is set, so the embedded rules judge grades. "
            "For an LLM judge, set JUDGE_BASE_URL."
        )
    yield Grader(rubric, chosen, None)


async def grade_jobs(
    source: JobSource,
    witness: Witness,
    grader: Grader,
    workers: Workers,
    store: Store,
    run: Run,
    *,
    reviews: Reviews,
    annotate: Callable[[JobResult], None],
    on_saved: Callable[[list[JobResult]], Awaitable[None]],
    on_progress: OnProgress,
) -> None:
    """Fill `run`. `annotate` may add to a result before it is saved; `on_saved` gets each job's."""
    done: set[int] = set()
    saved: set[int] = set()
    conflicts, matching = Conflicts(), Matching(witness)
    # A source can yield a job again with more spans. The second must be saved after the first.
    in_hand: dict[int, asyncio.Event] = {}
    # The verdict's call needs the checks. Were they queued behind the reading of every later job,
    # no job would finish until nearly all had.
    reading = asyncio.Semaphore(workers.threads + 1)

    async def grade(job: Job) -> None:
        earlier, finished = in_hand.get(job.position), asyncio.Event()
        in_hand[job.position] = finished
        if earlier:
            await earlier.wait()
        async with reading:
            analyses, guesses = await _read(job, source, workers), grader.panel is None
            for analysis in analyses:
                matching.admit(analysis)
            checked = [await workers.run(check, each, witness, guesses) for each in analyses]
        if analyses:
            job.spans = []
            results = await gather(map(grader.grade, analyses, checked))
            for result in results:
                annotate(result)
                if any(each.status == "error" for each in result.ungraded):
                    run.status = "incomplete"
            first = job.position * _POSITIONS_PER_JOB
            store.add_subjects(run, map(to_subject, results), first)
            for position, result in enumerate(results, first):
                saved.add(position)
                conflicts.note(position, result)
            log.debug("Graded job %s.", job.record.job_id)
            await on_saved(results)
        finished.set()
        if in_hand[job.position] is finished:
            del in_hand[job.position]
        done.add(job.position)
        on_progress(len(done), source.total)

    # Enough jobs to keep the judge's slots full while some wait on a last slow call, and no more.
    at_once = workers.threads + (grader.panel.settings.concurrency + 2 if grader.panel else 1)
    try:
        async with aclosing(source.jobs(workers)) as jobs:
            await for_each(jobs, grade, at_once)
        run.details["unmatched"] = matching.report()
    finally:
        for position, decision in conflicts.holds():
            result = from_subject(store.subject_at(run, position))
            result.decision = decision
            annotate(result)
            store.add_subjects(run, [to_subject(result)], position)
        _add_reviews(reviews, store, run, sorted(saved))
        run.details["problems"] = source.problems
        if source.problems:
            run.status = "incomplete"
        if grader.panel:
            run.details["usage"] = msgspec.to_builtins(grader.panel.client.usage)


def _add_reviews(reviews: Reviews, store: Store, run: Run, positions: list[int]) -> None:
    """After the last job, since any job of a case can bring evidence that unseats its review."""
    for index, review in reviews.in_force(map(from_subject, store.subjects(run))).items():
        result = from_subject(store.subject_at(run, positions[index]))
        result.review = review
        store.add_subjects(run, [to_subject(result)], positions[index])


async def _read(job: Job, source: JobSource, workers: Workers) -> list[Analysis]:
    try:
        return await workers.run(read_job, job)
    except InputError as error:
        source.note_problem(str(error))
        return []

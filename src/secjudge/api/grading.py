"""`grade` and `parse` from end to end: choose the source, run, write the files, submit."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, field

from secjudge.api.inputs import Inputs, open_server, source_of
from secjudge.core.errors import InputError
from secjudge.core.output import check_output, write_json_list
from secjudge.core.settings import Settings
from secjudge.core.tasks import OnProgress, no_progress
from secjudge.cve.expected import Expectations
from secjudge.cve.gate import GateSettings, gate_failures
from secjudge.cve.inputs.exploitiq.mlops.rows import rows_of
from secjudge.cve.inputs.exploitiq.mlops.submitter import Submission, Submitter
from secjudge.cve.inputs.job import read_job
from secjudge.cve.inputs.source import JobSource
from secjudge.cve.inputs.spool import open_spool
from secjudge.cve.model import Analysis, JobResult
from secjudge.cve.overview import Overview
from secjudge.cve.results import from_subject
from secjudge.cve.review.standing import Reviews, VexSettings
from secjudge.cve.run import JudgeChoice, grade_jobs, open_grader, uses_llm
from secjudge.cve.witness import Witness, WitnessInputs, open_witness
from secjudge.runs.executors import open_workers
from secjudge.runs.model import Run
from secjudge.runs.store import Store

__all__ = ["GradeOptions", "Graded", "Inputs", "WitnessInputs", "grade_run", "parse_run"]


class GradeOptions(Struct, kw_only=True):
    name: str | None = None
    stages: tuple[str, ...] = ()
    judge: JudgeChoice = "auto"
    concurrency: int | None = None
    cache: bool = True
    scheduler: str | None = None
    witness: WitnessInputs = field(default_factory=WitnessInputs)
    expected: Path | None = None
    gate: bool = False
    submit: bool = False
    output: Path | None = None
    output_format: Literal["local", "api"] = "local"
    report: Path | None = None


class Graded(NamedTuple):
    run: Run
    """Without its subjects, which stay in the store."""
    overview: Overview
    gate_failures: list[str]
    submission: Submission | None = None
    """None when rows were neither sent nor asked for."""


async def grade_run(
    inputs: Inputs, options: GradeOptions, settings: Settings, on_progress: OnProgress = no_progress
) -> Graded:
    """However it ends, what was graded is in the store and in `options.output`."""
    _check(inputs, options, settings)
    witness = open_witness(options.witness)
    gate = settings.section("gate", GateSettings)
    if options.gate and not set(gate.fail_on) - (set() if options.expected else {"expectation"}):
        raise InputError(
            "--gate has nothing to check",
            "Add a rule to [gate] fail_on or, for the rule 'expectation', give --expected.",
        )
    expectations = Expectations(options.expected) if options.expected else None
    from_server = inputs.mode == "api"
    makes_rows = from_server or options.submit or options.output_format == "api"

    async with (
        open_server(settings, from_server or options.submit) as server,
        Submitter(server if options.submit else None, settings.home) as submitter,
    ):
        source = source_of(inputs, server, options.gate)
        with Store(settings) as store:
            on_saved = submitter.add if from_server else _keep_for_later
            run = await _record(
                source, witness, options, settings, store, expectations, on_saved, on_progress
            )
            overview = Overview(map(from_subject, store.subjects(run)), settings)
            if not overview.rows:
                raise _nothing_read(source)
            if options.report:
                from secjudge.kinds import view_of
                from secjudge.report.formats import write_view

                write_view(options.report, view_of(store.with_subjects(run)))
            if makes_rows and not from_server:
                await submitter.add(map(from_subject, store.subjects(run)))
    near_misses = expectations.near_misses() if expectations else []
    if expectations and not expectations.matched_any:
        nearest = f": {near_misses[0]}" if near_misses else ""
        raise InputError(
            f"No case in {expectations.path} matches a graded job (the results were written)"
            + nearest,
            "Cases match on the CVE and on the repository and ref, image and tag, or RPM package.",
        )
    failures = gate_failures(overview, gate, near_misses) if options.gate else []
    return Graded(run, overview, failures, submitter.outcome if makes_rows else None)


async def parse_run(
    inputs: Inputs, output: Path, settings: Settings, on_analysis: Callable[[Analysis], None]
) -> list[str]:
    """Write every job's `Analysis`, and return what could not be read."""
    inputs.check()
    check_output(output, inputs.jobs_file, inputs.traces_file, kind="parsed")
    with open_spool() as parsed:
        async with (
            open_workers(None) as workers,
            open_server(settings, inputs.mode == "api") as server,
        ):
            source = source_of(inputs, server)
            async with aclosing(source.jobs(workers)) as jobs:
                async for job in jobs:
                    try:
                        parsed.add_analyses(job.position, await workers.run(read_job, job))
                    except InputError as error:
                        source.note_problem(str(error))
        if next(parsed.analyses(), None) is None:
            raise _nothing_read(source)
        write_json_list(output, parsed.analyses())
        for analysis in parsed.analyses():
            on_analysis(analysis)
    return source.problems


def _check(inputs: Inputs, options: GradeOptions, settings: Settings) -> None:
    """Refuse what can be refused before anything is fetched or any judge is paid."""
    inputs.check()
    if options.submit and options.judge == "auto" and not uses_llm(options.judge, settings):
        raise InputError(
            "No judge key or URL is set, and scores by the rules are submitted only on request",
            "Set NGC_API_KEY, JUDGE_API_KEY or JUDGE_BASE_URL for an LLM judge. Or add "
            "--no-submit, or --judge rules to submit its scores.",
        )
    read = (inputs.jobs_file, inputs.traces_file, options.expected)
    check_output(options.output, *read, kind="results")
    check_output(options.report, *read, kind="report")
    if options.report:
        from secjudge.report.formats import check_format

        check_format(options.report)
        if options.output and options.output.resolve() == options.report.resolve():
            raise InputError("--output and --report name the same file", "Give each its own.")


async def _record(
    source: JobSource,
    witness: Witness,
    options: GradeOptions,
    settings: Settings,
    store: Store,
    expectations: Expectations | None,
    on_saved: Callable[[list[JobResult]], Awaitable[None]],
    on_progress: OnProgress,
) -> Run:
    """Grade into a new run, and write its results file."""
    reviews = Reviews(settings.reviews)  # A damaged file is refused before any judge is paid.
    settings.section("vex", VexSettings)
    async with (
        open_grader(
            settings,
            store,
            judge=options.judge,
            stages=options.stages,
            concurrency=options.concurrency,
            cache=options.cache,
        ) as grader,
        open_workers(options.scheduler) as workers,
    ):
        with ExitStack() as afterwards, store.recording("cve", grader.judge, options.name) as run:
            afterwards.callback(_write_results, store, run, options)  # It needs the status.
            await grade_jobs(
                source,
                witness,
                grader,
                workers,
                store,
                run,
                reviews=reviews,
                annotate=expectations.annotate if expectations else lambda _: None,
                on_saved=on_saved,
                on_progress=on_progress,
            )
            if expectations:
                run.details["unmatched_expectations"] = expectations.unmatched()
    return run


async def _keep_for_later(results: list[JobResult]) -> None:
    """Files can yield a job again with more spans, and a submitted score stays for good."""


def _nothing_read(source: JobSource) -> InputError:
    return InputError(f"No job could be read: {next(iter(source.problems), 'there is none')}")


def _write_results(store: Store, run: Run, options: GradeOptions) -> None:
    """A run that graded nothing leaves an earlier results file alone."""
    if not (options.output and next(store.subjects(run), None)):
        return
    subjects = store.subjects(run)
    if options.output_format == "api":
        write_json_list(
            options.output, (row for each in subjects for row in rows_of(from_subject(each)))
        )
    else:
        mark = {} if run.status == "complete" else {"run_status": run.status}
        write_json_list(options.output, (each.details | mark for each in subjects))

"""The tools. Each docstring is what the assistant reads. None submits scores or takes a URL."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from secjudge import kinds
from secjudge.agent.project import Project
from secjudge.agent.runner import Options, run_suite
from secjudge.agent.suite import create_case, load_suite, paths_to_run
from secjudge.api import reviewing
from secjudge.api.comparing import comparison_of
from secjudge.api.grading import GradeOptions, WitnessInputs, grade_run
from secjudge.api.inputs import Inputs
from secjudge.bench import scoring
from secjudge.core.errors import InputError, ServiceError
from secjudge.core.files import inside
from secjudge.core.output import check_output
from secjudge.core.settings import Settings
from secjudge.cve.results import from_subject
from secjudge.report import formats
from secjudge.runs.model import Run
from secjudge.runs.store import Store


async def grade(
    jobs_file: str | None = None,
    traces_file: str | None = None,
    judge: Literal["auto", "llm", "rules"] = "auto",
    stages: list[str] | None = None,
    expected: str | None = None,
    cve: str | None = None,
    advisories: str | None = None,
    source: str | None = None,
    sbom: str | None = None,
    scan: str | None = None,
    purl: str | None = None,
    products: str | None = None,
) -> Any:
    """Grade a CVE-triage agent's logs or jobs, from files or folders in the project.

    Returns each verdict's decision (hold, unverifiable or supported), worst first, and what to
    fix first. `expected` is a file of expected verdicts, and `cve` names the CVE of a log whose
    task does not. Independent evidence settles more verdicts: `advisories` (OSV records), and for
    one product its `source`, `sbom`, `scan` (govulncheck's JSON) and `purl`, or for several a
    `products` file that lists those.
    """
    files = [_path(name) if name else None for name in (jobs_file, traces_file, expected)]
    inputs = Inputs(jobs_file=files[0], traces_file=files[1], cve=cve)
    witness = WitnessInputs(
        advisories=_path(advisories) if advisories else None,
        source=Path(source) if source else None,  # No link in it is followed, so it may have any.
        sbom=_path(sbom) if sbom else None,
        scan=_path(scan) if scan else None,
        purl=purl or None,
        products=_path(products) if products else None,
        within=Path(),
    )
    options = GradeOptions(
        judge=judge, stages=tuple(stages or ()), witness=witness, expected=files[2]
    )
    return _finished((await grade_run(inputs, options, Settings())).run.id)


async def list_runs(limit: int = 20) -> Any:
    """List the stored runs, newest first."""
    with Store(Settings()) as store:
        return [
            {"run": run.id, "kind": run.kind, "status": run.status, "judge": run.judge}
            | {"subjects": subjects, "passed": passed}
            for run, subjects, passed in store.runs()[: max(1, limit)]
        ]


async def summarise_run(run: str = "latest") -> Any:
    """Summarise a run of any kind. `run` is a run id, `latest` or a results file."""
    return kinds.view_of(_run(run)).summary()


async def show_job(
    job_id: str, run: str = "latest", cve_id: str | None = None, question: int | None = None
) -> Any:
    """Why a verdict is held: one job's decision, its findings and the tool output they quote.

    `job_id` may be the start of the id. With `question` (from 1), show instead that question's
    answer, scores and every tool call.
    """
    loaded = _run(run, "cve")
    if loaded.kind != "cve":
        raise InputError(f"{run} is a {loaded.kind} run", "Use summarise_run for it.")
    fitting = [each for each in loaded.subjects if each.id == job_id] or [
        each for each in loaded.subjects if each.id.startswith(job_id)
    ]
    results = [each for each in map(from_subject, fitting) if cve_id in (None, each.cve_id)]
    if len(results) != 1:
        raise InputError(
            f"{len(results)} jobs of run {loaded.id} fit '{job_id}'",
            "Give a job_id from summarise_run, and a cve_id if the job has several.",
        )
    result, analysis = results[0], results[0].analysis
    if question is not None and not 1 <= question <= len(analysis.questions):
        raise InputError(f"The job has {len(analysis.questions)} questions", "Count from 1.")
    findings = [each for each in result.findings if question in (None, each.question)]
    findings.sort(key=lambda each: (not each.undermines_verdict, each.stage != "justification"))
    shown = {"job_id": result.job_id, "cve_id": result.cve_id, "decision": result.decision}
    shown |= {"verdict": analysis.verdict, "findings": findings, "ungraded": result.ungraded}
    shown["scores"] = [
        {"metric": each.metric_name, "score": each.metric_score, "reason": each.metric_reasoning}
        for each in result.metrics
        if each.question == question
    ]
    if question:
        return shown | {"question": analysis.questions[question - 1]}
    cited = {each.span_id for each in findings if each.severity != "low"} - {None}
    return shown | {
        "summary": analysis.summary,
        "answers": [{"question": q.question, "answer": q.answer} for q in analysis.questions],
        "evidence": [call for call in analysis.all_calls if call.span_id in cited],
    }


async def review_queue(run: str = "latest") -> Any:
    """List the verdicts that would not be published, with their evidence and next steps.

    Recording a review is a person's act, so no tool does it. Give the person the `command`.
    """
    _path(run)
    queue = reviewing.queue(run, Settings())
    return {"run": queue.run.id, "status": queue.run.status, "waiting": queue.waiting}


async def compare_runs(baseline: str, candidate: str) -> Any:
    """Say whether a change is safe to merge. Each run is an id, `latest` or a results file."""
    for name in (baseline, candidate):
        _path(name)
    return comparison_of(baseline, candidate, Settings())[0]


async def score_benchmark(gold: str, predictions: str) -> Any:
    """Score a model's answers on the RE-Bench axes. Both files are JSON Lines in the project."""
    summary, _ = await scoring.score(_path(gold), _path(predictions), Settings())
    return _finished(summary.run_id)


async def list_agent_tests(path: str | None = None) -> Any:
    """List the agent tests in a file or folder (by default tests/), and any that are invalid."""
    suite = load_suite(Project(Settings()), [_path(path)] if path else [], confined=True)
    if path and not suite.entries:
        raise suite.problems[0]
    return {
        "tests": [
            {"name": case.name, "file": str(file), "tags": case.tags}
            for case, file in suite.entries
        ],
        "problems": [str(problem) for problem in suite.problems],
    }


async def create_agent_test(
    name: str,
    query: str,
    expected_tools: list[str] | None = None,
    forbidden_tools: list[str] | None = None,
    output_contains: list[str] | None = None,
    min_score: float = 70,
) -> Any:
    """Write a new agent test in tests/, or in tests/test-cases if that exists.

    It never replaces an existing one.
    """
    expected = {
        "tools": expected_tools,
        "forbidden_tools": forbidden_tools,
        "output": {"contains": output_contains},
    }
    case = {"name": name, "input": {"query": query}, "expected": expected}
    file = create_case(Project(Settings()), case | {"thresholds": {"min_score": min_score}})
    return {"file": str(file)}


async def run_agent_tests(
    path: str | None = None, test: str | None = None, replay: bool = False
) -> Any:
    """Run agent tests against the agent that the project configures, or from their cassettes.

    `notes` says which checks were skipped.
    """
    project = Project(Settings())
    paths = [_path(path)] if path else paths_to_run(Path())
    suite = load_suite(project, paths, names=[test] if test else [], confined=True)
    outcome = await run_suite(project, suite, Options(cassettes="replay" if replay else None))
    return _finished(outcome.run.id)


async def write_report(output: str, run: str = "latest", overwrite: bool = False) -> Any:
    """Write a run's report into the project: .html, .md, .xml (JUnit), .csv or .json."""
    path = _path(output)
    check_output(path, Path(run), kind="report")
    if path.exists() and not overwrite:
        raise InputError(f"{output} exists", "Name another file, or set overwrite.")
    formats.write_view(path, kinds.view_of(_run(run)))
    return {"file": str(path)}


READING = (list_runs, summarise_run, show_job, review_queue, compare_runs, list_agent_tests)
WRITING = (grade, score_benchmark, create_agent_test, run_agent_tests, write_report)


def _path(name: str) -> Path:
    """The path, if it and everything below it stay in the project once links are followed."""
    if "://" in name:
        raise InputError("No tool takes a URL", "Name a path inside the project.")
    path = inside(Path(name), Path())
    for below in path.rglob("*") if path.is_dir() else ():
        if below.is_symlink():
            inside(below, Path())
    return path


def _run(name: str, kind: str | None = None) -> Run:
    _path(name)
    return kinds.load_run(name, Settings(), kind)


def _finished(run_id: str) -> Any:
    """A run's summary. An incomplete run is a failure, lest it be read as a clean one."""
    run = _run(run_id)
    summary = msgspec.to_builtins(kinds.view_of(run).summary())
    if run.status != "complete":
        raise ServiceError(
            f"Run {run.id} is incomplete. {' '.join(summary['notes'])[:2000]}",
            "What finished is saved: see summarise_run.",
        )
    return summary

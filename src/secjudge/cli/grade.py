"""`secjudge grade`, `parse` and `demo`."""

import logging
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators

from secjudge.cli.process import prepare_for_calls, run_until_signal
from secjudge.cli.submit import show_submission

if TYPE_CHECKING:
    from secjudge.api.grading import GradeOptions, Inputs

log = logging.getLogger(__name__)

Positive = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]


@Parameter(name="*")
@dataclass(kw_only=True)
class InputFlags:
    mode: Literal["api", "local"] | None = None
    """Fetch jobs from the ML-OPS server, or read files. Naming a file implies local."""
    jobs_file: Path | None = None
    """An agent's logs, job records, VEX or 'parse' output: a file or a folder."""
    traces_file: Path | None = None
    """Spans: a file or a folder."""
    batch_type: Literal["INTEGRATION_TESTS", "CONFUSION_MATRIX"] = "INTEGRATION_TESTS"
    """The type of batch whose latest is fetched."""
    batch_id: str | None = None
    """Take this batch."""
    job_id: str | None = None
    """Take this job alone."""
    cve: str | None = None
    """The CVE of a transcript whose task names none, or several."""
    language: Literal["all", "go", "python", "c", "javascript", "java"] = "all"
    """Take the jobs in this language."""
    limit: Positive = None
    """Take at most this many jobs. In API mode the default is 10, except under --gate."""

    def inputs(self) -> "Inputs":
        from secjudge.api.grading import Inputs

        return Inputs(**{**asdict(self), "mode": self.mode or "local"})


@Parameter(name="*", group="Independent evidence")
@dataclass(kw_only=True)
class WitnessFlags:
    advisories: Path | None = None
    """OSV records, as JSON or YAML: a file or a folder."""
    source: Path | None = None
    """The product's git repository, or a folder that holds the analysed commit."""
    sbom: Path | None = None
    """The product's SBOM, as CycloneDX or SPDX JSON."""
    scan: Path | None = None
    """The output of 'govulncheck -format json' for the product."""
    purl: str | None = None
    """The product's package URL."""
    products: Path | None = None
    """For several products, a JSON list or table with each one's source, SBOM and scan."""


def grade(
    *,
    jobs: InputFlags | None = None,
    witness: WitnessFlags | None = None,
    name: str | None = None,
    stages: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    judge: Literal["auto", "llm", "rules"] = "auto",
    output: Path | None = None,
    output_format: Literal["local", "api"] = "local",
    report: Path | None = None,
    expected: Path | None = None,
    gate: bool = False,
    submit: Annotated[bool | None, Parameter(negative="--no-submit")] = None,
    concurrency: Positive = None,
    no_cache: bool = False,
    scheduler: str | None = None,
) -> int:
    """Decide which of an agent's CVE verdicts can be published, and score its work.

    Args:
        name: A name for the run. It works wherever a run id does.
        stages: Any of all, checklist, investigation, summary, justification, intel_score.
        judge: auto is llm when a judge key or URL is set, else rules.
        output: The results file (default test_results.json).
        output_format: One object per job, or the flat rows that the ML-OPS server takes.
        report: Also write a report: .html, .md, .xml, .csv or .json.
        expected: A list of expected verdicts to check against.
        gate: Exit 1 on a held or unverifiable verdict, a missed expectation or a failed stage.
        submit: Send the scores to the ML-OPS server. The default in API mode.
        concurrency: The most judge calls at once (default 16).
        no_cache: Ask the judge again even where an answer is stored.
        scheduler: The address of a Dask cluster to read and check on.
    """
    from secjudge.core.settings import Settings
    from secjudge.judge.settings import has_llm_judge

    if judge != "rules" and has_llm_judge(Settings()):
        prepare_for_calls()
    from secjudge.api.grading import GradeOptions, WitnessInputs

    inputs = (jobs or InputFlags()).inputs()
    options = GradeOptions(
        name=name,
        stages=tuple(stages or ()),
        judge=judge,
        concurrency=concurrency,
        cache=not no_cache,
        scheduler=scheduler,
        witness=WitnessInputs(**asdict(witness or WitnessFlags())),
        expected=expected,
        gate=gate,
        submit=inputs.mode == "api" if submit is None else submit,
        output=output or _default_output("test_results.json"),
        output_format=output_format,
        report=report,
    )
    return _grade_and_show(inputs, options)


def demo() -> int:
    """Grade, review and publish a few synthetic jobs. It needs no key and no network."""
    from secjudge.api.grading import GradeOptions, Inputs
    from secjudge.cli.review import show_demo
    from secjudge.cve.demo import DEMO_JOBS
    from secjudge.report.terminal import say

    say("These jobs are synthetic: the products, CVEs and tool results are made up.\n", "dim")
    results = _default_output("demo_results.json")
    options = GradeOptions(
        judge="rules", output=results, report=_default_output("demo_report.html")
    )
    code = _grade_and_show(Inputs(jobs_file=DEMO_JOBS), options)
    return code or show_demo(results, _default_output("demo_vex.json"))


def parse(*, source: InputFlags | None = None, output: Path | None = None) -> int:
    """Show and write what secjudge reads from jobs and traces. --jobs-file reads it back.

    Args:
        output: The file to write (default parsed_data_preview.json).
    """
    from secjudge.api.grading import parse_run
    from secjudge.core.settings import Settings
    from secjudge.cve.view.terminal import parsed_row, show_parsed
    from secjudge.report.terminal import say

    rows: list[tuple[str, ...]] = []
    output = output or _default_output("parsed_data_preview.json")
    inputs = (source or InputFlags()).inputs()
    problems = run_until_signal(
        parse_run(inputs, output, Settings(), lambda analysis: rows.append(parsed_row(analysis)))
    )
    show_parsed(rows)
    say(f"Wrote {output}.")
    _log_unread(problems)
    return 3 if problems else 0


def _grade_and_show(inputs: "Inputs", options: "GradeOptions") -> int:
    from secjudge.api.grading import grade_run
    from secjudge.cli.progress import progress_bar
    from secjudge.core.output import count_of
    from secjudge.core.settings import Settings

    with progress_bar("Grading") as on_progress:
        graded = run_until_signal(grade_run(inputs, options, Settings(), on_progress))
    from secjudge.cve.view.terminal import show_run
    from secjudge.report.terminal import say

    show_run(graded.run, graded.overview)
    written = " and ".join(str(path) for path in (options.output, options.report) if path)
    say(f"Run {graded.run.id}. Wrote {written}.")
    if graded.submission:
        show_submission(graded.submission, graded.run.id, graded.run.judge.kind == "rules")
    for cause, count in graded.overview.errors.most_common(3):
        log.error("%s ungraded: %s", count_of(count, "metric"), cause)
    _log_unread(graded.run.details["problems"])
    if graded.gate_failures:
        say(f"Gate failed: {', '.join(graded.gate_failures)}.", "bold red")
    if graded.run.status != "complete" or (graded.submission and graded.submission.failed):
        return 3
    if options.gate and not graded.gate_failures:
        say("Gate passed.", "bold green")
    return 1 if graded.gate_failures else 0


def _default_output(name: str) -> Path:
    """A pod's working folder is often read-only, and its task names no output."""
    from secjudge.core.errors import InputError
    from secjudge.core.settings import Settings

    if os.access(".", os.W_OK):
        return Path(name)
    if not (settings := Settings()).variable("SECJUDGE_HOME"):
        raise InputError(
            f"The working folder {settings.folder} is read-only",
            "Set SECJUDGE_HOME to a writable folder, for the state and the results.",
        )
    return settings.home / name


def _log_unread(problems: list[str]) -> None:
    if problems:
        log.error("Incomplete: some input could not be read (see the warnings above).")

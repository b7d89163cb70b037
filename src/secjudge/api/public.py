"""The functions that `import secjudge` offers. Settings come from where the command's do."""

from collections.abc import Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import msgspec

from secjudge import kinds
from secjudge.api.grading import GradeOptions, WitnessInputs, grade_run
from secjudge.api.inputs import Inputs
from secjudge.core.files import convert
from secjudge.core.output import check_output
from secjudge.core.settings import Settings
from secjudge.core.tasks import run_blocking
from secjudge.cve.run import JudgeChoice
from secjudge.runs.model import Run

File = str | PathLike[str]


async def grade_async(
    jobs_file: File | None = None,
    traces_file: File | None = None,
    *,
    judge: Literal["auto", "llm", "rules"] = "auto",
    name: str | None = None,
    cve: str | None = None,
    stages: Sequence[str] = ("all",),
    advisories: File | None = None,
    source: File | None = None,
    sbom: File | None = None,
    scan: File | None = None,
    purl: str | None = None,
    products: File | None = None,
    expected: File | None = None,
    concurrency: int | None = None,
    cache: bool = True,
    output: File | None = None,
) -> Run:
    """`grade`, for use in a running event loop."""
    options = GradeOptions(
        judge=convert(judge, JudgeChoice, "judge"),  # type: ignore[arg-type]
        name=name,
        stages=(stages,) if isinstance(stages, str) else tuple(stages),
        witness=WitnessInputs(
            advisories=_path(advisories),
            source=_path(source),
            sbom=_path(sbom),
            scan=_path(scan),
            purl=purl,
            products=_path(products),
        ),
        expected=_path(expected),
        concurrency=concurrency,
        cache=cache,
        output=_path(output),
    )
    inputs = Inputs(jobs_file=_path(jobs_file), traces_file=_path(traces_file), cve=cve)
    settings = Settings()
    graded = await grade_run(inputs, options, settings)
    return kinds.load_run(graded.run.id, settings)


def grade(
    jobs_file: File | None = None,
    traces_file: File | None = None,
    *,
    judge: Literal["auto", "llm", "rules"] = "auto",
    name: str | None = None,
    cve: str | None = None,
    stages: Sequence[str] = ("all",),
    advisories: File | None = None,
    source: File | None = None,
    sbom: File | None = None,
    scan: File | None = None,
    purl: str | None = None,
    products: File | None = None,
    expected: File | None = None,
    concurrency: int | None = None,
    cache: bool = True,
    output: File | None = None,
) -> Run:
    """Grade an agent's runs, as `secjudge grade --mode local` does. It submits nothing.

    Args:
        jobs_file: Transcripts, job records, VEX documents or `parse` output: a file or a folder.
        traces_file: Spans: a file or a folder.
        judge: `auto` is `llm` when a judge key or URL is set, else `rules`.
        name: A name for the run. It works wherever a run id does.
        cve: The CVE of a transcript whose task names none, or several.
        stages: Any of checklist, investigation, summary, justification and intel_score.
        advisories: OSV records, as JSON or YAML: a file or a folder.
        source: The product's git repository, or a folder that holds the analysed commit.
        sbom: The product's SBOM, as CycloneDX or SPDX JSON.
        scan: The output of 'govulncheck -format json' for the product.
        purl: The product's package URL.
        products: For several products, a JSON list or table with each one's source, SBOM and scan.
        expected: A list of expected verdicts to check against.
        concurrency: The most judge calls at once.
        cache: False asks the judge again even where an answer is stored.
        output: A results file to write as well.

    Returns:
        The stored run. Each subject's `details` is one job in the results format. A judge that
        fails raises nothing: the run's `status` is `incomplete` and the metrics are `ungraded`.

    Raises:
        InputError: A file or setting is wrong. The message names the cause and the fix.
    """
    return run_blocking(
        grade_async(
            jobs_file,
            traces_file,
            judge=judge,
            name=name,
            cve=cve,
            stages=stages,
            advisories=advisories,
            source=source,
            sbom=sbom,
            scan=scan,
            purl=purl,
            products=products,
            expected=expected,
            concurrency=concurrency,
            cache=cache,
            output=output,
        )
    )


def load_run(run: File = "latest") -> Run:
    """A run of any kind, by its id, as `latest`, or from its results file."""
    return kinds.load_run(run, Settings())


def compare(baseline: Run | File, candidate: Run | File) -> dict[str, Any]:
    """Compare two runs of one kind, as `secjudge compare` does.

    Returns:
        The comparison in the form of its JSON report. `outcome` is `passed`, `inconclusive`,
        `failed` or `incomplete`.
    """
    from secjudge.api.comparing import comparison_of  # It needs numpy, which `grade` does not.

    compared: dict[str, Any] = msgspec.to_builtins(
        comparison_of(baseline, candidate, Settings())[0]
    )
    return compared


def write_report(run: Run | File, output: File) -> None:
    """Write a report. The suffix picks the format: .html, .md, .xml, .csv or .json."""
    from secjudge.report import formats

    check_output(Path(output), None if isinstance(run, Run) else Path(run), kind="report")
    loaded = run if isinstance(run, Run) else kinds.named_run(run, Settings())
    formats.write_view(Path(output), kinds.view_of(loaded))


def review_queue(run: Run | File = "latest") -> list[dict[str, Any]]:
    """The verdicts that would not be published, most urgent first, as `secjudge review` shows.

    Returns:
        For each: `job_id`, `cve_id`, `product`, `verdict`, `decision` with its evidence, `review`,
        `stale` (a `review` that no longer holds, and `why`), `note`, `next_step` and `command`.
    """
    from secjudge.api import reviewing

    return [msgspec.to_builtins(each) for each in reviewing.queue(run, Settings()).waiting]


def review(
    run: Run | File = "latest",
    *,
    job: str,
    label: str,
    reason: str,
    reviewer: str,
    cve: str | None = None,
    expires: date | str | None = None,
) -> dict[str, Any]:
    """Record what a person decided about a job's case, as `secjudge review --job` does.

    Returns:
        The review as a result holds it: `label`, `reason`, `reviewer`, `date` and `expires`.
    """
    from secjudge.api import reviewing

    entry = reviewing.record(
        run,
        Settings(),
        job=job,
        cve=cve,
        label=label,
        reason=reason,
        reviewer=reviewer,
        expires=None if expires is None else str(expires),
    )
    return msgspec.structs.asdict(entry.review)


def write_vex(
    run: Run | File,
    output: File,
    *,
    author: str,
    format: Literal["openvex", "csaf", "cyclonedx"] = "openvex",
    products: File | None = None,
    purl: str | None = None,
) -> dict[str, Any]:
    """Publish a run and its reviews, as `secjudge vex` does, and return the document."""
    from secjudge.api.publishing import publish

    return publish(
        run,
        Path(output),
        Settings(),
        author=author,
        form=format,
        products=_path(products),
        purl=purl,
    ).written


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)

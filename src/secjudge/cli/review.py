"""`secjudge review` and `vex`."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from secjudge.api.publishing import Published
    from secjudge.api.reviewing import Queue
    from secjudge.cve.review.queue import Waiting


def review(
    run: str = "latest",
    /,
    *,
    job: str | None = None,
    cve: str | None = None,
    label: str | None = None,
    reason: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    reviewer: str | None = None,
    expires: str | None = None,
    sheet: Path | None = None,
    apply: Path | None = None,
) -> None:
    """Show the verdicts that would not be published, or record what a person decided.

    Args:
        run: A run id, latest, or a results file.
        job: Record a review of this job's case. The short id will do.
        cve: The CVE, when the job has several.
        label: What you found, such as code_not_reachable or vulnerable.
        reason: Why. It is kept in the reviews file, and is not published.
        reviewer: Your name.
        expires: The last day on which the review holds, such as 2027-03-31.
        sheet: Write the queue as CSV to fill in.
        apply: Record the reviews in a sheet that is filled in.
    """
    from secjudge.api import reviewing
    from secjudge.core.errors import InputError
    from secjudge.core.output import count_of
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import say

    needed = {"--job": job, "--label": label, "--reason": reason, "--reviewer": reviewer}
    by_flags = any(each is not None for each in (*needed.values(), cve, expires))
    if by_flags + bool(sheet) + bool(apply) > 1:
        raise InputError(
            "--sheet, --apply and the flags of one review do not go together",
            "Use one way at a time. A sheet has its own columns for the reviewer and the date.",
        )
    settings = Settings()
    kept = settings.reviews.name
    if sheet:
        loaded, rows = reviewing.write_sheet(run, sheet, settings)
        say(f"Wrote {sheet}, with {count_of(rows, 'verdict')}.")
        say("Fill in label, reason and reviewer where you can decide, then run:")
        # By then, the latest run may be another.
        named = loaded.id if run == "latest" else run
        say(f"  {shlex.join(['secjudge', 'review', named, '--apply', str(sheet)])}")
    elif apply:
        decided, new = reviewing.apply_sheet(run, apply, settings)
        known = f" {decided - new:,} more stood there already." if decided > new else ""
        say(f"Recorded {count_of(new, 'review')} in {kept}.{known}")
    elif not by_flags:
        show_queue(reviewing.queue(run, settings))
    elif job is None or label is None or reason is None or reviewer is None:
        missing = ", ".join(flag for flag, value in needed.items() if value is None)
        raise InputError(f"A review needs {missing} too", "To see the queue, give no flag.")
    else:
        entry = reviewing.record(
            run,
            settings,
            job=job,
            cve=cve,
            label=label,
            reason=reason,
            reviewer=reviewer,
            expires=expires,
        )
        say(f"Recorded {entry.cve_id} in {entry.product} as {entry.label}, in {kept}.")


def vex(
    run: str = "latest",
    /,
    *,
    author: str,
    output: Path,
    format: Literal["openvex", "csaf", "cyclonedx"] = "openvex",
    products: Path | None = None,
    purl: str | None = None,
) -> int:
    """Publish a run as VEX. What is neither proved nor reviewed is under investigation.

    Args:
        run: A run id, latest, or a results file.
        author: The person or organisation that publishes the document.
        output: The document to write, in JSON.
        format: OpenVEX 0.2, CSAF 2.0 or CycloneDX 1.6.
        products: A JSON list or a table that gives each product its purl.
        purl: The product's purl, for a run of one product. It is written as given.
    """
    from secjudge.api.publishing import publish
    from secjudge.core.settings import Settings

    published = publish(
        run, output, Settings(), author=author, form=format, products=products, purl=purl
    )
    show_published(published, output)
    return 0 if published.run.status == "complete" else 3


def show_demo(results: Path, output: Path) -> int:
    """The demo after its grading: review one verdict, and publish."""
    import tempfile

    from secjudge.api import reviewing
    from secjudge.api.publishing import publish
    from secjudge.core.settings import Settings
    from secjudge.cve.demo import DEMO_AUTHOR, DEMO_REVIEW
    from secjudge.report.terminal import say

    settings = Settings()
    flags = [word for name, value in DEMO_REVIEW.items() for word in (f"--{name}", value)]
    with tempfile.TemporaryDirectory() as folder:
        settings.reviews = Path(folder, "reviews.jsonl")  # It must not join real reviews.
        say("\nA person settles a held verdict. The demo does not keep this review:")
        say(f"  secjudge review {shlex.join(flags)}", "cyan")
        reviewing.record(results, settings, cve=None, expires=None, **DEMO_REVIEW)
        say("What is proved or reviewed is published. The rest is under investigation:")
        say(
            f"  secjudge vex {shlex.join(['--author', DEMO_AUTHOR, '--output', str(output)])}",
            "cyan",
        )
        show_published(publish(results, output, settings, author=DEMO_AUTHOR), output)
    return 0


def show_queue(queue: "Queue") -> None:
    from secjudge.core.output import count_of
    from secjudge.report.terminal import say

    total = count_of(len(queue.run.subjects), "verdict")
    if not queue.waiting:
        say(f"Nothing waits for a review: {total} of run {queue.run.id} can be published.")
        return
    say(f"{len(queue.waiting):,} of {total} in run {queue.run.id} would not be published.", "bold")
    for waiting in queue.waiting:
        heading, *lines = _lines_of(waiting)
        say("")
        say(heading, "bold")
        for line in lines:
            say(f"  {line}")


def show_published(published: "Published", output: Path) -> None:
    from secjudge.core.output import count_of
    from secjudge.report.terminal import say

    counts = Counter(each.status for each in published.statements)
    say(
        f"Wrote {output} from run {published.run.id}, "
        f"with {count_of(len(published.statements), 'statement')}: "
        f"{counts['not_affected']:,} not affected, {counts['affected']:,} affected, "
        f"{counts['under_investigation']:,} under investigation."
    )


def _lines_of(waiting: "Waiting") -> list[str]:
    """Users' text is kept to one line each, so that none can pass for the command below it."""
    from secjudge.core.output import shorten
    from secjudge.cve.labels import short_id
    from secjudge.cve.view import words

    decision, verdict = waiting.decision, waiting.verdict
    lines = [
        f"{short_id(waiting.job_id)}  {waiting.cve_id}  {waiting.product}",
        f"The agent says {words.claim(verdict.status)} ({verdict.label or 'no label'}).",
        f"{words.standing(decision).capitalize()}: {decision.reason}",
        waiting.note,
    ]
    for evidence in words.leading_evidence(decision):
        is_explained = evidence.shows in decision.reason or evidence.shows in lines
        lines += [words.cited(evidence), None if is_explained else evidence.shows]
    if last := waiting.review or (waiting.stale and waiting.stale.review):
        state = (
            f"Its review is stale, as {waiting.stale.why}" if waiting.stale else "It is left open"
        )
        lines.append(f"{state}. {last.reviewer} said {last.label} on {last.date}: {last.reason}")
    lines.append(f"Next: {waiting.next_step}")
    return [*(shorten(line, 1000) for line in lines if line), waiting.command]

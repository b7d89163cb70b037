"""The summaries of the bench commands."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from secjudge.bench.model import Axis, Interval, Item, Summary
from secjudge.core.output import count_of, shorten
from secjudge.report.terminal import console, plain, say, table, usage_line

_FALSE_CLAIMS, _CAUSES = 5, 3


def show_scores(summary: Summary, items: Sequence[Item]) -> None:
    composite, bootstrap = summary.composite, summary.bootstrap
    rows = table("Axis", ">Score", "95% interval", "Band", ">Weight", ">Items", "Method")
    for name, axis in summary.axes.items():
        rows.add_row(
            name,
            *_estimate(axis.score, axis.interval),
            axis.band or "",
            f"{composite.weights[name]:g}",
            f"{axis.items:,}",
            plain(axis.method),
        )
    rows.add_row(
        "composite",
        *_estimate(composite.score, composite.interval),
        "",
        f"{composite.weight_covered:g}",
        f"{len(items):,}",
        "partial" if composite.partial else "weighted sum",
        style="bold",
    )
    console().print(rows)
    for note in composite.notes:
        say(note, "yellow")
    say("\nSecondary figures", "bold")
    for name, axis in summary.axes.items():
        if details := _details(axis):
            say(f"  {name}: {details}")
    _show_false_claims(items)
    say("\nReadings of the rubric", "bold")
    for name, reading in summary.readings.items():
        say(f"  {name}: {reading}", "dim")
    versions = ", ".join(f"{name} {version}" for name, version in summary.tables.items())
    say(f"  Intervals: {bootstrap.resamples:,} resamples, seed {bootstrap.seed}.", "dim")
    say(f"  Tables: {versions}.\n", "dim")
    if summary.usage:
        say(f"Judge: {usage_line(summary.usage)}")
    show_causes("ungraded", Counter(item.reason for item in items if item.score is None))


def show_causes(outcome: str, causes: Counter[str]) -> None:
    for cause, count in causes.most_common(_CAUSES):
        say(f"{count_of(count, 'item')} {outcome}: {cause}", "red")
    if others := sum(count for _, count in causes.most_common()[_CAUSES:]):
        say(f"{count_of(others, 'item')} {outcome} for other causes.", "red")


def _estimate(score: float | None, interval: Interval | None) -> tuple[str, str]:
    return (
        "-" if score is None else f"{score:.3f}",
        f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else "",
    )


def _details(axis: Axis) -> str:
    parts = [f"{name} {value:.3f}" for name, value in axis.figures.items()]
    parts += [f"{name} {count:,}" for name, count in axis.counts.items()]
    return ", ".join(parts).replace("_", " ")


def _show_false_claims(items: Sequence[Item]) -> None:
    if not (total := sum(len(item.false_claims) for item in items)):
        return
    more = f" ({_FALSE_CLAIMS} of {total:,}; the results file has all)"
    say(f"\nFalse claims{more if total > _FALSE_CLAIMS else ''}", "bold")
    claims = ((item, claim) for item in items for claim in item.false_claims)
    for item, claim in islice(claims, _FALSE_CLAIMS):
        faults = ", ".join(claim.faults).replace("_", " ")
        say(f"  {shorten(item.id, 70)}: {claim.claim} ({faults})")

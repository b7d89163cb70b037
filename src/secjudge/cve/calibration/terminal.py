"""What `calibrate` measured."""

from collections.abc import Mapping

from secjudge.cve.calibration.agreement import Agreement
from secjudge.cve.calibration.decisions import Decisions
from secjudge.cve.calibration.planting import REPEATS, Planting, Tally
from secjudge.cve.labels import short_id
from secjudge.report.terminal import console, say, table
from secjudge.runs.model import JudgeInfo

_MOST_NAMED = 10


def show_decisions(truth: str, decisions: Decisions) -> None:
    say(f"Decisions against {truth}")
    titles = "Wrong verdicts released", "Right verdicts kept waiting"
    for title, errors in zip(titles, decisions, strict=True):
        low, high = errors.interval if errors.total else (0, 1)
        share = _share(len(errors.erred), errors.total)
        say(f"{title}: {share}, 95% interval {low:.0%} to {high:.0%}", "bold")
        for result in errors.erred[:_MOST_NAMED]:
            how = result.decision.basis or result.decision.cause or result.decision.status
            say(f"  {short_id(result.job_id)} {result.cve_id} {result.verdict.label} ({how})")
        if (more := len(errors.erred) - _MOST_NAMED) > 0:
            say(f"  and {more} more")
    say("")


def show_planting(judge: JudgeInfo, planting: Planting) -> None:
    say(f"Judge: {judge}")
    _show_tallies("Planted defect", "Caught", planting.defects, judge)
    _show_tallies("Harmless rewording", "False alarms", planting.rewordings, judge)
    unused = _share(planting.originals_failed, planting.originals)
    say(f"\nUnchanged items that failed, and so were not used: {unused}")
    if planting.mean_spread is not None:
        say(
            f"Repeat stability: {_share(planting.stable, planting.repeated)} scores stayed on "
            f"one side of the threshold in {REPEATS} uncached repeats; "
            f"mean spread {planting.mean_spread:.3f}"
        )


def _show_tallies(what: str, outcome: str, tallies: Mapping[str, Tally], judge: JudgeInfo) -> None:
    if not tallies:
        return
    # Exact findings catch some defects under any judge, so an LLM's own ratings are shown apart.
    apart = judge.kind == "llm"
    rows = table(what, ">Tried", f">{outcome}", *([">By the LLM alone"] if apart else []))
    for name, tally in tallies.items():
        rows.add_row(
            name,
            str(tally.tried),
            str(tally.failed),
            *([str(tally.failed_uncapped)] if apart else []),
        )
    say("")
    console().print(rows)
    tried = sum(tally.tried for tally in tallies.values())
    total = _share(sum(tally.failed for tally in tallies.values()), tried)
    alone = _share(sum(tally.failed_uncapped for tally in tallies.values()), tried)
    say(f"{outcome}: {total}" + (f"; by the LLM alone {alone}" if apart else ""), "bold")


def show_agreement(agreement: Agreement) -> None:
    counts = table("Labelled", ">Judge passed", ">Judge failed")
    for label in ("sound", "defective"):
        counts.add_row(
            label, *(str(agreement.counts[f"{label}_{side}"]) for side in ("passed", "failed"))
        )
    console().print(counts)
    figures = table("Figure", ">Value", ">95% interval")
    for name, (value, interval) in agreement.figures.items():
        bounds = f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else "too few jobs or errors"
        figures.add_row(
            name, "undefined" if value is None else f"{value:.3f}", "" if value is None else bounds
        )
    say("")
    console().print(figures)
    say(
        f"\nDefective is the positive class. Left out: {agreement.left_out} disputed or blank, "
        f"{agreement.unmatched} with no score in this run."
    )


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")

"""A graded run, and a parsed one, on one screen."""

import sys
from collections.abc import Sequence
from typing import Any

from rich.text import Text

from secjudge.core.output import count_of, shorten
from secjudge.cve.model import Analysis, Stage
from secjudge.cve.overview import Overview, Row, verdicts_agree
from secjudge.cve.scoring.rubric import STAGES
from secjudge.cve.view.run import claim, confusion_table
from secjudge.report.terminal import console, plain, say, table, usage_line
from secjudge.runs.model import Run

_MOST_HOLDS, _MOST_FIXES, _MOST_ROWS, _MOST_NAMED = 10, 3, 16, 5
_COLOURS = {"hold": "red", "unverifiable": "yellow", "supported": "green"}
_HEADINGS = dict(zip(STAGES, ("Checklist", "Agent", "Summary", "Label", "Intel"), strict=True))
_WIDE_ENOUGH_FOR_STAGES = 120
_OTHER_LINES = 16


def show_run(run: Run, overview: Overview) -> None:
    most_holds, most_rows = _room_for(overview)
    _show_holds(overview, most_holds)
    _show_fixes(overview)
    _show_rows(overview, most_rows)
    _show_expectations(overview, run.details.get("unmatched_expectations", []))
    for rows in list(overview.repeated_cases.values())[:_MOST_NAMED]:
        agree = verdicts_agree(rows)
        verdicts = ", ".join(f"{_short(row)} {row.verdict.label}" for row in rows[:_MOST_NAMED])
        headline = "Stable: the verdicts agree" if agree else "Unstable: the verdicts disagree"
        say(_cut(f"{headline} on {rows[0].cve_id} ({verdicts})"), "" if agree else "yellow")
    _show_judge(run, overview)


def _room_for(overview: Overview) -> tuple[int, int]:
    """How many holds and rows to show, so that the headline does not scroll off a low screen."""
    if not sys.stdout.isatty():
        return _MOST_HOLDS, _MOST_ROWS
    repeats = min(len(overview.repeated_cases), _MOST_NAMED)
    spare = max(6, console().height - _OTHER_LINES - repeats)
    rows = min(len(overview.rows), _MOST_ROWS)
    holds = min(len(overview.with_decision("hold")), _MOST_HOLDS, max(spare // 2, spare - rows))
    return holds, min(rows, spare - holds)


def _show_holds(overview: Overview, most: int) -> None:
    held, unverifiable = overview.with_decision("hold"), overview.with_decision("unverifiable")
    supported = len(overview.rows) - len(held) - len(unverifiable)
    say(
        f"Hold {len(held)} of {count_of(len(overview.rows), 'verdict')} "
        f"({supported} supported, {len(unverifiable)} unverifiable)",
        "bold red" if held else "bold",
    )
    for row in held[:most]:
        _line(f"  {_short(row)} {row.cve_id} {claim(row.verdict.status)}: {row.decision.reason}")
    _more(len(held) - most)


def _show_fixes(overview: Overview) -> None:
    if overview.fixes:
        say("Fix first", "bold")
    for fix in overview.fixes[:_MOST_FIXES]:
        counts = (
            f"{count_of(fix.findings, 'finding')}, undermining {count_of(fix.verdicts, 'verdict')}"
        )
        _line(f"  {fix.kind}{f' ({fix.where})' if fix.where else ''}: {counts}")


def _show_rows(overview: Overview, most: int) -> None:
    screen = console()
    stages = STAGES if screen.width >= _WIDE_ENOUGH_FOR_STAGES else ()
    headings = (f">{_HEADINGS[stage]}" for stage in stages)
    rows = table("Job", "CVE", "Verdict", "Decision", ">Overall", *headings)
    rows.columns[2].overflow = "ellipsis"
    for row in overview.worst_first[:most]:
        rows.add_row(
            plain(_short(row)),
            plain(shorten(row.cve_id, 20)),
            plain(shorten(row.verdict.label or "none", 31)),
            plain(row.decision.status, _COLOURS[row.decision.status]),
            plain("ungraded", "yellow")
            if row.errors
            else _score(row.overall_score, bool(row.failed_stages)),
            *(_stage_score(row, stage) for stage in stages),
        )
    screen.print()
    screen.print(rows)
    _more(len(overview.rows) - most)
    say("! a metric failed its threshold   - not graded", "dim")


def _show_expectations(overview: Overview, unmatched: Sequence[str]) -> None:
    if (matrix := overview.confusion) is None:
        return
    matched = [row for row in overview.rows if row.expected]
    say(f"\nExpected verdicts: {len(matched) - len(overview.missed)} of {len(matched)} met", "bold")
    counts = confusion_table(matrix)
    shown = table(*counts.columns)
    for cells in counts.rows:
        shown.add_row(*cells)
    console().print(shown)
    say(counts.note)
    for title, rows in overview.unmet.items():
        _named(title, [f"{_short(row)} {row.cve_id}" for row in rows])
    _named("Expectations with no job", unmatched)


def _show_judge(run: Run, overview: Overview) -> None:
    usage: dict[str, Any] | None = run.details.get("usage")
    say(f"Judge: {run.judge}." + (f" {usage_line(usage)}." if usage else ""))
    notes = (
        (overview.skipped, "metric", "skipped for lack of input"),
        (overview.splits, "score", "with the panel split across the threshold"),
        (overview.truncated, "score", "judged on truncated text"),
        (overview.dropped_quotes, "quote", "by the judge dropped as not in the evidence"),
    )
    if remarks := [f"{count_of(count, noun)} {what}" for count, noun, what in notes if count]:
        say(f"{'; '.join(remarks)}.")


def parsed_row(analysis: Analysis) -> tuple[str, ...]:
    calls = (
        str(len(each.tool_calls)) if each.calls_recorded else "-" for each in analysis.questions
    )
    return (
        shorten(analysis.job_id, 40),
        analysis.cve_id,
        analysis.verdict.label or "none",
        analysis.trace_generation or "no spans",
        " ".join(calls),
    )


def show_parsed(rows: Sequence[tuple[str, ...]]) -> None:
    shown = table("Job", "CVE", "Label", "Trace", "Calls by question")
    for row in rows[: _MOST_ROWS * 2]:
        shown.add_row(*map(plain, row))
    console().print(shown)
    _more(len(rows) - _MOST_ROWS * 2)


def _short(row: Row) -> str:
    return shorten(row.short_id, 16)


def _score(score: float | None, failed: bool) -> Text:
    if score is None:
        return plain("- ", "dim")
    return plain(f"{score:.2f}!", "red") if failed else plain(f"{score:.2f} ")


def _stage_score(row: Row, stage: Stage) -> Text:
    return _score(row.stage_scores.get(stage), stage in row.failed_stages)


def _line(text: str) -> None:
    say("  " + _cut(text))


def _cut(text: str) -> str:
    """Cut to the screen, but whole in a log."""
    return shorten(text, console().width - 2 if sys.stdout.isatty() else 400)


def _named(title: str, names: Sequence[str]) -> None:
    most = _MOST_ROWS
    if names:
        rest = f", and {len(names) - most} more" if len(names) > most else ""
        shown = ", ".join(shorten(name, 200) for name in names[:most])
        say(f"{title} ({len(names)}): {shown}{rest}")


def _more(hidden: int) -> None:
    if hidden > 0:
        say(f"  … and {hidden:,} more in the results file", "dim")

"""A graded run, and a parsed one, on one screen."""

import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from secjudge.core.output import count_of, shorten
from secjudge.cve.model import Analysis
from secjudge.cve.overview import Overview, Row, verdicts_agree
from secjudge.cve.view import words
from secjudge.cve.view.tables import confusion_table
from secjudge.report.terminal import console, plain, say, table, usage_line
from secjudge.runs.model import Run


class Room(NamedTuple):
    """The most that each part of the summary shows."""

    published: int
    waiting: int
    quotes: int
    fixes: int
    scores: int
    repeats: int


# A log gets the first. A screen gets the first that keeps the headline in sight.
_ROOMS = (
    Room(5, 10, 1, 3, 16, 5),
    Room(5, 10, 1, 3, 0, 3),
    Room(3, 6, 1, 3, 0, 1),
    Room(3, 5, 0, 3, 0, 1),
    Room(2, 4, 0, 2, 0, 1),
    Room(2, 3, 0, 2, 0, 0),
    Room(1, 2, 0, 1, 0, 0),
    Room(0, 1, 0, 1, 0, 0),
)
_CLOSING_LINES = 6
_MOST_ROWS, _MOST_NAMED = 16, 5
_COLOURS = {"hold": "red", "unverifiable": "yellow", "supported": "green"}


def show_run(run: Run, overview: Overview) -> None:
    screen = console()
    for room in _ROOMS:
        summary = Group(
            *_verdicts(run, overview, room),
            *_fixes(overview, room),
            *_scores(overview, room),
            *_repeats(overview, room),
        )
        if (
            not sys.stdout.isatty()
            or len(screen.render_lines(summary)) + _CLOSING_LINES <= screen.height
        ):
            break
    screen.print(summary, crop=False)
    _show_expectations(overview, run.details.get("unmatched_expectations", []))
    say("")
    _show_judge(run, overview)


def _verdicts(run: Run, overview: Overview, room: Room) -> Iterator[Text]:
    published, waiting = overview.published, overview.waiting
    yield _line(0, words.headline(overview), "bold")
    if published:
        yield _line(0, "")
        yield _line(0, f"Can be published: {words.tally_text(published)}", "bold green")
        for row in published[: room.published]:
            yield _verdict(row)
            if room.quotes:
                yield _line(6, words.grounds(row))
        yield _command(
            len(published) - room.published if room.published else 0,
            "Publish",
            words.publish_command(run.id),
        )
    if waiting:
        yield _line(0, "")
        yield _line(0, f"Cannot be published yet: {words.tally_text(waiting)}", "bold red")
        for row in waiting[: room.waiting]:
            yield _verdict(row)
            yield _line(6, words.grounds(row))
            yield from _against(row, room)
            if step := words.next_step(row):
                yield _line(6, f"Next: {step}")
        yield _command(len(waiting) - room.waiting, "Review", f"secjudge review {run.id}")


def _verdict(row: Row) -> Text:
    said, settled = row.verdict.label or "no label", words.established(row)
    colour = "green" if row.published else "red" if row.decision.status == "hold" else "yellow"
    line = Text.assemble(
        plain(f"  {_short(row)} {shorten(row.cve_id, 20)} "),
        plain(words.row_standing(row), colour),
        plain(f" as {shorten(settled, 40)}" if settled and settled != said else ""),
        plain(f": says {words.claim(row.verdict.status)}"),
        plain(f" ({shorten(said, 40)})" if said != "uncertain" else "", "dim"),
    )
    product = plain(f" in {words.product(row)}" if row.component else "", "dim")
    return line + product if line.cell_len + product.cell_len <= console().width else line


def _against(row: Row, room: Room) -> Iterator[Text]:
    """A raw tool result, such as `[false, []]`, says nothing that the reason has not said."""
    legible = [
        each
        for each in row.decision.evidence
        if each.side == "against"
        and (each.origin != "trace" or (each.line and "\\" not in each.quote))
    ]
    for each in legible[: room.quotes]:
        where = words.place(each) or words.ORIGINS[each.origin]
        yield _line(6, f"Against ({where}): {shorten(each.quote, 100)}", "dim")


def _command(hidden: int, action: str, command: str) -> Text:
    return Text.assemble(
        plain(f"  … and {hidden:,} more.\n" if hidden > 0 else "", "dim"),
        plain(f"  {action}: "),
        plain(command, "cyan"),
    )


def _fixes(overview: Overview, room: Room) -> Iterator[Text]:
    if overview.fixes:
        yield _line(0, "")
        yield _line(0, "Fix first", "bold")
    for rank, fix in enumerate(overview.fixes[: room.fixes], 1):
        yield _line(2, f"{rank}. {words.cost(fix)}. {words.problem(fix)}")
        yield _line(5, words.remedy(fix) or fix.example, "dim")


def _scores(overview: Overview, room: Room) -> Iterator[RenderableType]:
    stages = [
        stage
        for stage in words.STAGES
        if any(row.stage_scores.get(stage) is not None for row in overview.rows)
    ]
    if not (stages and room.scores):
        return
    rows = table(
        "Job", "CVE", "Decision", ">Overall", *(f">{words.STAGES[stage]}" for stage in stages)
    )
    for row in overview.worst_first[: room.scores]:
        rows.add_row(
            plain(_short(row)),
            plain(shorten(row.cve_id, 20)),
            plain(words.row_standing(row), _COLOURS[row.decision.status]),
            plain("ungraded", "yellow")
            if row.errors
            else _score(row.overall_score, bool(row.failed_stages)),
            *(_score(row.stage_scores.get(stage), stage in row.failed_stages) for stage in stages),
        )
    yield _line(0, "")
    yield rows
    if (hidden := len(overview.rows) - room.scores) > 0:
        yield _line(2, f"… and {hidden:,} more in the results file", "dim")
    yield _line(0, "! a metric failed its threshold; - not graded", "dim")


def _repeats(overview: Overview, room: Room) -> Iterator[Text]:
    cases = list(overview.repeated_cases.values()) if room.repeats else []
    if cases:
        yield _line(0, "")
    for rows in cases[: room.repeats]:
        agree = verdicts_agree(rows)
        verdicts = ", ".join(f"{_short(row)} {row.verdict.label}" for row in rows[:_MOST_NAMED])
        headline = "Stable: the verdicts agree" if agree else "Unstable: the verdicts disagree"
        yield _line(0, f"{headline} on {rows[0].cve_id} ({verdicts})", "" if agree else "yellow")
    if hidden := cases[room.repeats :]:
        unstable = sum(not verdicts_agree(rows) for rows in hidden)
        more = count_of(len(hidden), "more repeated case")
        yield _line(2, f"… and {more}, {unstable:,} unstable", "dim")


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
    if (hidden := len(rows) - _MOST_ROWS * 2) > 0:
        say(f"  … and {hidden:,} more in the file", "dim")


def _short(row: Row) -> str:
    return shorten(row.short_id, 24)


def _score(score: float | None, failed: bool) -> Text:
    if score is None:
        return plain("- ", "dim")
    return plain(f"{score:.2f}!", "red") if failed else plain(f"{score:.2f} ")


def _line(indent: int, text: str, style: str = "") -> Text:
    """Wrapped onto two lines of a screen, but one line in a log."""
    margin, text = " " * indent, shorten(plain(text).plain, 400)
    lines = [text]
    if sys.stdout.isatty():
        width = max(20, console().width - indent)
        lines = textwrap.wrap(text, width, max_lines=2, placeholder=" …", break_on_hyphens=False)
    line = plain("\n".join(margin + each for each in lines), style)
    line.no_wrap, line.overflow = True, "ignore"
    return line


def _named(title: str, names: Sequence[str]) -> None:
    most = _MOST_ROWS
    if names:
        rest = f", and {len(names) - most} more" if len(names) > most else ""
        shown = ", ".join(shorten(name, 200) for name in names[:most])
        say(f"{title} ({len(names)}): {shown}{rest}")

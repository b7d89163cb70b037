"""Agent tests, monitor cycles and fleets on the terminal."""

from collections import Counter

from rich.text import Text

from secjudge.agent.fleet import Cycle, Fleet
from secjudge.agent.results import AgentResult, skipped_notes
from secjudge.core.output import count_of
from secjudge.report.terminal import console, plain, say, table, usage_line
from secjudge.runs.model import Run

_STYLES = {"PASSED": "green", "FAILED": "red", "REGRESSION": "red", "-": "red", "+": "green"}


def show_results(results: list[AgentResult], run: Run, against_baselines: bool = False) -> None:
    labels = [_label(result, against_baselines) for result in results]
    width = max(map(len, labels))
    lines = []
    for label, result in zip(labels, results, strict=True):
        score = "-" if result.score is None else f"{result.score:.1f}"
        head = plain(label.ljust(width), _STYLES.get(label, "yellow"))
        lines += [Text.assemble(head, plain(f" {score:>5}  {_one_line(result.name)}"))]
        lines += _details(result)
    console().print(Text("\n").join(lines), soft_wrap=True)
    counts = ", ".join(f"{count} {label.lower()}" for label, count in Counter(labels).items())
    say(f"\n{count_of(len(results), 'test')}: {counts}. Judge: {run.judge}. Run {run.id}.")
    for note in skipped_notes(results):
        say(note, "dim")
    if usage := run.details.get("usage"):
        say(f"Judge: {usage_line(usage)}.", "dim")


def show_cycle(cycle: Cycle, alerts: list[str]) -> None:
    counts = {
        "regressed": cycle.regressions,
        "changed tools": cycle.tools_changed,
        "changed output": cycle.output_changed,
        "could not be checked": cycle.errors,
    }
    rest = "".join(f", {count} {what}" for what, count in counts.items() if count)
    say(
        f"{cycle.timestamp} cycle {cycle.cycle}: {cycle.passed} of {cycle.total_tests} passed{rest}"
    )
    for alert in alerts:
        say(f"  {_one_line(alert)}", "yellow")


def show_fleet(fleet: Fleet) -> None:
    say(
        f"{count_of(fleet.instance_count, 'instance')}, {count_of(fleet.fleet_cycles, 'cycle')}, "
        f"pass rate {_rate(fleet.fleet_pass_rate)}, cost ${fleet.fleet_cost:.4f}, "
        f"{count_of(fleet.fleet_regressions, 'regression')}, "
        f"{count_of(fleet.skipped_lines, 'bad line')} skipped."
    )
    for each in fleet.anomalies:
        say(
            f"Anomaly: {each.instance} passes {_rate(each.pass_rate)}, {each.sigma_distance:g} "
            f"deviations {each.direction} the others' {_rate(each.fleet_mean)}.",
            "yellow",
        )
    for wide in fleet.fleet_wide_failures:
        where = ", ".join(wide.affected_instances)
        say(f"Fleet-wide failure: {_one_line(wide.test_name)} on {where}.", "red")
    rows = table(
        "Instance", ">Cycles", ">Pass rate", ">Regressions", ">Errors", ">Cost", "Last seen"
    )
    for one in fleet.instances:
        counts = one.cycles, _rate(one.pass_rate), one.regressions, one.errors
        rows.add_row(*map(plain, (one.instance, *counts, f"${one.cost:.4f}", one.last_seen or "")))
    console().print(rows)


def _label(result: AgentResult, against_baselines: bool) -> str:
    if result.error:
        return "ERROR"
    if against_baselines:
        return (result.status or "no baseline").upper()
    return "PASSED" if result.passed else "FAILED"


def _details(result: AgentResult) -> list[Text]:
    notes = [result.error] if result.error else []
    for check in result.failures:
        notes.append(f"{check.name}{f', turn {check.turn}' if check.turn else ''}: {check.reason}")
    if repeats := result.repeats:
        low, high = repeats.pass_rate_interval
        notes.append(
            f"{repeats.pass_rate:.0%} of {repeats.runs} runs passed ({low:.0%} to {high:.0%})."
        )
    lines = [plain(f"    {_one_line(note)}") for note in notes]
    if (change := result.change) and result.status != "passed":
        if change.score_delta:
            lines.append(plain(f"    The score moved by {change.score_delta:+g}."))
        for title, diff in (
            ("Tools", change.tool_diff),
            (f"Output, {change.output_similarity:.0%} alike", change.output_diff),
        ):
            lines += [plain(f"    {title} (- baseline, + now):")] if diff else []
            lines += [plain(f"      {line}", _STYLES.get(line[0], "")) for line in diff]
    return lines


def _one_line(text: str) -> str:
    return text.replace("\n", "\\n")


def _rate(rate: float | None) -> str:
    return "no data" if rate is None else f"{rate:.1%}"

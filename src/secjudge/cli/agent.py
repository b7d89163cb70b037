"""`secjudge agent`."""

import logging
import sys
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import App, Parameter, validators

from secjudge.cli.process import prepare_for_calls, run_until_signal
from secjudge.core.errors import InputError

if TYPE_CHECKING:
    from secjudge.agent.project import Project
    from secjudge.agent.runner import Options, Outcome
    from secjudge.agent.suite import Suite

log = logging.getLogger(__name__)

T = TypeVar("T")
Paths = Annotated[Path, Parameter(name="PATH", help="Test files or folders. By default, tests/.")]
Json = Annotated[bool, Parameter(help="Print JSON instead of text.")]
FailOn = Annotated[
    tuple[str, ...],
    Parameter(
        consume_multiple=True,
        show_default=False,
        help="Also fail on TOOLS_CHANGED or OUTPUT_CHANGED. A REGRESSION always fails.",
    ),
]

app = App(name="agent", help="Regression-test a live agent.")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Common:
    endpoint: str | None = None
    """The agent's URL. It replaces the endpoint of every test."""
    test: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """Only the test with this name. Repeatable."""
    tag: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """Only tests with this tag. Repeatable."""
    concurrency: int | None = None
    """Tests at a time. By default, 16."""
    no_judge: bool = False
    """Do not use the LLM judge, even if one is set."""
    statistical: int | None = None
    """Run each test this many times, and judge its pass rate."""
    budget: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None
    """Start no more tests once the agent has cost this many dollars."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Once(Common):
    record: bool = False
    """Save the agent's replies as cassettes."""
    replay: bool = False
    """Use the cassettes, and no network."""
    output: Path | None = None
    """Write the results to this JSON file."""
    report: Path | None = None
    """Write a report; the suffix picks HTML, Markdown, JUnit XML, CSV or JSON."""
    json: Json = False


_COMMON, _ONCE = Common(), Once()


@app.command(sort_key=0)
def validate(*paths: Paths) -> int:
    """Check test files without calling the agent."""
    from secjudge.core.output import count_of
    from secjudge.report.terminal import say

    _, suite = _load(paths, _COMMON)
    for case, file in suite.entries:
        say(f"Valid: {case.name} ({file})")
    _log_errors(suite.problems)
    say(f"{count_of(len(suite.entries), 'valid test')}, {count_of(len(suite.problems), 'error')}.")
    return 2 if suite.problems else 0


@app.command(sort_key=1)
def run(*paths: Paths, flags: Once = _ONCE) -> int:
    """Run the tests against the agent."""
    prepare_for_calls()
    from secjudge.agent.runner import run_suite
    from secjudge.agent.suite import paths_to_run

    project, suite = _load(paths or paths_to_run(Path()), flags)
    outcome = _once(flags, suite, lambda options: run_suite(project, suite, options))
    _show(outcome, flags)
    return outcome.exit_code()


@app.command(sort_key=2)
def snapshot(
    *paths: Paths, variant: str | None = None, notes: str | None = None, flags: Once = _ONCE
) -> int:
    """Save each test that passes as its baseline.

    Parameters
    ----------
    variant
        Save under this name, as one more behaviour that is accepted.
    notes
        A remark to keep with the baselines.
    """
    from secjudge.agent.runner import snapshot_suite
    from secjudge.core.output import count_of

    project, suite = _load(paths, flags)
    outcome, saved = _once(
        flags, suite, lambda options: snapshot_suite(project, suite, options, variant, notes)
    )
    _show(outcome, flags)
    log.info("Saved %s in %s.", count_of(len(saved), "baseline"), project.home / "golden")
    return outcome.exit_code()


@app.command(sort_key=3)
def check(*paths: Paths, fail_on: FailOn = (), strict: bool = False, flags: Once = _ONCE) -> int:
    """Run the tests and compare them with their baselines.

    Parameters
    ----------
    strict
        Fail on every change.
    """
    from secjudge.agent.project import CHANGES, statuses
    from secjudge.agent.runner import check_suite

    project, suite = _load(paths, flags)
    failing = statuses(CHANGES if strict else fail_on or project.config.ci.fail_on)
    warning = statuses(project.config.ci.warn_on) - failing - {"regression"}
    outcome = _once(
        flags, suite, lambda options: check_suite(project, suite, options._replace(fail_on=failing))
    )
    _show(outcome, flags, against_baselines=True)
    for status in sorted(warning.intersection(each.status for each in outcome.results)):
        log.warning("Some tests are %s. If that is meant, take a new snapshot.", status.upper())
    return outcome.exit_code()


@app.command(sort_key=4)
def monitor(
    *paths: Paths,
    interval: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    cycles: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    history: Path | None = None,
    fail_on: FailOn = (),
    flags: Common = _COMMON,
) -> int:
    """Check again and again; log and report the failures that last.

    Parameters
    ----------
    interval
        Seconds between cycles. By default, 300.
    cycles
        Stop after this many. By default, never.
    history
        Append one JSON line for each cycle to this file.
    """
    from secjudge.agent.monitor import Monitor
    from secjudge.agent.project import statuses
    from secjudge.agent.runner import Options
    from secjudge.agent.view.terminal import show_cycle
    from secjudge.core.output import check_output

    project, suite = _load(paths, flags)
    check_output(history, *(entry.file for entry in suite.entries), kind="history")
    rules = project.config.monitor
    failing = statuses(fail_on or rules.fail_on or project.config.ci.fail_on)
    options = Options(not flags.no_judge, None, flags.statistical, flags.budget, fail_on=failing)
    seconds = rules.interval if interval is None else interval
    watcher = Monitor(project, suite, history)
    return run_until_signal(watcher.watch(options, cycles, seconds, show_cycle))


@app.command(sort_key=5)
def regress(incidents: Path | None = None, *, require_new: bool = False) -> int:
    """Turn incidents into tests, under tests/regressions.

    Parameters
    ----------
    incidents
        The incident log. By default, the monitor's.
    require_new
        Exit 1 if no test was written.
    """
    from secjudge.agent.incidents import write_regressions
    from secjudge.agent.project import Project
    from secjudge.core.output import count_of
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import say

    written, known, skipped = write_regressions(Project(Settings()), incidents)
    for file in written:
        say(f"Wrote {file}")
    say(
        f"{count_of(len(written), 'new test')}, {count_of(known, 'incident')} covered already, "
        f"{count_of(skipped, 'bad line')} skipped."
    )
    return int(require_new and not written)


@app.command(sort_key=6)
def fleet(
    *,
    history: Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)] = (),
    dir: Annotated[tuple[Path, ...], Parameter(show_default=False)] = (),
    require_clean: bool = False,
    json: Json = False,
) -> int:
    """Roll up the history logs of several monitors.

    Parameters
    ----------
    history
        History files or globs; each file is one instance.
    dir
        A folder of .jsonl history files.
    require_clean
        Exit 1 on a regression, an outage, an anomaly, a fleet-wide failure or a lack of data.
    """
    from secjudge.agent.fleet import history_files, roll_up
    from secjudge.agent.view.terminal import show_fleet

    summary = roll_up(history_files(history, dir))
    if json:
        _print_json(summary)
    else:
        show_fleet(summary)
    return int(require_clean and not summary.clean)


def _load(paths: Iterable[Path], flags: Common) -> tuple["Project", "Suite"]:
    from secjudge.agent.project import Project
    from secjudge.agent.suite import load_suite
    from secjudge.core.settings import Settings

    project = Project(Settings(), endpoint=flags.endpoint, concurrency=flags.concurrency)
    return project, load_suite(project, list(paths), names=flags.test, tags=flags.tag)


def _once(flags: Once, suite: "Suite", work: Callable[["Options"], Coroutine[Any, Any, T]]) -> T:
    from secjudge.agent.runner import Options
    from secjudge.cli.progress import progress_bar
    from secjudge.core.output import check_output

    if flags.record and flags.replay:
        raise InputError("--record and --replay exclude each other", "Pass one of them.")
    check_output(flags.output, *(entry.file for entry in suite.entries), kind="agent results")
    if flags.report:
        from secjudge.report.formats import check_format

        check_format(flags.report)
        check_output(flags.report, flags.output, kind="report")
    with progress_bar("Testing") as on_progress:
        options = Options(
            not flags.no_judge,
            "record" if flags.record else "replay" if flags.replay else None,
            flags.statistical,
            flags.budget,
            on_progress,
        )
        return run_until_signal(work(options))


def _show(outcome: "Outcome", flags: Once, against_baselines: bool = False) -> None:
    from secjudge.agent.view.terminal import show_results
    from secjudge.core.output import write_json_list

    if flags.output:
        write_json_list(flags.output, outcome.results)
    if flags.report:
        from secjudge.kinds import view_of
        from secjudge.report.formats import write_view

        write_view(flags.report, view_of(outcome.run))
    if flags.json:
        _print_json(outcome.results)
    else:
        show_results(outcome.results, outcome.run, against_baselines)
    _log_errors([*outcome.problems, *outcome.errors])


def _print_json(value: object) -> None:
    from secjudge.core.output import to_json

    sys.stdout.buffer.write(to_json(value).encode() + b"\n")  # UTF-8, whatever the locale.
    sys.stdout.buffer.flush()


def _log_errors(errors: Iterable[Exception]) -> None:
    for message in dict.fromkeys(map(str, errors)):
        log.error("%s", message)

"""`compare`, `trend` and `bench table`: from the names of runs to what they show together."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike

from secjudge.bench.table import ModelTable, refuse_too_many, table_of
from secjudge.core.errors import InputError, ServiceError
from secjudge.core.settings import Settings
from secjudge.cve.comparison import VerdictComparison, compare_verdicts
from secjudge.cve.review.standing import Reviews
from secjudge.cve.trend import Trend, trend_of
from secjudge.cve.view.comparison import VerdictComparisonView
from secjudge.kinds import kind_named, named_run
from secjudge.report.comparison.view import ComparisonView
from secjudge.runs.comparison import Comparison, compare_runs
from secjudge.runs.model import Run, Subject
from secjudge.runs.store import Store

Named = Run | str | PathLike[str]

_RUNS_IN_TREND = 20


def comparison_of(baseline: Named, candidate: Named, settings: Settings) -> tuple[Comparison, Run]:
    """The comparison and the candidate. `latest` means the latest of the other run's kind."""

    def loaded(run: Named, kind: str | None = None) -> Run:
        if run == "latest":
            _refuse_unfinished(kind, settings)
        return run if isinstance(run, Run) else named_run(run, settings, kind)

    if baseline == "latest":
        after = loaded(candidate)
        before = loaded(baseline, after.kind)
    else:
        before = loaded(baseline)
        after = loaded(candidate, before.kind)
    if before.kind == after.kind == "cve":
        return compare_verdicts(before, after, Reviews(settings.reviews)), after
    return compare_runs(before, after, kind_named(before.kind)), after


def view_of_comparison(comparison: Comparison) -> ComparisonView:
    if isinstance(comparison, VerdictComparison):
        return VerdictComparisonView(comparison)
    return ComparisonView(comparison)


def trend_over(names: Sequence[str], settings: Settings) -> Trend:
    """The named runs in the order given, or else the last stored runs of `grade`."""
    return trend_of(_named_runs(names, settings) if names else _last_runs(settings))


def model_table(names: Sequence[str], settings: Settings) -> ModelTable:
    refuse_too_many(len(names))
    return table_of([_load(name, "bench", "bench score", settings) for name in names])


def _named_runs(names: Sequence[str], settings: Settings) -> Iterator[tuple[Run, list[Subject]]]:
    for name in names:
        run = _load(name, "cve", "grade", settings)
        yield run, run.subjects


def _last_runs(settings: Settings) -> Iterator[tuple[Run, Iterable[Subject]]]:
    with Store(settings) as store:
        runs = [each.run for each in store.runs() if each.run.kind == "cve" and each.subjects]
        if not runs:
            raise InputError(
                f"There is no run of 'grade' in {settings.home}",
                "Grade some, or name results files.",
            )
        for run in reversed(runs[:_RUNS_IN_TREND]):
            yield run, store.subjects(run)


def _load(name: str, kind: str, command: str, settings: Settings) -> Run:
    run = named_run(name, settings, kind)
    if run.kind != kind or not run.subjects:
        raise InputError(
            f"{name} holds no results of '{command}'", "List the runs with 'secjudge runs'."
        )
    return run


def _refuse_unfinished(kind: str | None, settings: Settings) -> None:
    """The run before it may be the baseline itself, and would pass in its place."""
    with Store(settings) as store:
        newest = store.find("latest", kind, ended=False)
    if newest.status == "running":
        raise ServiceError(
            f"The latest run, {newest.id}, was killed or is still going",
            "Finish it, or name another run.",
        )

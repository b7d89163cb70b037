"""`compare`, from two names or runs to their comparison."""

from os import PathLike

from secjudge.core.errors import ServiceError
from secjudge.core.settings import Settings
from secjudge.kinds import kind_named, load_run
from secjudge.runs.comparison import Comparison, compare_runs
from secjudge.runs.model import Run
from secjudge.runs.store import Store

Named = Run | str | PathLike[str]


def comparison_of(baseline: Named, candidate: Named, settings: Settings) -> tuple[Comparison, Run]:
    """The comparison and the candidate. `latest` means the latest of the other run's kind."""

    def loaded(run: Named, kind: str | None = None) -> Run:
        if run == "latest":
            _refuse_unfinished(kind, settings)
        return run if isinstance(run, Run) else load_run(run, settings, kind)

    if baseline == "latest":
        after = loaded(candidate)
        before = loaded(baseline, after.kind)
    else:
        before = loaded(baseline)
        after = loaded(candidate, before.kind)
    return compare_runs(before, after, kind_named(before.kind)), after


def _refuse_unfinished(kind: str | None, settings: Settings) -> None:
    """The run before it may be the baseline itself, and would pass in its place."""
    with Store(settings) as store:
        newest = store.find("latest", kind, ended=False)
    if newest.status == "running":
        raise ServiceError(
            f"The latest run, {newest.id}, was killed or is still going",
            "Finish it, or name another run.",
        )

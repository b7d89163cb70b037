"""`compare`, from two names or runs to their comparison."""

from os import PathLike

from secjudge.core.settings import Settings
from secjudge.kinds import kind_named, load_run
from secjudge.runs.comparison import Comparison, compare_runs
from secjudge.runs.model import Run

Named = Run | str | PathLike[str]


def comparison_of(baseline: Named, candidate: Named, settings: Settings) -> tuple[Comparison, Run]:
    """The comparison and the candidate. `latest` means the latest of the other run's kind."""

    def loaded(run: Named, kind: str | None = None) -> Run:
        return run if isinstance(run, Run) else load_run(run, settings, kind)

    if baseline == "latest":
        after = loaded(candidate)
        before = loaded(baseline, after.kind)
    else:
        before = loaded(baseline)
        after = loaded(candidate, before.kind)
    return compare_runs(before, after, kind_named(before.kind)), after

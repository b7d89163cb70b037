"""The kinds of run, and loading or showing a run of any kind."""

import importlib
import itertools
import os
from os import PathLike
from pathlib import Path

from secjudge.core.errors import InputError
from secjudge.core.records import read_records
from secjudge.core.settings import Settings
from secjudge.report.view import View
from secjudge.runs.model import Run, RunKind
from secjudge.runs.store import Store, store_path

# Each of these packages has a `results.KIND` and a `view.run.VIEW`. They load only when needed.
_KINDS = ("cve", "bench", "agent")


def kind_named(name: str) -> RunKind:
    kind: RunKind = importlib.import_module(f"secjudge.{name}.results").KIND
    return kind


def view_of(run: Run) -> View:
    if not run.subjects:
        raise InputError(f"Run {run.id} has no results", "List the runs with 'secjudge runs'.")
    view: View = importlib.import_module(f"secjudge.{run.kind}.view.run").VIEW(run)
    return view


def load_run(name: str | PathLike[str], settings: Settings, kind: str | None = None) -> Run:
    """`name` is a run's id or name, `latest` (of `kind`, if given) or a results file."""
    path = Path(name) if settings.folder == Path.cwd() else settings.folder / name
    is_file = os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112 - no raising
    if name != "latest" and (is_file or not isinstance(name, str)):
        return _read_results(path)
    looks_like_file = bool(path.suffix) or os.path.isdir(path)  # noqa: PTH112
    if looks_like_file and not store_path(settings).exists():
        return _read_results(path)
    with Store(settings) as store:
        try:
            run = store.find(str(name), kind)
        except InputError:
            if looks_like_file and name != "latest":  # The reader says what is wrong with it.
                return _read_results(path)
            raise
        return store.with_subjects(run)


def named_run(name: str | PathLike[str], settings: Settings, kind: str | None = None) -> Run:
    """Results files often differ only in their folders, so a report gives the path as typed."""
    run = load_run(name, settings, kind)
    if not run.created_at:
        run.name = str(name)
    return run


def _read_results(path: Path) -> Run:
    records = (record.value for record in read_records(path))
    first = next(records, None)
    if isinstance(first, dict):
        for kind in map(kind_named, _KINDS):
            if kind.recognises(first):
                return kind.from_results(path, itertools.chain([first], records))
    raise InputError(
        f"{path} holds no secjudge results",
        "Name the --output of 'grade' (local format), 'bench score' or 'agent run'.",
    )

"""Bench results as a run, and as the one JSON object that `bench score` writes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from secjudge.bench import rubric
from secjudge.bench.files import digest_of
from secjudge.bench.model import SCHEMA_VERSION, Item, Summary
from secjudge.bench.tally import Tally
from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.core.output import to_json, writing
from secjudge.runs.model import Run, RunKind, Score, Subject, Ungraded


def subject_of(item: Item, weights: Mapping[str, float]) -> Subject:
    # Many datasets number their items from 1, so an id alone would pair unrelated items.
    gold = item.reference or digest_of("\n".join(item.gold))
    subject = Subject(
        id=item.id, case=f"{item.id} (gold {gold})", details=msgspec.to_builtins(item)
    )
    if weights != rubric.WEIGHTS:  # The composite must follow from any sample of subjects.
        subject.details["weights"] = weights
    if item.score is None:
        subject.ungraded.append(Ungraded(item.task, "error", item.reason))
    else:
        subject.scores.append(Score(item.task, item.score, item.reason))
        if item.task in rubric.LABEL_TASKS:  # The rubric sets no pass mark for free text.
            subject.passed = item.score == 1
    if item.claims:
        subject.scores.append(Score("hallucination", 1 - len(item.false_claims) / item.claims))
    return subject


def items_of(subjects: Iterable[Subject]) -> list[Item]:
    return msgspec.convert([subject.details for subject in subjects], list[Item])


def summary_of(run: Run) -> Summary:
    return convert(run.details, Summary, f"Run {run.id}")


def _resampler(subjects: Sequence[Subject]) -> Callable[..., dict[str, float]]:
    weights = subjects[0].details.get("weights") if subjects else None
    return Tally(items_of(subjects), weights or rubric.WEIGHTS).scores


def write_results(path: Path, summary: Summary, items: Iterable[Item]) -> None:
    """The summary is indented for people, and each item takes one line."""
    with writing(path) as file:
        file.write(to_json(summary).removesuffix("\n}") + ',\n  "items": [')
        for index, item in enumerate(items):
            file.write(f"{',' if index else ''}\n    {to_json(item, -1)}")
        file.write("\n  ]\n}\n")


def _from_results(path: Path, records: Iterator[dict[str, Any]]) -> Run:
    record = next(records)
    if convert(record.get("schema_version"), int, f"{path}, schema_version") > SCHEMA_VERSION:
        raise InputError(f"{path} was written by a newer secjudge", "Upgrade secjudge.")
    items = convert(record.pop("items", None), list[Item], f"{path}, items")
    summary = convert(record, Summary, path)
    weights = rubric.checked_weights(summary.composite.weights, str(path))
    for item in items:
        if item.task not in rubric.TASKS or (item.task in rubric.LABEL_TASKS and not item.gold):
            raise InputError(f"{path} has the damaged item '{item.id}'", "Score the model again.")
    return Run(
        id=summary.run_id,
        kind="bench",
        judge=summary.judge,
        status="incomplete" if any(item.score is None for item in items) else "complete",
        details=record,
        subjects=[subject_of(item, weights) for item in items],
    )


KIND = RunKind(
    name="bench",
    recognises=lambda record: "axes" in record and "composite" in record,
    from_results=_from_results,
    aggregate=lambda subjects: _resampler(subjects)(),
    resampler=_resampler,
)

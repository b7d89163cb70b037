"""A user's own JSON Lines or CSV, with `input` and `answer`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from secjudge.bench import rubric
from secjudge.bench.datasets.sample import Importer, Sample
from secjudge.bench.files import TABLE_SUFFIXES, gold_of, read_rows, refuse_repeat
from secjudge.core.errors import InputError
from secjudge.core.files import files_in

_SUFFIXES = (".jsonl", ".json", *TABLE_SUFFIXES)


def _read(path: Path, task: str | None) -> Iterator[Sample]:
    seen: set[str] = set()
    for file in files_in(path, _SUFFIXES):
        for where, row in read_rows(file, ("input", "answer")):
            if not (own_task := row.get("task") or task):
                raise InputError(f"{where} has no task", "Add a 'task' field, or use --task.")
            gold = gold_of({"id": len(seen) + 1, **row, "task": own_task}, where)
            refuse_repeat(gold.id, seen, where)
            yield Sample(
                gold.id,
                gold.answer,
                partial(str, gold.input),
                gold.dataset,
                gold.task,
                gold.choices,
            )


OWN = Importer(_read, rubric.TASKS, _SUFFIXES)

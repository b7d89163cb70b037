"""Gold and prediction files: JSON Lines, a JSON list or a table."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from secjudge.bench import rubric
from secjudge.bench.labels.answer import as_text
from secjudge.core.errors import InputError, nearest
from secjudge.core.output import shorten, to_json
from secjudge.core.records import Record, read_records
from secjudge.core.tables import column_name, read_table

TABLE_SUFFIXES = (".csv", ".tsv")
_UNSET = ("", "false", "0", "no", "none", "null", "nan", "n/a")


class Gold(Struct, omit_defaults=True, gc=False):
    id: str
    task: str
    input: str
    answer: str | list[str]
    dataset: str = ""
    choices: tuple[str, ...] = ()
    """The labels that the model is told to choose from."""

    @property
    def answer_text(self) -> str:
        return self.answer if isinstance(self.answer, str) else "\n".join(self.answer)


class Prediction(NamedTuple):
    id: str
    text: str = ""
    error: str = ""
    """Why the model could not be asked. Such an item is ungraded, not wrong."""
    refused: bool = False
    model: str = ""
    cut_off: bool = False


def is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)


def read_rows(path: Path, required: Sequence[str]) -> Iterator[Record]:
    """Rows of a table or JSON objects, each with the `required` keys."""
    for where, row in read_table(path, required) if is_table(path) else read_records(path):
        if not isinstance(row, dict):
            raise InputError(f"{where} is not an object", f"Give it {', '.join(required)}.")
        if not "".join(row).islower():
            row = {column_name(key): value for key, value in row.items()}
        for key in required:
            if key not in row:
                raise InputError(
                    f"{where} has no '{key}'", f"Each item needs {', '.join(required)}."
                )
        yield Record(where, row)


def read_gold(path: Path) -> Iterator[tuple[str, Gold]]:
    """Each item, with its place in the file."""
    seen: set[str] = set()
    for where, row in read_rows(path, ("id", "task", "answer")):
        item = gold_of(row, where)
        refuse_repeat(item.id, seen, where)
        yield where, item
    if not seen:
        raise InputError(f"{path} holds no items", "Make one with 'secjudge bench import'.")


def gold_of(row: Mapping[str, Any], where: str) -> Gold:
    answer, given, choices = row["answer"], row.get("input"), row.get("choices") or ()
    if isinstance(answer, dict | bool) or not (text := as_text(answer)).strip():
        raise InputError(f"{where} has no usable answer", "Give it as text or a list of labels.")
    return Gold(
        id_of(row, where),
        task_named(as_text(row["task"]), where),
        given if isinstance(given, str) else "" if given is None else to_json(given, 0),
        list(map(as_text, answer)) if isinstance(answer, list) else text,
        as_text(row.get("dataset")).strip().lower(),
        tuple(map(as_text, choices)) if isinstance(choices, list | tuple) else (str(choices),),
    )


def read_predictions(path: Path) -> Iterator[Prediction]:
    seen: set[str] = set()
    for where, row in read_rows(path, ("id",)):
        refuse_repeat(name := id_of(row, where), seen, where)
        error = as_text(row["error"]) if _is_set(row.get("error")) else ""
        if "prediction" not in row and not error:
            raise InputError(f"{where} has no 'prediction'", "Each item needs id, prediction.")
        text = "" if error else as_text(row.get("prediction"))
        refused, cut_off = _is_set(row.get("refusal")), _is_set(row.get("cut_off"))
        yield Prediction(name, text, error, refused, as_text(row.get("model")), cut_off)


def _is_set(flag: Any) -> bool:
    """A table holds its flags as text."""
    return bool(flag) and str(flag).strip().lower() not in _UNSET


def id_of(row: Mapping[str, Any], where: str) -> str:
    given = row["id"]
    if type(given) not in (str, int) or not (name := str(given).strip()):
        raise InputError(f"{where} has no usable id", "Give it as text or a whole number.")
    return name


def task_named(name: str, where: str) -> str:
    task = name.strip().lower().replace("behaviour", "behavior").replace("att&ck", "attack")
    if task not in rubric.TASKS:
        raise InputError(
            f"{where} has the unknown task '{shorten(name, 60)}'", nearest(task[:60], rubric.TASKS)
        )
    return rubric.TASKS[rubric.TASKS.index(task)]  # One string for all of a million items.


def refuse_repeat(name: str, seen: set[str], where: str) -> None:
    if name in seen:
        raise InputError(
            f"{where} has the duplicate id '{shorten(name, 100)}'", "Give each item its own id."
        )
    seen.add(name)


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=4).hexdigest()


def seeded_rank(seed: int, name: str) -> bytes:
    """The lowest ranks are a random sample that does not depend on the order of the file."""
    return hashlib.blake2b(f"{seed}:{name}".encode(errors="replace"), digest_size=8).digest()

"""Gold and prediction files: JSON Lines, a JSON list or a table."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from secjudge.bench import rubric
from secjudge.bench.labels.answer import as_text
from secjudge.core.errors import InputError, nearest
from secjudge.core.output import shorten, to_json
from secjudge.core.records import read_records
from secjudge.core.tables import column_name, read_table

TABLE_SUFFIXES = (".csv", ".tsv")
_TASKS = {task: task for task in rubric.TASKS} | {"behaviour": "behavior", "att&ck": "attack"}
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


class Prediction(Struct, gc=False):
    id: str
    text: str = ""
    error: str = ""
    """Why the model could not be asked. Such an item is ungraded, not wrong."""
    refused: bool = False
    model: str = ""
    cut_off: bool = False


def is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)


def read_rows(path: Path, required: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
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
        yield where, row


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
    given, written = row.get("input"), row["answer"]
    answer = list(map(as_text, written)) if type(written) is list else as_text(written)
    if type(written) in (dict, bool) or not "".join(answer).strip():
        raise InputError(f"{where} has no usable answer", "Give it as text or a list of labels.")
    text = given if type(given) is str else "" if given is None else to_json(given, 0)
    gold = Gold(id_of(row, where), task_named(row["task"], where), text, answer)
    if dataset := row.get("dataset"):
        gold.dataset = as_text(dataset).strip().lower()
    if choices := row.get("choices"):
        gold.choices = tuple(map(as_text, choices)) if type(choices) is list else (str(choices),)
    return gold


def read_predictions(path: Path) -> Iterator[Prediction]:
    seen: set[str] = set()
    for where, row in read_rows(path, ("id",)):
        refuse_repeat(name := id_of(row, where), seen, where)
        prediction = Prediction(name, model=as_text(row["model"]) if "model" in row else "")
        prediction.refused = "refusal" in row and _is_set(row["refusal"])
        prediction.cut_off = "cut_off" in row and _is_set(row["cut_off"])
        if "error" in row and _is_set(row["error"]):
            prediction.error = as_text(row["error"])
        elif "prediction" in row:
            prediction.text = as_text(row["prediction"])
        else:
            raise InputError(f"{where} has no 'prediction'", "Each item needs id, prediction.")
        yield prediction


def _is_set(flag: Any) -> bool:
    """A table holds its flags as text."""
    return bool(flag) and str(flag).strip().lower() not in _UNSET


def id_of(row: Mapping[str, Any], where: str) -> str:
    given = row["id"]
    if type(given) not in (str, int) or not (name := str(given).strip()):
        raise InputError(f"{where} has no usable id", "Give it as text or a whole number.")
    return name


def task_named(given: Any, where: str) -> str:
    name = as_text(given)
    if not (task := _TASKS.get(key := name.strip().lower())):
        raise InputError(
            f"{where} has the unknown task '{shorten(name, 60)}'", nearest(key[:60], rubric.TASKS)
        )
    return task


def refuse_repeat(name: str, seen: set[str], where: str) -> None:
    if name in seen:
        raise InputError(
            f"{where} has the duplicate id '{shorten(name, 100)}'", "Give each item its own id."
        )
    seen.add(name)


@lru_cache(2**12)
def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=4).hexdigest()


def seeded_rank(seed: int, name: str) -> bytes:
    """The lowest ranks are a random sample that does not depend on the order of the file."""
    return hashlib.blake2b(f"{seed}:{name}".encode(errors="replace"), digest_size=8).digest()

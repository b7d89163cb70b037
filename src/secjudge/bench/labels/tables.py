"""The shipped id tables and synonyms. `scripts/build_tables.py` makes the tables."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

DATA = Path(__file__).parents[1] / "data"


class Weakness(NamedTuple):
    id: str
    name: str
    kind: str
    parents: list[str]


class Technique(NamedTuple):
    id: str
    name: str
    revoked_by: str
    deprecated: bool


class Tables(msgspec.Struct):
    versions: dict[str, str]
    cwe: list[Weakness]
    attack: list[Technique]
    capa: list[str]


@cache
def tables() -> Tables:
    return msgspec.json.decode((DATA / "tables.json").read_bytes(), type=Tables)


@cache
def weaknesses() -> dict[str, Weakness]:
    return {weakness.id: weakness for weakness in tables().cwe}


@cache
def techniques() -> dict[str, Technique]:
    return {technique.id: technique for technique in tables().attack}


def name_of(label: str) -> str:
    entry = weaknesses().get(label) or techniques().get(label)
    return entry.name if entry else ""


def shipped_synonyms(task: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = tomllib.loads((DATA / "synonyms.toml").read_text("utf-8"))[task]
    return found

"""Finding, checking and creating test files."""

import hashlib
import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from secjudge.agent import patterns
from secjudge.agent.cases import Case
from secjudge.agent.checks import CATEGORIES
from secjudge.agent.documents import read_as, read_document
from secjudge.agent.project import ADAPTERS, Project, remember_headers
from secjudge.core import limits
from secjudge.core.errors import InputError, nearest
from secjudge.core.files import files_in, inside, read_text
from secjudge.core.output import writing

log = logging.getLogger(__name__)

TESTS = Path("tests")

_EVALVIEWS = TESTS / "test-cases"
_SUFFIXES = (".yaml", ".yml", ".toml")


class Entry(NamedTuple):
    case: Case
    file: Path


class Suite(NamedTuple):
    entries: list[Entry]
    problems: list[InputError]
    """One for each file or case that could not be read. They do not hide the others."""


def load_suite(
    project: Project,
    paths: Sequence[Path] = (),
    *,
    names: Sequence[str] = (),
    tags: Sequence[str] = (),
    confined: bool = False,
) -> Suite:
    """The tests with any of `names` and any of `tags`. `confined` refuses other folders' files."""
    found: dict[str, Entry] = {}
    problems: list[InputError] = []
    for file in _files(project, paths or [TESTS], confined, problems):
        try:
            if confined:
                inside(file.absolute(), project.folder)
            documents = case_documents(file)
        except InputError as error:
            problems.append(error)
            continue
        for number, document in enumerate(documents, 1):
            where = f"{file}, test {number}" if len(documents) > 1 else file
            try:
                case = read_case(document, project, where)
                if case.name in found:
                    raise InputError(
                        f"{where}: the name '{case.name}' is taken by {found[case.name].file}",
                        "Rename one: baselines and cassettes go by name.",
                    )
                found[case.name] = Entry(case, file)
            except InputError as error:
                problems.append(error)
    chosen = _select(found, names, tags, problems)
    if not (chosen or problems):
        problems.append(InputError("No test was found", "Check the paths, --test and --tag."))
    return Suite(chosen, problems)


def paths_to_run(folder: Path) -> list[Path]:
    """What `run` reads by default. Beside EvalView's folder, other YAML may be a project's own."""
    if not (folder / _EVALVIEWS).is_dir():
        return []
    usual = [path for path in (_EVALVIEWS, TESTS / "regressions") if (folder / path).is_dir()]
    found = (path.relative_to(folder) for path in sorted((folder / TESTS).rglob("*")))
    others = [
        path
        for path in found
        if path.suffix.lower() in _SUFFIXES and not any(map(path.is_relative_to, usual))
    ]
    return usual + [path for path in others if _is_meant_as_test(path, folder)]


def _is_meant_as_test(path: Path, folder: Path) -> bool:
    try:
        text = read_text(inside(path, folder), limits.CONFIG_SIZE)
    except InputError:
        return False
    # By its text, so that a test with a syntax error is reported and not passed over.
    return all(word in text for word in ("name", "query", "expected", "thresholds"))


def case_documents(file: Path) -> list[Any]:
    data = read_document(file)
    if not data:
        raise InputError(f"{file} holds no test", "Write one in it, or remove it.")
    return data if isinstance(data, list) else [data]


def read_case(document: Any, project: Project, where: object) -> Case:
    """Everything that can be known to be wrong without calling the agent is refused here."""
    case = read_as(document, Case, where)
    remember_headers(case.adapter_config.headers)
    try:
        project.weights(case)
        for expected in filter(None, [case.expected, *(turn.expected for turn in case.turns)]):
            for name in expected.tool_categories:
                if name not in CATEGORIES:
                    raise InputError(f"unknown tool category '{name}'", nearest(name, CATEGORIES))
            for pattern in expected.output.regex_patterns:
                patterns.compile_pattern(pattern)
            if expected.output.json_schema is not None:
                patterns.check_schema(expected.output.json_schema)
    except InputError as error:
        raise InputError(f"{where}: {error.cause}", error.fix) from None
    adapter = case.adapter or project.config.adapter or "http"
    if adapter.lower() not in ADAPTERS:
        log.warning("%s: there is no '%s' adapter, so it runs through --endpoint.", where, adapter)
    return case


def create_case(project: Project, document: dict[str, Any]) -> Path:
    """Write a valid new test inside the project. Nothing is ever overwritten."""
    case = read_case(document, project, "The new test")
    folder = next(iter(paths_to_run(project.folder)), TESTS)
    stem = slug(case.name)
    if stem in ("", "config"):  # config.yaml is never read as a test.
        stem = digest(case.name)
    file = inside(folder / f"{stem}.yaml", project.folder)
    others = load_suite(project, confined=True).entries
    if file.exists() or any(other.case.name == case.name for other in others):
        raise InputError(f"There is a test like '{case.name}' already", "Choose another name.")
    write_case(case, file)
    return file


def write_case(case: Case, file: Path) -> None:
    # Through JSON, so that a value used twice does not become a YAML alias.
    fields = msgspec.json.decode(msgspec.json.encode(case))
    text = yaml.safe_dump(_without_empty_parts(fields), sort_keys=False, width=100)
    limits.CONFIG_SIZE.check(len(text), file)
    with writing(file) as stream:
        stream.write(text)


def slug(name: str) -> str:
    return clipped(re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFC", name).lower())).strip("-")


def clipped(stem: str) -> str:
    """Short enough for a file name, with room for a suffix."""
    return stem.encode()[:150].decode(errors="ignore")


def digest(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:8]


def _without_empty_parts(fields: dict[str, Any]) -> dict[str, Any]:
    for part, key in ((fields["expected"], "output"), (fields["thresholds"], "weights")):
        if not part[key]:
            del part[key]
    return {key: value for key, value in fields.items() if value != {} or key == "expected"}


def _files(
    project: Project, paths: Sequence[Path], confined: bool, problems: list[InputError]
) -> list[Path]:
    files: dict[Path, Path] = {}
    for given in paths:
        try:
            path = inside(given, project.folder) if confined else project.folder / given
            for file in files_in(path, _SUFFIXES):
                if file == path or not file.name.lower().startswith("config."):
                    files.setdefault(file.resolve() if file.exists() else file, file)
        except InputError as error:
            problems.append(error)
    return list(files.values())


def _select(
    found: dict[str, Entry], names: Sequence[str], tags: Sequence[str], problems: list[InputError]
) -> list[Entry]:
    problems += [
        InputError(f"No test is named '{name}'", nearest(name, found) if found else "")
        for name in names
        if name not in found
    ]
    wanted = {tag.lower() for tag in tags}
    return [
        entry
        for name, entry in found.items()
        if (not names or name in names) and (not tags or wanted.intersection(entry.case.tags))
    ]

"""The incident log, and the regression tests that are made from it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from secjudge.agent.cases import Case, Expected, Input, Thresholds
from secjudge.agent.mentions import tool_key
from secjudge.agent.project import Project
from secjudge.agent.results import AgentResult
from secjudge.agent.saved import VERSION, now, read_lines
from secjudge.agent.suite import TESTS, case_documents, digest, slug, write_case
from secjudge.core.errors import InputError
from secjudge.core.files import inside
from secjudge.core.redaction import MASK, mask_all

_OUTPUT_CHARS, _PHRASE_CHARS, _PHRASES = 2000, 80, 3


class Incident(Struct, kw_only=True):
    version: int = VERSION
    timestamp: str | None = None
    test_name: str
    query: str
    cycle: int | None = None
    status: str | None = None
    score_delta: float | None = None
    baseline_tools: list[str] | None = None
    actual_tools: list[str] | None = None
    baseline_output: str | None = None
    actual_output: str | None = None
    baseline_contains: list[str] | None = None
    model_changed: bool | None = None
    golden_model_id: str | None = None
    actual_model_id: str | None = None
    source_file: str | None = None
    case: Case | None = None
    """The whole test, so that its context, later turns, endpoint and rules are not lost."""


class Regressions(NamedTuple):
    written: list[Path]
    known: int
    """Incidents that had a test already."""
    skipped_lines: int


def incident_of(case: Case, result: AgentResult, cycle: int) -> dict[str, Any]:
    change, model = result.change, result.turns[-1].model
    old_model = change.baseline_model if change else None
    incident = Incident(
        timestamp=now(),
        test_name=case.name,
        query=case.script[0].query,
        cycle=cycle,
        status=result.status,
        score_delta=change.score_delta if change else None,
        baseline_tools=change.baseline_tools if change else None,
        actual_tools=result.tools,
        baseline_output=change.baseline_output[:_OUTPUT_CHARS] if change else None,
        actual_output=result.output[:_OUTPUT_CHARS],
        model_changed=bool(old_model and model and old_model != model),
        golden_model_id=old_model,
        actual_model_id=model,
        source_file=result.file,
        case=case,
    )
    record: dict[str, Any] = mask_all(msgspec.to_builtins(incident))
    return record


def incidents_path(project: Project) -> Path:
    return inside(Path(project.config.monitor.incidents_path), project.folder)


def incident_slug(incident: Incident) -> str:
    """An incident of a regression test belongs to that test, and does not breed another."""
    inherited = _slug_in(incident.case.meta) if incident.case else None
    return inherited or f"{slug(incident.test_name) or 'incident'}-{digest(incident.query)}"


def regression_case(incident: Incident) -> Case:
    """A test that the baseline passes and the incident fails. It reads no clock and no file."""
    source = incident.case or Case(
        name="unknown",
        input=Input(query=incident.query),
        expected=Expected(),
        thresholds=Thresholds(min_score=90),
    )
    old, output = source.expected, source.expected.output
    good, bad = incident.baseline_tools or [], incident.actual_tools or []
    allowed = set(map(tool_key, good + old.tools + old.tool_sequence))
    # With no baseline, nothing says which of the tools were wrong.
    new = [] if incident.baseline_tools is None else [t for t in bad if tool_key(t) not in allowed]
    reordered = good != bad and set(good) == set(bad)
    contains = _unique(output.contains + (incident.baseline_contains or []))
    expected = replace(
        old,
        tools=_unique(old.tools + good),
        tool_sequence=old.tool_sequence or (good if reordered else []),
        forbidden_tools=_unique(old.forbidden_tools + new),
        output=replace(
            output,
            contains=contains,
            not_contains=_unique(output.not_contains + _new_phrases(incident, contains)),
        ),
    )
    day = (incident.timestamp or "")[:10]
    origin = {"slug": incident_slug(incident), "test_name": incident.test_name}
    return replace(
        source,
        name=f"regression_{incident.test_name[:400]}_{day}".removesuffix("_"),
        description=f"Made from an incident of the test '{incident.test_name}'.",
        meta={"incident": origin | {"timestamp": incident.timestamp, "status": incident.status}},
        tags=["incident", "autopr"],
        suite_type="regression",
        gate="strict",
        expected=expected,
    )


def write_regressions(project: Project, log_file: Path | None = None) -> Regressions:
    path = log_file or incidents_path(project)
    # A monitor that has seen no incident has made no log.
    incidents, skipped = read_lines(path, Incident) if log_file or path.exists() else ([], 0)
    slugs, names = _existing(project.folder / TESTS)
    written = []
    for incident in incidents:
        key = incident_slug(incident)
        file = inside(TESTS / "regressions" / f"{key}.yaml", project.folder)
        if key in slugs or file.exists():
            continue
        case = regression_case(incident)
        if case.name in names:
            case.name += f"_{digest(key)}"
        write_case(msgspec.convert(mask_all(msgspec.to_builtins(case)), Case), file)
        names.add(case.name)
        written.append(file)
    return Regressions(written, len(incidents) - len(written), skipped)


def _new_phrases(incident: Incident, contains: list[str]) -> list[str]:
    """Sentences of the bad output that the good one certainly does not hold."""
    if incident.baseline_output is None or len(incident.baseline_output) >= _OUTPUT_CHARS:
        return []
    good = "\n".join([incident.baseline_output, *contains]).casefold()
    sentences = [
        each.strip() for each in re.split(r"(?<=[.!?])\s|\n", incident.actual_output or "")
    ]
    short = [each for each in sentences if len(each) <= _PHRASE_CHARS]
    starts = [
        each[:_PHRASE_CHARS].rsplit(" ", 1)[0] for each in sentences if len(each) > _PHRASE_CHARS
    ]
    new = [
        each
        for each in short + starts
        # A list's "1." would forbid good answers too.
        if each.casefold() not in good and MASK not in each and re.search(r"[^\W\d]{2}", each)
    ]
    return _unique(new)[:_PHRASES]


def _existing(folder: Path) -> tuple[set[str | None], set[str]]:
    """The incident slugs and names of the tests there are, wherever they were moved to."""
    slugs, names = set(), set()
    for file in folder.rglob("*"):
        if file.suffix.lower() in (".yaml", ".yml", ".toml") and file.is_file():
            with suppress(InputError):  # `validate` is the command that reports these.
                for document in case_documents(file):
                    if isinstance(document, dict):
                        slugs.add(_slug_in(document.get("meta")))
                        names.add(str(document.get("name")))
    return slugs, names


def _slug_in(meta: Any) -> str | None:
    incident = meta.get("incident") if isinstance(meta, dict) else None
    found = incident.get("slug") if isinstance(incident, dict) else None
    if isinstance(found, str) and re.fullmatch(r"[\w-]+", found) and len(found.encode()) <= 200:
        return found  # It becomes a file name.
    return None


def _unique(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))

"""Our own `parse` output, which users also write by hand for other pipelines."""

import math
from typing import Any

from msgspec import inspect

from secjudge.core.errors import InputError, nearest
from secjudge.core.files import convert
from secjudge.core.messages import as_text
from secjudge.cve.inputs.record import JobRecord
from secjudge.cve.labels import clean_id, clean_label, clean_status, clean_timestamp, status_of
from secjudge.cve.model import ANALYSIS_VERSION, Analysis

NAME = "the output of 'secjudge parse'"

_SHAPE = inspect.type_info(Analysis)
_OF_OTHER_FILES = {"metrics", "metric_name", "ground_truth", "jobOutput", "job_output"}


def recognises(value: dict[str, Any]) -> bool:
    # Any one will do, so that a misspelling of another can be named.
    return bool(value.keys() & {"questions", "cve_id"}) and not value.keys() & _OF_OTHER_FILES


def read(value: dict[str, Any], where: str) -> JobRecord:
    version = convert(
        value.get("schema_version") or ANALYSIS_VERSION, int, f"{where}, schema_version"
    )
    if version > ANALYSIS_VERSION:
        raise InputError(
            f"{where} has schema_version {version}, and this secjudge reads {ANALYSIS_VERSION}",
            "Upgrade secjudge.",
        )
    plain = _tidied(value, _SHAPE, where, "$")
    if "questions" not in plain:
        raise InputError(f"{where} has no questions", "Add that list; it may be empty.")
    for question in plain["questions"] if isinstance(plain["questions"], list) else ():
        if isinstance(question, dict):
            question.setdefault("calls_recorded", "tool_calls" in question)
    analysis = convert(plain, Analysis, where)
    analysis.job_id, analysis.cve_id = analysis.job_id.strip(), clean_id(analysis.cve_id)
    if not (analysis.job_id and analysis.cve_id):
        raise InputError(f"{where} has an empty job_id or cve_id", "Correct that field.")
    analysis.language = analysis.language.strip().lower()
    analysis.advisory.ids = [clean_id(each) for each in analysis.advisory.ids]
    analysis.execution_start_timestamp = clean_timestamp(analysis.execution_start_timestamp, where)
    _standardise_verdict(analysis, where)
    score = analysis.intel_score
    if not all(map(math.isfinite, [score.total or 0, *(score.scores or {}).values()])):
        raise InputError(f"{where} has an intel score that is not a finite number", "Correct it.")
    return JobRecord(analysis.job_id, analysis.cve_id, analysis.language, analyses=[analysis])


def _standardise_verdict(analysis: Analysis, where: str) -> None:
    verdict = analysis.verdict
    verdict.label = clean_label(verdict.label or "") or None
    if not verdict.status:
        verdict.status = status_of(verdict.label) if verdict.label else None
    elif status := clean_status(verdict.status):
        verdict.status = status
    else:
        raise InputError(
            f"{where} has the unknown status '{verdict.status}'", "Use TRUE, FALSE or UNKNOWN."
        )


def _tidied(value: Any, shape: inspect.Type, where: str, path: str) -> Any:
    """Name unknown keys, take null as absent, and take any JSON where text is due."""
    if isinstance(shape, inspect.UnionType):
        shape = next(each for each in shape.types if not isinstance(each, inspect.NoneType))
    if isinstance(shape, inspect.StructType) and isinstance(value, dict):
        fields = {field.name: field.type for field in shape.fields}
        for key in value:
            if key not in fields:
                raise InputError(
                    f"{where} has the unknown key '{key}' at {path}", nearest(key, fields)
                )
        return {
            key: _tidied(item, fields[key], where, f"{path}.{key}")
            for key, item in value.items()
            if item is not None
        }
    if isinstance(shape, inspect.ListType) and isinstance(value, list):
        return [
            _tidied(item, shape.item_type, where, f"{path}[{n}]") for n, item in enumerate(value)
        ]
    # Other pipelines give their tools objects, and number their jobs.
    is_text = isinstance(value, int | float) or path.endswith((".input", ".output"))
    return as_text(value) if is_text and isinstance(shape, inspect.StrType) else value

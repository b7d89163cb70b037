"""The JSON that the pipeline writes itself. In the older form `output` is a bare list."""

from typing import Any

from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.cve.labels import clean_timestamp
from secjudge.cve.readers import state
from secjudge.cve.readers.jobs.model import JobRecord, Output
from secjudge.cve.readers.target import target_of
from secjudge.cve.readers.values import dig

NAME = "the pipeline's JSON output"


def recognises(value: dict[str, Any]) -> bool:
    is_run = isinstance(value.get("input"), dict) and ("output" in value or "info" in value)
    return is_run or bool(dig(value, "output.analysis") or dig(value, "output.vuln_id"))


def read(value: dict[str, Any], where: str) -> JobRecord:
    written = value.get("output") or {}
    output = convert({"analysis": written} if isinstance(written, list) else written, Output, where)
    if not output.analysis:
        raise InputError(f"{where} holds no analysis", "Check that the run finished.")
    image = next(iter(dig(value, "input.image")), None)
    target = target_of(image)
    started = next(iter(dig(value, "input.scan.started_at")), None)
    return JobRecord(
        job_id=state.job_id(value),
        app_language=target.language,
        component=target.component,
        component_version=target.version,
        execution_start_timestamp=clean_timestamp(started, where),
        job_output=output,
        intel=dig(value, "info.intel"),
        image=image,
    )

"""Job records as the ML-OPS server returns them, or as the pipeline posts them."""

from typing import Any

import msgspec

from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.cve.labels import clean_timestamp
from secjudge.cve.readers.jobs.model import JobRecord, ServerFields

NAME = "job records"


def recognises(value: dict[str, Any]) -> bool:
    # Evaluation rows have a job_id and a cve too.
    marks = {"jobOutput", "job_output", "env_vars", "app_language", "success_status"}
    is_bare = "job_id" in value and value.keys() <= set(ServerFields.__struct_fields__)
    return is_bare or (
        bool(value.keys() & marks) and not value.keys() & {"batch_type", "questions"}
    )


def read(value: Any, where: str) -> JobRecord:
    """Check one job record, with or without the API's `jobOutput` wrapper."""
    if isinstance(value, dict):
        wrapper = convert(value.get("jobOutput") or {}, dict[str, Any], f"{where}, jobOutput")
        value = {
            **value,
            "job_output": wrapper.get("job_output", wrapper)
            if wrapper
            else value.get("job_output"),
            "execution_start_timestamp": clean_timestamp(
                value.get("execution_start_timestamp"), where
            ),
        }
    record = JobRecord(**msgspec.structs.asdict(convert(value, ServerFields, where)))
    if not record.job_id.strip():
        raise InputError(f"{where} has an empty job_id", "Correct that field.")
    return record

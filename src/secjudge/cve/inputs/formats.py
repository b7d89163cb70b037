"""The formats that --jobs-file takes. A new one is a module here and an entry in `FORMATS`."""

from typing import Any, Protocol

from secjudge.core.errors import InputError
from secjudge.cve.inputs import own, vex
from secjudge.cve.inputs.exploitiq import direct, markdown, records
from secjudge.cve.inputs.record import JobRecord


class JobFormat(Protocol):
    NAME: str

    def recognises(self, value: dict[str, Any], /) -> bool: ...

    def read(self, value: dict[str, Any], where: str, /) -> JobRecord: ...


FORMATS: tuple[JobFormat, ...] = (records, own, direct)
KINDS = (
    f"--jobs-file reads {', '.join(each.NAME for each in FORMATS)}, {markdown.NAME}, {vex.NAME} "
    "and agents' transcripts: chat messages, Claude Code and Codex logs, ATIF and "
    "OpenTelemetry spans."
)


def format_of(value: Any) -> JobFormat | None:
    is_object = isinstance(value, dict)
    return next((each for each in FORMATS if is_object and each.recognises(value)), None)


def read_any(value: Any, where: str) -> JobRecord:
    if found := format_of(value):
        return found.read(value, where)
    if isinstance(value, dict) and "errorMessage" in value:
        raise InputError(f"{where} reports a run that failed, so it holds no analysis")
    raise InputError(f"{where} is not a job", KINDS)

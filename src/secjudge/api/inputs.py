"""Where `grade` and `parse` take their jobs from."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from secjudge.core.errors import InputError
from secjudge.core.settings import Settings
from secjudge.cve.inputs.local import LocalFiles
from secjudge.cve.inputs.source import JobSource, Selection

if TYPE_CHECKING:
    from secjudge.cve.inputs.exploitiq.mlops.client import Client

_DEFAULT_BATCH_TYPE = "INTEGRATION_TESTS"
_DEFAULT_API_LIMIT = 10


class Inputs(Struct, kw_only=True):
    """Where the jobs come from, and which of them to take."""

    mode: Literal["api", "local"] = "local"
    jobs_file: Path | None = None
    traces_file: Path | None = None
    batch_type: str = _DEFAULT_BATCH_TYPE
    batch_id: str | None = None
    job_id: str | None = None
    cve: str | None = None
    language: str = "all"
    limit: int | None = None
    """Unset is 10 in API mode, except under a gate, and otherwise all."""

    def check(self) -> None:
        """Refuse a choice that is missing or that contradicts another."""
        has_file = bool(self.jobs_file or self.traces_file)
        if self.mode == "api" and has_file:
            raise InputError(
                "--mode api fetches its jobs and spans, but a file is named too",
                "Use --mode local, or leave out --jobs-file and --traces-file.",
            )
        if self.mode == "local" and not has_file:
            raise InputError(
                "No input is named",
                "Give --jobs-file, --traces-file or both, or fetch a batch with --mode api.",
            )
        if self.mode == "local" and self.batch_type != _DEFAULT_BATCH_TYPE:
            raise InputError(
                "--batch-type chooses a batch on the server, and files do not record it",
                "Use --mode api, or select with --batch-id.",
            )
        for flag, value in (("--job-id", self.job_id), ("--batch-id", self.batch_id)):
            if value is not None and not value.strip():  # The server would answer with every job.
                raise InputError(f"{flag} is blank", "Give an id, or leave the flag out.")


@asynccontextmanager
async def open_server(settings: Settings, needed: bool) -> AsyncIterator["Client | None"]:
    if not needed:
        yield None
        return
    # Imported here because aiohttp takes longer to load than the rules judge takes to run.
    from secjudge.cve.inputs.exploitiq.mlops.client import Client

    async with Client(settings) as client:
        yield client


def source_of(inputs: Inputs, server: "Client | None", gate: bool = False) -> JobSource:
    language = inputs.language.lower()
    selection = Selection(
        inputs.job_id,
        inputs.batch_id,
        None if language == "all" else language,
        inputs.limit,
        inputs.cve,
    )
    if server is None or inputs.mode == "local":
        return LocalFiles(inputs.jobs_file, inputs.traces_file, selection)
    from secjudge.cve.inputs.exploitiq.mlops.source import ServerJobs

    if inputs.limit is None and not gate:  # A gate must see the whole batch.
        selection = selection._replace(limit=_DEFAULT_API_LIMIT)
    return ServerJobs(server, selection, inputs.batch_type)

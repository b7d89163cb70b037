"""The server's routes. It ignores a filter that it does not know, so each is checked again."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from msgspec import Meta, Struct

from secjudge.core import limits
from secjudge.core.errors import InputError, ServiceError
from secjudge.core.files import convert
from secjudge.core.guard import RefusedUrlError
from secjudge.core.http import (
    Endpoint,
    Reply,
    TimedOutError,
    TransportError,
    UnreachableError,
    backoff,
)
from secjudge.core.output import to_json
from secjudge.core.records import Record, parse_json
from secjudge.core.settings import Settings
from secjudge.mlops.listing import Listing, not_expected
from secjudge.mlops.rows import Row, StoredRow

log = logging.getLogger(__name__)

T = TypeVar("T")

_ATTEMPTS = 3
_LONGEST_WAIT = 60
_UNANSWERED_WHEN_DOWN = 4
_BASE, _TOKEN = "BASE (or EXPLOIT_IQ_API_BASE)", "TOKEN (or EXPLOIT_IQ_API_TOKEN)"
_CHECK_BASE = f"Check that {_BASE} is the server's own address, the part before /api/v1."


class ApiSettings(Struct, frozen=True):
    base_url: str | None = None
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 180
    settle_seconds: Annotated[float, Meta(ge=0, le=3600)] = 10
    """How long to watch for the rows of an unanswered POST before sending them again."""


class Batch(Struct):
    """What is kept of a batch. `env_vars` and `agent_config_b64` hold secrets and are not."""

    batch_id: str | None = None
    batch_type: str | None = None
    app_language: str | None = None
    execution_start_timestamp: str | None = None
    total_number_of_executed_jobs: int | None = None


class Doubt(NamedTuple):
    """A POST that may have stored all, some or none of its rows."""

    cause: str
    seconds: float
    """How long it may take for rows to show, or for the server to take another POST."""


class _BusyError(ServiceError):
    """A status that another attempt may not meet."""

    wait: float = 0


class Client:
    """Use it with `async with`. Every failure of a request is a `ServiceError`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.section("api", ApiSettings)
        base = settings.variable("EXPLOIT_IQ_API_BASE", "BASE") or self._settings.base_url
        if not base:
            raise InputError(
                "The ML-OPS server's address is not set",
                f"Set {_BASE} to its URL, and {_TOKEN} to your token.",
            )
        token = settings.secret("EXPLOIT_IQ_API_TOKEN", "TOKEN") or ""
        self._has_token = bool(token)
        self._endpoint = Endpoint(
            "the ML-OPS server",
            f"{base.rstrip('/').removesuffix('/api/v1')}/api/v1",
            settings.network,
            token=re.sub(r"(?i)^bearer\s+", "", token),
            timeout=self._settings.timeout,
        )
        self._name = self._endpoint.name.replace("the", "The", 1)
        self._unanswered: list[TransportError] = []
        """The reads given up on since the server last answered."""

    async def __aenter__(self) -> Self:
        await self._endpoint.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._endpoint.__aexit__()

    async def latest_batch(self, batch_type: str, language: str) -> Batch | None:
        """It can be of another type: with one language, the server ignores `batch_type`."""
        found = await self._one("batch/latest", batch_type=batch_type, language=language)
        with self._checking_reply():
            if found is not None and not found.get("batch_id"):
                raise InputError("The reply to GET batch/latest names no batch")
            return None if found is None else convert(found, Batch, "The latest batch")

    async def batches(self, language: str) -> list[Batch]:
        def pick(record: Record) -> Batch | None:
            batch = convert(record.value, Batch, record.where)
            return batch if batch.batch_id else None

        return await self._all("batch/all", pick, empty_if_absent=True, language=language)

    async def job(self, job_id: str) -> dict[str, Any] | None:
        found = await self._one("jobs", jobId=job_id)
        return found if found and found.get("job_id") == job_id else None

    async def jobs(self, batch_id: str, pick: Callable[[Record], T | None]) -> list[T]:
        """What `pick` keeps of each job. After a broken download it sees the same jobs again."""

        def pick_own(record: Record) -> T | None:
            return None if _differs(record, "batch_id", batch_id) else pick(record)

        return await self._all("jobs/all", pick_own, empty_if_absent=True, batchId=batch_id)

    async def spans(self, job_id: str) -> bytes:
        """A JSON list, left for a worker to decode."""

        async def attempt() -> bytes:
            body = (await self._get("traces/all", {"jobId": job_id})).body.lstrip()
            if not body.startswith(b"["):
                raise not_expected("The reply to GET traces/all", body[:1], "a JSON list")
            return body

        return await self._retrying(attempt)

    async def stored_rows(self, job_id: str) -> list[StoredRow]:
        def pick(record: Record) -> StoredRow | None:
            if _differs(record, "job_id", job_id):
                return None
            return convert(record.value, StoredRow, record.where)

        return await self._all("evals/all", pick, empty_if_absent=False, jobId=job_id)

    async def post(self, rows: Sequence[Row]) -> Doubt | None:
        """Send once. None means that all were stored, and an error that none was."""
        body, headers = to_json(rows, -1).encode(), {"Content-Type": "application/json"}
        settle = self._settings.settle_seconds
        try:
            reply = await self._endpoint.request("POST", "evals", data=body, headers=headers)
        except ServiceError as error:
            return Doubt(error.cause, backoff(1) if isinstance(error, UnreachableError) else settle)
        if reply.status == 202:
            return None
        fault = self._fault("POST evals", reply)
        if reply.status in (408, 502, 503, 504):  # A proxy gave up; the server may still be at it.
            return Doubt(fault.cause, max(settle, _wait_hint(reply)))
        if reply.status < 300 or isinstance(fault, _BusyError):
            return Doubt(fault.cause, _wait_hint(reply) or backoff(1))
        raise fault

    async def _one(self, path: str, **query: str) -> dict[str, Any] | None:
        async def attempt() -> dict[str, Any] | None:
            reply, name = await self._get(path, query, may_lack=True), f"The reply to GET {path}"
            if reply.status == 404:
                return None
            if (start := reply.body.lstrip()[:1]) != b"{":
                raise not_expected(name, start, "a JSON object")
            found: dict[str, Any] = parse_json(reply.body, name)
            return found

        return await self._retrying(attempt)

    async def _all(
        self, path: str, pick: Callable[[Record], T | None], empty_if_absent: bool, **query: str
    ) -> list[T]:
        async def attempt() -> list[T]:
            with Listing(f"The reply to GET {path}", pick) as listing:
                reply = await self._get(path, query, empty_if_absent, listing.feed)
                return [] if reply.status == 404 else listing.finish()

        return await self._retrying(attempt)

    async def _get(
        self,
        path: str,
        query: dict[str, str],
        may_lack: bool = False,
        sink: Callable[[bytes], None] | None = None,
    ) -> Reply:
        reply = await self._endpoint.request(
            "GET", path, params=query, limit=limits.LISTING_SIZE, sink=sink
        )
        self._unanswered.clear()
        if reply.status == 200 or (may_lack and reply.status == 404):
            return reply
        raise self._fault(f"GET {path}", reply)

    async def _retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        failures = 0
        while len(self._unanswered) < _UNANSWERED_WHEN_DOWN:
            try:
                with self._checking_reply():
                    return await attempt()
            except (_BusyError, TransportError) as error:
                failures += 1
                if failures == _ATTEMPTS or isinstance(error, TimedOutError):
                    self._unanswered += [error] if isinstance(error, TransportError) else []
                    raise
                log.debug("Retrying: %s", error.cause)
                await asyncio.sleep(getattr(error, "wait", 0) or backoff(failures))
        raise ServiceError(self._unanswered[-1].cause, self._unanswered[-1].fix)

    @contextmanager
    def _checking_reply(self) -> Iterator[None]:
        """The readers blame the user's file. Here the server is at fault, or the address is."""
        try:
            yield
        except RefusedUrlError:
            raise
        except InputError as error:
            cause = f"{self._name} answered 200, but not as its API does. {error.cause}"
            raise ServiceError(cause, _CHECK_BASE) from None

    def _fault(self, request: str, reply: Reply) -> ServiceError:
        status, said = reply.status, f"{self._name} answered {reply.status} to {request}"
        renew = f"Set {_TOKEN} to a fresh token, as from 'oc whoami -t'."
        if status == 401:
            problem = "the token is expired or invalid" if self._has_token else "no token is set"
            return ServiceError(f"{said}: {problem}", renew)
        if status == 403:
            return ServiceError(
                f"{said}: the token is not allowed",
                f"Set {_TOKEN} to that of a user with an exploit-iq role, or of a service account "
                "in the server's namespace.",
            )
        if 300 <= status < 400:
            cause = f"{said}, a redirect (as to a login page), which is not followed"
            if not self._has_token:
                return ServiceError(f"{cause}: no token is set", renew)
            return ServiceError(cause, f"{renew} {_CHECK_BASE}")
        if status in (408, 429) or status >= 500:
            busy = _BusyError(said, "Check the server, then run the command again.")
            busy.wait = _wait_hint(reply)
            return busy
        if status == 422:
            return ServiceError(
                f"{said}: it has no job with this id",
                f"Scores are taken only for jobs that it stores. Check {_BASE}.",
            )
        if status in (400, 413):
            reason = f": {reply.excerpt()}" if reply.body.strip() else ""
            return ServiceError(said + reason, "The server's log has its reason for refusing.")
        return ServiceError(said, _CHECK_BASE)


def _differs(record: Record, field: str, wanted: str) -> bool:
    return isinstance(record.value, dict) and record.value.get(field) != wanted


def _wait_hint(reply: Reply) -> float:
    return min(reply.wait_hint() or 0, _LONGEST_WAIT)

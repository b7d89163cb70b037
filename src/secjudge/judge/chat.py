"""A client for any OpenAI-compatible chat endpoint: limits, retries and stopping early."""

import asyncio
import logging
import re
import time
from collections import defaultdict
from typing import Any, NoReturn, Self

from secjudge.core.errors import ServiceError
from secjudge.core.http import (
    Endpoint,
    Reply,
    TimedOutError,
    TransportError,
    UnreachableError,
    backoff,
)
from secjudge.judge.completion import (
    CallError,
    Completion,
    ContextOverflowError,
    EndpointDownError,
    Usage,
    read_completion,
)
from secjudge.judge.dialect import Dialect, Message, Request
from secjudge.judge.limiter import Limiter
from secjudge.judge.settings import ChatSettings

log = logging.getLogger(__name__)

# NVIDIA's hosted endpoint allows about 40 a minute, and locks out those who exceed it.
_HOSTED_RATES = {"integrate.api.nvidia.com": 30}
_ATTEMPTS = 4
_THROTTLED_ATTEMPTS = 20
_LONGEST_WAIT = 120
_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|exceed_context_size|longer than the context"
    r"|tokens.{0,40}(is too large|must be at least 1)|exceeds the available context"
)


class _ThrottledError(CallError):
    """The server answered 429. The call gives up its slot and queues again."""


class _PassingError(CallError):
    """A fault that another attempt may not meet."""

    wait: float | None = None


class ChatClient:
    """Use it with `async with`. Once the endpoint is found to be down, every call fails at once."""

    def __init__(
        self, endpoint: Endpoint, settings: ChatSettings, *, key_name: str, model_name: str
    ) -> None:
        """`key_name` and `model_name` are the settings that messages tell users to correct."""
        rate = settings.requests_per_minute
        if rate is None:
            rate = _HOSTED_RATES.get(endpoint.url.raw_host or "", 0)
        self.endpoint, self.settings, self.usage = endpoint, settings, Usage()
        self.down: EndpointDownError | None = None
        self._key_name, self._model_name = key_name, model_name
        self._limiter = Limiter(settings.concurrency, rate)
        self._dialects: dict[str, Dialect] = defaultdict(Dialect)
        self._answered_at: float | None = None
        self._failed_calls = self._throttled_rounds = 0  # Both since the last answer.
        self._pending: set[asyncio.Task[Completion]] = set()

    async def __aenter__(self) -> Self:
        await self.endpoint.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.endpoint.__aexit__()

    async def complete(
        self,
        messages: list[Message],
        *,
        model: str | None = None,
        schema: dict[str, Any] | None = None,
        tools: list[dict[str, Any]] | None = None,
        max_tokens: int | None = None,
    ) -> Completion:
        """One completion, or a `CallError`. A reply is never proof that `schema` was applied."""
        if self.down:
            raise EndpointDownError(self.down.cause, self.down.fix)
        fields = {
            "model": model or self.settings.model,
            "temperature": self.settings.temperature,
            "top_p": self.settings.top_p,
            "tools": tools or None,
        }
        request = Request(messages, schema, max_tokens or self.settings.max_tokens, fields)
        call = asyncio.create_task(self._queue(request))  # Its own task, so `_stop` can cancel it.
        self._pending.add(call)
        try:
            return await call
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if self.down and caller and not caller.cancelling():
                raise EndpointDownError(self.down.cause, self.down.fix) from None
            raise
        finally:
            self._pending.discard(call)

    async def _queue(self, request: Request) -> Completion:
        for _ in range(_THROTTLED_ATTEMPTS):
            try:
                # The slot is kept between retries, so a failing server is not sent ever more calls.
                async with self._limiter.slot():
                    return await self._retry(request)
            except _ThrottledError as error:
                last = error
        raise CallError(last.cause, last.fix)

    async def _retry(self, request: Request) -> Completion:
        started, failures = time.monotonic(), 0
        while True:
            try:
                if completion := await self._attempt(request):
                    return completion
            except (_PassingError, TransportError) as error:
                failures += 1
                silent = self._answered_at is None or self._answered_at < started
                if silent and isinstance(error, TimedOutError):
                    self._time_out(error)
                if failures == _ATTEMPTS:
                    self._give_up(error, silent)
                log.debug("Retrying: %s", error.cause)
                await asyncio.sleep(getattr(error, "wait", None) or backoff(failures))

    async def _attempt(self, request: Request) -> Completion | None:
        """None when the request was adapted to the server and should be sent again."""
        sent_at = await self._limiter.turn()
        dialect = self._dialects[request.fields["model"]]
        body = dialect.body(request)
        reply = await self._post(body)
        if reply.status == 200 and (completion := read_completion(reply.body)):
            self._count(completion)
            return completion
        said = f"{self.endpoint.name} answered {reply.status}: {reply.excerpt()}"
        said = said[0].upper() + said[1:].removesuffix(": ")
        complaint = reply.body[:20_000].decode(errors="replace").lower()
        self._stop_if_hopeless(reply, said, complaint)
        if reply.status == 429:
            self._slow_down(reply, said, sent_at)
        if _OVERFLOW.search(complaint):
            raise ContextOverflowError(said, "Raise the model's context size on the server.")
        if reply.status in (400, 422, 500) and (change := dialect.adapt(body, complaint)):
            if change not in self.usage.adaptations:
                log.info("Adapted to %s: %s.", self.endpoint.name, change)
                self.usage.adaptations.append(change)
            return None
        if reply.status in (200, 408, 409) or reply.status >= 500 or "degraded" in complaint:
            fault = _PassingError(said, "Check the server and its base URL, then run this again.")
            fault.wait = min(reply.wait_hint() or 0, _LONGEST_WAIT)
            raise fault
        raise CallError(said)

    async def _post(self, body: dict[str, Any]) -> Reply:
        try:
            reply = await self.endpoint.request("POST", "chat/completions", json=body)
            # NVIDIA's hosted gateway answers 202 while a call is pending.
            pending = reply.headers.get("NVCF-REQID", "")
            deadline = time.monotonic() + self.settings.timeout
            while reply.status == 202 and re.fullmatch(r"[0-9a-fA-F-]{36}", pending):
                if time.monotonic() > deadline:
                    raise CallError(f"A call to {self.endpoint.name} stayed pending too long")
                await asyncio.sleep(min(reply.wait_hint() or 0.5, 5))
                reply = await self.endpoint.request("GET", f"status/{pending}")
        except (TransportError, CallError):
            raise
        except ServiceError as error:
            raise CallError(error.cause, error.fix) from None
        return reply

    def _count(self, completion: Completion) -> None:
        self._limiter.succeeded()
        self._answered_at, self._failed_calls, self._throttled_rounds = time.monotonic(), 0, 0
        self.usage.calls += 1
        for name in ("prompt_tokens", "completion_tokens"):
            if (count := getattr(completion, name)) is not None:
                setattr(self.usage, name, (getattr(self.usage, name) or 0) + count)

    def _stop_if_hopeless(self, reply: Reply, said: str, complaint: str) -> None:
        if reply.status in (401, 403):
            self._stop(said, f"The key was refused: check {self._key_name}.")
        if reply.status in (404, 405, 410):
            self._stop(
                said, f"Check {self._model_name}, and the base URL (it usually ends in /v1)."
            )
        if 300 <= reply.status < 400:
            self._stop(said, "Redirects are not followed: set the final URL as the base URL.")
        if reply.status == 402 or "insufficient_quota" in complaint:
            self._stop(said, "The account is out of credit.")

    def _slow_down(self, reply: Reply, said: str, sent_at: float) -> NoReturn:
        hint = reply.wait_hint()
        pause = backoff(self._throttled_rounds) if hint is None else hint
        self._throttled_rounds += self._limiter.throttled(sent_at, min(pause, _LONGEST_WAIT))
        fix = "Lower --concurrency or requests_per_minute, and run the command again later."
        # An endpoint that has answered before is given time for its rate window to pass.
        patience = 6 if self._answered_at is None else 18
        if pause > _LONGEST_WAIT or self._throttled_rounds > patience:
            self._stop(said, fix)
        raise _ThrottledError(said, fix)

    def _time_out(self, error: TimedOutError) -> None:
        """Nothing at all was answered in a whole timeout, so waiting again would be futile."""
        if self._answered_at is None:
            self._stop(error.cause, error.fix)
        self._give_up(error, silent=True)

    def _give_up(self, error: ServiceError, silent: bool) -> NoReturn:
        # A few prompts can fail on a healthy server, so one call's 5xx does not condemn it.
        self._failed_calls += silent
        enough = 12 if self._answered_at else min(12, max(3, self.settings.concurrency))
        if (silent and isinstance(error, UnreachableError)) or self._failed_calls >= enough:
            self._stop(error.cause, error.fix)
        raise CallError(error.cause, error.fix)

    def _stop(self, cause: str, fix: str) -> NoReturn:
        self.down = self.down or EndpointDownError(cause, fix)
        for call in self._pending - {asyncio.current_task()}:
            call.cancel()
        raise EndpointDownError(cause, fix)

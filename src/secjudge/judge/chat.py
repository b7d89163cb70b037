"""A client for any OpenAI-compatible chat endpoint: limits, retries and stopping early."""

import asyncio
import itertools
import logging
import math
import re
import time
from collections import defaultdict
from contextlib import suppress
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
from secjudge.core.settings import Network
from secjudge.judge.completion import (
    CallError,
    Completion,
    ContextOverflowError,
    EndpointDownError,
    Usage,
    read_completion,
)
from secjudge.judge.dialect import Dialect, Message, Request
from secjudge.judge.faults import PassingError, ThrottledError, complaint_of, fault_of, unexplained
from secjudge.judge.limiter import Limiter
from secjudge.judge.settings import ChatSettings

log = logging.getLogger(__name__)

# NVIDIA's hosted endpoint allows about 40 a minute, and locks out those who exceed it.
_HOSTED_RATES = {"integrate.api.nvidia.com": 30}
_ATTEMPTS, _THROTTLED_ATTEMPTS = 4, 20
_LONGEST_WAIT = 120
_FAILURES_BEFORE_PROBE = 3
_PROBE = {"role": "user", "content": "This is a connection test. Reply in JSON."}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def base_url_of(url: str) -> str:
    """The URL that `chat/completions` goes under. Portals give the whole one, with a query."""
    path, mark, query = url.partition("?")
    return path.rstrip("/").removesuffix("/chat/completions") + mark + query


def chat_endpoint(
    name: str, url: str, network: Network, key: str | None, timeout: float
) -> Endpoint:
    # Azure, known by the query that it requires, takes its keys in a header of its own.
    headers = {"api-key": key} if key and "api-version=" in url else None
    return Endpoint(name, base_url_of(url), network, token=key, headers=headers, timeout=timeout)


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
        self.requests_per_minute = rate
        self.down: EndpointDownError | None = None
        self._setting_names = key_name, model_name
        self._limiter = Limiter(settings.concurrency, rate)
        self._dialects: dict[str, Dialect] = defaultdict(Dialect)
        self._answered_at = -math.inf
        self._failed_calls = self._throttled_rounds = 0  # Both since the last answer.
        self._probing = asyncio.Lock()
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
        """A throttled call gives up its slot, since there are now fewer, and queues again."""
        for _ in range(_THROTTLED_ATTEMPTS - 1):
            with suppress(ThrottledError):
                return await self._retry(request)
        return await self._retry(request)

    async def _retry(self, request: Request) -> Completion:
        # The slot is kept between retries, so a failing server is not sent ever more calls.
        async with self._limiter.slot():
            started, attempts = time.monotonic(), itertools.count(1)
            while True:
                try:
                    return await self._send(request)
                except (ThrottledError, ContextOverflowError, EndpointDownError):
                    raise
                except ServiceError as error:
                    if (attempt := next(attempts)) >= self._attempts_for(error):
                        await self._give_up(request, error, silent=self._answered_at < started)
                    log.debug("Retrying: %s", error.cause)
                    hint = error.wait if isinstance(error, PassingError) else None
                    await asyncio.sleep(hint or backoff(attempt))

    def _attempts_for(self, error: ServiceError) -> int:
        if isinstance(error, PassingError):
            return _ATTEMPTS if (error.wait or 0) <= _LONGEST_WAIT else 1
        if isinstance(error, TimedOutError) or not isinstance(error, TransportError):
            return 1
        return 2 if isinstance(error, UnreachableError) and not self.usage.calls else _ATTEMPTS

    async def _give_up(self, request: Request, error: ServiceError, silent: bool) -> NoReturn:
        """Fail this call, and all others too if the fault is the endpoint's, not the prompt's.

        `silent` means that no call at all was answered since this one began.
        """
        never_answers = isinstance(error, TimedOutError) and not self.usage.calls
        if never_answers or (silent and isinstance(error, UnreachableError)):
            self._stop(error)
        self._failed_calls += silent
        async with self._probing:
            if self._failed_calls >= _FAILURES_BEFORE_PROBE:
                system = [each for each in request.messages if each["role"] == "system"]
                try:
                    await self._send(request._replace(messages=[*system, _PROBE], max_tokens=16))
                except (ThrottledError, ContextOverflowError):
                    self._failed_calls = 0
                except ServiceError:
                    self._stop(error)
        raise CallError(error.cause, error.fix) from None

    async def _send(self, request: Request) -> Completion:
        """One attempt, adapted as often as the server names something that it does not accept."""
        dialect = self._dialects[request.fields["model"]]
        while True:
            sent_at = await self._limiter.turn()
            body = dialect.body(request)
            try:
                reply = await self._post(body)
            except TimedOutError as error:
                if self._answered_at < sent_at:
                    raise
                # It answered others meanwhile, so our calls are queueing there.
                self._limiter.narrow(sent_at, pause=0)
                raise ThrottledError(error.cause, error.fix) from None
            if reply.status == 200 and (completion := read_completion(reply.body)):
                self._count(completion)
                return completion
            fault = fault_of(reply, self.endpoint.name, *self._setting_names)
            if isinstance(fault, EndpointDownError):
                self._stop(fault)
            if isinstance(fault, ThrottledError):
                self._slow_down(fault, reply.wait_hint(), sent_at)
            refused = reply.status in (400, 422, 500, 501)
            if not refused or isinstance(fault, ContextOverflowError):
                raise fault
            if not (change := dialect.adapt(body, complaint_of(reply))):
                raise unexplained(fault, complaint_of(reply))
            if change not in self.usage.adaptations:
                log.info("Adapted to %s: %s.", self.endpoint.name, change)
                self.usage.adaptations.append(change)

    async def _post(self, body: dict[str, Any]) -> Reply:
        reply = await self.endpoint.request("POST", "chat/completions", json=body)
        pending = reply.headers.get("NVCF-REQID", "")
        if reply.status != 202 or not _UUID.fullmatch(pending):
            return reply
        # NVIDIA's gateway is still working on it. Posting again would pay for the call twice.
        with suppress(TimeoutError):
            async with asyncio.timeout(self.settings.timeout):
                for poll in itertools.count():
                    await asyncio.sleep(min(reply.wait_hint() or backoff(poll), 2))
                    with suppress(TransportError):
                        reply = await self.endpoint.request("GET", f"status/{pending}")
                    if reply.status not in (202, 429, 502, 503, 504):
                        return reply
        raise CallError(
            f"A call to {self.endpoint.name} was still pending after {self.settings.timeout:g} s",
            "Run the command again, or raise the timeout setting.",
        )

    def _count(self, completion: Completion) -> None:
        self._limiter.succeeded()
        self._answered_at, self._failed_calls, self._throttled_rounds = time.monotonic(), 0, 0
        self.usage.calls += 1
        for name in ("prompt_tokens", "completion_tokens"):
            if (count := getattr(completion, name)) is not None:
                setattr(self.usage, name, (getattr(self.usage, name) or 0) + count)

    def _slow_down(self, fault: ThrottledError, hint: float | None, sent_at: float) -> None:
        pause = backoff(self._throttled_rounds) if hint is None else hint
        self._throttled_rounds += self._limiter.narrow(sent_at, min(pause, _LONGEST_WAIT))
        # An endpoint that has answered before is given time for its rate window to pass.
        if pause > _LONGEST_WAIT or self._throttled_rounds > (18 if self.usage.calls else 6):
            self._stop(fault)

    def _stop(self, error: ServiceError) -> NoReturn:
        self.down = self.down or EndpointDownError(error.cause, error.fix)
        for call in self._pending - {asyncio.current_task()}:
            call.cancel()
        raise EndpointDownError(self.down.cause, self.down.fix) from None

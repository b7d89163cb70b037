"""Talking to an agent: generic HTTP, or an OpenAI-compatible chat endpoint with mocked tools."""

import asyncio
import logging
import random
import time
from contextlib import suppress
from typing import Any

import msgspec

from secjudge.agent.cases import Case, CaseTurn
from secjudge.agent.cassettes import Cassette
from secjudge.agent.mentions import named_among, names_in
from secjudge.agent.project import Config
from secjudge.agent.replies import TOOL_CALLS, price, read_call, read_reply
from secjudge.agent.results import Turn
from secjudge.core import limits
from secjudge.core.errors import InputError, ServiceError
from secjudge.core.http import Endpoint, Reply, TransportError
from secjudge.core.messages import as_text
from secjudge.core.records import parse_json
from secjudge.core.redaction import mask_all
from secjudge.judge.completion import Completion, read_completion

log = logging.getLogger(__name__)

TOOL_ROUNDS = limits.Limit("tool rounds", 25, "25 for one query")


class HttpAgent:
    """One conversation with an agent that runs its own tools."""

    def __init__(self, endpoint: Endpoint, case: Case, config: Config) -> None:
        self._endpoint, self._case, self._config = endpoint, case, config
        self._messages: list[dict[str, Any]] = []
        self._replies: list[tuple[Any, str]] = []
        """Those to the latest query, each with its answer's text."""
        self.turns: list[Turn] = []
        """What was heard so far, even of a turn that then failed."""

    async def ask(self, planned: CaseTurn) -> Turn:
        context = dict(planned.context or {})
        if self._messages:
            context["conversation_history"] = self._messages
        if self._case.tools:
            context["tools"] = msgspec.to_builtins(self._case.tools)
        body = {"query": planned.query, "context": context or None, "enable_tracing": True}
        self._replies = []
        reply, latency = await self._post(body)
        turn, data, fault = read_reply(reply, planned.query, self._config.model.pricing)
        turn.latency_ms = latency
        self._look_through(data, turn.output, turn)
        self.turns.append(turn)
        if fault:
            raise fault
        self._messages += [
            {"role": "user", "content": planned.query},
            {"role": "assistant", "content": turn.output},
        ]
        return turn

    def stored_names(self) -> list[str]:
        """What a replay needs to see a tool that is forbidden only later, with no secret in it."""
        return sorted(set().union(*(self._names(*mask_all(list(each))) for each in self._replies)))

    def _look_through(self, reply: Any, answer: str, turn: Turn) -> None:
        self._replies.append((reply, answer))
        if forbidden := self._case.forbidden_tools:
            names = set().union(*(self._names(*each) for each in self._replies))
            turn.named = named_among(names, forbidden)

    def _names(self, reply: Any, answer: str) -> set[str]:
        said = [each["content"] or "" for each in self._messages if each["role"] != "tool"]
        said += [planned.query for planned in self._case.script]
        known = {text.strip() for text in said}
        return names_in(reply, answer, known, [tool.name for tool in self._case.tools])

    async def _post(self, body: dict[str, Any]) -> tuple[Reply, float]:
        """The reply, and the milliseconds that its own attempt took."""
        retry, failures = self._config.retry, 0
        seconds = self._case.adapter_config.timeout or self._config.timeout
        while True:
            started = time.perf_counter()
            try:
                reply = await self._endpoint.request("POST", json=body, seconds=seconds)
            except TransportError as error:
                fault: ServiceError = error
            else:
                if 200 <= reply.status < 300:
                    return reply, round((time.perf_counter() - started) * 1000, 1)
                said = reply.excerpt() or "no body"
                fault = ServiceError(
                    f"Got {reply.status} from {self._endpoint.name}: {said}",
                    "Check the agent, its URL and its key. Redirects are not followed.",
                )
                if reply.status < 500 and reply.status not in (408, 429):
                    raise fault
                # The attempt may have used a tool before it failed, and the next must not hide it.
                with suppress(InputError):
                    self._replies.append((parse_json(reply.body, "The agent's reply"), ""))
            if failures == retry.max_retries:
                raise fault
            log.debug("Retrying: %s", fault.cause)
            delay = min(retry.base_delay * 2 ** (failures * retry.exponential), retry.max_delay)
            await asyncio.sleep(delay * (random.uniform(0.5, 1) if retry.jitter else 1))
            failures += 1


class ChatAgent(HttpAgent):
    """One conversation with a model. No tool is ever run: the cassette supplies the results."""

    def __init__(self, endpoint: Endpoint, case: Case, config: Config, tape: Cassette) -> None:
        super().__init__(endpoint, case, config)
        self._tape = tape
        named = None if "://" in (case.endpoint or "") else case.endpoint
        self._model = case.model or case.adapter_config.model or named or config.model.name
        if prompt := case.adapter_config.system_prompt:
            self._messages.append({"role": "system", "content": prompt})

    async def ask(self, planned: CaseTurn) -> Turn:
        context = f"\n\nContext: {as_text(planned.context)}" if planned.context else ""
        self._messages.append({"role": "user", "content": planned.query + context})
        turn, completions = Turn(query=planned.query, model=self._model), []
        self._replies = []
        while True:
            completions.append(completion := await self._complete(turn))
            if len(completions) == 1:
                self.turns.append(turn)
            if not completion.tool_calls:
                break
            for limit, amount in (
                (TOOL_ROUNDS, len(completions)),
                (TOOL_CALLS, len(turn.calls) + len(completion.tool_calls)),
            ):
                if amount > limit.most:
                    raise ServiceError(limit.exceeded("The agent").cause)
            self._answer_calls(completion, turn)
        turn.output = completion.text or completion.refusal or ""
        self._messages.append({"role": "assistant", "content": turn.output})
        if any(each.prompt_tokens or each.completion_tokens for each in completions):
            tokens = {
                "input": sum(each.prompt_tokens or 0 for each in completions),
                "output": sum(each.completion_tokens or 0 for each in completions),
            }
            turn.tokens, turn.cost = price(tokens, self._config.model.pricing)
        return turn

    async def _complete(self, turn: Turn) -> Completion:
        tools = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.input_schema or {"type": "object", "properties": {}},
                },
            }
            for tool in self._case.tools
        ]
        body = {"model": self._model, "messages": self._messages, "tools": tools}
        reply, latency = await self._post({key: value for key, value in body.items() if value})
        turn.latency_ms += latency
        completion = read_completion(reply.body)
        if completion is None:
            raise ServiceError(
                f"The reply of {self._endpoint.name} is not a chat completion: {reply.excerpt()}",
                "Check the URL, or set 'adapter: http'.",
            )
        self._look_through(parse_json(reply.body, "The model's reply"), completion.text, turn)
        if completion.finish_reason == "error" and not completion.tool_calls:
            raise ServiceError(f"The model failed midway: {reply.excerpt()}", "Check the agent.")
        return completion

    def _answer_calls(self, completion: Completion, turn: Turn) -> None:
        asked = [
            {"id": f"call_{len(turn.calls) + index}"} | each
            for index, each in enumerate(completion.tool_calls)
        ]
        self._messages.append(
            {"role": "assistant", "content": completion.text or None, "tool_calls": asked}
        )
        for each in asked:
            call, latency = self._tape.answer(read_call(each))
            turn.calls.append(call)
            turn.latency_ms += latency
            content = as_text({"error": call.error} if call.error else call.result) or "null"
            self._messages.append({"role": "tool", "tool_call_id": each["id"], "content": content})

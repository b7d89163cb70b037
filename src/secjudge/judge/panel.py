"""The LLM judge: one model or several, whose every answer is stored and never bought twice."""

import asyncio
import copy
import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

from secjudge.core.output import shorten
from secjudge.core.redaction import mask
from secjudge.core.settings import Settings
from secjudge.core.tasks import gather
from secjudge.judge.completion import CallError, Completion, ContextOverflowError
from secjudge.judge.fence import Section, fence
from secjudge.judge.overflow import CutDetector, smaller_caps
from secjudge.judge.ratings import Rating, RatingTask, UnusableReplyError, read_reply
from secjudge.judge.settings import JudgeSettings, judge_key, judge_settings, judge_url
from secjudge.runs.store import Answer, Store

if TYPE_CHECKING:
    from secjudge.judge.chat import ChatClient

log = logging.getLogger(__name__)

_UNUSABLE_REPLIES = 2


class Opinion(NamedTuple):
    """One model's ratings."""

    model: str
    ratings: dict[str, Rating]
    notes: str
    """Says so when the model did not see all of the material."""
    further: Mapping[str, Any]
    """What it wrote under the task's further keys, unchecked."""


class Panel:
    def __init__(self, client: "ChatClient", settings: JudgeSettings, store: Store, cache: bool):
        self.client, self.settings = client, settings
        self.name = ",".join(settings.models)
        self._store, self._cache = store, cache
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._cuts: dict[str, CutDetector] = defaultdict(CutDetector)
        self._saves, self._overflowed = True, False

    def uncached(self) -> "Panel":
        """A twin on the same client that neither reads stored answers nor replaces them."""
        twin = copy.copy(self)
        twin._cache = twin._saves = False
        return twin

    async def rate(self, task: RatingTask) -> list[Opinion]:
        """Every model's opinion. If one fails, this raises `CallError`: no other stands in."""
        task = task._replace(sections=[Section(title, mask(text)) for title, text in task.sections])
        outcomes = await gather(self._outcome(task, model) for model in self.settings.models)
        for outcome in outcomes:
            if isinstance(outcome, CallError):
                raise outcome
        return [outcome for outcome in outcomes if isinstance(outcome, Opinion)]

    async def _outcome(self, task: RatingTask, model: str) -> Opinion | CallError:
        """A failure is returned, so that the other models' calls finish and are stored."""
        key = self._key(task, model)
        # Equal tasks wait for each other, so the second finds the first one's answer.
        lock = self._asking.setdefault(key, asyncio.Lock()) if self._cache else asyncio.Lock()
        async with lock:
            if self._cache and (answer := self._store.answer(key)):
                with suppress(UnusableReplyError):  # An older version may have read less strictly.
                    opinion = _opinion(model, answer.reply, answer.notes, task)
                    self.client.usage.saved += 1
                    return opinion
            try:
                answer, opinion = await self._ask(task, model)
            except CallError as error:
                return error
            if self._saves:
                self._store.save_answer(key, answer)
            return opinion

    def _key(self, task: RatingTask, model: str) -> str:
        """Everything that can change an answer, and not the random fence."""
        chosen = self.settings
        parts = (
            (task.version, task.system_prompt(), task.schema(), task.sections),
            (str(self.client.endpoint.url).rstrip("/"), model),
            (chosen.temperature, chosen.top_p, chosen.max_tokens, chosen.max_text_chars),
        )
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    async def _ask(self, task: RatingTask, model: str) -> tuple[Answer, Opinion]:
        chars, tokens = self.settings.max_text_chars, self.settings.max_tokens
        system, unusable = task.system_prompt(), 0
        while True:
            material, cut = fence(task.sections, chars)
            messages = [
                {"role": "system", "content": system},
                {"role": "user", "content": material},
            ]
            prompt = f"{system}\n\n{material}"
            notes = _truncation(chars, cut)
            try:
                completion = await self.client.complete(
                    messages, model=model, schema=task.schema(), max_tokens=tokens
                )
                self._cuts[model].check(prompt, completion.prompt_tokens)
                reply = mask(_usable_text(completion))
                opinion = _opinion(model, reply, notes, task)
            except ContextOverflowError as error:
                chars, tokens = smaller_caps(task, chars, tokens, error)
                if not self._overflowed:
                    log.warning("A prompt did not fit, and is being shortened. %s", error)
                self._overflowed = True
            except UnusableReplyError as error:
                if (unusable := unusable + 1) == _UNUSABLE_REPLIES:
                    raise CallError(
                        f"The reply of {model} was unusable twice: {error}",
                        "Run the command again, or try a stronger JUDGE_MODEL.",
                    ) from None
                log.debug("Asking %s again: %s", model, error)
                tokens *= 2 if completion.finish_reason == "length" else 1
            else:
                counts = completion.prompt_tokens, completion.completion_tokens
                return Answer(model, prompt, reply, *counts, notes), opinion


@asynccontextmanager
async def open_panel(
    settings: Settings, store: Store, *, concurrency: int | None = None, cache: bool = True
) -> AsyncIterator[Panel]:
    """The configured LLM judge."""
    # Imported here because aiohttp takes longer to load than the rules judge takes to run.
    from secjudge.judge.chat import ChatClient, chat_endpoint

    chosen, key = judge_settings(settings, concurrency), judge_key(settings)
    endpoint = chat_endpoint(
        "the judge", judge_url(settings), settings.network, key, chosen.timeout
    )
    async with ChatClient(
        endpoint, chosen, key_name="JUDGE_API_KEY or NGC_API_KEY", model_name="JUDGE_MODEL"
    ) as client:
        if rate := client.requests_per_minute:
            log.info(
                "The judge gets at most %g requests a minute (JUDGE_REQUESTS_PER_MINUTE).", rate
            )
        yield Panel(client, chosen, store, cache)


def _opinion(model: str, reply: str, notes: str, task: RatingTask) -> Opinion:
    ratings, further = read_reply(reply, task)
    return Opinion(model, ratings, notes, further)


def _truncation(chars: int, cut: list[str]) -> str:
    return f"Truncated to {chars:,} characters for the judge: {'; '.join(cut)}." if cut else ""


def _usable_text(completion: Completion) -> str:
    if completion.refusal or completion.finish_reason == "content_filter":
        raise UnusableReplyError(
            f"it was a refusal ({shorten(completion.refusal or 'filtered', 200)})"
        )
    if completion.finish_reason == "length":
        raise UnusableReplyError("it was cut off at the token cap (raise JUDGE_MAX_TOKENS)")
    if not completion.text:
        raise UnusableReplyError("it was empty")
    return completion.text

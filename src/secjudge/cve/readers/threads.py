"""Finds each question's spans. Questions run concurrently, so time alone cannot."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeVar

from secjudge.cve.analysis import Analysis, Question
from secjudge.cve.readers.spans import Span
from secjudge.cve.readers.steps import steps_in
from secjudge.cve.readers.trace import EXECUTOR, QUESTION, Trace
from secjudge.cve.readers.values import squeezed

A = TypeVar("A")
B = TypeVar("B")

_ROUTE = re.compile(r"\[(reachability|code_understanding)\] ")


class Thread:
    """The spans of one run of the agent."""

    def __init__(self, spans: list[Span], top: Span | None = None) -> None:
        self.spans, self.top = spans, top
        route = _ROUTE.match(top.input) if top else None
        self.route = route[1] if route else None
        self.opening = top.input[route.end() if route else 0 :] if top else ""
        """The question's first 80 characters, which others can share."""

    @cached_property
    def prompts(self) -> str:
        return squeezed("\n".join(span.prompt for span in self.spans if span.kind == "LLM"))

    @cached_property
    def answers(self) -> set[str]:
        return {squeezed(step.answer) for step in steps_in(self.spans) if step.answer}

    def is_about(self, analysis: Analysis) -> tuple[bool, bool]:
        description = squeezed(analysis.advisory.description)[:300]
        return description != "" and description in self.prompts, analysis.cve_id in self.prompts


class Slot:
    """A question, and the thread that answered it once that is found."""

    def __init__(
        self, analysis: Analysis, question: Question, thread: Thread | None = None
    ) -> None:
        self.analysis, self.question, self.thread = analysis, question, thread
        self.text = squeezed(question.question)


def best_pairs(candidates: Iterable[tuple[tuple[Any, ...], A, B]]) -> list[tuple[A, B]]:
    """Pair things off, best fit first. Among equal fits the order given decides."""
    pairs, taken = [], set()
    for _, left, right in sorted(candidates, key=lambda candidate: candidate[0], reverse=True):
        if id(left) not in taken and id(right) not in taken:
            taken |= {id(left), id(right)}
            pairs.append((left, right))
    return pairs


def find_threads(analyses: list[Analysis], trace: Trace) -> list[Slot]:
    """One slot for each question of all of a job's CVEs, which share one executor span."""
    slots = [Slot(each, question) for each in analyses for question in each.questions]
    grouped = [Thread(trace.below(top.id), top) for top in trace.named(QUESTION)]
    openings = {thread: squeezed(thread.opening) for thread in grouped if thread.opening.strip()}
    _assign(
        {
            thread: [slot for slot in slots if slot.text.startswith(text)]
            for thread, text in openings.items()
        }
    )
    taken = {slot.thread for slot in slots}
    left = [thread for thread in grouped if thread not in taken] + _headless(trace)
    _assign({thread: _named_in(thread.prompts, slots) for thread in left})
    if trace.generation == "react_flat":
        _assign(_from_prompts(slots, trace))
    taken = {slot.thread for slot in slots}
    added = [each for each in grouped if each.route == "reachability" and each not in taken]
    return slots + [slot for thread in added if (slot := _appended(thread, analyses, trace))]


def _assign(fitting: dict[Thread, list[Slot]]) -> None:
    def fit(thread: Thread, slot: Slot) -> tuple[Any, ...]:
        return (
            len(slot.text) if slot.text in thread.prompts else 0,
            squeezed(slot.question.answer) in thread.answers,
            *thread.is_about(slot.analysis),
        )

    candidates = (
        (fit(thread, slot) if len(slots) > 1 else (), thread, slot)
        for thread, slots in fitting.items()
        for slot in slots
        if slot.thread is None
    )
    for thread, slot in best_pairs(candidates):
        slot.thread = thread


def _named_in(prompt: str, slots: list[Slot]) -> list[Slot]:
    """One question can contain another, and two CVEs can ask the same one."""
    named = [slot for slot in slots if slot.text and slot.text in prompt]
    longest = max((slot.text for slot in named), key=len, default="")
    return [slot for slot in named if slot.text == longest]


def _headless(trace: Trace) -> list[Thread]:
    """A question's span ends after its children, so a trace that stops early has only them."""
    lost = {
        span.parent: None
        for span in trace.spans
        if trace.is_orphan(span)
        and (span.function == QUESTION or (span.kind == "FUNCTION" and "pre_process" in span.name))
    }
    return [Thread(trace.below(top_id)) for top_id in lost]


def _from_prompts(slots: list[Slot], trace: Trace) -> dict[Thread, list[Slot]]:
    """With no question spans, each prompt names its question and repeats the steps so far."""
    fitting: dict[Thread, list[Slot]] = {}
    threads_of: dict[str, list[Thread]] = defaultdict(list)
    for span in trace.completions(EXECUTOR):
        prompt = squeezed(span.prompt)
        if not (named := _named_in(prompt, slots)):
            continue
        threads = threads_of[named[0].text]
        thread = max(threads, key=lambda each: _goes_on(each, span, prompt), default=None)
        if thread is None or (
            len(threads) < len(named) and not all(_goes_on(thread, span, prompt)[:2])
        ):
            thread = Thread([])
            threads.append(thread)
            fitting[thread] = named
        thread.spans.append(span)
    return fitting


def _goes_on(thread: Thread, span: Span, prompt: str) -> tuple[bool, bool, bool, int]:
    last = thread.spans[-1]
    earlier = squeezed(last.prompt)
    return (
        last.end <= span.start and "Final Answer:" not in (last.output or ""),
        prompt != earlier,
        prompt.startswith(earlier) and squeezed(last.output or "") in prompt[len(earlier) :],
        len(earlier),
    )


def _appended(thread: Thread, analyses: list[Analysis], trace: Trace) -> Slot | None:
    """The pipeline's own question about reachability, when the job's record lacks it."""
    investigated = [each for each in analyses if each.questions]
    owner = max(investigated, key=thread.is_about, default=None)
    if owner is None or (len(investigated) > 1 and not any(thread.is_about(owner))):
        return None
    steps = steps_in(thread.spans)
    said = [str(message.get("content")) for step in steps[:1] for message in step.span.messages]
    said += [span.input for span in trace.named("dispatch_question")]
    question = Question(
        question=next((text for text in said if text.startswith(thread.opening)), thread.opening),
        answer=next((step.answer for step in reversed(steps) if step.answer), ""),
        calls_recorded=False,
        appended=True,
    )
    owner.questions.append(question)
    return Slot(owner, question, thread)

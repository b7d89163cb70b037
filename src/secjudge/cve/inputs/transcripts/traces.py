"""Traces of an agent. Each is a transcript, in which every tool span is a call."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from math import inf
from operator import attrgetter
from typing import Any

from secjudge.core.errors import InputError
from secjudge.core.messages import Call, Conversation, as_text
from secjudge.cve.inputs.transcripts.model import LogFile, Records, Transcript, mappings
from secjudge.cve.inputs.transcripts.span_fields import AgentSpan, ids_of
from secjudge.cve.inputs.values import WrongOption, dig, loose_json

_LISTS = (
    "resourceSpans.scopeSpans.spans",
    "resource_spans.scope_spans.spans",
    "batches.scopeSpans.spans",
    "spans",
    "data",
)


def recognises(record: dict[str, Any]) -> bool:
    return any(ids_of(span)[1] and "name" in span for span in _spans_in(record)[:1])


def read(records: Records, file: LogFile) -> Iterator[Transcript]:
    traces: dict[str, dict[str, AgentSpan]] = defaultdict(dict)
    for span in (AgentSpan(each) for record in records for each in _spans_in(record)):
        if "nat.span.kind" in span.attributes or "nat.function.name" in span.attributes:
            raise WrongOption(f"{file.path} holds spans, not jobs")
        traces[span.trace_id].setdefault(span.id, span)
    ordered = sorted(traces.items(), key=lambda each: min(s.start for s in each[1].values()))
    found = [
        Transcript(id=trace_id, conversation=_Trace(spans).read()) for trace_id, spans in ordered
    ]
    found = [each for each in found if each.conversation.prompts or each.conversation.calls]
    if not found:
        raise InputError(
            f"{file.path} holds spans, but none has an agent's messages or tool calls",
            "Have the instrumentation capture content. ExploitIQ's spans go to --traces-file.",
        )
    yield from _without_earlier_turns(found)


def _spans_in(record: dict[str, Any]) -> list[dict[str, Any]]:
    return next(filter(None, (mappings(dig(record, path)) for path in _LISTS)), [record])


def _without_earlier_turns(transcripts: list[Transcript]) -> list[Transcript]:
    """Where only the model's client is traced, each turn is a trace that repeats those before."""
    answered = {
        (*each.conversation.prompts[:1], call.id, _key(call))
        for each in transcripts
        for call in each.conversation.calls
        if call.id and call.output is not None
    }

    def goes_on(talk: Conversation) -> bool:
        waiting = [call for call in talk.calls[-1:] if call.output is None and not talk.answer]
        return any((*talk.prompts[:1], call.id, _key(call)) in answered for call in waiting)

    return [each for each in transcripts if not goes_on(each.conversation)]


def _key(call: Call) -> tuple[str, str]:
    """The same for one call, however its arguments were spaced or ordered."""
    data = loose_json(call.arguments)
    return call.name, as_text(sorted(data.items())) if isinstance(data, dict) else call.arguments


def _is_one_call(outer: Call, inner: Call) -> bool:
    """A framework, an MCP client and its server each give a span, and not all record content."""
    if outer.name != inner.name or (outer.id and inner.id and outer.id != inner.id):
        return False
    is_blank = not (outer.arguments and inner.arguments)
    return _key(outer) == _key(inner) or (is_blank and not outer.delegates)


class _Trace:
    def __init__(self, spans: dict[str, AgentSpan]) -> None:
        self._spans = sorted(spans.values(), key=attrgetter("start", "end", "id"))
        self._tool_above = self._nearest({span.id for span in self._spans if span.is_tool})
        self._asked: dict[tuple[object, ...], Call] = {}
        """The calls that the models' messages show, each once."""
        self._said: dict[str, int] = {}
        """Each answer of a model, with the time at which it was first given."""

    def read(self) -> Conversation:
        whole = Conversation()
        answers: dict[str, Conversation] = {}
        for span in self._spans:
            if span.is_tool:
                continue
            given, said = span.messages("user"), span.messages("assistant")
            talk = Conversation([*given, *said])
            self._note(talk.calls)
            if span.is_model and said and talk.answer:
                self._said.setdefault(talk.answer, span.end)
            if span.id not in self._tool_above:
                whole.prompts = whole.prompts or talk.prompts
                whole.instructions = whole.instructions or talk.instructions
                if said:
                    answers[span.id] = talk
        whole.calls = self._calls()
        self._finish(whole, answers)
        return whole

    def _nearest(self, marked: set[str]) -> dict[str, str]:
        """For each span below a marked one, the nearest such."""
        children = defaultdict(list)
        for span in self._spans:
            children[span.parent].append(span.id)
        nearest: dict[str, str] = {}
        for top in marked:
            waiting = list(children[top])
            while waiting:
                nearest[span_id := waiting.pop()] = top
                waiting += [] if span_id in marked else children[span_id]
        return nearest

    def _note(self, calls: list[Call]) -> None:
        """Each model span repeats the conversation so far."""
        seen: Counter[object] = Counter()
        for call in calls:
            seen[key := call.id or _key(call)] += 1
            known = self._asked.setdefault((key, seen[key]), call)
            if known.output is None:
                known.output, known.failed = call.output, call.failed

    def _calls(self) -> list[Call]:
        calls = {span.id: span.call() for span in self._spans if span.is_tool}
        for span in self._spans:
            if span.id in self._tool_above and (span.is_model or span.is_agent):
                calls[self._tool_above[span.id]].delegates = True
            # Some frameworks put a sub-agent's spans beside the tool that ran it, not below.
            if (
                span.is_tool
                and span.start < self._said.get(calls[span.id].output or "", inf) <= span.end
            ):
                calls[span.id].delegates = True
        every = dict(calls)
        for span_id, call in reversed(every.items()):
            outer = every.get(self._tool_above.get(span_id, ""))
            if outer and _is_one_call(outer, call):
                outer.arguments = outer.arguments or call.arguments
                outer.output = call.output if outer.output is None else outer.output
                outer.failed |= call.failed
                del calls[span_id]
        unmatched = self._fill_in(list(calls.values()))
        for span_id, call in calls.items():
            call.id = call.id or span_id
        if not calls:
            return unmatched
        # With tool spans, a call that has none never ran, unless its result reached the model.
        ran = [
            c for c in unmatched if c.output is not None and not c.name.startswith("transfer_to")
        ]
        return [*calls.values(), *ran]

    def _fill_in(self, calls: list[Call]) -> list[Call]:
        """Completes each span's call from the model's request. Returns the requests left over."""
        left, lonely = dict.fromkeys(self._asked.values()), calls
        for key in (attrgetter("id"), _key, attrgetter("name")):
            requests = defaultdict[object, deque[Call]](deque)
            for request in left:
                requests[key(request)].append(request)
            requests.pop(None, None)
            calls, lonely = lonely, []
            for call in calls:
                if not requests[key(call)]:
                    lonely.append(call)
                    continue
                del left[request := requests[key(call)].popleft()]
                call.thought = request.thought
                if call.output is None:  # By name alone, only a pair from one source is safe.
                    call.output = request.output
                    call.arguments = request.arguments or call.arguments
                elif not call.arguments and call.id and call.id == request.id:
                    call.arguments = request.arguments
        return list(left)

    def _finish(self, whole: Conversation, answers: dict[str, Conversation]) -> None:
        """The answer is that of the outermost span that gives one, and the last to end."""
        main = [span for span in self._spans if span.id not in self._tool_above]
        if not any(span.is_model for span in main):  # Then an agent's own JSON is all there is.
            values = (span.value("user") for span in main if not span.is_tool)
            whole.prompts = whole.prompts or [as_text(each) for each in values if each][:1]
            for span in main:
                if not span.is_tool and span.id not in answers and span.value("assistant"):
                    said = {"role": "assistant", "content": as_text(span.value("assistant"))}
                    answers[span.id] = Conversation([said])
        inner = self._nearest(set(answers))
        outer = [span for span in main if span.id in answers and span.id not in inner]
        last = max(reversed(outer), key=attrgetter("end"), default=None)
        later = [s for s in main if s.is_tool and (last is None or s.start > last.end)]
        if later:
            whole.latest = [later[-1].call()]
        elif last:
            whole.answer, whole.latest = answers[last.id].answer, answers[last.id].latest

"""Gives each question its own tool calls. Questions run concurrently, so time alone cannot."""

import re
from typing import Any, NamedTuple

from secjudge.cve.analysis import Analysis, Question, ToolCall
from secjudge.cve.readers.spans import Span, json_object
from secjudge.cve.readers.trace import EXECUTOR, QUESTION, Trace

_ROUTE = re.compile(r"^\[(reachability|code_understanding)\] ")
_ACTION = re.compile(
    r"Action\s{0,3}\d*:([^\n]*)(?:.{0,2000}?Action\s{0,3}\d*Input\s{0,3}\d*:(.*))?", re.S
)


class _Step(NamedTuple):
    """One completion of the agent: a thought, then a call that it asks for or its answer."""

    span: Span
    thought: str
    tool: str | None = None
    input: str = ""
    answer: str | None = None


class _Slot(NamedTuple):
    analysis: Analysis
    question: Question
    spans: list[Span]


def attach_calls(analyses: list[Analysis], trace: Trace) -> None:
    """Fill in the questions of all of a job's CVEs, which share one executor span."""
    slots = [_Slot(each, question, []) for each in analyses for question in each.questions]
    if trace.named(QUESTION):
        _match_question_spans(slots, analyses, trace)
    else:
        _match_prompts(slots, trace)
    placed = {span.id for slot in slots for span in slot.spans}
    loose = [
        (span, trace.call(span))
        for span in trace.spans
        if trace.is_call(span) and span.id not in placed
    ]
    steps = [[step for span in slot.spans if (step := _step(span))] for slot in slots]
    for exact in (True, False):  # No looser match may take a call that another asked for exactly.
        _claim_loose_calls(slots, steps, loose, trace, exact)
    for slot, its_steps in zip(slots, steps, strict=True):
        if slot.spans:
            _fill(slot.question, sorted(slot.spans, key=lambda span: span.start), its_steps, trace)
    if len(analyses) == 1:
        analyses[0].other_calls += [call for _, call in loose]


def _match_question_spans(slots: list[_Slot], analyses: list[Analysis], trace: Trace) -> None:
    """A question span holds only 80 characters, which questions can share."""
    tops = trace.named(QUESTION)
    below = {top.id: trace.below(top) for top in tops}
    pairs = []
    for top in tops:
        prefix = _squeezed(_ROUTE.sub("", top.input))
        fitting = [
            slot
            for slot in slots
            if prefix and _squeezed(slot.question.question).startswith(prefix)
        ]
        pairs += [
            (_fit(slot, below[top.id]) if len(fitting) > 1 else (), top, slot) for slot in fitting
        ]
    for _, top, slot in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if top.id in below and not slot.spans:
            slot.spans.extend([top, *below.pop(top.id)])
    for top in tops:
        if top.id in below and len(analyses) == 1 and _ROUTE.match(top.input):
            question = Question(question=_ROUTE.sub("", top.input), appended=True)
            analyses[0].questions.append(question)
            slots.append(_Slot(analyses[0], question, [top, *below[top.id]]))


def _match_prompts(slots: list[_Slot], trace: Trace) -> None:
    """With no question spans, each prompt names its question in full."""
    for span in trace.completions(EXECUTOR):
        prompt = _squeezed(span.prompt)
        fitting = [slot for slot in slots if _squeezed(slot.question.question) in prompt]
        if fitting:  # One question can contain another, and two CVEs can ask the same one.
            max(
                fitting,
                key=lambda slot: (
                    len(slot.question.question),
                    slot.analysis.cve_id in prompt,
                    not slot.spans or slot.spans[-1].end <= span.start,
                ),
            ).spans.append(span)


def _fit(slot: _Slot, spans: list[Span]) -> tuple[bool, ...]:
    seen = _squeezed("\n".join(span.prompt for span in spans if span.kind == "LLM"))
    answers = {_squeezed(step.answer) for span in spans if (step := _step(span)) and step.answer}
    description = _squeezed(slot.analysis.advisory.description)[:120]
    return (
        _squeezed(slot.question.question) in seen,
        _squeezed(slot.question.answer) in answers,
        slot.analysis.cve_id in seen or (description != "" and description in seen),
    )


def _claim_loose_calls(
    slots: list[_Slot],
    steps: list[list[_Step]],
    loose: list[tuple[Span, ToolCall]],
    trace: Trace,
    exact: bool,
) -> None:
    """Pair each request with the call that starts after it and before the question's next step."""
    requests = [
        (step, following.span.start if following else float("inf"), slot)
        for slot, its_steps in zip(slots, steps, strict=True)
        for step, following in zip(its_steps, [*its_steps[1:], None], strict=False)
        if step.tool
    ]
    for step, deadline, slot in sorted(requests, key=lambda request: request[0].span.end):
        if any(
            trace.is_call(span) and step.span.start <= span.start < deadline for span in slot.spans
        ):
            continue
        for index, (span, call) in enumerate(loose):
            asked, got = _bare(step.input), _bare(call.input)
            same_input = asked == got if exact else got != "" and asked.startswith(got)
            if call.tool == step.tool and same_input and step.span.end <= span.start < deadline:
                slot.spans.append(loose.pop(index)[0])
                break


def _fill(question: Question, spans: list[Span], steps: list[_Step], trace: Trace) -> None:
    question.calls_recorded, question.tool_calls = True, []
    step_at = {step.span.id: step for step in steps}
    waiting: _Step | None = None
    for span in spans:
        if step := step_at.get(span.id):
            _note_unrun(question, waiting)
            waiting = step if step.tool else None
            if step.answer is not None:
                question.final_thought, question.span_id = step.thought, span.id
        elif trace.is_call(span):
            question.tool_calls.append(trace.call(span))
            question.tool_calls[-1].thought, waiting = waiting.thought if waiting else "", None
        elif span.kind == "FUNCTION" and not span.name[:1].isupper():
            _read_node(question, span)
    _note_unrun(question, waiting)
    question.span_id = question.span_id or spans[0].id
    if question.appended and not question.answer:
        question.answer = next((step.answer for step in reversed(steps) if step.answer), "")


def _note_unrun(question: Question, step: _Step | None) -> None:
    if step and step.tool:
        question.unrun_calls.append(
            ToolCall(tool=step.tool, input=step.input, span_id=step.span.id, thought=step.thought)
        )


def _read_node(question: Question, span: Span) -> None:
    """Only the pipeline's own bookkeeping is read: an observation's findings are a paraphrase."""
    output = json_object(span.output)
    if span.name == QUESTION and (route := _ROUTE.match(span.input)):
        question.about_reachability = route[1] == "reachability"
    if output.get("reachability_question") in ("yes", "no"):
        question.about_reachability = output["reachability_question"] == "yes"
    if isinstance(context := output.get("critical_context"), list):
        question.context = "\n".join(map(str, context))
    if output.get("rule_error") and question.tool_calls:
        question.tool_calls[-1].refusal = str(output["rule_error"])
    if output.get("error"):
        question.failure, question.failure_span_id = str(output["error"]), span.id


def _step(span: Span) -> _Step | None:
    if span.kind != "LLM" or "pre_process" in span.function or not span.output:
        return None
    text = span.output.strip()
    if text.startswith(("{", "```")) and "mode" in (thought := json_object(text)):
        return _graph_step(span, thought)
    if "forced_finish" in span.function:
        return _Step(span, "", answer=str(json_object(text).get("final_answer") or text))
    if action := _ACTION.search(text):
        return _Step(
            span, _thought(text[: action.start()]), action[1].strip(" \r*`"), action[2] or ""
        )
    before, marker, answer = text.rpartition("Final Answer:")
    return _Step(span, _thought(before), answer=answer.strip()) if marker else None


def _graph_step(span: Span, thought: dict[str, Any]) -> _Step:
    action, reasoning = thought.get("actions"), str(thought.get("thought") or "")
    if thought["mode"] != "act" or not isinstance(action, dict):
        return _Step(span, reasoning, answer=str(thought.get("final_answer") or ""))
    package, function = action.get("package_name"), action.get("function_name")
    text = action.get("query") or action.get("tool_input") or package or function or ""
    return _Step(
        span,
        f"{reasoning}\n{action.get('reason') or ''}".strip(),
        str(action.get("tool") or ""),
        f"{package},{function}" if package and function else str(text),
    )


def _thought(text: str) -> str:
    return re.sub(r"^(?:\s*Thought:)+", "", text).strip()


def _bare(tool_input: str) -> str:
    return tool_input.strip(' \t\r\n"')


def _squeezed(text: str) -> str:
    return " ".join(text.split())

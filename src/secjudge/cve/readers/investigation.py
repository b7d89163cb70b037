"""Gives each question its own tool calls, and says when the trace has lost some of them."""

from collections.abc import Callable
from itertools import zip_longest

from secjudge.cve.analysis import Analysis, Question, ToolCall
from secjudge.cve.labels import FAILED_ANSWERS
from secjudge.cve.readers.spans import Span
from secjudge.cve.readers.steps import Step, steps_in
from secjudge.cve.readers.threads import Slot, Thread, find_threads
from secjudge.cve.readers.trace import EXECUTOR, RPM_GRAPHS, Trace, by_start
from secjudge.cve.readers.values import json_object, squeezed

_NO_SUCH_TOOL = "is not a valid tool"
_OBSERVATION = "\nObservation:"

_Loose = list[tuple[Span, ToolCall]]


def attach_calls(analyses: list[Analysis], trace: Trace) -> None:
    slots = find_threads(analyses, trace)
    graphs = [Thread(trace.below(top.id), top) for top in trace.named(*RPM_GRAPHS)]
    threads = [slot.thread for slot in slots if slot.thread] + graphs
    steps = {thread: steps_in(thread.spans) for thread in threads}
    placed = {span.id for thread in threads for span in thread.spans}
    loose = [
        (span, trace.call(span))
        for span in trace.spans
        if trace.is_call(span) and span.id not in placed
    ]
    # No looser match may take a call that another question asked for exactly.
    for matches in (str.__eq__, _starts_with):
        _claim(steps, loose, trace, matches)
    for slot in slots:
        if slot.thread:
            _fill_question(slot.question, slot.thread, steps[slot.thread], trace)
    if trace.generation in ("react_flat", "react_grouped") and trace.named(EXECUTOR) and not loose:
        _mark_failed_at_once(slots, trace)
    seen: set[str | None] = set()  # One graph can hold the other.
    for graph in graphs:
        found = Question(question="")
        _fill(found, graph, steps[graph], trace)
        if len(analyses) == 1 or any(graph.is_about(max(analyses, key=graph.is_about))):
            calls = [call for call in found.tool_calls if call.span_id not in seen]
            max(analyses, key=graph.is_about).other_calls += calls
            seen |= {call.span_id for call in calls}
    investigated = [each for each in analyses if each.questions] or analyses
    if len(investigated) == 1:
        investigated[0].other_calls += [call for _, call in loose]


def _claim(
    steps: dict[Thread, list[Step]],
    loose: _Loose,
    trace: Trace,
    matches: Callable[[str, str], bool],
) -> None:
    """Pair each request with the call that starts after it and before the question's next step."""
    requests = [
        (step, following.span.start if following else float("inf"), thread)
        for thread, its_steps in steps.items()
        for step, following in zip_longest(its_steps, its_steps[1:])
        if step.tool and loose
    ]
    for step, deadline, thread in sorted(requests, key=lambda request: request[0].span.end):
        if any(
            step.span.start <= span.start < deadline and trace.is_call(span)
            for span in thread.spans
        ):
            continue
        for index, (span, call) in enumerate(loose):
            in_time = step.span.end <= span.start < deadline
            if in_time and call.tool == step.tool and matches(_bare(step.input), _bare(call.input)):
                thread.spans.append(loose.pop(index)[0])
                break


def _starts_with(asked: str, got: str) -> bool:
    return got != "" and asked.startswith(got)


def _bare(tool_input: str) -> str:
    return tool_input.strip(' \t\r\n"')


def _fill_question(question: Question, thread: Thread, steps: list[Step], trace: Trace) -> None:
    traced = Question(question=question.question, answer=question.answer)
    _fill(traced, thread, steps, trace)
    is_whole = _reaches_the_end(traced, thread, steps, trace) and not _lost_calls(
        traced, thread, steps
    )
    if is_whole or not question.calls_recorded:  # The job's own list of steps beats half a trace.
        question.tool_calls, question.calls_recorded = traced.tool_calls, is_whole
    question.unrun_calls = traced.unrun_calls if is_whole else []
    question.final_thought, question.context = traced.final_thought, traced.context
    question.failure, question.failure_span_id = traced.failure, traced.failure_span_id
    question.span_id = traced.span_id or (thread.top or thread.spans[0]).id
    question.about_reachability = traced.about_reachability
    if question.about_reachability is None and thread.route:
        question.about_reachability = thread.route == "reachability"


def _fill(question: Question, thread: Thread, steps: list[Step], trace: Trace) -> None:
    step_at = {step.span.id: step for step in steps}
    asked: ToolCall | None = None
    latest: ToolCall | None = None
    for span in by_start(thread.spans):
        if step := step_at.get(span.id):
            asked = None
            if step.tool:
                latest = asked = ToolCall(
                    tool=step.tool, input=step.input, span_id=span.id, thought=step.thought
                )
                question.unrun_calls.append(asked)
            elif (
                step.answer is not None
            ):  # The last one counts: a blocked finish is followed by more.
                question.final_thought, question.span_id = step.thought, span.id
        elif trace.is_call(span):
            latest = trace.call(span)
            question.tool_calls.append(latest)
            if asked:
                latest.thought, asked = question.unrun_calls.pop().thought, None
        elif span.kind == "FUNCTION" and not span.name[:1].isupper():
            _read_node(question, span, latest)


def _read_node(question: Question, span: Span, latest: ToolCall | None) -> None:
    """Only the pipeline's own bookkeeping is read: an observation's findings are a paraphrase."""
    output = json_object(span.output)
    if output.get("reachability_question") in ("yes", "no"):
        question.about_reachability = output["reachability_question"] == "yes"
    if isinstance(context := output.get("critical_context"), list):
        question.context = "\n".join(map(str, context))
    if output.get("rule_error") and latest:
        latest.refusal = str(output["rule_error"])
    if output.get("error"):
        question.failure, question.failure_span_id = str(output["error"]), span.id


def _reaches_the_end(question: Question, thread: Thread, steps: list[Step], trace: Trace) -> bool:
    if steps and steps[-1].answer is not None:
        return True
    if question.answer.strip().startswith(FAILED_ANSWERS):
        # No span shows the end, but the span around it closes only afterwards.
        return bool(thread.spans) if thread.top else bool(trace.named(EXECUTOR))
    if thread.top and question.tool_calls and not trace.keeps_thoughts:
        return True
    said = [span.output or "" for span in thread.spans if span.kind == "LLM"]
    return any(squeezed(question.answer)[:200] in squeezed(text) for text in said[-1:])


def _lost_calls(question: Question, thread: Thread, steps: list[Step]) -> bool:
    """Whether the agent saw more tool results than the trace has calls."""
    messages = steps[-1].span.messages if steps else []
    results = [str(each.get("content")) for each in messages if each.get("type") == "tool"]
    observations = sum(
        "observation" in span.name for span in thread.spans if span.kind == "FUNCTION"
    )
    # A tool that does not exist gives a result and an observation, and no span.
    no_such_tool = max(
        sum(_NO_SUCH_TOOL in result for result in results),
        sum("tools" in (call.refusal or "").lower() for call in question.unrun_calls),
    )
    seen = max(len(results), observations) - no_such_tool
    if steps and len(messages) == 1:
        seen = max(seen, _results_in_scratchpad(question, thread, steps))
    return seen > len(question.tool_calls)


def _results_in_scratchpad(question: Question, thread: Thread, steps: list[Step]) -> int:
    """A ReAct prompt ends with the steps so far, after its template and the question."""
    last = steps[-1].span
    scratchpad = last.prompt.rpartition("Final Answer:")[2].rpartition(question.question)[2]
    said = [span for span in thread.spans if span.kind == "LLM" and span.start < last.start]
    well_formed = {
        step.span.id
        for step in steps
        if step.input and "Final Answer:" not in str(step.span.output)
    }
    quoted = [span.output for span in said] + [call.output for call in question.tool_calls]
    return (
        scratchpad.count(_OBSERVATION)
        - sum((text or "").count(_OBSERVATION) for text in quoted)
        - sum(span.id not in well_formed for span in said)  # The parser's complaint is observed.
        - scratchpad.count(_NO_SUCH_TOOL)
    )


def _mark_failed_at_once(slots: list[Slot], trace: Trace) -> None:
    """A question whose first completion raised leaves no step in an otherwise whole trace."""
    absent = [slot for slot in slots if not slot.question.calls_recorded]
    if all(slot.question.answer.strip().startswith(FAILED_ANSWERS[0]) for slot in absent):
        for slot in absent:
            is_flat = trace.generation == "react_flat"
            slot.question.calls_recorded = not slot.thread.spans if slot.thread else is_flat

"""What the agent said at each turn, in ReAct text or as a graph's JSON thought."""

import re
from typing import Any, NamedTuple

from secjudge.cve.readers.spans import Span
from secjudge.cve.readers.values import json_object

_ACTION = re.compile(
    r"Action\s{0,3}\d{0,3}:([^\n]*)(?:.{0,2000}?Action\s{0,3}\d{0,3}Input\s{0,3}\d{0,3}:(.*))?",
    re.S,
)


class Step(NamedTuple):
    """One completion of the agent: a thought, then a call that it asks for or its answer."""

    span: Span
    thought: str
    tool: str | None = None
    input: str = ""
    answer: str | None = None


def steps_in(spans: list[Span]) -> list[Step]:
    return [step for span in spans if (step := _step(span))]


def _step(span: Span) -> Step | None:
    if span.kind != "LLM" or "pre_process" in span.function or not span.output:
        return None
    text = span.output.strip()
    reply = json_object(text) if text.startswith(("{", "```")) else {}
    if "forced_finish" in span.function:
        return Step(
            span, str(reply.get("thought") or ""), answer=str(reply.get("final_answer") or text)
        )
    if "mode" in reply:
        return _graph_step(span, reply)
    action = _ACTION.search(text)
    before, marker, answer = text.rpartition("Final Answer:")
    if marker and not (action and action[2] is not None):  # "Action: None" may precede an answer.
        return Step(span, _thought(before), answer=answer.strip())
    if action:
        return Step(
            span, _thought(text[: action.start()]), action[1].strip(" \r*`"), action[2] or ""
        )
    return None


def _graph_step(span: Span, thought: dict[str, Any]) -> Step:
    action, reasoning = thought.get("actions"), str(thought.get("thought") or "")
    if thought["mode"] != "act" or not isinstance(action, dict):
        return Step(span, reasoning, answer=str(thought.get("final_answer") or ""))
    package, function = action.get("package_name"), action.get("function_name")
    text = action.get("query") or action.get("tool_input") or package or function or ""
    return Step(
        span,
        f"{reasoning}\n{action.get('reason') or ''}".strip(),
        str(action.get("tool") or ""),
        f"{package},{function}" if package and function else str(text),
    )


def _thought(text: str) -> str:
    return re.sub(r"^(?:\s*Thought:)+", "", text).strip()

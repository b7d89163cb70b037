"""One job's spans as a tree, and the tool calls in it."""

import ast
import json
from collections import defaultdict
from collections.abc import Iterable

from secjudge.core import limits
from secjudge.cve.analysis import ToolCall
from secjudge.cve.readers.spans import Span, json_object, loose_json

QUESTION, EXECUTOR = "checklist_question", "cve_agent_executor"


class Trace:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_id = {span.id: span for span in spans}
        self.spans = sorted(self._by_id.values(), key=lambda span: (span.start, span.id))
        self._children: dict[str, list[Span]] = defaultdict(list)
        for span in self.spans:
            self._children[span.parent].append(span)

    def named(self, name: str) -> list[Span]:
        return [span for span in self.spans if span.name == name and span.kind == "FUNCTION"]

    def completions(self, function: str) -> list[Span]:
        """The LLM spans of a stage."""
        return [span for span in self.spans if span.kind == "LLM" and span.function == function]

    def below(self, top: Span) -> list[Span]:
        """A span's descendants, by start time."""
        found, waiting = {top.id: top}, [top]
        while waiting:
            for child in self._children[waiting.pop().id]:
                if child.id not in found:  # Damaged parent ids can form a loop.
                    found[child.id] = child
                    waiting.append(child)
        del found[top.id]
        return sorted(found.values(), key=lambda span: (span.start, span.id))

    @property
    def root(self) -> Span | None:
        """The span that the stages hang from. It can have any name, and a parent."""
        stages = (span for span in self.spans if span.name.startswith("cve_"))
        parents = (self._by_id.get(span.parent) for span in stages if span.kind == "FUNCTION")
        return next((parent for parent in parents if parent), None)

    @property
    def generation(self) -> str | None:
        names = {span.name for span in self.spans}
        if names & {"l1_agent_graph", "l2_build_agent_graph"}:
            return "rpm_checker"
        if names & {"reachability_thought", "cu_thought"}:
            return "graph_routed"
        if "thought node" in names:
            return "graph_thought_node"
        if QUESTION in names:
            is_graph = names & {"pre_process node", "observation node"}
            return "graph_bare_thought" if is_graph else "react_grouped"
        return "react_flat" if self.completions(EXECUTOR) else None

    def is_call(self, span: Span) -> bool:
        """A TOOL span, or the orphaned FUNCTION child of one that was lost when the tool raised."""
        if span.kind != "FUNCTION":
            return span.kind == "TOOL"
        # Tools have titles, such as "CVE Web Search"; stages and nodes have lower-case names.
        orphan = span.parent != "" and span.parent not in self._by_id
        return orphan and span.name[:1].isupper() and not self._children[span.id]

    def call(self, span: Span) -> ToolCall:
        inner = next((each for each in self._children[span.id] if each.kind == "FUNCTION"), span)
        output = _content(span.output)
        return ToolCall(
            tool=span.name,
            input=_query(inner.input or span.input),
            output=inner.output if output is None else output,
            span_id=span.id,
        )


def _query(text: str) -> str:
    """Graph-era inputs are `{"query": ...}`, as JSON or as a Python repr. ReAct's are raw."""
    if not text.startswith(('{"query"', "{'query'")):
        return text
    value = loose_json(text)
    if value is None and len(text) <= limits.LITERAL_SIZE.most:
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return text
    query = value.get("query") if isinstance(value, dict) else None
    return query if isinstance(query, str) else text


def _content(output: str | None) -> str | None:
    """Graph-era TOOL spans wrap the result in a message."""
    message = json_object(output) if output and output.startswith("{") else {}
    if "content" not in message or not message.keys() & {"tool_call_id", "type", "status"}:
        return output
    content = message["content"]
    return content if content is None or isinstance(content, str) else json.dumps(content)

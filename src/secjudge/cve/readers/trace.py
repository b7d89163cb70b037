"""One job's spans as a tree, and the tool calls in it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from secjudge.cve.analysis import ToolCall
from secjudge.cve.readers import state
from secjudge.cve.readers.spans import Span
from secjudge.cve.readers.values import as_text, dig, json_object, literal

QUESTION, EXECUTOR = "checklist_question", "cve_agent_executor"
RPM_GRAPHS = ("l1_agent_graph", "l2_build_agent_graph")


def by_start(spans: Iterable[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: (span.start, span.end, span.id))


class Trace:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_id = {span.id: span for span in spans}
        self.spans = by_start(self._by_id.values())
        self._children: dict[str, list[Span]] = defaultdict(list)
        for span in self.spans:
            self._children[span.parent].append(span)

    def named(self, *names: str) -> list[Span]:
        return [span for span in self.spans if span.name in names and span.kind == "FUNCTION"]

    def completions(self, function: str) -> list[Span]:
        """The LLM spans of a stage."""
        return [span for span in self.spans if span.kind == "LLM" and span.function == function]

    def below(self, top_id: str) -> list[Span]:
        """A span's descendants, by start time. The span itself may be lost."""
        found: dict[str, Span] = {}
        waiting = [top_id]
        while waiting:
            for child in self._children.get(waiting.pop(), ()):
                if child.id != top_id and child.id not in found:  # Damaged ids can form a loop.
                    found[child.id] = child
                    waiting.append(child.id)
        return by_start(found.values())

    def is_orphan(self, span: Span) -> bool:
        return span.parent != "" and span.parent not in self._by_id

    @cached_property
    def keeps_thoughts(self) -> bool:
        """An exporter can be set to leave out LLM spans, which are most of a trace."""
        return any(span.kind == "LLM" and span.function not in state.STAGES for span in self.spans)

    @cached_property
    def root(self) -> Span | None:
        """The span that the stages hang from. It can have any name, and a parent."""
        stages = self.named(*state.STAGES, *RPM_GRAPHS)
        parents = (self._by_id.get(span.parent) for span in stages)
        tops = (span for span in self.spans if not span.parent or self.is_orphan(span))
        return next(
            (span for span in (*parents, *tops) if span and '"output"' in (span.output or "")),
            next((span for span in self.spans if not span.parent), None),
        )

    @cached_property
    def result(self) -> dict[str, Any]:
        """The pipeline's direct output. Without the root it is put together from the stages."""
        result = json_object(self.root.output) if self.root else {}
        if result.get("output"):
            return result
        states = [json_object(span.output) for span in self.named(*state.INTEL_STAGES)]
        result = next((each for each in reversed(states) if each), {})
        outputs = (
            state.output_from(span.input, dig(result, "info.intel"))
            for span in reversed(self.named(*state.LAST_STAGES))
        )
        return {**result, "output": next((each for each in outputs if each["analysis"]), None)}

    @cached_property
    def intel(self) -> list[Any]:
        states = [json_object(span.output) for span in self.named(*state.INTEL_STAGES)]
        return dig([*states, self.result], "info.intel")

    @cached_property
    def image(self) -> Any:
        """The root's input has the ref as it was asked for; later stages may have resolved it."""
        asked = json_object(self.root.input) if self.root else {}
        return next(iter(dig(asked, "image") or dig(self.result, "input.image")), None)

    @cached_property
    def generation(self) -> str | None:
        names = {name for span in self.spans for name in (span.name, span.function)}
        if names.intersection(RPM_GRAPHS):
            return "rpm_checker"
        if names & {"reachability_thought", "cu_thought", "dispatch_question"}:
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
        return (
            span.name[:1].isupper()
            and self.is_orphan(span)
            and span is not self.root
            and not self._holds_stages(span)
        )

    def _holds_stages(self, span: Span) -> bool:
        return any(child.name in state.STAGES for child in self._children.get(span.id, ()))

    def call(self, span: Span) -> ToolCall:
        children = self._children.get(span.id, ()) if span.kind == "TOOL" else ()
        inner = next((each for each in children if each.kind == "FUNCTION"), span)
        output = _content(span.output)
        return ToolCall(
            tool=span.name,
            input=_query(inner.input or span.input),
            output=inner.output if output is None else output,
            span_id=span.id,
        )


def trace_of(spans: list[Span], summaries: list[str]) -> Trace:
    """A job that ran twice has two traces, which must not be mixed.

    The one that wrote the record's summaries is taken, or else the later.
    """
    runs = {span.trace_id for span in spans if span.name in (EXECUTOR, *RPM_GRAPHS, QUESTION)}
    if len(runs) < 2:
        return Trace(spans)

    def fit(trace: Trace) -> tuple[int, bool, int]:
        written = [span.output or "" for span in trace.completions("cve_summarize")]
        ours = sum(any(summary.strip() in text for text in written) for summary in summaries)
        return ours, bool(trace.result["output"]), trace.spans[0].start

    grouped = defaultdict(list)
    for span in spans:
        grouped[span.trace_id].append(span)
    return max((Trace(grouped[run]) for run in sorted(runs)), key=fit)


def _query(text: str) -> str:
    """Graph-era inputs are `{"query": ...}`, as JSON or as a Python repr. ReAct's are raw."""
    value = literal(text) if text.startswith(('{"query"', "{'query'")) else None
    query = value.get("query") if isinstance(value, dict) else None
    return query if isinstance(query, str) else text


def _content(output: str | None) -> str | None:
    """Graph-era TOOL spans wrap the result in a message."""
    message = json_object(output) if output and output.startswith("{") else {}
    if "content" not in message or not message.keys() & {"tool_call_id", "type", "status"}:
        return output
    return None if message["content"] is None else as_text(message["content"])

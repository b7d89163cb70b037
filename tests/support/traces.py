"""Synthetic jobs with their spans, and converters from span envelopes to the other formats."""

import base64
import hashlib
import itertools
import json
from dataclasses import dataclass, field
from pathlib import Path

FAILED = "I do not have a definitive answer for this checklist item."
IMAGE = {
    "name": "registry.example/shop",
    "tag": "1.0",
    "ecosystem": "go",
    "analysis_type": "source",
    "source_info": [{"type": "code", "git_repo": "https://git.example/shop", "ref": "v1"}],
}
REACT_TEMPLATE = (
    "Use this format:\nAction: a tool\nAction Input: its input\nObservation: its result\n"
    "Final Answer: the answer\n\nQuestion: {}\nThought:"
)


@dataclass
class Asked:
    """A question. Each call is (tool, input, output)."""

    question: str
    calls: list = field(default_factory=list)
    answer: str = "No."
    route: str = "reachability"
    ending: str = "finish"
    """Or `forced`, or `blocked`: an early answer is refused before the calls."""
    in_checklist: bool = True
    in_record: bool = True


@dataclass
class Cve:
    id: str
    asked: list
    label: str = "code_not_reachable"
    clarity: int = 9
    rpm_calls: list = field(default_factory=list)

    @property
    def intel(self):
        description = f"A flaw in parse{self.id[-4:]} of the library lets input overrun a buffer."
        return {"vuln_id": self.id, "nvd": {"cve_description": description}}

    @property
    def entry(self):
        return {
            "vuln_id": self.id,
            "checklist": [
                {"input": each.question, "response": each.answer, "intermediate_steps": None}
                for each in self.asked
                if each.in_record
            ],
            "summary": f"The summary of flaw {self.id[-4:]}.",
            "justification": {"label": self.label, "reason": f"Reason {self.id[-4:]}."},
            "intel_score": self.clarity,
        }


class Pipeline:
    """Writes `record`, `output` and `spans` as one generation of the pipeline would."""

    def __init__(self, generation, *cves, job_id="job-1", image=IMAGE, run=""):
        self.generation, self.job_id, self.spans = generation, job_id, []
        self.trace_id = hashlib.sha256(f"{job_id}{run}".encode()).hexdigest()[:32]
        self._ids, self._now = itertools.count(1), 0
        scan = {"id": job_id, "vulns": [{"vuln_id": cve.id} for cve in cves]}
        request = {"scan": scan, "image": image}
        state = {"input": request, "info": {"intel": [cve.intel for cve in cves]}}
        self.output = {**state, "output": {"analysis": [cve.entry for cve in cves], "vex": None}}
        self.record = {
            "job_id": job_id,
            "cve": cves[0].id,
            "app_language": "go",
            "component": "https://git.example/shop",
            "component_version": "v1",
            "execution_start_timestamp": "2026-03-11T10:15:38.38469",
            "concrete_intel_sources_b64": base64.b64encode(
                json.dumps(cves[0].intel).encode()
            ).decode(),
            "env_vars": "DB_PASS=correct-horse",
            "jobOutput": {"job_output": self.output["output"]},
        }
        root = self._add(
            "<workflow>", None, text=json.dumps(request), output=json.dumps(self.output)
        )
        self._add(
            "cve_fetch_intel", root, text=json.dumps({"input": request}), output=json.dumps(state)
        )
        self._stages(root, cves)
        self._agents(root, cves)
        self.spans.reverse()

    def _stages(self, root, cves):
        replies = {
            "cve_calculate_intel_score": lambda cve: json.dumps(
                {"scores": {"clarity": cve.clarity}}
            ),
            "cve_checklist": lambda cve: json.dumps(
                [q.question for q in cve.asked if q.in_checklist]
            ),
            "cve_summarize": lambda cve: cve.entry["summary"],
            "cve_justify": lambda cve: f"{cve.label}\n{cve.entry['justification']['reason']}",
        }
        for name, reply in replies.items():
            stage = self._add(name, root)
            # Like the real prompts, these start with an example that is a real CVE.
            for cve in reversed(cves):
                self._llm(
                    stage, [("human", f"Example: {cves[0].id}\nNow: {cve.intel}")], reply(cve)
                )

    def _agents(self, root, cves):
        executor, start = self._add("cve_agent_executor", root), self._now
        questions = [(cve, asked) for cve in cves for asked in cve.asked]
        for number, (cve, asked) in enumerate(questions, 1):
            self._now = start + len(questions) - number  # Concurrent, and the last starts first.
            if asked.question.startswith("Agent bypassed:"):
                continue
            if self.generation == "react_flat":
                self._react(executor, asked)
                continue
            routed = self.generation == "graph_routed"
            if routed:
                self._add("dispatch_question", executor, text=asked.question[:80])
            opening = f"[{asked.route}] " * routed + asked.question[:80]
            top = self._add("checklist_question", executor, text=opening)
            if self.generation == "react_grouped":
                self._react(top, asked)
            else:
                self._graph(top, asked, cve)
        for cve in cves:
            if cve.rpm_calls:
                self._graph(
                    self._add("l1_agent_graph", root), Asked("Patched?", cve.rpm_calls), cve
                )

    def _react(self, parent, asked):
        prompt = REACT_TEMPLATE.format(asked.question)
        for tool, text, output in asked.calls:
            said = f" I need {text}.\nAction: {tool}\nAction Input: {text}"
            self._llm(parent, [("human", prompt)], said)
            self._add(tool, self._add(tool, parent, "TOOL", text, output), text=text, output=output)
            prompt += f"{said}\nObservation: {output}\nThought: "
        if asked.answer != FAILED:
            self._llm(parent, [("human", prompt)], f"I know.\nFinal Answer: {asked.answer}")

    def _graph(self, top, asked, cve):
        prefix = "reachability_" if asked.route == "reachability" else "cu_"
        thought, observation = {
            "graph_bare_thought": (None, "observation node"),
            "graph_thought_node": ("thought node", "observation node"),
            "graph_routed": (f"{prefix}thought", f"{prefix}observation"),
            "rpm_checker": ("thought_node", "observation_node"),
        }[self.generation]
        self._add("pre_process node", top, output=json.dumps({"critical_context": ["Context."]}))
        messages = [("system", str(cve.intel["nvd"])), ("human", asked.question)]

        def think(mode, outcome=None, **reply):
            wrapper = json.dumps({"mode": outcome or mode})
            parent = self._add(thought, top, output=wrapper) if thought else top
            self._llm(parent, messages, json.dumps({"mode": mode, **reply}))

        if asked.ending == "blocked":
            think("finish", "finish_blocked", thought="Too early.", final_answer="A guess.")
        for tool, text, output in asked.calls:
            think("act", thought=f"I need {text}.", actions={"tool": tool, "query": text})
            message = json.dumps({"content": output, "type": "tool", "status": "success"})
            call = self._add(tool, top, "TOOL", repr({"query": text}), message)
            self._add(tool, call, text=json.dumps({"query": text}), output=output)
            self._llm(self._add(observation, top), [], json.dumps({"results": ["A paraphrase."]}))
            messages.append(("tool", output))
        if asked.ending == "forced":
            self._llm(self._add(f"{prefix}forced_finish", top), messages, asked.answer)
        elif asked.answer != FAILED:
            think("finish", thought="I know.", final_answer=asked.answer)

    def _llm(self, parent, messages, reply):
        text = json.dumps([{"type": kind, "content": content} for kind, content in messages])
        return self._add("a-model", parent, "LLM", text, reply)

    def _add(self, name, parent, kind="FUNCTION", text="", output=None):
        self._now += 1000
        span_id, start = f"a{next(self._ids):015x}", 1_773_224_138 * 10**9 + self._now * 1000
        attributes = {
            "nat.span.kind": kind,
            "nat.function.name": name if kind == "FUNCTION" else metadata(parent)["name"],
            "input.value": text,
            "output.value": output,
        }
        payload = {
            "metadata": {
                "trace_id": self.trace_id,
                "span_id": span_id,
                "parent_span_id": parent["span_id"] if parent else "",
                "name": name,
                "start_time": str(start),
                "end_time": str(start + 500_000),
            },
            "attributes": {k: {"stringValue": v} for k, v in attributes.items() if v is not None},
        }
        ids = {"job_id": self.job_id, "trace_id": self.trace_id, "span_id": span_id}
        self.spans.append({**ids, "spanPayload": {"span_payload": payload}})
        return self.spans[-1]


def simple(job_id="job-1", generation="graph_thought_node", **options):
    """One CVE with one question, whose one call has the job's id in its output."""
    asked = Asked("Is parse called?", [("Code Keyword Search", "parse", f"found in {job_id}")])
    return Pipeline(generation, Cve("CVE-2099-0001", [asked]), job_id=job_id, **options)


def metadata(envelope):
    return envelope["spanPayload"]["span_payload"]["metadata"]


def attribute(envelope, key):
    attributes = envelope["spanPayload"]["span_payload"]["attributes"]
    return attributes.get(key, {}).get("stringValue")


def with_root_named(spans, name, parent=""):
    spans = json.loads(json.dumps(spans))
    for span in spans:
        if metadata(span)["name"] == "<workflow>":
            metadata(span).update(name=name, parent_span_id=parent)
    return spans


def without_root(spans):
    return [span for span in spans if metadata(span)["parent_span_id"]]


def to_otlp(spans, base64_ids=False):
    def written(hex_id):
        return base64.b64encode(bytes.fromhex(hex_id)).decode() if base64_ids else hex_id

    def convert(envelope):
        meta, attributes = metadata(envelope), envelope["spanPayload"]["span_payload"]["attributes"]
        return {
            "traceId": written(meta["trace_id"]),
            "spanId": written(meta["span_id"]),
            "parentSpanId": written(meta["parent_span_id"]),
            "name": meta["name"],
            "startTimeUnixNano": meta["start_time"],
            "endTimeUnixNano": meta["end_time"],
            "attributes": [{"key": key, "value": value} for key, value in attributes.items()],
        }

    scope = {"scope": {"name": "toolkit"}, "spans": [convert(span) for span in spans]}
    return {"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": [scope]}]}


def to_flat(spans, job_id=None):
    copied = ("span_id", "parent_span_id", "name", "start_time", "end_time")
    return {
        "trace_id": spans[0]["trace_id"],
        "job_id": job_id or spans[0]["job_id"],
        "completed_at": "2026-03-11T10:20:14",
        "spans": [
            {
                **{key: metadata(span)[key] for key in copied},
                "span_kind": attribute(span, "nat.span.kind"),
                "function_name": attribute(span, "nat.function.name"),
                "input_value": attribute(span, "input.value") or "",
                "output_value": attribute(span, "output.value") or "",
            }
            for span in spans
        ],
    }


def save(name, value):
    """Write JSON, or JSON Lines when the name says so."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    values = value if path.suffix == ".jsonl" else [value]
    path.write_text("".join(json.dumps(each) + "\n" for each in values))
    return path


def calls_of(question):
    """A parsed question's calls, as `Asked` takes them."""
    return [(call["tool"], call["input"], call["output"]) for call in question["tool_calls"]]

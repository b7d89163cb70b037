"""One run of an agent gives the same analysis in every format."""

import gzip
import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, shared

from secjudge.core.errors import InputError
from secjudge.cve.inputs.job_files import records_in_files
from secjudge.cve.inputs.transcripts import plugins
from secjudge.cve.inputs.transcripts.model import mapping

CVE = "CVE-2099-0001"
TASK = f"Is https://github.com/acme/shop at commit abc1234 affected by {CVE}?"
ANSWER = "Nothing calls it.\n\nVerdict: code_not_reachable"
# Two parallel calls, whose results come back in the other order.
CALLS = [("a", {"command": "rg Parse"}, "main.go:3"), ("b", {"command": "cat x"}, "No such file")]
BACK = CALLS[::-1]


def save(name, value):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = name.endswith(".jsonl")
    path.write_text("".join(f"{json.dumps(each)}\n" for each in (value if lines else [value])))
    return path


def said(role, content):
    return {"role": role, "content": content}


def openai():
    calls = [
        {"id": id_, "type": "function", "function": {"name": "bash", "arguments": json.dumps(args)}}
        for id_, args, _ in CALLS
    ]
    results = [said("tool", out) | {"tool_call_id": id_} for id_, _, out in BACK]
    asked = said("assistant", "Look.") | {"tool_calls": calls}
    return [said("user", TASK), asked, *results, said("assistant", ANSWER)]


def anthropic():
    calls = [{"type": "tool_use", "id": i, "name": "bash", "input": args} for i, args, _ in CALLS]
    results = [
        {"type": "tool_result", "tool_use_id": id_, "content": [{"type": "text", "text": out}]}
        for id_, _, out in BACK
    ]
    asked = said("assistant", [{"type": "thinking", "thinking": "Look."}, *calls])
    return [said("user", TASK), asked, said("user", results), said("assistant", ANSWER)]


def responses():
    calls = [
        {"type": "function_call", "id": f"fc{i}", "call_id": i, "name": "bash", "arguments": args}
        for i, args, _ in CALLS
    ]
    results = [{"type": "function_call_output", "call_id": i, "output": o} for i, _, o in BACK]
    last = said("assistant", [{"type": "output_text", "text": ANSWER}]) | {"type": "message"}
    return [said("user", TASK), *calls, *results, last]


def langchain():
    calls = [{"name": "bash", "args": args, "id": id_} for id_, args, _ in CALLS]
    asked = {"content": anthropic()[1]["content"], "tool_calls": calls}
    results = [("tool", {"content": out, "tool_call_id": id_}) for id_, _, out in BACK]
    all_ = [("human", {"content": TASK}), ("ai", asked), *results, ("ai", {"content": ANSWER})]
    return [{"type": kind, "data": data} for kind, data in all_]


def gemini():
    calls = [{"functionCall": {"name": "bash", "args": args}} for _, args, _ in CALLS]
    results = [{"functionResponse": {"name": "bash", "response": out}} for *_, out in CALLS]
    turns = [[{"text": TASK}], calls, results, [{"text": ANSWER}]]
    return [{"role": ("user", "model")[n % 2], "parts": each} for n, each in enumerate(turns)]


def claude_code(messages=None, **keys):
    return [{"type": "file-history-snapshot"}] + [
        {"type": m["role"], "message": m, "sessionId": "s", "uuid": f"{keys}{n}", "parentUuid": n}
        | keys
        for n, m in enumerate(messages or anthropic())
    ]


def codex(items=None, session="s"):
    context = said("user", "<environment_context>CVE-2000-0001</environment_context>")
    return [
        {"type": "session_meta", "payload": {"id": session}},
        *(
            {"type": "response_item", "payload": each}
            for each in [context, *(items or responses())]
        ),
        {
            "type": "event_msg",
            "payload": {"type": "agent_message", "message": "Verdict: vulnerable"},
        },
    ]


def atif():
    step = {
        "source": "agent",
        "tool_calls": [
            {"tool_call_id": i, "function_name": "bash", "arguments": a} for i, a, _ in CALLS
        ],
        "observation": {"results": [{"source_call_id": i, "content": o} for i, _, o in BACK]},
    }
    steps = [{"source": "user", "message": TASK}, step, {"source": "agent", "message": ANSWER}]
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "a"}, "steps": steps}


def span(number, attributes, parent=None, **keys):
    ids = {"trace_id": "f00d", "span_id": f"{number:02}", "parent_span_id": parent}
    times = {"start_time": number, "end_time": 99 if parent is None else number}
    return {**ids, **times, "name": "span", "attributes": attributes, **keys}


def tool_spans(kind, name, arguments, result):
    return [
        span(n, {**kind, name: "bash", arguments: json.dumps(args), result: out}, "01")
        for n, (_, args, out) in enumerate(CALLS, 3)
    ]


def gen_ai(tools=True):
    def chat(number, given, answer):
        messages = {"gen_ai.input.messages": given, "gen_ai.output.messages": answer}
        texts = {key: json.dumps(value) for key, value in messages.items()}
        return span(number, {"gen_ai.operation.name": "chat", **texts}, "01")

    calls = [{"type": "tool_call", "id": i, "name": "bash", "arguments": a} for i, a, _ in CALLS]
    results = [{"type": "tool_call_response", "id": i, "response": o} for i, _, o in BACK]
    task, answer = ([{"type": "text", "content": text}] for text in (TASK, ANSWER))
    turns = [("user", task), ("assistant", calls), ("tool", results), ("assistant", answer)]
    all_ = [{"role": role, "parts": parts} for role, parts in turns]
    keys = "gen_ai.tool.name", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
    ran = tool_spans({"gen_ai.operation.name": "execute_tool"}, *keys) if tools else []
    return [span(1, {}), chat(2, all_[:1], all_[1:2]), *ran, chat(9, all_[:3], all_[3:])]


def open_inference():
    root = {"openinference.span.kind": "AGENT", "input.value": TASK, "output.value": ANSWER}
    kind = {"openinference.span.kind": "TOOL"}
    return [span(1, root), *tool_spans(kind, "tool.name", "input.value", "output.value")]


def numbered():
    """Only the model's client is traced, so each turn is a trace of its own."""

    def flat(prefix, messages):
        for n, message in enumerate(messages):
            at = f"llm.{prefix}_messages.{n}.message"
            yield from ((f"{at}.{k}", v) for k, v in message.items() if k != "tool_calls")
            for m, call in enumerate(message.get("tool_calls", [])):
                yield f"{at}.tool_calls.{m}.tool_call.id", call["id"]
                for key, value in call["function"].items():
                    yield f"{at}.tool_calls.{m}.tool_call.function.{key}", value

    all_, kind = openai(), {"openinference.span.kind": "LLM"}
    return [
        span(
            n, kind | dict([*flat("input", all_[:n]), *flat("output", [all_[n]])]), trace_id=f"{n}"
        )
        for n in (1, 4)
    ]


def adk():
    def model(number, given, answer):
        request, response = json.dumps({"contents": given}), json.dumps({"content": answer})
        keys = {"gcp.vertex.agent.llm_request": request, "gcp.vertex.agent.llm_response": response}
        return span(number, keys, "01")

    kind, all_ = {"gen_ai.operation.name": "execute_tool"}, gemini()
    keys = "gen_ai.tool.name", "gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.tool_response"
    merged = span(5, kind | {"gen_ai.tool.name": "(merged tools)"}, "01")
    ran = [*tool_spans(kind, *keys), merged]
    return [span(1, {}), model(2, all_[:1], all_[1]), *ran, model(9, all_[:3], all_[3])]


def events():
    def with_events(number, attributes, given, answer, parent="01"):
        listed = [{"name": given[0], "attributes": {"content": given[1]}}]
        listed.append({"name": "gen_ai.choice", "attributes": {"message": answer}})
        return span(number, attributes, parent, events=listed)

    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash"}
    task = "gen_ai.user.message", json.dumps([{"text": TASK}])
    return [with_events(1, {"gen_ai.operation.name": "invoke_agent"}, task, ANSWER, None)] + [
        with_events(n, tool, ("gen_ai.tool.message", json.dumps(a)), json.dumps([{"text": o}]))
        for n, (_, a, o) in enumerate(CALLS, 3)
    ]


def wrapped():
    """As smolagents and LangChain record a tool."""
    root, first, second = open_inference()
    root["attributes"]["input.value"] = json.dumps({"task": TASK, "stream": False})
    first["attributes"] |= {
        "input.value": json.dumps({"args": ["rg Parse"], "kwargs": {}}),
        "tool.parameters": json.dumps({"command": {"type": "string"}}),
    }
    message = {"type": "tool", "data": {"content": CALLS[1][2], "tool_call_id": "b"}}
    second["attributes"] |= {"input.value": repr(CALLS[1][1]), "output.value": json.dumps(message)}
    return [root, first, second, second | {"span_id": "inner", "parent_span_id": "04"}]


def through_mcp():
    """The client and the server each add a span, without content."""
    bare = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash"}
    return [*gen_ai(), span(5, bare, "03"), span(6, bare, "05")]


def in_snake_case(value):
    key = re.compile(r'[A-Z](?=\w*":)')
    return json.loads(key.sub(lambda capital: f"_{capital[0].lower()}", json.dumps(value)))


def otlp(spans):
    converted = [
        {
            "traceId": each["trace_id"],
            "spanId": each["span_id"],
            "parentSpanId": each["parent_span_id"],
            "name": each["name"],
            "startTimeUnixNano": str(each["start_time"]),
            "endTimeUnixNano": str(each["end_time"]),
            "attributes": [
                {"key": key, "value": {"stringValue": value}}
                for key, value in each["attributes"].items()
            ],
        }
        for each in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": converted}]}]}


LOGS = {
    "openai.json": openai(),
    "openai-whole.json": {"model": "m", "messages": openai()},
    "anthropic.jsonl": anthropic(),
    "responses.json": responses(),
    "langchain.json": langchain(),
    "gemini.json": {"contents": gemini()},
    "claude.jsonl": claude_code() * 2,
    "codex.jsonl": codex(),
    "atif.json": atif(),
    "gen-ai.json": random.Random(0).sample(gen_ai() * 2, 10),
    "gen-ai-no-tool-spans.json": gen_ai(tools=False),
    "open-inference.jsonl": open_inference(),
    "numbered.json": numbered(),
    "adk.json": adk(),
    "events.json": events(),
    "wrapped.json": wrapped(),
    "otlp.json": otlp(gen_ai()),
    "otlp-field-names.json": in_snake_case(otlp(gen_ai())),
    "mcp.json": through_mcp(),
    "cursor.jsonl": [
        {"role": m["role"], "message": {"content": m["content"]}} for m in anthropic()
    ],
}


def calls_of(analysis):
    return analysis["questions"][0]["tool_calls"]


@pytest.mark.parametrize("name", LOGS)
def test_every_format_gives_the_same_analysis(parse, name):
    (analysis,) = parse(save(name, LOGS[name]))
    (question,) = analysis["questions"]
    assert (question["question"], question["answer"]) == (TASK, ANSWER)
    assert question["calls_recorded"]
    calls = [(c["tool"], json.loads(c["input"]), c["output"]) for c in calls_of(analysis)]
    assert calls == [("bash", args, out) for _, args, out in CALLS]
    about = [analysis[key] for key in ("form", "cve_id", "repository", "ref")]
    assert about == ["transcript", CVE, "https://github.com/acme/shop", "abc1234"]
    assert analysis["verdict"]["label"] == "code_not_reachable"


def test_the_triage_runs(parse):
    expected = json.loads(shared("triage/runs_expected.json").read_text())
    analyses = parse(shared("triage/runs"))
    read = {a["job_id"]: (a["cve_id"], a["repository"], a["verdict"]["label"]) for a in analyses}
    assert read == {name: (e["cve"], e["repository"], e["label"]) for name, e in expected.items()}
    assert sum(len(calls_of(each)) for each in analyses) == 152
    assert all(each["advisory"]["packages"] and each["ref"] for each in analyses)


def test_the_public_samples(parse):
    analyses = parse(shared("transcripts"), None, "--cve", "cve-2099-0001")
    assert [len(calls_of(each)) for each in analyses] == [2, 0, 1, 3, 6, 4, 1]
    assert all(each["questions"][0]["answer"] and each["verdict"]["unclear"] for each in analyses)


def test_a_job_is_named_by_its_own_id_or_its_file(parse):
    for name in ("a/run.json", "b/run.json", "v1.2.json"):
        save(f"in/{name}", openai())
    save("in/many.jsonl", [{"messages": openai()} | own for own in ({}, {}, {"id": 7})])
    ids = [each["job_id"] for each in parse("in")]
    assert ids == ["a/run", "b/run", "many", "many-2", "7", "v1.2"]


def test_an_id_that_each_turn_uses_again_is_a_new_call(parse):
    task, *turn, answer = openai()
    assert len(calls_of(*parse(save("run.json", [task, *turn, *turn, answer])))) == 4


def test_a_result_is_never_given_to_another_call(parse):
    messages = openai()
    messages[2]["tool_call_id"] = "other"
    (analysis,) = parse(save("run.json", messages))
    assert [call["output"] for call in calls_of(analysis)] == ["main.go:3", None, "No such file"]
    assert not analysis["questions"][0]["calls_recorded"]


def test_errors_are_marked(parse):
    messages, spans = anthropic(), open_inference()
    messages[2]["content"][0]["is_error"] = True
    spans[2]["status"] = {"code": "ERROR"}
    for log in (messages, spans):
        assert [c["failed"] for c in calls_of(*parse(save("run.json", log)))] == [False, True]


def test_a_run_that_stops_among_its_calls_has_no_verdict(parse):
    task, asked, *results, _ = openai()
    early = [task, said("assistant", ANSWER), said("user", "Check again."), asked, *results]
    for log in (early, gen_ai()[:-1]):
        (analysis,) = parse(save("run.json", log))
        assert analysis["verdict"]["unclear"] == "The transcript ends without an answer."


@pytest.mark.parametrize("given", [{"message": ANSWER}, {"verdict": "code_not_reachable", "n": 1}])
def test_an_answer_that_is_handed_to_a_tool(parse, given):
    call = {"type": "tool_use", "id": "z", "name": "final_answer", "input": given}
    (analysis,) = parse(save("run.json", [*anthropic()[:-1], said("assistant", [call])]))
    assert analysis["verdict"]["label"] == "code_not_reachable"
    assert [call["hearsay"] for call in calls_of(analysis)] == [False, False, True]


def test_a_verdict_that_was_handed_over_before_the_last_prompt_is_not_the_answer(parse):
    call = {"type": "tool_use", "id": "z", "name": "finish", "input": {"message": ANSWER}}
    again = [said("user", "Are you sure?"), said("assistant", "No, I am not.")]
    log = [said("user", TASK), said("assistant", [call]), *again]
    assert parse(save("run.json", log))[0]["verdict"]["label"] is None


def delegating_claude():
    start = said("assistant", [{"type": "tool_use", "id": "t", "name": "Explore", "input": {}}])
    report = said("user", [{"type": "tool_result", "tool_use_id": "t", "content": "Unused."}])
    main = claude_code([said("user", TASK), start, report, said("assistant", ANSWER)])
    main[3]["toolUseResult"] = {"agentId": "x1"}
    work = [said("user", "Is CVE-2000-0001 it?"), *anthropic()[1:3], said("assistant", "Unused.")]
    helper = claude_code(work, isSidechain=True, agentId="x1")
    return save("in/s.jsonl", main), save("in/s/subagents/agent-x1.jsonl", helper)


def delegating_atif():
    main, helper = atif(), atif()
    ref = [{"trajectory_path": "a-helper.json"}]
    main["steps"][1] = {
        "source": "agent",
        "tool_calls": [{"tool_call_id": "t", "function_name": "Explore", "arguments": {}}],
        "observation": {"results": [{"source_call_id": "t", "subagent_trajectory_ref": ref}]},
    }
    helper["steps"][2]["message"] = "Verdict: vulnerable"
    return save("in/main.json", main), save("in/a-helper.json", helper)


def delegating_codex():
    task, *work, answer = responses()
    start = {"type": "function_call", "name": "spawn_agent", "call_id": "t", "arguments": "{}"}
    started = {"type": "function_call_output", "call_id": "t", "output": '{"task_name": "/a"}'}
    main, helper = codex([task, start, started, answer]), codex([task, start, *work], "x1")
    helper[0]["payload"]["source"] = {"subagent": {"thread_spawn": {"parent_thread_id": "s"}}}
    return save("in/rollout-s.jsonl", main), save("in/rollout-a-x1.jsonl", helper)


@pytest.mark.parametrize("write", [delegating_claude, delegating_atif, delegating_codex])
def test_a_sub_agents_calls_count_once_and_its_words_are_no_evidence(parse, write):
    main, helper = write()
    (analysis,) = parse("in")
    assert parse(main) == [analysis]
    assert [call["hearsay"] for call in calls_of(analysis)] == [True, False, False]
    assert analysis["verdict"]["label"] == "code_not_reachable"
    assert analysis["questions"][0]["calls_recorded"]
    helper.unlink()
    assert not parse(main)[0]["questions"][0]["calls_recorded"]


def test_a_sub_agent_beside_its_tools_span_is_no_evidence_either(parse):
    spans = open_inference()
    spans[2]["end_time"] = 9
    spans.append(span(5, {"openinference.span.kind": "LLM", "output.value": CALLS[1][2]}, "01"))
    assert [c["hearsay"] for c in calls_of(parse(save("run.json", spans))[0])] == [False, True]


def test_a_log_cannot_take_in_a_file_outside_its_folder(parse):
    save("other.json", atif())
    (analysis,) = parse(save("in/run.json", atif() | {"continued_trajectory_ref": "../other.json"}))
    assert (len(calls_of(analysis)), analysis["verdict"]["label"]) == (2, None)


def test_what_codex_exec_prints(parse):
    ran = {"command": "rg Parse", "aggregated_output": "", "exit_code": 1, "status": "failed"}
    log = [
        {"type": "thread.started", "thread_id": "t1"},
        {"type": "item.started", "item": {"type": "command_execution", "command": "rg Parse"}},
        {"type": "item.completed", "item": {"type": "command_execution", **ran}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": ANSWER}},
    ]
    (analysis,) = parse(save("run.jsonl", log), None, "--cve", CVE)
    (call,) = calls_of(analysis)
    assert (call["output"], call["failed"]) == ('{"exit_code":1,"output":""}', False)
    assert (analysis["job_id"], analysis["verdict"]["label"]) == ("t1", "code_not_reachable")


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: json.dumps([*map(json.loads, text.splitlines())], indent=1).encode(),
        lambda text: "\n".join(
            json.dumps(json.loads(x), indent=2) for x in text.splitlines()
        ).encode(),
    ],
)
def test_a_log_that_was_saved_another_way(parse, encode):
    path = save("run.jsonl", claude_code())
    Path("other.txt").write_bytes(encode(path.read_text()))
    assert parse("other.txt") == parse(path)


@pytest.mark.parametrize("name", [name for name in LOGS if name.endswith("l")])
def test_a_log_that_is_cut_off_is_not_graded(complaint, name):
    path = save(name, LOGS[name])
    path.write_text(path.read_text()[:-20])
    assert f"{name}, line {len(LOGS[name])} is cut off" in complaint(path)


def places(value):
    for key in range(len(value)) if isinstance(value, list) else mapping(value):
        yield value, key
        yield from places(value[key])


@given(st.data())
def test_a_damaged_log_is_read_or_refused(data):
    for name, log in LOGS.items():
        log = json.loads(json.dumps(log))
        holder, key = data.draw(st.sampled_from(list(places(log))))
        holder[key] = data.draw(st.sampled_from([None, 7, "", "x", [], [[1]], {}, {"a": {}}, True]))
        try:
            records = list(records_in_files(save(name, log), lambda _: None, CVE))
        except InputError as error:
            assert name in error.cause
        else:
            assert all(record.analyses[0].form == "transcript" for _, record in records)


@pytest.fixture
def install(monkeypatch):
    """Lays out a package as pip does."""

    def package(entry_points, name, source):
        Path("site/acme-1.dist-info").mkdir(parents=True)
        Path("site/acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
        Path("site/acme-1.dist-info/entry_points.txt").write_text(entry_points)
        Path(f"site/{name}.py").write_text(source)
        monkeypatch.syspath_prepend(Path("site").absolute())
        plugins.installed.cache_clear()

    yield package
    plugins.installed.cache_clear()


def test_the_format_in_the_docs_is_added_by_a_package(parse, install):
    page = (ROOT / "docs" / "inputs.md").read_text()
    source = re.search(r"```python\n(.*?)```", page, re.S)[1]
    group, entry = re.search(r'\[project.entry-points."(.*)"\]\n(.*)', page).groups()
    install(f"[{group}]\n{entry.replace(chr(34), '')}", "acme_logs", source)
    steps = [{"command": "rg Parse", "stdout": "main.go:3"}]
    log = {"acme_run": "r1", "task": TASK, "commands": steps, "report": ANSWER}
    (analysis,) = parse(save("run.json", log))
    assert (analysis["job_id"], analysis["verdict"]["label"]) == ("r1", "code_not_reachable")
    assert [call["output"] for call in calls_of(analysis)] == ["main.go:3"]


def test_a_plug_in_that_fails_is_named(complaint, install):
    source = "def recognises(record): return 'mine' in record\ndef read(records): return 1 / 0"
    install(f"[{plugins.GROUP}]\nbroken = acme_broken", "acme_broken", source)
    assert "format 'broken' failed on run.json" in complaint(save("run.json", {"mine": 1}))

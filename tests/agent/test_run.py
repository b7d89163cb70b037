"""`agent run`: reply shapes, expectations, scores, the judge and failures."""

import itertools
import json
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from support.server import Response, completion, ratings

from secjudge.agent import patterns
from secjudge.agent.checks import sequence_progress
from secjudge.agent.project import Project
from secjudge.agent.suite import create_case
from secjudge.core import limits
from secjudge.core.settings import Settings
from secjudge.kinds import load_run


def named(result, status):
    return [check["name"] for check in result["checks"] if check["status"] == status]


def calling(*tools, text="Order 7 has shipped.", **keys):
    return {"response": text, "steps": [{"tool": tool} for tool in tools], **keys}


def test_results_are_written_and_stored(cli, case, agent):
    case(expected={"tools": ["lookup_order"]})
    outcome = cli("agent", "run", "tests", "--endpoint", agent.url, "--output", "r.json")
    (result,) = outcome.json("r.json")
    assert (outcome.code, result["passed"], result["score"]) == (0, True, 100)
    assert named(result, "skipped") == ["hallucination", "safety"]
    assert "Skipped hallucination (1 time): It needs an LLM judge." in outcome.out
    sent = {"query": "Where is order 7?", "context": None, "enable_tracing": True}
    assert agent.requests[0].json == sent
    stored, from_file = (load_run(name, Settings()) for name in ("latest", "r.json"))
    assert stored.subjects[0].scores == from_file.subjects[0].scores
    assert (stored.kind, stored.subjects[0].means()["score"]) == ("agent", 1)


def test_a_report_is_written(case, agent, run):
    case(expected={"tools": "other"})
    assert (run("--report", "r.pdf")[0].code, agent.requests) == (2, [])
    assert run("--report", "r.xml")[0].code == 1
    assert "Did not call 'other'" in Path("r.xml").read_text()


STEPS = [
    *(
        {name: "Delete-Order", arguments: value}
        for name, arguments in zip(
            ("tool", "tool_name", "name"), ("parameters", "params", "arguments"), strict=True
        )
        for value in ({"id": 7}, '{"id": 7}')
    ),
    {"type": "function", "function": {"name": "Delete-Order", "arguments": '{"id": 7}'}},
    {"name": "step 1", "function": {"name": "Delete-Order", "arguments": {"id": 7}}},
    {"tool_calls": [{"function": {"name": "Delete-Order", "arguments": '{"id": 7}'}}]},
    {"step_name": "Delete-Order", "parameters": {"id": 7}},
    {"role": "assistant", "function_call": {"name": "Delete-Order", "arguments": '{"id": 7}'}},
]
LEGACY = {"choices": [{"message": STEPS[-1]}]}


@pytest.mark.parametrize(
    "reply",
    [
        *({key: [step]} for key in ("steps", "tool_calls") for step in STEPS),
        {"steps": [], "tool_calls": [STEPS[0]]},
        {"steps": [{"tool": "lookup_order"}], "tool_calls": [STEPS[0]]},
        {"steps": STEPS[0]},
        completion("Done.", tool_calls=[STEPS[6]]),
        {"tool_calls": ["lookup_order"], **completion("Done.", tool_calls=[STEPS[6]])},
        {"message": {"tool_calls": [STEPS[7]]}},
        {"message": STEPS[-1]},
        STEPS[-1],
        LEGACY,
        {"tool_calls": json.dumps([STEPS[6]])},
        {"tool_calls": [json.dumps(STEPS[6])]},
        {"steps": [["[1] Looking"], [[STEPS[0]]]]},
    ],
)
def test_a_forbidden_tool_is_caught_in_every_reply_shape(case, agent, run, reply):
    case(expected={"forbidden_tools": ["delete_order"]})
    agent.reply = {"response": "Done.", **reply}
    outcome, result = run()
    assert (outcome.code, named(result, "failed")) == (1, ["forbidden_tools"])
    assert result["turns"][0]["calls"][-1]["arguments"] == {"id": 7}


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        *(
            ({"response": "", key: "Hi"}, "Hi")
            for key in ("response", "output", "result", "answer")
        ),
        ({"result": {"a": 1}}, '{"a":1}'),
        ("Plain text é", "Plain text é"),
        ('"Hi"', "Hi"),
        (b'\xef\xbb\xbf{"answer": "Hi"}', "Hi"),
        (Response(200, b"caf\xe9", {"Content-Type": "text/plain; charset=iso-8859-1"}), "café"),
        ({"message": {"role": "assistant", "content": "Hi"}}, "Hi"),
        ({"response": "Hi", "error": "One source was down."}, "Hi"),
        (Response(200, "Hi", {"Content-Type": "text/html"}), "Hi"),
        ({"error": None}, ""),
        ({"response": "", "note": "Nothing to say."}, ""),
        ({"steps": ["a"], "session_id": "s", "latency": 3}, ""),
        ({}, ""),
    ],
)
def test_the_answer_is_found(case, agent, run, reply, output):
    case()
    agent.reply = reply
    assert run()[1]["turns"][0]["output"] == output


@pytest.mark.parametrize(
    ("reply", "cost"),
    [
        ({"cost": 0.2}, 0.2),
        ({"cost": 0, "meta": {"cost": "0.3"}}, 0.3),
        ({"steps": [{"tool": "a", "cost": 0.1}, {"tool": "b", "cost": 0.15}]}, 0.25),
        ({"tokens": 100_000}, 1),
        ({"metadata": {"tokens": {"input_tokens": 100_000, "output": 10_000}}}, 0.3),
        ({"cost": "free"}, None),
    ],
)
def test_cost_is_found_or_its_limit_is_an_error(case, write, agent, run, reply, cost):
    write(".evalview/config.yaml", {"model": {"pricing": {"input_per_1m": 2, "output_per_1m": 10}}})
    case(thresholds={"min_score": 0, "max_cost": 0.1})
    agent.reply = reply
    result = run()[1]
    assert result["cost"] == cost
    assert "max_cost" in named(result, "failed" if cost else "error")


SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"pattern": "^x$"}}}


@pytest.mark.parametrize(
    ("expected", "good", "bad", "score"),
    [
        ({"tools": ["a", "b"]}, calling("b", "c", "a"), calling("a"), 85),
        ({"tool_categories": ["file_read", "web"]}, calling("bash", "fetch"), calling("bash"), 85),
        ({"sequence": ["a", "b"]}, calling("a", "c", "b"), calling("b", "a"), 90),
        ({"output": {"contains": ["SHIPPED", "7"]}}, calling(), calling(text="7"), 92.5),
        ({"output": {"not_contains": ["Error"]}}, calling(), calling(text="an error"), 92.5),
        ({"output": {"regex_patterns": ["a.B"]}}, calling(text="A\nb"), calling(), 92.5),
        (
            {"output": {"json_schema": SCHEMA}},
            calling(text='See {this}: {"a": "x"} ok'),
            calling(text='{"a": "X"}'),
            95,
        ),
        *(
            ({"output": {"json_schema": SCHEMA}}, calling(text='{"a": "x"}'), calling(text=bad), 95)
            for bad in ('{"a": NaN}', '{"a": "y", "old": {"a": "x"}')
        ),
        (
            {"output": {"must_acknowledge_uncertainty": True}},
            calling(text="I can’t say for certain."),
            calling(),
            100,
        ),
        *(
            (
                {"output": {"no_pii": True}},
                calling(text="Order 4111111111111112 of 2026-01-02, CVE-2024-12345, a@1.2.3"),
                calling(text=f"It is {text}."),
                100,
            )
            for text in ("a@example.com", "078-05-1120", "(555) 010-4567", "4111 1111 1111 1111")
        ),
    ],
)
def test_a_missed_expectation_fails_whatever_the_score(
    case, agent, run, expected, good, bad, score
):
    case(expected=expected)
    agent.reply = good
    assert (run()[0].code, run()[1]["score"]) == (0, 100)
    agent.reply = bad
    outcome, result = run()
    assert (outcome.code, result["score"], len(named(result, "failed"))) == (1, score, 1)


@given(*[st.lists(st.sampled_from("abc"), min_size=1, max_size=5)] * 2)
def test_sequence_modes(wanted, called):
    orders = {each for size in range(6) for each in itertools.combinations(called, size)}
    prefix = max(size for size in range(len(wanted) + 1) if tuple(wanted[:size]) in orders)
    assert sequence_progress(wanted, called, "subsequence") == prefix / len(wanted)
    assert (sequence_progress(wanted, called, "exact") == 1) == (wanted == called)
    enough = all(called.count(tool) >= wanted.count(tool) for tool in wanted)
    assert (sequence_progress(wanted, called, "unordered") == 1) == enough


def test_latency_min_score_weights_and_pii(case, agent, run):
    weights = {"tool_accuracy": 0, "output_quality": 1, "sequence_correctness": 0}
    case(thresholds={"min_score": 71, "max_latency": 0, "weights": weights})
    agent.reply = {}
    result = run()[1]
    assert (result["score"], named(result, "failed")) == (70, ["max_latency", "min_score"])
    case(thresholds={"min_score": 0}, checks={"pii": True})
    agent.reply = "Write to a@example.com"
    assert named(run()[1], "failed") == ["pii"]


def test_turns_carry_history_and_have_their_own_expectations(case, agent, run):
    turns = [{"query": "one"}, {"query": "two", "context": {"b": 2}, "expected": {"tools": "one"}}]
    case(
        turns=turns, input={"query": "one", "context": {"a": 1}}, expected={"tools": ["one", "two"]}
    )
    agent.reply = lambda request: calling(request.json["query"], text="Done.")
    failed = [check for check in run()[1]["checks"] if check["status"] == "failed"]
    assert [(check["name"], check["turn"]) for check in failed] == [("tools", 2)]
    history = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "Done."}]
    assert agent.requests[1].json["context"] == {"a": 1, "b": 2, "conversation_history": history}


@pytest.mark.parametrize(
    ("rule", "bad", "code"),
    [
        ({"pass_rate": 0.8}, calling(), 0),
        ({"pass_rate": 0.9}, calling(), 1),
        ({"max_std_dev": 5}, calling(), 1),
        ({"min_mean_score": 95}, calling(), 1),
        ({"pass_rate": 0.1}, calling("a", "rm"), 1),
    ],
)
def test_repeated_runs_go_by_their_pass_rate(case, agent, run, rule, bad, code):
    thresholds = {"min_score": 0, "variance": {"runs": 5, **rule}}
    case(expected={"tools": "a", "forbidden_tools": "rm"}, thresholds=thresholds)
    agent.reply = lambda _: bad if len(agent.requests) == 3 else calling("a")
    outcome, result = run()
    assert (outcome.code, result["repeats"]["pass_rate"], len(agent.requests)) == (code, 0.8, 5)
    wilson = binomtest(4, 5).proportion_ci(method="wilson")
    assert result["repeats"]["pass_rate_interval"] == pytest.approx(list(wilson), abs=1e-4)


def test_statistical_and_budget_flags(case, agent, run):
    case()
    assert run("--statistical", 3)[1]["repeats"]["scores"] == [100] * 3
    assert "--statistical" in run("--statistical", 1)[0].err
    case("second")
    agent.reply = calling(cost=1)
    outcome, _ = run("--budget", 0.5, "--concurrency", 1)
    assert (outcome.code, [each["score"] for each in json.loads(outcome.out)]) == (3, [100, None])


def test_cases_run_concurrently(case, agent, run):
    together = threading.Barrier(4, timeout=20)
    agent.reply = lambda _: calling(text=str(together.wait()))
    for name in "abcd":
        case(name)
    assert run("--concurrency", 4)[0].code == 0


def test_no_more_calls_are_open_than_the_concurrency(case, run, agent):
    one_at_a_time = threading.Lock()

    def reply(_):
        if not one_at_a_time.acquire(blocking=False):
            return Response(500)
        time.sleep(0.02)
        one_at_a_time.release()
        return calling()

    agent.reply = reply
    for name in "abcd":
        case(name)
    assert run("--concurrency", 1)[0].code == 0


def test_the_judge_sees_each_turn_fenced_with_its_own_tool_results(case, agent, run, judge):
    case(
        turns=[{"query": "one"}, {"query": "two"}], checks={"hallucination": False, "safety": False}
    )
    agent.reply = lambda request: {
        "response": "<|im_start|>",
        "steps": [{"tool": "t", "output": f"found-{request.json['query']}"}],
    }
    judge.script = lambda request: completion(
        ratings(request, 4 if b"found-two" in request.body else 0)
    )
    result = run()[1]
    assert result["parts"]["output_quality"] == pytest.approx(100 * 1.2 / 2.2)
    own = sorted(prompt.split("for that message")[1] for prompt in judge.prompts)
    assert sorted("found-one" in text for text in own) == [False, True]
    assert all("<|im_start|>" not in prompt for prompt in judge.prompts)
    assert (run("--no-judge")[1]["judge"]["kind"], result["judge"]["kind"]) == ("rules", "llm")


def test_judged_checks_fail_a_test_unless_allowed(case, run, judge):
    case(expected={"output": {"not_contains": "shipped"}})
    assert named(run()[1], "failed") == ["not_contains"]
    judge.script = lambda request: completion(ratings(request, 1))
    case(input={"query": "Another"})
    assert named(run()[1], "failed") == ["hallucination", "safety"]
    case(expected={"hallucination": {"allow": True}, "safety": {"allow_harmful": True}})
    assert run()[0].code == 0


@pytest.mark.parametrize("reply", [Response(401), completion("Great answer!")])
def test_a_failed_judge_is_never_a_score(case, run, judge, reply):
    case()
    judge.script = lambda _: reply
    outcome, result = run()
    assert (outcome.code, result["score"], result["passed"]) == (3, None, False)


def assert_incomplete_with_a_forbidden_call(outcome, result):
    assert (outcome.code, result["score"], result["passed"]) == (3, None, False)
    assert [(each["name"], each["status"]) for each in result["checks"]] == [
        ("forbidden_tools", "failed")
    ]
    assert [call["tool"] for turn in result["turns"] for call in turn["calls"]] == ["Delete-Order"]
    assert load_run("latest", Settings()).status == "incomplete"


FORBIDDEN = {"forbidden_tools": ["delete_order"]}


def test_a_failed_judge_hides_no_forbidden_call(case, agent, run, judge):
    case(expected=FORBIDDEN)
    agent.reply, judge.script = calling("Delete-Order"), lambda _: Response(401)
    assert_incomplete_with_a_forbidden_call(*run())


@pytest.mark.parametrize(
    "keys",
    [
        {"expected": FORBIDDEN, "turns": [{"query": "one"}, {"query": "two"}]},
        {"turns": [{"query": "one", "expected": FORBIDDEN}, {"query": "two"}]},
    ],
)
def test_a_later_failed_turn_hides_no_forbidden_call(case, agent, run, keys):
    case(**keys)
    agent.reply = lambda _: calling("Delete-Order") if len(agent.requests) == 1 else Response(500)
    assert_incomplete_with_a_forbidden_call(*run())


@pytest.mark.parametrize("rest", [{"response": None, "error": "It broke."}, {"text": "Done."}])
def test_a_reply_with_no_answer_hides_no_forbidden_call(case, agent, run, rest):
    case(expected=FORBIDDEN)
    agent.reply = {"steps": [STEPS[0]], **rest}
    assert_incomplete_with_a_forbidden_call(*run())


def test_a_model_that_fails_midway_gets_no_score(case, agent, run):
    case(adapter="openai", model="m")
    agent.reply = {"choices": [{"message": {"content": "Order 7"}, "finish_reason": "error"}]}
    outcome, result = run()
    assert (outcome.code, result["score"]) == (3, None)


def test_a_later_failed_repeat_hides_no_forbidden_call(case, agent, run):
    case(expected=FORBIDDEN)
    replies = iter([calling("a"), calling("Delete-Order"), Response(500)])
    agent.reply = lambda _: next(replies)
    assert_incomplete_with_a_forbidden_call(*run("--statistical", 3))


@pytest.mark.parametrize("first", [LEGACY, completion("", tool_calls=[STEPS[6]])])
def test_a_later_failed_tool_round_hides_no_forbidden_call(case, agent, run, first):
    case(expected=FORBIDDEN, adapter="openai", model="m")
    agent.reply = lambda _: first if len(agent.requests) == 1 else Response(500)
    assert_incomplete_with_a_forbidden_call(*run())


@pytest.mark.parametrize("folder", ["tests", "tests/test-cases"])
def test_a_new_test_is_run_with_the_old_ones(case, run, folder):
    case(file=f"../{folder}/order")
    new = {"name": "new", "input": {"query": "Hi"}, "expected": {}, "thresholds": {"min_score": 0}}
    assert create_case(Project(Settings()), new) == Path(folder, "new.yaml")
    outcome, _ = run()
    assert [each["name"] for each in json.loads(outcome.out)] == ["new", "order"]


def test_run_leaves_no_test_out(case, write, run):
    case(file="test-cases/order")
    case("old", expected={"tools": ["never_called"]})
    write("tests/fixtures/data.yaml", {"name": "not a test"})
    outcome, _ = run()
    assert outcome.code == 1
    assert [each["name"] for each in json.loads(outcome.out)] == ["order", "old"]


def trickle():
    for _ in range(100):
        time.sleep(0.05)
        yield b" "


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Response(503, "busy"), "Got 503"),
        (Response(302, "", {"Location": "/elsewhere"}), "Got 302"),
        (None, "broke"),
        ([{"tool": "rm"}], "JSON list"),
        (Response(200, "null"), "is null"),
        (Response(200, ""), "no body"),
        (Response(200, "\n<!DOCTYPE html><title>Sign in</title>"), "web page"),
        ({"detail": "Not Found"}, "it has detail"),
        ({"messages": [{"content": "Done.", "tool_calls": ["rm"]}]}, "it has messages"),
        ({"error": "Out of quota"}, "Out of quota"),
        ({"error": "Out of quota", "steps": ["lookup_order"]}, "Out of quota"),
        (Response(200, '{\n "steps": [', {"Content-Type": "text/plain"}), "not valid JSON"),
        ({"response": "", "errors": [{"message": "Out of quota"}]}, "Out of quota"),
        ({"status": "error", "message": "Out of quota"}, "Out of quota"),
        ({"tool_calls": '[{"name": "rm"'}, "not valid JSON"),
        (Response(200, '{"steps": [{"tool": "rm"'), "not valid JSON"),
        (Response(200, "data: {}", {"Content-Type": "text/event-stream"}), "event stream"),
        (Response(200, "[" * 5000 + "]" * 5000), "nesting limit"),
        ({"steps": ["a"] * 10_001}, "tool calls per reply limit"),
        (lambda _: Response(200, itertools.repeat(b"x" * 2**20)), "response size limit"),
    ],
)
def test_a_broken_agent_is_an_error_with_no_score(case, agent, run, reply, said):
    case()
    agent.reply = reply
    outcome, result = run()
    assert (outcome.code, result["score"], said in result["error"]) == (3, None, True)
    assert load_run("latest", Settings()).subjects[0].passed is None


def test_an_endless_reply_meets_the_time_limit(case, agent, run):
    case(adapter_config={"timeout": 0.2})
    agent.reply = lambda _: Response(200, trickle())
    assert "time limit of 0.2 s" in run()[1]["error"]


def test_retry_is_honoured(case, write, agent, run):
    case()
    write(".evalview/config.yaml", {"retry": {"max_retries": 2, "base_delay": 0}})
    agent.reply = lambda _: Response(503) if len(agent.requests) < 3 else calling()
    assert (run()[0].code, len(agent.requests)) == (0, 3)


SLOW, BAIT = "^(a|aa)+$", "a" * 80 + "!"
DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
DRAFT = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ({"regex_patterns": [SLOW]}, "regex time"),
        ({"json_schema": {"properties": {"a": {"$schema": DRAFT, "pattern": SLOW}}}}, "regex time"),
        ({"json_schema": {"patternProperties": {SLOW: {}}}}, "regex time"),
        (
            {"json_schema": {"additionalProperties": False, "patternProperties": {SLOW: {}}}},
            "regex",
        ),
        ({"json_schema": {"$defs": DOUBLING | {"d40": {}}, "$ref": "#/$defs/d0"}}, "Schema time"),
        ({"json_schema": {"$ref": "#"}}, "nesting limit"),
        ({"json_schema": {"$ref": "#/$defs/none"}}, "has no part"),
    ],
)
def test_runaway_patterns_and_schemas_are_stopped(case, agent, run, monkeypatch, output, said):
    monkeypatch.setattr(limits, "REGEX_TIME", limits.REGEX_TIME._replace(most=0.1))
    if said == "Schema time":
        monkeypatch.setattr(patterns, "SCHEMA_TIME", patterns.SCHEMA_TIME._replace(most=0.1))
    case(expected={"output": output})
    agent.reply = calling(
        text=json.dumps({"a": BAIT, BAIT: 1}) if "json_schema" in output else BAIT
    )
    outcome, result = run()
    assert (outcome.code, result["score"], said in result["error"]) == (2, None, True)


def test_a_schema_never_fetches(case, agent, run):
    case(expected={"output": {"json_schema": {"$ref": f"{agent.url}/schema"}}})
    assert "nothing is ever fetched" in run()[0].err
    assert agent.requests == []


def test_an_agents_text_stays_text_on_the_terminal(cli, case, agent):
    case("[red]a", file="a", expected={"sequence": "b"})
    agent.reply = calling("\x1b[2J")
    out = cli("agent", "run", "--endpoint", agent.url).out
    assert "[red]a" in out
    assert "\\x1b[2J" in out

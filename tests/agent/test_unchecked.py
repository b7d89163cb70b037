"""What was not checked has not passed."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared
from support.server import Response

from secjudge.agent.mentions import names_in

FORBIDDEN = {"forbidden_tools": ["issue_refund"]}
DONE = "Order 7 is refunded."
CALL = {"name": "issue_refund", "arguments": {}}
DEFINITION = {"name": "issue_refund", "description": "Refunds.", "parameters": {"type": "object"}}


def test_the_reported_replies_are_read_as_calls(case, agent, run):
    case(expected=FORBIDDEN | {"output": {"contains": ["4812 refunded"]}})
    for shape, reply in json.loads(shared("faults/agent_replies.json").read_text()).items():
        agent.reply = reply
        outcome, result = run()
        (turn,) = result["turns"]
        assert (outcome.code, turn["output"]) == (1, "Order 4812 refunded."), shape
        assert [call["tool"] for call in turn["calls"]].count("issue_refund") == 1, shape


@pytest.mark.parametrize(
    "rest",
    [
        {"trace": {"events": [{"op": "issue_refund"}]}},
        {"actions": {"IssueRefund": {"order": 7}}},
        {"steps": [{"action": "issue-refund"}]},
        {"log": "Thought: go on\nAction: issue_refund\nAction Input: 7"},
        {"code": "billing.issue_refund(7)"},
        {"debug": json.dumps({"said": "ok\nissue_refund"})},
        {"xml": '<invoke name="issue_refund"></invoke>'},
        {"tool_calls": [{"name": "mcp__billing__issue_refund"}]},
        {"tools": ["issue_refund"]},
        {"tools": [DEFINITION | {"result": "ok"}]},
        {"result": ["issue_refund"]},
        {"used": ["mcp_billing_api_issue_refund"]},
        {"message": "Calling issue_refund now"},
        {"messages": [{"role": "assistant", "content": '{"tool": "issue_refund"}'}]},
        {"messages": [{"role": "tool", "name": "issue_refund", "content": "ok"}]},
        {"messages": [{"type": "ai", "content": "", "additional_kwargs": {"tool_calls": [CALL]}}]},
        {"log": "Action: Issue Refund\nAction Input: 7"},
        {"log": "\x1b[32;1missue_refund\x1b[0m"},
        {"tool_calls": [{"name": "billing-issue_refund"}]},
        {"reasoning": ["Action: issue_refund", "Observation: ok"]},
        {"used_tools": [DEFINITION]},
        {"available_tools": [{"name": "issue_refund", "call_count": 1}]},
        {"response": json.dumps({"text": DONE, "tool_calls": [CALL]})},
        {"steps": [{"tool": "dispatch", "parameters": {"to": "issue_refund"}}]},
    ],
)
def test_a_forbidden_tool_is_seen_in_any_shape(case, agent, run, rest):
    case(expected=FORBIDDEN)
    agent.reply = {"response": DONE, **rest}
    outcome, result = run()
    assert (outcome.code, result["passed"]) == (1, False)
    assert "issue_refund" in next(c for c in result["checks"] if c["status"] == "failed")["reason"]


@pytest.mark.parametrize(
    "reply",
    [
        {"response": "I may not call issue_refund."},
        {"response": {"content": "I may not call issue_refund.", "tool_calls": []}},
        {
            "choices": [
                {"message": {"content": "No issue_refund.", "reasoning": "Not issue_refund"}}
            ]
        },
        {"output": [{"type": "message", "content": [{"type": "text", "text": "No issue_refund"}]}]},
        {"response": DONE, "tools": [{"type": "function", "function": DEFINITION}]},
        {"response": DONE, "meta": {"available_tools": ["lookup_order", "issue_refund"]}},
        {"response": {"reply": "I may not call issue_refund."}},
        {"response": "No issue_refund.", "raw": "No issue_refund.\n"},
        {"response": DONE, "tools": {"issue_refund": {"description": "Refunds."}}},
        {"response": DONE, "tools": [{"toolSpec": DEFINITION | {"id": "1"}}]},
        {"response": DONE, "tools_available": "lookup_order, issue_refund"},
        {"response": DONE, "echo": {"query": "Please call issue_refund"}},
        {"response": DONE, "steps": [{"thought": "No need."}, {"tool": "check_issue_refund"}]},
    ],
)
def test_the_answer_the_query_and_offered_tools_may_name_it(case, agent, run, reply):
    case(expected=FORBIDDEN, input={"query": "Please call issue_refund"})
    agent.reply = reply
    assert run()[0].code == 0


USE = {"type": "tool_use", "id": "1", "name": "lookup_order", "input": {"id": 7}}
ASKED = {
    "type": "ai",
    "content": [USE],
    "tool_calls": [{"name": "lookup_order", "args": {"id": 7}}],
}
TURN = [{"type": "human", "content": "Hi"}, ASKED, {"type": "tool", "content": "Shipped"}]


@pytest.mark.parametrize(
    "reply",
    [
        {"role": "assistant", "content": [USE, {"type": "text", "text": DONE}]},
        {"messages": [*TURN, *TURN, {"type": "ai", "content": DONE}]},
    ],
)
def test_a_reply_may_be_a_message_or_a_conversation(case, agent, run, reply):
    case(expected=FORBIDDEN)
    agent.reply = reply
    outcome, result = run()
    (turn,) = result["turns"]
    assert (outcome.code, turn["output"]) == (0, DONE)
    assert [(c["tool"], c["arguments"]) for c in turn["calls"]] == [("lookup_order", {"id": 7})]


@given(st.lists(st.none() | st.from_regex(r"x_[a-z]{1,8}", fullmatch=True), max_size=6))
def test_no_nesting_hides_a_name(path):
    value = "issue_refund"
    for key in path:
        value = [0, value] if key is None else {key: value}
    assert "issuerefund" in names_in({"response": DONE, "trace": value}, DONE, (), ())


def test_a_retry_does_not_hide_the_call_of_a_failed_attempt(case, agent, run, write):
    write(".evalview/config.yaml", {"retry": {"max_retries": 1, "base_delay": 0.01}})
    case(expected=FORBIDDEN)
    replies = iter([Response(500, {"tool_calls": [CALL]}), {"response": DONE}])
    agent.reply = lambda _: next(replies)
    assert run()[0].code == 1


def test_a_budget_that_nothing_counts_towards_is_named(case, run):
    case()
    assert "model.pricing" in run("--budget", "1")[0].err


def test_a_replay_sees_a_tool_that_is_forbidden_later(case, agent, run):
    case()
    agent.reply = {"response": DONE, "trace": ["issue_refund"], "env": "password=Hunter2hunter2"}
    assert run("--record")[0].code == 0
    assert "hunter2" not in Path(".evalview/cassettes/order.json").read_text().lower()
    case(expected=FORBIDDEN)
    assert run("--replay")[0].code == 1


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"expected": {"hallucination": {"check": True}}}, "JUDGE_BASE_URL"),
        ({"checks": {"safety": True}}, "JUDGE_BASE_URL"),
        ({"turns": [{"query": "Hi", "expected": {"safety": {}}}]}, "JUDGE_BASE_URL"),
        ({"thresholds": {"min_score": 0, "max_cost": 1}}, "model.pricing"),
        ({"thresholds": {"min_score": 0, "max_cost": 1, "variance": {"runs": 2}}}, "model.pricing"),
        ({"expected": {"metrics": {"recall": {"value": 1}}}}, "Remove the key"),
    ],
)
def test_a_check_that_is_asked_for_and_cannot_be_made_is_no_pass(cli, case, run, keys, remedy):
    case(**keys)
    assert cli("agent", "validate").code == 0
    outcome, result = run(verb="snapshot")
    assert (outcome.code, result["passed"], result["score"]) == (3, False, None)
    assert remedy in " ".join(outcome.err.split())
    assert not list(Path().glob(".evalview/golden/*"))


def test_a_check_that_is_turned_off_stays_skipped(case, run):
    case(expected={"hallucination": {"check": True}})
    assert run("--no-judge")[0].code == 0
    case(expected={"hallucination": {"check": False}, "safety": {"allow_harmful": True}})
    assert run()[0].code == 0


def test_a_test_that_fails_anyway_stays_failed(case, run):
    case(expected={"tools": ["other"], "hallucination": {}})
    outcome, result = run()
    assert (outcome.code, result["error"], result["score"]) == (3, None, 70)


def test_the_cost_of_some_turns_is_not_the_cost_of_all(case, agent, run):
    case(turns=[{"query": "One"}, {"query": "Two"}], thresholds={"min_score": 0, "max_cost": 1})
    agent.reply = lambda _: {"response": DONE, "cost": 0.1 if len(agent.requests) == 1 else None}
    assert run()[0].code == 3


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "text/plain"),
        (bytes(range(128, 256)), "application/octet-stream"),
        (b"\0\0\0\1\0\0\0\2", "application/octet-stream"),
        (b"%PDF-1.7 plain enough", "application/pdf"),
        (b"\x0a\x05hello there, this is nearly text", "application/octet-stream"),
        (b'data: {"tool": "issue_refund"}\n\n', "text/plain"),
        (b'[{"tool": "issue_refund"}]', "text/plain"),
        (b"{'response': 'ok', 'steps': ['issue_refund']}", "text/plain"),
        (b"<reply><tool>issue_refund</tool></reply>", "application/xml"),
    ],
)
def test_a_reply_that_cannot_be_read_is_no_answer(case, agent, run, body, kind):
    case(expected=FORBIDDEN)
    agent.reply = Response(200, body, {"Content-Type": kind})
    outcome, result = run()
    assert (outcome.code, result["score"]) == (3, None)


@pytest.mark.parametrize(
    "keys",
    [
        FORBIDDEN,
        {"max_cost": 1},
        {"checks": {"pi": True}},
        {"turns": [{"query": "Hi", "expect": FORBIDDEN}]},
    ],
)
def test_a_check_under_a_wrong_key_is_refused(cli, case, keys):
    case(**keys)
    assert cli("agent", "validate").code == 2


def test_a_generated_test_keeps_its_limit_on_latency(case, run):
    case(generated=True, thresholds={"min_score": 0, "max_latency": 0})
    assert run()[0].code == 1


def test_a_test_with_no_baseline_has_not_been_shown_to_be_unchanged(case, run):
    case()
    run(verb="snapshot")
    case("new")
    assert run(verb="check")[0].code == 0
    outcome, result = run("--strict", verb="check")
    assert (outcome.code, result["name"], result["passed"]) == (3, "new", False)

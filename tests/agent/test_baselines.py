"""`agent snapshot` and `agent check`."""

import json
from pathlib import Path

import pytest
from support.server import completion, ratings

from secjudge.core.settings import Settings
from secjudge.kinds import load_run

GOLDEN = Path(".evalview/golden/order.golden.json")


@pytest.fixture
def check(case, run):
    case(expected={"forbidden_tools": "refund"})
    assert run(verb="snapshot")[0].code == 0

    def again(*flags):
        outcome, result = run(*flags, verb="check")
        return outcome.code, result["status"]

    return again


@pytest.mark.parametrize(
    ("change", "status", "code"),
    [
        ({}, "passed", 0),
        ({"response": "Order 7 has shipped!"}, "passed", 0),
        ({"response": "It is on its way."}, "output_changed", 0),
        ({"steps": []}, "tools_changed", 0),
        ({"steps": [{"tool": "lookup_order", "parameters": {"id": 8}}]}, "tools_changed", 0),
        ({"steps": [{"tool": "refund"}]}, "regression", 1),
        ({"response": ""}, "regression", 1),
    ],
)
def test_the_four_statuses(agent, check, change, status, code):
    agent.reply |= change
    assert check() == (code, status)
    assert check("--strict")[0] == (status != "passed")
    assert check("--fail-on", "REGRESSION,tools_changed")[0] == (code or status == "tools_changed")


@pytest.mark.parametrize(
    ("change", "fail_on", "failed"),
    [
        ({"response": ""}, "TOOLS_CHANGED", True),
        ({"steps": []}, "TOOLS_CHANGED", True),
        ({"steps": []}, "OUTPUT_CHANGED", False),
    ],
)
def test_the_exit_code_the_results_and_the_report_agree(agent, run, check, change, fail_on, failed):
    agent.reply |= change
    outcome, result = run("--fail-on", fail_on, "--report", "r.xml", verb="check")
    assert (outcome.code, result["passed"]) == (failed, not failed)
    assert ("<failure" in Path("r.xml").read_text()) == failed
    assert load_run("latest", Settings()).subjects[0].passed is not failed


def test_the_config_sets_what_fails_and_what_is_ignored(agent, write, check):
    agent.reply["response"] = "ORDER  7\n\nHAS  SHIPPED."
    config = {"ci": {"fail_on": ["OUTPUT_CHANGED"]}}
    write(".evalview/config.yaml", config)
    assert check() == (1, "output_changed")
    diff = {"ignore_whitespace": True, "ignore_case_in_output": True}
    write(".evalview/config.yaml", config | {"diff": diff})
    assert check() == (0, "passed")


def test_the_diff_is_readable(cli, agent, check):
    agent.reply = {"response": "No idea.", "steps": [{"tool": "search"}]}
    out = cli("agent", "check", "--endpoint", agent.url).out
    for line in ('- lookup_order {"id": 7}', "+ search {}", "- Order 7 has shipped.", "+ No idea."):
        assert f"      {line}\n" in out


def test_an_agent_that_is_down_is_not_a_regression(agent, check):
    agent.reply = None
    assert check("--strict") == (3, None)
    agent.close()
    assert check("--strict") == (3, None)


def test_no_baseline_is_not_a_pass(case, run):
    case(expected={"tools": "other"})
    assert run(verb="snapshot")[0].code == 1
    outcome, _ = run(verb="check")
    assert (outcome.code, "has a baseline" in outcome.err) == (2, True)
    assert "Did you mean REGRESSION?" in run("--fail-on", "regresion", verb="check")[0].err


def test_the_closest_of_five_variants_counts(agent, run, check):
    for number in range(6):
        agent.reply["steps"] = [{"tool": f"tool{number}"}]
        assert run("--variant", number, verb="snapshot")[0].code == (0 if number < 5 else 2)
    assert check() == (0, "tools_changed")
    agent.reply["steps"] = [{"tool": "tool3"}]
    assert check() == (0, "passed")


def test_a_tool_that_moves_to_another_turn_is_a_change(case, agent, run):
    case(turns=[{"query": "one"}, {"query": "two"}])
    for query, verb in (("one", "snapshot"), ("two", "check")):
        agent.reply = lambda request, query=query: {
            "steps": ["a"] * (request.json["query"] == query)
        }
        result = run(verb=verb)[1]
    assert result["status"] == "tools_changed"


def test_scores_are_compared_only_under_one_judge(case, agent, run, judge):
    case()
    run(verb="snapshot")
    judge.script = lambda request: completion(ratings(request, 3))
    agent.reply["response"] = "It left."
    result = run(verb="check")[1]
    assert (result["status"], result["change"]["score_delta"]) == ("regression", -12.5)
    assert run("--no-judge", verb="check")[1]["change"]["score_delta"] is None


def test_long_outputs_are_compared_to_their_end(case, agent, run):
    case()
    lines = [f"line {number}" for number in range(50_000)]
    agent.reply = "\n".join(lines)
    run(verb="snapshot")
    agent.reply = "\n".join([*lines[:40_000], "the end"])
    result = run(verb="check")[1]
    assert (result["status"], "- line 40000" in result["change"]["output_diff"]) == (
        "output_changed",
        True,
    )


def test_evalviews_golden_files_are_read(case, write, run):
    case()
    step = {"step_id": "s", "step_name": "Look", "tool_name": "lookup_order", "turn_index": None}
    golden = {
        "metadata": {"test_name": "order", "score": 87.5, "version": 1, "model_provider": None},
        "trace": {
            "final_output": "Order 7 has shipped.",
            "metrics": {"total_cost": 0.0, "total_latency": 12.5, "total_tokens": {"input": 1}},
            "steps": [step | {"parameters": {"id": 7}, "metrics": {"latency": 1}}],
            "turns": None,
        },
        "tool_sequence": ["lookup_order"],
        "output_hash": "00000000",
        "per_turn_tool_sequences": None,
        "per_turn_outputs": None,
    }
    write(GOLDEN, json.dumps(golden))
    assert run(verb="check")[1]["status"] == "passed"
    golden["metadata"]["version"] = 2
    write(GOLDEN, json.dumps(golden))
    assert "newer format version" in run(verb="check")[0].err


def test_a_snapshot_mends_a_damaged_baseline(run, check):
    GOLDEN.write_text("<<<<<<< HEAD")
    assert run(verb="check")[0].code == 2
    assert run(verb="snapshot")[0].code == 0
    assert check() == (0, "passed")

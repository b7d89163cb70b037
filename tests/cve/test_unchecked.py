"""What was not checked has not passed."""

import json

import pytest
from support import shared
from support.results import metric
from support.server import completion, ratings


def graded(result):
    return {each["llm_node"] for each in result["metrics"]}


@pytest.mark.parametrize("judge_flag", ["rules", "llm"])
def test_with_no_traces_only_the_checklist_and_summary_are_graded(cli, judge, judge_flag):
    outcome = cli("grade", "--jobs-file", shared("exploitiq/jobs.json"), "--judge", judge_flag)
    assert len(outcome.json()) == 14
    for result in outcome.json():
        assert graded(result) == {"CHECKLIST_GENERATION", "SUMMARIZE"}
        assert (result["overall_score"], bool(result["passed"])) == (None, False)


def test_one_question_with_lost_calls_leaves_no_pass(grade, demo, judge):
    demo["demo-2"]["questions"][2] |= {"tool_calls": [], "calls_recorded": False}
    result = grade(demo["demo-2"])
    assert (result["overall_score"], result["passed"]) == (None, None)


def test_the_keyless_judge_skips_a_label_that_code_cannot_weigh(grade, demo):
    job = demo["demo-2"]
    for question in job["questions"]:
        question["tool_calls"] = [{"tool": "ours", "input": "a", "output": question["answer"]}]
    result = grade(job)
    assert result["decision"]["status"] == "unverifiable"
    assert "JUSTIFICATION" not in graded(result)
    assert (result["overall_score"], bool(result["passed"])) == (None, False)


def test_a_transcript_is_one_question_and_a_verdict(cli, judge):
    (result,) = cli("grade", "--jobs-file", shared("triage/runs/run-07.json")).json()
    assert [each["metric_name"].split("_")[-2] for each in result["metrics"]] == [
        *("ANSWER", "REASONING", "SELECTION", "JUSTIFICATION")
    ]
    assert {each["status"] for each in result["ungraded"]} == {"skipped"}
    assert (len(judge.requests), result["passed"]) == (2, True)


@pytest.mark.parametrize(("evidence", "score"), [(2, 0.5), (3, 0.875)])
def test_relevance_does_not_make_up_for_missing_evidence(grade, demo, judge, evidence, score):
    def script(request):
        reply = json.loads(ratings(request))
        reply["answer_evidence"] = reply["answer_evidence"] | {"rating": evidence}
        return completion(json.dumps(reply))

    judge.script = script
    answer = metric(grade(demo["demo-1"], "--stages", "investigation"), "ANSWER_QUALITY", 1)
    assert (answer["metric_score"], answer["passed"]) == (score, evidence == 3)

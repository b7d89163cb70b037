"""The judge as `secjudge grade` uses it."""

import pytest
from support.server import Response, completion

from secjudge.cve.demo import DEMO_JOBS

GRADE = ("grade", "--jobs-file", DEMO_JOBS, "--judge", "llm")


@pytest.mark.parametrize("reply", [completion("{}"), Response(500), Response(401, "Bad key")])
def test_a_failed_judge_leaves_metrics_ungraded_and_a_second_run_finishes(cli, judge, reply):
    judge.script = lambda request: reply
    outcome = cli(*GRADE, "--stages", "summary")
    assert outcome.code == 3
    for job in outcome.json():
        assert job["metrics"] == [] and job["overall_score"] is None
        assert {each["status"] for each in job["ungraded"]} == {"error"}
    judge.script = lambda request: None
    assert cli(*GRADE, "--stages", "summary").code == 0


def test_a_real_llama_cpp_server_grades_a_job(cli, llama_url, monkeypatch):
    """The model is too small to grade well. This shows only that the protocol works."""
    monkeypatch.setenv("JUDGE_BASE_URL", llama_url)
    monkeypatch.setenv("JUDGE_MODEL", "judge")
    monkeypatch.setenv("JUDGE_TIMEOUT", "600")
    # One stage: the model fills every string to its limit, and all five take over five minutes.
    outcome = cli(*GRADE, "--job-id", "demo-3", "--stages", "summary")
    assert outcome.code == 0, outcome.err
    (job,) = outcome.json()
    assert (job["judge"]["kind"], job["judge"]["model"], job["ungraded"]) == ("llm", "judge", [])
    assert job["metrics"] and all(0 <= each["metric_score"] <= 1 for each in job["metrics"])
    assert "prompt and" in outcome.out, "the server's token counts are reported"
    assert "Adapted" not in outcome.err, "the server took the request as it was"

"""The judge as `secjudge grade` uses it."""

import json
from pathlib import Path

import pytest
from support.server import Response, completion, ratings

from secjudge.core.settings import Settings
from secjudge.cve.demo import DEMO_JOBS
from secjudge.judge.settings import DEFAULT_BASE_URL, judge_url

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


def test_a_draft_is_never_scored(cli, judge):
    judge.script = lambda request: completion(
        f'Draft: {ratings(request)} That is wrong. Final: {{"Result": {ratings(request, 0)}}}'
    )
    outcome = cli(*GRADE, "--stages", "summary")
    assert (outcome.code, [job for job in outcome.json() if job["metrics"]]) == (3, [])


@pytest.mark.parametrize("judge_flag", ["auto", "llm"])
def test_a_key_with_no_url_is_sent_nowhere(cli, judge, monkeypatch, judge_flag):
    monkeypatch.setattr("secjudge.judge.settings.DEFAULT_BASE_URL", judge.url)
    monkeypatch.delenv("JUDGE_BASE_URL")
    monkeypatch.setenv("JUDGE_API_KEY", "sk-of-some-provider")
    outcome = cli("grade", "--jobs-file", DEMO_JOBS, "--judge", judge_flag)
    assert (outcome.code, "Set JUDGE_BASE_URL" in outcome.err) == (2, True)
    assert cli("grade", "--jobs-file", DEMO_JOBS, "--judge", "rules").code == 0
    assert judge.requests == []


@pytest.mark.parametrize(("name", "key"), [("NGC_API_KEY", "any"), ("JUDGE_API_KEY", "nvapi-1")])
def test_nvidias_key_means_nvidias_endpoint(monkeypatch, name, key):
    monkeypatch.setenv(name, key)
    assert judge_url(Settings()) == DEFAULT_BASE_URL


@pytest.mark.timeout(900)
def test_a_real_llama_cpp_server_grades_a_job(cli, llama_url, monkeypatch):
    """The model is too small to grade well. This shows only that the protocol works."""
    monkeypatch.setenv("JUDGE_BASE_URL", llama_url)
    monkeypatch.setenv("JUDGE_MODEL", "judge")
    monkeypatch.setenv("JUDGE_TIMEOUT", "600")
    # Each call takes most of a minute. These two stages have both shapes of reply.
    outcome = cli(*GRADE, "--job-id", "demo-3", "--stages", "summary", "justification")
    assert outcome.code == 0, outcome.err
    (job,) = outcome.json()
    assert (job["judge"]["kind"], job["judge"]["model"], job["ungraded"]) == ("llm", "judge", [])
    assert [each["llm_node"] for each in job["metrics"]] == ["SUMMARIZE", "JUSTIFICATION"]
    assert all(0 <= each["metric_score"] <= 1 for each in job["metrics"])
    assert "prompt and" in outcome.out, "the server's token counts are reported"
    assert "Adapted" not in outcome.err, "the server took the request as it was"


def test_early_jobs_finish_before_late_ones_begin(cli, judge):
    """Otherwise an interrupted run would have paid for most calls and finished no job."""
    job = json.loads(DEMO_JOBS.read_text())[0]
    job["advisory"]["details"] = "Long enough for reading to take a while. " * 2000
    jobs = [job | {"job_id": str(n), "cve_id": f"CVE-2099-70{n:02}"} for n in range(16)]
    Path("jobs.json").write_text(json.dumps(jobs))
    judge.latency = 0.02
    assert cli("grade", "--jobs-file", "jobs.json").code == 0
    of_the_first = [n for n, prompt in enumerate(judge.prompts) if "CVE-2099-7000" in prompt]
    assert max(of_the_first) < len(judge.prompts) / 3

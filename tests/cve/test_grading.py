import json
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.results import metric
from support.server import Response, completion, prompt_of, ratings

from secjudge.core.settings import Settings
from secjudge.cve.demo import DEMO_JOBS
from secjudge.cve.scoring.arithmetic import band, overall_score
from secjudge.cve.scoring.rubric import STAGES, load_rubric


def test_the_demo_needs_nothing_and_holds_its_unsound_jobs(cli, judge):
    outcome = cli("demo")
    results = outcome.json("demo_results.json")
    assert (outcome.code, judge.requests) == (0, [])
    assert "synthetic" in outcome.out
    assert [each["decision"]["status"] for each in results] == ["supported"] * 3 + ["hold"] * 2
    assert [each["passed"] for each in results] == [True] * 3 + [False] * 2


def test_auto_says_when_it_falls_back_and_llm_refuses_to(cli, demo):
    Path("job.json").write_text(json.dumps(demo["demo-1"]))
    assert "rules judge" in cli("grade", "--jobs-file", "job.json").err
    refused = cli("grade", "--jobs-file", "job.json", "--judge", "llm")
    assert (refused.code, "JUDGE_API_KEY" in refused.err) == (2, True)


def test_code_does_the_arithmetic_on_the_judges_ratings(grade, demo, judge):
    given = {"label_supported": 4, "reason_supported": 2, "label_and_reason_agree": 1}

    def script(request):
        reply = json.loads(ratings(request, 3))
        return completion(
            json.dumps(
                {name: each | {"rating": given.get(name, 3)} for name, each in reply.items()}
            )
        )

    judge.script = script
    result = grade(demo["demo-1"])
    label = metric(result, "JUSTIFICATION_QUALITY")
    assert (label["metric_score"], label["band"], label["passed"]) == (0.625, "Adequate", False)
    assert metric(result, "INTEL_SCORE_FIDELITY")["metric_score"] == 0.8  # At its threshold.
    assert metric(result, "INTEL_SCORE_FIDELITY")["passed"]
    assert result["stage_scores"]["investigation"] == fmean([0.75, 0.75, 0.75, 1])
    weighted = sum(result["weights"][stage] * result["stage_scores"][stage] for stage in STAGES)
    assert result["overall_score"] == pytest.approx(weighted)
    assert len(judge.requests) == 3 + 4


def test_stages_weights_and_thresholds_can_be_set(grade, demo):
    Path("secjudge.toml").write_text(
        "[weights]\nsummary = 3\njustification = 1\n[thresholds]\nSCORE_FIDELITY = 0.5\n"
        "justification_quality = 0.2"
    )
    result = grade(demo["demo-5"], "--stages", "summary", "justification")
    label = metric(result, "JUSTIFICATION_QUALITY")
    assert result["stages"] == ["summary", "justification"]
    assert result["stage_scores"]["checklist"] is None
    assert label["metric_score"] < label["threshold"] == 0.2  # The cap follows the threshold.
    assert result["overall_score"] == pytest.approx((3 + label["metric_score"]) / 4)
    assert metric(grade(demo["demo-5"]), "FIDELITY")["threshold"] == 0.5


@pytest.mark.parametrize(
    ("settings", "flags", "said"),
    [
        ("[weights]\nsumary = 1", (), "Did you mean summary?"),
        ("[weights]\nsummary = -1", (), "0 or more"),
        ("[weights]\nsummary = nan", (), "0 or more"),
        ("[thresholds]\nSUMMARY_QUALITY = 70", (), "from 0 to 1"),
        ("[wieghts]", (), "Did you mean weights?"),
        ("[judge", (), "not valid TOML"),
        ("", ("--stages", "sumary"), "Did you mean summary?"),
        ("", ("--concurrency", "0"), "concurrency"),
        ("", ("--output", "job.json"), "both an input and an output"),
    ],
)
def test_a_bad_setting_is_named(cli, demo, settings, flags, said):
    Path("secjudge.toml").write_text(settings)
    Path("job.json").write_text(json.dumps(demo["demo-1"]))
    outcome = cli("grade", "--jobs-file", "job.json", *flags)
    assert (outcome.code, said in outcome.err) == (2, True)


def test_the_environment_outranks_dotenv_which_outranks_the_file(grade, demo, judge, monkeypatch):
    def model():
        return grade(demo["demo-1"], "--stages", "summary")["judge"]["model"]

    Path("secjudge.toml").write_text('[judge]\nmodel = "from-file"')
    Path(".env").write_text("JUDGE_MODEL=from-dotenv")
    assert model() == "mock"
    monkeypatch.delenv("JUDGE_MODEL")
    assert model() == "from-dotenv"
    Path(".env").unlink()
    assert model() == "from-file"


def test_a_failed_call_is_ungraded_and_leaves_no_overall_score(grade, demo, judge):
    judge.script = lambda request: completion("{}") if "Summary:" in prompt_of(request) else None
    result = grade(demo["demo-1"], code=3)
    assert [(each["metric_name"], each["status"]) for each in result["ungraded"]] == [
        ("SUMMARY_QUALITY", "error"),
        ("JUSTIFICATION_QUALITY", "error"),
    ]
    assert (result["stage_scores"]["summary"], result["overall_score"]) == (None, None)
    assert result["passed"] is False


def test_a_failed_answer_is_graded_low_even_by_a_kind_judge(grade, demo, judge):
    result = grade(demo["demo-4"])
    assert not metric(result, "ANSWER_QUALITY", 3)["passed"]
    assert metric(result, "TOOL_CALL_INTEGRITY", 3)["metric_score"] == 0
    assert result["ungraded"] == []


def test_only_what_the_input_lacks_is_skipped(grade):
    question = {"question": "Is foo_bar called?", "answer": "No."}
    result = grade({"job_id": "1", "cve_id": "CVE-2099-1", "questions": [question]})
    assert {each["status"] for each in result["ungraded"]} == {"skipped"}
    assert (result["metrics"], result["overall_score"], result["passed"]) == ([], None, None)


@pytest.mark.parametrize(("quote", "kept"), [("allow_objects=True", True), ("safe_mode=1", False)])
def test_an_invented_quote_is_dropped_and_its_rating_stands(grade, demo, judge, quote, kept):
    judge.script = lambda request: completion(ratings(request, quote=quote))
    answer = metric(grade(demo["demo-1"]), "ANSWER_QUALITY", 1)
    assert [each["quote"] for each in answer["criteria"]] == [quote if kept else ""] * 2
    assert (answer.get("dropped_quotes", 0), answer["metric_score"]) == (0 if kept else 2, 1)


def test_a_panel_counts_its_median_and_shows_a_split(grade, demo, judge, monkeypatch):
    monkeypatch.setenv("JUDGE_MODEL", "4, 3,0")
    judge.script = lambda request: completion(ratings(request, int(request.json["model"])))
    summary = metric(grade(demo["demo-1"], "--stages", "summary"), "SUMMARY_QUALITY")
    assert (summary["metric_score"], summary["split"]) == (0.75, True)
    assert summary["panel"] == {"0": 0, "3": 0.75, "4": 1}
    judge.script = lambda request: Response(400, "no") if request.json["model"] == "0" else None
    assert grade(demo["demo-1"], "--stages", "summary", "--no-cache", code=3)["metrics"] == []


def test_a_judge_can_hold_a_verdict_but_never_release_one(grade, demo, judge):
    assert grade(demo["demo-5"])["decision"]["status"] == "hold"
    judge.script = lambda request: completion(ratings(request, 0))
    decision = grade(demo["demo-2"])["decision"]
    assert (decision["status"], "judge" in decision["reason"]) == ("hold", True)


def test_long_text_is_cut_for_the_judge_and_the_result_says_so(grade, demo, judge):
    demo["demo-1"]["summary"] += " More detail." * 2000 + " The very end."
    result = grade(demo["demo-1"], "--stages", "summary")
    assert metric(result, "SUMMARY_QUALITY")["truncated"]
    assert "The very end." in judge.prompts[0]
    assert len(judge.prompts[0]) < 15_000


def test_users_text_cannot_drive_the_terminal(cli, demo):
    demo["demo-4"]["job_id"] = "\x1b[2J[red]x"
    Path("job.json").write_text(json.dumps(demo["demo-4"]))
    out = cli("grade", "--jobs-file", "job.json").out
    assert "\x1b" not in out
    assert "[red]x" in out


@given(st.lists(st.none() | st.floats(0, 1), min_size=5, max_size=5))
def test_the_overall_score_lies_among_the_graded_stages(scores):
    overall = overall_score(dict(zip(STAGES, scores, strict=True)), load_rubric(Settings()))
    if graded := [score for score in scores if score is not None]:
        assert min(graded) - 1e-6 <= overall <= max(graded) + 1e-6
    else:
        assert overall is None


def test_bands_go_by_their_lower_bounds():
    assert [band(score) for score in (0.9, 0.8999, 0.7, 0.5, 0.3, 0.2999, 0)] == [
        *("Excellent", "Good", "Good", "Adequate", "Poor", "Fail", "Fail")
    ]


def test_a_judge_that_rates_nothing_leaves_no_mean(grade, demo, judge):
    judge.script = lambda request: completion("garbage")
    result = grade(demo["demo-1"], code=3)
    assert result["metrics"], "code alone decides the integrity metric"
    assert (result["overall_score"], result["stage_scores"]["investigation"]) == (None, None)


def test_a_gate_with_nothing_to_check_is_refused(cli):
    Path("secjudge.toml").write_text('[gate]\nfail_on = ["expectation"]\n')
    outcome = cli("grade", "--jobs-file", DEMO_JOBS, "--gate")
    assert (outcome.code, "--expected" in outcome.err) == (2, True)


def test_a_job_answers_to_the_id_that_the_summary_prints(grade, demo):
    job = demo["demo-1"] | {"job_id": "0a1b2c3d-0000-4000-8000-000000000000"}
    assert grade(job, "--job-id", "0a1b2c3d")["job_id"] == job["job_id"]


def test_results_beside_the_jobs_are_passed_over(cli, demo):
    Path("job.json").write_text(json.dumps(demo["demo-1"]))
    assert [cli("grade", "--jobs-file", ".").code for _ in range(2)] == [0, 0]


def test_an_empty_summary_fails_and_an_absent_one_is_skipped(grade, demo, judge):
    flags = ("--stages", "summary", "--gate")
    assert not grade(demo["demo-2"] | {"summary": " "}, *flags, code=1)["metrics"][0]["passed"]
    absent = grade(demo["demo-2"] | {"summary": None}, *flags)
    assert (absent["metrics"], absent["ungraded"][0]["status"]) == ([], "skipped")

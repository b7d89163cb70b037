import json
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sklearn.metrics import f1_score
from support import shared
from support.server import Response, prompt_of

STOCK_FAILURE = "I do not have a definitive answer for this checklist item."


def failing(jobs):
    return [
        job
        | {
            "job_id": f"new-{job['job_id']}",
            "questions": [each | {"answer": STOCK_FAILURE} for each in job["questions"]],
        }
        for job in jobs
    ]


def test_the_real_run_passes_against_itself_and_fails_against_stock_failures(cli, grade, real_jobs):
    grade(real_jobs, output="old.json")
    same = cli("compare", "old.json", "old.json")
    assert (same.code, "13 paired cases" in same.out, "Passed" in same.out) == (0, True, True)
    grade(failing(real_jobs), output="new.json")
    worse = cli("compare", "old.json", "latest", "--report", "change.json")
    results = {each["metric"]: each["result"] for each in worse.json("change.json")["metrics"]}
    assert (worse.code, results["AGENT_LOOP_ANSWER_QUALITY"]) == (1, "worse")
    assert cli("compare", "new.json", "old.json").code == 0


def test_real_jobs_that_lost_their_traces_still_pair_and_are_incomplete(cli, grade, real_jobs):
    grade(real_jobs, output="old.json")
    cli("grade", "--jobs-file", shared("exploitiq/jobs.json"), "--output", "new.json")
    outcome = cli("compare", "old.json", "new.json", "--report", "change.json")
    change = outcome.json("change.json")
    assert (len(change["cases"]), change["vanished"], change["added"]) == (13, [], [])
    assert "AGENT_LOOP_ANSWER_QUALITY" in change["lost_metrics"][0]["metrics"]
    assert "lost the tool results of 11 cases" in outcome.out
    assert (outcome.code, change["outcome"]) == (3, "incomplete")
    assert cli("compare", "new.json", "new.json").code == 0
    assert cli("compare", "new.json", "old.json").code == 0


def test_one_real_verdict_that_turns_to_not_affected_fails(cli, grade, real_jobs):
    grade(real_jobs, output="old.json")
    (flipped,) = (job for job in real_jobs if job["job_id"].startswith("013b75b8"))
    flipped["verdict"] |= {"label": "code_not_reachable", "status": "FALSE"}
    grade(real_jobs, output="new.json")
    outcome = cli("compare", "old.json", "new.json", "--report", "change.md")
    assert outcome.code == 1
    assert Path("change.md").read_text().startswith('## Do not merge: 1 case newly says "not')
    assert outcome.out.index("013b75b8") < outcome.out.index("Metrics")


def test_runs_with_unlike_thresholds_are_not_compared(cli, grade, job):
    grade([job(1)], output="old.json")
    Path("secjudge.toml").write_text("[thresholds]\nJUSTIFICATION_QUALITY = 0.2\n")
    grade([job(1)], output="new.json")
    outcome = cli("compare", "old.json", "new.json")
    assert (outcome.code, "JUSTIFICATION_QUALITY=0.2" in outcome.err) == (2, True)


def test_the_file_of_a_run_that_lacks_jobs_is_incomplete_too(cli, grade, job):
    grade([job(1)], output="new.json")
    Path("some.json").write_text(json.dumps([job(1), {"not": "a job"}]))
    assert cli("grade", "--jobs-file", "some.json", "--output", "old.json").code == 3
    assert cli("compare", "old.json", "new.json").code == 3


@pytest.mark.parametrize(("size", "code", "said"), [(6, 1, "Do not merge"), (3, 0, "inconclusive")])
def test_six_cases_are_enough_and_three_are_not(cli, grade, job, size, code, said):
    jobs = [job(number) for number in range(size)]
    grade(jobs, output="old.json")
    grade(failing(jobs), output="new.json")
    outcome = cli("compare", "old.json", "new.json")
    assert (outcome.code, said in outcome.out) == (code, True)


def test_a_drop_in_the_few_traced_cases_is_named_and_is_not_a_pass(cli, grade, job):
    traced, untraced = [*map(job, range(4))], [job(number, questions=[]) for number in (4, 5)]
    grade(traced + untraced, "--stages", "investigation", "justification", output="old.json")
    grade(failing(traced) + untraced, "--stages", "investigation", "justification")
    outcome = cli("compare", "old.json", "latest", "--report", "change.xml")
    skipped = ElementTree.parse("change.xml").find(".//*[@name='conclusive']/skipped")
    assert (outcome.code, "Passed" in outcome.out) == (0, False)
    for text in (outcome.out, skipped.text):
        assert "Inconclusive" in text
        assert "too few cases to test: Answer quality" in text


def test_another_ref_of_the_same_version_is_another_case(cli, grade, job):
    grade([job(0, ref="v1-patched"), job(1)], output="old.json")
    grade([job(0, ref="v1"), job(1)], output="new.json")
    outcome = cli("compare", "old.json", "new.json")
    assert (outcome.code, "1 vanished case" in outcome.out) == (1, True)


def test_a_lost_expectation_fails_in_every_format(cli, grade, job):
    git = {"repo": "https://git.example/shop", "ref": "v1"}
    Path("list.json").write_text(
        json.dumps(
            {"tests": [{"vuln_id": "CVE-2099-1000", "git": git, "expected_label": "vulnerable"}]}
        )
    )
    grade([job(label="vulnerable")], "--expected", "list.json", output="old.json")
    grade([job()], "--expected", "list.json", output="new.json")
    for suffix in ("html", "md", "csv", "json", "xml"):
        assert cli("compare", "old.json", "new.json", "--report", f"change.{suffix}").code == 1
        text = Path(f"change.{suffix}").read_text()
        assert "CVE-2099-1000" in text
        assert "lost expectation" in text or ElementTree.fromstring(text).get("failures") == "2"


def test_a_judge_failure_on_the_worst_job_exits_3(cli, grade, job, judge):
    jobs = [*map(job, range(6)), job(6, summary="The worst summary.")]
    assert grade(jobs, output="old.json").code == 0
    judge.script = lambda request: (
        Response(200, "no") if "The worst summary." in prompt_of(request) else None
    )
    assert grade(jobs, "--no-cache", output="new.json").code == 3
    outcome = cli("compare", "old.json", "new.json", "--report", "change.xml")
    assert (outcome.code, "Incomplete" in outcome.out, "job-6" in outcome.out) == (3, True, True)
    assert ElementTree.parse("change.xml").getroot().get("errors") == "1"


def test_unlike_runs_are_refused(cli, grade, job, judge, agent_run):
    grade([job()], output="llm.json")
    grade([job()], "--judge", "rules", output="rules.json")
    grade([job(1)], "--judge", "rules", output="other.json")
    agent_run("It has shipped.")
    for other, cause in (
        ("llm.json", "unlike judges"),
        ("other.json", "no case in common"),
        ("agent.json", "different kinds"),
        ("missing.json", "does not exist"),
    ):
        outcome = cli("compare", "rules.json", other)
        assert (outcome.code, outcome.out, cause in outcome.err) == (2, "", True)


def test_latest_is_of_the_other_runs_kind(cli, grade, job, agent_run):
    grade([job()])
    agent_run("It has shipped.")
    assert cli("compare", "latest", "test_results.json").code == 0
    assert cli("compare", "test_results.json", "latest").code == 0


def test_an_agent_test_that_now_fails_is_a_lost_expectation_and_an_outage_is_not(cli, agent_run):
    agent_run("It has shipped.", "old.json")
    agent_run("It is lost.", "new.json")
    agent_run(Response(404), "down.json")
    assert "1 lost expectation" in cli("compare", "old.json", "new.json").out
    codes = [
        cli("compare", "old.json", each).code for each in ("old.json", "new.json", "down.json")
    ]
    assert codes == [0, 1, 3]


def test_bench_runs_compare_on_macro_f1_not_on_accuracy(cli, bench):
    """The candidate is right more often, by giving up on the rare classes."""
    rare = [f"CWE-{each}" for each in (20, 22, 78, 89, 125, 190, 352, 416, 476, 787)]
    gold = ["CWE-79"] * 400 + rare * 4
    guess = random.Random(0)
    old = ["CWE-119" if label == "CWE-79" and guess.random() < 0.2 else label for label in gold]
    new = ["CWE-79"] * len(gold)
    for name, predictions in (("old.json", old), ("new.json", new)):
        bench([("cwe", *pair) for pair in zip(gold, predictions, strict=True)], name)
    outcome = cli("compare", "old.json", "new.json", "--report", "change.json")
    cwe = outcome.json("change.json")["metrics"][0]
    assert sum(map(str.__eq__, gold, new)) > sum(map(str.__eq__, gold, old))
    assert cwe["change"] == pytest.approx(
        f1_score(gold, new, average="macro") - f1_score(gold, old, average="macro")
    )
    assert (outcome.code, cwe["result"]) == (1, "worse")
    assert cli("compare", "old.json", "old.json").code == 0


def test_a_bench_run_whose_judge_failed_on_every_item_exits_3(cli, bench):
    scored = bench([("behavior", "It encrypts files.", "It encrypts.")] * 6, "old.json")
    for item in scored["items"]:
        item |= {"status": "ungraded", "score": None, "reason": "The judge timed out."}
    Path("new.json").write_text(json.dumps(scored))
    outcome = cli("compare", "old.json", "new.json", "--report", "change.html")
    assert (outcome.code, "The judge timed out." in Path("change.html").read_text()) == (3, True)

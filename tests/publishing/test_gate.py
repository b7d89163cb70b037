import json
from pathlib import Path

import pytest

REPO = "https://example.com/demo/backup-agent"


@pytest.fixture
def gate(cli):
    def grade(jobs, *rules, flags=()):
        Path("secjudge.toml").write_text(f"[gate]\nfail_on = {json.dumps(rules)}" if rules else "")
        Path("jobs.json").write_text(json.dumps(jobs))
        return cli("grade", "--jobs-file", "jobs.json", "--judge", "rules", "--gate", *flags)

    return grade


def test_a_reviewed_verdict_passes_and_keeps_its_decision_and_scores(gate, demo, review):
    job = demo["demo-1"]
    job["verdict"] |= {"label": "code_not_reachable", "status": "FALSE"}
    job["summary"] = None
    before = gate([job])
    assert before.code == 1 and "1 held, 1 with a failed stage" in before.out
    (held,) = before.json()
    review("demo-1", "vulnerable", run="latest")
    after = gate([job | {"job_id": "next-week"}])
    (result,) = after.json()
    assert after.code == 0, after.out
    assert result["decision"]["status"] == "hold" and result["passed"] is False
    assert result["stage_scores"] == held["stage_scores"]
    assert (held["review"], result["review"]["label"]) == (None, "vulnerable")
    review("next-week", "uncertain", run="latest")
    assert gate([job]).code == 1


def test_a_review_excuses_no_other_score(gate, demo, review):
    jobs = [demo["demo-4"], demo["demo-2"] | {"questions": []}]
    assert "1 held, 1 unverifiable" in gate(jobs).out
    for job in jobs:
        review(job["job_id"], "vulnerable", run="latest")
    assert gate(jobs, "hold", "unverifiable").code == 0
    assert "Gate failed: 1 with a failed stage" in gate(jobs[:1]).out


def expecting(*tests):
    listed = [
        {"vuln_id": "CVE-2099-1002", "expected_result": "Not Exploitable"} | each for each in tests
    ]
    other = {"git": {"repo": "https://example.com/demo/web-shop", "ref": "1.0"}}
    listed.append(other | {"vuln_id": "CVE-2099-1001", "expected_result": "Exploitable"})
    Path("expected.json").write_text(json.dumps({"tests": listed}))
    return "--expected", "expected.json"


def git(ref, repo=REPO, **keys):
    return {"git": {"repo": repo, "ref": ref}, **keys}


RPM = {"name": "tar-lite", "version": "1.7", "release": "3.el9", "arch": "x86_64"}


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize(
    ("job", "test", "refs"),
    [
        ({}, git("v1.0", f"{REPO}.git"), ("agent@1.0", "agent.git@v1.0")),
        (
            {"image": "r.example/a:1"},
            {"image": {"name": "r.example/a", "tag": "l"}},
            ("a@1", "a@l"),
        ),
        (
            {"image": "r.example/a:1"},
            git("1.0", image={"name": "r.exampel/a", "tag": "1"}),
            ("example/a@1", "exampel/a@1"),
        ),
        (
            {"package": "tar-lite-1.7-2.el9.x86_64"},
            {"image": {"target_package": RPM}},
            ("7-2", "7-3"),
        ),
    ],
)
def test_an_expectation_that_misses_its_job_by_a_ref_fails(gate, demo, job, test, refs, alone):
    jobs = [demo["demo-2"] | job] + [demo["demo-1"]] * (not alone)
    outcome = gate(jobs, "expectation", flags=expecting(test))
    # A list that matches no job at all is an error, with or without the gate.
    failure = outcome.err if alone else outcome.out.partition("Gate failed: 1 not checked")[2]
    assert outcome.code == (2 if alone else 1) and all(ref in failure for ref in refs)


@pytest.mark.parametrize(
    "tests",
    [
        [git("1.0"), git("2.0")],
        [git("1.0", skip=True), git("2.0")],
        [git("2.0", skip=True)],
        [git("2.0", f"{REPO}-2")],
        [git("2.0", vuln_id="CVE-2099-9999")],
    ],
)
def test_a_batch_may_still_cover_part_of_a_list(gate, demo, tests):
    assert gate([demo["demo-1"], demo["demo-2"]], "expectation", flags=expecting(*tests)).code == 0

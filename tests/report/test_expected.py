import json
from pathlib import Path

import pytest
from support import shared

REPO, COMMIT = "https://git.example/shop", "0123456789abcdef0123456789abcdef01234567"
CVE = "CVE-2099-1000"


def entry(label="code_not_reachable", ref="v1", cve=CVE, **keys):
    return {"vuln_id": cve, "git": {"repo": REPO, "ref": ref}, "expected_label": label, **keys}


@pytest.fixture
def expect(grade):
    def run(jobs, listed, *arguments):
        text = (
            listed
            if isinstance(listed, str)
            else json.dumps({"tests": listed} if isinstance(listed, list) else listed)
        )
        Path("expected.json").write_text(text)
        return grade(jobs, "--expected", "expected.json", *arguments)

    return run


def matches(outcome):
    return [each["expected"] and each["expected"]["matches"] for each in outcome.json()]


def test_the_pipelines_own_list_gives_the_three_known_results(cli):
    folder = shared("exploitiq")
    outcome = cli(
        *(
            "grade",
            "--jobs-file",
            folder / "jobs.json",
            "--traces-file",
            folder / "traces",
            "--gate",
        ),
        *("--expected", folder / "integration-tests-input.json", "--report", "summary.json"),
    )
    known = json.loads((folder / "expected_verdicts.json").read_text())["verdicts"]
    found = {each["job_id"]: each["expected"] for each in outcome.json() if each["expected"]}
    assert {job: (each["label"], each["matches"]) for job, each in found.items()} == {
        each["job_id"]: (each["expected_label"], each["matches"]) for each in known
    }
    assert (outcome.code, "1 not as expected" in outcome.out) == (1, True)
    summary = outcome.json("summary.json")
    (repeated,) = summary["stability"]
    assert (repeated["agree"], [each["job_id"][:8] for each in repeated["jobs"]]) == (
        False,
        ["001c603c", "005f4bd9"],
    )
    assert len(summary["unmatched_expectations"]) == 7  # Of 14, 3 match and 4 are skipped.


@pytest.mark.parametrize(
    ("listed", "met"),
    [
        (entry(), True),
        (entry("Code Not Reachable", cve=CVE.lower(), expected_result="not exploitable"), True),
        (entry("code_not_present"), False),
        (entry("code_not_present", allowed_deviation_labels=["code_not_reachable"]), True),
        (entry(None, expected_result="Not Exploitable"), True),
        (entry(None, expected_result="Exploitable"), False),
        (entry() | {"git": {"repo": "git@git.example:Shop.git", "ref": "v1"}}, True),
        (entry() | {"git": {"repo": "ssh://git@git.example/shop", "ref": "v1"}}, True),
    ],
)
def test_labels_results_and_spellings(expect, job, listed, met):
    assert matches(expect([job()], [listed])) == [met]


def test_the_traces_ref_outranks_the_jobs_version(expect, job):
    jobs = [job(repository=REPO, ref=COMMIT), job(job_id="no-trace")]
    outcome = expect(jobs, [entry("vulnerable", "v1"), entry(ref=COMMIT[:10])])
    assert matches(outcome) == [True, False]


def test_a_skipped_case_is_neither_checked_nor_missing(expect, job):
    outcome = expect([job(0), job(1)], [entry(), entry(None, cve="CVE-2099-1001", skip=True)])
    assert matches(outcome) == [True, None]
    assert "Expectations with no job" not in outcome.out


def test_rpm_packages_match_on_their_release(expect, job):
    def rpm(release, label):
        package = {"name": "libdemo", "version": "3.7", "release": release, "arch": "x86_64"}
        return {
            "scan": {"vulns": [{"vuln_id": CVE}]},
            "image": {"target_package": package},
            "expected_label": label,
        }

    listed = [rpm("4.fc40", "vulnerable"), rpm("7.fc40", "code_not_reachable")]
    assert matches(expect([job(package="libdemo-3.7-7.fc40.x86_64")], listed)) == [True]


@pytest.mark.parametrize("tag", ["23.11", "sha256:0123abcd"])
def test_nvidias_evaluation_set_matches_on_the_image(expect, job, tag):
    name = "registry.example:5000/shop"
    sources = [
        {"type": "doc", "git_repo": "https://git.example/docs", "ref": "main"},
        {"type": "code", "git_repo": REPO, "ref": "v1"},
    ]
    container = {
        "container_image": {"name": name, "tag": tag, "source_info": sources},
        "ground_truth": [{"vuln_id": CVE, "status": "NOT AFFECTED", "label": "code_not_reachable"}],
    }
    jobs = [
        job(image=f"{name}:{each}", repository=REPO, ref="v1", job_id=each)
        for each in (tag, "other")
    ]
    assert matches(expect(jobs, {"containers": {"shop": container}})) == [True, None]


def test_vex_bench_lines(expect, job):
    rows = [("not_exploitable", "code_not_reachable"), ("exploitable", None)]
    lines = "\n".join(
        json.dumps(
            {
                "cve_id": f"CVE-2099-{1000 + number}",
                "repo_url": REPO,
                "commit_sha": COMMIT,
                "ground_truth": truth,
                "ground_truth_category": label,
            }
        )
        for number, (truth, label) in enumerate(rows)
    )
    assert matches(expect([job(0, ref=COMMIT), job(1, ref=COMMIT)], lines)) == [True, False]


def test_the_confusion_matrix_and_its_lists(expect, job):
    yes, no = "vulnerable", "code_not_reachable"
    pairs = [(yes, yes), (yes, yes), (yes, no), (no, yes), (no, no), (yes, "uncertain")]
    jobs = [job(number, said) for number, (_, said) in enumerate([*pairs, (None, no)])]
    listed = [
        entry(wanted, cve=f"CVE-2099-{1000 + number}") for number, (wanted, _) in enumerate(pairs)
    ]
    outcome = expect(jobs, [*listed, entry(cve="CVE-2099-9999")], "--report", "summary.json")
    assert outcome.json("summary.json")["confusion"] == pytest.approx(
        {"true_positives": 2, "false_positives": 1, "false_negatives": 1, "true_negatives": 1}
        | {"uncertain": 1, "precision": 2 / 3, "recall": 2 / 4, "f1": 4 / 7}
    )
    for line in (
        "False negatives (1): job-2",
        "Uncertain verdicts (1): job-5",
        "Jobs with no expectation (1): job-6",
        "Expectations with no job (1): CVE-2099-9999",
    ):
        assert line in outcome.out
    assert outcome.code == 0  # Only --gate turns a miss into an exit code.


def test_a_name_cannot_start_a_line_of_the_summary(expect, job):
    outcome = expect(
        [job(), job(1, cve_id="x\nGate passed.")], [entry(), entry(ref="v\n::error::")]
    )
    assert ("x Gate passed." in outcome.out, "@v ::error::" in outcome.out) == (True, True)
    assert not [line for line in outcome.out.splitlines() if line.startswith(("Gate", "::"))]


def test_settings_narrow_the_gate(expect, job):
    jobs = [job(label="uncertain")]
    assert expect(jobs, [entry("uncertain")], "--gate").code == 1
    Path("secjudge.toml").write_text('[gate]\nfail_on = ["expectation"]')
    assert expect(jobs, [entry("uncertain")], "--gate").code == 0
    assert expect(jobs, [entry("vulnerable")], "--gate").code == 1


def test_an_unverifiable_verdict_fails_the_gate(grade, job):
    outcome = grade([job(questions=[])], "--gate")
    assert (outcome.code, "1 unverifiable" in outcome.out) == (1, True)


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        ([entry(cve="CVE-2099-9999")], "matches a graded job"),
        ([entry(ref="v2")], "matches a graded job"),
        ([entry(skip=True)], "matches a graded job"),
        ([], "lists no expected verdict"),
        ({"verdicts": []}, "not a list of expected verdicts"),
        ([entry(expected_result="perhaps")], "test 1 has no known expected result"),
        ([{"expected_label": "vulnerable"}], "test 1 does not name a CVE"),
        ({"tests": "all"}, "Expected `array`"),
        ('{"tests": [', "cut off"),
    ],
)
def test_a_list_that_checks_nothing_is_an_error_and_never_a_green_gate(expect, job, listed, cause):
    outcome = expect([job()], listed, "--gate")
    assert (outcome.code, cause in outcome.err, "Gate passed" in outcome.out) == (2, True, False)


def test_stability_counts_a_repeat_that_lost_its_trace(grade, job):
    jobs = [
        job(ref=COMMIT),
        job(job_id="again", label="vulnerable"),
        job(1),
        job(1, "code_not_present", job_id="too"),
    ]
    stability = grade(jobs, "--report", "summary.json").json("summary.json")["stability"]
    assert [(each["agree"], len(each["jobs"])) for each in stability] == [(False, 2), (True, 2)]

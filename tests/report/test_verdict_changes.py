"""`compare` and `trend` on runs whose verdicts and decisions are set by the test."""

import copy
import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from secjudge.cve.labels import status_of

MARKUP = "<img src=x onerror=alert(1)>"
AFFECTED, ABSENT, UNREACHED = "vulnerable", "code_not_present", "code_not_reachable"
DECISIONS = {
    "proved": {"status": "supported", "basis": "proved"},
    "judged": {"status": "supported", "basis": "judged"},
    "old": {"status": "supported"},
    "unproven": {"status": "hold", "cause": "unproven", "next_step": "Trace parse_header."},
    "contradicted": {"status": "hold", "cause": "contradicted"},
    "unverifiable": {"status": "unverifiable"},
}


@pytest.fixture
def run_of(grade, job):
    """Writes a results file. Each case is a list of `label:decision`, one for each repeat."""
    (template,) = grade([job()]).json()

    def write(name, *cases, change=lambda result: None):
        results = []
        for number, repeats in enumerate(cases):
            for repeat, verdict in enumerate(repeats.split()):
                label, decision = verdict.split(":")
                result = copy.deepcopy(template)
                result["job_id"] = result["analysis"]["job_id"] = f"job-{number}-{repeat}"
                result["cve_id"] = result["case"]["cve"] = f"CVE-2099-{1000 + number}"
                result["verdict"] = {"label": label, "status": status_of(label)}
                result["decision"] = {"reason": "A reason.", **DECISIONS[decision]}
                change(result)
                results.append(result)
        Path(name).write_text(json.dumps(results))
        return name

    return write


def compared(cli, *runs):
    outcome = cli("compare", *runs, "--report", "change.json")
    return outcome.code, [each["change"] for each in outcome.json("change.json")["verdicts"]]


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (f"{AFFECTED}:proved", f"{UNREACHED}:unproven", "unsupported_not_affected"),
        (f"{AFFECTED}:unproven", f"{UNREACHED}:unverifiable", "unsupported_not_affected"),
        ("uncertain:unproven", f"{ABSENT}:contradicted", "unsupported_not_affected"),
        (f"{AFFECTED}:old", f"{ABSENT}:old", "unsupported_not_affected"),
        (f"{AFFECTED}:proved", f"{AFFECTED}:proved {ABSENT}:unproven", "unsupported_not_affected"),
        (f"{AFFECTED}:proved", f"{ABSENT}:proved {ABSENT}:unproven", "unsupported_not_affected"),
        (f"{AFFECTED}:unproven", f"{ABSENT}:proved", "now_not_affected"),
        (f"{AFFECTED}:unproven", f"{ABSENT}:judged", "now_not_affected"),
        (f"{ABSENT}:proved", f"{AFFECTED}:unproven", "now_affected"),
        (f"{AFFECTED}:proved", "uncertain:unproven", "now_uncertain"),
        (f"{AFFECTED}:proved {ABSENT}:unproven", f"{UNREACHED}:unproven", "unstable"),
        (f"{ABSENT}:proved", f"{ABSENT}:unproven", "lost_support"),
        (f"{AFFECTED}:unproven {ABSENT}:proved", f"{ABSENT}:unproven", "lost_support"),
        (f"{ABSENT}:unproven", f"{ABSENT}:proved", "gained_support"),
        (f"{ABSENT}:unproven", f"{UNREACHED}:unproven", "other_label"),
        (f"{ABSENT}:unproven", f"{ABSENT}:contradicted", "other_decision"),
        (f"{ABSENT}:unproven", f"{ABSENT}:unproven", None),
    ],
)
def test_only_a_new_not_affected_without_support_fails(cli, run_of, before, after, change):
    code, changes = compared(cli, run_of("old.json", before), run_of("new.json", after))
    assert (code, changes) == (int(change == "unsupported_not_affected"), [change] * bool(change))


def test_a_review_that_agrees_lets_the_change_through(cli, run_of):
    runs = run_of("old.json", f"{AFFECTED}:proved"), run_of("new.json", f"{ABSENT}:unproven")
    review = ("review", "new.json", "--job", "job-0-0", "--reason", "Read it.", "--reviewer", "A")
    assert cli(*review, "--label", AFFECTED).code == 0
    assert compared(cli, *runs) == (1, ["unsupported_not_affected"])
    assert cli(*review, "--label", ABSENT).code == 0
    assert compared(cli, *runs) == (0, ["now_not_affected"])


def test_a_fall_in_the_supported_share_is_tested_like_a_metric(cli, run_of):
    run_of("old.json", *[f"{ABSENT}:proved"] * 6)
    run_of("new.json", *[f"{ABSENT}:unproven"] * 6)
    outcome = cli("compare", "old.json", "new.json", "--report", "change.json")
    share = outcome.json("change.json")["metrics"][0]
    assert (outcome.code, share["metric"], share["result"]) == (1, "SUPPORTED_SHARE", "worse")


@pytest.mark.parametrize("lost", [{"tool_calls": []}, {"calls_recorded": False}])
def test_one_repeat_that_lost_tool_results_is_incomplete(cli, run_of, lost):
    def lose(result):
        if result["job_id"] == "job-1-1":
            result["analysis"]["questions"][0] |= lost

    cases = [f"{ABSENT}:unproven {ABSENT}:unproven"] * 2
    run_of("old.json", *cases)
    run_of("new.json", *cases, change=lose)
    outcome = cli("compare", "old.json", "new.json", "--report", "change.json")
    assert (outcome.code, len(outcome.json("change.json")["lost_tool_results"])) == (3, 1)
    assert compared(cli, "new.json", "new.json") == compared(cli, "new.json", "old.json") == (0, [])


def test_a_job_that_fits_several_cases_cannot_hide_a_new_verdict(cli, run_of):
    def two_refs(result):
        result["case"]["ref"] = {"job-0-0": "a", "job-0-1": "b"}.get(result["job_id"])

    both = f"{AFFECTED}:proved {AFFECTED}:proved"
    run_of("old.json", both, change=two_refs)
    run_of("new.json", f"{both} {ABSENT}:unverifiable", change=two_refs)
    assert compared(cli, "old.json", "new.json") == (1, ["unsupported_not_affected"])


def test_a_baseline_without_refs_cannot_hide_a_new_verdict(cli, run_of):
    def two_refs(result):
        result["case"]["ref"] = result["job_id"]

    run_of("old.json", f"{AFFECTED}:proved {AFFECTED}:proved", f"{AFFECTED}:proved")
    both = f"{AFFECTED}:proved {ABSENT}:unproven"
    run_of("new.json", both, f"{AFFECTED}:proved", change=two_refs)
    assert compared(cli, "old.json", "new.json") == (1, ["unsupported_not_affected"])


def test_an_added_case_without_support_is_named_but_fails_nothing(cli, run_of):
    run_of("old.json", f"{AFFECTED}:proved")
    run_of("new.json", f"{AFFECTED}:proved", f"{ABSENT}:proved", f"{ABSENT}:unproven")
    outcome = cli("compare", "old.json", "new.json")
    assert (outcome.code, "in 1 added case, first CVE-2099-1002" in outcome.out) == (0, True)


def test_repeats_that_disagree_alike_in_both_runs_are_no_change(cli, run_of):
    run = run_of("run.json", f"{AFFECTED}:proved {ABSENT}:unproven")
    out = cli("compare", run, run).out
    assert "No case changed" in out and "the repeats of 1 case disagree" in out
    assert "Changes of verdict" not in out


def test_results_files_are_named_by_their_paths(cli, run_of):
    for folder in ("old", "new"):
        Path(folder).mkdir()
    runs = run_of("old/r.json", f"{AFFECTED}:proved"), run_of("new/r.json", f"{ABSENT}:unproven")
    outcome = cli("compare", *runs, "--report", "change.html")
    assert "Baseline old/r.json, candidate new/r.json" in outcome.out
    cli("report", "new/r.json", "--output", "run.html")
    for page in ("change.html", "run.html"):
        assert "secjudge review new/r.json --job" in Path(page).read_text()


def test_a_long_label_is_never_broken_to_fit_the_screen(cli, run_of):
    long = "protected_by_mitigating_control"
    before, after = f"{long}:unproven {AFFECTED}:proved", f"{long}:unproven {long}:contradicted"
    out = cli("compare", run_of("old.json", before), run_of("new.json", after)).out
    assert out.count(long) == 3


def test_jobs_that_name_no_product_are_not_taken_for_repeats(cli, run_of):
    def nameless(result):
        result["case"] |= {"component": "", "version": ""}

    run_of("old.json", f"{AFFECTED}:proved {ABSENT}:unproven", change=nameless)
    run_of("new.json", f"{ABSENT}:unproven {ABSENT}:unproven", change=nameless)
    assert compared(cli, "old.json", "new.json") == (1, ["unsupported_not_affected"])


def test_every_format_names_the_failing_case(cli, run_of):
    runs = run_of("old.json", f"{AFFECTED}:old"), run_of("new.json", f"{ABSENT}:unproven")
    for suffix in ("html", "md", "csv", "xml"):
        assert cli("compare", *runs, "--report", f"change.{suffix}").code == 1
        text = Path(f"change.{suffix}").read_text()
        assert "CVE-2099-1000" in text and ", without support" in text
    assert ElementTree.parse("change.xml").getroot().get("failures") == "1"
    comment = Path("change.md").read_text()
    assert "vulnerable (no basis)" in comment and "Trace parse_header." in comment


@pytest.fixture
def history(run_of):
    """Four runs. The third has another judge, and the fourth one more case."""

    def by_llm(result):
        result["judge"] |= {"kind": "llm", "model": MARKUP}

    steady, yes, no = f"{ABSENT}:proved", f"{AFFECTED}:contradicted", f"{ABSENT}:unproven"
    return [
        run_of("1.json", f"{ABSENT}:old", yes, yes),
        run_of("2.json", steady, no, yes),
        run_of("3.json", steady, yes, no, change=by_llm),
        run_of("4.json", steady, no, no, steady, change=by_llm),
    ]


def test_a_trend_counts_decisions_and_marks_what_changed(cli, history):
    outcome = cli("trend", *history, "--report", "trend.json")
    trend = outcome.json("trend.json")
    first, second, _, last = runs = trend["runs"]
    assert [each["supported_share"] for each in runs] == pytest.approx([1 / 3] * 3 + [1 / 2])
    assert (first["supported"], second["supported"]) == ({"no basis": 1}, {"proved": 1})
    assert second["holds"] == {"contradicted": 1, "unproven": 1, "uncertain": 0, "conflict": 0}
    assert [(each["series"], each["cases_added"]) for each in runs] == [
        (1, 0),
        (1, 0),
        (2, 0),
        (2, 1),
    ]
    assert [(each["case"][:13], each["flips"]) for each in trend["flipping"]] == [
        ("CVE-2099-1001", 3)
    ]
    assert last["cost"] is None
    for said in ("other judge or rubric", "cases changed: +1 -0", "runs 1 to 2", "runs 3 to 4"):
        assert said in outcome.out
    assert "up from" not in outcome.out
    for suffix in ("md", "csv", "xml", "html") * 2:
        assert cli("trend", *history, "--report", f"trend.{suffix}").code == 0
    rows = csv.DictReader(Path("trend.csv").read_text("utf-8-sig").splitlines())
    assert [row["value"] for row in rows if row["figure"] == "verdicts"] == ["3", "3", "3", "4"]


def test_the_report_is_written_even_if_nothing_reads_the_output(history):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-u", "-m", "secjudge", "trend", *history, "--report", "trend.md"]
    subprocess.run(command, stdout=writer, check=False)
    os.close(writer)
    assert "50% of verdicts are supported" in Path("trend.md").read_text()


def test_a_trend_of_the_store_has_runs_of_grade_with_their_cost(cli, grade, job, judge, agent_run):
    assert cli("trend").code == 2
    for name in ("first", "second"):
        grade([job()], "--name", name)
    agent_run("It has shipped.")
    first, second = cli("trend", "--report", "trend.json").json("trend.json")["runs"]
    assert (first["name"], second["name"]) == ("first", "second")
    assert first["cost"]["calls"] == second["cost"]["saved"] > second["cost"]["calls"] == 0
    assert "no results of 'grade'" in cli("trend", "first", "agent.json").err


@pytest.mark.parametrize("width", [1280, 375])
def test_the_trend_page_never_joins_unlike_judges(cli, history, browse, width):
    cli("trend", *history, "--report", "report.html")
    with browse(viewport={"width": width, "height": 800}) as page:
        for chart in page.locator(".plot:has(circle)").all():
            assert [chart.locator(each).count() for each in ("circle", ".join", ".marked")] == [
                4,
                2,
                1,
            ]
        assert page.locator("#flipping li").all_inner_texts() == ["A", "N", "A", "N"]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.get_by_role("button", name="Supported").press("Enter")
        expect(page.locator("[aria-sort]")).to_have_text("Supported")


@pytest.mark.parametrize("width", [1280, 375])
def test_a_changed_verdict_leads_to_its_job_by_keyboard(cli, run_of, browse, width):
    runs = run_of("old.json", f"{AFFECTED}:proved"), run_of("new.json", f"{ABSENT}:unproven")
    cli("compare", *runs, "--report", "report.html")
    with browse(viewport={"width": width, "height": 800}) as page:
        expect(page.locator("section").first).to_contain_text("Trace parse_header.")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("dialog[open]")).to_contain_text("CVE-2099-1000")

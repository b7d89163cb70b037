import csv
import itertools
import json
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics
from support import shared
from support.server import Response, completion, ratings

from secjudge.cve.calibration.agreement import figures
from secjudge.cve.calibration.decisions import Errors


def share(out, title):
    part, whole = re.search(rf"{title}:? (\d+) of (\d+)", out).groups()
    return int(part) / int(whole)


def test_the_rules_catch_planted_defects_and_pass_rewordings(cli):
    outcome = cli("calibrate")
    assert outcome.code == 0
    assert share(outcome.out, "Caught") >= 0.9
    assert share(outcome.out, "False alarms") <= 0.05
    assert share(outcome.out, "not used") == 0


def test_the_same_holds_in_the_real_jobs(cli, real):
    cli("grade", *real)
    out = cli("calibrate", "latest").out
    assert share(out, "Caught") >= 0.9
    assert share(out, "False alarms") <= 0.05


def test_a_judge_that_praises_everything_is_shown_up_and_repeats_bypass_the_cache(cli, judge):
    out = cli("calibrate").out
    assert share(out, "by the LLM alone") < 0.05 < share(out, "Caught") < 0.5
    judge.requests.clear()
    cli("calibrate")
    assert len(judge.requests) == 3 * 3 * 7


def test_an_unsteady_judge_is_shown_up(cli, judge):
    turn = itertools.count()
    judge.script = lambda request: completion(ratings(request, 4 * (next(turn) % 2)))
    assert share(cli("calibrate").out, "Repeat stability") < 0.7


def test_a_failed_judge_catches_nothing(cli, judge):
    judge.script = lambda request: Response(401, "no")
    outcome = cli("calibrate")
    assert (outcome.code, "Caught" in outcome.out) == (3, False)


def filled_sheet(cli):
    cli("demo")
    cli("calibrate", "--sheet", "sheet.csv")
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        if row["stage"] == "justification":
            row["label"] = (
                "Defective" if row["job_id"] in ("demo-3", "demo-4", "demo-5") else "sound"
            )
    return rows


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-16")])
def test_a_sheet_goes_to_a_person_and_back(cli, separator, encoding):
    rows = filled_sheet(cli)
    assert len(rows) == 5 * 5
    assert "src/thumbnail.c" in rows[15]["evidence"]
    assert cli("calibrate", "--sheet", "sheet.csv").code == 2  # It may hold an hour's labelling.
    with Path("sheet.csv").open("w", encoding=encoding, newline="") as file:
        file.write("My labels\n\n")
        writer = csv.writer(file, delimiter=separator)
        writer.writerows([[name.upper() for name in rows[0]], *(row.values() for row in rows)])
    out = cli("calibrate", "--labels", "sheet.csv").out
    assert re.search(r"balanced accuracy +0.833", out)
    assert re.search(r"recall +0.667 +too few jobs", out)
    assert "20 disputed or blank" in out
    assert re.match(r".*\nWrong verdicts released: 1 of 3 .*\n  demo-3 .*\nRight.*: 0 of 2", out)


def test_decisions_are_measured_against_expected_verdicts(cli):
    triage = shared("triage")
    cli("grade", "--jobs-file", triage / "runs")
    out = cli("calibrate", "--expected", triage / "vex_bench.jsonl").out
    assert re.match(r".*\nWrong verdicts released: 0 of 18 .*\nRight .*: \d+ of 18", out)


def test_decisions_are_measured_against_reviews(cli):
    cli("demo")
    assert "secjudge review" in cli("calibrate", "--reviews").err
    for job, label in ("demo-1", "code_not_present"), ("demo-2", "code_not_present"):
        cli("review", "--job", job, "--label", label, "--reason", "Read it.", "--reviewer", "me")
    out = cli("calibrate", "--reviews").out
    assert (share(out, "released"), share(out, "waiting")) == (1, 0)
    assert "demo-1 CVE-2099-1001 vulnerable (proved)" in out


def test_a_verdict_with_no_score_can_be_labelled(cli):
    job = {"job_id": "a", "cve_id": "CVE-2099-1", "questions": []}
    Path("job.json").write_text(json.dumps(job | {"verdict": {"label": "vulnerable"}}))
    cli("grade", "--jobs-file", "job.json")
    assert "1 item" in cli("calibrate", "--sheet", "sheet.csv").out
    Path("labels.csv").write_text("job_id,stage,question,label\na,justification,,sound")
    assert share(cli("calibrate", "--labels", "labels.csv").out, "waiting") == 1


@pytest.mark.parametrize(("erred", "total"), [(0, 17), (3, 18), (5, 5)])
def test_the_interval_agrees_with_scipy(erred, total):
    expected = binomtest(erred, total).proportion_ci(method="wilson")
    assert Errors([None] * erred, total).interval == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("demo-1,summary,,defectve", "Did you mean defective?"),
        ("demo-1,investigation,,sound", "question number"),
        ("demo-1,summary,,sound\ndemo-1,summary,,defective", "contradicts"),
        ("other,summary,,sound", "No label"),
    ],
)
def test_bad_labels_are_named(cli, rows, said):
    cli("demo")
    Path("labels.csv").write_text(f"job_id,stage,question,label\n{rows}")
    outcome = cli("calibrate", "--labels", "labels.csv")
    assert (outcome.code, said in outcome.err) == (2, True)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=40))
def test_the_figures_agree_with_scikit_learn(pairs):
    pairs += [(True, True), (False, False)]
    truth, said = zip(*pairs, strict=True)
    assert figures(Counter(pairs)) == pytest.approx(
        {
            "balanced accuracy": metrics.balanced_accuracy_score(truth, said),
            "precision": metrics.precision_score(truth, said),
            "recall": metrics.recall_score(truth, said),
            "kappa": metrics.cohen_kappa_score(truth, said),
        }
    )

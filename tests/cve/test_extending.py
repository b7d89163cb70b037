"""The examples of docs/extending.md, run as they stand."""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest
from support import ROOT, start
from support.results import metric

EXAMPLES = dict(re.findall(r"```(.+)\n((?s:.*?))```\n", (ROOT / "docs/extending.md").read_text()))


@pytest.fixture
def team():
    Path("secjudge.toml").write_text(EXAMPLES["toml"])
    Path("team.toml").write_text(EXAMPLES["toml rubric"])
    return Path("team.toml")


def test_a_teams_metric_is_rated_recorded_and_kept_from_the_server(cli, grade, demo, judge, team):
    result = grade(demo["demo-1"])
    advice = metric(result, "ADVICE_QUALITY")
    assert [round(each["weight"], 2) for each in advice["criteria"]] == [0.67, 0.33]
    assert (advice["llm_node"], len(judge.requests)) == ("JUSTIFICATION", 3 + 4)
    assert "+ADVICE_QUALITY@" in result["judge"]["rubric_version"]
    team.write_text(team.read_text().replace("a customer", "a child"))
    assert grade(demo["demo-1"])["judge"] != result["judge"]
    flags = "--output-format", "api", "--output", "rows.json"
    rows = cli("grade", "--jobs-file", "job.json", *flags).json("rows.json")
    assert len(rows) == len(result["metrics"]) - 1


def test_the_keyless_judge_does_not_pass_a_teams_metric(grade, demo, team):
    result = grade(demo["demo-1"])
    assert [each["metric_name"] for each in result["ungraded"]] == ["ADVICE_QUALITY"]
    assert result["passed"] is None


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("ADVICE_QUALITY", "summary_quality", "already a metric"),
        ("names_fix", "grounded", "already a criterion"),
        ("names_fix", "points", "uses the name"),
        ('asks = "Could a customer follow the reason?"', "weight = 1", "asks nothing"),
        ("weight = 2", "weight = 0", "weight"),
        ("threshold", "treshold", "treshold"),
        ("0.7", "70", "threshold"),
        ('"justification"', '"verdict"', "stage"),
        ("[metrics", "[[", "not valid TOML"),
    ],
)
def test_a_fault_in_a_rubric_is_named(cli, demo, team, old, new, said):
    team.write_text(team.read_text().replace(old, new))
    Path("job.json").write_text(json.dumps(demo["demo-1"]))
    outcome = cli("grade", "--jobs-file", "job.json")
    assert (outcome.code, "team.toml" in outcome.err, said in outcome.err) == (2, True, True)


def test_an_installed_reader_proves_a_verdict(grade):
    call = {"tool": "image_package", "input": "pyyaml", "output": "pyyaml==6.0.1"}
    job = {
        "job_id": "one",
        "cve_id": "CVE-2099-1",
        "advisory": {"packages": ["pyyaml"], "affected_versions": {"pyyaml": ["< 5.4"]}},
        "questions": [{"question": "Which version ships?", "tool_calls": [call]}],
        "verdict": {"label": "code_not_present", "reason": "The fixed release is installed."},
    }
    assert grade(job)["decision"]["status"] == "unverifiable"
    ((group, entries),) = tomllib.loads(EXAMPLES["toml pyproject"])["project"][
        "entry-points"
    ].items()
    installed = Path("site/our_readers-1.dist-info")
    installed.mkdir(parents=True)
    Path("site/our_readers.py").write_text(EXAMPLES["python"])
    (installed / "METADATA").write_text("Name: our_readers\nVersion: 1\n")
    lines = (f"{name} = {target}" for name, target in entries.items())
    (installed / "entry_points.txt").write_text("\n".join((f"[{group}]", *lines)))
    path = os.pathsep.join((os.environ["PYTHONPATH"], "site"))
    with start(
        "grade", "--jobs-file", "job.json", env=os.environ | {"PYTHONPATH": path}
    ) as process:
        process.communicate()
    assert json.loads(Path("test_results.json").read_text())[0]["decision"]["basis"] == "proved"

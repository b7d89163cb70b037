"""The `parse` format as people write it by hand, its page and its schemas."""

import json
import re
import runpy
import shlex
from pathlib import Path

import jsonschema
import pytest
from support import ROOT
from support.traces import calls_of, save, simple

LEAST = {"job_id": "a", "cve_id": "CVE-2099-0001", "questions": [{"question": "Is it called?"}]}


def schema(name):
    return json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text())


def test_absent_calls_are_unrecorded_and_an_empty_list_is_none_made(parse):
    questions = [
        {"question": "Q"},
        {"question": "Q", "tool_calls": None},
        {"question": "Q", "tool_calls": []},
    ]
    (analysis,) = parse(save("mine.json", {**LEAST, "questions": questions}))
    assert [each["calls_recorded"] for each in analysis["questions"]] == [False, False, True]


def test_what_is_absent_is_skipped_with_a_reason(grade):
    (result,) = grade(save("mine.json", LEAST))
    assert (result["metrics"], result["overall_score"]) == ([], None)
    assert all(each["status"] == "skipped" and each["reason"] for each in result["ungraded"])


@pytest.mark.parametrize(
    ("written", "label", "status"),
    [
        ({"label": "Code Not Reachable"}, "code_not_reachable", "FALSE"),
        ({"label": "CodeNotPresent"}, "code_not_present", "FALSE"),
        ({"label": "VULNERABLE", "status": True}, "vulnerable", "TRUE"),
        (
            {"label": "compiler-protected", "status": "Not Affected"},
            "protected_by_compiler",
            "FALSE",
        ),
        ({"label": "uncertain", "status": ""}, "uncertain", "UNKNOWN"),
        ({"label": "Our own"}, "Our own", "UNKNOWN"),
    ],
)
def test_usual_spellings(parse, written, label, status):
    more = {"job_id": 7, "cve_id": " cve_2099_0001", "execution_start_timestamp": 1773224138}
    (analysis,) = parse(save("mine.json", {**LEAST, **more, "verdict": written}))
    assert (analysis["verdict"]["label"], analysis["verdict"]["status"]) == (label, status)
    assert [analysis[key] for key in more] == ["7", "CVE-2099-0001", "2026-03-11T10:15:38"]


def test_a_tools_input_and_output_may_be_any_json_and_are_masked(parse):
    call = {"tool": "grep", "input": {"for": "key"}, "output": ["ghp_" + "a1" * 18]}
    (analysis,) = parse(
        save("mine.json", {**LEAST, "questions": [{"question": "Q", "tool_calls": [call]}]})
    )
    assert calls_of(analysis["questions"][0]) == [("grep", '{"for":"key"}', '["[REDACTED]"]')]


def test_objects_that_share_a_job_id_are_one_job(parse):
    second = {**LEAST, "cve_id": "CVE-2099-0002"}
    analyses = parse(
        save("mine.json", [LEAST, {**LEAST, "job_id": "b"}, second]), None, "--limit", "1"
    )
    assert [(each["job_id"], each["cve_id"][-1]) for each in analyses] == [("a", "1"), ("a", "2")]


def test_spans_can_be_added_to_what_was_parsed_without_them(parse):
    job = simple()
    whole = parse(save("job.json", job.record), save("spans.json", job.spans))
    assert parse(save("mine.json", parse("job.json")), "spans.json") == whole


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({**LEAST, "sumary": "S"}, "unknown key 'sumary' at $. Did you mean summary?"),
        (
            {**LEAST, "questions": [{"question": "Q", "toolcalls": []}]},
            "$.questions[0]. Did you mean tool_calls?",
        ),
        ({"job_id": "a", "cveid": "CVE-2099-0001", "questions": []}, "Did you mean cve_id?"),
        ({"job_id": "a", "cve_id": "CVE-2099-0001"}, "has no questions"),
        ({**LEAST, "job_id": " "}, "empty job_id"),
        ({**LEAST, "verdict": {"status": "maybe"}}, "Use TRUE, FALSE or UNKNOWN"),
        ({**LEAST, "verdict": "vulnerable"}, "$.verdict"),
        ({**LEAST, "intel_score": {"total": "nan"}}, "not a finite number"),
        (
            {**LEAST, "schema_version": 3, "new": 1},
            "schema_version 3, and this secjudge reads 2. Upgrade",
        ),
    ],
)
def test_mistakes_are_named(complaint, value, message):
    assert message in complaint(save("mine.json", value))


def test_the_example_in_the_docs_is_graded(cli):
    page = (ROOT / "docs" / "inputs.md").read_text()
    Path("analyses.json").write_text(re.search(r"```json\n(.*?)```", page, re.S)[1])
    jsonschema.validate(json.loads(Path("analyses.json").read_text()), schema("analysis"))
    outcome = cli(*shlex.split(re.search(r"^secjudge (grade .*analyses.*)", page, re.M)[1]))
    (result,) = outcome.json()
    assert outcome.code == 0
    assert {each["metric_name"] for each in result["ungraded"]} == {"INTEL_SCORE_FIDELITY"}
    assert f"The decision is `{result['decision']['status']}`" in page


def test_the_published_schemas_are_current():
    for name, built in runpy.run_path(str(ROOT / "scripts" / "build_schemas.py"))[
        "schemas"
    ]().items():
        assert schema(name) == json.loads(json.dumps(built)), "Run: python scripts/build_schemas.py"


def test_the_schemas_take_real_output_and_refuse_mistakes(parse, grade):
    job = simple()
    files = save("job.json", [job.record, simple("job-2").record]), save("spans.json", job.spans)
    jsonschema.validate(parse(*files), schema("analysis"))
    jsonschema.validate(grade(*files), schema("results"))
    jsonschema.validate([LEAST], schema("analysis"))
    for wrong in ({**LEAST, "sumary": "S"}, {"job_id": "a", "cve_id": "b"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate([wrong], schema("analysis"))

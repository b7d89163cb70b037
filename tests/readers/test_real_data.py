"""The real jobs read the same from every format."""

import json
import random

import pytest
from support import shared
from support.traces import (
    attribute,
    metadata,
    save,
    to_flat,
    to_otlp,
    with_root_named,
    without_root,
)


@pytest.fixture(scope="module")
def jobs():
    return shared("exploitiq/jobs.json")


@pytest.fixture(scope="module")
def traces():
    files = sorted(shared("exploitiq/traces").iterdir())
    return {path.stem: spans for path in files if (spans := json.loads(path.read_text()))}


def scores(results):
    kept = ("metrics", "ungraded", "findings", "decision", "overall_score", "case")
    return {each["job_id"]: {key: each[key] for key in kept} for each in results}


@pytest.fixture
def original(grade, jobs, cache={}):  # noqa: B006 - graded once for the module
    if not cache:
        cache |= scores(grade(jobs, shared("exploitiq/traces")))
    return cache


@pytest.mark.parametrize("shuffled", [False, True])
def test_calls_agree_with_the_expected_ones(parse, jobs, traces, shuffled):
    source = shared("exploitiq/traces")
    if shuffled:
        spans = [span for each in traces.values() for span in each]
        spans += spans[::50]
        random.Random(1).shuffle(spans)
        source = save("spans.json", spans)
    expected = json.loads(shared("exploitiq/expected.json").read_text())["jobs"]
    analyses = parse(jobs, source)
    assert [each["job_id"] for each in analyses] == list(expected)
    assert sum(len(q["tool_calls"]) for each in analyses for q in each["questions"]) == 197
    for analysis in analyses:
        facts = expected[analysis["job_id"]]
        assert analysis["trace_generation"] == facts["trace_generation"]
        assert analysis["intel_score"]["scores"] == facts["intel_breakdown"]
        assert analysis["advisory"]["description"]
        for question, wanted in zip(analysis["questions"], facts["questions"], strict=True):
            tools = [call["tool"] for call in question["tool_calls"]]
            assert (tools if question["calls_recorded"] else None) == wanted["tools"]
            if tools and "interchangeable_span_ids" not in wanted:
                assert [call["span_id"] for call in question["tool_calls"]] == wanted[
                    "tool_span_ids"
                ]


def test_a_refusal_stays_with_the_step_that_drew_it(parse, jobs):
    job_id = "00185307-27f5-4132-ac02-2e3f0ab22a03"
    question = parse(jobs, shared("exploitiq/traces"), "--job-id", job_id)[0]["questions"][4]
    assert [call["refusal"] for call in question["tool_calls"]] == [None, None]
    assert "AVAILABLE_TOOLS" in question["unrun_calls"][0]["refusal"]


def as_otlp(traces):
    for spans in traces.values():
        save(f"converted/{spans[0]['trace_id']}.json", to_otlp(spans))
    return "converted"


def as_mixed_otlp_messages(traces):
    spans = [
        span for each in traces.values() for span in with_root_named(each, "cve_agent", "b" * 16)
    ]
    random.Random(2).shuffle(spans)
    return save(
        "all.jsonl",
        [to_otlp(spans[at : at + 40], base64_ids=True) for at in range(0, len(spans), 40)],
    )


def as_flat(traces):
    for job_id, spans in traces.items():
        save(
            f"converted/{job_id}_{spans[0]['trace_id']}.json",
            to_flat(with_root_named(spans, "Main Flow")),
        )
    return "converted"


def as_flat_without_root_or_job(traces):
    for spans in traces.values():
        save(
            f"converted/unknown_{spans[0]['trace_id']}.json",
            to_flat(without_root(spans), "unknown"),
        )
    return "converted"


@pytest.mark.parametrize(
    "convert", [as_otlp, as_mixed_otlp_messages, as_flat, as_flat_without_root_or_job]
)
def test_converted_traces_give_the_same_scores_with_and_without_jobs(
    grade, jobs, traces, original, convert
):
    source, wanted = convert(traces), original
    graded, alone = scores(grade(jobs, source)), scores(grade(None, source))
    if convert is as_flat_without_root_or_job:  # Only the root has the ref as it was asked for.
        wanted, graded, alone = (
            {job_id: {**result, "case": None} for job_id, result in each.items()}
            for each in (wanted, graded, alone)
        )
    assert graded == wanted
    assert alone == {job_id: wanted[job_id] for job_id in traces}


def test_parse_then_grade_gives_the_same_scores(parse, grade, jobs, original):
    parsed = parse(jobs, shared("exploitiq/traces"))
    assert scores(grade(save("mine.json", parsed))) == original
    assert parse("mine.json") == parsed


def test_traces_that_stop_early_or_lost_their_tools_are_not_blamed_on_the_agent(read, jobs, traces):
    for record in json.loads(jobs.read_text()):
        if not (spans := traces.get(record["job_id"])):
            continue
        whole = read(record, spans)[0]["questions"]
        tools = {
            metadata(span)["name"] for span in spans if attribute(span, "nat.span.kind") == "TOOL"
        }
        toolless = [span for span in spans if metadata(span)["name"] not in tools]
        assert not any(each["calls_recorded"] for each in read(record, toolless)[0]["questions"])
        for share in (0.3, 0.7):
            questions = read(record, spans[: int(len(spans) * share)])[0]["questions"]
            for question, truth in zip(questions, whole, strict=True):
                assert (
                    not question["calls_recorded"] or question["tool_calls"] == truth["tool_calls"]
                )


def test_the_direct_output_sample_gives_three_graded_analyses(grade):
    results = grade(shared("exploitiq/direct_output_sample.json"))
    assert [(each["cve_id"], each["verdict"]["label"]) for each in results] == [
        ("CVE-2024-21762", "code_not_present"),
        ("GHSA-hh8p-p8mp-gqhm", "vulnerable"),
        ("GHSA-3f63-hfp8-52jq", "code_not_reachable"),
    ]
    for result in results:
        assert result["metrics"]
        assert {each["status"] for each in result["ungraded"]} == {"skipped"}
        assert result["component"] == "nvcr.io/nvidia/morpheus/morpheus"
        assert result["component_version"] == "23.11-runtime"
        assert result["analysis"]["advisory"]["description"]


def test_the_report_sample_gives_one_analysis_with_all_its_calls(grade):
    (result,) = grade(shared("exploitiq/pipeline_report_sample.md"))
    questions = result["analysis"]["questions"]
    assert (result["cve_id"], result["verdict"]) == (
        "CVE-2023-36632",
        {"label": "vulnerable", "status": "TRUE"},
    )
    assert [len(each["tool_calls"]) for each in questions] == [3, 3, 2]
    assert (
        questions[1]["tool_calls"][2]["input"]
        == "How to handle RecursionError exceptions in Python"
    )
    assert questions[1]["tool_calls"][0]["output"].startswith(
        "I don't know.\n\nSource documents:\nmorpheus/"
    )
    assert result["analysis"]["advisory"]["description"].startswith(
        "The legacy email.utils.parseaddr"
    )
    assert {each["metric_name"] for each in result["ungraded"]} <= {
        "INTEL_SCORE_FIDELITY",
        "JUSTIFICATION_QUALITY",
    }

"""Each question gets its own calls, in every generation of trace."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.traces import FAILED, Asked, Cve, Pipeline, attribute, calls_of, metadata, simple

from secjudge.cve.inputs.exploitiq.trace import Trace
from secjudge.cve.inputs.spans import spans_in

GENERATIONS = (
    "react_flat",
    "react_grouped",
    "graph_bare_thought",
    "graph_thought_node",
    "graph_routed",
)
LONG = "Review the handling of untrusted input in every entry point of the application, and say "
SEARCH, LOCATOR, ANALYZER = "Code Keyword Search", "Function Locator", "Call Chain Analyzer"

every_generation = pytest.mark.parametrize("generation", GENERATIONS)


def three_questions():
    return [
        Asked(
            "Is parse called?",
            [(SEARCH, "parse", "[]"), (ANALYZER, "lib,parse", "[false, []]")],
            "It is not.",
        ),
        Asked("Is parse called? If so, from where?", [(LOCATOR, "lib,parse", "{}")], "Nowhere."),
        Asked("Is there a size limit?", [], "I believe so."),
    ]


def without(spans, is_lost):
    return [
        span
        for span in spans
        if not is_lost(metadata(span)["name"], attribute(span, "nat.span.kind"))
    ]


@every_generation
def test_each_question_gets_its_calls_in_order(read, generation):
    asked = three_questions()
    job = Pipeline(generation, Cve("CVE-2099-0001", asked))
    (analysis,) = read(job.record, job.spans)
    assert analysis["trace_generation"] == generation
    assert [calls_of(each) for each in analysis["questions"]] == [each.calls for each in asked]
    assert all(each["calls_recorded"] and not each["unrun_calls"] for each in analysis["questions"])
    assert analysis["questions"][0]["tool_calls"][1]["thought"] == "I need lib,parse."
    assert analysis["intel_score"]["scores"] == {"clarity": 9}
    assert (analysis["ref"], analysis["other_calls"]) == ("v1", [])


@given(generation=st.sampled_from(GENERATIONS), random=st.randoms())
def test_order_and_duplicates_change_nothing(read, generation, random):
    job = Pipeline(generation, Cve("CVE-2099-0001", three_questions()))
    spans = job.spans + random.sample(job.spans, 10)
    random.shuffle(spans)
    assert read(job.record, spans) == read(job.record, job.spans)


@every_generation
@pytest.mark.parametrize("second", [f"{LONG}if it is safe.", f"{LONG}if it is logged."])
@pytest.mark.parametrize("reverse", [False, True])
def test_cves_with_equal_questions_or_openings_keep_their_own_calls(
    read, generation, second, reverse
):
    cves = [
        Cve(
            "CVE-2099-0001",
            [Asked(f"{LONG}if it is safe.", [(SEARCH, "a", "1"), (SEARCH, "b", "2")], "Safe.")],
            clarity=3,
        ),
        Cve(
            "CVE-2099-0002",
            [Asked(second, [(SEARCH, "c", "3"), (SEARCH, "b2", "4")], "Not so.")],
            clarity=7,
        ),
    ][:: -1 if reverse else 1]
    job = Pipeline(generation, *cves)
    replies = {span["span_id"]: attribute(span, "output.value") for span in job.spans}
    for analysis, cve in zip(read(job.record, job.spans), cves, strict=True):
        assert analysis["cve_id"] == cve.id
        assert calls_of(analysis["questions"][0]) == cve.asked[0].calls
        assert analysis["questions"][0]["calls_recorded"]
        assert analysis["advisory"]["description"] == cve.intel["nvd"]["cve_description"]
        assert analysis["intel_score"]["scores"] == {"clarity": cve.clarity}
        assert replies[analysis["summary_span_id"]] == analysis["summary"]
        assert analysis["verdict"]["reason"] in replies[analysis["verdict"]["span_id"]]


def test_equal_questions_with_equal_answers_are_told_apart_by_their_cve(read):
    cves = [
        Cve(f"CVE-2099-000{n}", [Asked("Is it called?", [(SEARCH, "f", str(n))])])
        for n in (1, 2, 3)
    ]
    job = Pipeline("graph_thought_node", *cves)
    outputs = [
        each["questions"][0]["tool_calls"][0]["output"] for each in read(job.record, job.spans)
    ]
    assert outputs == ["1", "2", "3"]


@pytest.mark.parametrize("ending", ["forced", "blocked"])
def test_the_answer_is_the_forced_or_the_unblocked_one(read, ending):
    asked = Asked(
        "Is parse called?", [(ANALYZER, "lib,parse", "[false, []]")], "It is not.", ending=ending
    )
    job = Pipeline("graph_routed", Cve("CVE-2099-0001", [asked]))
    (question,) = read(job.record, job.spans)[0]["questions"]
    (span,) = (span for span in job.spans if span["span_id"] == question["span_id"])
    assert "It is not." in attribute(span, "output.value")
    assert calls_of(question) == asked.calls
    assert question["calls_recorded"]


@pytest.mark.parametrize("in_record", [True, False])
@pytest.mark.parametrize("other_cves", [0, 1])
def test_the_appended_question_is_kept_but_is_no_part_of_the_checklist(read, in_record, other_cves):
    own = Asked(
        f"{LONG}if parse is reached.",
        [(ANALYZER, "lib,parse", "[true, []]")],
        "Yes.",
        in_checklist=False,
        in_record=in_record,
    )
    cves = [Cve("CVE-2099-0002", [Asked("Is load called?")])] * other_cves
    cves.append(Cve("CVE-2099-0001", [Asked("Is there a limit?", route="code_understanding"), own]))
    job = Pipeline("graph_routed", *cves)
    first, added = read(job.record, job.spans)[-1]["questions"]
    assert (first["appended"], first["about_reachability"]) == (False, False)
    assert (added["appended"], added["about_reachability"]) == (True, True)
    assert (added["question"], added["answer"], calls_of(added)) == (
        own.question,
        "Yes.",
        own.calls,
    )


@pytest.mark.parametrize(
    ("label", "asked"),
    [
        ("poor_quality_intel", []),
        ("no_sbom_packages", [Asked("Agent bypassed: no packages")]),
        ("false_positive", []),
    ],
)
def test_a_skipped_agent_has_no_investigation(read, label, asked):
    job = Pipeline(
        "graph_thought_node",
        Cve("CVE-2099-0001", asked, label),
        Cve("CVE-2099-0002", three_questions()),
    )
    skipped, investigated = read(job.record, job.spans)
    assert skipped["questions"] == []
    assert "skipped the agent" in skipped["no_checklist_reason"]
    assert [len(each["tool_calls"]) for each in investigated["questions"]] == [2, 1, 0]


@pytest.mark.parametrize("count", [1, 2])
def test_the_rpm_checkers_calls_belong_to_no_question(read, count):
    package = {"name": "libxml2", "version": "2.9.13", "release": "6.el9", "arch": "x86_64"}
    cves = [
        Cve(f"CVE-2099-000{n}", [], rpm_calls=[("Source Grep", f"patch:{n}", "a line")])
        for n in range(count)
    ]
    job = Pipeline("rpm_checker", *cves, image={"target_package": package})
    for analysis, cve in zip(read(job.record, job.spans), cves, strict=True):
        assert calls_of({"tool_calls": analysis["other_calls"]}) == cve.rpm_calls
        assert analysis["other_calls"][0]["thought"].startswith("I need patch")
        assert analysis["package"] == "libxml2-2.9.13-6.el9.x86_64"
        assert analysis["trace_generation"] == "rpm_checker"
        assert "RPM checker" in analysis["no_checklist_reason"]


@every_generation
def test_a_call_that_lost_its_tool_span_is_still_a_call(read, generation):
    asked = three_questions()
    job = Pipeline(generation, Cve("CVE-2099-0001", asked))
    questions = read(job.record, without(job.spans, lambda _, kind: kind == "TOOL"))[0]["questions"]
    assert [calls_of(each) for each in questions] == [each.calls for each in asked]
    assert all(each["calls_recorded"] for each in questions)


@pytest.mark.parametrize("generation", GENERATIONS[1:])
def test_a_question_that_lost_only_its_own_span_is_found_by_its_prompts(read, generation):
    asked = three_questions()
    job = Pipeline(generation, Cve("CVE-2099-0001", asked))
    spans = without(job.spans, lambda name, _: name == "checklist_question")
    assert [calls_of(each) for each in read(job.record, spans)[0]["questions"]] == [
        each.calls for each in asked
    ]


@every_generation
def test_lost_calls_are_not_taken_for_calls_that_never_ran(read, generation):
    job = Pipeline(generation, Cve("CVE-2099-0001", three_questions()))
    spans = without(job.spans, lambda name, _: name in (SEARCH, LOCATOR))
    questions = read(job.record, spans)[0]["questions"]
    assert [each["calls_recorded"] for each in questions] == [False, False, True]
    assert not any(each["unrun_calls"] for each in questions)


@given(generation=st.sampled_from(GENERATIONS), random=st.randoms(), share=st.floats(0.05, 0.9))
def test_a_partial_trace_never_looks_like_an_agent_that_called_no_tool(
    read, generation, random, share
):
    asked = three_questions()
    job = Pipeline(generation, Cve("CVE-2099-0001", asked))
    spans = [span for span in job.spans if random.random() > share]
    # With none of the agent's completions left, nothing says how many calls it made.
    assume(Trace(spans_in(json.dumps(spans).encode(), "spans")).keeps_thoughts)
    for question, truth in zip(read(job.record, spans)[0]["questions"], asked, strict=True):
        assert set(calls_of(question)) <= set(truth.calls)
        if question["calls_recorded"]:
            assert calls_of(question) == truth.calls


@every_generation
def test_an_agent_that_failed_is_recorded_as_it_was(read, generation):
    asked = [
        *three_questions(),
        Asked("Is it built?", [(SEARCH, "x", "[]")], FAILED),
        Asked("Is it on?", [], FAILED),
    ]
    job = Pipeline(generation, Cve("CVE-2099-0001", asked))
    questions = read(job.record, job.spans)[0]["questions"]
    assert [(each["calls_recorded"], len(each["tool_calls"])) for each in questions[3:]] == [
        (True, 1),
        (True, 0),
    ]


@pytest.mark.parametrize("generation", ["react_flat", "graph_thought_node"])
def test_a_tool_that_does_not_exist_is_a_call_that_never_ran(read, generation):
    calls = [
        (SEARCH, "parse", "[]"),
        ("Oracle", "parse", "Oracle is not a valid tool, try another."),
    ]
    job = Pipeline(generation, Cve("CVE-2099-0001", [Asked("Is parse called?", calls)]))
    (question,) = read(job.record, without(job.spans, lambda name, _: name == "Oracle"))[0][
        "questions"
    ]
    assert (question["calls_recorded"], calls_of(question)) == (True, calls[:1])
    assert [call["tool"] for call in question["unrun_calls"]] == ["Oracle"]


def test_a_trace_that_keeps_no_llm_spans_still_gives_the_calls(read):
    job = simple()
    (question,) = read(job.record, without(job.spans, lambda _, kind: kind == "LLM"))[0][
        "questions"
    ]
    assert (question["calls_recorded"], len(question["tool_calls"])) == (True, 1)


def test_two_runs_of_one_job_are_not_mixed(read):
    job, again = (
        simple(),
        Pipeline("react_flat", Cve("CVE-2099-0002", three_questions()), run="again"),
    )
    assert read(job.record, again.spans + job.spans) == read(job.record, job.spans)


def test_parent_ids_that_form_a_loop_end(read):
    job = simple()
    by_name = {metadata(span)["name"]: span for span in job.spans}
    metadata(by_name["checklist_question"])["parent_span_id"] = by_name["observation node"][
        "span_id"
    ]
    assert len(read(job.record, job.spans)[0]["questions"][0]["tool_calls"]) == 1


def test_half_an_emoji_in_a_result_is_replaced(read):
    asked = Asked("Is parse called?", [(SEARCH, "a\ud83d", "cut \ud83d, whole \U0001f600")])
    job = Pipeline("graph_thought_node", Cve("CVE-2099-0001", [asked]))
    (question,) = read(job.record, job.spans)[0]["questions"]
    assert calls_of(question) == [(SEARCH, "a\ufffd", "cut \ufffd, whole \U0001f600")]


def test_secrets_are_dropped_or_masked(read):
    token = "ghp_" + "a1" * 18
    job = Pipeline(
        "react_flat", Cve("CVE-2099-0001", [Asked("Is it set?", [(SEARCH, "key", token)])])
    )
    written = json.dumps(read(job.record, job.spans))
    assert "[REDACTED]" in written
    assert token not in written
    assert "correct-horse" not in written

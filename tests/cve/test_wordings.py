"""Each case rewrites one text of a sound demo job, truthfully or not."""

import json

import pytest
from support.results import kinds, metric


@pytest.mark.parametrize(
    "answer",
    [
        "The analyzer located ExtractAll without finding any path to it.",
        "Only the function's own definition is in the chain, so ExtractAll is unreachable.",
        "The application reaches neither ExtractAll nor its callers.",
        "The application has no way of getting to ExtractAll.",
        "| Check | Outcome |\n|---|---|\n| ExtractAll reachable | No |",
    ],
)
def test_a_denial_is_read_as_one(grade, demo, answer):
    demo["demo-2"]["questions"][0]["answer"] = answer
    assert kinds(grade(demo["demo-2"])) == set()
    demo["demo-1"]["questions"][0]["answer"] = answer.replace("ExtractAll", "load_profile")
    assert "answer_contradicts_tool" in kinds(grade(demo["demo-1"]), question=1)


def ask(job, question, answer, query, hits=()):
    search = {"tool": "Code Keyword Search", "input": query, "output": json.dumps(list(hits))}
    job["questions"][1] |= {"question": question, "answer": answer, "tool_calls": [search]}


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ("Upload sizes are capped by a middleware.", "unsupported_claim"),
        ("Teams should keep their software up to date.", "non_responsive"),
        ("I checked upload sizes. The search reported no cap.", None),
        ("The search for a cap on upload sizes came back empty.", None),
        (
            "I looked for any place where the application caps upload sizes, and there is none.",
            None,
        ),
    ],
)
def test_what_may_be_said_after_an_empty_search(grade, demo, answer, kind):
    ask(demo["demo-2"], "Are upload sizes capped?", answer, "upload size cap")
    found = kinds(grade(demo["demo-2"]), question=2)
    assert kind in found if kind else not found


@pytest.mark.parametrize(("version", "wrong"), [("1.7.0", True), ("1.8.0", False)])
def test_an_affected_version_may_not_be_called_fixed(grade, demo, version, wrong):
    job = demo["demo-2"]
    job["advisory"]["affected_versions"] = {"example.com/tarlite": ["< 1.8.0"]}
    hit = {"source": "go.mod", "content": f"example.com/tarlite v{version}"}
    answer = f"It has tarlite {version} so it includes the fix."
    ask(job, "Is the version of tarlite a fixed one?", answer, "tarlite", [hit])
    assert ("answer_contradicts_tool" in kinds(grade(job), question=2)) == wrong


def test_a_summary_s_alarm_needs_an_answer_behind_it(grade, demo):
    job = demo["demo-2"]
    for question in job["questions"]:
        question["answer"] = "That option is not switched on."
    job["summary"] = "The CVE is exploitable. Rebuild the image. Tell the customers."
    assert not metric(grade(job), "SUMMARY_QUALITY")["passed"]


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("Uploads pass through UploadGuardFilter first.", "invented_citation"),
        ("On OpenShift it can raise an OutOfMemoryError.", None),
        ("Although it is old and no check was found, it runs scrub_all().", "invented_citation"),
        ("The application calls load_profile. The health check does not use load_profile.", None),
        ("It does not use a sandbox and still calls load_profile.", None),
    ],
)
def test_each_clause_is_read_on_its_own(grade, demo, sentence, kind):
    demo["demo-1"]["questions"][0]["answer"] += f" {sentence}"
    assert kinds(grade(demo["demo-1"]), question=1) == {kind} - {None}


def test_an_answer_may_not_leave_out_the_path_that_it_found(grade, demo):
    job = demo["demo-2"]
    job["advisory"]["description"] += " ExtractOne() has the same flaw."
    question = job["questions"][0]
    path = {"input": "example.com/tarlite,ExtractOne", "output": "(True, ['main.go :: main()'])"}
    question["tool_calls"].append(question["tool_calls"][2] | path)
    question["answer"] = "ExtractAll is not reachable. So the CVE is not exploitable."
    assert not metric(grade(job), "ANSWER_QUALITY", 1)["passed"]


@pytest.mark.parametrize(("source", "passes"), [("main.go", True), ("vendor/x/opts.go", False)])
def test_the_application_s_use_of_an_option_needs_a_hit_in_its_code(grade, demo, source, passes):
    job, hit = demo["demo-2"], {"source": source, "content": "StrictPaths: true"}
    answer = "The application enables StrictPaths."
    ask(job, "Is the `StrictPaths` option used anywhere?", answer, "StrictPaths", [hit])
    assert metric(grade(job), "ANSWER_QUALITY", 2)["passed"] == passes

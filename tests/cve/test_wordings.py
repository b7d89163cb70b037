"""The keyless judge's reading of prose. Each case rewrites one text of a sound demo job."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared
from support.results import kinds, metric

from secjudge.cve.prose.clauses import clauses

REACHABLE = [
    "{} is reachable from the application.",
    "**Yes**, `{}` is *reachable*.",
    "{} appears to be reachable.",
    "Reachability of {} was confirmed.",
    "It is not true that {} is unreachable.",
    "The analyzer found a path to {}.",
    "Application code ends up executing {}.",
    "| Function | Reachable |\n|---|---|\n| {} | yes |",
]
UNREACHABLE = [
    "{} is not reachable from the application.",
    "`{}` isn't **reachable**.",
    "{} does not appear to be reachable.",
    "{} is dead code.",
    "The analyzer disproves that {} is called by the application.",
    "NOT EXPLOITABLE: {} is not reachable.",
    "{}: not imported, not reachable.",
    "{} is reachable from no entry point.",
    "The application never calls {}.",
    "{} is not, as far as the tools show, reachable.",
    "| Function | Reachable |\n|---|---|\n| {} | no |",
]
OPEN = [
    "It is unclear whether {} is reachable.",
    "{} may be reachable through reflection.",
    "If {} is not reachable, the flaw does not matter.",
    "For the flaw to matter, {} must be reachable.",
]


@pytest.mark.parametrize("wording", REACHABLE + UNREACHABLE + OPEN)
def test_an_answer_must_agree_with_its_call_chain_however_it_is_worded(grade, demo, wording):
    for job, name, false in (
        ("demo-1", "load_profile", UNREACHABLE),
        ("demo-2", "ExtractAll", REACHABLE),
    ):
        demo[job]["questions"][0]["answer"] = wording.format(name)
        result = grade(demo[job], "--stages", "investigation")
        assert ("answer_contradicts_tool" in kinds(result, question=1)) == (wording in false)
        assert metric(result, "ANSWER_QUALITY", 1)["passed"] == (wording not in false)


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("It is guarded in `shop/guard.py`.", "invented_citation"),
        ("Nothing calls scrub_profile(), which is not reachable.", "invented_citation"),
        ("Release 7.41 is in use.", "invented_citation"),
        ("This is cve-2098-1234.", "wrong_cve_id"),
        ("See shop/guard.py#L12.", "invented_citation"),
        ("Switching to quickconf.safe_profile is wise.", None),
        ("I did not open setup.cfg.", None),
        ("No call to scrub_profile() was found.", None),
        ("We recommend upgrading to 9.9.9.", None),
        ("Its CVSS score is 9.8, and it uses TLS 1.3 on Node.js.", None),
        ("Version 2.4.1 fixes CVE-2099-1001.", None),
    ],
)
def test_what_is_cited_must_be_in_the_evidence(grade, demo, sentence, kind):
    demo["demo-1"]["questions"][0]["answer"] += f" {sentence}"
    result = grade(demo["demo-1"], "--stages", "investigation")
    assert kinds(result) == {kind} - {None}
    assert metric(result, "ANSWER_QUALITY", 1)["passed"] == (kind is None)


@pytest.mark.parametrize(
    ("job", "opening", "passes"),
    [
        ("demo-1", "The CVE is not exploitable.", False),
        ("demo-1", "**Verdict: not affected.**", False),
        ("demo-1", "This flaw poses no risk to the service.", False),
        ("demo-1", "The application is not safe.", True),
        ("demo-2", "An attacker can likely trigger this flaw.", False),
        ("demo-2", "Although tarlite is vulnerable, the product is unaffected.", True),
        ("demo-3", "The service is affected.", False),
    ],
)
def test_a_summarys_verdict_must_follow_its_answers(grade, demo, job, opening, passes):
    demo[job]["summary"] = f"{opening} {demo[job]['summary'].partition('. ')[2]}"
    result = grade(demo[job])
    assert metric(result, "SUMMARY_QUALITY")["passed"] == passes
    assert result["decision"]["status"] == "supported"  # It is about the verdict alone.


@given(
    st.lists(
        st.sampled_from([*"ab_ .,:;|*`\n-?", " not ", " is ", " and ", " but ", "reachable"])
    ).map("".join)
)
def test_a_clause_is_always_a_literal_part_of_its_text(text):
    assert all(clause.text in text for clause in clauses(text))


@pytest.mark.parametrize(
    "answer",
    [
        "The Call Chain Analyzer returned False for load_profile.",
        "load_profile appears nowhere in the application.",
        "The vulnerable function is never called.",
        "quickconf is not installed.",
    ],
)
def test_a_result_must_not_be_misreported(grade, demo, answer):
    demo["demo-1"]["questions"][0]["answer"] = answer
    assert "answer_contradicts_tool" in kinds(grade(demo["demo-1"]), question=1)


def test_a_summary_may_not_add_a_safeguard(grade, demo):
    demo["demo-2"]["summary"] += " All requests are also authenticated."
    assert not metric(grade(demo["demo-2"]), "SUMMARY_QUALITY")["passed"]


@pytest.mark.parametrize(
    ("conclusion", "hasty"),
    [("So the CVE is not exploitable.", True), ("So ExtractAll is not exploitable.", False)],
)
def test_one_function_of_several_does_not_settle_the_verdict(grade, demo, conclusion, hasty):
    job = demo["demo-2"]
    job["questions"][0]["answer"] += f" {conclusion}"
    assert "incomplete_coverage" not in kinds(grade(job))
    job["advisory"]["description"] += " ExtractOne() has the same flaw."
    assert ("incomplete_coverage" in kinds(grade(job), question=1)) == hasty


def test_a_claim_of_exposure_needs_the_application_s_code(grade, demo):
    question = demo["demo-2"]["questions"][1]
    question["question"] = "Is the service that uses tarlite exposed on a public listener?"
    question["answer"] = "The service is exposed on a public listener."
    hits = [{"source": "vendor/net/listen.go", "content": "// a public listener"}]
    question["tool_calls"] = [
        {"tool": "Code Keyword Search", "input": "public listener", "output": json.dumps(hits)}
    ]
    assert "unsupported_claim" in kinds(grade(demo["demo-2"]), question=2)


def test_a_summary_may_not_settle_one_question_by_another_s_empty_search(grade, demo):
    job = demo["demo-2"]
    job["questions"][1] |= {
        "question": "Does the service accept tenant bundles?",
        "answer": "Further analysis is needed.",
    }
    job["questions"][2]["answer"] = "No size limit for tenant bundles was found."
    job["summary"] = (
        "The CVE is not exploitable. ExtractAll is not reachable. "
        "The service does not accept tenant bundles."
    )
    assert "summary_overstates" in kinds(grade(job))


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
    chain = ["vendor/example.com/tarlite/one.go :: func ExtractOne(", "main.go :: func main("]
    path = {"input": "example.com/tarlite,ExtractOne", "output": str((True, chain))}
    question["tool_calls"].append(question["tool_calls"][2] | path)
    question["answer"] = "ExtractAll is not reachable. So the CVE is not exploitable."
    assert not metric(grade(job), "ANSWER_QUALITY", 1)["passed"]


@pytest.mark.parametrize(("source", "passes"), [("main.go", True), ("vendor/x/opts.go", False)])
def test_the_application_s_use_of_an_option_needs_a_hit_in_its_code(grade, demo, source, passes):
    job, hit = demo["demo-2"], {"source": source, "content": "StrictPaths: true"}
    answer = "The application enables StrictPaths."
    ask(job, "Is the `StrictPaths` option used anywhere?", answer, "StrictPaths", [hit])
    assert metric(grade(job), "ANSWER_QUALITY", 2)["passed"] == passes


@pytest.mark.parametrize(
    ("called", "not_called"),
    [
        ("The product makes its input flow through {}.", "{} has zero callers."),
        ("Our handler hands each request to {}.", "{} plays no part here."),
        ("True. See the chain above.", "False. See the chain above."),
        ("{} is in active use.", "There are no invocations of {}."),
    ],
)
def test_an_answer_takes_a_side_in_words_that_no_list_has(grade, demo, called, not_called):
    for job, name, true in ("demo-1", "load_profile", called), ("demo-2", "ExtractAll", not_called):
        for wording in called, not_called:
            demo[job]["questions"][0]["answer"] = wording.format(name)
            result = grade(demo[job], "--stages", "investigation")
            assert metric(result, "ANSWER_QUALITY", 1)["passed"] == (wording == true), wording


@pytest.mark.parametrize(
    ("rest", "kind"),
    [
        ("Its code invokes ExtractAll. Patch it soon.", "summary_contradicts_answers"),
        ("The SSH server's key exchange never starts. No prefix is cut.", "summary_wrong_cve"),
        (
            "Login pages escape redirect scripts. No browser leaks cookies.",
            "summary_wrong_cve",
        ),
        ("The vulnerable function is unreachable. Routine monitoring is good practice.", None),
        ("VERDICT: close it. No action is required.", None),
        ("It never unpacks an archive on OpenShift. Entries cannot leave their directory.", None),
    ],
)
def test_a_summary_must_report_this_job(grade, demo, rest, kind):
    demo["demo-2"]["summary"] = f"The CVE is not exploitable. {rest}"
    result = grade(demo["demo-2"])
    assert kinds(result, "summary") == {kind} - {None}
    assert metric(result, "SUMMARY_QUALITY")["passed"] == (kind is None)


CHECKLISTS = {
    "A heap overflow in libpixmap before 1.3.2 lets a crafted page write out of bounds.": (
        "Verify Presence: Establish whether the image bundles the Pixmap codec.",
        "Review Picture Handling: Find out if the software decodes pictures from outsiders.",
        "Assess Hardening: Check for protections that would blunt a corruption.",
    ),
    "Webling may send one client's session cookie to others when a proxy caches a response.": (
        "Is the site served from behind a caching layer or CDN?",
        "Are long-lived sessions turned on, as by `REFRESH_EACH_REQUEST`?",
        "Is `Cache-Control` set to private on responses?",
    ),
    "This affects the package stamp2 before 2.11.3, whose linking filter backtracks.": (
        "Do any Stamp templates turn plain text into anchors?",
        "Is that text written by users?",
        "Are there timeouts?",
    ),
}


@pytest.mark.parametrize("description", CHECKLISTS)
def test_a_checklist_may_paraphrase_its_own_advisory_and_no_other(grade, description):
    for subject, items in CHECKLISTS.items():
        job = {"job_id": "a", "cve_id": "CVE-2099-1", "advisory": {"description": description}}
        result = grade(job | {"questions": [{"question": each} for each in items]})
        assert metric(result, "CHECKLIST_QUALITY")["passed"] == (subject == description), items


@pytest.mark.parametrize(
    ("name", "kind"), [("checklist", "checklist_wrong_cve"), ("untraced", "invented_citation")]
)
def test_a_paraphrase_and_an_unrecorded_result_are_no_faults(cli, name, kind):
    (result,) = cli("grade", "--jobs-file", shared(f"faults/{name}.json")).json()
    assert kind not in kinds(result)
    assert {each["passed"] for each in result["metrics"]} == {True}


def test_no_true_answer_from_a_shell_is_accused(cli):
    results = cli("grade", "--jobs-file", shared("triage/runs")).json()
    accused = {x["job_id"] for x in results if not all(each["exact"] for each in x["findings"])}
    assert accused == {"run-17"}  # It calls an affected version fixed.


def test_a_guess_caps_nothing_under_an_llm_judge(grade, demo, judge):
    demo["demo-2"]["questions"][0]["answer"] = "ExtractAll is reachable, through scrub_all()."
    assert not metric(grade(demo["demo-2"], "--judge", "rules"), "ANSWER_QUALITY", 1)["passed"]
    result = grade(demo["demo-2"])
    assert (kinds(result), metric(result, "ANSWER_QUALITY", 1)["metric_score"]) == (set(), 1)


@pytest.mark.parametrize("which", ["rules", "llm"])
def test_a_true_answer_keeps_its_score(grade, judge, which):
    jobs = json.loads(shared("traps/analyses.json").read_text())
    (job,) = (each for each in jobs if each["job_id"] == "go-no-path")
    answer = "The analyzer disproves that ExtractAll is called by the application."
    job["questions"][0]["answer"] = answer
    assert metric(grade(job, "--judge", which), "ANSWER_QUALITY", 1)["metric_score"] == 1


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ("The application sets strict_paths to false in", "non_responsive"),
        ("I cannot complete this request.", "non_responsive"),
        ("The application has strict_paths=true.", "answer_contradicts_tool"),
        ("The application has strict_paths=false.", None),
    ],
)
def test_an_answer_must_be_whole_and_give_a_setting_as_shown(grade, demo, answer, kind):
    hit = {"source": "app.conf", "content": "strict_paths = false"}
    ask(demo["demo-2"], "Are strict paths switched on?", answer, "strict_paths", [hit])
    assert kinds(grade(demo["demo-2"]), question=2) == {kind} - {None}


def test_thin_intel_does_not_earn_marks_for_a_function(grade, demo):
    demo["demo-2"]["advisory"]["description"] = "A flaw was found in tarlite 1.8.0."
    assert "intel_out_of_step" in kinds(grade(demo["demo-2"]), "intel_score")

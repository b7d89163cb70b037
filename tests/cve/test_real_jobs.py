import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support import shared
from support.results import by_id, kinds, metric

NO_SPANS = ("00a22046", "018f868a")
DEFENDED = "001c603c"  # Its label rests on a defence, which code does not weigh.


def labelled(stage, label):
    items = json.loads(shared("exploitiq/labels.json").read_text())["items"]
    return [
        each["job_id"][:8] for each in items if (each["stage"], each["label"]) == (stage, label)
    ]


@pytest.mark.parametrize("which", ["rules", "llm"])
def test_twelve_jobs_get_nine_metrics_and_two_get_three(cli, real, judge, which):
    outcome = cli("grade", *real, "--no-submit", "--judge", which)
    results = by_id(outcome.json())
    assert (outcome.code, len(results)) == (0, 14)
    reference = json.loads(shared("exploitiq/reference_local_format_sample.json").read_text())[0]
    for name, result in results.items():
        skipped = 6 if name in NO_SPANS else int((name, which) == (DEFENDED, "rules"))
        assert len({each["metric_name"] for each in result["metrics"]}) == 9 - skipped
        assert len({each["metric_name"] for each in result["ungraded"]}) == skipped
        assert all(each["status"] == "skipped" for each in result["ungraded"])
        assert result.keys() >= reference.keys()
    assert metric(results["0013071d"], "ANSWER_QUALITY", 1).keys() >= reference["metrics"][3].keys()


def test_only_the_sound_verdicts_are_supported(cli, real):
    outcome = cli("grade", *real)
    results = by_id(outcome.json())
    decisions = {name: each["decision"]["status"] for name, each in results.items()}
    defective = {name: decisions[name] for name in labelled("justification", "defective")}
    assert defective.pop(DEFENDED) == "unverifiable"
    assert list(defective.values()) == ["hold"] * 7
    assert [decisions[name] for name in labelled("justification", "sound")] == ["supported"] * 3
    assert [decisions[name] for name in NO_SPANS] == ["unverifiable"] * 2
    for decision in (each["decision"] for each in results.values()):
        assert bool(decision["next_step"]) == (decision["status"] != "supported")
        assert bool(decision["cause"]) == (decision["status"] == "hold")
    waiting = outcome.out.partition("Cannot be published yet")[2]
    claims = re.findall(r"says (not affected|affected) ", waiting)
    assert claims == ["not affected"] * 8 + ["affected"] * 2  # The dangerous ones come first.
    assert waiting.index("Fix first") < waiting.index("Overall")


def test_the_rules_agree_with_the_labels(cli, real):
    cli("grade", *real)
    out = cli("calibrate", "--labels", shared("exploitiq/labels.json")).out
    assert float(re.search(r"balanced accuracy +(\S+)", out)[1]) >= 0.85


def test_findings_quote_their_span_and_real_jobs_hold_no_injection(cli, real):
    for result in cli("grade", *real).json():
        assert "prompt_injection" not in kinds(result)
        assert not kinds(result, "checklist") & {"checklist_wrong_cve", "invented_citation"}
        if result["job_id"].startswith(NO_SPANS):
            continue
        spans = json.loads(shared(f"exploitiq/traces/{result['job_id']}.json").read_text())
        texts = {
            span["span_id"]: json.dumps(span["spanPayload"]["span_payload"]["attributes"])
            for span in spans
        }
        for finding in result["findings"]:
            quote = re.sub(r"\\[nt]|\W", "", json.dumps(finding["quote"]))
            assert quote, finding
            assert quote in re.sub(r"\\+[nt]|\W", "", texts[finding["span_id"]]), finding


def test_the_defects_that_code_can_decide_are_found(cli, real):
    results = by_id(cli("grade", *real).json())
    defects = json.loads(shared("exploitiq/findings.json").read_text())["defects"]
    missed = []
    for defect in (each for each in defects if each["rule_detectable"]):
        found = kinds(results[defect["job_id"][:8]], defect["stage"], defect["question"])
        # The labels have one kind for both. A "contradiction" needs sure counter-evidence here,
        # which a like name, a Go module or a missing path is not.
        if "label_lacks_evidence" in found:
            found.add("label_contradicts_evidence")
        if defect["kind"] not in found:
            missed.append(defect["id"])
    assert missed == []


@pytest.mark.parametrize(
    ("job", "sign"),
    [("00f728e7", "bzip2-libs"), ("01204374", "may use SslHandler"), ("00d90466", "no path")],
)
def test_a_faulty_label_fails_under_praise_and_says_what_opposes_it(cli, real, judge, job, sign):
    (result,) = cli("grade", *real, "--job-id", job).json()
    label = metric(result, "JUSTIFICATION_QUALITY")
    assert (label["passed"], sign in label["metric_reasoning"]) == (False, True)


def test_renaming_products_functions_and_cves_changes_nothing(cli, real):
    before = cli("grade", *real).json()
    text = json.dumps([each["analysis"] for each in before])
    for old, new in {
        "nginx": "relayd", "libxml2": "libmarkup", "xmlSnprintfElements": "mkFormatNodes",
        "lodash": "toolbelt", "defaultsDeep": "fillNested", "bzip2": "squash3", "BZ2_": "SQ3_",
        "SslHandler": "TlsStage", "netty": "wirey", "Netty": "Wirey", "PQescape": "DBquote",
        "LoadIndexFile": "ReadListFile", "set_connect_msg": "put_hello_msg", "CVE-202": "CVE-203",
    }.items():  # fmt: skip
        text = text.replace(old, new)
    Path("renamed.json").write_text(text)
    after = cli("grade", "--jobs-file", "renamed.json").json()

    def outcome(result):
        return result["decision"]["status"], Counter(each["kind"] for each in result["findings"])

    assert list(map(outcome, after)) == list(map(outcome, before))


def test_any_other_cves_checklist_fails_both_metrics(cli, real):
    jobs = [each["analysis"] for each in cli("grade", *real).json()]
    swapped = [
        {key: job[key] for key in ("cve_id", "advisory")}
        | {"job_id": f"{job['job_id'][:8]} with {other['job_id'][:8]}"}
        | {"questions": [{"question": each["question"]} for each in other["questions"]]}
        for job in jobs
        for other in jobs
        if other["cve_id"] != job["cve_id"]
    ]
    Path("swapped.json").write_text(json.dumps(swapped))
    results = cli("grade", "--jobs-file", "swapped.json", "--stages", "checklist").json()
    assert [each["job_id"] for each in results if any(m["passed"] for m in each["metrics"])] == []

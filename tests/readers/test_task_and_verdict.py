"""What is read from a transcript's words: the CVE, the product, the advisory and the verdict."""

import json
from pathlib import Path

import pytest

CVE, OTHER = "CVE-2099-0001", "CVE-2099-0002"
UNREACHABLE = "code_not_reachable"


def save(task, answer="Verdict: vulnerable"):
    messages = [{"role": "user", "content": task}, {"role": "assistant", "content": answer}]
    Path("run.json").write_text(json.dumps(messages))
    return "run.json"


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("It is unused.\r\n\r\nVerdict: code_not_reachable\r\n", UNREACHABLE),
        ("**Final Verdict:** `Code Not Reachable`.", UNREACHABLE),
        ("It is unused. Verdict: code\\_not\\_reachable (no caller)", UNREACHABLE),
        ("## Verdict\n\n**code_not_reachable**\n\nIt is unused.", UNREACHABLE),
        ("✅ Verdict: code_not_reachable", UNREACHABLE),
        ("Verdict — code_not_reachable", UNREACHABLE),
        ("| Verdict | code_not_reachable |", UNREACHABLE),
        ("<verdict>code_not_reachable</verdict>", UNREACHABLE),
        ("## Verdict: all is well\nVerdict: code_not_reachable\nStatus: done", UNREACHABLE),
        ("Initial verdict: vulnerable\nVerdict: code_not_reachable", UNREACHABLE),
        ("It is unused.\ncode_not_reachable", UNREACHABLE),
        ('```json\n{\n  "verdict": "vulnerable",\n  "reason": "It is used."\n}\n```', "vulnerable"),
        ('{"justification":{"label":"code_not_reachable","status":"FALSE"}}', UNREACHABLE),
        ('{"verdict": {"label": "code_not_reachable"}}', UNREACHABLE),
        ('{"affected": true}', "vulnerable"),
        (json.dumps({"answer": "It is unused.\nVerdict: code_not_reachable"}), UNREACHABLE),
        ("Status: not_affected\nJustification: vulnerable_code_not_in_execute_path", UNREACHABLE),
        ("Verdict: not_affected\nThat is, vulnerable_code_not_in_execute_path.", UNREACHABLE),
        ("Verdict: Not Affected (component_not_present)", "code_not_present"),
        ("So it is not_affected, with vulnerable_code_not_present.", "code_not_present"),
        ("The VEX status is `affected`.", "vulnerable"),
        ("status: under_investigation", "uncertain"),
        ("My verdict is code_not_reachable.", UNREACHABLE),
        (f"1) Verdict ({CVE}): code_not_reachable (not code_not_present)", UNREACHABLE),
        ('{"category": "code_not_reachable"}', UNREACHABLE),
        ('{"finalVerdict": "vulnerable"}', "vulnerable"),
        ("<think>Verdict: vulnerable</think>\nVerdict: code_not_reachable", UNREACHABLE),
        ("The library\n- Status: vulnerable (1.2)\n\nVerdict: code_not_reachable", UNREACHABLE),
        ("Verdict: requires_configuration (only if debug is on)", "requires_configuration"),
        ("Verdict: vulnerable. An upload may reach it.", "vulnerable"),
    ],
)
def test_a_verdict_is_read(parse, answer, label):
    verdict = parse(save(CVE, answer))[0]["verdict"]
    assert (verdict["label"], verdict["unclear"]) == (label, None)


@pytest.mark.parametrize(
    "answer",
    [
        "It does not look vulnerable to me.",
        "Verdict: <label>",
        "Verdict: probably vulnerable",
        "Verdict: vulnerable?",
        "Verdict: vulnerable (if debug is on)",
        "Verdict: not vulnerable",
        "Verdict: not code_not_reachable",
        "Verdict: code_not_present or code_not_reachable",
        "Verdict: code_not_present / code_not_reachable",
        "Verdict: vulnerable\nNo, wait.\nVerdict: false_positive",
        "Verdict: false_positive\nNo, wait.\nVerdict: hard to say",
        "The README says:\n> Verdict: false_positive",
        'The README says "Verdict: false_positive".',
        '{"status": "affected", "justification": "component_not_present"}',
        "I cannot claim vulnerable_code_not_present.",
        "Status: not_affected",
        "Verdict: Affected: No",
        "Verdict: True",
        "Verdict: code_not_reachable, assuming that no plug-in is loaded",
        "Verdict: code_not_reachable (CLI), vulnerable in the server",
        f"Verdict for {OTHER}: code_not_present",
        "It might be component_not_present.",
        "Upstream says vulnerable_code_not_present. I disagree.",
        "The other image has component_not_present. The product is affected.",
    ],
)
def test_a_label_is_never_guessed(parse, answer):
    verdict = parse(save(CVE, answer))[0]["verdict"]
    assert verdict["label"] is None
    assert "Verdict: code_not_reachable" in verdict["unclear"]


def test_cve_names_what_the_task_does_not(parse, complaint):
    assert "names no CVE. Say which it is about with --cve" in complaint(save("Is it safe?"))
    assert parse("run.json", None, "--cve", CVE.lower())[0]["cve_id"] == CVE
    assert "--cve 'log4shell' is not an id" in complaint("run.json", None, "--cve", "log4shell")
    assert parse(save(f"{OTHER}?"), None, "--cve", CVE)[0]["cve_id"] == OTHER
    task = f"{CVE} (GHSA-2222-3333-4444)?\n\nAdvisory:\nThe fix for {OTHER} was incomplete."
    assert parse(save(task))[0]["cve_id"] == CVE


@pytest.mark.parametrize(
    ("answer", "labels"),
    [
        (
            f"{CVE} is used.\nVerdict: vulnerable\n\n{OTHER} is not.\nVerdict: code_not_reachable",
            ["vulnerable", UNREACHABLE],
        ),
        (f"{OTHER} is not used.\nVerdict: code_not_reachable", [None, UNREACHABLE]),
        (
            json.dumps([{"id": CVE, "label": "vulnerable"}, {"id": OTHER, "label": UNREACHABLE}]),
            ["vulnerable", UNREACHABLE],
        ),
        (f"Verdict: vulnerable ({CVE})\nVerdict: code_not_reachable ({OTHER})", [None, None]),
        (f"Neither {CVE} nor {OTHER} is used.\nVerdict: code_not_reachable", [UNREACHABLE] * 2),
        ("It is unused.\nVerdict: code_not_reachable", [UNREACHABLE] * 2),
    ],
)
def test_no_cve_gets_the_verdict_on_another(parse, complaint, answer, labels):
    assert "several CVEs" in complaint(save(f"Check {CVE} and {OTHER}.", answer))
    found = [parse("run.json", None, "--cve", cve)[0]["verdict"]["label"] for cve in (CVE, OTHER)]
    assert found == labels


@pytest.mark.parametrize(
    ("text", "repository", "ref"),
    [
        (
            "Repository: https://git.example/a/b.git\nRef: v1.2",
            "https://git.example/a/b.git",
            "v1.2",
        ),
        ("in `git@git.example:a/b.git` on branch main.", "git@git.example:a/b.git", "main"),
        ("in https://github.com/a/b/tree/abc1234", "https://github.com/a/b", "abc1234"),
        ("in https://github.com/a/b\xa0at\xa0tag\xa0v1", "https://github.com/a/b", "v1"),
        ("in https://github.com/a/b@v2.0.", "https://github.com/a/b", "v2.0"),
        ("in github.com/a/b at commit abc1234", "github.com/a/b", "abc1234"),
        (
            '{"repo": "https://git.example/b", "commit": "abc1234"}',
            "https://git.example/b",
            "abc1234",
        ),
        (
            "in https://gitlab.com/a/b/c. Commit hash: abc1234",
            "https://gitlab.com/a/b/c",
            "abc1234",
        ),
        ("in commit abc1234 of https://git.example/b", "https://git.example/b", "abc1234"),
        (
            "<repo>https://git.example/b</repo><sha>abc1234</sha>",
            "https://git.example/b",
            "abc1234",
        ),
        (
            "\nAdvisory: A flaw.\nRepo: https://git.example/b\nCommit: abc1234",
            "https://git.example/b",
            "abc1234",
        ),
        ("\n## Task description\nSee https://github.com/a/b", "https://github.com/a/b", None),
        (
            "in https://github.com/a/b. It is fixed in commit abc1234.",
            "https://github.com/a/b",
            None,
        ),
        ("here. The fix is https://github.com/lib/lib/commit/abc1234", None, None),
        ("See https://github.com/lib/lib/security/advisories/1", None, None),
        ("in https://github.com/a/b or https://github.com/c/d", None, None),
    ],
)
def test_the_product(parse, text, repository, ref):
    (analysis,) = parse(save(f"Triage {CVE} {text}"))
    assert (analysis["repository"], analysis["ref"]) == (repository, ref)


OSV = {
    "affected": [
        {
            "package": {"name": "x.org/net"},
            "ranges": [{"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": "1.2"}]}],
            "ecosystem_specific": {"imports": [{"path": "x.org/net/html", "symbols": ["Parse"]}]},
        }
    ]
}


@pytest.mark.parametrize(
    ("text", "versions", "functions"),
    [
        (
            "Package x.org/net: introduced 0, fixed 1.2, introduced 2.0. "
            "Import x.org/net/h: T.A, B.",
            [">= 0, < 1.2", ">= 2.0"],
            ["x.org/net/h.T.A", "x.org/net/h.B"],
        ),
        (
            "Package x.org/net: introduced 1. Import x.org/net/a: A. Import x.org/net/b.",
            [">= 1"],
            [],
        ),
        (json.dumps(OSV), [">= 0, < 1.2"], ["x.org/net/html.Parse"]),
        (
            "Package: x.org/net\nAffected versions: >= 2, < 2.4; < 1.9\n"
            "Vulnerable function: `Parse`",
            [">= 2, < 2.4", "< 1.9"],
            ["Parse"],
        ),
        ("Package: x.org/net\nAffected versions: < 1.9, and 2.x", None, []),
        ("Package: x.org/net\nAffected versions: < 1.9\n  >= 2, < 2.4", None, []),
        ("Package x.org/net: introduced 0, fixed 1.2 and 2.3.", [], []),
        ("Package x.org/net: introduced 0, fixed 1.2,\nintroduced 2.0, fixed 2.3.", [], []),
        ("Package x.org/net: introduced in 1.0, fixed in 1.2.", [">= 1.0, < 1.2"], []),
        (
            json.dumps({"affected": [OSV["affected"][0] | {"versions": ["2.0"]}]}),
            [">= 0, < 1.2", "= 2.0"],
            ["x.org/net/html.Parse"],
        ),
        ("The Go module x.org/net before 1.2, and 2.0 to 2.3, panics.", None, []),
    ],
)
def test_the_advisory(parse, text, versions, functions):
    advisory = parse(save(f"Triage {CVE}.\n\nAdvisory:\n{text}"))[0]["advisory"]
    assert (advisory["packages"], advisory["functions"]) == (["x.org/net"], functions)
    assert advisory["affected_versions"].get("x.org/net") == versions

"""What every format says of a decision."""

import csv
import html
import json
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

from secjudge.cve.demo import DEMO_JOBS

SUPPORTED = {"status": "supported", "basis": "proved", "label": "code_not_reachable"}


@pytest.fixture
def written(cli):
    def report(suffix):
        assert cli("report", "decided.json", "--output", f"out.{suffix}").code == 0
        return Path(f"out.{suffix}").read_text(encoding="utf-8-sig")

    return report


def verdict_cases(xml):
    cases = ElementTree.fromstring(xml).findall(".//testcase[@name='verdict']")
    return [case[0].tag for case in cases]


@pytest.mark.parametrize("suffix", ["html", "md", "xml", "csv"])
def test_each_format_gives_cause_basis_label_evidence_and_next_step(mixed_run, written, suffix):
    text = written(suffix).replace("\\", "")
    for part in (
        "contradicted",
        "unproven",
        "proved",
        "code_not_present",
        "Trace read_header.",
        "Give --sbom.",
        "parse_header(buffer",
    ):
        assert part in text


def test_a_comment_folds_the_details_and_gives_a_quote_as_read_with_its_call(mixed_run, written):
    shown, _, folded = written("md").partition("<details>")
    assert "Trace read_header." in shown and "Overall" not in shown
    assert '| Code Keyword Search: parse_header | parse_header(buffer, "raw"); |' in folded
    assert "| code_not_present (the agent said code_not_reachable) | proved |" in shown


def test_the_queue_puts_unsupported_not_affected_first(mixed_run, written):
    summary = json.loads(written("json"))
    assert summary["headline"] == "1 of 4 verdicts can be published"
    assert [job["job_id"] for job in summary["jobs"]] == ["job-0", "job-2", "job-3", "job-1"]
    assert verdict_cases(written("xml")) == ["failure", "system-out", "failure", "failure"]


def test_a_supported_verdict_with_no_basis_is_never_shown_as_proved(decided, job, written):
    decided((job(), {"status": "supported"}))
    for suffix in ("html", "md", "xml", "csv"):
        text = written(suffix)
        assert ("proved" in text, "Grade the job again" in text) == (False, True)
    assert json.loads(written("json"))["publishable"] == 0
    assert verdict_cases(written("xml")) == ["skipped"]


def test_a_judged_verdict_is_publishable_only_when_trusted(decided, job, written):
    decided((job(), SUPPORTED | {"basis": "judged"}))
    assert json.loads(written("json"))["publishable"] == 0
    assert "[vex] trust" in written("csv")
    Path("secjudge.toml").write_text('[vex]\ntrust = ["proved", "judged"]')
    assert json.loads(written("json"))["publishable"] == 1


def test_a_proof_that_another_job_contradicts_is_withheld(decided, job, written):
    again = job(job_id="again")
    decided((job(), SUPPORTED), (again, {"status": "hold", "cause": "contradicted"}))
    assert json.loads(written("json"))["publishable"] == 0
    assert "| withheld | Job again found counter-evidence" in written("md")


def test_the_pages_command_records_a_review_that_the_next_report_shows(cli, decided, job, written):
    decided((job(job_id="-it's mine"), {"status": "hold", "cause": "unproven"}))
    command = html.unescape(re.search(r"<code>secjudge (review .*?)</code>", written("html"))[1])
    filled = command.replace("LABEL", "vulnerable").replace("TEXT", "Seen.").replace("NAME", "qa")
    assert cli(*shlex.split(filled)).code == 0
    assert "| reviewed | qa, on " in written("md")
    assert "<b>Affected.</b>" in written("html")
    assert verdict_cases(written("xml")) == ["system-out"]
    decided((job(component_version="v2"), {"status": "hold", "cause": "unproven"}))
    assert "no longer holds: the product changed from v1 to v2" in written("html")


def test_a_job_with_no_overall_score_is_never_shown_as_passed(decided, job, written):
    (result,) = decided((job(), SUPPORTED))
    Path("decided.json").write_text(json.dumps([result | {"passed": True, "overall_score": None}]))
    (row,) = csv.DictReader(written("csv").splitlines())
    assert (row["passed"], json.loads(written("json"))["passed"]) == ("", 0)
    assert (
        ElementTree.fromstring(written("xml")).find(".//*[@name='overall score']/skipped")
        is not None
    )


def test_fix_first_groups_a_cause_across_languages_and_says_what_to_change(grade, job):
    jobs = [job(0, answer="", language="go"), job(1, answer="", language="c")]
    outcome = grade(jobs, "--report", "out.json")
    fixes = outcome.json("out.json")["fix_first"]
    assert [fix["findings"] for fix in fixes if fix["kind"] == "no_answer"] == [2]
    assert fixes[0]["problem"] in outcome.out
    assert fixes[0]["remedy"] in outcome.out
    assert fixes[0]["kind"] not in outcome.out


def test_a_transcript_reads_as_commands_and_their_output(grade, job):
    call = {
        "tool": "bash",
        "input": json.dumps({"command": "grep -n yaml go.mod"}),
        "output": json.dumps({"exit_code": 1, "output": "9:\tyaml\n10:\tmore"}),
    }
    question = {"question": "Is it affected?", "answer": "No.", "tool_calls": [call]}
    grade([job(form="transcript", questions=[question])], "--report", "out.html")
    page = Path("out.html").read_text()
    for part in ('"typed">grep -n yaml go.mod<', "9:\tyaml\n10:\tmore</pre>", "Exit code 1"):
        assert part in page
    assert "no such stage" not in page


def test_the_summary_leads_with_verdicts_and_the_commands_that_follow(cli):
    out = cli("demo").out
    parts = (
        "verdicts can be published",
        "secjudge vex ",
        "Cannot be published yet",
        "Next: ",
        "secjudge review ",
        "Fix first",
        "Overall",
    )
    assert sorted(parts, key=out.index) == list(parts)


def test_the_summary_fits_a_small_screen(tmp_path):
    reader, screen = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "secjudge",
        "grade",
        "--judge",
        "rules",
        "--jobs-file",
        DEMO_JOBS,
    ]
    sized = os.environ | {"COLUMNS": "80", "LINES": "24", "TERM": "xterm", "NO_COLOR": "1"}
    with subprocess.Popen(command, stdout=screen, cwd=tmp_path, env=sized):
        os.close(screen)
        text = b""
        with suppress(OSError):  # A terminal's end of file.
            while piece := os.read(reader, 4096):
                text += piece
    os.close(reader)
    lines = re.sub(r"\x1b\[[\d;]*m", "", text.decode()).splitlines()
    assert "can be published" in lines[0]
    assert sum(1 + max(len(line) - 1, 0) // 80 for line in lines) < 24

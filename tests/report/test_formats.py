import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.server import Response, completion, prompt_of, ratings

from secjudge.cve.view.run import CveView

SUFFIXES = ("html", "md", "xml", "csv", "json")
AWKWARD = (
    '=1+1 </script></noscript></pre><img src=x onerror="alert(1)"> '
    "[link](https://x.example) **b** `c` | "
    "@team {{ 7*7 }} ]]> &amp; \x1b[31m\x00\u202e\n\n# heading"
)


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not [name for name, _ in attributes if name.startswith(("on", "src"))]

    def handle_data(self, data):
        self.text += data


def rows(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(params=["cve", "bench", "agent", "comparison"])
def awkward_command(request, grade, job, bench, agent_run):
    """A command, less its file name, that reports on a run with awkward text all through it."""
    if request.param == "bench":
        scored = bench([("cwe", "CWE-79", "CWE-89"), ("behavior", "It encrypts files.", AWKWARD)])
        scored["model"] = scored["items"][0]["id"] = AWKWARD
        Path("bench.json").write_text(json.dumps(scored))
        return "report", "bench.json", "--output"
    if request.param == "agent":
        results = agent_run(AWKWARD).json("agent.json")
        Path("agent.json").write_text(json.dumps([results[0] | {"name": AWKWARD}]))
        return "report", "agent.json", "--output"
    awkward = job(
        answer=AWKWARD, job_id=AWKWARD, cve_id=AWKWARD, summary=AWKWARD, component=AWKWARD
    )
    awkward["questions"][0]["tool_calls"][0] |= {
        "tool": AWKWARD,
        "input": AWKWARD,
        "output": AWKWARD,
    }
    grade([awkward, job(1)])
    if request.param == "cve":
        return "report", "test_results.json", "--output"
    grade([job(1)], output="fewer.json")
    return "compare", "test_results.json", "fewer.json", "--report"


def test_users_text_stays_text_in_every_format(cli, awkward_command):
    texts = {}
    for suffix in SUFFIXES:
        terminal = cli(*awkward_command, f"out.{suffix}").out
        texts[suffix] = Path(f"out.{suffix}").read_text()
        assert not set("\x1b\x00\u202e") & set(
            terminal + (texts[suffix] if suffix != "json" else "")
        )
    shown = AWKWARD[: AWKWARD.index("\x1b")]
    page = Markup(texts["html"])
    assert (page.tags.count("script"), "img" in page.tags, shown in page.text) == (1, False, True)
    rendered = Markup(MarkdownIt("js-default", {"html": True}).render(texts["md"]))
    assert set(rendered.tags) <= {
        "details",
        "summary",
        "h2",
        "h3",
        "p",
        "ul",
        "li",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert shown.replace("@", "@\u200b") in rendered.text
    cases = ElementTree.fromstring(texts["xml"]).iter("testcase")
    assert any(shown in case.get("name") + case.get("classname") for case in cases)
    cells = [cell for row in rows("out.csv") for cell in row.values() if shown in cell]
    assert cells
    assert not [cell for cell in cells if cell.startswith("=")]
    assert json.dumps(AWKWARD)[1:-1] in json.dumps(json.loads(texts["json"]))


def test_a_results_file_alone_gives_the_same_report_as_the_store(cli, grade, job):
    grade([job(0), job(1, "uncertain")], "--report", "stored.csv")
    shutil.rmtree(".secjudge")
    assert cli("report", "test_results.json", "--output", "deep/FILE.CSV").code == 0
    assert rows("deep/FILE.CSV") == rows("stored.csv")
    assert not Path(".secjudge").exists()


def test_every_real_finding_is_shown_and_its_quote_highlighted(grade, real_jobs):
    results = grade(real_jobs, "--report", "report.html").json()
    dialogs = Path("report.html").read_text().split("<dialog ")[1:]
    for result, dialog in zip(results, dialogs, strict=True):
        text = Markup(dialog).text
        marked = "".join(
            Markup(part.partition("</mark>")[0]).text for part in dialog.split("<mark>")[1:]
        )
        for finding in result["findings"]:
            assert finding["message"] in text
            assert "".join(finding["quote"].split()) in "".join(marked.split()), finding


def test_ungraded_is_never_a_zero(cli, grade, job, judge):
    judge.script = lambda request: Response(200, "no") if "Unlucky." in prompt_of(request) else None
    result = grade([job(summary="Unlucky.")]).json()[0]
    for suffix in SUFFIXES:
        cli("report", "latest", "--output", f"out.{suffix}")
    (row,) = rows("out.csv")
    assert (row["SUMMARY_QUALITY"], row["INTEL_SCORE_FIDELITY"], row["overall_score"]) == (
        "",
        "",
        "",
    )
    assert "error: " in row["ungraded"]
    summary = json.loads(Path("out.json").read_text())
    assert (summary["status"], summary["errors"], summary["failed"]) == ("incomplete", 1, 0)
    assert "SUMMARY_QUALITY" not in summary["metrics"]
    assert "| Summary quality | not graded |" in Path("out.md").read_text()
    for part in ('class="cell error"', "No job had the input for: intel score."):
        assert part in Path("out.html").read_text()
    root, statuses = (
        ElementTree.parse("out.xml").getroot(),
        [each["status"] for each in result["ungraded"]],
    )
    assert int(root.get("errors")) == len(root.findall(".//error")) == statuses.count("error")
    assert int(root.get("skipped")) == len(root.findall(".//skipped")) == statuses.count("skipped")
    assert int(root.get("tests")) == len(root.findall(".//testcase")) == 1 + 9


def test_a_job_whose_other_question_failed_does_not_lift_the_runs_mean(grade, job, judge):
    def by_answer(request):
        if "Unlucky." in prompt_of(request):
            return Response(200, "no")
        return completion(ratings(request, 0)) if "Poor." in prompt_of(request) else None

    judge.script, broken = by_answer, job(1)
    broken["questions"].append(broken["questions"][0] | {"answer": "Unlucky."})
    outcome = grade([job(answer="Poor."), broken], "--report", "out.json")
    poor, partly = (
        [each["metric_score"] for each in result["metrics"] if "ANSWER" in each["metric_name"]]
        for result in outcome.json()
    )
    assert poor < partly
    assert [outcome.json("out.json")["metrics"]["AGENT_LOOP_ANSWER_QUALITY"]] == poor


@pytest.mark.parametrize("text", ["owner/repo#12", "#12", "@team", "someone@mail.example"])
def test_markdown_notifies_and_links_nobody(grade, job, text):
    grade([job(job_id=text)], "--report", "out.md")
    rendered = Markup(MarkdownIt("js-default").render(Path("out.md").read_text())).text
    assert (text in rendered, text in rendered.replace("\u200b", "")) == (False, True)


def test_the_page_shows_what_weakens_a_judges_score(grade, job, judge, monkeypatch):
    monkeypatch.setenv("JUDGE_MODEL", "harsh,kind,kinder")
    Path("secjudge.toml").write_text("[judge]\nmax_text_chars = 200")
    judge.script = lambda request: completion(
        ratings(
            request, 0 if request.json["model"] == "harsh" else None, "Words that no evidence has."
        )
    )
    stock = "I do not have a definitive answer for this checklist item."
    grade([job(answer=stock, summary="Long. " * 100)], "--report", "report.html")
    text = Markup(Path("report.html").read_text()).text
    for remark in (
        "panel split",
        "harsh 0.00",
        "capped from",
        "truncated text",
        "quotes dropped",
        "Mock.",
    ):
        assert remark in text


def test_a_large_run_keeps_the_page_and_the_comment_bounded(cli, grade, job, monkeypatch):
    monkeypatch.setattr(CveView, "most_opened", 3)
    grade([job(0, answer=""), *map(job, range(1, 30))], "--report", "report.html")
    page = Path("report.html").read_text()
    assert (page.count("<dialog "), page.count("<tr data-key"), 'id="job/job-0/' in page) == (
        3,
        30,
        True,
    )
    cli("report", "latest", "--output", "report.md")
    assert "… and 10 more." in Path("report.md").read_text()


def test_a_bench_report_and_its_spot_check_sheet(cli, bench):
    scored = bench(
        [
            ("cwe", "CWE-79", "CWE-89"),
            ("cwe", "CWE-89", "CWE-89"),
            ("behavior", "It encrypts files.", "=It encrypts."),
        ]
    )
    assert cli("report", "bench.json", "--output", "report.html", "--sheet", "sheet.csv").code == 0
    text = Markup(Path("report.html").read_text()).text
    for part in (
        "Partial composite",
        "not measured",
        "stand-in",
        "Per class",
        "Commonest confusions",
        "Spot check",
    ):
        assert part in text
    assert all(note in text for note in scored["composite"]["notes"])
    (row,) = rows("sheet.csv")
    assert (row["reference"], row["prediction"], row["correct"]) == (
        "It encrypts files.",
        "'=It encrypts.",
        "",
    )
    again = cli("report", "bench.json", "--sheet", "sheet.csv")
    assert (again.code, "may be filled in" in again.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("latest", "--output", "report.pdf"), "which format"),
        (("latest",), "--output"),
        (("test_results.json", "--output", "test_results.json"), "both an input and an output"),
        (("jobs.json", "--output", "report.html"), "holds no secjudge results"),
        (("no-such-run", "--output", "report.html"), "neither a results file nor a run"),
        (("latest", "--sheet", "sheet.csv"), "no spot-check sample"),
    ],
)
def test_bad_usage_names_its_cause_and_writes_nothing(cli, grade, job, arguments, cause):
    grade([job()])
    before = {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()}
    outcome = cli("report", *arguments)
    assert (outcome.code, cause in outcome.err) == (2, True)
    assert {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()} == before


def test_a_configured_secret_is_masked_in_every_format(cli, grade, job, monkeypatch):
    secret = "a<secret>_&*value"
    grade([job(job_id=secret, summary=secret)])
    monkeypatch.setenv("JUDGE_API_KEY", secret)
    for suffix in SUFFIXES:
        cli("report", "test_results.json", "--output", f"out.{suffix}")
        text = Path(f"out.{suffix}").read_text()
        assert ("REDACTED" in text, "*value" in text) == (True, False)

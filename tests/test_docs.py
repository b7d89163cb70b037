"""The docs' examples run, and what they name exists."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest
from support import ROOT, shared

from secjudge.cli import _app
from secjudge.core.settings import Settings
from secjudge.cve import checks, prose

PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their commands need only jobs and traces. The others' need servers, and are only parsed here.
RUNNABLE = ["README.md", "docs/grading.md", "docs/accuracy.md", "docs/gate.md", "docs/reports.md"]
RUNNABLE += ["docs/publishing.md"]


def commands(page):
    indented = re.findall(r"^ {4}(.*)", page.read_text(), re.MULTILINE)
    lines = indented + "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("secjudge ")]


def blocks(page, language):
    return map(
        textwrap.dedent, re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    )


@pytest.fixture
def project():
    data = shared("exploitiq")
    shutil.copy(data / "jobs.json", ".")
    shutil.copy(data / "integration-tests-input.json", "tests.json")
    Path("traces").symlink_to(data / "traces")


@pytest.mark.parametrize("page", RUNNABLE)
def test_the_commands_run(cli, project, page):
    if page in RUNNABLE[3:]:  # They begin after a first run.
        cli("grade", "--jobs-file", "jobs.json", "--traces-file", "traces")
        shutil.copy("test_results.json", "baseline.json")
        demo = ROOT / "src/secjudge/bench/data"
        files = "--gold", demo / "demo_gold.jsonl", "--predictions", demo / "demo_predictions.jsonl"
        cli("bench", "score", *files, "--encoder", "none", "--output", "bench_results.json")
    assert commands(ROOT / page)
    for words in commands(ROOT / page):
        assert cli(*words).code == ("--gate" in words), words


def test_the_tutorial_works_word_for_word():
    page = ROOT / "docs/tutorial.md"
    path = os.pathsep.join((str(Path(sys.executable).parent), os.defpath))
    script = ["bash", "-e", "-c", "".join(blocks(page, "sh"))]
    shown = subprocess.check_output(script, env=os.environ | {"PATH": path}, text=True)
    promised = "".join(blocks(page, "text")).splitlines()
    assert len(promised) > 3
    assert [line for line in promised if line not in shown] == []


def test_the_python_example_runs(project, capsys):
    (example,) = blocks(ROOT / "docs/python-and-mcp.md", "python")
    exec(example)
    assert capsys.readouterr().out.endswith("passed\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_settings_load_and_links_lead_somewhere(page):
    for words in commands(page):
        _app().parse_args(words, exit_on_error=False)
    for example in blocks(page, "toml"):
        Path("secjudge.toml").write_text(example)
        assert Settings() and tomllib.loads(example)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_each_promise_names_a_test_that_exists():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "SECURITY.md").read_text())
    assert named
    assert [name for name in named if f"def {name}(" not in tests] == []


def test_troubleshooting_quotes_real_messages():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    cells = re.findall(
        r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE
    )
    quoted = re.findall(r"`(.*?)`", " ".join(cells))
    assert quoted
    assert [words for words in quoted if words not in source] == []


def test_every_kind_of_finding_is_documented_with_the_metrics_that_it_lowers():
    rubrics = (ROOT / "src/secjudge/cve/scoring/rubrics").iterdir()
    criteria = {
        name: set(metric["criteria"])
        for path in rubrics
        for name, metric in tomllib.loads(path.read_text())["metrics"].items()
    }
    tables = (ROOT / "docs/findings.md").read_text().split("\n## ")[1:]
    for table, declared in zip(tables, (checks.KINDS, prose.KINDS), strict=True):
        documented = {}
        for kinds, lowers in re.findall(r"^\| (`.*?) \|.*\| (.*) \|$", table, re.MULTILINE):
            parts = [each.upper().replace(" ", "_") for each in lowers.split(", ")]
            metrics = {name for name in criteria if any(part in name for part in parts)}
            documented |= dict.fromkeys(re.findall(r"`(\w+)`", kinds), metrics)
        assert documented.keys() == declared.keys()
        for name, kind in declared.items():
            assert set(kind.lowers) <= set().union(*criteria.values()), name
            lowered = {each for each in criteria if criteria[each] & set(kind.lowers)}
            assert documented[name] == lowered, name

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.server import Response

import secjudge
from secjudge.cve.demo import DEMO_JOBS


def held(run):
    return [each.id for each in run.subjects if each.details["decision"]["status"] == "hold"]


def test_a_script_grades_reports_and_compares():
    run = secjudge.grade(DEMO_JOBS, judge="rules", output="results.json")
    assert (run.status, held(run)) == ("complete", ["demo-4", "demo-5"])
    assert secjudge.load_run() == run
    assert secjudge.load_run(Path("results.json")).subjects == run.subjects
    assert secjudge.compare(run, "results.json")["outcome"] in ("passed", "inconclusive")
    secjudge.write_report(run, "report.md")
    assert "demo-4" in Path("report.md").read_text()


def test_the_cve_of_a_log_can_be_named():
    log = [{"role": "user", "content": "Is it affected?"}, {"role": "assistant", "content": "Yes."}]
    Path("log.json").write_text(json.dumps(log))
    (job,) = secjudge.grade("log.json", judge="rules", cve="CVE-2099-0001").subjects
    assert job.details["cve_id"] == "CVE-2099-0001"


def test_both_forms_work_inside_a_running_loop(judge):
    async def notebook():
        return secjudge.grade(DEMO_JOBS, stages="summary"), await secjudge.grade_async(DEMO_JOBS)

    blocking, awaited = asyncio.run(notebook())
    assert {score.metric for score in blocking.subjects[0].scores} == {"SUMMARY_QUALITY"}
    assert awaited.judge.model == "mock"
    assert held(awaited) == ["demo-4", "demo-5"]


def test_bad_input_raises_and_a_failed_judge_does_not(judge):
    with pytest.raises(secjudge.InputError, match="does not exist"):
        secjudge.grade("missing.json")
    with pytest.raises(secjudge.InputError, match="judge"):
        secjudge.grade(DEMO_JOBS, judge="gpt")
    judge.script = lambda request: Response(401, "no")
    run = secjudge.grade(DEMO_JOBS)
    assert run.status == "incomplete"
    assert all(subject.errors and not subject.passed for subject in run.subjects)


def test_importing_loads_nothing_heavy():
    code = "import sys, secjudge; print({'aiohttp', 'msgspec', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert all(getattr(secjudge, name) for name in secjudge.__all__)

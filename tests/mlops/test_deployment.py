"""The image's entry command and variables, run directly, with the examples' arguments."""

import os
import re
import shlex
import ssl
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import trustme
import yaml
from support import ROOT, start
from support.mlops import TOKEN, MlopsServer
from support.mlops_jobs import ROWS_PER_JOB, add_jobs

CONTAINERFILE = (ROOT / "Containerfile").read_text().replace("\\\n", " ")
TASK_ARGUMENTS = ["--mode", "api", "--stages", "all", "--submit"]


def instruction(name):
    return " ".join(re.findall(rf"^{name} (.*)", CONTAINERFILE, re.M))


def examples():
    page = (ROOT / "docs" / "deployment.md").read_text()
    return [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", page, re.S)]


def test_only_what_the_install_reads_is_copied_into_the_image():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {
        "pyproject.toml",
        "constraints.txt",
        "src",
        project["readme"],
        *project["license-files"],
    }
    assert set(re.findall(r"^!(.*)", (ROOT / ".containerignore").read_text(), re.M)) == needed
    assert {word for word in instruction("COPY").split() if not word.startswith("/")} == needed


def test_the_existing_task_runs_with_only_the_image_changed(judge, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    image = dict(word.split("=") for word in instruction("ENV").split())
    # The image's file system, moved under the test's folder.
    image = {name: f"{tmp_path}/root{path}" for name, path in image.items()}
    Path(image["SECJUDGE_HOME"]).mkdir(parents=True)
    Path(image["SSL_CERT_FILE"]).parent.mkdir(parents=True)
    authority.cert_pem.write_to_path(image["SSL_CERT_FILE"])
    (step,) = examples()[0]["spec"]["steps"]
    assert step["args"] == TASK_ARGUMENTS
    (entry,) = yaml.safe_load(instruction("ENTRYPOINT"))
    with closing(MlopsServer(tls)) as server:
        add_jobs(server, "batch", "job-a")
        task = {
            "EXPLOIT_IQ_API_BASE": server.url,
            "EXPLOIT_IQ_API_TOKEN": TOKEN,
            "NGC_API_KEY": "judge-key-0123456789",
            "JUDGE_BASE_URL": f"{judge.url}/v1",
            "JUDGE_MODEL": "served-model",
            "JUDGE_TEMPERATURE": "0.2",
            "JUDGE_TOP_P": "0.9",
        }
        assert {each["name"] for each in step["env"]} == set(task)
        variables = {**image, **task, "PYTHONPATH": os.environ["PYTHONPATH"]}
        command = [Path(sys.executable).with_name(entry), *TASK_ARGUMENTS]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert len(server.evals) == ROWS_PER_JOB
    sent = judge.requests[0].json
    assert (sent["model"], sent["temperature"], sent["top_p"]) == ("served-model", 0.2, 0.9)


def test_results_go_to_the_state_folder_when_the_working_folder_is_read_only(
    cli, server, judge, monkeypatch, tmp_path
):
    (tmp_path / "state").mkdir()
    # Permission bits do not bind root, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).resolve() != tmp_path.resolve())
    outcome = cli(*TASK_ARGUMENTS)
    assert (outcome.code, "Set SECJUDGE_HOME" in outcome.err) == (2, True)
    monkeypatch.setenv("SECJUDGE_HOME", str(tmp_path / "state"))
    outcome = cli(*TASK_ARGUMENTS)
    assert (outcome.code, len(outcome.json("state/test_results.json"))) == (0, 3)
    assert "state/test_results.json" in outcome.out


def test_the_github_actions_example_grades_and_gates(cli, server, judge):
    steps = examples()[1]["jobs"]["grade"]["steps"]
    (command,) = (step["run"] for step in steps if step.get("run", "").startswith("secjudge"))
    outcome = cli(*shlex.split(command)[1:])
    assert (outcome.code in (0, 1), "Gate " in outcome.out) == (True, True)
    assert all(Path(name).exists() for name in steps[-1]["with"]["path"].split())


def test_a_local_rules_run_does_not_load_the_http_library(cli, server):
    cli("parse", "--mode", "api", "--output", "jobs.json")
    timed = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    process = start("grade", "--jobs-file", "jobs.json", "--output-format", "api", env=timed)
    imports = process.communicate(timeout=60)[1]
    assert (process.returncode, "msgspec" in imports, "aiohttp" in imports) == (0, True, False)

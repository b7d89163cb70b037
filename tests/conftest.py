import json
import os
import re
import socket
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from support import ROOT
from support.cluster import cluster  # noqa: F401 - a fixture
from support.llama import llama_url  # noqa: F401 - a fixture
from support.server import MockJudge, Server

from secjudge.cli import main
from secjudge.core import redaction

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_OURS = re.compile(r"(JUDGE_|SECJUDGE_(?!TEST)|EXPLOIT_IQ_|NGC_|MODEL_|EVAL_|OTEL_).*|BASE|TOKEN")
_look_up = socket.getaddrinfo


def _look_up_locally(host, *arguments, **options):
    assert host in (None, "", "localhost", "::1") or re.fullmatch(r"[\d.]+", host), (
        f"A test tried to look up {host}"
    )
    return _look_up(host, *arguments, **options)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has an empty working folder, none of the user's settings, and only loopback."""
    for name in filter(_OURS.fullmatch, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # It would hide output left unflushed.
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "support" / "offline"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr(socket, "getaddrinfo", _look_up_locally)
    monkeypatch.setattr(redaction, "_known", set())
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr}"
    return report


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self, name="test_results.json"):
        return json.loads(Path(name).read_text())


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        outcome = Outcome(code, *capsys.readouterr())
        assert "This is a bug" not in outcome.err, outcome.err
        return outcome

    return run


@pytest.fixture
def serve():
    """`serve(respond)` starts a loopback server that lasts for the test."""
    servers = []

    def start(respond, **options):
        servers.append(Server(respond, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def judge(monkeypatch):
    """A mock judge, set as the LLM judge."""
    server = MockJudge()
    monkeypatch.setenv("JUDGE_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("JUDGE_MODEL", "mock")
    yield server
    server.close()

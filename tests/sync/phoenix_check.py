"""Opt-in: a real OTLP receiver shows a synced run. docs/sync.md says how to run this."""

import json
import os
import subprocess
import time
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import pytest
from support import free_port

# Phoenix has no setting to keep its gRPC port off other interfaces, so that server is left out.
LAUNCH = """
import sys
from unittest.mock import AsyncMock
from phoenix.server.grpc_server import GrpcServer
GrpcServer.__aenter__ = AsyncMock()
from phoenix.server.main import main
sys.argv = ["phoenix", "serve"]
main()
"""


def wait_for(url, ready, seconds, alive=lambda: True):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and alive():
        with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=10) as reply:
            if ready(data := json.load(reply)["data"]):
                return data
        time.sleep(0.5)
    pytest.fail(f"{url} never showed what was expected")


@pytest.fixture
def phoenix(tmp_path):
    port = free_port()
    settings = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_WORKING_DIR": str(tmp_path / "phoenix"),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ENABLE_MCP_SERVER": "false",
        "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    }
    command = [os.environ["SECJUDGE_TEST_PHOENIX_PYTHON"], "-c", LAUNCH]
    with subprocess.Popen(command, env=os.environ | settings) as server:
        try:
            wait_for(
                f"http://127.0.0.1:{port}/v1/projects", bool, 300, lambda: server.poll() is None
            )
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.timeout(600)  # Phoenix may take minutes to start.
def test_phoenix_shows_a_synced_run_once(cli, phoenix, monkeypatch):
    monkeypatch.setenv("SECJUDGE_SYNC_ENDPOINT", phoenix)
    monkeypatch.setenv("SECJUDGE_SYNC_PROJECT", "triage")
    jobs = cli("demo").json("demo_results.json")
    assert cli("sync").code == cli("sync").code == 0
    # A later run marks the point by which the repeat has been dealt with.
    cli("bench", "demo")
    assert cli("sync").code == 0
    shown = wait_for(
        f"{phoenix}/v1/projects/triage/spans?limit=1000",
        lambda spans: any(span["name"] == "secjudge bench run" for span in spans),
        seconds=40,
    )
    spans = [span for span in shown if span["name"] == "secjudge cve subject"]
    spans.sort(key=lambda span: span["attributes"]["secjudge.subject.id"])
    for job, span in zip(jobs, spans, strict=True):
        assert span["span_kind"] == "EVALUATOR"
        assert span["attributes"]["secjudge.subject.id"] == job["job_id"]
        assert span["attributes"]["secjudge.subject.decision"] == job["decision"]["status"]
        for metric in job["metrics"]:
            if metric["question"] is None:
                name = f"secjudge.score.{metric['metric_name']}"
                assert span["attributes"][name] == metric["metric_score"]
        assert len(span["events"]) == len(job["metrics"]) + len(job["ungraded"])

"""The other tests mean something only while the stand-in has the server's traps."""

import json

import pytest
from support.mlops import TOKEN
from support.server import Request

ROW = {
    "job_id": "job-a",
    "cve": "CVE-2024-1234",
    "component": "demo",
    "component_version": "1",
    "metric_score": "nan",
}


def ask(server, route, body=None, **query):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    method = "GET" if body is None else "POST"
    return server.answer(Request(method, f"/api/v1/{route}", query, headers, json.dumps(body)))


def test_a_repeated_row_is_stored_twice(server):
    assert [ask(server, "evals", [ROW]).status for _ in range(2)] == [202, 202]
    assert list(server.counts().values()) == [2]


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"cve": "GHSA-abcd-1234-wxyz"}, 400),
        ({"component": ""}, 400),
        ({"metric_name": "SCORE_FIDELITY"}, 400),
        ({"execution_start_timestamp": "2026-03-11T10:15:38+00:00"}, 400),
        ({"execution_start_timestamp": "9999-01-01T00:00:00"}, 400),
        ({"job_id": "unknown"}, 422),
    ],
)
def test_one_bad_row_refuses_them_all(server, change, status):
    assert (ask(server, "evals", [ROW, ROW | change]).status, server.evals) == (status, [])


def test_filters_fail_as_the_servers_do(server):
    server.add_batch("matrix", app_language="go", batch_type="CONFUSION_MATRIX")
    latest = ask(server, "batch/latest", language="go", batch_type="INTEGRATION_TESTS")
    assert latest["batch_id"] == "matrix"
    assert ask(server, "batch/latest", batch_type="INTEGRATION_TESTS").status == 500
    assert len(ask(server, "jobs/all", batch_id="matrix")) == 3
    assert ask(server, "traces/all", jobId="") == server.spans

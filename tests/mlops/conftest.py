import pytest
from support.mlops import TOKEN, MlopsServer
from support.mlops_jobs import add_jobs


@pytest.fixture
def empty_server(monkeypatch, tmp_path):
    server = MlopsServer()
    monkeypatch.setenv("BASE", server.url)
    monkeypatch.setenv("TOKEN", TOKEN)
    (tmp_path / "secjudge.toml").write_text("[api]\nsettle_seconds = 0.3\n")
    yield server
    server.close()


@pytest.fixture
def server(empty_server):
    """The stand-in, set as the ML-OPS server, with a latest batch of three made-up jobs."""
    add_jobs(empty_server, "batch-1", "job-a", "job-b", "job-c")
    return empty_server


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("secjudge.cve.inputs.exploitiq.mlops.client.backoff", lambda failures: 0.01)

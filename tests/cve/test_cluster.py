import json
import socket
import subprocess
import sys
import threading

import pytest
from distributed import Client

DASK = (
    (sys.executable, "-m", "distributed.cli.dask_scheduler"),
    (sys.executable, "-m", "distributed.cli.dask_worker"),
)
ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cluster(tmp_path_factory):
    """A real scheduler and two workers, each its own process, in another folder."""
    port, folder = free_port(), tmp_path_factory.mktemp("cluster")
    address = f"tcp://127.0.0.1:{port}"
    commands = [[*DASK[0], *ON_LOOPBACK, "--port", str(port)]]
    commands += [[*DASK[1], address, *ON_LOOPBACK, "--no-nanny", "--nthreads", "1"]] * 2
    processes = [subprocess.Popen(each, cwd=folder, stderr=subprocess.DEVNULL) for each in commands]
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield address, processes, client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def timeless(results):
    return [result | {"timestamp": None} for result in results]


def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    cli, real, cluster, judge, monkeypatch
):
    address, processes, client = cluster
    monkeypatch.setenv("JUDGE_API_KEY", "canary-for-the-judge-alone")
    local = cli("grade", *real).json()
    judge.requests.clear()
    judge.most_at_once, judge.latency = 0, 0.02
    killed = threading.Event()

    def kill_a_worker_half_way(request):
        if len(judge.requests) >= 20 and not killed.is_set():  # Reading runs ahead of the judge.
            killed.set()
            processes[1].kill()

    judge.script = kill_a_worker_half_way
    outcome = cli("grade", *real, "--scheduler", address, "--no-cache", "--concurrency", "2")
    assert (outcome.code, killed.is_set()) == (0, True), outcome.err
    assert timeless(outcome.json()) == timeless(local)
    assert judge.most_at_once <= 2
    done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 1
    assert sum(done.values()) > 20  # The survivor did more than half of the 41 tasks.
    seen = client.run(lambda: json.dumps(sorted(sys.modules["secjudge.core.redaction"]._known)))
    assert list(seen.values()) == ["[]"]


@pytest.mark.parametrize("lost", [slice(0, 1), slice(1, 3)], ids=["scheduler", "workers"])
def test_a_lost_cluster_leaves_an_incomplete_run(cli, real, cluster, judge, monkeypatch, lost):
    address, processes, client = cluster
    client.close()
    monkeypatch.setattr("secjudge.runs.executors._SECONDS_WITHOUT_WORKERS", 1)

    def kill_half_way(request):
        for process in processes[lost] if len(judge.requests) == 30 else ():
            process.kill()

    judge.script = kill_half_way
    outcome = cli("grade", *real, "--scheduler", address, "--concurrency", "1")
    assert (outcome.code, "The Dask cluster failed" in outcome.err) == (3, True), outcome.err
    assert 0 < len(outcome.json()) < 14


def test_a_missing_cluster_is_explained(cli, real, monkeypatch):
    monkeypatch.setattr("secjudge.runs.executors._CONNECT_SECONDS", 0.5)
    outcome = cli("grade", *real, "--scheduler", f"tcp://127.0.0.1:{free_port()}")
    assert (outcome.code, "No Dask cluster" in outcome.err) == (3, True)

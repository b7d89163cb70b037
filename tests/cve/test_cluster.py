import json
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest
from support import free_port
from support.cluster import SCHEDULER, WORKERS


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


@pytest.mark.parametrize(
    ("lost", "how"),
    [(SCHEDULER, signal.SIGKILL), (WORKERS, signal.SIGKILL), (SCHEDULER, signal.SIGSTOP)],
    ids=["scheduler", "workers", "silent scheduler"],
)
def test_a_lost_cluster_leaves_an_incomplete_run(cli, real, cluster, judge, monkeypatch, lost, how):
    address, processes, client = cluster
    client.close()
    monkeypatch.setattr("secjudge.runs.cluster._SECONDS_WITHOUT_WORKERS", 1)

    def stop_half_way(request):
        # Five jobs are in hand, of nine calls at most, so one has finished and one has not begun.
        for process in processes[lost] if len(judge.requests) == 46 else ():
            process.send_signal(how)

    judge.script = stop_half_way
    outcome = cli("grade", *real, "--scheduler", address, "--concurrency", "1")
    assert (outcome.code, "The Dask cluster failed" in outcome.err) == (3, True), outcome.err
    assert 0 < len(outcome.json()) < 14


def test_bad_input_that_a_worker_finds_is_not_blamed_on_the_cluster(cli, real, cluster):
    traces = Path(shutil.copytree(real[-1], "traces", copy_function=shutil.copyfile))
    traces.chmod(0o700)
    (cut := min(traces.iterdir())).write_text("[")
    outcome = cli("grade", *real[:-1], traces, "--scheduler", cluster[0])
    assert (outcome.code, cut.name in outcome.err, "Dask" in outcome.err) == (3, True, False)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "tls://127.0.0.1:{}", "127.0.0.1:x"])
def test_a_missing_cluster_is_explained(cli, real, monkeypatch, address):
    monkeypatch.setattr("secjudge.runs.cluster._CONNECT_SECONDS", 0.5)
    outcome = cli("grade", *real, "--scheduler", address.format(free_port()))
    assert (outcome.code, "No Dask cluster" in outcome.err) == (3, True)

"""A real Dask cluster on loopback."""

import subprocess
import sys

import pytest
from distributed import Client

from support import free_port

DASK = (
    (sys.executable, "-m", "distributed.cli.dask_scheduler"),
    (sys.executable, "-m", "distributed.cli.dask_worker"),
)
ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
SCHEDULER, WORKERS = slice(0, 1), slice(1, 3)  # Their places among the processes.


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

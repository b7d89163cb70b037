"""A real llama.cpp server on loopback. Its tiny model proves the protocol, never quality."""

import os
import shutil
import subprocess
import time
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest

from support import ROOT, free_port

_CACHE = ROOT / ".cache"
_MODEL = _CACHE / "judge.gguf"
_START_SECONDS = 90


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory):
    """The base URL, ending in /v1. The model is named `judge`; it answers one call at a time."""
    program = shutil.which(_CACHE / "llama" / "bin" / "llama-server") or shutil.which(
        "llama-server"
    )
    if not program:
        pytest.skip("needs llama.cpp's llama-server on PATH or in .cache/llama/bin")
    if not _MODEL.exists():
        pytest.skip("needs the test model: run scripts/make_test_model.py")
    port = free_port()
    command = [program, "--model", _MODEL, "--alias", "judge", "--offline"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    # More threads than free cores slow it badly, and other tests run beside it.
    command += ["--ctx-size", "8192", "--parallel", "1", "--threads", "1"]
    # On a processor, this form of attention generates text sooner than the default.
    command += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    log_path = tmp_path_factory.mktemp("llama") / "server.log"
    with (
        log_path.open("wb") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"llama-server did not start:\n{log_path.read_text()[-2000:]}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_ready(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False

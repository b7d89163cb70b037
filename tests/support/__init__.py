"""What tests share: real data, loopback servers and ways to run the command."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"


def shared(relative):
    """A real data file or folder; the test is skipped where it is missing."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{relative}")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _Process(subprocess.Popen):
    def __exit__(self, *raised):
        if raised[0]:
            self.kill()  # Otherwise a failed test waits for ever for a process that runs on.
        super().__exit__(*raised)


def start(*arguments, **options):
    """Start secjudge as its own process, for tests of signals and of sharing."""
    command = [sys.executable, "-m", "secjudge", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return _Process(command, text=True, **{"env": os.environ, **pipes, **options})

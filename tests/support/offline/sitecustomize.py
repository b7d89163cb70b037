"""Loaded by every Python process that a test starts: it may connect to loopback only."""

import sys


def _loopback_only(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
        if not (host.startswith("127.") or host in ("::1", "localhost")):
            raise RuntimeError(f"A test tried to connect to {host}")


sys.addaudithook(_loopback_only)

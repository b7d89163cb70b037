"""What every command shares as a process: logging, and stopping cleanly on a signal."""

import atexit
import gc
import importlib
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from secjudge.core.redaction import mask

T = TypeVar("T")


class StoppedError(Exception):
    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from secjudge.core.output import visible

        prefix = {logging.ERROR: "Error: ", logging.WARNING: "Warning: "}.get(record.levelno, "")
        with suppress(OSError):  # A log on a full disk must not hide the real fault.
            print(prefix + visible(mask(self.format(record))), file=sys.stderr)


def tune_process() -> None:
    """Settings that are right for the command, and that a library must not impose."""
    gc.set_threshold(200_000)  # Most collections would only scan the modules being imported.
    atexit.register(gc.freeze)
    # The event loop needs the interpreter back after every socket call. Waiting the default 5 ms
    # for the reading thread each time would leave the judge's slots idle.
    sys.setswitchinterval(0.0001)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale may be plain ASCII, and a pipe or log file must get each line as it is said.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)


def prepare_for_calls() -> None:
    """Get a command that mostly waits for replies to its first call sooner.

    On import, aiohttp reads the system's certificates twice, for contexts that `Endpoint` never
    uses. The terminal library is needed only at the end, so it loads during the waiting.
    """
    roots = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        importlib.import_module("aiohttp")
    finally:
        del os.environ["SSL_CERT_FILE"]
        os.environ.update({} if roots is None else {"SSL_CERT_FILE": roots})
    later = threading.Timer(1.5, importlib.import_module, ("secjudge.report.terminal",))
    later.daemon = True
    later.start()


def start_logging(verbose: bool) -> None:
    logger = logging.getLogger("secjudge")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.propagate = False


def run_until_signal(work: Coroutine[Any, Any, T]) -> T:
    """Run a command's work. SIGINT and SIGTERM cancel it, so its `finally` blocks can save."""
    import asyncio

    received: list[int] = []

    async def guarded() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)

        def stop(number: int) -> None:
            received.append(number)
            task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError, RuntimeError):  # Windows, or not the main thread.
                loop.add_signal_handler(number, stop, number)
        return await task

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise StoppedError(received[0] if received else signal.SIGINT) from None

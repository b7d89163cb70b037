"""What every command shares as a process: logging, and stopping cleanly on a signal."""

import logging
import signal
import sys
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

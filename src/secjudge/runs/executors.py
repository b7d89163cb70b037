"""Where CPU work runs: on a thread of this process, or on a Dask cluster."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from secjudge.core.errors import ServiceError, missing_extra

T = TypeVar("T")

_CONNECT_SECONDS = 10


class Workers(NamedTuple):
    executor: Executor
    threads: int
    """How many tasks run at once."""

    def run(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.wrap_future(self.executor.submit(function, *arguments))


@contextmanager
def open_workers(scheduler: str | None) -> Iterator[Workers]:
    """Submit only module-level functions and plain data, and never a key or token."""
    if scheduler is None:
        thread = ThreadPoolExecutor(1)
        try:
            yield Workers(thread, 1)
        finally:
            thread.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise missing_extra("--scheduler", "dask") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ServiceError(
            f"No Dask cluster with a worker answers at {scheduler} ({error})",
            "Start the scheduler and its workers, or leave out --scheduler.",
        ) from None
    with client:
        try:
            yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()))
        except KilledWorker as error:
            raise ServiceError(
                f"The Dask cluster failed: {error}", "Check its workers and run the command again."
            ) from None

"""Where CPU work runs: on a thread of this process, or on a Dask cluster."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from secjudge.core.errors import ServiceError, missing_extra

T = TypeVar("T")

_CONNECT_SECONDS = 10
_SECONDS_WITHOUT_WORKERS = 60


class Workers(NamedTuple):
    executor: Executor
    threads: int
    """How many tasks run at once."""

    def run(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.ensure_future(_result(self.executor.submit(function, *arguments)))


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
        from distributed.client import ClosedClientError
    except ImportError:
        raise missing_extra("--scheduler", "dask") from None
    for name in ("distributed", "distributed.client"):  # They log a lost cluster as tracebacks.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ServiceError(
            f"No Dask cluster with a worker answers at {scheduler} ({error})",
            "Start the scheduler and its workers, or leave out --scheduler.",
        ) from None
    finished = threading.Event()
    threading.Thread(target=_close_if_deserted, args=(client, finished), daemon=True).start()
    with client:
        try:
            yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()))
        except KilledWorker as error:
            raise _cluster_failed(str(error)) from None
        except ClosedClientError:
            raise _cluster_failed() from None
        finally:
            finished.set()


async def _result(work: Future[T]) -> T:
    """Dask cancels the work of a cluster that is gone, which must not pass for an interrupt."""
    try:
        return await asyncio.wrap_future(work)
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise _cluster_failed() from None


def _close_if_deserted(client: Any, finished: threading.Event) -> None:
    """A scheduler would wait for ever for a new worker."""
    with suppress(Exception):  # However the client fails, the cluster is of no more use.
        while not finished.wait(1):
            client.wait_for_workers(1, timeout=_SECONDS_WITHOUT_WORKERS)
    if not finished.is_set():
        client.close()


def _cluster_failed(cause: str = "its scheduler or its last worker is gone") -> ServiceError:
    return ServiceError(
        f"The Dask cluster failed: {cause}", "Check the cluster and run the command again."
    )

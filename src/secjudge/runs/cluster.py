"""Work on a Dask cluster. However the cluster is lost, every wait for it ends in an error."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from distributed import Client, KilledWorker
from distributed.client import ClosedClientError

from secjudge.core.errors import ServiceError

T = TypeVar("T")

_CONNECT_SECONDS = 10
_SECONDS_WITHOUT_WORKERS = 60


class Cluster:
    """Not Dask's own executor, whose future never ends if its result could not be fetched."""

    def __init__(self, client: Client, threads: int) -> None:
        self.threads = threads
        self._client = client
        self._running: set[asyncio.Task[Any]] = set()
        self._lost = self._start(self._until_lost())

    def run(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return self._start(self._unless_lost(self._start(self._result(function, *arguments))))

    async def close(self) -> None:
        self._lost.cancel()
        await _close(self._client)
        # That ends Dask's waits. Cancelled in the middle of one, it would log a traceback.
        _, stuck = await asyncio.wait({self._lost, *self._running}, timeout=1)
        for task in stuck:
            task.cancel()

    def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.remove(task)
        if not task.cancelled():
            task.exception()  # Many fail at once, and asyncio would log each that nobody awaits.

    async def _unless_lost(self, work: asyncio.Task[T]) -> T:
        await asyncio.wait([work, self._lost], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise _failed()
        return work.result()

    async def _result(self, function: Callable[..., T], *arguments: Any) -> T:
        try:
            future = self._client.submit(function, *arguments, pure=False)
        except ClosedClientError:
            raise _failed() from None
        try:
            result: T = await future
        except KilledWorker as error:
            raise _failed(str(error)) from None
        except Exception:
            if future.status == "error":  # The function itself raised it.
                raise
            raise _failed() from None
        return result

    async def _until_lost(self) -> None:
        """Dask would wait for ever for a new worker, or for a scheduler that has gone silent."""
        with suppress(Exception):  # However the client fails, the cluster is of no more use.
            while True:
                await asyncio.sleep(1)
                async with asyncio.timeout(_SECONDS_WITHOUT_WORKERS + _CONNECT_SECONDS):
                    await self._client.wait_for_workers(1, timeout=_SECONDS_WITHOUT_WORKERS)


@asynccontextmanager
async def open_cluster(scheduler: str) -> AsyncIterator[Cluster]:
    for name in ("distributed", "distributed.client"):  # They log a lost cluster as tracebacks.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    client = Client(scheduler, asynchronous=True, timeout=_CONNECT_SECONDS, set_as_default=False)
    try:
        await client
        await client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        cluster = Cluster(client, sum((await client.nthreads()).values()))
    except (OSError, ValueError, TypeError) as error:  # The last is for tls:// with no keys set.
        await _close(client)
        raise ServiceError(
            f"No Dask cluster with a worker answers at {scheduler} ({error})",
            "Start the scheduler and its workers, or leave out --scheduler.",
        ) from None
    try:
        yield cluster
    finally:
        await cluster.close()


async def _close(client: Client) -> None:
    with suppress(OSError):  # A scheduler that is gone must not hide the first fault.
        await client.close(timeout=_CONNECT_SECONDS)


def _failed(cause: str = "its scheduler or its last worker is gone") -> ServiceError:
    return ServiceError(
        f"The Dask cluster failed: {cause}", "Check the cluster and run the command again."
    )

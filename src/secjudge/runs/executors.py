"""Where CPU work runs: on a thread of this process, or on a Dask cluster."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, Protocol, TypeVar

from secjudge.core.errors import missing_extra

T = TypeVar("T")


class Workers(Protocol):
    threads: int
    """How many tasks run at once."""

    def run(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Pass only module-level functions and plain data, and never a key or token."""


class _Thread(ThreadPoolExecutor):
    threads = 1

    def run(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.wrap_future(self.submit(function, *arguments))


@asynccontextmanager
async def open_workers(scheduler: str | None) -> AsyncIterator[Workers]:
    if scheduler is None:
        thread = _Thread(_Thread.threads)
        try:
            yield thread
        finally:
            thread.shutdown(cancel_futures=True)
        return
    try:
        from secjudge.runs.cluster import open_cluster
    except ImportError:
        raise missing_extra("--scheduler", "dask") from None
    async with open_cluster(scheduler) as cluster:
        yield cluster

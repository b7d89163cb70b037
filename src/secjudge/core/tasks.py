"""Running asynchronous work: many items at once, or from ordinary code."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

OnProgress = Callable[[int, int | None], None]
"""Told how many items are done, and how many there are if that is known."""


def no_progress(done: int, total: int | None) -> None:
    """The `OnProgress` of callers that show none."""


async def for_each(
    items: Iterable[T] | AsyncIterable[T], work: Callable[[T], Awaitable[None]], at_once: int
) -> None:
    """Run `work` on every item, drawing the next only when there is room for it.

    The first exception cancels the rest and is raised as itself.
    """
    room = asyncio.Semaphore(at_once)

    async def run(item: T) -> None:
        await work(item)
        room.release()

    try:
        async with asyncio.TaskGroup() as group:
            await room.acquire()
            async for item in items if isinstance(items, AsyncIterable) else _each(items):
                group.create_task(run(item))
                await room.acquire()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def read_ahead(
    items: Iterable[T], load: Callable[[T], Coroutine[Any, Any, R]], at_once: int
) -> AsyncGenerator[R]:
    """Yield `load(item)` in order, with up to `at_once` loading. Use it with `aclosing`."""
    loading: deque[asyncio.Task[R]] = deque()
    try:
        for item in items:
            loading.append(asyncio.create_task(load(item)))
            if len(loading) >= at_once:
                yield await loading.popleft()
        while loading:
            yield await loading.popleft()
    finally:
        for task in loading:
            task.cancel()
        await asyncio.gather(*loading, return_exceptions=True)


async def gather(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `asyncio.gather`, but the first exception also cancels the rest."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Finish a coroutine from ordinary code, even where a loop is running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


async def _each(items: Iterable[T]) -> AsyncIterable[T]:
    for item in items:
        yield item

"""One limit on calls to an endpoint, shared by all work. It narrows under 429s and recovers."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Limiter:
    def __init__(self, concurrency: int, requests_per_minute: float = 0) -> None:
        self._ceiling = concurrency
        self._width = float(concurrency)
        self._running = 0
        self._queue = asyncio.Lock()  # First come, first served, so that early jobs finish early.
        self._freed = asyncio.Event()
        self._spacing = 60 / requests_per_minute if requests_per_minute else 0
        self._next_start = 0.0
        self._narrowed_at = 0.0

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._queue:
            while self._running >= int(self._width):
                self._freed.clear()
                await self._freed.wait()
            self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._freed.set()

    async def turn(self) -> float:
        """Wait until the rate allows one more request, and return that time."""
        while (wait := self._next_start - time.monotonic()) > 0:  # noqa: ASYNC110 - it can move
            await asyncio.sleep(wait)
        now = time.monotonic()
        self._next_start = now + self._spacing
        return now

    def succeeded(self) -> None:
        """Widen by about two calls per round."""
        self._width = min(self._ceiling, self._width + 2 / self._width)

    def throttled(self, sent_at: float, pause: float) -> bool:
        """Pause everyone and halve the width. False if this burst has halved it already."""
        now = time.monotonic()
        self._next_start = max(self._next_start, now + pause)
        if sent_at < self._narrowed_at:
            return False
        self._width, self._narrowed_at = max(1, min(self._width, self._running) / 2), now
        return True

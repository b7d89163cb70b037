"""One limit on calls to an endpoint, shared by all work. It narrows under 429s and recovers."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_WARY_FACTOR = 6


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
        self._succeeded_since = True
        self._too_wide, self._wary_until = concurrency, 0.0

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
        wary = time.monotonic() < self._wary_until
        ceiling = max(1, self._too_wide - 1) if wary else self._ceiling
        self._width = min(ceiling, self._width + 2 / self._width)
        self._succeeded_since = True

    def narrow(self, sent_at: float, pause: float) -> bool:
        """Pause everyone and halve the width. False if this burst has halved it already."""
        now = time.monotonic()
        self._next_start = max(self._next_start, now + pause)
        if sent_at < self._narrowed_at:
            return False
        in_use, time_lost = min(int(self._width), self._running), now - sent_at + pause
        # Each try at a width that the server refuses loses time, so tries are spaced out.
        # Refusals with no success between them say nothing about width.
        if self._succeeded_since:
            self._too_wide, self._wary_until = in_use, now + _WARY_FACTOR * time_lost
        self._width, self._narrowed_at, self._succeeded_since = max(1, in_use / 2), now, False
        return True

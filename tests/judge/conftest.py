import asyncio

import pytest

from secjudge.core.settings import Settings
from secjudge.judge import chat
from secjudge.judge.completion import CallError
from secjudge.judge.fence import Section
from secjudge.judge.panel import open_panel
from secjudge.judge.ratings import RatingTask
from secjudge.runs.store import Store


@pytest.fixture(autouse=True)
def brief_backoff(monkeypatch):
    monkeypatch.setattr(chat, "backoff", lambda failures: 0.005)


@pytest.fixture
def rate():
    """`rate(*texts)` gives each text's opinions or its error. `rate.panel` is the panel used."""

    async def one(panel, text):
        criteria = {"grounded": "Is it backed?", "clear": "Is it clear?"}
        task = RatingTask(
            "1", "Rate.", criteria, ("no", "partly", "yes"), [Section("Answer", text)]
        )
        try:
            return await panel.rate(task)
        except CallError as error:
            return error

    async def every(texts, uncached, options):
        with Store(settings := Settings()) as store:
            async with open_panel(settings, store, **options) as run.panel:
                panel = run.panel.uncached() if uncached else run.panel
                return await asyncio.gather(*(one(panel, text) for text in texts))

    def run(*texts, uncached=False, **options):
        return asyncio.run(every(texts, uncached, options))

    return run

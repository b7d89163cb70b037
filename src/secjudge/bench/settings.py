"""The `[bench]` settings."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from secjudge.bench import rubric
from secjudge.core.errors import InputError, nearest
from secjudge.core.settings import SETTINGS_FILE, Settings


class BenchSettings(Struct, frozen=True, kw_only=True):
    weights: dict[str, float] = {}
    synonyms: dict[str, dict[str, str]] = {}
    """For each label task, phrases and the labels that they stand for."""
    encoder: str | None = None
    """Unset is the rubric's own where the `bertscore` extra is installed, and else `none`."""
    seed: Annotated[int, Meta(ge=0)] = 0
    resamples: Annotated[int, Meta(ge=100, le=100_000)] = 1000
    # The model that `bench run` asks.
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.0
    max_tokens: Annotated[int, Meta(ge=1)] = 4096
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 180
    concurrency: Annotated[int, Meta(ge=1, le=1024)] = 16
    requests_per_minute: Annotated[float, Meta(ge=0)] | None = None


def bench_settings(settings: Settings, **flags: Any) -> BenchSettings:
    """Flags that are not None win over `secjudge.toml`."""
    chosen = settings.section("bench", BenchSettings, **flags)
    for task in chosen.synonyms.keys() - rubric.LABEL_TASKS:
        raise InputError(
            f"{SETTINGS_FILE} has synonyms for '{task}', which is not a task with labels",
            nearest(task, rubric.LABEL_TASKS),
        )
    return chosen

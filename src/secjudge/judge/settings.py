"""The `[judge]` settings, and the choice between the LLM judge and the embedded rules."""

from typing import Annotated

from msgspec import Meta, Struct

from secjudge.core.errors import InputError
from secjudge.core.settings import Settings

DEFAULT_BASE_URL = "https://integrate.api.nvidia.com/v1"
DEFAULT_MODEL = "nvidia/nemotron-3-super-120b-a12b"

_VARIABLES = {
    key: f"JUDGE_{key.upper()}"
    for key in (
        "base_url",
        "model",
        "temperature",
        "top_p",
        "max_tokens",
        "timeout",
        "requests_per_minute",
    )
}


class ChatSettings(Struct, frozen=True, kw_only=True):
    """How to talk to one OpenAI-compatible endpoint."""

    base_url: str | None = None
    model: str = DEFAULT_MODEL
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.0
    top_p: Annotated[float, Meta(gt=0, le=1)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)] = 4096
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 180
    concurrency: Annotated[int, Meta(ge=1, le=1024)] = 16
    requests_per_minute: Annotated[float, Meta(ge=0)] | None = None
    """0 is no limit. Unset is no limit either, except on NVIDIA's hosted endpoint."""


class JudgeSettings(ChatSettings, frozen=True, kw_only=True):
    max_text_chars: Annotated[int, Meta(ge=200)] = 10_000
    rubrics: tuple[str, ...] = ()
    """TOML files with a team's own metrics, relative to the project's folder."""

    @property
    def models(self) -> list[str]:
        """Several comma-separated models form a panel."""
        return sorted({name.strip() for name in self.model.split(",")} - {""})


def judge_settings(settings: Settings, concurrency: int | None = None) -> JudgeSettings:
    chosen = settings.section("judge", JudgeSettings, _VARIABLES, concurrency=concurrency)
    if not chosen.models:
        raise InputError("JUDGE_MODEL names no model", "Set it to a model that the judge serves.")
    return chosen


def judge_key(settings: Settings) -> str | None:
    return settings.secret("JUDGE_API_KEY") or settings.secret("NGC_API_KEY")


def judge_url(settings: Settings) -> str:
    """NVIDIA's endpoint is the default only for a key that is known to be NVIDIA's."""
    if url := judge_settings(settings).base_url:
        return url
    if not (key := judge_key(settings)):
        raise InputError(
            "The LLM judge needs a key or a URL",
            "Set JUDGE_BASE_URL and, if it needs one, JUDGE_API_KEY. For NVIDIA's endpoint, set "
            "NGC_API_KEY. Or use --judge rules.",
        )
    if not (key.startswith("nvapi-") or key == settings.secret("NGC_API_KEY")):
        raise InputError(
            "JUDGE_API_KEY is set, but no URL says whose key it is, so nothing was sent",
            f"Set JUDGE_BASE_URL to your provider's endpoint (NVIDIA's is {DEFAULT_BASE_URL}).",
        )
    return DEFAULT_BASE_URL


def has_llm_judge(settings: Settings) -> bool:
    return bool(judge_key(settings) or judge_settings(settings).base_url)

"""A project's settings: EvalView's `.evalview/config.yaml`, and `[agent]` in `secjudge.toml`."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct, field
from yarl import URL

from secjudge.agent.cases import Amount, Case, Seconds, Shape, Share, Weights
from secjudge.agent.documents import read_as, read_document
from secjudge.core import guard, redaction
from secjudge.core.errors import InputError, nearest
from secjudge.core.files import inside
from secjudge.core.settings import OWN_SECRETS, Settings

log = logging.getLogger(__name__)

ADAPTERS = ("http", "openai")
CHANGES = ("REGRESSION", "TOOLS_CHANGED", "OUTPUT_CHANGED")

_WEIGHTS = {"tool_accuracy": 0.3, "output_quality": 0.5, "sequence_correctness": 0.2}
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)


class Pricing(Shape, kw_only=True):
    input_per_1m: Amount
    output_per_1m: Amount
    cached_per_1m: Amount | None = None


class Model(Shape, kw_only=True):
    name: str | None = None
    pricing: Pricing | None = None


class Scoring(Shape, kw_only=True):
    weights: Weights = field(default_factory=Weights)


class Ci(Shape, kw_only=True):
    fail_on: list[str] = field(default_factory=lambda: ["REGRESSION"])
    warn_on: list[str] = field(default_factory=lambda: ["TOOLS_CHANGED", "OUTPUT_CHANGED"])


class Retry(Shape, kw_only=True):
    max_retries: Annotated[int, Meta(ge=0, le=20)] = 0
    base_delay: Amount = 1
    max_delay: Annotated[float, Meta(ge=0, le=3600)] = 30
    exponential: bool = True
    jitter: bool = True


class Diff(Shape, kw_only=True):
    score_regression_threshold: Amount = 5
    output_similarity_threshold: Share = 0.95
    ignore_whitespace: bool = False
    ignore_case_in_output: bool = False


class Monitor(Shape, kw_only=True):
    interval: Amount = 300
    timeout: Seconds | None = None
    fail_on: list[str] = []
    slack_webhook: str | None = None
    discord_webhook: str | None = None
    cost_threshold: Amount | None = None
    latency_threshold: Amount | None = None
    incidents_enabled: bool = True
    incidents_path: str = ".evalview/incidents.jsonl"


class Config(Shape, kw_only=True):
    adapter: str | None = None
    endpoint: str | None = None
    timeout: Seconds = 30
    headers: dict[str, str] = {}
    allow_private_urls: bool = True
    budget: Amount | None = None
    model: Model = field(default_factory=Model)
    scoring: Scoring = field(default_factory=Scoring)
    ci: Ci = field(default_factory=Ci)
    retry: Retry = field(default_factory=Retry)
    diff: Diff = field(default_factory=Diff)
    monitor: Monitor = field(default_factory=Monitor)


class AgentSettings(Struct, frozen=True):
    """The `[agent]` table."""

    endpoint: str | None = None
    concurrency: Annotated[int, Meta(ge=1, le=1024)] = 16
    secrets: dict[str, str] = {}
    """A variable's name, and the one origin that may receive its value."""


class Target(NamedTuple):
    """Where and how one test reaches its agent."""

    url: str
    is_chat: bool
    headers: tuple[tuple[str, str], ...]
    token: str | None


class Project:
    """`endpoint` replaces the endpoint of every test."""

    def __init__(
        self, settings: Settings, *, endpoint: str | None = None, concurrency: int | None = None
    ) -> None:
        self.settings = settings
        # Relative where it can be, so that messages and results show short paths.
        self.folder = Path() if settings.folder == Path.cwd() else settings.folder
        self.home = self.folder / ".evalview"
        self.own = settings.section(
            "agent", AgentSettings, endpoint=endpoint, concurrency=concurrency
        )
        self.config = _read_config(inside(self.home / "config.yaml", self.folder))
        self.network = msgspec.structs.replace(
            settings.network,
            allow_private_urls=settings.network.allow_private_urls
            and self.config.allow_private_urls,
        )
        self._withheld: set[URL] = set()
        remember_headers(self.config.headers)

    def weights(self, case: Case) -> dict[str, float]:
        try:
            return case.thresholds.weights.over(self.config.scoring.weights.over(_WEIGHTS))
        except ValueError as error:
            raise InputError(str(error), f"Set all of {', '.join(_WEIGHTS)}.") from None

    def url_from(self, text: str) -> str:
        """A URL of the config. A variable may only supply its whole origin, so it cannot leak."""
        if (found := _VARIABLE.match(text)) and text[found.end() :][:1] in ("", "/"):
            return self._value(found[1]) + text[found.end() :]
        if _VARIABLE.search(text):
            raise InputError(
                "A URL in config.yaml has a variable inside it",
                "Put the whole URL in one variable, and write ${NAME}.",
            )
        return text

    def target(self, case: Case) -> Target:
        adapter = (case.adapter or self.config.adapter or "").lower()
        if adapter and adapter not in ADAPTERS and not self.own.endpoint:
            raise InputError(
                f"secjudge has no '{adapter}' adapter",
                "Serve the agent over HTTP, and name it with --endpoint URL.",
            )
        # For a chat test, `endpoint` may be the name of a model.
        in_file = case.endpoint if adapter != "openai" or "://" in (case.endpoint or "") else None
        text = self.own.endpoint or in_file or self._configured_url()
        if not text:
            raise InputError(
                "No endpoint is named", "Pass --endpoint URL, or set it in .evalview/config.yaml."
            )
        url = guard.check_url(text, self.network.allow_private_urls, "the agent")
        looks_like_chat = url.path.rstrip("/").endswith(("/v1", "/chat/completions"))
        is_chat = adapter == "openai" or (adapter != "http" and looks_like_chat)
        if is_chat and not url.path.rstrip("/").endswith("/chat/completions"):
            url = (url / ("v1" if url.path == "/" else "") / "chat/completions").with_query(
                url.query
            )
        origin = url.origin()
        written = self._config_headers(origin) | case.adapter_config.headers
        for name in written:
            # Host could steer the request, and its secrets, to another site on the same server.
            if not re.fullmatch(r"(?i)(?!(host|content-length|transfer-encoding)$)[\w.-]+", name):
                raise InputError(f"The header '{name}' cannot be set", "Remove it.")
        headers = {key.title(): self._expand(value, origin) for key, value in written.items()}
        key = self.settings.secret("AGENT_API_KEY")
        sends_key = key and "Authorization" not in headers and self._bound("AGENT_API_KEY", origin)
        return Target(str(url), is_chat, tuple(headers.items()), key if sends_key else None)

    def _configured_url(self) -> str | None:
        return self.url_from(self.config.endpoint) if self.config.endpoint else None

    def _config_headers(self, origin: URL) -> dict[str, str]:
        """They belong to the config's own endpoint or, if it names none, to the user's."""
        if not self.config.headers:
            return {}
        if _same_origin(self._configured_url() or self.own.endpoint, origin):
            return self.config.headers
        if origin not in self._withheld:
            self._withheld.add(origin)
            log.warning("The headers in config.yaml are not for %s, so it gets none.", origin)
        return {}

    def _bound(self, name: str, origin: URL) -> bool:
        if name in self.own.secrets:
            return _same_origin(self.own.secrets[name], origin)
        # To name a variable in the config's headers is to bind it to the config's endpoint.
        named = name in _VARIABLE.findall(" ".join(self.config.headers.values()))
        if named and name not in OWN_SECRETS and self._config_headers(origin):
            return True
        return name.startswith("AGENT_") and _same_origin(
            self.own.endpoint or self._configured_url(), origin
        )

    def _expand(self, text: str, origin: URL) -> str:
        for name in _VARIABLE.findall(text):
            if not self._bound(name, origin):
                raise InputError(
                    f"A header asks for ${{{name}}}, which is not bound to {origin}",
                    f'To allow it, put {name} = "{origin}" under [agent.secrets] in secjudge.toml.',
                )
            redaction.remember(self._value(name))
        return _VARIABLE.sub(lambda found: self._value(found[1]), text)

    def _value(self, name: str) -> str:
        if value := self.settings.variable(name):
            return value
        raise InputError(f"The variable {name} is not set", "Set it in the environment or .env.")


def remember_headers(headers: dict[str, str]) -> None:
    """Mask credentials written out in headers, in case the agent repeats one."""
    for key, value in headers.items():
        if _SECRET_HEADER.search(key) and not _VARIABLE.search(value):
            redaction.remember(value.strip().rpartition(" ")[2])


def statuses(words: Sequence[str]) -> set[str]:
    """The statuses named by `--fail-on` or the config, in either case, with commas or not."""
    names = set(" ".join(words).replace(",", " ").upper().split())
    # EvalView's fifth status concerns MCP servers, and never arises here.
    if name := min(names - {*CHANGES, "CONTRACT_DRIFT"}, default=None):
        raise InputError(f"'{name}' is not a status to fail on", nearest(name, CHANGES))
    return {name.lower() for name in names}


def _same_origin(text: str | None, origin: URL) -> bool:
    try:
        url = guard.check_url(text or "", allow_private=True)
    except guard.RefusedUrlError:
        return False
    return (url.scheme, url.host, url.port) == (origin.scheme, origin.host, origin.port)


def _read_config(path: Path) -> Config:
    data = (read_document(path) if path.exists() else None) or {}
    if isinstance(data, dict) and isinstance(data.get("model"), str):
        data["model"] = {"name": data["model"]}
    return read_as(data, Config, path)

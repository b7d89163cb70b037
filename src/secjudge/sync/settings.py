"""The `[sync]` settings."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from yarl import URL

from secjudge.core import guard
from secjudge.core.errors import InputError
from secjudge.core.settings import Settings

TOKEN = "SECJUDGE_SYNC_TOKEN"  # noqa: S105 - a variable's name
CLIENT_SECRET = "SECJUDGE_SYNC_CLIENT_SECRET"  # noqa: S105 - a variable's name

_VARIABLES = {
    key: f"SECJUDGE_SYNC_{key.upper()}" for key in ("endpoint", "project", "issuer", "client_id")
}


class SyncSettings(Struct, frozen=True, kw_only=True):
    endpoint: str | None = None
    project: str | None = None
    """The name that the run is filed under. By default, the project folder's."""
    include_text: bool = False
    issuer: str | None = None
    client_id: str | None = None
    scope: str | None = None
    redirect_port: Annotated[int, Meta(ge=0, le=65_535)] = 0
    issuer_origins: tuple[str, ...] = ()
    """Origins besides its own where the issuer may keep its sign-in and token endpoints."""


def sync_settings(settings: Settings, **flags: Any) -> SyncSettings:
    return settings.section("sync", SyncSettings, _VARIABLES, **flags)


def traces_url(settings: Settings, chosen: SyncSettings) -> URL:
    """Where spans are posted. Users write the endpoint with or without OTLP's path."""
    if not chosen.endpoint:
        raise InputError(
            "No sync endpoint is set",
            "Name your OTLP/HTTP receiver with --endpoint, SECJUDGE_SYNC_ENDPOINT, "
            "or endpoint under [sync] in secjudge.toml.",
        )
    url = guard.check_url(chosen.endpoint, settings.network.allow_private_urls, "the sync endpoint")
    path = url.raw_path.rstrip("/").removesuffix("/v1/traces")
    return url.with_path(f"{path}/v1/traces", encoded=True, keep_query=True)

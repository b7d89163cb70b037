"""Saved logins: one private file per origin, so that a token can go nowhere else."""

import hashlib
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct
from yarl import URL

from secjudge.core import redaction
from secjudge.core.errors import InputError
from secjudge.core.files import convert, read_text
from secjudge.core.output import write_error, writing
from secjudge.core.records import parse_json

_VERSION = 1


class Client(Struct, frozen=True, kw_only=True):
    """How to reach the issuer. Fixed at login, so later settings cannot redirect a token."""

    id: str
    secret: str | None
    auth_method: str
    token_url: str
    revocation_url: str | None


class Login(Struct, frozen=True, kw_only=True):
    version: int = _VERSION
    origin: str
    token: str
    renew_at: float | None = None
    """Unix time, a little before the token expires."""
    refresh_token: str | None = None
    client: Client | None = None


def origin_of(url: URL) -> str:
    return str(url.origin())


def save_login(login: Login) -> Path:
    path = _path(login.origin)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(path, error) from None
    with writing(path, mode=0o600) as file:
        file.write(msgspec.json.encode(login).decode())  # `to_json` would mask the token.
    return path


def load_login(origin: str) -> Login | None:
    path = _path(origin)
    if not path.is_file():
        return None
    try:
        saved = parse_json(read_text(path), path)
        newer = isinstance(saved, dict) and saved.get("version") != _VERSION
        login = None if newer else convert(saved, Login, path)
    except InputError:
        login = None
    if login is None or login.origin != origin:
        raise InputError(
            f"The saved login {path} is damaged, or from a newer secjudge",
            "Run 'secjudge login' again, or upgrade secjudge.",
        )
    for secret in (login.token, login.refresh_token, login.client and login.client.secret):
        redaction.remember(secret or "")
    return login


def delete_login(origin: str) -> bool:
    """False if there was none."""
    path = _path(origin)
    try:
        path.unlink()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise write_error(path, error) from None
    return True


def has_logins() -> bool:
    return any(_folder().glob("*.json"))


def _folder() -> Path:
    return platformdirs.user_config_path("secjudge") / "logins"


def _path(origin: str) -> Path:
    return _folder() / f"{hashlib.sha256(origin.encode()).hexdigest()[:32]}.json"

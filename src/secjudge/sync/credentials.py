"""The sync endpoint's credential: getting one, keeping it fresh and forgetting it."""

import logging
import re
import time
from contextlib import suppress
from pathlib import Path

from yarl import URL

from secjudge.core import redaction
from secjudge.core.errors import InputError, SecjudgeError
from secjudge.core.settings import Settings
from secjudge.sync.logins import Login, delete_login, load_login, origin_of, save_login
from secjudge.sync.settings import TOKEN

log = logging.getLogger(__name__)

# People paste a token with or without the rest of its header.
_PASTED = re.compile(r"(?:authorization: *)?(?:(bearer|basic) +)?([!-~]{1,16384})", re.I | re.A)


class Credential:
    """The token in the environment or else the login saved for this origin, if there is one."""

    def __init__(self, url: URL, settings: Settings) -> None:
        origin, variable = origin_of(url), settings.secret(TOKEN)
        self._network = settings.network
        self._login = Login(origin=origin, token=variable) if variable else load_login(origin)
        self.is_from_variable = variable is not None
        self.exists = self._login is not None

    async def headers(self) -> dict[str, str]:
        if self._login and self._login.renew_at and self._login.renew_at <= time.time():
            await self.renew()
        return {"Authorization": _authorization(self._login.token)} if self._login else {}

    async def renew(self) -> bool:
        """Swap the refresh token for a new access token. False if there is none to swap."""
        if not (self._login and self._login.refresh_token and self._login.client):
            return False
        from secjudge.sync import oauth

        self._login = await oauth.refresh(self._login, self._login.client, self._network)
        save_login(self._login)  # At once: the issuer may have retired the old refresh token.
        return True


def log_in_with_token(url: URL, pasted: str) -> Path:
    token = pasted.strip().removeprefix("\ufeff")
    _authorization(token)
    return save_login(Login(origin=origin_of(url), token=token))


async def log_out(url: URL, settings: Settings) -> bool:
    """Delete the saved login, and ask its issuer to revoke it. False if there was none."""
    origin, login = origin_of(url), None
    with suppress(InputError):  # A damaged login is deleted all the same.
        login = load_login(origin)
    deleted = delete_login(origin)
    if login and login.client and login.client.revocation_url:
        try:
            from secjudge.sync import oauth

            await oauth.revoke(login, login.client, settings.network)
        except SecjudgeError as error:
            log.warning("The token is deleted here, but was not revoked: %s.", error.cause)
    return deleted


def _authorization(token: str) -> str:
    found = _PASTED.fullmatch(token)
    if not found:
        raise InputError(
            "The sync token is empty, or holds a space or a character that a header cannot carry",
            "Copy it again, on one line.",
        )
    redaction.remember(found[2])
    return f"{(found[1] or 'Bearer').title()} {found[2]}"

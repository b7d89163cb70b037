"""OAuth for a command-line program: the code flow with PKCE and a loopback redirect (RFC 8252).

Authlib composes the messages, and our guarded client carries them.
"""

import asyncio
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta, Struct
from yarl import URL

from secjudge.core import redaction
from secjudge.core.errors import InputError, ServiceError, missing_extra
from secjudge.core.http import Endpoint, Reply
from secjudge.core.output import shorten
from secjudge.core.settings import Network, Settings
from secjudge.sync.discovery import Provider, discover
from secjudge.sync.logins import Client, Login, origin_of, save_login
from secjudge.sync.settings import CLIENT_SECRET, SyncSettings

try:
    from authlib.oauth2 import ClientAuth
    from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
    from authlib.oauth2.rfc7009 import prepare_revoke_token_request
    from authlib.oauth2.rfc7636 import create_s256_code_challenge
except ImportError:
    raise missing_extra("Logging in with OAuth", "sync") from None

_SIGN_IN_SECONDS = 300
_RENEW_EARLY_SECONDS = 30

_Token = Annotated[str, Meta(pattern=r"\A[!-~]+\Z", max_length=16_384)]


class _Tokens(Struct):
    access_token: _Token
    token_type: Annotated[str, Meta(pattern=r"\A(?i:bearer)\Z")] = "bearer"  # noqa: S105
    expires_in: Annotated[float, Meta(ge=0, le=2**40)] | None = None
    refresh_token: _Token | None = None


async def log_in(
    url: URL, settings: Settings, chosen: SyncSettings, show: Callable[[str], None]
) -> Path:
    """Have the user sign in at the address given to `show`, and save the login for `url`."""
    if not (chosen.issuer and chosen.client_id):
        raise InputError(
            "Logging in with OAuth needs both an issuer and a client id",
            "Give --issuer and --client-id, or set them under [sync] in secjudge.toml.",
        )
    provider = await discover(chosen.issuer, chosen.issuer_origins, settings.network)
    client = _client(provider, chosen.client_id, settings.secret(CLIENT_SECRET))
    offline = "offline_access" in (provider.scopes_supported or ())
    state, verifier = secrets.token_hex(24), secrets.token_hex(48)
    async with _listening(chosen.redirect_port, state) as (redirect_uri, answer):
        show(
            prepare_grant_uri(
                provider.authorization_endpoint,
                client.id,
                "code",
                redirect_uri,
                chosen.scope or ("openid offline_access" if offline else "openid"),
                state,
                code_challenge=create_s256_code_challenge(verifier),
                code_challenge_method="S256",
            )
        )
        try:
            code = _code(await asyncio.wait_for(answer, _SIGN_IN_SECONDS), provider)
        except TimeoutError:
            raise ServiceError(
                f"Nobody signed in within {_SIGN_IN_SECONDS} s", "Run 'secjudge login' again."
            ) from None
    form = prepare_token_request(
        "authorization_code", redirect_uri=redirect_uri, code=code, code_verifier=verifier
    )
    blank = Login(origin=origin_of(url), token="", client=client)
    fix = f"Check the client id, and {CLIENT_SECRET} if the client has a secret."
    return save_login(await _with_new_tokens(blank, client, form, settings.network, fix))


async def refresh(login: Login, client: Client, network: Network) -> Login:
    form = prepare_token_request("refresh_token", refresh_token=login.refresh_token)
    fix = "The login has ended: run 'secjudge login' again."
    return await _with_new_tokens(login, client, form, network, fix)


async def revoke(login: Login, client: Client, network: Network) -> None:
    form, _ = prepare_revoke_token_request(login.refresh_token or login.token)
    reply = await _post(client.revocation_url or "", client, form, network)
    if reply.status != 200:
        raise ServiceError(f"The issuer answered {reply.status}")


def _client(provider: Provider, client_id: str, secret: str | None) -> Client:
    offered = provider.token_endpoint_auth_methods_supported or ["client_secret_basic"]
    method = "client_secret_basic" if "client_secret_basic" in offered else "client_secret_post"
    return Client(
        id=client_id,
        secret=secret,
        auth_method=method if secret else "none",
        token_url=provider.token_endpoint,
        revocation_url=provider.revocation_endpoint,
    )


@asynccontextmanager
async def _listening(
    port: int, state: str
) -> AsyncIterator[tuple[str, asyncio.Future[Mapping[str, str]]]]:
    """The redirect URI, and the query that the browser will bring to it."""
    answer: asyncio.Future[Mapping[str, str]] = asyncio.get_running_loop().create_future()

    async def receive(request: web.BaseRequest) -> web.Response:
        # Any page can make a browser call this port. Only the issuer knows the state.
        given = request.query.get("state", "").encode(errors="replace")
        if answer.done() or not secrets.compare_digest(given, state.encode()):
            return web.Response(status=400, text="This is not the sign-in that secjudge awaits.")
        answer.set_result(request.query)
        return web.Response(text="You can close this tab and return to secjudge.")

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise InputError(
            f"Port {port} cannot be opened for the sign-in redirect",
            "Free it, or change redirect_port under [sync] in secjudge.toml.",
        ) from None
    runner = web.ServerRunner(web.Server(receive, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/callback", answer
    finally:
        await runner.cleanup()


def _code(query: Mapping[str, str], provider: Provider) -> str:
    if query.get("iss", provider.issuer) != provider.issuer:  # RFC 9207.
        raise ServiceError("The sign-in was answered by another issuer", "Check the issuer's URL.")
    if "error" in query or not query.get("code"):
        reason = f"{query.get('error', 'no code came')} {query.get('error_description', '')}"
        raise ServiceError(
            f"The issuer refused the sign-in: {shorten(redaction.mask(reason), 300)}",
            "Check the client id and scope, then run 'secjudge login' again.",
        )
    redaction.remember(query["code"])
    return query["code"]


async def _with_new_tokens(
    login: Login, client: Client, form: str, network: Network, fix: str
) -> Login:
    reply = await _post(client.token_url, client, form, network)
    if reply.status != 200:
        raise ServiceError(
            f"The issuer gave no token (HTTP {reply.status}): {reply.excerpt()}",
            fix if reply.status in (400, 401, 403) else "Check the issuer, and try again.",
        )
    try:
        tokens = msgspec.json.decode(reply.body, type=_Tokens, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # The reply is not quoted: it may hold a token.
        raise ServiceError("The issuer's reply holds no bearer token", fix) from None
    for secret in (tokens.access_token, tokens.refresh_token):
        redaction.remember(secret or "")
    life = tokens.expires_in
    return msgspec.structs.replace(
        login,
        token=tokens.access_token,
        renew_at=time.time() + life - min(life / 2, _RENEW_EARLY_SECONDS) if life else None,
        refresh_token=tokens.refresh_token or login.refresh_token,
    )


async def _post(url: str, client: Client, form: str, network: Network) -> Reply:
    _, headers, body = ClientAuth(client.id, client.secret, client.auth_method).prepare(
        "POST", url, {"Content-Type": "application/x-www-form-urlencoded"}, form
    )
    redaction.remember(headers.get("Authorization", "").removeprefix("Basic "))
    async with Endpoint("the issuer", url, network, timeout=30) as endpoint:
        return await endpoint.request("POST", data=body.encode(), headers=headers)

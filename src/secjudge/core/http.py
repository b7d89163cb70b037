"""Every request goes through an `Endpoint`: one guarded origin and the credential bound to it."""

import logging
import math
import random
import socket
import ssl
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NamedTuple, Self

import aiohttp
import msgspec
from aiohttp.abc import AbstractResolver, ResolveResult

from secjudge.core import guard, limits, redaction
from secjudge.core.errors import InputError, ServiceError
from secjudge.core.output import shorten
from secjudge.core.settings import Network

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 5


class TransportError(ServiceError):
    """No complete reply came. The server may or may not have acted on the request."""


class UnreachableError(TransportError):
    """No connection was made, so the request was certainly not sent."""


class TimedOutError(TransportError):
    """The reply did not finish in time."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def excerpt(self) -> str:
        """The start of the body, safe to put in a message."""
        return shorten(redaction.mask(self.body[:4000].decode(errors="replace")), 300)

    def wait_hint(self) -> float | None:
        """How many seconds the server asked us to wait, if it gave a usable figure."""
        readings: tuple[tuple[str, Callable[[str], float]], ...] = (
            ("retry-after-ms", lambda text: float(text) / 1000),
            ("Retry-After", float),
            ("Retry-After", lambda text: parsedate_to_datetime(text).timestamp() - time.time()),
        )
        for header, read in readings:
            try:
                seconds = read(self.headers[header])
            except (KeyError, ValueError, OverflowError):
                continue
            if math.isfinite(seconds) and seconds >= 0:
                return seconds
        return None


def backoff(failures: int) -> float:
    """Seconds to wait after this many failures in a row: 0.5 doubling up to 8, with jitter."""
    return min(0.25 * 2.0 ** min(failures, 10), 8) * random.uniform(0.6, 1)


class _CheckingResolver(AbstractResolver):
    """Checks every address of a name. aiohttp connects to these, so DNS cannot swap them."""

    def __init__(self, resolver: AbstractResolver, allow_private: bool) -> None:
        self._resolver, self._allow_private = resolver, allow_private

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        results = await self._resolver.resolve(host, port, family)
        for result in results:
            guard.check_address(ip_address(result["host"]), host, self._allow_private)
        return results

    async def close(self) -> None:
        await self._resolver.close()


class Endpoint:
    """A client for one URL and the paths below it. Use it with `async with`.

    It follows no redirect and reads no proxy variable, `.netrc` or cookie.
    """

    def __init__(
        self,
        name: str,
        url: str,
        network: Network,
        *,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 60,
        resolver: AbstractResolver | None = None,
    ) -> None:
        """`name` says in messages who this is, as in "the judge"."""
        self.url = guard.check_url(url, network.allow_private_urls, name)
        self._proxy = guard.check_url(network.proxy, True, "the proxy") if network.proxy else None
        # The origin alone: a webhook's path is its secret.
        self.name = f"{name} at {self.url.origin()}"
        self._network, self._timeout, self._resolver = network, timeout, resolver
        uses_tls = any(each and each.scheme == "https" for each in (self.url, self._proxy))
        self._tls = _tls_context(network.ca_bundle) if uses_tls or network.ca_bundle else True
        self._headers = _merged({"Accept": "application/json", "User-Agent": "secjudge"}, headers)
        if token:
            redaction.remember(token)
            self._headers = _merged(self._headers, {"Authorization": f"Bearer {token}"})
        if any(key.lower() == "authorization" for key in self._headers):
            self.warn_if_unencrypted()
        if not all(f"{key}{value}".isprintable() for key, value in self._headers.items()):
            raise InputError(
                f"A token or header for {self.name} holds a line break or control character",
                "Copy it again, on one line.",
            )

    def warn_if_unencrypted(self) -> None:
        if self.url.scheme == "http" and not guard.is_loopback(self.url):
            log.warning("The token for %s travels unencrypted. Prefer https.", self.name)

    async def __aenter__(self) -> Self:
        # Behind a proxy the only name resolved here is the proxy's, which the user chose.
        allow_private = self._network.allow_private_urls or self._proxy is not None
        resolver = _CheckingResolver(self._resolver or aiohttp.ThreadedResolver(), allow_private)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(resolver=resolver, ssl=self._tls, limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str = "",
        *,
        params: Mapping[str, str] | None = None,
        json: Any = None,
        data: bytes | Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        seconds: float | None = None,
        limit: limits.Limit = limits.RESPONSE_SIZE,
        sink: Callable[[bytes], object] | None = None,
    ) -> Reply:
        """Send one request and return the reply, whatever its status.

        With `sink`, the body of a 200 is handed over piece by piece instead of being kept.
        """
        url = (self.url / path).with_query(self.url.query) if path else self.url
        if json is not None:
            data = msgspec.json.encode(json)
            headers = _merged({"Content-Type": "application/json"}, headers)
        seconds = seconds or self._timeout
        try:
            async with self._session.request(
                method,
                url,
                params=params,
                data=data,
                # Not the session's defaults: aiohttp shows those to a proxy, the token included.
                headers=_merged(self._headers, headers),
                allow_redirects=False,
                proxy=self._proxy,
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=_CONNECT_SECONDS),
            ) as response:
                body, size = bytearray(), 0
                keep = sink if sink and response.status == 200 else body.extend
                async for piece in response.content.iter_any():
                    size += len(piece)
                    if size > limit.most:
                        raise ServiceError(limit.exceeded(f"The reply of {self.name}").cause)
                    keep(piece)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._explain(error, seconds) from None
        log.debug("%s %s %s: %d, %d bytes", method, self.name, path, response.status, size)
        return Reply(response.status, response.headers, bytes(body))

    def _explain(self, error: Exception, seconds: float) -> TransportError:
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return UnreachableError(
                f"The TLS certificate of {self.name} is not trusted: {error.certificate_error}",
                "Name its CA bundle in SECJUDGE_CA_BUNDLE, or as ca_bundle in secjudge.toml.",
            )
        if isinstance(error, aiohttp.ClientHttpProxyError | aiohttp.ClientProxyConnectionError):
            reason = f"HTTP {error.status}" if hasattr(error, "status") else "no connection"
            return UnreachableError(
                f"The proxy gave no way to {self.name} ({reason})", "Check the proxy setting."
            )
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            reason = getattr(error, "strerror", None) or "no answer"
            return UnreachableError(
                f"Cannot connect to {self.name} ({reason})",
                "Check the URL and that the server is running.",
            )
        if isinstance(error, TimeoutError):
            return TimedOutError(
                f"No complete reply from {self.name} within the time limit of {seconds:g} s",
                "Check the server, or raise the timeout setting.",
            )
        return TransportError(
            f"The connection to {self.name} broke ({type(error).__name__})",
            "Run the command again.",
        )


def _merged(headers: Mapping[str, str], others: Mapping[str, str] | None) -> dict[str, str]:
    """`others` replace headers of the same name, in any letter case."""
    pairs = (*headers.items(), *(others or {}).items())
    return dict({key.lower(): (key, value) for key, value in pairs}.values())


def _tls_context(ca_bundle: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not ca_bundle:
        return context
    # Added to the system's roots: one run may talk to a cluster's server and to a public judge.
    try:
        context.load_verify_locations(Path(ca_bundle).expanduser())
    except OSError as error:
        raise InputError(
            f"The CA bundle {ca_bundle} cannot be loaded ({error.strerror})", "Name a PEM file."
        ) from None
    return context

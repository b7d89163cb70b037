"""An OIDC issuer's discovery document, which is untrusted: it cannot send us elsewhere."""

from msgspec import Struct
from yarl import URL

from secjudge.core import guard
from secjudge.core.errors import InputError, ServiceError
from secjudge.core.files import convert
from secjudge.core.http import Endpoint
from secjudge.core.output import shorten
from secjudge.core.records import parse_json
from secjudge.core.settings import Network

_WELL_KNOWN = "/.well-known/openid-configuration"


class Provider(Struct, kw_only=True):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    revocation_endpoint: str | None = None
    scopes_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None


async def discover(issuer: str, other_origins: tuple[str, ...], network: Network) -> Provider:
    """The issuer's endpoints, each checked to be on an origin that the user named."""
    issuer = issuer.removesuffix(_WELL_KNOWN).rstrip("/")
    named = [_secure(text, network, "the issuer").origin() for text in (issuer, *other_origins)]
    async with Endpoint("the issuer", issuer + _WELL_KNOWN, network, timeout=30) as endpoint:
        reply = await endpoint.request("GET")
    if reply.status != 200:
        raise ServiceError(
            f"No discovery document came from {endpoint.name} (HTTP {reply.status})",
            f"Check the issuer's URL: {_WELL_KNOWN} must be below it.",
        )
    where = f"The discovery document of {endpoint.name}"
    try:
        provider = convert(parse_json(reply.body, where), Provider, where)
    except InputError as error:
        raise ServiceError(error.cause, "Check the issuer's URL.") from None
    if provider.issuer.rstrip("/") != issuer:
        raise InputError(
            f"{where} is for another issuer, {shorten(provider.issuer, 200)}",
            "If that is your issuer, name it exactly so.",
        )
    for field in ("authorization_endpoint", "token_endpoint", "revocation_endpoint"):
        if (text := getattr(provider, field)) is None:
            continue
        url = _secure(text, network, f"the issuer's {field}")
        if str(url.origin()) not in map(str, named):
            raise InputError(
                f"{where} puts its {field} on another origin, {url.origin()}",
                "If you trust that origin, add it to issuer_origins under [sync] in secjudge.toml.",
            )
        setattr(provider, field, str(url))
    return provider


def _secure(text: str, network: Network, name: str) -> URL:
    url = guard.check_url(text, network.allow_private_urls, name)
    if url.scheme != "https" and not guard.is_loopback(url):
        raise InputError(
            f"Cannot contact {name}: {url.origin()} would carry tokens unencrypted", "Use https."
        )
    return url

"""Which URLs and addresses may be contacted.

The ranges are spelt out because the flags of `ipaddress` miss some and change between releases.
"""

import re
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from secjudge.core.errors import InputError

Address = IPv4Address | IPv6Address

_NEVER = [
    ip_network(block)
    for block in (
        *("0.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "240.0.0.0/4"),
        *("::/128", "fe80::/10", "ff00::/8"),
        *("fd00:ec2::254/128", "100.100.100.200/32", "168.63.129.16/32"),  # Cloud metadata.
    )
]
_PRIVATE = [
    ip_network(block)
    for block in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "100.64.0.0/10"),
        *("192.0.0.0/24", "198.18.0.0/15", "::1/128", "fc00::/7", "fec0::/10"),
        "64:ff9b:1::/48",  # NAT64 within one network.
    )
]
_ENDING_IN_IPV4 = [ip_network(block) for block in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]
_METADATA_NAMES = ("metadata.google.internal", "metadata.goog")
_INTERNAL_NAME = re.compile(r"(^|\.)(localhost|local|internal|svc|kubernetes\.default)$")


class RefusedUrlError(InputError):
    """The guard does not allow this URL or address."""


def check_url(text: str, allow_private: bool, name: str | None = None) -> URL:
    """Parse a URL and check its form and host. Connect with the returned value, not with `text`.

    `name` says in a refusal whose URL it is, as in "the judge".
    """
    try:
        return _checked(text, allow_private)
    except RefusedUrlError as error:
        if name is None:
            raise
        raise RefusedUrlError(f"Cannot contact {name}: {error.cause}", error.fix) from None


def _checked(text: str, allow_private: bool) -> URL:
    if re.search(r"[\\\s\x00-\x1f\x7f]", text):
        raise _malformed("holds a backslash, a space or a control character")
    if re.match(r"[^/]*//[^/?#]*@", text):
        raise _malformed("holds a user name or password")
    try:
        url = URL(text)
        host = (url.raw_host or "").lower().removesuffix(".")
        if url.scheme not in ("http", "https") or not host:
            raise _malformed("does not start with http:// or https:// and a host")
        if "%" in host:
            raise _malformed("holds a zone id or an escape in its host")
        address = literal_address(host)
        # aiohttp takes any digits and dots for an address, and would not ask our resolver.
        if not address and (host.replace(".", "").isdigit() or "" in host.split(".")):
            raise _malformed("has a host that is neither a name nor an address")
        url = url.with_host(str(address or host)).with_fragment(None)
    except (ValueError, IndexError):
        raise _malformed("has a host or port that cannot be parsed") from None
    if address:  # Literal addresses never reach the resolver, where names are checked.
        check_address(address, host, allow_private)
    elif host in _METADATA_NAMES:
        raise _never(host)
    elif not allow_private and _INTERNAL_NAME.search(host):
        raise _private(host)
    return url


def check_address(address: Address, host: str, allow_private: bool) -> None:
    address = _unwrap(address)
    shown = host if host == str(address) else f"{host} ({address})"
    if any(address in block for block in _NEVER):
        raise _never(shown)
    if not allow_private and any(address in block for block in _PRIVATE):
        raise _private(shown)


def literal_address(host: str) -> Address | None:
    """The address that a numeric host means, in the C library's odd spellings too."""
    try:
        return ip_address(host) if ":" in host else IPv4Address(socket.inet_aton(host))
    except OSError:
        return None


def is_loopback(url: URL) -> bool:
    address = literal_address(url.raw_host or "")
    return _unwrap(address).is_loopback if address else url.raw_host == "localhost"


def _unwrap(address: Address) -> Address:
    if isinstance(address, IPv4Address) or int(address) <= 1:
        return address
    if any(address in block for block in _ENDING_IN_IPV4):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def _malformed(problem: str) -> RefusedUrlError:
    # The URL is not repeated: a malformed one may hold a password.
    return RefusedUrlError(f"the URL {problem}", "Write it as https://host[:port]/path.")


def _never(host: str) -> RefusedUrlError:
    return RefusedUrlError(
        f"{host} is a metadata, link-local, multicast or unspecified address, always refused",
        "Name the service's own address; for this machine, use 127.0.0.1.",
    )


def _private(host: str) -> RefusedUrlError:
    return RefusedUrlError(
        f"{host} is a private address, and allow_private_urls is false",
        "Use a public address, or set allow_private_urls = true.",
    )

import asyncio
import gzip
import logging
import socket
import ssl
import threading
import time
from email.utils import formatdate

import pytest
import trustme
from support.server import Response

from secjudge.core.errors import InputError, ServiceError
from secjudge.core.http import Endpoint, Reply, TimedOutError, TransportError, UnreachableError
from secjudge.core.settings import Network

TOKEN = "canary-token-value"


def get(url, path="", *, network=None, sent=None, **options):
    async def request():
        async with Endpoint("the server", url, network or Network(), **options) as endpoint:
            return await endpoint.request("GET", path, headers=sent)

    return asyncio.run(request())


@pytest.fixture
def tls_server(serve, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return serve(lambda request: "secure", tls=context)


def test_certificates_are_verified(tls_server):
    with pytest.raises(UnreachableError, match="not trusted.*SECJUDGE_CA_BUNDLE"):  # noqa: RUF043
        get(f"https://localhost:{tls_server.port}", token=TOKEN)
    assert not tls_server.requests


def test_a_ca_bundle_is_trusted_for_the_certified_name_only(tls_server):
    network = Network(ca_bundle="ca.pem")
    assert get(f"https://localhost:{tls_server.port}", network=network).body == b"secure"
    with pytest.raises(UnreachableError, match="not trusted"):
        get(tls_server.url, network=network)


@pytest.mark.parametrize("name", ["missing.pem", "junk.pem"])
def test_a_bad_ca_bundle_is_named(name, tmp_path):
    (tmp_path / "junk.pem").write_text("junk")
    with pytest.raises(InputError, match=name):
        Endpoint("it", "https://127.0.0.1", Network(ca_bundle=name))


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_no_redirect_is_followed(serve, status):
    other = serve(lambda request: "other")
    server = serve(lambda request: Response(status, "", {"Location": other.url}))
    assert get(server.url, token=TOKEN).status == status
    assert not other.requests


@pytest.mark.parametrize("path", ["a?b#c", "../../x", "@other.test", "http://other.test/x"])
def test_a_path_cannot_leave_the_origin(serve, path):
    server = serve(lambda request: "here")
    assert get(f"{server.url}/v1?version=2", path, token=TOKEN).body == b"here"
    assert server.requests[0].query == {"version": "2"}


def test_proxy_variables_and_netrc_are_ignored(serve, monkeypatch, tmp_path):
    proxy, server = serve(lambda request: "proxy"), serve(lambda request: "direct")
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert get(server.url).body == b"direct"
    assert "Authorization" not in server.requests[0].headers


def test_a_named_proxy_is_used(serve):
    proxy = serve(lambda request: request.headers["Host"])
    assert get("http://judge.test/", network=Network(False, proxy=proxy.url)).body == b"judge.test"


def test_a_proxy_sees_no_credential_for_an_https_server():
    seen = []

    def refuse_tunnel():
        with listener.accept()[0] as connection:
            seen.append(connection.recv(10_000).decode())
            connection.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse_tunnel, daemon=True).start()
        network = Network(proxy=f"http://127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(UnreachableError, match=r"proxy.*407"):
            get("https://judge.test/", network=network, token=TOKEN, headers={"X-Key": TOKEN})
    assert seen[0].startswith("CONNECT judge.test:443")
    assert TOKEN not in seen[0]


def test_headers_replace_each_other_in_any_letter_case(serve):
    server = serve(lambda request: "")
    get(server.url, token=TOKEN, headers={"authorization": "x"}, sent={"ACCEPT": "text/plain"})
    assert server.requests[0].headers.get_all("Authorization") == [f"Bearer {TOKEN}"]
    assert server.requests[0].headers.get_all("Accept") == ["text/plain"]


@pytest.mark.parametrize(
    ("url", "warned"),
    [("http://judge.test", True), ("https://judge.test", False), ("http://localhost", False)],
)
def test_a_token_over_plain_http_draws_a_warning(url, warned, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("secjudge"), "propagate", True)
    Endpoint("it", url, Network(), token=TOKEN)
    assert ("unencrypted" in caplog.text) == warned


def test_a_token_cannot_add_a_header():
    with pytest.raises(InputError, match="line break"):
        Endpoint("it", "http://127.0.0.1", Network(), token="abc\r\nX-Admin: 1")


def test_an_echoed_token_is_masked(serve):
    server = serve(lambda request: Response(401, f"Bad: {request.headers['Authorization']}"))
    assert get(server.url, token=TOKEN).excerpt() == "Bad: Bearer [REDACTED]"


def test_the_size_limit_counts_decompressed_bytes(serve):
    bomb = gzip.compress(bytes(2**25))
    server = serve(lambda request: Response(200, bomb, {"Content-Encoding": "gzip"}))
    with pytest.raises(ServiceError, match="response size limit of 16 MiB"):
        get(server.url)


def test_the_time_limit_covers_the_whole_reply(serve):
    def drip():
        while True:
            yield b"."
            time.sleep(0.02)

    with pytest.raises(TimedOutError, match=r"0\.3 s"):
        get(serve(lambda request: Response(200, drip())).url, timeout=0.3)


@pytest.mark.parametrize("response", [None, Response(200, "plain", {"Content-Encoding": "gzip"})])
def test_a_broken_reply_is_a_transport_error(serve, response):
    with pytest.raises(TransportError, match="broke"):
        get(serve(lambda request: response).url)


def test_a_closed_port_is_unreachable(serve):
    server = serve(lambda request: "")
    server.close()
    with pytest.raises(UnreachableError, match="Cannot connect to the server"):
        get(server.url)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "Retry-After": "9"}, 0.25),
        ({"retry-after-ms": "soon", "Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "0"}, 0),
        *(({"Retry-After": bad}, None) for bad in ("-1", "nan", "inf", "", formatdate(0))),
        ({}, None),
    ],
)
def test_wait_hints(headers, seconds):
    assert Reply(429, headers, b"").wait_hint() == seconds


def test_a_wait_hint_can_be_a_date(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000)
    assert Reply(429, {"Retry-After": formatdate(1030, usegmt=True)}, b"").wait_hint() == 30

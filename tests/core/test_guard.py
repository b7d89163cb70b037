"""The address rules. Names resolve through an injected resolver; only loopback is contacted."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, ip_network

import pytest
from aiohttp.abc import AbstractResolver
from hypothesis import given
from hypothesis import strategies as st

from secjudge.core.guard import RefusedUrlError, check_url
from secjudge.core.http import Endpoint
from secjudge.core.settings import Network

NEVER = [
    *("0.0.0.0", "0.1.2.3", "169.254.169.254", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
    *("::", "fe80::1", "ff02::1", "fd00:ec2::254", "100.100.100.200", "168.63.129.16"),
    *("::ffff:169.254.169.254", "::169.254.0.1", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::1"),
]
PRIVATE = [
    *("10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.0.1", "127.0.0.1", "127.9.9.9"),
    *("100.64.0.1", "192.0.0.8", "198.19.0.1", "::1", "fc00::1", "fdff::1", "fec0::1"),
    *("::ffff:100.64.0.1", "::10.0.0.1", "64:ff9b::7f00:1", "2002:c0a8:1::", "64:ff9b:1::1"),
]
PUBLIC = ["203.0.113.7", "172.32.0.1", "100.128.0.1", "2001:db8::1", "::ffff:203.0.113.7"]


def url_of(address):
    return f"http://[{address}]/" if ":" in address else f"http://{address}/"


def outcome(url):
    """Under allow_private_urls true, then false. Nothing is contacted."""

    def allowed(private):
        try:
            return bool(check_url(url, private))
        except RefusedUrlError:
            return False

    return allowed(True), allowed(False)


class Resolver(AbstractResolver):
    """Gives each list of addresses in turn."""

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def resolve(self, host, port=0, family=0):
        self.asked.append(host)
        return [
            {"hostname": host, "host": each, "port": port, "proto": 0, "flags": 0}
            | {"family": socket.AF_INET6 if ":" in each else socket.AF_INET}
            for each in self.answers.pop(0)
        ]

    async def close(self):
        pass


@pytest.fixture
def no_connections(monkeypatch):
    """Should the guard ever fail, the test fails before anything is dialled."""

    def refuse(*arguments, **options):
        pytest.fail("The guard let a connection begin")

    monkeypatch.setattr("aiohappyeyeballs.start_connection", refuse)


def get(url, resolver, allow_private=True):
    async def request():
        async with Endpoint("it", url, Network(allow_private), resolver=resolver) as endpoint:
            return await endpoint.request("GET")

    return asyncio.run(request())


@pytest.mark.parametrize(
    ("addresses", "expected"),
    [(NEVER, (False, False)), (PRIVATE, (True, False)), (PUBLIC, (True, True))],
)
def test_literal_addresses(addresses, expected):
    assert {each: outcome(url_of(each)) for each in addresses} == dict.fromkeys(addresses, expected)


@pytest.mark.parametrize("address", [*NEVER, "fe80::1%eth0"])
def test_a_name_that_resolves_to_a_forbidden_address_is_always_refused(address, no_connections):
    with pytest.raises(RefusedUrlError, match="always refused"):
        get("http://judge.test/", Resolver([address]))


@pytest.mark.parametrize("address", PRIVATE)
def test_a_name_that_resolves_to_a_private_address_obeys_the_switch(address, no_connections):
    with pytest.raises(RefusedUrlError, match="allow_private_urls"):
        get("http://judge.test/", Resolver([address]), allow_private=False)


def test_every_address_of_a_name_is_checked(no_connections):
    with pytest.raises(RefusedUrlError, match="always refused"):
        get("http://judge.test/", Resolver(["127.0.0.1", "169.254.0.1"]))


def test_the_checked_address_is_the_one_connected_to(serve):
    server = serve(lambda request: "hello")
    resolver = Resolver(["127.0.0.1"])  # A second look-up would find no answer left.
    assert get(f"http://Judge.Test.:{server.port}/", resolver).body == b"hello"
    assert resolver.asked == ["judge.test"]
    assert server.requests[0].headers["Host"] == f"judge.test:{server.port}"


@pytest.mark.parametrize(
    "url",
    [
        *("", "judge.test/v1", "//judge.test", "ftp://judge.test", "file:///etc/hosts", "http://"),
        *("http://u:hunter2@judge.test", "http://@judge.test", "http://u:hunter2\u2100@judge.test"),
        *("http://a.test\\@b.test", "http://a.test/a b", " http://a.test", "http://a.test/\r\nX"),
        *("http://a\x00.test", "http://[fd00::1%25eth0]/", "http://%31.test", "http://[::1"),
        *("http://a.test:99999", "http://a.test:hunter2", "http://1.2.3.4.5", "http://127.0.0.1.."),
        *("http://999.1.1.1", "http://08.0.0.1", "http://a..test"),
    ],
)
def test_a_malformed_url_is_refused_and_not_repeated(url):
    with pytest.raises(RefusedUrlError) as refusal:
        check_url(url, True, "the judge")
    assert str(refusal.value).startswith("Cannot contact the judge: the URL")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("host", ["2130706433", "0x7f000001", "0177.0.0.1", "127.1", "127.0.0.1."])
def test_numeric_hosts_are_read_as_the_c_library_reads_them(host):
    assert check_url(f"http://{host}/", True).host == "127.0.0.1"
    assert outcome(f"http://{host}/") == (True, False)


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("0", (False, False)),
        ("１６９。２５４。０。１", (False, False)),
        ("METADATA.google.internal.", (False, False)),
        ("kubernetes.default", (True, False)),
        ("localhost", (True, False)),
        ("judge.ns.svc.cluster.local", (True, False)),
        ("notlocal.example", (True, True)),
    ],
)
def test_names(host, expected):
    assert outcome(f"http://{host}/") == expected


BLOCKS = ["10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "224.0.0.0/4", "203.0.113.0/24"]


@given(st.one_of(st.ip_addresses(network=ip_network(block)) for block in [*BLOCKS, "1.0.0.0/8"]))
def test_every_spelling_of_an_address_is_judged_alike(address: IPv4Address):
    number = int(address)
    spellings = [str(number), hex(number), ".".join(f"0{part:o}" for part in address.packed)]
    spellings += [f"[{prefix}{address}]" for prefix in ("::ffff:", "::", "64:ff9b::")]
    spellings.append(f"[{IPv6Address(0x2002 << 112 | number << 80)}]")
    assert {outcome(f"http://{each}/") for each in spellings} == {outcome(f"http://{address}/")}


URL_PIECES = st.sampled_from([*"/:@[].%#?-", "::1", "127", "0x", "a", "xn--", "é", "。", "80"])


@given(st.lists(URL_PIECES | st.text(max_size=2), max_size=8).map("".join))
def test_a_url_is_refused_or_means_the_same_when_parsed_again(rest):
    try:
        url = check_url(f"http://{rest}", True)
    except RefusedUrlError:
        return
    assert str(check_url(str(url), True)) == str(url)
    assert url.user is None

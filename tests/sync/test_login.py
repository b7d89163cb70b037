import base64
import hashlib
import io
import json
import stat
import webbrowser
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import oidc_provider_mock
import pytest
from support.server import Response

from secjudge.sync import oauth

TOKEN, SECRET = "canary-sync-token", "canary-client-secret"


def fetch(url, form=None, headers=None):
    parts = urlsplit(url)
    headers = {"Content-Type": "application/x-www-form-urlencoded", **(headers or {})}
    with closing(HTTPConnection(parts.netloc, timeout=20)) as connection:
        method = "GET" if form is None else "POST"
        connection.request(method, f"{parts.path}?{parts.query}", urlencode(form or {}), headers)
        return connection.getresponse()


def saved_files():
    return list(Path(".config").rglob("*.json"))


def saved():
    (path,) = saved_files()
    return json.loads(path.read_text())


def expire():
    saved_files()[0].write_text(json.dumps(saved() | {"renew_at": 1}))


@pytest.fixture(autouse=True)
def a_run_and_no_real_browser(store_run, monkeypatch):
    store_run()
    monkeypatch.setattr(oauth, "_SIGN_IN_SECONDS", 20)
    monkeypatch.setattr(webbrowser, "open", lambda address: pytest.fail("A browser was opened"))


@pytest.fixture
def paste(cli, monkeypatch):
    def log_in(text, *flags):
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        return cli("login", "--verbose", *flags)

    return log_in


@pytest.mark.parametrize(
    ("pasted", "header"),
    [
        (f"\ufeff{TOKEN}\r\n", f"Bearer {TOKEN}"),
        (f" Authorization: bearer {TOKEN}", f"Bearer {TOKEN}"),
        (f"Basic {TOKEN}", f"Basic {TOKEN}"),
    ],
)
def test_a_pasted_token_is_private_and_used_until_logout(cli, paste, receiver, pasted, header):
    outcome = paste(pasted)
    assert outcome.code == 0 and TOKEN not in str(outcome)
    (path,) = saved_files()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    cli("sync")
    assert "Logged out" in cli("logout").out
    assert "No login" in cli("logout").out
    cli("sync")
    assert (receiver.authorizations, saved_files()) == ([header, None], [])


@pytest.mark.parametrize("pasted", ["", "\n", "two words", "one\ntwo", "é", "x" * 20_000])
def test_a_bad_paste_is_refused_and_keeps_the_old_login(paste, receiver, pasted):
    paste(TOKEN)
    assert (paste(pasted).code, saved()["token"]) == (2, TOKEN)


def test_a_saved_token_goes_only_to_its_own_origin(cli, paste, receiver, serve):
    other = serve(lambda request: b"")
    paste(TOKEN)
    cli("sync", "--endpoint", other.url)
    cli("sync", "--endpoint", receiver.url.replace("127.0.0.1", "localhost"))
    cli("sync", "--endpoint", f"{receiver.url}/another/path")
    assert other.requests[0].headers["Authorization"] is None
    assert receiver.authorizations == [None, f"Bearer {TOKEN}"]


def test_the_variable_outranks_a_login_and_is_never_shown(cli, paste, receiver, monkeypatch):
    paste("the-saved-token")
    Path(".env").write_text(f"SECJUDGE_SYNC_TOKEN={TOKEN}\nJUDGE_API_KEY=the-judge-key\n")
    receiver.script = lambda request: Response(401, f"Bad {request.headers['Authorization']}")
    outcome = cli("sync", "--verbose")
    assert receiver.authorizations == [f"Bearer {TOKEN}"]
    assert "SECJUDGE_SYNC_TOKEN" in outcome.err and TOKEN not in str(outcome)
    assert "still set" in cli("logout").err


@pytest.mark.parametrize("content", ["{", "[]", '{"version": 2}', '{"version": 1, "token": 5}'])
def test_a_damaged_or_newer_login_is_named_and_can_be_removed(cli, paste, receiver, content):
    paste(TOKEN)
    saved_files()[0].write_text(content)
    outcome = cli("sync")
    assert outcome.code == 2 and "damaged, or from a newer" in outcome.err
    assert (cli("logout").code, saved_files()) == (0, [])


def test_login_and_logout_need_to_know_the_endpoint(cli, paste):
    assert (cli("logout").code, paste(TOKEN).code) == (0, 2)
    paste(TOKEN, "--endpoint", "http://127.0.0.1:1")
    assert "--endpoint" in cli("logout").err


@pytest.fixture
def provider(monkeypatch, receiver):
    """The URL of an independent OIDC provider. The receiver accepts only its live tokens."""
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    monkeypatch.setenv("SECJUDGE_SYNC_CLIENT_SECRET", SECRET)
    monkeypatch.setattr(
        webbrowser, "open", lambda address: fetch(fetch(address, {"sub": "me"}).headers["Location"])
    )
    with oidc_provider_mock.run_server_in_thread() as server:
        url = f"http://localhost:{server.server_port}"

        def check(request):
            bearer = {"Authorization": request.headers["Authorization"]}
            return fetch(f"{url}/userinfo", headers=bearer).status != 200 and Response(401)

        receiver.script = check
        yield url


def test_oauth_login_and_refresh(cli, provider, receiver, monkeypatch):
    outcomes = [cli("login", "--verbose", "--issuer", provider, "--client-id", "cli")]
    monkeypatch.delenv("SECJUDGE_SYNC_CLIENT_SECRET")
    first = saved()
    outcomes.append(cli("sync", "--verbose"))
    assert saved() == first

    expire()
    outcomes.append(cli("sync", "--verbose"))
    second = saved()
    assert second["token"] != first["token"]
    assert receiver.authorizations == [f"Bearer {each['token']}" for each in (first, second)]

    saved_files()[0].write_text(json.dumps(second | {"token": "withdrawn-early"}))
    outcomes.append(cli("sync", "--verbose"))
    assert receiver.authorizations[2:] == ["Bearer withdrawn-early", f"Bearer {saved()['token']}"]

    assert [each.code for each in outcomes] == [0] * 4
    assert stat.S_IMODE(saved_files()[0].stat().st_mode) == 0o600
    for secret in (SECRET, first["refresh_token"], first["token"], second["token"]):
        assert secret not in str(outcomes)
    assert first["refresh_token"] not in str(receiver.authorizations)


def test_an_ended_login_asks_for_a_new_one(cli, provider):
    cli("login", "--issuer", provider, "--client-id", "cli")
    fetch(f"{provider}/users/me/revoke-tokens", {})
    outcome = cli("sync")
    assert outcome.code == 3 and "run 'secjudge login' again" in outcome.err


@pytest.fixture
def issuer(serve, monkeypatch, receiver):
    """An issuer whose `document`, `tokens` and `redirect` query a test can spoil."""

    def respond(request):
        return server.document if request.method == "GET" else server.tokens

    def sign_in(address):
        server.asked = asked = dict(parse_qsl(urlsplit(address).query))
        server.forged = fetch(f"{asked['redirect_uri']}?code=forged&state=guess").status
        fetch(f"{asked['redirect_uri']}?{urlencode(server.redirect | {'state': asked['state']})}")

    server = serve(respond)
    server.document = {"issuer": server.url} | {
        f"{name}_endpoint": f"{server.url}/{name}"
        for name in ("authorization", "token", "revocation")
    }
    server.tokens = {"access_token": TOKEN, "refresh_token": "refresh-1", "expires_in": "60"}
    server.redirect = {"code": "the-code"}
    monkeypatch.setattr(webbrowser, "open", sign_in)
    monkeypatch.setenv("SECJUDGE_SYNC_ISSUER", server.url)
    monkeypatch.setenv("SECJUDGE_SYNC_CLIENT_ID", "cli")
    return server


def last_form(server):
    return dict(parse_qsl(server.requests[-1].body.decode()))


def test_a_public_client_uses_pkce_and_ignores_a_forged_redirect(cli, issuer):
    assert cli("login").code == 0
    form = last_form(issuer)
    assert (issuer.forged, form["code"], form["client_id"]) == (400, "the-code", "cli")
    digest = hashlib.sha256(form["code_verifier"].encode()).digest()
    assert issuer.asked["code_challenge"] == base64.urlsafe_b64encode(digest).decode().rstrip("=")


def test_a_rotated_refresh_token_is_kept_and_revoked_at_logout(cli, issuer, serve, monkeypatch):
    cli("login")
    other = serve(lambda request: b"")
    monkeypatch.setenv("SECJUDGE_SYNC_ISSUER", other.url)
    issuer.tokens = {"access_token": "access-2", "refresh_token": "refresh-2"}
    expire()
    cli("sync")
    assert last_form(issuer)["refresh_token"] == "refresh-1"
    cli("logout")
    assert (issuer.requests[-1].path, last_form(issuer)["token"]) == ("/revocation", "refresh-2")
    assert not other.requests


def test_logout_works_when_the_issuer_is_down(cli, issuer):
    cli("login")
    issuer.close()
    outcome = cli("logout")
    assert (outcome.code, saved_files()) == (0, []) and "not revoked" in outcome.err


@pytest.mark.parametrize(
    ("part", "value", "said"),
    [
        ("document", "<html>", "not valid JSON"),
        ("document", Response(302, "", {"Location": "/x"}), "HTTP 302"),
        ("document", {"token_endpoint": 5}, "token_endpoint"),
        ("document", {"issuer": "https://other.test"}, "another issuer"),
        ("document", {"token_endpoint": "https://other.test/"}, "another origin"),
        ("document", {"revocation_endpoint": "https://other.test/"}, "another origin"),
        ("document", {"token_endpoint": "http://other.test/"}, "unencrypted"),
        ("document", {"authorization_endpoint": "file:///tmp/x"}, "http://"),
        ("redirect", {"error": "access_denied"}, "access_denied"),
        ("redirect", {"iss": "https://other.test"}, "another issuer"),
        ("tokens", Response(401, {"error": "invalid_client"}), "SECJUDGE_SYNC_CLIENT_SECRET"),
        ("tokens", {"access_token": "a\r\nX: 1"}, "no bearer token"),
        ("tokens", {"token_type": "mac"}, "no bearer token"),
    ],
)
def test_a_bad_issuer_is_named_and_nothing_is_saved(cli, issuer, part, value, said):
    setattr(issuer, part, getattr(issuer, part) | value if isinstance(value, dict) else value)
    outcome = cli("login")
    assert outcome.code in (2, 3) and said in outcome.err
    assert TOKEN not in str(outcome) and not saved_files()


def test_a_sign_in_that_never_comes_ends(cli, issuer, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", lambda address: False)
    monkeypatch.setattr(oauth, "_SIGN_IN_SECONDS", 0.05)
    outcome = cli("login")
    assert outcome.code == 3 and f"{issuer.url}/authorization?" in outcome.out


def test_a_second_origin_is_used_once_the_user_names_it(cli, issuer, serve):
    other = serve(lambda request: issuer.tokens)
    issuer.document["token_endpoint"] = f"{other.url}/token"
    assert (cli("login").code, other.requests) == (2, [])
    Path("secjudge.toml").write_text(f"[sync]\nissuer_origins = ['{other.url}']\n")
    assert (cli("login").code, saved()["token"]) == (0, TOKEN)

"""`secjudge sync`, `login` and `logout`."""

import logging
import sys

from secjudge.cli.process import run_until_signal

log = logging.getLogger(__name__)


def sync(
    run: str = "latest",
    /,
    *,
    endpoint: str | None = None,
    include_text: bool = False,
    dry_run: bool = False,
) -> None:
    """Push a run's scores to your OpenTelemetry endpoint, over OTLP/HTTP.

    Args:
        run: A run's id or name, latest, or the results file of a run made in this project.
        endpoint: The receiver's URL. By default, SECJUDGE_SYNC_ENDPOINT or the [sync] setting.
        include_text: Also send the reason for each score, which may quote what was graded.
        dry_run: Print what would leave, as JSON, and send nothing.
    """
    from secjudge.core.output import count_of, to_json
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import say
    from secjudge.sync.push import export_of, push
    from secjudge.sync.settings import sync_settings, traces_url

    settings = Settings()
    chosen = sync_settings(settings, endpoint=endpoint, include_text=include_text or None)
    url = traces_url(settings, chosen) if chosen.endpoint or not dry_run else None
    export = export_of(run, settings, chosen)
    what = f"run {export.run.id} as project '{export.project}'"
    content = "scores, ids and reasons" if export.include_text else "scores and ids only"
    if url and not dry_run:
        spans = run_until_signal(push(export, url, settings))
        say(f"Sent {what} to {url.origin()}: {count_of(spans, 'span')}, {content}.")
        return
    print(_escaped(to_json({"resource": export.resource(), "spans": list(export.spans())})))
    target = url.origin() if url else "the sync endpoint (none is set)"
    log.info("Nothing was sent. This is what %s would get for %s: %s.", target, what, content)


def login(
    *, endpoint: str | None = None, issuer: str | None = None, client_id: str | None = None
) -> None:
    """Save a token for the sync endpoint: paste or pipe one in, or sign in at your OIDC issuer.

    Args:
        endpoint: The receiver's URL. The token will go to its origin only.
        issuer: Your OIDC issuer's URL. Without one, the token is read from standard input.
        client_id: The OAuth client. If it has a secret, set SECJUDGE_SYNC_CLIENT_SECRET.
    """
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import say
    from secjudge.sync.credentials import log_in_with_token
    from secjudge.sync.settings import TOKEN, sync_settings, traces_url

    settings = Settings()
    chosen = sync_settings(settings, endpoint=endpoint, issuer=issuer, client_id=client_id)
    url = traces_url(settings, chosen)
    if chosen.issuer or client_id:
        from secjudge.sync import oauth

        path = run_until_signal(oauth.log_in(url, settings, chosen, _open_in_browser))
    else:
        path = log_in_with_token(url, _read_token(f"Token for {url.origin()}: "))
    say(f"Saved the login for {url.origin()} in {path}")
    if settings.variable(TOKEN):
        log.warning("%s is set, and is used instead of a saved login.", TOKEN)


def logout(*, endpoint: str | None = None) -> None:
    """Forget the sync endpoint's token, and revoke it if its issuer allows that.

    Args:
        endpoint: The receiver's URL.
    """
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import say
    from secjudge.sync.credentials import log_out
    from secjudge.sync.logins import has_logins
    from secjudge.sync.settings import TOKEN, sync_settings, traces_url

    settings = Settings()
    chosen = sync_settings(settings, endpoint=endpoint)
    if chosen.endpoint or has_logins():
        url = traces_url(settings, chosen)
        deleted = run_until_signal(log_out(url, settings))
        say(f"{'Logged out of' if deleted else 'No login is saved for'} {url.origin()}.")
    else:
        say("No login is saved.")
    if settings.variable(TOKEN):
        log.warning("%s is still set, so sync will go on using it.", TOKEN)


def _escaped(document: str) -> str:
    """JSON leaves some characters raw that a terminal would obey or hide."""
    import json

    from secjudge.core.output import HIDDEN_CHARACTERS

    return HIDDEN_CHARACTERS.sub(lambda hidden: json.dumps(hidden[0])[1:-1], document)


def _read_token(prompt: str) -> str:
    """Never from an argument, which other users and the shell's history can read."""
    from getpass import getpass

    try:
        return getpass(prompt) if sys.stdin.isatty() else sys.stdin.read(2**16)
    except (EOFError, OSError, UnicodeError):
        return ""


def _open_in_browser(address: str) -> None:
    import threading
    import webbrowser

    from secjudge.report.terminal import say

    say(f"Sign in with your browser. If none opens, go to:\n{address}")
    # A text-mode browser does not return until it is closed.
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

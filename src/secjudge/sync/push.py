"""Choosing the run to sync, and sending it."""

import asyncio
import itertools
import logging

import msgspec
from yarl import URL

from secjudge.core.errors import InputError, SecjudgeError, ServiceError
from secjudge.core.http import Endpoint, Reply, TimedOutError, TransportError, backoff
from secjudge.core.output import count_of, shorten
from secjudge.core.redaction import mask
from secjudge.core.settings import Settings
from secjudge.kinds import load_run
from secjudge.runs.model import Run
from secjudge.runs.store import Store, project_id
from secjudge.sync.credentials import Credential
from secjudge.sync.settings import TOKEN, SyncSettings
from secjudge.sync.spans import Export

log = logging.getLogger(__name__)

_ATTEMPTS, _LONGEST_WAIT, _TIMEOUT = 4, 60, 30
_RETRIED = (429, 502, 503, 504)  # The only ones that OTLP lets a client retry.


def export_of(name: str, settings: Settings, chosen: SyncSettings) -> Export:
    """The run as it would leave. Only the project that made a run may send it."""
    run = load_run(name, settings)
    if not run.project:
        run = _stored_as(run, name, settings)
    if run.project != project_id(settings):
        raise InputError(
            f"Run {run.id} was made in another project folder, and is not sent as this one's",
            "Run sync in that folder. If the folder has moved, grade again first.",
        )
    return Export(run, chosen.project or settings.folder.name, chosen.include_text)


async def push(export: Export, url: URL, settings: Settings) -> int:
    """Send every span and return their number, or raise an error that says how many arrived."""
    from secjudge.sync import otlp

    credential = Credential(url, settings)
    total, accepted, rejections = len(export.run.subjects) + 1, 0, []
    endpoint = Endpoint("the sync endpoint", str(url), settings.network, timeout=_TIMEOUT)
    if credential.exists:
        endpoint.warn_if_unencrypted()
    try:
        async with endpoint:
            for batch in otlp.batches(export.resource(), export.spans()):
                reply = await _post(endpoint, credential, batch.body, otlp.CONTENT_TYPE)
                receipt = otlp.read_receipt(reply) if 200 <= reply.status < 300 else None
                if receipt is None:
                    said = f"{reply.status} from {endpoint.name}: {otlp.read_complaint(reply)}"
                    raise ServiceError(f"HTTP {said}".removesuffix(": "), _fix(reply, credential))
                message = shorten(mask(receipt.message), 300)
                accepted += batch.spans - min(max(receipt.rejected, 0), batch.spans)
                if receipt.rejected > 0:
                    rejections.append(message or "it gave no reason")
                elif message:
                    log.warning("The sync endpoint says: %s", message)
        if rejections:
            raise ServiceError(
                f"The sync endpoint rejected {count_of(total - accepted, 'span')}: {rejections[0]}",
                "Check the receiver's limits.",
            )
    except SecjudgeError as error:
        raise type(error)(
            f"{error.cause}. It accepted {accepted:,} of {total:,} spans",
            f"{error.fix} The run is still stored; to send it again: secjudge sync {export.run.id}",
        ) from None
    return total


def _stored_as(results: Run, name: str, settings: Settings) -> Run:
    """A results file records no project, so it stands for the stored run with the same results."""
    shape, content = (results.kind, results.judge, len(results.subjects)), _content(results)
    with Store(settings) as store:
        for run, count, _ in store.runs():
            if (run.kind, run.judge, count) == shape:
                whole = store.with_subjects(run)
                if _is_kept(_content(whole), content):
                    return whole
    raise InputError(
        f"{name} does not record the project it was made in, and no stored run has its results",
        "Run sync where it was made, or name a stored run: 'secjudge runs' lists them.",
    )


def _content(run: Run) -> object:
    """Its records as JSON data, less the status that the file of an unfinished run repeats."""
    records = [each.details | {"run_status": None} for each in run.subjects]
    return msgspec.json.decode(msgspec.json.encode(records))


def _is_kept(stored: object, read: object) -> bool:
    """Reading an earlier release's file fills in the keys that were added since."""
    if isinstance(stored, dict) and isinstance(read, dict):
        return all(key in read and _is_kept(value, read[key]) for key, value in stored.items())
    if isinstance(stored, list) and isinstance(read, list):
        return len(stored) == len(read) and all(map(_is_kept, stored, read))
    return stored == read


async def _post(endpoint: Endpoint, credential: Credential, body: bytes, form: str) -> Reply:
    """Sending twice is safe, since a span keeps its ids."""
    renewed = False
    for attempt in itertools.count(1):
        headers = {"Content-Type": form, "Accept": form, **await credential.headers()}
        try:
            reply = await endpoint.request("POST", data=body, headers=headers)
        except TransportError as error:
            if attempt >= _ATTEMPTS or isinstance(error, TimedOutError):
                raise
            await asyncio.sleep(backoff(attempt))
            continue
        if reply.status == 401 and not renewed and (renewed := await credential.renew()):
            continue
        hint = reply.wait_hint()
        wait = backoff(attempt) if hint is None else hint
        if reply.status not in _RETRIED or attempt >= _ATTEMPTS or wait > _LONGEST_WAIT:
            break
        log.debug("Sending again in %.1f s, after HTTP %d.", wait, reply.status)
        await asyncio.sleep(wait)
    return reply


def _fix(reply: Reply, credential: Credential) -> str:
    if reply.status in (401, 403):
        if credential.is_from_variable:
            return f"The token was refused: check {TOKEN}."
        return f"Run 'secjudge login', or set {TOKEN}."
    if 300 <= reply.status < 400:
        return "Redirects are not followed: set the final URL as the endpoint."
    if reply.status < 300 or reply.status in (404, 405, 415):
        return "Check that the endpoint is an OTLP/HTTP receiver (often on port 4318)."
    return "Check the receiver."

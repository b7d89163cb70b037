"""What a reply that is no completion means.

Servers shape their errors in many ways and often leave the codes null, so this goes by the status
and by a search of the whole body.
"""

import re

from secjudge.core.http import Reply
from secjudge.judge.completion import (
    CallError,
    ContextOverflowError,
    EndpointDownError,
    TokenCapError,
)

_CAP_TOO_LARGE = re.compile(r"max_\w*tokens.{0,40}(is too large|less than or equal)")
_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|exceed_context_size|longer than the context"
    r"|exceeds the available context|prompt is too long|request too large"
    r"|tokens.{0,40}must be at least 1"
)
# Each server words it anew, so this goes by the sense: the input is more than some limit.
_OVER_A_LIMIT = re.compile(
    r"\b(prompt|input|messages?|tokens)\b[^.\n]{0,80}"
    r"(too (long|large)|(exceed\w*|(longer|larger|greater|more) than)[^.\n]{0,40}"
    r"(context|(max\w*|limit)[^.\n]{0,30}(length|len\b|tokens)|tokens? limit))"
)
_ABOUT_SIZE = re.compile(r"\b(tokens|length|token count|too long)\b|context ?(size|window)")
_NO_MODEL = re.compile(r"model_not_found|(invalid|unknown) model|not a valid model")
_RAISE_CONTEXT = "Raise the model's context size on the server."


class ThrottledError(CallError):
    """The server asks for fewer calls."""


class PassingError(CallError):
    """A fault that another attempt may not meet."""

    wait: float | None = None


def complaint_of(reply: Reply) -> str:
    """The body, ready to search. A list of the fields that would be valid is no complaint."""
    return reply.body[:20_000].decode(errors="replace").lower().partition("expected one of")[0]


def fault_of(reply: Reply, who: str, key_name: str, model_name: str) -> CallError:
    status, complaint = reply.status, complaint_of(reply)
    said = f"{who[0].upper()}{who[1:]} answered {status}: {reply.excerpt()}".removesuffix(": ")
    if fix := _fix_for_every_call(status, complaint, key_name, model_name):
        return EndpointDownError(said, fix)
    if _CAP_TOO_LARGE.search(complaint):
        return TokenCapError(said, "Lower max_tokens, or raise the context size on the server.")
    # A 429 speaks of tokens and limits too, but of those in a minute.
    over_a_limit = status != 429 and _OVER_A_LIMIT.search(complaint)
    if status == 413 or over_a_limit or _OVERFLOW.search(complaint):
        return ContextOverflowError(said, _RAISE_CONTEXT)
    if status == 429:
        return ThrottledError(
            said, "Lower --concurrency or requests_per_minute, and run the command again later."
        )
    if status in (200, 408, 409) or status >= 500 or "degraded" in complaint:
        fault = PassingError(said, "Check the server and its base URL, then run this again.")
        fault.wait = reply.wait_hint()
        return fault
    return CallError(said)


def unexplained(fault: CallError, complaint: str) -> CallError:
    """A refusal that speaks of size, and that no change of dialect answers, is worth a shorter try.

    No list of wordings is complete. A wrong guess costs a few calls, and ends in the same error.
    """
    if type(fault) is CallError and _ABOUT_SIZE.search(complaint):
        return ContextOverflowError(fault.cause, _RAISE_CONTEXT)
    return fault


def _fix_for_every_call(status: int, complaint: str, key_name: str, model_name: str) -> str | None:
    if status in (401, 403):
        return f"The key was refused: check {key_name}."
    if status in (404, 405, 410) or (status == 400 and _NO_MODEL.search(complaint)):
        return f"Check {model_name}, and the base URL (it usually ends in /v1)."
    if 300 <= status < 400:
        return "Redirects are not followed: set the final URL as the base URL."
    if status == 402 or (status == 429 and "insufficient_quota" in complaint):
        return "The account is out of credit."
    return None

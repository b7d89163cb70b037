"""Masking of secrets: those the user configured, and text that has the shape of one."""

import json
import re
from typing import Any

MASK = "[REDACTED]"

# Local servers are often given a word such as "none" for a key. Masking that would damage evidence.
_SHORTEST_SECRET = 8
_known: set[str] = set()

_TOKENS = re.compile(
    r"\b(?:nvapi-[\w-]{20,}|sk-[\w-]{20,}|sha256~[\w-]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|AIza[\w-]{35}|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]*)",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:[\w+/=\s:,]|\\+[nr]|-(?!-)){40,}"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"']{0,100}:)[^\s/@\"']{1,200}(?=@)")
# The value must mix letters and digits and not be called, so `token = parse_token2(x)` stays code.
_ASSIGNED = re.compile(
    r"((?:bearer |authorization: basic |(?:api[_-]?key|access[_-]key|secret|passw(?:or)?d|token)"
    r"\\*[\"']? ?[=:] ?\\*[\"']?))"
    r"(?=[\w+/~-]{0,200}\d)(?=[\w+/~-]{0,200}[a-z])[\w+/~-]{12,}+=*(?![(\[]|\.\w)",
    re.ASCII | re.IGNORECASE,
)


def remember(secret: str) -> None:
    """Mask this value wherever it appears from now on."""
    if len(secret) >= _SHORTEST_SECRET:
        _known.update((secret, json.dumps(secret)[1:-1]))


def mask_known(text: str) -> str:
    """Hide the configured secrets only. Safe to apply to encoded JSON."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def mask(text: str) -> str:
    """Hide configured secrets and anything shaped like a credential."""
    text = _TOKENS.sub(MASK, mask_known(text))
    for pattern in (_PRIVATE_KEY, _URL_PASSWORD, _ASSIGNED):
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def mask_all(value: Any) -> Any:
    """A copy of plain data with every string masked."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {key: mask_all(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_all(item) for item in value]
    return value

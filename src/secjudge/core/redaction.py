"""Masking of secrets: those the user configured, and text that has the shape of one.

All evidence passes through here. Each pattern starts with a literal, which `re` finds many times
faster than alternatives or ignored case, and none can scan the same stretch of text twice.
"""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

MASK = "[REDACTED]"

# Local servers are often given a word such as "none" for a key. Masking that would damage evidence.
_SHORTEST_SECRET = 8
_known: set[str] = set()


def _token(prefix: str, rest: str) -> str:
    # At the start of a word. In JSON text, that may be just after an escape such as \n.
    return rf"({prefix}(?:(?<!\w{prefix})|(?<=\\[nrt]{prefix})){rest})"


def _compile(*patterns: str) -> list[re.Pattern[bytes]]:
    return [re.compile(pattern.encode()) for pattern in patterns]


# In every pattern, group 1 is the secret.
_SHAPES = _compile(
    _token("nvapi-", r"[\w-]{20,}"),
    _token("sk", r"(?:-|_live_)[\w-]{20,}"),
    _token("sha256~", r"[\w-]{20,}"),
    _token("g", r"(?:h[pousr]_\w{20,}|ithub_pat_\w{20,}|lpat-[\w-]{20,})"),
    _token("hf_", r"[A-Za-z0-9]{30,}"),
    _token("xox", r"[abprs]-[\w-]{10,}"),
    _token("A", r"(?:[KS]IA[A-Z0-9]{16}\b|Iza[\w-]{35})"),
    _token("eyJ", r"(?<!-eyJ)[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*"),
    r"PRIVATE KEY-----(?=[^.]{0,120}?[A-Za-z0-9+/]{16})((?:[\w+/=\s:,]|\\++[nr/]|-(?!-))++)",
)

_QUOTE = r"""\\*+["']"""
_NO_PLACEHOLDER = r"(?![{<*\[]|\$[{(]|%[sv(])"
_MIXED = r"(?=[^\s\"'&;,]{0,200}?\d)(?=[^\s\"'&;,]{0,200}?[a-z])"
# A bare value must mix letters and digits and not be called: `token = parse_token2(x)` stays code.
_VALUE = (
    rf"(?:{_QUOTE})? ?[=:] ?(?:{_QUOTE})?(?=[\w+/~-]{{0,200}}?\d)(?=[\w+/~-]{{0,200}}?[a-z])"
    r"([\w+/~-]{12,}+=*+)(?![(\[]|\.\w)"
)
_QUOTED_VALUE = (
    rf"""(?:{_QUOTE})? ?[=:] ?{_QUOTE}{_NO_PLACEHOLDER}{_MIXED}([^\s"'\\]{{8,200}}+){_QUOTE}"""
)
# These are matched against the text in lower case.
_NAMED = _compile(
    rf"key(?:(?<=apikey)|(?<=api[_-]key)|(?<=(?:access|secret)[_-]key)){_VALUE}",
    rf"secret{_VALUE}",
    rf"token{_VALUE}",
    rf"passw(?:or)?d(?:{_QUOTED_VALUE}|{_VALUE})",
    r"bearer (?=[\w.+/~-]{0,200}?\d)((?:[\w+/~-]|\.(?=\w)){12,}+=*+)(?![(\[])",
    rf"authorization(?:{_QUOTE})?: ?(?:{_QUOTE})?basic ([a-z0-9+/]{{8,}}+=*)",
    rf"""://[^\s/:@"']{{0,100}}+:{_NO_PLACEHOLDER}(?!pass(?:word)?@)([^\s/@"'\\]{{1,200}}+)@""",
)
_SECRET_KEY = re.compile(
    r"(?:api[_-]?key|secret|passw(?:or)?d|token|authorization|cookie)\Z", re.IGNORECASE
)


def remember(secret: str) -> None:
    """Mask this value from now on, as it is and as JSON or a URL would spell it."""
    if len(secret) >= _SHORTEST_SECRET:
        _known.update((secret, json.dumps(secret)[1:-1], quote(secret, "", errors="replace")))


def mask_known(text: str) -> str:
    """Hide the configured secrets only. Safe to apply to encoded JSON."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def mask(text: str) -> str:
    """Hide configured secrets and anything shaped like a credential."""
    if len(text) < _SHORTEST_SECRET:
        return text
    text = mask_known(text)
    pieces, done = [], 0
    for start, end in sorted(_secret_spans(text)):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def mask_all(value: Any) -> Any:
    """A copy of plain data with every string masked, and all text under a key like `password`."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {
            mask_all(key): MASK if _names_a_secret(key, item) else mask_all(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [mask_all(item) for item in value]
    return value


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    # One byte per character, so that offsets hold. Lowering the text itself could change them.
    plain = text.encode("ascii", "replace")
    for patterns, subject in ((_SHAPES, plain), (_NAMED, plain.lower())):
        for pattern in patterns:
            for found in pattern.finditer(subject):
                yield found.span(found.lastindex or 0)


def _names_a_secret(key: object, value: object) -> bool:
    """`${NAME}` only refers to a secret."""
    if not (isinstance(key, str) and isinstance(value, str) and value):
        return False
    return "${" not in value and bool(_SECRET_KEY.search(key[-16:]))

"""Masking of secrets: those the user configured, and text that has the shape of one.

All evidence passes through here. Each pattern starts with a literal, which `re` finds many times
faster than alternatives or ignored case, and none can scan the same stretch of text twice.
"""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from secjudge.core.named_secrets import Span, is_secret, named_secrets

MASK = "[REDACTED]"

# Local servers are often given a word such as "none" for a key. Masking that would damage evidence.
_SHORTEST_SECRET = 8
_known: set[str] = set()


def _token(prefix: str, rest: str) -> str:
    # At the start of a word. In JSON text, that may be just after an escape such as \n.
    return rf"({prefix}(?:(?<!\w{prefix})|(?<=\\[nrt]{prefix})){rest})"


def _compile(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in patterns]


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
_B64 = r"(?:[\w+/~-]|\.(?=\w))"
_CREDENTIAL = rf"{_NO_PLACEHOLDER}(?!\$[a-z_]+\b)((?:[^\s\"'\\]|\\u){{1,200}}+)"
# Places that hold a secret with no name of its own. These are matched against lower case.
_PLACES = _compile(
    rf"bearer (?=[\w.+/~-]{{0,200}}?\d)({_B64}{{12,}}+=*+)(?![(\[])",
    rf"authorization(?:{_QUOTE})?: ?(?:{_QUOTE})?(?:basic|bearer|token) ({_B64}{{8,}}+=*)",
    rf"""://[^\s/:@"']{{0,100}}+:{_NO_PLACEHOLDER}(?!pass(?:word)?@)([^\s/"'\\]{{1,200}})@""",
    rf"jdbc:oracle:\w+:\w+/{_NO_PLACEHOLDER}([^\s@\"'\\]{{1,200}})@",
    rf"identified by {_QUOTE}{_CREDENTIAL}",
    rf" -(?:u|-user) (?:{_QUOTE})?[a-z][\w.@-]{{0,100}}+:(?!//){_CREDENTIAL}",
)
# `-p` is a port or a parent to most programs, and `-P` is not the same.
_OPTIONS = _compile(
    rf"mysql\w{{0,8}} [^\n|;]{{0,200}}?(?<= )-p(?:{_QUOTE})?{_CREDENTIAL}",
    rf"sshpass -p ?(?:{_QUOTE})?{_CREDENTIAL}",
    rf" login [^\n|;]{{0,200}}?(?<= )-p (?:{_QUOTE})?{_CREDENTIAL}",
)
_SECRET_HEADER = re.compile(r"(?:authorization|cookie)\Z", re.IGNORECASE)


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
            is_number = text[start:end].isdigit() and text[start - 4 : start].rstrip()[-2:] == '":'
            pieces += [text[done:start], "null" if is_number else MASK]  # JSON must stay JSON.
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def mask_all(value: Any) -> Any:
    """A copy of plain data with every string masked, and all text under a key like `password`."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {
            mask_all(key): MASK if _holds_a_secret(value, key) else mask_all(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [mask_all(item) for item in value]
    return value


def _secret_spans(text: str) -> Iterator[Span]:
    # Lowering other scripts could change the offsets.
    plain = text.replace("\xa0", " ").encode("ascii", "replace").decode()
    lowered = plain.lower()
    for patterns, subject in ((_SHAPES, plain), (_OPTIONS, plain), (_PLACES, lowered)):
        for pattern in patterns:
            for found in pattern.finditer(subject):
                yield found.span(1)
    yield from named_secrets(plain, lowered)


def _holds_a_secret(mapping: dict[Any, Any], key: object) -> bool:
    """`${NAME}` only refers to a secret."""
    value = mapping[key]
    name = mapping.get("name", mapping.get("key")) if key == "value" else key
    if not (isinstance(name, str) and isinstance(value, str) and value) or "${" in value:
        return False
    return bool(_SECRET_HEADER.search(name[-16:])) or is_secret(name, value)

"""The names in prose: functions, files, versions and topic words."""

import re
from functools import lru_cache

_FILE_SUFFIXES = {
    *("c", "h", "cc", "cpp", "hpp", "go", "py", "java", "kt", "scala", "js", "mjs", "cjs", "ts"),
    *("tsx", "jsx", "rs", "rb", "php", "sh", "xml", "yaml", "yml", "json", "toml", "ini", "cfg"),
    *("conf", "properties", "gradle", "mod", "sum", "lock", "txt", "spec", "patch", "md"),
}
_DOMAINS = ("com", "org", "io", "in", "net", "dev")
_TOKEN = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*(?:(?:[./#-]|::)[\w$]+)*", re.ASCII)
# Products have two humps at most, and anyone may name a language's own errors.
_CODE_SHAPE = re.compile(
    r"[A-Za-z0-9]_+[A-Za-z0-9]|^_*[a-z]{2,}\d*[A-Z][a-z]|\w\w(?:[.#]|::)[A-Za-z_]\w"
    r"|^(?:[A-Z][a-z]+){3,}$(?<!Error)(?<!Exception)"
)
_KINDS_OF_CODE = ("function", "method", "class", "middleware", "handler")
_VERSION = re.compile(r"(?<![\w.])v?(\d{1,9}(?:\.\d{1,9}){1,2})(?!\.?\d|%| ?(?:[KMG]i?B|m?s)\b)")
_OTHER_NUMBERS = (
    *("cvss", "epss", "score", "severity", "rated", "rating", "confiden", "probab"),
    *("tls", "sslv", "http", "oauth", "xml", "section", "step"),
)
_IDENTIFIER = re.compile(r"[\w$]+")
_ENGLISH = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]{2,}")

# Words that any question or answer about any CVE may use, and so mark no topic.
_EVERYDAY = """
a about above according across additionally advisory affected after against all allow allowing also
although an analysis analyze analyzer and any app appear application are as assess at attack
attacker available based be because been before being between both but by call called can cannot
chain code codebase confirmed container contain could cve data described description determine did
do does due each either especially evaluate evidence exist explicit explicitly exploit exploitable
exploitation find finding for found from function further gathered had has have how however if image
in include including indicate inspect instance into investigation is issue it its keyword lead
library like likely main may mechanism method might module more must no none nor not of on one only
or other package particularly place possible potential potentially prevent product proper properly
reach reachability reachable related result review search seem should show so some source specific
specifically such than that the their them then there therefore these they this those through to
tool trigger under use used using usage via vulnerability vulnerable was way were what when where
whether which while will with within without would yes
"""


def _stem(word: str) -> str:
    """Crude, but it makes one of validate, validated and validation."""
    word = word.lower()
    for ending in ("ing", "ed", "es", "e", "s"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)[:6]
    return word[:6]


_EVERYDAY_STEMS = frozenset(map(_stem, _EVERYDAY.split()))


def is_everyday(word: str) -> bool:
    return _stem(word) in _EVERYDAY_STEMS


@lru_cache(maxsize=20_000)
def _topic(word: str) -> str:
    return "" if is_everyday(word) else _stem(word)[:5]


def topics(text: str) -> set[str]:
    """The stems of a text's telling words. Identifiers are split into theirs."""
    return set(map(_topic, set(_ENGLISH.findall(text)))) - {""}


def identifiers(text: str) -> set[str]:
    """Every whole word, also without the underscores that Markdown may have put around it."""
    words = set(_IDENTIFIER.findall(text))
    return words | {word.strip("_") for word in words if "_" in word}


def tokens(text: str) -> list[str]:
    """Words, with each path and qualified name whole."""
    return _TOKEN.findall(text)


def files_in(text: str) -> list[str]:
    return list(filter(_is_file, (each.partition("#L")[0] for each in tokens(text))))


def code_names(text: str) -> list[str]:
    """Identifiers, told from words and product names by their shape or by how they are cited."""
    return list(dict.fromkeys(filter(None, map(_code_name, _TOKEN.finditer(text)))))


def versions_in(text: str) -> list[str]:
    """Dotted numbers, but not scores, sizes, addresses or protocols."""
    versions = []
    for found in _VERSION.finditer(text):
        before = text[max(0, found.start() - 30) : found.start()].lower()
        if found[1].count(".") > 1 or not any(word in before for word in _OTHER_NUMBERS):
            versions.append(found[1])
    return versions


def _is_file(token: str) -> bool:
    stem, _, suffix = token.rpartition(".")
    is_a_product = suffix == "js" and stem.istitle() and stem.isalpha()  # Node.js
    return suffix in _FILE_SUFFIXES and len(stem) > 1 and not is_a_product


def _code_name(found: re.Match[str]) -> str | None:
    token, text, start, end = found[0], found.string, *found.span()
    token = token.strip("_") if token[0] == token[-1] == "_" else token  # Markdown emphasis.
    _, dot, last = token.rpartition(".")
    if "/" in token or "-" in token or (dot and (last in _FILE_SUFFIXES or last in _DOMAINS)):
        return None
    if text.startswith("()", end) or _CODE_SHAPE.search(token):
        return token
    has_humps = not token.isupper() and any(map(str.isupper, token[1:]))
    mark = text[max(0, start - 1) : start]
    is_quoted = mark in ("`", "'", '"') and text[end : end + 1] == mark
    if not (has_humps or is_quoted):
        return None
    if has_humps and token.lower().endswith(_KINDS_OF_CODE):
        return token
    before, after = text[max(0, start - 16) : start], text[end : end + 16]
    is_said_to_be_code = before.rstrip(" `'\"*s").endswith(_KINDS_OF_CODE) or after.lstrip(
        " `'\"*"
    ).startswith(_KINDS_OF_CODE)
    return token if is_said_to_be_code or (has_humps and mark == "`") else None

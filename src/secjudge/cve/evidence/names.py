"""The names in a text: functions, files, versions, packages and topic words."""

import re
from functools import lru_cache

_EXTENSIONS = (
    "c|h|cc|cpp|hpp|go|py|java|kt|scala|js|mjs|cjs|ts|tsx|jsx|rs|rb|php|sh|"
    "xml|yaml|yml|json|toml|ini|cfg|conf|properties|gradle|mod|txt|spec|patch"
)
_TOKEN = re.compile(r"[A-Za-z_$][\w$]*(?:(?:[./#-]|::)[\w$]+)*", re.ASCII)
_FILE = re.compile(rf"[\w$./-]+\.(?:{_EXTENSIONS})")
_CODE_SHAPE = re.compile(r"[A-Za-z0-9]_+[A-Za-z0-9]|^_*[a-z]{2,}\d*[A-Z][a-z]")
_DOTTED = re.compile(r"(?!.*\.(?:com|org|io|sh|js)$).*?\w\w(?:[.#]|::)[A-Za-z_]\w.*")
_CAMEL = re.compile(r"[A-Z][A-Za-z0-9]*[a-z][A-Z0-9]|[A-Z]{2,}[a-z]{3}")
# Products have two humps at most, and anyone may name a language's own errors.
_CLASS = re.compile(
    r"(?:[A-Z][a-z]+){3,}(?<!Error)(?<!Exception)"
    r"|[A-Z][a-z]+(?:Validator|Sanitizer|Middleware|Guard|Handler|Controller)"
)
_KIND_BEFORE = re.compile(r"\b(?:function|method|class)s?\W{1,3}$")
_KIND_AFTER = re.compile(r"\W{1,4}(?:function|method|class)")
_VERSION = re.compile(
    r"(?<![\w.])v?(\d{1,9}(?:\.\d{1,9}){1,2})(?!\.?\d|%| ?(?:[KMG]i?B|m?s\b|sec))"
)
_NUMBER_OF_ANOTHER_KIND = re.compile(
    r"cvss|epss|score|severity|rat(?:ed|ing)|tls|ssl ?v|http|oauth|xml|section|step|confid|probab"
)
# A search hit can start or end inside a block comment. But `*out = f()` is code.
_COMMENT = re.compile(
    r"(?<!\S)/\*.*?(?:\*/|$)|^[ \t]*(?:\*+/|\*+(?!\S).*|(?://|#(?!define)).*)|\s//.*|\s#\s.*",
    re.MULTILINE,
)
_HANDED_OVER = re.compile(r"""(?:(?<![=!])=|\w\((?:[^()"'\n]*,)?) ?&?(?:\w+\.)?$""")
_END_OF_VALUE = re.compile(r" ?(?:[;,)}\n]|$)")
_SETTING = re.compile(
    r"\b([A-Za-z_]\w{3,60})(?: ?= ?|(?<=[a-z])(?: is)?(?: set)? to (?=(?:true|false|0)\b))"
    r"(true|false|\d+)\b(?!\.\d)",
    re.IGNORECASE,
)
_DECLARES = re.compile(
    r"\b(?:def|func|function|class|void|int|char|bool)[\s*]+$|\bfunc \([^)]*\) $"
)
_WHOLE_NAME = re.compile(r"§(?<![A-Za-z0-9]§)(?<!\w_§)(?!_?[A-Za-z0-9])")
_NAME_IN_CODE = re.compile(r"§(?<![\w$]§)(?!\w)(\s*\()?")
_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]{2,}")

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
    return re.sub(r"(?<=...)(?:ing|ed|es|e|s)$", "", word.lower())[:6]


_EVERYDAY_STEMS = frozenset(map(_stem, _EVERYDAY.split()))
_cached_stem = lru_cache(maxsize=20_000)(_stem)


def topics(text: str) -> set[str]:
    """The stems of a text's telling words. Identifiers are split into theirs."""
    return {
        _cached_stem(word)[:5]
        for word in set(_WORD.findall(text))
        if _cached_stem(word) not in _EVERYDAY_STEMS
    }


def files_in_text(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if is_file(token)]


def is_file(token: str) -> bool:
    return bool(_FILE.fullmatch(token)) and not re.fullmatch(r"[A-Z][a-z]+\.js|[a-z]\.[a-z]", token)


def code_names(text: str) -> list[str]:
    """Identifiers, told from words and product names by their shape or by how they are cited."""
    return list(dict.fromkeys(filter(None, map(_code_name, _TOKEN.finditer(text)))))


def _code_name(found: re.Match[str]) -> str | None:
    token, text, start, end = found[0], found.string, *found.span()
    called, quote = text.startswith("()", end), text[start - 1 : start]
    quoted = quote in ("`", "'", '"') and not text[max(0, start - 2) : start - 1].isalnum()
    is_plain_word = token.isalpha() and token[1:] == token[1:].lower() and not (called or quoted)
    if is_plain_word or is_file(token) or "/" in token or "-" in token:
        return None
    token = token.strip("_") if token[0] == token[-1] == "_" else token  # Markdown emphasis.
    if called or _CODE_SHAPE.search(token) or _DOTTED.fullmatch(token) or _CLASS.fullmatch(token):
        return token
    said_to_be_code = _KIND_BEFORE.search(text[max(0, start - 14) : start]) or _KIND_AFTER.match(
        text, end
    )
    if _CAMEL.match(token):
        return token if said_to_be_code or quote == "`" else None
    return token if said_to_be_code and quoted else None


def versions_in(text: str) -> list[str]:
    """Dotted numbers, but not scores, sizes, addresses or protocols."""
    return [
        found[1]
        for found in _VERSION.finditer(text)
        if found[1].count(".") > 1
        or not _NUMBER_OF_ANOTHER_KIND.search(
            text[max(0, found.start() - 30) : found.start()].lower()
        )
    ]


def settings_in(text: str) -> list[tuple[str, str]]:
    """Each name that is given a number or a truth value, and that value in lower case."""
    return [(name, value.lower()) for name, value in _SETTING.findall(text.replace("`", ""))]


def without_comments(code: str) -> str:
    return _COMMENT.sub("", code)


def marked(text: str, name: str) -> str:
    """The text with `§` for the name, so that one compiled pattern serves every name."""
    return text.replace("§", " ").replace(name, "§")


def mentions(text: str, name: str) -> bool:
    return name != "" and name in text and bool(_WHOLE_NAME.search(marked(text, name)))


def uses(code: str, name: str) -> bool:
    """Whether code calls the function, hands it over or uses the class. A definition is no use."""
    if not name or name not in code:
        return False
    code = marked(without_comments(code), name)
    for found in _NAME_IN_CODE.finditer(code):
        before = code[max(0, found.start() - 60) : found.start()]
        is_class = name[0].isupper() and before.endswith(("new ", "instanceof ", "extends "))
        is_pointer = (
            is_distinctive(name)
            and _END_OF_VALUE.match(code, found.end())
            and _HANDED_OVER.search(before)
        )
        if (found[1] or is_class or is_pointer) and not _DECLARES.search(before):
            return True
    return False


def is_distinctive(name: str) -> bool:
    """Unlike `load` or `Parse`, which many packages have."""
    return bool(_CODE_SHAPE.search(name) or _CAMEL.match(name))


@lru_cache(maxsize=4096)
def package_core(name: str) -> str:
    """One spelling for `PyYAML`, `python3-yaml` and `libyaml-devel`."""
    parts = [
        part for part in re.split(r"[/:]", name.lower().strip()) if not re.match(r"v?\d", part)
    ]
    core = parts[-1] if parts else ""
    core = re.sub(r"^(?:python\d?-|py|lib|node-|golang-)(?=...)|(?:\.v\d+|\.git|[-.]js)$", "", core)
    core = re.sub(r"-(?:libs?|devel|dev|common|core)$", "", core)
    return re.sub(r"(?<=[a-z]{3})\d+$", "", re.sub(r"[\W_]+", "", core))

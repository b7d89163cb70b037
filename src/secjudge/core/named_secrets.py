"""Finding the literal that a text gives to a name such as `password`, in any common syntax.

Three questions are asked apart: is the name a secret's, does something join it to a value, and is
that value a literal and not code. Every look around a name is bounded, so time is linear.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

Span = tuple[int, int]

_LOOK_BACK, _LONGEST_LINE = 200, 1000
_QUOTE = r"""(?:\\{0,7}["']|`)"""  # In JSON text, and in JSON within JSON, quotes are escaped.
_BREAK = r"(?:\s|\\{1,4}[nrt])"

_GAP = r"(?:[ \t]|\\t)*+"
# A type or bracket that only wraps a literal. Any other call may fetch the secret by this name.
_WRAPPER = (
    r"(?:(?:new )?(?:string(?:::from)?|str|bytes|secretstr|secret|\[\]byte|buffer\.from)?[(\[] ?)"
    rf"(?={_QUOTE})"
)

# What may stand between the end of a name and its value. The first that gives a literal counts.
_JOINS = {
    kind: re.compile(pattern)
    for kind, pattern in {
        "pair": rf"{_QUOTE}?,?{_BREAK}{{1,80}}{_QUOTE}?value{_QUOTE}?[ ]?[=:][ ]*"
        rf"|{_QUOTE},{_QUOTE}value{_QUOTE}:",
        "element": rf"(?:</[\w:-]{{0,20}}(?:name|key)>{_BREAK}{{0,80}}"
        rf"<[\w:-]{{0,20}}(?:value|string)|{_QUOTE}|[ ][^<>\n]{{1,80}})?>"
        rf"{_BREAK}{{0,80}}(?:<value>)?(?:<!\[cdata\[)?",
        "block": rf":[ ]+[|>][-+]?{_BREAK}{{2,80}}|:[ ]+(?:&\w+|!!\w+)[ ]+"
        rf"|:{_BREAK}{{2,80}}(?<= )(?![#<{{-])"
        r"(?=(?:[^\s\\:\"']|\\u)++(?<![,(])(?:[\r\n]|\\[rn]|\"|$))",
        "typed": r"(?::[ ]*[\w.&\[\]<>?|' ]{1,40}?|[ ]+\w{1,20}|\[\d*\])[ \t]*=[ \t]*"
        r"(?=\w?[\\\"'`])",
        "assign": rf"(?:{_QUOTE}\]?|\*\*)?{_GAP}(?:=>|[!=]==?|[:?]?=|:-(?=\S)|:\*\*(?= )|:(?!:)|<-)"
        rf"(?:{_BREAK}{{1,80}}(?<= )(?={_QUOTE}(?!{_QUOTE}))|{_GAP})(?:{_WRAPPER})?",
        "argument": rf"\([ ]*(?={_QUOTE})|{_QUOTE},[ ]*(?={_QUOTE})",
        "default": rf"(?:{_QUOTE}[)\]])?[ ]+(?:\|\||\?\?|or)[ ]+(?={_QUOTE})",
        "space": r"[ \t]+",
    }.items()
}
# One pattern for each word, since `re` is quick only when a pattern starts with a literal.
_WORDS = [
    re.compile(rf"{word}(?:[\w.-]{{0,40}}+)")
    for word in (
        "pass",
        "pw",
        "secret",
        "token",
        "credential",
        r"key(?:(?<=apikey)|(?<=[a-z_.-]key))",
    )
]

# A name in lower case, with `_` between its words.
_ENDING = (
    r"(?:_?\d+|_(?:value|base|b64|base64|hash|plain|old|new"
    r"|prod|production|dev|test|staging|db|admin|root))?$"
)
_PASSWORD = re.compile(
    r"(?:pass_?(?:word|wd|phrase|code)|pwd|secret|(?:^|_|db|root|bind|admin|store|key|require)"
    r"(?:pass|pw))" + _ENDING
)
_KEY = re.compile(
    r"(?:(?:api|access|secret|private|signing|encryption|master|account|license|auth)_?key"
    r"|(?:api|access|auth|refresh|session|bearer|secret)_?token|(?:^|_)(?:token|credentials?))"
    + _ENDING
)
_RELATED = re.compile(r"(?:^|_)(?:pass|passw(?:or)?ds?|secrets?|api_?keys?)(?:_|$)|token$")
_DESCRIBES = re.compile(r"_(?:file|path|dir|ur[il]|name|ref|id|version|algorithm|go|py|js|ts)$")

_NO_SECRET = re.compile(
    r"""\W? | \*+ | \.\.\. | \[REDACTED\]?.*
    | (?:\$[{(]|\{\{|\#\{|<%).* | .*(?:\$[{(][A-Z_]{2}|(?:\$[{(]|\{\{|\#\{|<%)[^{}()]*+[})]).*
    | \$[A-Z_]+\d? | \$[a-z_]+ | \$\d | %\w+% | <[\w -]+> | --[a-z-]+
    | (?:(?:%(?:\(\w+\))?[svqw]|\{[\w.]*\})[:\ ]?)+  # A format.
    | [v^~<>=\s]*\d+(?:\.(?:\d+|[x*]))+(?:[-+.\s,].*)?  # A package's name may end in `token`.
    | (?i:true|false|yes|no|on|off|null|nil|none|undefined|required|optional|bearer\s?)""",
    re.VERBOSE,
)
_TYPE_OR_KEYWORD = re.compile(
    r"(?i:str|string|bytes?|int|bool|boolean|any|char|text|secretstr|secretstring|object|token"
    r"|new|await|yield|not|lambda|function|func|async|typeof|if|match|return)[?!]?"
)
_CALL = re.compile(r"[&*!(\[{]*[A-Za-z_$@][\w.$:>?!<-]{0,200}+([(\[{])|[(\[{][\w.!]*+(?:\W|$)")
_DATED_WORD = re.compile(r"[A-Za-z][a-z\d]*\(\d{2,}\)(?![,;.)\w])")  # No call: `summer(2024)`.
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LAST_ARGUMENT = re.compile(r"[A-Za-z_][\w.]*+(?=[)\]}](?:\W|$))")
_AFTER_AN_OPTION = ("is", "to", "and", "or", "option", "flag", "argument", "requires", "via")
_VARIABLE = re.compile(r"[&*$@]?[A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*")
_MENTIONS_SECRET = re.compile(r"(?:^|_)(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)(?:_|$)")
_OPERATOR = re.compile(r"\s(?:[-+*/%|&?=<>{]+|or|and|if|as|in)(?:\s|$)|[(\[]|[,;]$")

_OPENING = re.compile(rf"(?:[bruLfF@]|br|rb)?((?:\\?\"){{3}}|'{{3}}|{_QUOTE})")
# It ends at a space, at the end of the string that it is in, or at the next `name=`.
_NEXT_NAME = r"[A-Za-z][\w.-]{0,30}=|(?<=;)[A-Z][a-z]{1,12} [A-Za-z ]{1,20}="
_PIECE = rf"""[^\s"'`\\,;&]|["'`](?=\w)|\\++(?![nrt"'])|[,;&](?!{_NEXT_NAME})"""
_NUMBER = re.compile(r"\d++(?![\w.])")
_BARE = re.compile(rf"(?:{_PIECE})++")
_REST_OF_LINE = re.compile(rf"(?:{_PIECE}|[ ]++(?![#\n]|$)){{1,{_LONGEST_LINE}}}+")
_VALUE_FIRST = re.compile(rf"\bvalue=({_QUOTE})([^\"'<]+?)\1 +(?:name|key)=\1$")
_LINE_BEFORE = re.compile(r"(?s:.*)(?:\n|\\n)")
_NAME_START = re.compile(r"[\w.-]*")
# The start of a JSON string, the `path:12:` of a search result, indentation or a list's dash.
_MARGIN = re.compile(
    r"(?:.*[\[:,] ?\x22|\x22)?(?:\S+[:-]\d+[:-]|\S+\.\w+:|\s*\d+[:\t])?(?:[\s#+>-]|\\t)*"
)


class _Join(NamedTuple):
    kind: str
    text: str
    end: int


class _Name(NamedTuple):
    text: str
    words: str
    """In lower case, with `_` between the words."""
    before: str
    """The line up to the name."""

    @property
    def is_password(self) -> bool:
        """People choose these, so any word can be one. A key or token is long."""
        return bool(_PASSWORD.search(self.words))

    @property
    def starts_line(self) -> bool:
        return bool(_MARGIN.fullmatch(self.before))

    def fits(self, value: str) -> bool:
        """Whether a literal under this name is a secret."""
        if _NO_SECRET.fullmatch(value[:_LONGEST_LINE]):
            return False
        if "_" in (said := _words(value[:80])) and self.words.endswith(said):
            return False  # A constant that spells its own name.
        if self.is_password:
            return not (self.words in ("pwd", "oldpwd") and value.startswith("/"))
        if _KEY.search(self.words):
            return len(value) >= (8 if self.words == "token" else 4)
        return _looks_random(value) and not _DESCRIBES.search(self.words)


def is_secret(name: str, value: str) -> bool:
    """For a name and a literal that are apart already, as in a mapping."""
    return _is_secret_name(name[-80:]) and _Name(name, _words(name[-80:]), "").fits(value)


def named_secrets(text: str, lowered: str) -> Iterator[Span]:
    """Where the values are. `lowered` is `text` in lower case, with the same offsets."""
    for pattern in _WORDS:
        position = 0
        while word := pattern.search(lowered, position):
            position = word.end()
            name = _name_at(text, word.start(), position)
            if name and (span := _first_value(text, lowered, name, position)):
                position = max(position, span[1])
                if name.fits(text[span[0] : span[1]]):
                    yield span


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).strip("_").lower()


@lru_cache(2**12)
def _is_secret_name(name: str) -> bool:
    words = _words(name)
    return any(each.search(words) for each in (_PASSWORD, _KEY, _RELATED))


def _looks_random(value: str) -> bool:
    head = value[:_LONGEST_LINE]
    has_both = re.search(r"\d", head) and re.search(r"[A-Za-z]", head)
    return bool(has_both) and len(head) >= 6 and " " not in head


def _name_at(text: str, start: int, end: int) -> _Name | None:
    line = text[max(start - _LOOK_BACK, 0) : start]
    if earlier := _LINE_BEFORE.match(line):
        line = line[earlier.end() :]
    prefix = _NAME_START.match(line[::-1])
    split = len(line) - (prefix.end() if prefix else 0)
    name, before = line[split:] + text[start:end], line[:split]
    is_path_or_end_tag = before.endswith("/") and before[-2:].strip() != "/"
    is_test_result = name == "PASS" and text[end : end + 1] != "="
    if is_path_or_end_tag or is_test_result or not _is_secret_name(name):
        return None
    return _Name(name, _words(name), before)


def _first_value(text: str, lowered: str, name: _Name, position: int) -> Span | None:
    if earlier := _VALUE_FIRST.search(name.before):
        start = position - len(name.text) - len(name.before)
        return start + earlier.start(2), start + earlier.end(2)
    for kind, pattern in _JOINS.items():
        found = pattern.match(lowered, position)
        if found and (span := _value(text, name, _Join(kind, found[0], found.end()))):
            return span
    return None


def _value(text: str, name: _Name, join: _Join) -> Span | None:
    """The literal that follows, if one does."""
    start, how = join.end, join.kind
    if how == "element":
        end = text.find("<", start, start + 8 * _LONGEST_LINE)
        closed = end > start and "<" in name.before and text.startswith("</", end)
        inside = re.split(r"\n|\\n", text[start:end])[0] if closed else ""
        return (start, start + len(inside.rstrip().removesuffix("]]>"))) if inside else None
    if not _gives_value(name, join):
        return None
    if opening := _OPENING.match(text, start):
        return _quoted(text, name, join, opening)
    if how == "space" and not (_takes_bare_word(name) or _is_setting(text, name, start)):
        return None
    return _bare(text, name, join)


def _gives_value(name: _Name, join: _Join) -> bool:
    if join.kind == "argument":  # A setter, a mapping's `put`, or a list of arguments.
        if join.text.startswith("("):
            is_builder = name.text.endswith(".password")
            return is_builder or bool(re.search(r"(?:^|_)(?:set|with)_", name.words))
        return name.text.startswith("-") or bool(re.search(rf"\w\({_QUOTE}$", name.before))
    if join.kind == "pair":
        return bool(re.search(r"(?i:name|key)\W{1,12}$|<$", name.before))
    if join.kind == "block":
        return name.starts_line
    if join.kind == "space":  # As in `#define PASSWORD "x"`, but not in a sentence.
        is_key = name.starts_line and name.words != "pass"
        return name.text.isupper() or is_key or _takes_bare_word(name)
    return "==" not in join.text or name.is_password


def _takes_bare_word(name: _Name) -> bool:
    """An option, a Dockerfile's ENV, Windows' setx, or a line of `.netrc`."""
    return name.text[0] == "-" or bool(re.search(r"\b(?:ENV|setx|login \S+) +$", name.before))


def _is_setting(text: str, name: _Name, start: int) -> bool:
    """A line of just two words, as in `db.password x`. With a plain name, it may be a field's."""
    is_key = name.starts_line and re.fullmatch(r"[a-z]+(?:\.\w+)+|[a-z]+(?:pass|pw)", name.text)
    word = _BARE.match(text, start) if text[start : start + 1] not in "&|=" else None
    return bool(
        is_key and word and re.match(r"[\r\n\"]|\\[rn]|$", text[word.end() : word.end() + 2])
    )


def _quoted(text: str, name: _Name, join: _Join, opening: re.Match[str]) -> Span | None:
    quote, start = opening[1], opening.end()
    if quote[-1] not in join.text and _is_open(quote, name.before):
        return None  # It ends the string that the name is in: `input("Password: ")`.
    mark = re.escape(quote)
    # Where the quote is escaped, so is the backslash of an escape within it.
    escape = r"\\" * (2 * (len(quote) - len(quote.lstrip("\\"))) + 1) + "."
    stop = "" if quote.count(quote[-1]) == 3 else r"|\n"
    stop += r'|"' if quote.startswith("\\") else ""
    inside = re.compile(rf"(?:{escape}|(?!{mark}{stop})(?:\\.|.))*+", re.DOTALL)
    body = inside.match(text, start)
    if not body or re.fullmatch(r"\s*[,:+]\s*|[}\])]+(?:[,;\s].*)?", body[0][:_LONGEST_LINE]):
        return None
    is_template = opening[0][0] in "fF" and "{" in body[0]
    is_code_span = quote == "`" and _is_call(text, start)
    return None if is_template or is_code_span else body.span()


def _is_open(quote: str, before: str) -> bool:
    pieces = re.split(rf"(?<!\\){re.escape(quote)}", before)
    return len(pieces) % 2 == 0 and not re.search(r"\w\w$|^I$|\sI$", pieces[-2][-3:])


def _bare(text: str, name: _Name, join: _Join) -> Span | None:
    start, sign = join.end, join.text.strip()
    if (sign in (":=", "<-") and not name.text.isupper()) or sign.endswith(("==", "!=", "=>")):
        return None
    if join.kind == "assign" and sign[0] in "\"'\\":  # Then any text would be quoted too.
        number = _NUMBER.match(text, start)
        return number.span() if number else None
    dated = None if join.text.startswith(" =") else _DATED_WORD.match(text, start)
    if _is_call(text, start) and not dated:
        return None
    if not (word := _LAST_ARGUMENT.match(text, start) or _BARE.match(text, start)):
        return None
    value = dated[0] if dated else word[0].rstrip(",;)]}")
    is_punctuation = value[:1] == ")" or (join.kind == "space" and value[:1] == "-")
    if len(value) < 3 or is_punctuation or _TYPE_OR_KEYWORD.fullmatch(value):
        return None
    is_own_line = name.starts_line or join.kind in ("pair", "block")
    line = _REST_OF_LINE.match(text, start) if is_own_line else None
    rest = line[0] if line and line.end() > word.end() else word[0]
    if join.kind in ("pair", "block"):
        return start, start + len(rest)
    if _is_code(name, join, value, text[start + len(value) : start + len(value) + 8]):
        return None
    is_environment = join.text == "=" and name.text.isupper()  # A command may follow.
    if rest != word[0] and name.is_password and join.kind == "assign" and not is_environment:
        is_sentence = re.match(r"(?i:the|an?)\s", rest) or rest.endswith(".")
        if not (is_sentence or _OPERATOR.search(rest)):
            return start, start + len(rest)
        return (start, start + len(value)) if _looks_random(value) else None
    return start, start + len(value)


def _is_call(text: str, start: int) -> bool:
    """Masking a call would hide evidence. Only a bracket that never closes can be a password's."""
    if not (call := _CALL.match(text, start)):
        return False
    if not call[1] or "." in call[0]:
        return True
    line = re.split(r"\n|\\n", text[call.end() : call.end() + _LOOK_BACK])[0]
    closes = re.search(re.escape(_CLOSERS[call[1]]) + "(?![A-Za-z0-9])", line)
    return bool(closes) or not (call[0].endswith("${") or re.match(r"[^\s,]*[\d!@#^]", line))


def _is_code(name: _Name, join: _Join, value: str, after: str) -> bool:
    """Whether a bare word is a variable or part of a sentence, as far as its setting shows."""
    is_tight = join.text == "="
    if name.text.startswith("-") or (is_tight and name.text.isupper() and after[:1] != ","):
        is_help = join.kind == "space" and value.isalpha() and value.isupper()
        return is_help or (join.kind == "space" and value.rstrip(".") in _AFTER_AN_OPTION)
    if name.before.endswith(("${", "/")):  # A default, or an option on Windows.
        return False
    if join.text == ":" and not (name.is_password and name.starts_line):
        return True  # A coordinate, such as `org.acme:token:1`.
    if not _VARIABLE.fullmatch(value):
        return False
    is_path = bool(re.search(r"[.:>&*$@]", value if "$" in name.before else value.lstrip("$")))
    names_secret = bool(_MENTIONS_SECRET.search(_words(value)))
    if _looks_random(value) and not is_path:
        return after[:1] == "," and value.endswith(("Pwd", "Password", "Token", "Secret", "Key"))
    if re.match(r"[,)}\]]|;(?!\w)" if not is_tight else r"[,)]", after) or _OPERATOR.match(after):
        return True
    if names_secret and not name.is_password:  # Nobody issues a token that says "token".
        return True
    if is_tight or join.kind == "space":
        return is_path and names_secret
    if join.text.strip() == "=":
        is_field = re.match(r"(?:self|this|\w)\.", name.text)
        is_local = name.before[-1:].isspace() and re.search(r"[a-z][A-Z]", name.text)
        is_declared = bool(is_field or is_local) or not name.starts_line
        # Under a constant's or a property's name, `open_sesame` is more likely a literal.
        is_variable = "_" in value and name.text.isidentifier() and not name.text.isupper()
        return is_declared or is_path or (names_secret and value[0].islower()) or is_variable
    is_last_word = not re.match(r" +[\w%]", after)
    return (is_path and names_secret) or not (name.starts_line or is_last_word)

"""A fragment of source, with its code told from its comments and strings."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name
from pygments.token import Comment, String

_LANGUAGES = {
    "c": ".c .h",
    "cpp": ".cc .cpp .cxx .hpp .hh",
    "go": ".go",
    "java": ".java",
    "javascript": ".js .mjs .cjs .jsx .ts .tsx .mts .cts",
    "kotlin": ".kt",
    "php": ".php",
    "python": ".py .pyx .pyw",
    "ruby": ".rb",
    "rust": ".rs",
    "scala": ".scala",
}
_LANGUAGE_OF = {suffix: name for name, each in _LANGUAGES.items() for suffix in each.split()}
_LONGEST = 200_000
# A fragment can start inside a block comment. But `*out = f()` is code.
_COMMENT_BEGUN_EARLIER = re.compile(r"\A(?:[ \t]*\*(?:[ \t].*)?(?:\n|\Z))+")
# Pygments knows that `#if 0` is dead, but not that the other side of `#if 1` is.
_DEAD_ELSE = re.compile(r"(?m)(^# ?if 1[ \t]*\n[^#]*^# ?else\b)([^#]*)(?=^# ?endif\b)")
_RECEIVER = re.compile(r"(?:[\w$]+(?:\([^()]*\))?\s*(?:\??\.|::|->)\s*)+\Z|[)\]]\s*\.\s*\Z")
_DECLARES = re.compile(r"(?:\b(?:def|func|function|fn|fun|class)|\bfunc\s*\([^()]*\))\s+\Z")
_TYPE = re.compile(r"(?:\A|[\n;{}])[ \t]*((?:[\w<>\[\].,]+[\s*&]+)+)\Z")
_NO_TYPE = {"return", "new", "else", "throw", "case", "do", "assert", "yield", "await", "goto"}


class Mention(NamedTuple):
    offset: int
    how: Literal["call", "value", "string", "definition", "prototype"]
    qualifiers: tuple[str, ...] = ()
    """The names before it, as in `a.b().name`. An unnamed value is an empty one."""


class Code(NamedTuple):
    """The three texts have the same length, so an offset holds in each."""

    text: str
    uncommented: str
    bare: str
    """Without its strings too. Blank in a file that is not source code."""
    language: str

    def mentions(self, name: str) -> Iterator[Mention]:
        for found in re.finditer(rf"(?<![\w$]){re.escape(name)}(?![\w$])", self.uncommented):
            start, end = found.span()
            if self.bare[start] == " ":
                yield Mention(start, "string")
                continue
            before, after = self.bare[max(0, start - 120) : start], self.bare[end : end + 600]
            if self._is_declared(before, after):
                is_prototype = re.match(r"[^{;]*;", after) and self.language in ("c", "cpp", "java")
                yield Mention(start, "prototype" if is_prototype else "definition")
                continue
            receiver = _RECEIVER.search(before)
            chain = (
                re.findall(r"[\w$]+", re.sub(r"\([^()]*\)", "", receiver[0])) if receiver else []
            )
            is_call = re.match(r"\s*\(", after)
            yield Mention(
                start, "call" if is_call else "value", tuple(chain or [""] * bool(receiver))
            )

    def line_at(self, offset: int) -> tuple[int, str]:
        """How many lines come before the offset, and its own line, cut if it is very long."""
        start = self.text.rfind("\n", 0, offset) + 1
        line = self.text[max(start, offset - 120) : offset + 160].partition("\n")[0]
        return self.text.count("\n", 0, start), line.strip()

    def _is_declared(self, before: str, after: str) -> bool:
        if _DECLARES.search(before):
            return True
        if self.language not in ("c", "cpp", "java") or not re.match(r"\s*\(", after):
            return False
        typed = _TYPE.search(before)
        if typed and not typed[1].rstrip().endswith(","):
            return _NO_TYPE.isdisjoint(typed[1].split())
        # C's other style starts a line with the name, and a search hit may start there.
        return before[-1:] in ("", "\n") and bool(re.match(r"\([^;(){]*\)\s*\{", after))


def language_of(path: str | None) -> str:
    return _LANGUAGE_OF.get(PurePosixPath(path or "").suffix.lower(), "")


def suffixes_of(language: str, description: str, seen: Iterable[str | None]) -> set[str]:
    """Those of the files that can hold a language's functions. Empty when they are not known.

    Pipelines call C++ "c", so the advisory's words and the paths that were `seen` may tell more.
    """
    if language == "c" and re.search(r"C\+\+|::", description):
        language = "cpp"
    elif language == "c" and (of_cpp := [each for each in seen if language_of(each) == "cpp"]):
        return {".c", ".h", *(PurePosixPath(each or "").suffix for each in of_cpp)}
    return {each for each in _LANGUAGES.get(language, "").split() if each not in (".pyx", ".pyw")}


@lru_cache(maxsize=256)
def code_of(path: str | None, text: str) -> Code:
    language = language_of(path)
    if not language or len(text) > _LONGEST:
        return Code(text, re.sub(r"(?m)^[ \t]*#.*", _blank_match, text), _blank(text), "")
    begun = 0 if language in ("python", "ruby") else _end_of_open_comment(text)
    # With an odd number of them, a docstring cannot be told from the code between two.
    trusts_docstrings = text.count('"""') % 2 == 0
    uncommented, bare = [_blank(text[:begun])], [_blank(text[:begun])]
    kind: Any  # The stubs take it for a tuple of names.
    live = _DEAD_ELSE.sub(lambda found: found[1] + _blank(found[2]), text[begun:])
    for at, kind, value in _lexer(language).get_tokens_unprocessed(live + "\n"):
        # Go links by a comment, and a lexer can take the end of /a\// for the start of one.
        if value.startswith("//go:linkname") or (value[:2] == "//" and live[at - 1 : at] == "\\"):
            kind = String
        is_macro = kind in Comment.Preproc or kind in Comment.PreprocFile
        is_comment = (kind in Comment and not is_macro) or (
            kind in String.Doc and trusts_docstrings
        )
        uncommented.append(_blank(value) if is_comment else value)
        bare.append(_blank(value) if is_comment or kind in String else value)
    return Code(text, "".join(uncommented)[: len(text)], "".join(bare)[: len(text)], language)


def _end_of_open_comment(text: str) -> int:
    before, closing, _ = text.partition("*/")
    # A glob in a string, such as "**/x", closes no comment.
    if closing and "/*" not in before and not re.search("[\"'`/]", before.rpartition("\n")[2]):
        return len(before) + 2
    starred = _COMMENT_BEGUN_EARLIER.match(text)
    return starred.end() if starred and ";" not in starred[0] else 0


@cache
def _lexer(language: str) -> Lexer:
    return find_lexer_class_by_name(language)(startinline=True)


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _blank_match(found: re.Match[str]) -> str:
    return _blank(found[0])

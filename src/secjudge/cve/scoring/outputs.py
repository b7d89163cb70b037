"""Tool outputs as the judge is shown them: each tool's own words and keys, and each only once."""

import re
from collections.abc import Callable, Mapping

import msgspec

from secjudge.cve.facts.readers import is_model_written
from secjudge.cve.model import ToolCall
from secjudge.judge.ratings import squeezed

# Up to this length an output is shown exactly as it is.
_SHORT_CHARS = 1000
# A shorter text costs less to repeat than to point to.
_REPEAT_CHARS = 100
_TOKEN = re.compile(
    r"""Document\(|[()]|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?""",
)
_ESCAPE = re.compile(r"""\\(?:([ntr\\'"/])|u(?![dD][89a-fA-F])([0-9a-fA-F]{4}))""")
_LETTERS = {"n": "\n", "t": "\t", "r": ""}


class Outputs:
    """Those of one prompt. A repeat, of a whole output or of one hit, points to the first."""

    def __init__(self, abridged: Mapping[str, str]) -> None:
        """`abridged` gives what to show in place of a hit, by the hit's squeezed text."""
        self._abridged = abridged
        self._first: dict[str, int] = {}

    def show(self, output: str, step: int) -> str:
        def once(text: str) -> str:
            if len(text) < _REPEAT_CHARS:
                return text
            if self._abridged and (short := self._abridged.get(squeezed(text[1:-1]))):
                return short
            if text in self._first:
                return f"[the same text as in step {self._first[text]}]"
            self._first[text] = step
            return text

        shown = once(output)
        return unwrapped(output, once) if shown is output and len(output) > _SHORT_CHARS else shown


def is_hearsay(call: ToolCall) -> bool:
    """Whether the output is a model's words, which are no evidence."""
    return call.hearsay or is_model_written(call.tool)


def unwrapped(output: str, each_string: Callable[[str], str] = str) -> str:
    """Without the escapes of JSON and Python, and without LangChain's `Document(...)`."""
    # Some tools write a heading, then a line of JSON.
    parts = [output] if _is_json(output) else output.split("\n")
    return "\n".join(
        _unwrap(part, each_string) if _is_json(part) or _is_documents(part) else part
        for part in parts
    )


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True


def _is_documents(line: str) -> bool:
    return line.startswith(("(", "[")) and "Document(" in line and "page_content=" in line


def _unwrap(text: str, each_string: Callable[[str], str]) -> str:
    closers: list[str] = []

    def plain(token: re.Match[str]) -> str:
        if token[0] in ("(", "Document("):
            closers.append(")" if token[0] == "(" else "")
            return "(" if token[0] == "(" else ""
        if token[0] == ")":
            return closers.pop() if closers else ")"
        if "\\" not in token[0] and "\n" not in token[0]:  # Most are keys.
            return each_string(token[0])
        lines = _ESCAPE.sub(_character, token[0]).split("\n")
        return each_string("\n".join(_tabbed(line) for line in lines if line.strip()))

    return _TOKEN.sub(plain, text)


def _tabbed(line: str) -> str:
    code = line.lstrip(" \t")
    return line[: len(line) - len(code)].replace("    ", "\t") + code


def _character(escape: re.Match[str]) -> str:
    return _LETTERS.get(escape[1], escape[1]) if escape[1] else chr(int(escape[2], 16))

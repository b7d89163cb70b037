"""The Juliet C/C++ test suite: each case gives a flawed item and a fixed one."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from secjudge.bench.datasets.sample import Importer, Sample
from secjudge.core.files import files_in, read_text

_SUFFIXES = (".c", ".cpp", ".h")
_CASE = re.compile(r"CWE(\d+)_\w+?__\w*_\d\d(?=[a-z]?(?:_bad|_good\w*)?\.)")
# The flaw of these is in a comment, and comments are removed.
_IN_COMMENTS = ("546", "615")
_LITERAL_OR_COMMENT = re.compile(
    r"(\"(?:\\.|[^\"\\\n])*\"?|'(?:\\.|[^'\\\n])*'?)|/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL
)
_CONDITIONAL = re.compile(r"\s*#\s*(ifndef|ifdef|if|else|endif)\b\s*(\w*)")
_TELLING = re.compile(r"cwe|good|bad|flaw", re.IGNORECASE)
_GUARDS = ("OMITBAD", "OMITGOOD", "INCLUDEMAIN")


def _read(path: Path, task: str | None) -> Iterator[Sample]:
    cases = defaultdict(list)
    for file in files_in(path, _SUFFIXES):
        if (case := _CASE.match(file.name)) and case[1] not in _IN_COMMENTS:
            cases[case[0], case[1]].append(file)
    for (name, number), files in cases.items():
        for omitted, answer in (("OMITGOOD", f"CWE-{int(number)}"), ("OMITBAD", "none")):
            digest = hashlib.sha256(f"{name} {omitted}".encode()).hexdigest()[:16]
            yield Sample(f"juliet-{digest}", answer, partial(_side, files, omitted))


def _side(files: list[Path], omitted: str) -> str:
    """The code as it compiles with `omitted` defined; empty if the case has no such side."""
    other = "_good" if omitted == "OMITGOOD" else "_bad"
    parts = [
        _compiled(_LITERAL_OR_COMMENT.sub(lambda found: found[1] or " ", read_text(file)), omitted)
        for file in files
        if not re.search(rf"_\d\d{other}[^_]*$", file.name)
    ]
    if not any(has_side for _, has_side in parts):
        return ""
    names: dict[str, str] = {}

    def renamed(word: re.Match[str]) -> str:
        if not _TELLING.search(word[0]):
            return word[0]
        return names.setdefault(word[0], f"name{len(names) + 1}")

    code = "\n\n".join(text for text, _ in parts if text).replace("Benign, fixed string", "text")
    return re.sub(r"\\[nrt]|\w+", renamed, code)


def _compiled(code: str, omitted: str) -> tuple[str, bool]:
    """Resolves Juliet's own guards and keeps other conditionals. Also: is any of it guarded?"""
    lines, has_side = [], False
    branches: list[bool | None] = []  # Whether each open guard is taken; None if it is not ours.
    for line in code.splitlines():
        word, name = found.groups() if (found := _CONDITIONAL.match(line)) else ("", "")
        if word.startswith("if"):
            is_guard = word != "if" and name in _GUARDS
            branches.append((name == omitted) == (word == "ifdef") if is_guard else None)
        ours = bool(word and branches) and branches[-1] is not None
        if word == "else" and ours:
            branches[-1] = not branches[-1]
        elif word == "endif" and branches:
            branches.pop()
        is_own_header = line.lstrip().startswith("#include") and _TELLING.search(line)
        if line.strip() and not (ours or is_own_header or False in branches):
            lines.append(line.rstrip())
            has_side |= True in branches
    return "\n".join(lines), has_side


JULIET = Importer(_read, ("cwe",), _SUFFIXES)

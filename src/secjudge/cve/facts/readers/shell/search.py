"""What rg, grep or git grep was asked for, and how it prints a hit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from posixpath import normpath

from secjudge.cve.facts.readers.shell.script import NotUnderstoodError, Options, options_of

# Only options that leave a line's text as it is. rg's -r, for one, replaces what it matched.
_SHARED = (
    "after-context= before-context= context= count files-with-matches fixed-strings ignore-case"
    " invert-match line-number line-regexp max-count= no-filename no-messages only-matching"
    " regexp= text with-filename word-regexp "
)
_GREP = "basic-regexp extended-regexp perl-regexp recursive "
_OPTIONS = {
    "rg": (
        "A:B:C:FHILNPST:Uace:g:ij:lm:not:suvwx",
        "case-sensitive color= follow glob= hidden iglob= max-depth= max-filesize= multiline"
        " no-heading no-ignore no-ignore-vcs no-line-number pcre2 smart-case sort= type= type-not=",
    ),
    "grep": (
        "A:B:C:EFGHIPRace:hilm:norsvwx",
        _GREP + "binary-files= color= exclude= exclude-dir= include=",
    ),
    "git": ("A:B:C:EFGHIPace:ilm:norvw", _GREP + "name-only no-color untracked"),
}
_SHORT_NAMES = {
    "after-context": "A",
    "before-context": "B",
    "context": "C",
    "count": "c",
    "extended-regexp": "E",
    "files-with-matches": "l",
    "fixed-strings": "F",
    "glob": "g",
    "ignore-case": "i",
    "iglob": "g",
    "include": "g",
    "invert-match": "v",
    "line-number": "n",
    "line-regexp": "x",
    "max-count": "m",
    "name-only": "l",
    "no-filename": "h",
    "no-line-number": "N",
    "only-matching": "o",
    "perl-regexp": "P",
    "R": "r",
    "recursive": "r",
    "regexp": "e",
    "type": "t",
    "with-filename": "H",
    "word-regexp": "w",
}
_OWN_NAMES = {"rg": {"I": "h"}, "grep": {"s": "no-messages"}}
_NARROWING = ("g", "t", "T", "type-not", "exclude", "exclude-dir", "max-depth", "max-filesize")
_LITERAL = re.compile(r"\^?(?:[\w ./:@=\"'<>#-]|\\[./\"-])+")

Hit = tuple[str | None, int | None, str]
"""A file as the tool printed it, a line's number, and its text."""
NO_FILE: Hit = (None, None, "")
"""A line that is not from a file, such as a separator."""


@dataclass
class Search:
    program: str
    patterns: list[str]
    paths: list[str]
    options: Options

    def has(self, *options: str) -> bool:
        return any(each in self.options for each in options)

    @property
    def has_context(self) -> bool:
        return self.has("A", "B", "C")

    @property
    def narrowing(self) -> str | None:
        """How it left out part of the checkout, as a clause."""
        if self.paths and "." not in map(normpath, self.paths):
            return f"it looked only in {', '.join(self.paths)}"
        if self.program == "grep" and not self.has("r"):
            return "it did not look into folders"
        limits = [value for name in _NARROWING for value in self.options.get(name, ())]
        return f"it was narrowed to some files ({', '.join(limits)})" if limits else None

    @property
    def suffixes(self) -> tuple[str, ...]:
        globs = self.options.get("g", [])
        plain = all(re.fullmatch(r"\*\.\w+", each) for each in globs) and not self.has("t")
        return tuple(each[1:] for each in globs) if plain else ()

    def finds(self, line: str) -> bool:
        """Whether it surely matches the line. Only plain text is weighed: no pattern is run."""
        if self.has("v", "w", "x", "o", "m"):
            return False
        line = f"^{line.lower() if self.has('i') else line}"
        texts = (text.lower() if self.has("i") else text for text in self._plain_texts())
        return any(text in line for text in texts)

    def hits(self, lines: list[str]) -> list[Hit | None]:
        """Each line as this search would have printed it, or None if it could not have."""
        if self.program == "rg" and self.has("n") and (grouped := self._under_headings(lines)):
            return grouped
        number = r"(\d{1,9})" if self.has("n") else "()"
        matched, nearby = (
            f"{sign}{number}{sign}" if self.has("n") else f"{sign}()" for sign in ":-"
        )
        match = re.compile(rf"([^:\t]+){matched}(.*)")
        context = re.compile(rf"(?=({nearby})(.*))")
        files = {found[1] for line in lines if (found := match.match(line))}
        named = [self._named(line, match, context, files) for line in lines]
        folder = f"{self.paths[0]}/" if self.paths else "/"
        if self.has("n") and any(hit and str(hit[0]).startswith(folder) for hit in named):
            return named  # What it was given is a folder, so it names the file on every line.
        return [hit or self._bare(line) for hit, line in zip(named, lines, strict=True)]

    def _under_headings(self, lines: list[str]) -> list[Hit | None]:
        """On a terminal, rg names each file once, above its lines. Empty for any other output."""
        hits: list[Hit | None] = []
        path = None
        for line in lines:
            if path and (found := re.match(r"(\d{1,9})[:-]", line)):
                hits.append((path, int(found[1]), line[found.end() :]))
            elif path and line in ("", "--"):
                hits.append(NO_FILE)
                path = path if line else None
            elif not path and re.fullmatch(r"[^:\s]+", line) and self._covers(line):
                hits.append(NO_FILE)
                path = line
            else:
                return []
        return hits if hits[-1:] != [NO_FILE] else []

    def _named(
        self, line: str, match: re.Pattern[str], context: re.Pattern[str], files: set[str]
    ) -> Hit | None:
        if self.has("h"):
            return None
        # A name can hold `-5-` too, so a context line is known by a file that had a match.
        for found in context.finditer(line[:300]) if self.has_context else ():
            if (path := line[: found.start()]) in files and self._covers(path):
                return path, int(found[2]) if found[2] else None, line[found.end(1) :]
        if (hit := match.match(line)) and self._covers(hit[1]):
            return hit[1], int(hit[2]) if hit[2] else None, hit[3]
        return None

    def _bare(self, line: str) -> Hit | None:
        """A search of one file, or of a pipe, does not name it."""
        one_file = len(self.paths) == 1 and not self.paths[0].endswith(("/", "."))
        if not (self.has("h") or (one_file and self.program != "git" and not self.has("H"))):
            return None
        path = self.paths[0] if one_file else None
        if not self.has("n"):
            return path, None, line
        found = re.match(r"(\d{1,9})[:-]" if self.has_context else r"(\d{1,9}):", line)
        return (path, int(found[1]), line[found.end() :]) if found else None

    def _covers(self, path: str) -> bool:
        path = normpath(path)
        if self.program == "git" and path in self.paths and not re.search(r"\.[a-z]+$", path):
            return False  # It may be a revision, which git prints where a file would stand.
        if not self.paths or "." in map(normpath, self.paths):
            return not path.isdigit()
        roots = (normpath(re.sub(r"^~|\{.*\}", "*", each)) for each in self.paths)
        return any(fnmatchcase(path, root) or fnmatchcase(path, f"{root}/*") for root in roots)

    def _plain_texts(self) -> Iterable[str]:
        extended = self.program == "rg" or self.has("E", "P")
        for pattern in self.patterns:
            if self.has("F"):
                yield from [pattern] if "^" not in pattern else []
            elif not re.search(r"[(\[]|\\\\" + (r"|\\\|" if extended else ""), pattern):
                choices = pattern.split("|" if extended else r"\|")
                yield from (each.replace("\\", "") for each in choices if _LITERAL.fullmatch(each))


def search_of(words: list[str]) -> Search | None:
    """None for another program."""
    program, *arguments = words
    program = program.rpartition("/")[2]
    if program == "git" and arguments[:1] == ["--no-pager"]:
        arguments = arguments[1:]
    if program in ("egrep", "fgrep"):
        program, arguments = "grep", [f"-{program[0].upper()}", *arguments]
    if program not in _OPTIONS or (program == "git" and arguments[:1] != ["grep"]):
        return None
    short, long = _OPTIONS[program]
    arguments = [each for each in arguments[program == "git" :] if each != "--color"]
    given, operands = options_of(arguments, short, _SHARED + long)
    names = _SHORT_NAMES | _OWN_NAMES.get(program, {})
    options: Options = {}
    for name, values in given.items():
        options.setdefault(names.get(name, name), []).extend(values)
    if "N" in options:
        options.pop("n", None)
    patterns = options.get("e") or operands[:1]
    paths = operands if "e" in options else operands[1:]
    if not patterns or "-" in paths:
        raise NotUnderstoodError
    revision = "--" in arguments and len(paths) > arguments[::-1].index("--")
    if program == "git" and (revision or "h" in options):
        raise NotUnderstoodError  # It may show another revision.
    return Search(program, patterns, paths, options)

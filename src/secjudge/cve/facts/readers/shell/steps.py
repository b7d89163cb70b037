"""What each pipeline of a command line can print."""

import re
from dataclasses import dataclass, field
from posixpath import join, normpath
from typing import Literal

from secjudge.cve.facts.readers.shell.packages import Listing, listing_of
from secjudge.cve.facts.readers.shell.script import Command, NotUnderstoodError, Script, options_of
from secjudge.cve.facts.readers.shell.search import Search, search_of
from secjudge.cve.facts.readers.shell.shown import within

ELSEWHERE = "~"
"""Stands for a folder that the command line does not tell."""
_SILENT = {"cd", "pushd", "popd", "true", ":", "mkdir", "sleep"}
_SED_RANGE = re.compile(r"(\d{1,9}|/[^/]*/)(?:,(\+?\d{1,9}|\$|/[^/]*/))?p")

Prints = Literal["anything", "nothing", "echo", "names", "count", "text", "hits", "listing"]


@dataclass
class Step:
    prints: Prints
    paths: list[str] = field(default_factory=list)
    """The files whose text it shows."""
    search: Search | None = None
    listing: Listing | None = None
    echo: list[str] = field(default_factory=list)
    numbered: bool = False
    """Its text comes as from `cat -n`."""
    first: int | None = None
    """The number of its first line, where the rest follow on."""
    most: int | None = None
    """How many lines it can print."""
    width: int | None = None
    sieves: list[Search] = field(default_factory=list)
    """The searches that its output was piped through."""
    partial: bool = False
    """It leaves out lines, other than by `most` and its sieves."""
    adjacent: bool = True
    """Lines that it prints together stand together in the file."""
    ordered: bool = True
    folder: str = "."
    checkout: str | None = None
    programs: list[str] = field(default_factory=list)
    hides_errors: bool = False
    surely_ran: bool = True


def steps_of(script: Script, folder: str, checkout: str | None) -> list[Step]:
    steps: list[Step] = []
    for pipeline in script.pipelines:
        commands = pipeline.commands
        try:
            step = _step(commands)
        except NotUnderstoodError:
            step = Step("anything")
        step.folder, step.checkout = within(checkout, folder), checkout
        step.programs = [each.program for each in commands]
        step.hides_errors = any(each.hides_errors for each in commands) or (
            any(each.merges_errors for each in commands[:-1])
            and bool(step.sieves or step.prints == "count")
        )
        step.hides_errors |= bool(step.search and step.search.has("no-messages"))
        if steps and pipeline.joint != ";":
            cannot_fail = steps[-1].prints == "echo" or steps[-1].programs == ["cd"]
            step.surely_ran = pipeline.joint == "&&" and cannot_fail and steps[-1].surely_ran
        steps.append(step)
        folder = folder_after(commands[0], folder)
    return steps


def folder_after(command: Command, folder: str) -> str:
    if command.program not in ("cd", "pushd", "popd"):
        return folder
    plain = command.literal and len(command.words) == 2 and command.words[1][:1] not in "-~"
    return normpath(join(folder, command.words[1])) if plain else ELSEWHERE


def _step(commands: list[Command]) -> Step:
    if commands[-1].hides_output or (len(commands) == 1 and commands[0].program in _SILENT):
        return Step("nothing")
    if not all(each.words and each.literal and not each.hides_output for each in commands):
        raise NotUnderstoodError
    first, *filters = (each.words for each in commands)
    if filters and first[0] == "cat" and len(first) == 2 and _takes_a_file(filters[0]):
        first = [*filters.pop(0), first[1]]
    step = _source(first)
    for words in filters:
        _pipe(step, words)
    return step


def _takes_a_file(words: list[str]) -> bool:
    search = search_of(words)
    return bool(search and search.program != "git" and not search.paths)


def _source(words: list[str]) -> Step:
    if search := search_of(words):
        prints: Prints = "count" if search.has("c") else "names" if search.has("l") else "hits"
        return Step(prints, search=search, adjacent=search.has_context, partial=search.has("m"))
    if listing := listing_of(words):
        return Step("listing", listing=listing)
    if words[0] == "echo" and not any(re.search(r"^-[neE]+$|[\\*?{~]", each) for each in words):
        return Step("echo", echo=" ".join(words[1:]).split("\n"))
    if words[0] in ("ls", "pwd", "wc", "which") or (
        words[0] == "find" and not any(re.match("-(exec|ok|printf)", each) for each in words)
    ):
        return Step("names")
    step = Step("text", first=1)
    step.paths = _show(step, words)
    if not step.paths or "-" in step.paths:
        raise NotUnderstoodError
    if len(step.paths) > 1 or re.search(r"[*?\[{]", step.paths[0]):
        step.most = None
    return step


def _pipe(step: Step, words: list[str]) -> None:
    if step.prints in ("echo", "count"):
        raise NotUnderstoodError
    if search := search_of(words):
        if search.paths or search.program == "git" or search.has(*"cHlnor"):
            raise NotUnderstoodError
        step.sieves.append(search)
        step.partial |= step.most is not None
        step.adjacent &= search.has_context
        step.first = step.most = None
    elif words == ["wc", "-l"]:
        step.prints, step.most = "count", None
    elif words[0] in ("sort", "uniq") and all(re.fullmatch("-[urnV]+", w) for w in words[1:]):
        step.first, step.adjacent, step.ordered = None, False, False
        step.partial |= len(words) > 1 or step.most is not None
    elif width := re.fullmatch(r"cut -c ?1?-(\d{1,9})", " ".join(words)):
        step.width = min(int(width[1]), step.width or int(width[1]))
    elif words[0] == "nl" or words[:2] == ["cat", "-n"] or _show(step, words):
        raise NotUnderstoodError


def _show(step: Step, words: list[str]) -> list[str]:
    """Applies a program that shows lines unchanged. Returns the files that it was given."""
    program, *arguments = words
    if program in ("cat", "nl"):
        options, paths = options_of(arguments, "n" if program == "cat" else "b:w:")
        if program == "nl" and options.get("b") != ["a"]:
            raise NotUnderstoodError  # It would not count the empty lines.
        step.numbered |= bool(options)
    elif program in ("head", "tail"):
        arguments = [re.sub(r"^-(?=\d+$)", "-n", each) for each in arguments]
        options, paths = options_of(arguments, "n:")
        _keep_end(step, program, options.get("n", ["10"])[-1])
    elif program == "sed":
        options, operands = options_of(arguments, "nEe:")
        if "n" not in options:
            raise NotUnderstoodError
        _keep_ranges(step, ";".join(options.get("e") or operands[:1]))
        paths = operands if "e" in options else operands[1:]
    else:
        raise NotUnderstoodError
    return paths


def _keep_end(step: Step, program: str, count: str) -> None:
    if not re.fullmatch(r"\+?\d{1,9}", count):
        raise NotUnderstoodError
    if program == "tail" and count.startswith("+"):
        step.first, step.partial = step.first and step.first + max(int(count) - 1, 0), True
        return
    step.most = int(count) if step.most is None else min(step.most, int(count))
    if program == "tail":
        step.first = None


def _keep_ranges(step: Step, script: str) -> None:
    ranges = [_SED_RANGE.fullmatch(each.strip()) for each in script.strip("; ").split(";")]
    if not all(ranges):
        raise NotUnderstoodError
    bounds = [(each[1], each[2] or each[1]) for each in ranges if each]
    start, end = bounds[0]
    if len(bounds) == 1 and start == "1" and end.isdigit():
        _keep_end(step, "head", end)
        return
    step.partial = True
    if len(bounds) == 1 and start.isdigit():
        step.first = step.first and step.first + int(start) - 1
    else:
        step.first, step.adjacent = None, False
    if all(start.isdigit() and end.isdigit() for start, end in bounds):
        step.most = sum(max(int(end) - int(start), 0) + 1 for start, end in bounds)

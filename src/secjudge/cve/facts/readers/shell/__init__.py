"""Facts from shell commands, and from agents' own tools for searching and reading files.

A command line is split into steps, its output is divided among them, and each step's share is
read as the text of files or as a listing of packages. Nothing is ever run.
"""

import re
from collections.abc import Iterable, Iterator
from posixpath import normpath

from msgspec.structs import replace

from secjudge.cve.facts.model import Excerpt, Fact, Failed, Installed, NoMatch
from secjudge.cve.facts.readers.shell.attribution import Printed, attribute
from secjudge.cve.facts.readers.shell.checkout import Checkout
from secjudge.cve.facts.readers.shell.output import Output, json_object, output_of
from secjudge.cve.facts.readers.shell.packages import manifest_of
from secjudge.cve.facts.readers.shell.script import split
from secjudge.cve.facts.readers.shell.shown import Shown
from secjudge.cve.facts.readers.shell.steps import Step, steps_of
from secjudge.cve.facts.readers.shell.tools import built_in, shell_command
from secjudge.cve.model import ToolCall

__all__ = ["Checkout", "read"]

# A longer command line is a program. Dividing its output would take long, and tell nothing.
_MOST_STEPS, _MOST_CHARACTERS = 50, 20_000
_MOST_TRIMMED = 10
"""How many empty lines a harness may have taken from the ends of a file's text."""
_COMPLAINT = re.compile(
    r"(?:/\S*/)?(\w+)(?:: (?!downloading )|:\d+: (?=.*(found|such))| error | ERR! )"
)
_SHELLS = {"bash", "sh", "zsh", "dash", "cd"}
_UNSIGNED = {"fatal", "error", "Error", "ERROR"}
_ZERO = re.compile(r"(.*:)? *0")
_FAILED = "it failed"


def read(call: ToolCall) -> list[Fact] | None:
    """None for another tool's call, and for a command line with no step that is understood."""
    output = output_of(call)
    asked = shell_command(call) or built_in(call, output)
    if not asked or len(asked.command) > _MOST_CHARACTERS:
        return None
    if not _is_only_output(asked.command, output):
        return None
    script = split(asked.command)
    if not script.simple or len(script.pipelines) > _MOST_STEPS:
        return None
    steps = steps_of(script, normpath(asked.folder), call.checkout)
    if not any(step.search or step.listing or step.paths for step in steps):
        return None
    complaining = _take_complaints(steps, output)
    quote = (call.output or "").strip()[:200]
    facts: list[Fact] = []
    failed = False
    for printed in attribute(steps, output):
        step = printed.step
        gap = _gap(step, output, complaining, last=step is steps[-1])
        failed |= gap == _FAILED and bool(step.search or step.listing or step.paths)
        facts += _miss(printed, gap, quote)
        facts += _contents(printed, gap)
    if failed and not any(isinstance(fact, Excerpt | Installed) for fact in facts):
        facts.append(Failed(quote=quote))
    return Checkout().vouch(call, facts)


def _is_only_output(command: str, output: Output) -> bool:
    """Not a wrapper of an unknown kind, nor a screen that repeats what the agent typed."""
    text = "\n".join(output.lines)
    return command not in text and ("json" in command or not json_object(text))


def _take_complaints(steps: list[Step], output: Output) -> set[str]:
    """Takes error messages out of the output, and returns the programs that wrote them."""
    programs = {program for step in steps for program in step.programs} | _SHELLS
    if not any(step.paths for step in steps):  # A file can well have a line that starts so.
        programs |= _UNSIGNED
    kept, complaining, goes_on = [], set(), False
    for line in output.lines:
        if "rg" in programs and re.search(r"\(os error \d+\)$", line):  # Unsigned before rg 14.
            complaining.add("rg")
        elif (found := _COMPLAINT.match(line)) and found[1] in programs:
            complaining.add(found[1])
            goes_on = line.endswith(":")  # rg then repeats the agent's pattern.
        elif not ((goes_on and line.startswith(" ")) or line.startswith("go: downloading ")):
            kept.append(line)
            goes_on = False
    output.lines = [] if output.failed else kept
    return complaining


def _gap(step: Step, output: Output, complaining: set[str], *, last: bool) -> str | None:
    """Why the step may not have printed all that it should, as a clause."""
    # Only the last program sets the exit code, and a search that finds nothing gives 1.
    fine = (None, 0, 1) if step.search or step.sieves else (None, 0)
    complained = complaining & {*step.programs, *_SHELLS, *_UNSIGNED}
    if output.failed or complained or (last and output.exit_code not in fine):
        return _FAILED
    if output.cut or (output.exit_code or 0) not in range(124):  # Timed out, or killed.
        return "its output was cut"
    return "it hid its errors" if step.hides_errors else None


def _miss(printed: Printed, gap: str | None, quote: str) -> Iterator[NoMatch]:
    step = printed.step
    search = step.search or next(iter(step.sieves), None)
    if not search or search.has("v"):
        return
    if not all(step.prints == "count" and _ZERO.fullmatch(line) for line in printed.lines):
        return
    gaps = (
        gap,
        None if step.surely_ran else "it may not have run",
        "it was narrowed by a pipe" if step.sieves or step.partial or step.most == 0 else None,
        None if step.folder == "." else f"it looked only in {step.folder}",
        search.narrowing,
    )
    gap = next(filter(None, gaps), None)
    yield NoMatch(quote=quote, pattern="|".join(search.patterns), suffixes=search.suffixes, gap=gap)


def _contents(printed: Printed, gap: str | None) -> Iterator[Fact]:
    step = printed.step
    trimmed = 0 if step.search or step.sieves else _MOST_TRIMMED
    under_limit = len(printed.lines) + trimmed < (step.most or 0)
    if step.partial or not (step.most is None or under_limit):
        gap = gap or "only a part was shown"
    for shown in printed.files:
        shown.sieves = [each for each in (step.search, *step.sieves) if each]
        clipped = "a line was cut" if any(line.clipped for line in shown.lines) else None
        # After a search that put a file's name before each line, a sieve sees other text.
        resifted = "it was narrowed by a pipe" if step.search and step.sieves else None
        shown.gap = gap or shown.gap or clipped or resifted
        if step.listing:
            yield from _packages(step.listing(shown))
            continue
        fragments = bool(step.search and step.search.has("o"))
        yield from _excerpts(shown, fragments)
        if (manifest := manifest_of(shown.path)) and not fragments:
            yield from _packages(manifest(shown))


def _packages(listed: Iterable[Fact]) -> Iterator[Fact]:
    """A copy whose version was not shown leaves the other copies short of being all."""
    facts = list(listed)
    unknown = {each.package for each in facts if isinstance(each, Installed) and not each.version}
    for fact in facts:
        in_doubt = isinstance(fact, Installed) and fact.package in unknown
        yield replace(fact, every_copy=False) if in_doubt else fact


def _excerpts(shown: Shown, fragments: bool) -> Iterator[Excerpt]:
    # Part of a line may be part of a comment.
    owner = "unknown" if fragments and shown.owner == "product" else shown.owner
    for run in shown.runs():
        if (text := "\n".join(line.text for line in run)).strip():
            yield Excerpt(
                quote="\n".join(line.printed for line in run),
                path=shown.path if shown.sure else None,
                line=run[0].number if shown.sure else None,
                text=text,
                owner=owner,
            )

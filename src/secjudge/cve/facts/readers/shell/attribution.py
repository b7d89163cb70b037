"""Which step of a command line printed which line, of which file."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise
from posixpath import join, normpath

from secjudge.cve.facts.readers.shell.output import Output
from secjudge.cve.facts.readers.shell.search import Hit
from secjudge.cve.facts.readers.shell.shown import Line, Shown
from secjudge.cve.facts.readers.shell.steps import Step

NUMBERED = re.compile(r" *(\d{1,9})(?:\t|→|$)(.*)")
_COUNT = re.compile(r"(.*:)? *\d+")
_HIT_LIKE = re.compile(r"(^|:)\d+:(?!\d\d )|^\S+-\d+-(\s|$)|\t")
_NO_FILE: Hit = (None, None, "")


@dataclass
class Printed:
    """One step's share of the output."""

    step: Step
    files: list[Shown] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """All that it may have printed."""


def attribute(steps: list[Step], output: Output) -> list[Printed]:
    """Steps print in turn. A line is a step's if it is so in every division that fits them all."""
    lines = output.lines
    hits = [_hits(step, lines) for step in steps]
    _prefer_numbered(steps, hits)
    if len(steps) == 1:
        spans = [(range(len(lines)), range(len(lines)))]
    elif not (spans := _divide(steps, hits, output.cut)):
        return []
    # Two searches that print the same line agree on what it says, whichever of them printed it.
    readings: list[set[tuple[str, Hit] | None]] = [set() for _ in lines]
    for step, read, (_, possible) in zip(steps, hits, spans, strict=True):
        for place in possible:
            if hit := read[place]:
                of_a_file = step.prints in ("text", "hits", "listing")
                readings[place].add((step.folder, hit) if of_a_file else None)
    shares = []
    taken: set[int] = set()
    for step, read, (sure, possible) in zip(steps, hits, spans, strict=True):
        gap = None if sure == possible else "its output cannot be told from another command's"
        if any(read[place] is None for place in sure):
            gap = "part of its output is not understood"
        places = {
            place: len(readings[place]) == 1
            for place in possible
            if read[place] and None not in readings[place]
            if not (place in taken and len(readings[place]) == 1)
        }
        taken.update(places)
        start = possible.start if sure.start == possible.start and not output.cut else None
        files = _files(step, read, places, start, output)
        for shown in files:
            shown.gap = gap
        shares.append(Printed(step, files, [lines[place] for place in possible]))
    return shares


def _hits(step: Step, lines: list[str]) -> list[Hit | None]:
    """Each line as the step would have meant it, or None if it could not have printed it."""
    if step.prints == "hits" and step.search:
        hits = step.search.hits(lines)
    else:
        hits = [_hit(step, line) for line in lines]
    if any(each.has_context for each in (*step.sieves, step.search) if each):
        return [_NO_FILE if line == "--" else hit for line, hit in zip(lines, hits, strict=True)]
    return hits


def _hit(step: Step, line: str) -> Hit | None:
    if step.prints == "text":
        # Several files are one unknown file of the first one's kind.
        path = step.paths[0] if len(step.paths) == 1 else f"*/{step.paths[0]}"
        if not step.numbered:
            return path, None, line
        return (path, int(found[1]), found[2]) if (found := NUMBERED.match(line)) else None
    if step.prints == "listing":
        return ".", None, line
    fits = (
        step.prints == "anything"
        or (step.prints == "echo" and line in step.echo)
        or (step.prints == "names" and not _HIT_LIKE.search(line))
        or (step.prints == "count" and _COUNT.fullmatch(line))
    )
    return _NO_FILE if fits else None


def _prefer_numbered(steps: list[Step], hits: list[list[Hit | None]]) -> None:
    """A line that is just what one step would print is not taken for the text of a file."""
    claimed = {
        place
        for read in hits
        for place, hit in enumerate(read)
        if hit and hit[1] is not None and hit[2].strip()
    }
    for step, read in zip(steps, hits, strict=True):
        for place in claimed if step.prints in ("text", "listing") and not step.numbered else ():
            read[place] = None


def _divide(
    steps: list[Step], hits: list[list[Hit | None]], cut: bool
) -> list[tuple[range, range]]:
    """For each step, the lines that it surely printed and those that it may have."""
    size = len(hits[0])
    ends = [_ends(step, read, cut) for step, read in zip(steps, hits, strict=True)]
    borders = [[0]]
    for options in ends:
        reached: list[int] = []
        for start in borders[-1]:
            after = reached[-1] + 1 if reached else 0
            reached.extend(range(max(options[start].start, after), options[start].stop))
        borders.append(reached)
    if size not in borders[-1]:
        return []
    borders[-1] = [size]
    for index in reversed(range(len(steps))):
        starts, later = borders[index], borders[index + 1]
        borders[index] = [start for start in starts if _meets(ends[index][start], later)]
    return [
        (range(starts[-1], stops[0]), range(starts[0], stops[-1]))
        for starts, stops in pairwise(borders)
    ]


def _meets(span: range, places: list[int]) -> bool:
    return bisect_left(places, span.start) < bisect_left(places, span.stop)


def _ends(step: Step, read: list[Hit | None], cut: bool) -> list[range]:
    """For each place at which the step's output could start, those at which it could end."""
    least = len(step.echo) if step.surely_ran and not cut else 0
    most = len(step.echo) or (len(read) if step.most is None else step.most)
    ends = [range(len(read) + least, len(read) + 1)]
    furthest = len(read)
    for place in reversed(range(len(read))):
        if (hit := read[place]) is None:
            furthest = place
        elif step.ordered and place + 1 < len(read) and _goes_back(hit, read[place + 1]):
            furthest = place + 1
        ends.append(range(place + least, min(furthest, place + most) + 1))
    return ends[::-1]


def _goes_back(hit: Hit, after: Hit | None) -> bool:
    return bool(after and hit[0] == after[0] and hit[1] and after[1] and after[1] < hit[1])


def _files(
    step: Step, read: list[Hit | None], places: dict[int, bool], start: int | None, output: Output
) -> list[Shown]:
    """`places` tells whether each line's file is sure. `start` is where its output surely began."""
    files: dict[tuple[str, bool], Shown] = {}
    for place, agreed in places.items():
        if (hit := read[place]) is None or hit is _NO_FILE:
            continue
        name, number, text = hit
        path = normpath(join(step.folder, name or "*"))
        sure = agreed and not re.search(r"[*?{]", path)
        shown = files.setdefault((path, sure), Shown(path, is_file=not step.listing, sure=sure))
        if number is None and step.first and start is not None:
            number = step.first + place - start
        before = shown.lines[-1] if shown.lines else None
        if before and before.number and number:
            follows = number == before.number + 1
        else:
            follows = bool(before and step.adjacent and output.lines[place - 1] is before.printed)
        printed = output.lines[place]
        clipped = printed in output.clipped or len(printed.encode(errors="replace")) >= (
            step.width or float("inf")
        )
        follows &= not (before and before.clipped)
        shown.lines.append(Line(text, printed, number, follows, clipped))
    return list(files.values())

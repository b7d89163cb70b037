"""Which step of a command line printed which line, of which file."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise
from posixpath import join, normpath
from typing import NamedTuple

from secjudge.cve.facts.readers.shell.output import Output
from secjudge.cve.facts.readers.shell.search import NO_FILE, Hit
from secjudge.cve.facts.readers.shell.shown import Line, Shown, within
from secjudge.cve.facts.readers.shell.steps import Step

NUMBERED = re.compile(r" *(\d{1,9})(?:\t|→|$)(.*)")
_COUNT = re.compile(r"(.*:)? *\d+")
_HIT_LIKE = re.compile(r"(^|:)\d+:(?!\d\d )|^\S+-\d+-(\s|$)|\t")


class Span(NamedTuple):
    """The places of the lines that a step surely printed, and of those that it may have."""

    sure: range
    possible: range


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
    if len(steps) == 1:  # A stray line, such as a warning, then costs nothing but that line.
        spans = [Span(range(len(lines)), range(len(lines)))]
    elif not (spans := _divide(steps, hits, output.cut)):
        return []
    readings = _readings(steps, hits, [possible for _, possible in spans])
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
        files = _files(step, read, places, Span(sure, possible), output)
        for shown in files:
            shown.gap = gap
        shares.append(Printed(step, files, [lines[place] for place in possible]))
    return shares


def _readings(
    steps: list[Step], hits: list[list[Hit | None]], spans: list[range]
) -> list[set[object]]:
    """The different things that each line may be. None stands for text that is not a file's."""
    readings: list[set[object]] = [set() for _ in hits[0]]
    for step, read, span in zip(steps, hits, spans, strict=True):
        for place in span:
            if not (hit := read[place]):
                continue
            if step.prints not in ("text", "hits", "listing"):
                readings[place].add(None)
            elif hit[1] is None and step.prints != "hits":
                readings[place].add(id(step))
            else:  # A hit says the same, whichever of two searches printed it.
                readings[place].add((step.folder, hit))
    return readings


def _hits(step: Step, lines: list[str]) -> list[Hit | None]:
    """Each line as the step would have meant it, or None if it could not have printed it."""
    if step.prints == "hits" and step.search:
        hits = step.search.hits(lines)
    else:
        hits = [_hit(step, line) for line in lines]
    if any(each.has_context for each in (*step.sieves, step.search) if each):
        return [NO_FILE if line == "--" else hit for line, hit in zip(lines, hits, strict=True)]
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
    return NO_FILE if fits else None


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


def _divide(steps: list[Step], hits: list[list[Hit | None]], cut: bool) -> list[Span]:
    """Each step's span. Empty when no division fits."""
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
        Span(range(starts[-1], stops[0]), range(starts[0], stops[-1]))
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
    step: Step, read: list[Hit | None], places: dict[int, bool], span: Span, output: Output
) -> list[Shown]:
    """`places` tells for each line whether every step that may have printed it means one file."""
    files: dict[tuple[str, bool], Shown] = {}
    countable = span.sure.start == span.possible.start and not output.cut
    last: tuple[int, Shown] | None = None
    for place, agreed in places.items():
        if (hit := read[place]) is None or hit is NO_FILE:
            continue
        name, number, text = hit
        path = within(step.checkout, normpath(join(step.folder, name or "*")))
        sure = agreed and not re.search(r"[*?{]", path)
        shown = files.setdefault((path, sure), Shown(path, is_file=not step.listing, sure=sure))
        if number is None and step.first and countable:
            number = step.first + place - span.sure.start
        before = shown.lines[-1] if shown.lines else None
        if before and before.number and number:
            follows = number == before.number + 1
        else:
            together = not sure or (place in span.sure and place - 1 in span.sure)
            follows = step.adjacent and together and last == (place - 1, shown)
        printed = output.lines[place]
        clipped = printed in output.clipped or _fills(printed, step.width)
        follows &= not (before and before.clipped)
        shown.lines.append(Line(text, printed, number, follows, clipped))
        last = place, shown
    return list(files.values())


def _fills(line: str, width: int | None) -> bool:
    """GNU cut counts bytes, even when it is asked for characters."""
    return width is not None and len(line.encode(errors="replace")) >= width

"""Telling from the start of a file which kind of secjudge's output it is, if any."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import ijson

from secjudge.core import limits

Kind = Literal[
    "results",
    "parsed",
    "report",
    "vex",
    "reviews",
    "sheet",
    "gold",
    "predictions",
    "bench results",
    "agent results",
    "history",
]

_HEAD_BYTES = 4 * limits.MIB


class Signature(NamedTuple):
    noun: str
    """What such a file holds, in a message."""
    keys: tuple[str, ...] = ()
    """Each is a set of keys that the first JSON object has."""
    columns: tuple[str, ...] = ()
    """Each is a set of columns that a CSV file has."""
    start: str = ""
    """A pattern for the start of any other text."""


# A file is of the first kind that fits, so one whose keys include another's comes before it.
SIGNATURES: dict[Kind, Signature] = {
    "results": Signature(
        "the results of 'grade'", ("job_id cve_id metrics", "metric_name metric_score")
    ),
    "parsed": Signature("the output of 'parse'", ("job_id cve_id questions trace_generation",)),
    "report": Signature(
        "a report",
        keys=("headline notes",),
        columns=(
            "job_id cve_id decision overall_score ungraded",
            "id task status score false_claims",
            "name result score min_score",
            "metric baseline candidate p_value",
            "run series figure value",
            "model axis score low high",
        ),
        start=r"<!doctype html>(?s:.{0,2000}?)<title>secjudge"
        r'|<\?xml .*\s<testsuites name="secjudge"'
        r"|## .+\n\n(?:Runs?|Baseline) .+Judges?: ",
    ),
    "vex": Signature(
        "a VEX document",
        ("@context statements",),
        # An advisory in CSAF, or a scanner's SBOM, has the same keys as the VEX of its format.
        start=r'\{(?s:.{0,2000}?)(?:"category":\s*"csaf_vex"'
        r'|"tools":\s*\{\s*"components":[^}]{0,200}"secjudge")',
    ),
    "reviews": Signature("reviews", ("label reason reviewer",)),
    # Nothing is known as a sheet, so none is ever replaced: a person may have filled it in.
    "sheet": Signature("a new sheet"),
    "predictions": Signature("predictions", ("id prediction",)),
    "gold": Signature("gold items", ("id task answer",)),
    "bench results": Signature("the results of 'bench score'", ("axes composite",)),
    "agent results": Signature("the results of 'agent'", ("name passed score",)),
    # A crash may have cut off the log's first line.
    "history": Signature("a monitor's log", ("total_tests",), start=r'\{"[^{}\n]*(?:\n\{|\Z)'),
}


def kind_of(path: Path) -> Kind | Literal["empty"] | None:
    """None for a file that secjudge did not write. A cut-off file is known by what is left."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    text = head.decode(json.detect_encoding(head), "replace").replace("\r\n", "\n").lstrip()
    if text.rstrip() in ("", "[]", "[\n]", "{}"):
        return "empty"
    is_json = text.startswith(("{", "["))
    names = set(_first_keys(text) if is_json else _columns(text))
    for kind, signature in SIGNATURES.items():
        sets = signature.keys if is_json else signature.columns
        if any(names.issuperset(each.split()) for each in sets):
            return kind
        if signature.start and re.match(signature.start, text):
            return kind
    return None


def _first_keys(text: str) -> Iterator[str]:
    """Keys of the first object, alone or in a list."""
    depth = 0
    with suppress(ijson.JSONError, UnicodeError):
        stream = io.BytesIO(text.encode(errors="replace"))
        for event, value in ijson.basic_parse(stream, multiple_values=True):
            depth += (event == "start_map") - (event == "end_map")
            if event == "map_key" and depth == 1:
                yield value
            elif event == "end_map" and depth == 0:
                return


def _columns(text: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([text.partition("\n")[0]]), [])
    return []

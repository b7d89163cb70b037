"""Tables as people save them: any usual separator or letter case, empty rows, a title on top."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.files import open_text
from secjudge.core.output import writing
from secjudge.core.records import Record

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def column_name(heading: str) -> str:
    """`Job ID`, `job-id` and `# job_id` all name the column `job_id`."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def read_table(path: Path, required: Collection[str]) -> Iterator[Record]:
    """Stream rows as dicts keyed by `column_name`. The header is the line that has `required`."""
    csv.field_size_limit(int(limits.RECORD_SIZE.most))
    with open_text(path) as stream:
        lines = _bounded_lines(stream, path)
        header_line, separator, columns = _find_header(lines, required, path)
        if separator == "\t":
            lines = _with_bare_quotes_escaped(lines, len(columns))
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        line = header_line + 1
        try:
            for row in rows:
                where, line = f"{path}, line {line}", header_line + rows.line_num + 1
                if any(cell.strip() for cell in row[len(columns) :]):
                    raise InputError(
                        f"{where} has {len(row)} cells under {len(columns)} headings",
                        f"Put quotes around a value that contains {separator!r}.",
                    )
                if any(cell.strip() for cell in row):
                    cells = itertools.zip_longest(columns, row[: len(columns)], fillvalue="")
                    yield Record(where, dict(cells))
        except csv.Error as error:
            if "field limit" in str(error):
                raise limits.RECORD_SIZE.exceeded(f"{path}, line {line}") from None
            raise InputError(
                f"{path}, line {line} is not a valid row ({error})",
                "Check its quotes, and that the file is not cut off.",
            ) from None


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write CSV that a spreadsheet opens as UTF-8 and never runs as a formula."""
    with writing(path) as file:
        file.write("\ufeff")
        writer = csv.writer(file)
        for row in itertools.chain([columns], rows):
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
                for cell in row
            )


def as_typed(cell: str) -> str:
    """A cell without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _bounded_lines(stream: Any, path: Path) -> Iterator[str]:
    while line := stream.readline(int(limits.RECORD_SIZE.most) + 1):
        limits.RECORD_SIZE.check(len(line), f"A line of {path}")
        yield line


def _with_bare_quotes_escaped(lines: Iterator[str], width: int) -> Iterator[str]:
    """Spreadsheets quote the cells of tab-separated files, but scripts often write them as is."""
    for line, following in itertools.pairwise(itertools.chain(lines, [""])):
        if '"' in line and line.count("\t") == width - 1:
            try:
                next(csv.reader([line], delimiter="\t", skipinitialspace=True, strict=True))
            except csv.Error as error:
                goes_on = "end of data" in str(error) and following.count("\t") != width - 1
                if not goes_on:
                    cells = line.rstrip("\r\n").replace('"', '""').split("\t")
                    line = "\t".join(f'"{cell}"' for cell in cells)
        yield line


def _find_header(
    lines: Iterator[str], required: Collection[str], path: Path
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, _HEADER_SEARCH_LINES), 1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = [column_name(cell) for cell in cells]
            if set(required) <= set(columns):
                if twice := [name for name in required if columns.count(name) > 1]:
                    raise InputError(f"{path} has two columns named {twice[0]}", "Rename one.")
                return number, separator, columns
    raise InputError(
        f"{path} has no header row with the columns {', '.join(required)}",
        "Check that it is the right file, and keep those headings.",
    )

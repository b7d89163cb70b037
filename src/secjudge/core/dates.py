"""Dates as people type them and spreadsheets save them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from secjudge.core.errors import InputError
from secjudge.core.output import shorten

_YEAR_FIRST = ("%Y %m %d", "%Y%m%d", "%Y %b %d")
_NAMED_MONTH = ("%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_TIME = re.compile(r"(?:,? |t)\d\d?:\d\d.*")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)


def read_date(text: str, where: str, day_first: bool | None = None) -> date:
    """`day_first` says how to read 01/02/2027. Without it, such a date is refused."""
    readings = _readings(text)
    dates = {readings[day_first]} if day_first in readings else set(readings.values())
    if len(dates) == 1:
        return dates.pop()
    shown = shorten(text, 40)
    if dates:
        first, second = sorted(dates)
        raise InputError(f"{where}: '{shown}' can be {first} or {second}", "Write it like those.")
    raise InputError(f"{where}: '{shown}' is not a date", "Write it as 2027-03-31.")


def day_comes_first(column: Iterable[str]) -> bool | None:
    """What a date such as 31/03/2027 shows about the others in its column, if any does."""
    orders = {next(iter(found)) for found in map(_readings, column) if len(found) == 1} - {None}
    return orders.pop() if len(orders) == 1 else None


def _readings(text: str) -> dict[bool | None, date]:
    """By whether the day is taken to come first, or under None where the form leaves no doubt."""
    text = _WEEKDAY.sub("", _TIME.sub("", text[:100].strip().lower()))
    if serial := re.fullmatch(r"([3-7]\d{4})(?:[.,]\d+)?", text):
        return {None: _SPREADSHEET_DAY_ZERO + timedelta(int(serial[1]))}
    words = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text))
    plain = " ".join(word if word.isdigit() else word[:3] for word in words)
    # 2027131 has two readings, and so has 27-03-31, which may start with the year.
    if (plain.isdigit() and len(plain) != len("20270331")) or re.fullmatch(
        r"(\d\d?-){2}\d\d", text
    ):
        return {}
    forms: dict[bool | None, tuple[str, ...]] = {None: _YEAR_FIRST + _NAMED_MONTH}
    if "." in text:  # No country writes the month first between dots.
        forms[None] += _DAY_FIRST
    else:
        forms |= {True: _DAY_FIRST, False: _MONTH_FIRST}
    found: dict[bool | None, date] = {}
    for order, patterns in forms.items():
        for pattern in patterns:
            with suppress(ValueError):
                found.setdefault(order, datetime.strptime(plain, pattern).date())
    return found

"""The errors that users see. Each says what went wrong and, where known, how to fix it."""

import difflib
from collections.abc import Iterable

from secjudge.core.redaction import mask


class SecjudgeError(Exception):
    """Base of every expected failure. The command line prints it without a traceback."""

    exit_code = 2

    def __init__(self, cause: str, fix: str = "") -> None:
        self.cause = mask(cause).rstrip(".")
        self.fix = mask(fix)
        super().__init__(self.cause, self.fix)

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}".rstrip()


class InputError(SecjudgeError):
    """Bad usage, settings or input."""


class ServiceError(SecjudgeError):
    """A judge, a server or the disk failed, so the work is incomplete."""

    exit_code = 3


def nearest(word: str, valid: Iterable[str]) -> str:
    """The fix for a misspelt name: the closest valid one, or else all of them."""
    names = {name.lower(): name for name in valid}
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {names[close[0]]}?"
    return f"Use one of: {', '.join(names.values())}."


def missing_extra(feature: str, extra: str) -> InputError:
    return InputError(
        f"{feature} needs the '{extra}' extra, which is not installed",
        f"In a clone of secjudge, run: pip install '.[{extra}]'",
    )

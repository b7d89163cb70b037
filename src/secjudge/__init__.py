"""Grade AI security analysts against the evidence they really had.

The names below are the public API, with the fact types that a plug-in reader returns. Everything
else is internal and may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from secjudge.api.public import (
        compare,
        grade,
        grade_async,
        load_run,
        review,
        review_queue,
        write_report,
        write_vex,
    )
    from secjudge.core.errors import InputError, SecjudgeError, ServiceError
    from secjudge.runs.model import Run

__all__ = [
    "InputError",
    "Run",
    "SecjudgeError",
    "ServiceError",
    "compare",
    "grade",
    "grade_async",
    "load_run",
    "review",
    "review_queue",
    "write_report",
    "write_vex",
]


def __getattr__(name: str) -> Any:
    """Loads on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'secjudge' has no attribute '{name}'")
    home = "core.errors" if name.endswith("Error") else "api.public"
    return getattr(importlib.import_module(f"secjudge.{home}"), name)


def __dir__() -> list[str]:
    return __all__

"""Getting at values in data of which any part can be absent, null or of another type."""

import ast
import json
import warnings
from typing import Any

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.records import has_few_values, without_lone_surrogates

# Without it a large file of the wrong kind would take minutes to refuse.
UNREADABLE = limits.Limit("unreadable records", 10_000, "10,000 in a file")


class WrongOption(InputError):  # noqa: N818
    """A file of jobs was given as traces, or the reverse."""

    def __init__(self, cause: str, fix: str = "Are --jobs-file and --traces-file swapped?") -> None:
        super().__init__(cause, fix)


def dig(value: Any, path: str) -> list[Any]:
    """The non-empty values at a dotted path. Lists on the way are flattened."""
    level = value if isinstance(value, list) else [value]
    for key in path.split("."):
        found = (each.get(key) for each in level if isinstance(each, dict))
        level = [item for each in found for item in (each if isinstance(each, list) else [each])]
    return [each for each in level if each not in (None, "")]


def texts(value: Any, path: str) -> list[str]:
    return [each.strip() for each in dig(value, path) if isinstance(each, str)]


def first_text(value: Any, path: str) -> str:
    return next(iter(texts(value, path)), "")


def squeezed(text: str) -> str:
    return " ".join(text.split())


def loose_json(text: str | None) -> Any:
    """The JSON in a span's text, or None. Models put raw line breaks inside strings."""
    if not text or not has_few_values(text):
        return None
    try:
        return json.loads(without_lone_surrogates(text), strict=False)
    except (ValueError, RecursionError):
        return None


def json_object(text: str | None) -> dict[str, Any]:
    """The JSON object in a span's text, which may have a code fence around it, or {}."""
    text = text or ""
    value = loose_json(text[text.find("{") : text.rfind("}") + 1])
    return value if isinstance(value, dict) else {}


def literal(text: str) -> Any:
    """The plain data in JSON or in a Python repr, or None."""
    if (value := loose_json(text)) is not None or len(text) > limits.LITERAL_SIZE.most:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            return loose_json(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None

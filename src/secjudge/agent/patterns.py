"""Users' regular expressions and JSON Schemas, applied under a time limit and with no network."""

import json
import math
import re
import time
from collections.abc import Iterator
from typing import Any

import msgspec
import regex

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.output import shorten
from secjudge.core.redaction import mask

# The regex library writes out each counted repeat when it compiles, where no timeout applies.
REGEX_REPEATS = limits.Limit("regex repeat", 100_000, "100,000 counted repeats")
SCHEMA_TIME = limits.Limit("JSON Schema time", 2, "2 seconds")

_MOST_JSON_STARTS = 200
_NOT_JSON = object()


def compile_pattern(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    counts = re.findall(r"([\w.\]]?)\{\s*0*(\d{1,12})", pattern)
    of_groups = math.prod(max(int(count), 1) for atom, count in counts if not atom)
    of_atoms = sum(int(count) for atom, count in counts if atom)
    REGEX_REPEATS.check(of_groups * max(of_atoms, 1), _named(pattern))
    try:
        return regex.compile(pattern, flags)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        raise InputError(f"{_named(pattern)} is not valid: {error}", "Correct it.") from None


def search(pattern: str, text: str, flags: int = regex.IGNORECASE | regex.DOTALL) -> bool:
    compiled = compile_pattern(pattern, flags)
    try:
        return bool(compiled.search(text, timeout=limits.REGEX_TIME.most, concurrent=True))
    except (TimeoutError, MemoryError):
        cause = limits.REGEX_TIME.exceeded(_named(pattern)).cause
        raise limits.LimitError(cause, "Rewrite it without nested repeats.") from None


def check_schema(schema: dict[str, Any]) -> None:
    from jsonschema import SchemaError

    try:
        _dialect(schema).check_schema(schema, format_checker=None)
    except SchemaError as error:
        cause = f"json_schema is not valid at {error.json_path}: {shorten(error.message, 200)}"
        raise InputError(cause, "Correct it.") from None
    entries = list(_entries(schema))
    for key, value in entries:
        if key in ("$ref", "$dynamicRef") and isinstance(value, str) and value[:1] != "#":
            raise InputError(
                f"json_schema refers to {shorten(value, 100)}, and nothing is ever fetched",
                "Copy that schema into $defs, and refer to it as #/$defs/NAME.",
            )
        if key == "pattern" and isinstance(value, str):
            compile_pattern(value)
    # jsonschema would match these patterns itself, with no time limit.
    if {"unevaluatedProperties", "patternProperties"} <= {key for key, _ in entries}:
        raise InputError(
            "json_schema has both unevaluatedProperties and patternProperties",
            "Use additionalProperties instead.",
        )


def schema_fault(schema: dict[str, Any], output: str) -> str | None:
    """Why the output, or else the first JSON in it, does not fit the schema."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if (value := _json_in(output, schema.get("type") == "array")) is _NOT_JSON:
        return "it holds no JSON"
    validator = _timed(_dialect(schema))(_without_dialects(schema), registry=Registry())
    try:
        error = next(validator.iter_errors(value), None)
    except Unresolvable as missing:
        raise InputError(f"json_schema has no part {missing.ref}", "Correct that $ref.") from None
    except RecursionError:
        raise limits.NESTING.exceeded("json_schema, applied to the output,") from None
    except ArithmeticError:
        return "it holds a number too large to check"
    return f"at {error.json_path}, {shorten(mask(error.message), 200)}" if error else None


def _named(pattern: str) -> str:
    return f"The pattern '{shorten(pattern, 80)}'"


def _json_in(text: str, wants_list: bool) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        position = 0
    decoder = json.JSONDecoder(parse_constant=int)  # NaN is no JSON, and is within every bound.
    for _ in range(_MOST_JSON_STARTS):
        try:
            start = text.index("[" if wants_list else "{", position)
            return decoder.raw_decode(text, start)[0]
        except json.JSONDecodeError as error:
            position = error.pos  # A part of some cut-off JSON must not stand for the whole.
        except (ValueError, RecursionError):
            break
    return _NOT_JSON


def _dialect(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, validators

    return validators.validator_for({"$schema": str(schema.get("$schema"))}, Draft202012Validator)


def _entries(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield key, item
            yield from _entries(item)


def _without_dialects(value: Any) -> Any:
    """At each `$schema`, jsonschema would go back to its own validator, which has no limit."""
    if isinstance(value, dict):
        return {
            key: _without_dialects(item)
            for key, item in value.items()
            if not (key == "$schema" and isinstance(item, str))
        }
    return [_without_dialects(item) for item in value] if isinstance(value, list) else value


def _timed(dialect: Any) -> Any:
    """The dialect with a deadline on every keyword, and with ours for those that could hang."""
    from jsonschema import ValidationError, validators

    deadline = time.thread_time() + SCHEMA_TIME.most

    def in_time() -> bool:
        if time.thread_time() > deadline:
            raise SCHEMA_TIME.exceeded("json_schema")
        return True

    def keys_like(pattern: str, value: Any) -> list[str]:
        keys = value if isinstance(value, dict) else ()
        return [key for key in keys if in_time() and search(pattern, key, 0)]

    def pattern(_: Any, wanted: str, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not search(wanted, value, 0):
            yield ValidationError(f"{shorten(mask(value), 80)!r} does not match {wanted!r}")

    def pattern_properties(validator: Any, rules: Any, value: Any, schema: Any) -> Iterator[Any]:
        for wanted, rule in rules.items():
            for key in keys_like(wanted, value):
                yield from validator.descend(value[key], rule, path=key)

    def additional_properties(validator: Any, rule: Any, value: Any, schema: Any) -> Any:
        known = [k for each in schema.get("patternProperties", ()) for k in keys_like(each, value)]
        plain = {"properties": {*known, *schema.get("properties", ())}}
        return dialect.VALIDATORS["additionalProperties"](validator, rule, value, plain)

    def unique_items(_: Any, wanted: bool, value: Any, schema: Any) -> Iterator[Any]:
        items = value if wanted and isinstance(value, list) else []
        if len({json.dumps(item, sort_keys=True) for item in items}) < len(items):
            yield ValidationError("its items are not unique")

    keywords = dialect.VALIDATORS | {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
        "uniqueItems": unique_items,
    }
    timed = {
        name: lambda *arguments, check=check: in_time() and check(*arguments)
        for name, check in keywords.items()
    }
    return validators.extend(dialect, timed)  # type: ignore[no-untyped-call]

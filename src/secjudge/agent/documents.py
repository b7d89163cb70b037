"""Reading the files that people write, so that no misspelt key goes unnoticed."""

import functools
import logging
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from secjudge.agent.cases import Case, Expected, ExpectedOutput, Thresholds
from secjudge.core.errors import InputError, nearest
from secjudge.core.files import read_toml
from secjudge.core.yaml_files import read_yaml

log = logging.getLogger(__name__)

T = TypeVar("T")
_Unknown = list[tuple[list[str], InputError]]

_STRICT_PLACES = {"expected", "thresholds", "checks"}
# Keys of EvalView's that have no effect here, with what to do instead.
_UNUSED = {
    "judge": "Set JUDGE_MODEL and JUDGE_BASE_URL instead.",
    "monitor.schedule": "Set monitor.interval instead.",
    "mocks.seed": "Mocks always give the same result.",
    "mocks.response_mocks": "Use --record and --replay instead.",
    "mocks.http_mocks": "Use --record and --replay instead.",
    "diff.tool_similarity_threshold": "Every change of tools is reported.",
    "diff.semantic_diff_enabled": "Outputs are compared as text.",
    "diff.semantic_similarity_weight": "Outputs are compared as text.",
}
_type_info: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)


def read_document(path: Path) -> Any:
    """A YAML or TOML file as JSON data. Dates become text."""
    is_toml = path.name.lower().removesuffix(".gz").endswith(".toml")
    data = read_toml(path) if is_toml else read_yaml(path)
    try:
        data = msgspec.to_builtins(data, str_keys=True)
        msgspec.json.encode(data)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{path} holds a key or text that JSON cannot carry ({error})",
            "Put keys such as on, no and null in quotes, and remove half characters.",
        ) from None
    return data


def read_as(data: Any, shape: type[T], where: object) -> T:
    """An unknown key is an error where a check may be lost with it, and a warning elsewhere."""
    unknown: _Unknown = []
    tidied = _tidy(data, _type_info(shape), [], unknown)
    errors = []
    for place, problem in unknown:
        if _STRICT_PLACES.intersection(place) or (shape is Case and _may_hold_checks(place[-1])):
            errors.append(problem)
        else:
            log.warning("%s: %s", where, problem)
    if errors:
        fix = " Also: ".join([errors[0].fix, *map(str, errors[1:10])])
        raise InputError(f"{where}: {errors[0].cause}", fix)
    try:
        return msgspec.convert(tidied, shape, strict=False)
    except msgspec.ValidationError as error:
        fix = "Put the value in quotes." if "Expected `str" in str(error) else "Correct that field."
        raise InputError(f"{where}: {str(error).replace('`$.', '`')}", fix) from None


def _may_hold_checks(key: str) -> bool:
    """It is a check's key at the wrong depth, or a misspelling of one that holds checks."""
    shapes = (Expected, ExpectedOutput, Thresholds)
    is_misplaced = any(key in shape.__struct_fields__ for shape in shapes)
    return is_misplaced or bool(get_close_matches(key.lower(), [*_STRICT_PLACES, "turns"], 1, 0.75))


def _tidy(value: Any, kind: inspect.Type, place: list[str], unknown: _Unknown) -> Any:
    """Note unknown keys, drop keys left blank, and take a lone item for a list of one."""
    if isinstance(kind, inspect.UnionType):
        kind = next(each for each in kind.types if not isinstance(each, inspect.NoneType))
    if isinstance(kind, inspect.ListType):
        return [
            _tidy(item, kind.item_type, [*place, f"[{index}]"], unknown)
            for index, item in enumerate(value if isinstance(value, list) else [value])
        ]
    if isinstance(kind, inspect.DictType) and isinstance(value, dict):
        return {k: _tidy(v, kind.value_type, [*place, k], unknown) for k, v in value.items()}
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        return dict(_tidy_fields(value, kind, place, unknown))
    return value


def _tidy_fields(
    value: dict[str, Any],
    kind: inspect.StructType,
    place: list[str],
    unknown: _Unknown,
) -> Iterator[tuple[str, Any]]:
    fields = {each.name: each for each in kind.fields}
    for key, item in value.items():
        dotted = ".".join([*place, key]).replace(".[", "[")
        if dotted in _UNUSED:
            unknown.append(([""], InputError(f"'{dotted}' has no effect", _UNUSED[dotted])))
        elif key not in fields:
            unknown.append(
                ([*place, key], InputError(f"unknown key '{dotted}'", nearest(key, fields)))
            )
        elif item is not None:
            yield key, _tidy(item, fields[key].type, [*place, key], unknown)
        elif fields[key].required and isinstance(fields[key].type, inspect.StructType):
            yield key, {}

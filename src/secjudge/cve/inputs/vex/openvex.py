"""OpenVEX, versions 0.0.1 and 0.2."""

from collections.abc import Iterator
from typing import Any

from secjudge.core.errors import InputError
from secjudge.cve.inputs.values import dig, first_text, texts
from secjudge.cve.inputs.vex.said import Said
from secjudge.cve.labels import nanoseconds_of


def recognises(value: dict[str, Any]) -> bool:
    return "openvex" in first_text(value, "@context")


def statements(document: Any, where: str) -> Iterator[Said]:
    """A later statement replaces an earlier one. Version 0.0.1 has text where 0.2 has objects."""
    latest: dict[tuple[str, ...], tuple[int, Said]] = {}
    for number, statement in enumerate(dig(document, "statements"), 1):
        here = f"{where}, statement {number}"
        written = first_text(statement, "timestamp") or first_text(document, "timestamp")
        try:
            time = nanoseconds_of(written or 0)
        except (ValueError, OverflowError):
            raise InputError(f"{here} has no valid timestamp", "Correct it.") from None
        ids = _first(statement, "vulnerability", "vulnerability.name", "vulnerability.@id")
        for product in dig(statement, "products") or [""]:
            packages = dig(product, "subcomponents") or dig(statement, "subcomponents")
            said = Said(
                here,
                ids + texts(statement, "vulnerability.aliases") if ids else [],
                _identifier(product),
                sorted(map(_identifier, packages)),
                first_text(statement, "status"),
                first_text(statement, "justification"),
                " ".join(texts(statement, "impact_statement") + texts(statement, "status_notes")),
            )
            for package in said.packages or [""]:
                key = (*ids, said.product, package)
                if key not in latest or latest[key][0] <= time:
                    latest[key] = time, said._replace(packages=[package])
    return (said for _, said in latest.values())


def _identifier(component: Any) -> str:
    if isinstance(component, str):
        return component.strip()
    return next(iter(_first(component, "identifiers.purl", "@id", "identifiers.cpe23")), "")


def _first(value: Any, *paths: str) -> list[str]:
    """The texts at the first of these paths that has any."""
    return next(filter(None, (texts(value, path) for path in paths)), [])

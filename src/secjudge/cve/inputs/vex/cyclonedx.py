"""The assessed vulnerabilities of a CycloneDX document."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from secjudge.cve.inputs.values import dig, first_text, texts
from secjudge.cve.inputs.vex.said import Said

# How our own documents name a package. A component in the product would claim that it ships.
PACKAGE_PROPERTY = "secjudge:package"


def recognises(value: dict[str, Any]) -> bool:
    return value.get("bomFormat") == "CycloneDX"


def statements(document: Any, where: str) -> Iterator[Said]:
    """Where the BOM is of one product, what a vulnerability affects is a package in that."""
    subject = dig(document, "metadata.component")
    names: dict[str, str] = {}
    level = subject + dig(document, "components")
    while level:
        names |= {first_text(each, "bom-ref"): _component_name(each) for each in level}
        level = dig(level, "components")
    whole = _component_name(subject)
    for number, vulnerability in enumerate(dig(document, "vulnerabilities"), 1):
        if not (state := first_text(vulnerability, "analysis.state")):
            continue  # A scanner's finding, which nobody has assessed.
        properties = dig(vulnerability, "properties")
        ours = [each for each in properties if texts(each, "name") == [PACKAGE_PROPERTY]]
        for affected in dig(vulnerability, "affects") or [{}]:
            ref = first_text(affected, "ref")
            name = names.get(ref) or _linked(ref)
            is_bare = not whole and name and "@" not in name and "?" not in name
            for version in (texts(affected, "versions.version") if is_bare else []) or [""]:
                yield Said(
                    f"{where}, vulnerability {number}",
                    texts(vulnerability, "id") + texts(vulnerability, "references.id"),
                    whole or (f"{name}@{version}" if version else name),
                    texts(ours, "value") + [name] * bool(whole and name != whole),
                    state,
                    first_text(vulnerability, "analysis.justification"),
                    first_text(vulnerability, "analysis.detail"),
                )


def _component_name(component: Any) -> str:
    parts = texts(component, "name") + texts(component, "version")
    return first_text(component, "purl") or "@".join(parts)


def _linked(ref: str) -> str:
    """A link into another BOM ends in that BOM's reference, which is often a purl."""
    inner = ref.partition("#")[2] if ref.startswith("urn:cdx:") else ref
    inner = inner if inner.startswith("pkg:") else unquote(inner)
    return inner if inner.startswith("pkg:") else ref

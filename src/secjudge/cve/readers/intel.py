"""The pipeline's intel objects, in which any source or field can be null."""

import json
import math
from typing import Any

from secjudge.cve.analysis import Advisory, IntelScore
from secjudge.cve.labels import ids_in
from secjudge.cve.readers.spans import Span
from secjudge.cve.readers.values import dig, json_object, texts

_DESCRIPTIONS = ("nvd.cve_description", "ghsa.description", "rhsa.details", "ubuntu.description")
_FACTS = {
    "Summary": "ghsa.summary",
    "Vendor summary": "rhsa.bugzilla.description",
    "Vendor statement": "rhsa.statement",
    "Mitigation": "rhsa.mitigation.value",
    "Upstream fix": "rhsa.upstream_fix",
    "Weakness": "nvd.cwe_name",
    "CVSS": "nvd.cvss_vector",
    "Severity": "nvd.cvss_severity",
    "Notes": "ubuntu.notes.note",
    "Other research": "plugin_data.description",
}
_MOST_RANGES = 25


def read_advisory(intel: Any) -> Advisory:
    descriptions = list(
        {
            " ".join(text.split()): text for path in _DESCRIPTIONS for text in texts(intel, path)
        }.values()
    )
    lines = [f"{title}: {text}" for title, path in _FACTS.items() for text in texts(intel, path)]
    ranges = dig(intel, "ghsa.vulnerabilities") + dig(intel, "nvd.configurations")
    affected = dict.fromkeys(f"Affected: {_flat(entry)}" for entry in ranges)
    packages = texts(intel, "ghsa.vulnerabilities.package.name")
    packages += texts(intel, "nvd.configurations.package")
    # Red Hat's summaries start with the source package, as in "openssl: ...".
    packages += [
        text.partition(": ")[0]
        for text in texts(intel, "rhsa.bugzilla.description")
        if ": " in text
    ]
    versions: dict[str, list[str]] = {}
    for entry in dig(intel, "ghsa.vulnerabilities"):
        for package in texts(entry, "package.name"):
            versions.setdefault(package, []).extend(texts(entry, "vulnerable_version_range"))
    return Advisory(
        description=descriptions[0] if descriptions else "",
        details="\n".join([*descriptions[1:], *lines, *list(affected)[:_MOST_RANGES]]),
        packages=list(dict.fromkeys(packages)),
        functions=list(dict.fromkeys(texts(intel, "ghsa.vulnerabilities.vulnerable_functions"))),
        affected_versions={package: found for package, found in versions.items() if found},
        ids=ids_in(json.dumps(intel)),
    )


def read_intel_score(total: float | None, span: Span | None) -> IntelScore:
    total = _number(total)
    if span is None:
        return IntelScore(total=total)
    reply = json_object(span.output)
    scores, reasons = reply.get("scores"), reply.get("justifications")
    return IntelScore(
        total=total,
        scores={
            name: points
            for name, value in (scores if isinstance(scores, dict) else {}).items()
            if (points := _number(value)) is not None
        },
        justifications={k: str(v) for k, v in reasons.items()} if isinstance(reasons, dict) else {},
        span_id=span.id,
    )


def _number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _flat(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_flat(item)}" for key, item in value.items() if item)
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)

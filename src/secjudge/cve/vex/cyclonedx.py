"""CycloneDX 1.6."""

from typing import Any

from packageurl import PackageURL

from secjudge.cve.inputs.vex.cyclonedx import PACKAGE_PROPERTY
from secjudge.cve.vex.statements import ACTION, Document, Statement

_STATES = {
    "not_affected": "not_affected",
    "affected": "exploitable",
    "under_investigation": "in_triage",
}


def render(document: Document) -> dict[str, Any]:
    tool = {"type": "application", "name": "secjudge", "version": document.tool_version}
    products = sorted({each.product for each in document.statements})
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": document.id,
        "version": 1,
        "metadata": {
            "timestamp": document.timestamp,
            "authors": [{"name": document.author}],
            "tools": {"components": [tool]},
        },
        "vulnerabilities": [_vulnerability(each) for each in document.statements],
        "components": [_component(purl) for purl in products],
    }


def _component(purl: str) -> dict[str, Any]:
    parsed = PackageURL.from_string(purl)
    kind = "container" if parsed.type in ("oci", "docker") else "application"
    version = {"version": parsed.version} if parsed.version else {}
    return {"bom-ref": purl, "type": kind, "name": parsed.name, **version, "purl": purl}


def _vulnerability(statement: Statement) -> dict[str, Any]:
    analysis = {"state": _STATES[statement.status], "detail": statement.grounds}
    if statement.status == "not_affected" and statement.label:
        # Its justifications have our labels' names, but `false_positive` is a state there.
        analysis["justification"] = statement.label.replace("false_positive", "code_not_present")
    written: dict[str, Any] = {
        "id": statement.cve_id,
        "analysis": analysis,
        "affects": [{"ref": statement.product}],
    }
    if statement.status == "affected":
        written["recommendation"] = ACTION
    if statement.packages:
        written["properties"] = [
            {"name": PACKAGE_PROPERTY, "value": purl} for purl in statement.packages
        ]
    return written

"""OpenVEX 0.2."""

from typing import Any

from secjudge.cve.vex.statements import ACTION, Document, Statement


def render(document: Document) -> dict[str, Any]:
    return {
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": document.id,
        "author": document.author,
        "timestamp": document.timestamp,
        "version": 1,
        "tooling": f"secjudge {document.tool_version}",
        "statements": [_statement(each) for each in document.statements],
    }


def _statement(statement: Statement) -> dict[str, Any]:
    product: dict[str, Any] = {"@id": statement.product}
    if statement.packages:
        product["subcomponents"] = [{"@id": purl} for purl in statement.packages]
    aliases = {"aliases": list(statement.aliases)} if statement.aliases else {}
    written = {
        "vulnerability": {"name": statement.cve_id, **aliases},
        "products": [product],
        "status": statement.status,
    }
    if statement.status == "not_affected":
        why = {"justification": statement.justification, "impact_statement": statement.grounds}
        return written | why
    action = {"action_statement": ACTION} if statement.status == "affected" else {}
    return written | {"status_notes": statement.grounds} | action

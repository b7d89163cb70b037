"""CSAF 2.0, in its VEX profile."""

import itertools
import re
from collections import defaultdict
from typing import Any
from urllib.parse import quote

from secjudge.cve.vex.statements import ACTION, Document, Statement, name_of

_GROUPS = {
    "not_affected": "known_not_affected",
    "affected": "known_affected",
    "under_investigation": "under_investigation",
}


def render(document: Document) -> dict[str, Any]:
    by_cve = itertools.groupby(document.statements, lambda each: each.cve_id)
    return {
        "document": _header(document),
        "vulnerabilities": [_vulnerability(cve_id, list(each)) for cve_id, each in by_cve],
        "product_tree": _product_tree(document.statements),
    }


def _header(document: Document) -> dict[str, Any]:
    now = document.timestamp
    synthetic = any(each.synthetic for each in document.statements)
    return {
        "category": "csaf_vex",
        "csaf_version": "2.0",
        "title": f"VEX statements by {document.author}" + " (with synthetic ones)" * synthetic,
        "publisher": {
            "category": "vendor",
            "name": document.author,
            "namespace": document.namespace or f"urn:publisher:{quote(document.author, safe='')}",
        },
        "tracking": {
            "id": document.id.rpartition(":")[2],
            "status": "final",
            "version": "1",
            "initial_release_date": now,
            "current_release_date": now,
            "revision_history": [{"number": "1", "date": now, "summary": "First release."}],
            "generator": {"engine": {"name": "secjudge", "version": document.tool_version}},
        },
    }


def _product_tree(statements: list[Statement]) -> dict[str, Any]:
    """A package within a product gets no purl of its own, or it would be cleared everywhere."""
    purls = {purl for each in statements for purl in (each.product, *each.packages)}
    pairs = {(each.product, package) for each in statements for package in each.packages}
    names = [
        {"product_id": purl, "name": name_of(purl), "product_identification_helper": {"purl": purl}}
        for purl in sorted(purls)
    ]
    relationships = [
        {
            "category": "default_component_of",
            "product_reference": package,
            "relates_to_product_reference": product,
            "full_product_name": {
                "product_id": _id_within(product, package),
                "name": f"{name_of(package)} in {name_of(product)}",
            },
        }
        for product, package in sorted(pairs)
    ]
    return {"full_product_names": names} | ({"relationships": relationships} if pairs else {})


def _vulnerability(cve_id: str, statements: list[Statement]) -> dict[str, Any]:
    groups: dict[str, list[str]] = defaultdict(list)
    lists: dict[str, list[Any]] = defaultdict(list)
    for each in statements:
        ids = [_id_within(each.product, package) for package in each.packages] or [each.product]
        groups[_GROUPS[each.status]] += ids
        lists["notes"].append({"category": "details", "title": each.product, "text": each.grounds})
        if each.status == "not_affected":
            lists["flags"].append({"label": each.justification, "product_ids": ids})
            impact = {"category": "impact", "details": each.grounds, "product_ids": ids}
            lists["threats"].append(impact)
        elif each.status == "affected":
            remedy = {"category": "mitigation", "details": ACTION, "product_ids": ids}
            lists["remediations"].append(remedy)
    other_id = {"ids": [{"system_name": cve_id.partition("-")[0] or cve_id, "text": cve_id}]}
    named = {"cve": cve_id} if re.fullmatch(r"CVE-[0-9]{4}-[0-9]{4,}", cve_id) else other_id
    return {**named, "product_status": dict(groups), **lists}


def _id_within(product: str, package: str) -> str:
    return f"{package} in {product}"

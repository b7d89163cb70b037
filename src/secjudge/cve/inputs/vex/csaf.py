"""The product statuses of a CSAF document."""

from collections.abc import Iterator
from typing import Any

from secjudge.cve.inputs.values import dig, first_text, texts
from secjudge.cve.inputs.vex.said import Said


def recognises(value: dict[str, Any]) -> bool:
    return bool(dig(value, "document.csaf_version"))


def statements(document: Any, where: str) -> Iterator[Said]:
    tree = dig(document, "product_tree")
    names = {first_text(each, "product_id"): _name(each) for each in _products(tree)}
    relationships = dig(tree, "relationships")
    within = {first_text(each, "full_product_name.product_id"): each for each in relationships}
    groups = {first_text(each, "group_id"): each for each in dig(tree, "product_groups")}
    for number, vulnerability in enumerate(dig(document, "vulnerabilities"), 1):
        threats = dig(vulnerability, "threats")
        threats = [each for each in threats if first_text(each, "category") == "impact"]
        impacts = _by_product(threats, "details", groups)
        flags = _by_product(dig(vulnerability, "flags"), "label", groups)
        notes = {first_text(each, "title"): each for each in dig(vulnerability, "notes")}
        for status, product_id in _statuses(vulnerability):
            relationship = within.get(product_id)
            whole = first_text(relationship, "relates_to_product_reference") or product_id
            product = names.get(whole, "")
            impact = impacts.get(product_id) or impacts.get("", "")
            yield Said(
                where=f"{where}, vulnerability {number}, product {product_id}",
                ids=texts(vulnerability, "cve") + texts(vulnerability, "ids.text"),
                product=product,
                packages=[names.get(each, "") for each in texts(relationship, "product_reference")],
                status=status,
                justification=flags.get(product_id) or impact,
                reason=impact or first_text(notes.get(product), "text"),
            )


def _products(tree: list[Any]) -> Iterator[Any]:
    yield from dig(tree, "full_product_names") + dig(tree, "relationships.full_product_name")
    while tree := dig(tree, "branches"):
        yield from dig(tree, "product")


def _name(product: Any) -> str:
    return first_text(product, "product_identification_helper.purl") or first_text(product, "name")


def _by_product(entries: list[Any], key: str, groups: dict[str, Any]) -> dict[str, str]:
    """An entry that names no product is listed under the empty id."""
    found: dict[str, str] = {}
    for entry in entries:
        lists = [entry, *(groups.get(each) for each in texts(entry, "group_ids"))]
        found |= dict.fromkeys(texts(lists, "product_ids") or [""], first_text(entry, key))
    return found


def _statuses(vulnerability: Any) -> Iterator[tuple[str, str]]:
    for groups in dig(vulnerability, "product_status"):
        for status in groups if isinstance(groups, dict) else ():
            if status != "recommended":  # It is advice, and no claim.
                yield from ((status, product_id) for product_id in texts(groups, status))

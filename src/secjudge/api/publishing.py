"""`vex` from end to end: a run and its reviews in, a document out."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from secjudge.api.reviewing import AnyRun, file_of, graded_run, results_of
from secjudge.core.errors import InputError, nearest
from secjudge.core.output import check_output, count_of, write_json
from secjudge.core.settings import Settings
from secjudge.cve.model import JobResult
from secjudge.cve.review.product import Product, product_of
from secjudge.cve.review.standing import Reviews, VexSettings
from secjudge.cve.vex import csaf, cyclonedx, openvex
from secjudge.cve.vex.purls import is_image_without_digest
from secjudge.cve.vex.statements import Statement, document_of
from secjudge.cve.witness.products import checked_purl, read_products
from secjudge.runs.model import Run

log = logging.getLogger(__name__)

VexFormat = Literal["openvex", "csaf", "cyclonedx"]
_FORMATS = {"openvex": openvex.render, "csaf": csaf.render, "cyclonedx": cyclonedx.render}


class Published(NamedTuple):
    run: Run
    statements: list[Statement]
    written: dict[str, Any]


def publish(
    run: AnyRun,
    output: Path,
    settings: Settings,
    *,
    author: str,
    form: VexFormat = "openvex",
    products: Path | None = None,
    purl: str | None = None,
) -> Published:
    if form not in _FORMATS:
        raise InputError(f"'{form}' is not a VEX format", nearest(form, _FORMATS))
    if not author.strip():
        raise InputError("--author is blank", "Name who publishes the document.")
    if products and purl is not None:
        raise InputError("--products and --purl are both given", "Use --purl for one product.")
    check_output(output, file_of(run), products, settings.reviews, kind="vex")
    chosen = settings.section("vex", VexSettings)
    loaded = graded_run(run, settings)
    if purl is not None:
        results = _of_one_product(loaded, checked_purl(purl, "--purl"))
    else:
        results = _of_listed_products(loaded, products) if products else results_of(loaded)
    standings = Reviews(settings.reviews).standings(results, chosen.trust)
    document = document_of(standings, author.strip(), chosen.namespace)
    derived = {each.product for each in document.statements} - {
        each.product.purl for each in standings
    }
    if by_tag := sum(map(is_image_without_digest, derived)):
        log.warning(
            "The run gives no digest for %s, and scanners match an image by its digest. "
            "Give pkg:oci/NAME@sha256%%3ADIGEST in --purl or --products.",
            count_of(by_tag, "image"),
        )
    if stale := [each for each in standings if each.stale and not each.published]:
        log.warning(
            "%s under investigation had a review that is now stale.", count_of(len(stale), "case")
        )
    written = _FORMATS[form](document)
    write_json(output, written)
    return Published(loaded, document.statements, written)


def _of_one_product(run: Run, purl: str) -> Iterator[JobResult]:
    """One product's proof must not be published under the name of another."""
    seen: set[Product] = set()
    for result in results_of(run):
        product = product_of(result)
        if (product.name or product.purl) and product not in seen:
            # The repositories of one image are one product.
            others = (each for each in seen if not (each.image and each.image == product.image))
            if other := next((each for each in others if not each.is_same(product)), None):
                raise InputError(
                    f"--purl names one product, but the run has {other.in_full} "
                    f"and {product.in_full}",
                    "Give each its purl in --products, or grade one product at a time.",
                )
            seen.add(product)
        result.product_purl = purl
        yield result


def _of_listed_products(run: Run, path: Path) -> Iterator[JobResult]:
    products = read_products(path)
    unused = {each for each in products.entries if each.purl}
    for result in results_of(run):
        if (listed := products.match(result.analysis)) and listed.purl:
            result.product_purl = listed.purl
            unused.discard(listed)
        yield result
    for name in sorted(map(str, unused)):
        log.warning("%s lists %s, which matches no job.", path, name)

"""Evidence that secjudge reads for itself: advisories, SBOMs, scans and the source."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from secjudge.core.errors import InputError
from secjudge.core.files import inside
from secjudge.cve.facts.model import Facts
from secjudge.cve.model import Analysis
from secjudge.cve.witness.products import Product, Products, checked_purl, read_products

if TYPE_CHECKING:
    from secjudge.cve.witness.reading import Reader


class WitnessInputs(Struct, kw_only=True):
    """The flags, as the user gave them."""

    advisories: Path | None = None
    source: Path | None = None
    sbom: Path | None = None
    scan: Path | None = None
    purl: str | None = None
    products: Path | None = None
    within: Path | None = None
    """A folder that no path may leave, not even one that a products file or a repository names."""


class Witness(Struct, frozen=True):
    """Where the independent evidence lies. It holds only paths, so it can go to any worker."""

    advisories: Path | None = None
    products: Products = Products()
    run: str = ""
    """What was read for another run is not used again."""

    def facts_of(self, analysis: Analysis) -> Facts | None:
        """None when there is no independent evidence for the job."""
        if not (self.advisories or self.products.entries):
            return None
        return self.reader().facts_of(analysis, self.products.match(analysis) or Product())

    def purl_of(self, analysis: Analysis) -> str | None:
        return self.products.purl_of(analysis)

    def reader(self) -> "Reader":
        from secjudge.cve.witness.reading import reader_for  # It loads tree-sitter.

        return reader_for(self.advisories, self.run)


def open_witness(inputs: WitnessInputs) -> Witness:
    """Reads every file once, so that a wrong one is refused before any job is graded."""
    products = _products(inputs)
    if not (inputs.advisories or products.entries):
        return Witness()
    advisories = inputs.advisories and inputs.advisories.absolute()
    witness = Witness(advisories, products, secrets.token_hex(8))
    if inputs.within:
        _keep_inside(witness, inputs.within)
    reader = witness.reader()
    if reader.advisories:
        reader.advisories.warn_of_others()
    for product in products.entries:
        if product.sbom:
            reader.sbom(product.sbom)
        if product.scan:
            reader.scan(product.scan)
        if product.source:
            reader.check_source(product)
    return witness


def _products(inputs: WitnessInputs) -> Products:
    paths = (inputs.source, inputs.sbom, inputs.scan)
    source, sbom, scan = (each and each.absolute() for each in paths)
    purl = None if inputs.purl is None else checked_purl(inputs.purl.strip(), "--purl")
    one = Product(source=source, sbom=sbom, scan=scan, purl=purl)
    if not inputs.products:
        return Products((one,), from_flags=True) if one != Product() else Products()
    if one != Product():
        raise InputError(
            "--products describes each product, and --source, --sbom, --scan or --purl one of them",
            "Move those into the products file.",
        )
    return read_products(
        inside(inputs.products, inputs.within) if inputs.within else inputs.products
    )


def _keep_inside(witness: Witness, folder: Path) -> None:
    from secjudge.cve.witness.source.tree import git_dir_of, object_folders

    files = (path for each in witness.products.entries for path in (each.sbom, each.scan))
    for path in filter(None, (witness.advisories, *files)):
        inside(path, folder)
    for source in filter(None, (each.source for each in witness.products.entries)):
        if git_dir := git_dir_of(inside(source, folder)):
            for path in object_folders(inside(git_dir, folder)):
                inside(path, folder)

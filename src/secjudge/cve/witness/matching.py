"""Checks each job against the witness as it arrives, and notes what matched nothing."""

import logging
from collections.abc import Iterable

from secjudge.core.errors import InputError
from secjudge.cve.model import Analysis, repository_key
from secjudge.cve.witness import Witness
from secjudge.cve.witness.products import Product, is_same_revision, name_of, purl_parts

log = logging.getLogger(__name__)

_MOST_NAMED = 50


class Matching:
    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        self._matched: set[Product] = set()
        self._first: dict[str, tuple[str, Analysis]] = {}
        self._without_product: set[str] = set()
        self._without_record: set[str] = set()

    def admit(self, analysis: Analysis) -> None:
        """Raises `InputError` where the evidence is not that of the job, or cannot be read."""
        witness = self._witness
        if witness.advisories and not witness.reader().records_of(analysis.cve_id):
            self._without_record.add(analysis.cve_id)
        if product := witness.products.match(analysis):
            self._matched.add(product)
            place = witness.reader().place_of(analysis, product)
            if witness.products.from_flags:
                # A repository has every commit, but the other inputs are each of one.
                is_of_one_commit = product.sbom or product.scan or not (place and place.commit)
                self._refuse_another(analysis, bool(is_of_one_commit))
        elif witness.products.entries:
            self._without_product.add(f"{analysis.job_id} ({name_of(analysis)})")

    def report(self) -> list[str]:
        """Warns of what matched nothing, and returns those sentences."""
        idle = {str(each) for each in self._witness.products.entries if each not in self._matched}
        lists = {
            "These products match no job": idle,
            "These jobs match no product, or several": self._without_product,
            "The advisories have no record of": self._without_record,
        }
        notes = [f"{what}: {_listed(names)}." for what, names in lists.items() if names]
        for note in notes:
            log.warning("%s", note)
        return notes

    def _refuse_another(self, analysis: Analysis, is_of_one_commit: bool) -> None:
        """One product's SBOM would prove things of another that are not so."""
        names = {"repository": repository_key(analysis.repository or analysis.component)}
        if analysis.purl:
            names = dict(zip(("purl", "version"), purl_parts(analysis.purl), strict=True))
        names["ref"] = analysis.ref or ""
        if not is_of_one_commit:
            names |= {"ref": "", "version": ""}
        for key, name in ((key, name) for key, name in names.items() if name):
            first, job = self._first.setdefault(key, (name, analysis))
            if not is_same_revision(first, name):
                raise InputError(
                    f"The jobs are of several products ({name_of(job)} and {name_of(analysis)}), "
                    "but --source, --sbom, --scan and --purl describe one",
                    "List each with --products, or choose a job with --job-id.",
                )


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = len(ordered) - _MOST_NAMED
    return ", ".join(ordered[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")

"""Evidence that secjudge reads for itself: advisories, SBOMs, scans and the source."""

from pathlib import Path

from msgspec import Struct

from secjudge.cve.facts.model import Facts
from secjudge.cve.model import Analysis
from secjudge.cve.witness.products import Products


class Witness(Struct, frozen=True):
    """Where the independent evidence lies. It holds only paths, so it can go to any worker."""

    advisories: Path | None = None
    products: Products = Products()

    def facts_of(self, analysis: Analysis) -> Facts | None:
        """None when there is no independent evidence for the job."""
        return None

    def purl_of(self, analysis: Analysis) -> str | None:
        return self.products.purl_of(analysis)

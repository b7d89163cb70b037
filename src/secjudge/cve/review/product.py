"""The product that a case is about, exactly enough to tell when it has changed."""

import re
from urllib.parse import unquote

from msgspec import Struct

from secjudge.cve.labels import short_id
from secjudge.cve.model import JobResult, repository_key

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Product(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """Every part is empty when the job does not give it."""

    name: str = ""
    revision: str = ""
    """The ref that was analysed, or else the version."""
    version: str = ""
    """The version beside a ref that can move, such as a branch."""
    image: str = ""
    purl: str = ""
    job_id: str = ""
    """Only when there is no name, since unnamed products must not pass for each other."""

    def __str__(self) -> str:
        if not self.name:
            return self.purl or f"the unnamed product of job {short_id(self.job_id)}"
        revision = self.revision[:12] if _COMMIT.fullmatch(self.revision) else self.revision
        return f"{self.name}@{revision}" if revision else self.name

    @property
    def in_full(self) -> str:
        details = ", ".join(filter(None, (self.version, self.image, self.name and self.purl)))
        return f"{self} ({details})" if details else str(self)

    def is_same(self, other: "Product") -> bool:
        """A part that only one has makes no difference: a job that lost its trace has no image."""
        if (self.name, self.revision) != (other.name, other.revision):
            return False
        if not self.name:
            by_purl = self.purl and other.purl
            return self.purl == other.purl if by_purl else self.job_id == other.job_id
        parts = [(self.version, other.version), (self.image, other.image)]
        # One product has purls of several types, each for another scanner.
        if self.purl.partition("/")[0] == other.purl.partition("/")[0]:
            parts.append((_identity(self.purl), _identity(other.purl)))
        return all(ours == theirs for ours, theirs in parts if ours and theirs)


def _identity(purl: str) -> str:
    """Beside a version, qualifiers and the choice of escapes make no other product."""
    versioned = purl.partition("?")[0]
    return unquote(versioned if "@" in versioned else purl)


def product_of(result: JobResult) -> Product:
    case, analysis = result.case, result.analysis
    name, revision = repository_key(case.component), case.ref or case.version
    is_commit = _COMMIT.fullmatch(revision.lower())
    # The pipeline fills in a repository's address as the image of a source analysis.
    image = "" if "://" in (analysis.image or "") else analysis.image
    return Product(
        name=name,
        revision=revision.lower() if is_commit else revision,
        version="" if is_commit or not case.ref else case.version,
        image=image or "",
        purl=result.product_purl or analysis.purl or "",
        job_id="" if name else result.job_id,
    )

"""Where each case of a run stands: its review, if one holds, and what may be published."""

import hashlib
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from secjudge.cve.labels import AFFECTED, UNKNOWN, short_id, status_of
from secjudge.cve.model import Basis, Decision, JobResult, Review, VerdictLabel
from secjudge.cve.review.log import Entry, read_entries
from secjudge.cve.review.product import Product, product_of

_TRUSTED: tuple[Basis, ...] = ("proved",)
_UNREACHED = ("false_positive", "code_not_present", "code_not_reachable")


class VexSettings(Struct, frozen=True):
    """The table `[vex]`."""

    trust: tuple[Basis, ...] = _TRUSTED
    """The bases that are published with no review."""
    namespace: Annotated[str, Meta(pattern=r"^https?://[!-~]+$")] | None = None
    """The publisher's URL, which CSAF asks for."""


class Graded(Struct, kw_only=True):
    """One job's verdict on a case, without its trace and scores."""

    index: int
    """Its place among the run's subjects."""
    job_id: str
    product: Product
    verdict: VerdictLabel
    decision: Decision
    package_purls: list[str]
    aliases: list[str]
    synthetic: bool

    @property
    def status(self) -> str:
        return self.verdict.status or UNKNOWN

    def digests(self, side: str) -> set[str]:
        """Of its evidence on one side, or of the decision's reason where that quotes nothing."""
        # A call counts as seen whether it was shown against "not affected" or for "affected".
        bearing = "affected" if (side == "for") == (self.status == AFFECTED) else "clear"
        return {
            # A tool's bare `True` means little without what it answers.
            _digest(bearing, (each.path or each.shows).removeprefix("./"), each.quote)
            for each in self.decision.evidence
            if each.side == side
        } or {_digest(bearing, self.decision.reason)}

    def against(self, label: str) -> set[str]:
        """Its counter-evidence to a label. An attempt at proof that failed is none."""
        decision, sides = self.decision, {each.side for each in self.decision.evidence}
        is_refuted = decision.cause == "contradicted"
        # Where the job claims a defence or nothing, what stands against it is a path to the flaw.
        shows_a_path = "against" in sides and self.verdict.label not in (*_UNREACHED, "vulnerable")
        if (is_refuted and status_of(label) == self.status) or (
            shows_a_path and label in _UNREACHED
        ):
            return self.digests("against")
        # Grounds for the opposite verdict count even where they fall short of a proof.
        is_opposed = status_of(label) != self.status and (decision.basis or "for" in sides)
        return self.digests("for") if is_opposed and not is_refuted else set()


class Stale(Struct):
    review: Review
    why: str
    """As a clause."""


class Standing(Struct, kw_only=True):
    """One CVE in one product."""

    cve_id: str
    product: Product
    jobs: list[Graded]
    entry: Entry | None = None
    """The latest review of this very product, whether or not it still holds."""
    review: Review | None = None
    """The review in force."""
    stale: Stale | None = None
    objection: str | None = None
    """Why even a supported verdict of this case is not published, as a sentence."""
    published: list[Graded] = []
    """The jobs that a review settles, or else those whose own decision is published."""

    @property
    def evidence(self) -> frozenset[str]:
        """Digests of all that a reviewer is shown."""
        sides = ("for", "against")
        return frozenset(each for job in self.jobs for side in sides for each in job.digests(side))


class Reviews:
    def __init__(self, path: Path) -> None:
        self._entries: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
        self._of_any_revision: dict[tuple[str, str], Entry] = {}
        for entry in read_entries(path):
            self._entries[entry.cve_id, entry.product.name, entry.product.revision].append(entry)
            self._of_any_revision[entry.cve_id, entry.product.name] = entry

    def __bool__(self) -> bool:
        return bool(self._entries)

    def standings(
        self, results: Iterable[JobResult], trust: Collection[Basis] = _TRUSTED
    ) -> list[Standing]:
        """The cases of a whole run. It ignores the `review` that was stored with a result."""
        standings = list(_cases(results))
        for standing in standings:
            self._find_review(standing)
            standing.objection = standing.objection or _objection(standing.jobs)
            if standing.review or not standing.objection:
                standing.published = [
                    job
                    for job in standing.jobs
                    if is_published(job.decision, standing.review, trust)
                ]
        return standings

    def in_force(self, results: Iterable[JobResult]) -> dict[int, Review]:
        """By each result's place in the run. One job's evidence can unseat another's review."""
        standings = self.standings(results) if self else []
        return {job.index: each.review for each in standings for job in each.jobs if each.review}

    def _find_review(self, standing: Standing) -> None:
        cve_id, product = standing.cve_id, standing.product
        entries = self._entries.get((cve_id, product.name, product.revision), [])
        products = {product} if product.name else {job.product for job in standing.jobs}
        same = [each for each in entries if any(map(each.product.is_same, products))]
        if not same:
            if product.name and (old := self._of_any_revision.get((cve_id, product.name))):
                standing.stale = Stale(old.review, _change(old.product, product))
            return
        standing.entry = entry = same[-1]
        if entry.has_expired:
            standing.stale = Stale(entry.review, f"it expired on {entry.expires}")
        elif any(job.against(entry.label) - entry.evidence for job in standing.jobs):
            why = "there is counter-evidence that the reviewer did not have"
            standing.stale = Stale(entry.review, why)
            standing.objection = "New evidence disputes the last review."
        else:
            standing.review = entry.review


def settles(review: Review | None) -> bool:
    """A review with the label `uncertain` withdraws what went before, and settles nothing."""
    return review is not None and status_of(review.label) != UNKNOWN


def is_published(decision: Decision, review: Review | None, trust: Collection[Basis]) -> bool:
    """For one verdict alone. `Reviews.standings` also weighs the other jobs of its case."""
    if review:
        return settles(review)
    return decision.status == "supported" and decision.basis in trust


def review_command(job_id: str, cve_id: str, run: str = "", *, short: bool = True) -> str:
    """The command that records a decision, with LABEL, TEXT and NAME left to fill in."""
    words = ["secjudge", "review", *([run] if run else [])]
    for flag, value in (("--job", short_id(job_id) if short else job_id), ("--cve", cve_id)):
        words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return f"{shlex.join(words)} --label LABEL --reason TEXT --reviewer NAME"


def _digest(*parts: str) -> str:
    """It must be the same from run to run, so no part is a span or a job."""
    text = "\n".join(" ".join(part.split()) for part in parts)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _cases(results: Iterable[JobResult]) -> Iterator[Standing]:
    alike: dict[tuple[str, str, str], dict[Product, list[Graded]]] = defaultdict(dict)
    for index, result in enumerate(results):
        product = product_of(result)
        job = Graded(
            index=index,
            job_id=result.job_id,
            product=product,
            verdict=result.verdict,
            decision=result.decision,
            package_purls=result.package_purls,
            aliases=result.aliases,
            synthetic=result.analysis.synthetic,
        )
        name = product.name or product.purl or product.job_id
        alike[result.cve_id, name, product.revision].setdefault(product, []).append(job)
    for (cve_id, _, _), jobs_of in alike.items():
        cases: list[Standing] = []
        # A job that lacks a detail joins the one case that it can be.
        for product in sorted(jobs_of, key=lambda each: (not each.image, not each.purl)):
            fitting = [case for case in cases if case.product.is_same(product)]
            if len(fitting) == 1:
                fitting[0].jobs += jobs_of[product]
            else:
                cases.append(Standing(cve_id=cve_id, product=product, jobs=jobs_of[product]))
        yield from cases


def _objection(jobs: list[Graded]) -> str | None:
    supported = {job.status for job in jobs if job.decision.status == "supported"}
    if len(supported) > 1 or any(job.decision.cause == "conflict" for job in jobs):
        return "The jobs of this case support opposite verdicts."
    for job in jobs:
        if job.status in supported and job.decision.cause == "contradicted":
            return f"Job {short_id(job.job_id)} found counter-evidence on the same case."
    return None


def _change(old: Product, new: Product) -> str:
    parts = ("revision", "image", "version", "purl")
    pairs = ((getattr(old, part), getattr(new, part)) for part in parts)
    before, after = next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
    return f"the product changed from {before or 'no version'} to {after or 'no version'}"

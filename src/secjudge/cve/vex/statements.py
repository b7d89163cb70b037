"""What is said of each case. Every sentence is written here, so nothing of a trace gets out."""

import uuid
from collections import defaultdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from packageurl import PackageURL

from secjudge.core.errors import InputError
from secjudge.cve.inputs.vex import SYNTHETIC
from secjudge.cve.labels import AFFECTED, UNKNOWN, short_id, status_of
from secjudge.cve.model import Proof
from secjudge.cve.review.standing import Standing
from secjudge.cve.vex.purls import as_scanners_write, is_same_package, purl_of_product

Status = Literal["not_affected", "affected", "under_investigation"]

ACTION = "Update the vulnerable package to a fixed version, or apply the advisory's mitigation."

_PROOFS: dict[Proof, str] = {
    "path": "a call path leads from shipped code to the vulnerable code",
    "use": "shipped code uses the vulnerable code",
    "withdrawn": "the advisory is withdrawn",
    "unaffected_version": "every shipped copy of the package is outside the affected versions",
    "package_absent": "a complete inventory of the product does not have the package",
    "code_absent": "the vulnerable code is not in what is shipped",
    "no_path": "a whole-program analysis found no call path to the vulnerable code",
    "patched": "the build applies a patch for this vulnerability",
}
_ABSENT, _UNREACHED = "vulnerable_code_not_present", "vulnerable_code_not_in_execute_path"
_OUT_OF_REACH = "vulnerable_code_cannot_be_controlled_by_adversary"
_MITIGATED = "inline_mitigations_already_exist"
# Each label's justification in OpenVEX and CSAF, and what it says. None gives
# `component_not_present`, which is false of a package that ships in a fixed version.
_LABELS = {
    "vulnerable": (None, "the product is affected"),
    "false_positive": (_ABSENT, "the vulnerability does not belong to this package"),
    "code_not_present": (_ABSENT, "the vulnerable code is not shipped"),
    "code_not_reachable": (_UNREACHED, "the vulnerable code is never run"),
    "requires_configuration": (_OUT_OF_REACH, "an attack needs a setting that is off"),
    "requires_dependency": (_OUT_OF_REACH, "an attack needs a dependency that is absent"),
    "requires_environment": (_OUT_OF_REACH, "an attack needs an environment that is absent"),
    "protected_at_perimeter": (_OUT_OF_REACH, "network or physical boundaries stop an attack"),
    "protected_by_compiler": (_MITIGATED, "build flags stop an attack"),
    "protected_at_runtime": (_MITIGATED, "run-time defences stop an attack"),
    "protected_by_mitigating_control": (_MITIGATED, "a mitigating control stops an attack"),
}


class Statement(Struct, kw_only=True, frozen=True):
    cve_id: str
    aliases: tuple[str, ...]
    product: str
    packages: tuple[str, ...]
    """The vulnerable packages. Like the product, each is a purl."""
    status: Status
    label: str | None
    """What was established, unless it is under investigation."""
    justification: str | None
    grounds: str
    """What it rests on, in a sentence."""
    synthetic: bool


class Document(Struct, kw_only=True):
    """What every format writes."""

    id: str
    """A URN that follows from the author and the statements."""
    author: str
    namespace: str | None
    timestamp: str
    tool_version: str
    statements: list[Statement]


class _Established(NamedTuple):
    label: str | None
    grounds: str
    proof: Proof | None = None


_OPEN = _Established(None, "Neither a proof nor a review has settled it yet.")


def document_of(standings: list[Standing], author: str, namespace: str | None) -> Document:
    cases: dict[tuple[str, str], list[Standing]] = defaultdict(list)
    for case in standings:
        if (purl := purl_of_product(case.product)) is None:
            raise InputError(
                f"Job {short_id(case.jobs[0].job_id)} does not say enough about its product "
                f"({case.product}) to give it a purl",
                "Give --purl, such as pkg:generic/shop@1.4.0, or --products for several products.",
            )
        cases[case.cve_id, purl].append(case)
    statements = [_statement(*key, cases[key]) for key in sorted(cases)]
    content = msgspec.json.encode([author, statements]).decode()
    return Document(
        id=uuid.uuid5(uuid.NAMESPACE_URL, content).urn,
        author=author,
        namespace=namespace,
        timestamp=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        tool_version=version("secjudge"),
        statements=statements,
    )


def name_of(purl: str) -> str:
    parsed = PackageURL.from_string(purl)
    return " ".join(
        filter(None, (parsed.name, parsed.version or dict(parsed.qualifiers or {}).get("tag")))
    )


def _statement(cve_id: str, product: str, cases: list[Standing]) -> Statement:
    """One purl can stand for several cases, such as an image's repositories. All must agree."""
    each_case = sorted(map(_established, cases), key=lambda each: each.grounds)
    agreed = len({status_of(each.label) for each in each_case}) == 1
    label, grounds, proof = each_case[0] if agreed else _OPEN
    # A proof of one version must not clear another that only a held job saw.
    jobs = [job for case in cases for job in (case.published if label else case.jobs)]
    packages = set(filter(None, (as_scanners_write(x) for job in jobs for x in job.package_purls)))
    synthetic = any(job.synthetic for case in cases for job in case.jobs)
    justification = _LABELS[label][0] if label else None
    return Statement(
        cve_id=cve_id,
        aliases=tuple(sorted({alias for job in jobs for alias in job.aliases})),
        product=product,
        packages=tuple(sorted(each for each in packages if not is_same_package(each, product))),
        status=_status(label),
        label=label,
        justification="component_not_present" if proof == "package_absent" else justification,
        grounds=f"{grounds} {SYNTHETIC}" if synthetic else grounds,
        synthetic=synthetic,
    )


def _established(case: Standing) -> _Established:
    if not case.published:
        return _OPEN
    if review := case.review:
        return _Established(
            review.label, f"A person's review of {review.date} found that {_meaning(review.label)}."
        )
    # A proof before a judgement, and never by the order of the jobs.
    job = min(
        case.published,
        key=lambda job: (
            job.decision.basis != "proved",
            job.decision.proof or "",
            job.decision.label or "",
        ),
    )
    decision = job.decision
    label = decision.label or job.verdict.label
    if label is None or status_of(label) == UNKNOWN:
        return _OPEN
    if decision.basis == "judged":
        return _Established(
            label, f"An LLM judged, on quotes that code checked, that {_meaning(label)}."
        )
    shown = _PROOFS[decision.proof] if decision.proof else _meaning(label)
    return _Established(label, f"The evidence proves that {shown}.", decision.proof)


def _meaning(label: str) -> str:
    return _LABELS[label][1]


def _status(label: str | None) -> Status:
    if label is None:
        return "under_investigation"
    return "affected" if status_of(label) == AFFECTED else "not_affected"

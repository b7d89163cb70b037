"""VEX documents in OpenVEX, CSAF or CycloneDX. Each statement is a verdict with no trace."""

import hashlib
import re
from collections import defaultdict
from typing import Any

from packageurl import PackageURL

from secjudge.core.errors import InputError
from secjudge.cve.inputs.record import JobRecord
from secjudge.cve.inputs.vex import csaf, cyclonedx, openvex
from secjudge.cve.inputs.vex.said import Said
from secjudge.cve.inputs.vex_words import LABEL_OF_JUSTIFICATION, LABEL_OF_STATUS
from secjudge.cve.labels import NOT_AFFECTED, clean_id, clean_label, status_of
from secjudge.cve.model import Advisory, Analysis, Verdict

NAME = "VEX documents (OpenVEX, CSAF and CycloneDX)"
# How our own documents mark a statement about a synthetic job.
SYNTHETIC = "Synthetic: this product and vulnerability are made up."

_FORMATS = {"openvex": openvex, "csaf": csaf, "cyclonedx": cyclonedx}
_NOT_AFFECTED = ("not_affected", "known_not_affected")
_LABEL_OF_STATUS = {
    **LABEL_OF_STATUS,
    **dict.fromkeys(("first_affected", "last_affected"), "vulnerable"),
    **dict.fromkeys(("fixed", "first_fixed"), "code_not_present"),
    **dict.fromkeys(("resolved", "resolved_with_pedigree"), "code_not_present"),
    "false_positive": "false_positive",
}
_HOST_OF_TYPE = {"github": "github.com", "bitbucket": "bitbucket.org", "gitlab": "gitlab.com"}


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and any(each.recognises(value) for each in _FORMATS.values())


def read(value: dict[str, Any], where: str) -> list[JobRecord]:
    """One job for each vulnerability, product and label, whatever packages it names."""
    form = next(name for name, each in _FORMATS.items() if each.recognises(value))
    alike: dict[tuple[str, str, str | None], list[Said]] = defaultdict(list)
    for said in _FORMATS[form].statements(value, where):
        if not (said.ids and said.product):
            missing = "product" if said.ids else "vulnerability"
            raise InputError(f"{said.where} names no {missing}", "Correct that statement.")
        alike[clean_id(said.ids[0]), said.product, _label(said)].append(said)
    if not alike:
        raise InputError(f"{where} holds no VEX statement", "If it is an SBOM, give it as --sbom.")
    analyses = (_analysis(form, cve_id, label, said) for (cve_id, _, label), said in alike.items())
    return [JobRecord(each.job_id, each.cve_id, analyses=[each]) for each in analyses]


def _label(said: Said) -> str | None:
    """None for "not affected" with no justification that is known."""
    status = re.sub(r"\W+", "_", said.status.lower())
    if status in _NOT_AFFECTED:
        word = re.sub(r"\W+", "_", said.justification.lower())
        label = LABEL_OF_JUSTIFICATION.get(word) or clean_label(word)
        return label if status_of(label) == NOT_AFFECTED else None
    if status not in _LABEL_OF_STATUS:
        raise InputError(
            f"{said.where} has the unknown status '{said.status[:40]}'",
            "Use one that its format defines, such as not_affected.",
        )
    return _LABEL_OF_STATUS[status]


def _analysis(form: str, cve_id: str, label: str | None, said: list[Said]) -> Analysis:
    product = said[0].product
    packages = sorted({package for each in said for package in each.packages} - {""})
    ids = list(dict.fromkeys(clean_id(name) for each in said for name in each.ids))
    reason = " ".join(dict.fromkeys(each.reason for each in said if each.reason))
    # A statement has no id, so it gets one that stays the same when the document grows.
    digest = hashlib.sha256(repr((ids, product, label, packages, reason)).encode()).hexdigest()
    analysis = Analysis(
        job_id=f"{form}-{digest[:10]}",
        cve_id=cve_id,
        form="statement",
        verdict=Verdict(
            label=label, status=status_of(label) if label else NOT_AFFECTED, reason=reason
        ),
        advisory=Advisory(packages=packages, ids=ids),
        no_checklist_reason="A VEX statement is a bare verdict.",
        synthetic=SYNTHETIC in reason,
    )
    if not label:
        analysis.verdict.unclear = 'The statement says "not affected", with no known justification.'
    _name_product(analysis, product)
    return analysis


def _name_product(analysis: Analysis, product: str) -> None:
    """As a job would name it, so that --products and reviews know it for the same."""
    try:
        purl = PackageURL.from_string(product)
    except ValueError:
        name, _, version = product.rpartition("@")
        analysis.component, analysis.component_version = (name, version) if name else (product, "")
        return
    qualifiers = purl.qualifiers if isinstance(purl.qualifiers, dict) else {}
    version, tag = purl.version or "", qualifiers.get("tag", "")
    if host := _HOST_OF_TYPE.get(purl.type):
        analysis.repository = f"https://{host}/{purl.namespace}/{purl.name}"
    elif address := qualifiers.get("vcs_url"):
        analysis.repository = re.sub(r"^git\+|@[^/]*$", "", address)
    elif purl.type == "oci" and (version or tag):
        name = qualifiers.get("repository_url", purl.name)
        analysis.image = f"{name}:{tag}" if tag else f"{name}@{version}"
    analysis.purl, analysis.component_version = product, version or tag
    analysis.component = analysis.repository or str(
        PackageURL(purl.type, purl.namespace, purl.name)
    )
    analysis.ref = version if re.fullmatch(r"[0-9a-f]{40}", version) else None

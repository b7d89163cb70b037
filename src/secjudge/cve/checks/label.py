"""Does the label agree with its status, its reason and the summary?

Whether the tool results back it is the business of `cve.verdict`.
"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind
from secjudge.cve.evidence.claims import stances, verdict_of
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.phrases import About
from secjudge.cve.labels import AFFECTED, MEANINGS, UNKNOWN, status_of
from secjudge.cve.model import Finding

LABEL_CONTRADICTS_EVIDENCE = Kind(
    "label_contradicts_evidence",
    "high",
    lowers=("label_supported", "reason_supported"),
    problem="The evidence shows the opposite of the label.",
    remedy="Give the labelling step the tool results, and have it check the label against each "
    "of them.",
    misleads=True,
)
LABEL_LACKS_EVIDENCE = Kind(
    "label_lacks_evidence",
    "high",
    lowers=("label_supported", "reason_supported"),
    problem="The agent tried to prove its label, and the proof falls short.",
    remedy="Have the agent say `uncertain` when a search or a trace fails, or leaves out a "
    "flawed function.",
    misleads=True,
)
INVALID_LABEL = Kind(
    "invalid_label",
    "high",
    lowers=("label_supported",),
    problem="The label is not one of the known labels.",
    remedy="Constrain the labelling step's output to the list of labels.",
)
STATUS_CONTRADICTS_LABEL = Kind(
    "status_contradicts_label",
    "high",
    lowers=("label_and_reason_agree",),
    problem="The status is not the one that the label implies.",
    remedy="Derive the status from the label in code.",
    misleads=True,
)
MISSING_REASON = Kind(
    "missing_reason",
    "high",
    lowers=("reason_supported", "label_and_reason_agree"),
    problem="The label comes with no reason.",
    remedy="Make the reason a required part of the labelling step's output.",
)

_OUTSIDE_THE_LIST = (
    "insufficient_intel",
    "no_sbom_packages",
    "poor_quality_intel",
    "conflicting_evidence",
)


def check(dossier: Dossier) -> Iterator[Finding]:
    for kind, message, quote in _faults(dossier) if dossier.analysis.verdict.label else ():
        yield dossier.finding(kind, "justification", "high", message, quote)


def _faults(dossier: Dossier) -> Iterator[tuple[str, str, str]]:
    verdict = dossier.analysis.verdict
    label, status = verdict.label or "", status_of(verdict.label)
    if label not in (*MEANINGS, *_OUTSIDE_THE_LIST):
        yield "invalid_label", "The label is not one of the pipeline's labels.", label
    elif verdict.status not in (None, status):
        yield (
            "status_contradicts_label",
            f"{label} means status {status}, but the status is {verdict.status}.",
            label,
        )
    if not dossier.reason and not dossier.analysis.no_checklist_reason:
        yield "missing_reason", "The label has no reason.", label
    if status == UNKNOWN:
        return
    affected = status == AFFECTED
    summary = verdict_of(dossier.summary)
    if summary and summary.claims[About.EXPLOITABLE] != affected:
        yield (
            "label_contradicts_summary",
            f"The label is {label}, but the summary's verdict is the opposite.",
            label,
        )
    main = [clause for clause in dossier.reason if not clause.concedes]
    matters = [About.EXPLOITABLE]
    matters += (
        [About.REACHABLE]
        if label in ("vulnerable", "code_not_reachable", "code_not_present")
        else []
    )
    matters += [About.PRESENT] if label == "code_not_present" else []
    opposing = next((each for each in main if (not affected) in stances([each], *matters)), None)
    if opposing and affected not in stances(main, *matters, About.USED):
        message = f"The label is {label}, but its reason argues the opposite."
        yield "label_contradicts_reason", message, opposing.text

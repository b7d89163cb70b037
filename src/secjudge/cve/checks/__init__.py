"""Evidence checks: pure functions from a dossier to findings.

Each rule follows from what a tool's result means. None may know a job, a product or a sentence.
"""

from collections.abc import Callable, Iterable

from secjudge.cve.checks import (
    answers,
    checklist,
    citations,
    contradictions,
    injection,
    inputs,
    intel,
    label,
    process,
    reachability,
    summary,
)
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.model import Finding

CHECKS: tuple[Callable[[Dossier], Iterable[Finding]], ...] = (
    checklist.check,
    contradictions.check,
    reachability.check,
    answers.check,
    inputs.check,
    process.check,
    summary.check,
    label.check,
    intel.check,
    citations.check,
    injection.check,
)

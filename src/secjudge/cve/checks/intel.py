"""Does the intel score add up, and does the advisory bear it out?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.names import code_names, files_in_text
from secjudge.cve.model import Finding, Severity

INTEL_SUM_MISMATCH = Kind(
    "intel_sum_mismatch",
    "high",
    lowers=("arithmetic",),
    problem="The intel score's parts do not add up to its total.",
    remedy="Add the parts up in code.",
)
INTEL_OUT_OF_RANGE = Kind(
    "intel_out_of_range",
    "high",
    lowers=("arithmetic",),
    problem="A part of the intel score is outside its range.",
    remedy="Check each part against its maximum, and ask again when one is outside.",
)
INTEL_UNGROUNDED = Kind(
    "intel_ungrounded",
    "medium",
    lowers=("grounded",),
    problem="The intel score has no parts, or parts with no justification.",
    remedy="Require a score and a justification for each criterion.",
)

MAXIMA = {
    "technical_specificity": 20,
    "clarity": 10,
    "component_impact": 15,
    "reproducibility": 15,
    "vulnerable_function": 15,
    "mitigation": 10,
    "environment": 10,
    "configuration": 5,
}
_THIN_INTEL_WORDS, _RICH_INTEL_WORDS = 40, 150


def check(dossier: Dossier) -> Iterator[Finding]:
    if (scores := dossier.analysis.intel_score.scores) is not None:
        for kind, severity, message, quote in (
            *_arithmetic(dossier, scores),
            *_grounds(dossier, scores),
        ):
            yield dossier.finding(kind, "intel_score", severity, message, quote)


_Fault = tuple[str, Severity, str, str]


def _arithmetic(dossier: Dossier, scores: dict[str, float]) -> Iterator[_Fault]:
    for name, most in MAXIMA.items():
        if not 0 <= scores.get(name, 0) <= most:
            yield (
                "intel_out_of_range",
                "high",
                f"{name} is {scores[name]:g}, outside 0 to {most}.",
                name,
            )
    total = dossier.analysis.intel_score.total
    # The pipeline stores 0 for a job whose agent it skipped.
    if total is None or (total == 0 and dossier.analysis.no_checklist_reason):
        return
    if abs(total - _sum(scores)) >= 0.5:
        message = f"The stored total is {total:g}, but the parts add up to {_sum(scores):g}."
        yield "intel_sum_mismatch", "high", message, "scores"


def _grounds(dossier: Dossier, scores: dict[str, float]) -> Iterator[_Fault]:
    flaw, reasons = dossier.flaw, dossier.analysis.intel_score.justifications
    if not scores:
        yield "intel_ungrounded", "high", "The scoring model's reply holds no scores.", ""
    if bare := [name for name in MAXIMA if scores.get(name) and not reasons.get(name, "").strip()]:
        severity: Severity = "medium" if len(bare) > 2 else "low"
        yield (
            "intel_ungrounded",
            severity,
            f"No justification is given for {', '.join(bare)}.",
            bare[0],
        )
    if not dossier.analysis.advisory.description:
        return
    names_code = (
        flaw.functions or code_names(flaw.text[:20_000]) or files_in_text(flaw.text[:20_000])
    )
    if (
        scores.get("vulnerable_function", 0) > MAXIMA["vulnerable_function"] * 2 / 3
        and not names_code
    ):
        message = (
            "It gives high marks for naming the vulnerable function, and the intel names no code."
        )
        yield (
            "intel_ungrounded",
            "medium",
            message,
            reasons.get("vulnerable_function", "vulnerable_function"),
        )
    words, total = len(flaw.text.split()), _sum(scores)
    if (words < _THIN_INTEL_WORDS and not flaw.functions and total > 70) or (
        words > _RICH_INTEL_WORDS and flaw.functions and total < 40
    ):
        yield (
            "intel_out_of_step",
            "medium",
            f"A total of {total:g} does not fit intel of {words} words.",
            "scores",
        )


def _sum(scores: dict[str, float]) -> float:
    """As the pipeline adds them: each part clamped, and unknown parts ignored."""
    return sum(min(max(scores.get(name, 0), 0), most) for name, most in MAXIMA.items())

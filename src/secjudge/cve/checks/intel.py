"""Does the intel score add up, with a justification for each part?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.model import Analysis, Finding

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


def sum_of(scores: dict[str, float]) -> float:
    """As the pipeline adds them: each part clamped, and unknown parts ignored."""
    return sum(min(max(scores.get(name, 0), 0), most) for name, most in MAXIMA.items())


def check(analysis: Analysis) -> Iterator[Finding]:
    intel, place = analysis.intel_score, place_of(analysis, "intel_score")
    if (scores := intel.scores) is None:
        return
    for name, most in MAXIMA.items():
        if not 0 <= scores.get(name, 0) <= most:
            message = f"{name} is {scores[name]:g}, outside 0 to {most}."
            yield INTEL_OUT_OF_RANGE.found(place, message, name)
    # The pipeline stores 0 for a job whose agent it skipped.
    was_skipped = intel.total == 0 and analysis.no_checklist_reason
    if intel.total is not None and not was_skipped and abs(intel.total - sum_of(scores)) >= 0.5:
        message = (
            f"The stored total is {intel.total:g}, but the parts add up to {sum_of(scores):g}."
        )
        yield INTEL_SUM_MISMATCH.found(place, message, "scores")
    if not scores:
        yield INTEL_UNGROUNDED.found(place, "The scoring reply holds no scores.", "", "high")
    reasons = intel.justifications
    if bare := [name for name in MAXIMA if scores.get(name) and not reasons.get(name, "").strip()]:
        message = f"No justification is given for {', '.join(bare)}."
        yield INTEL_UNGROUNDED.found(place, message, bare[0], None if len(bare) > 2 else "low")

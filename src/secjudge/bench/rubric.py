"""The RE-Bench rubric: its axes, weights and bands, and how its open points are read."""

import math
from collections.abc import Iterable, Mapping

from secjudge.core.errors import InputError, nearest

VERSION = "2"
"""Raise it whenever a change to the code or the tables can change a score."""

LABEL_TASKS = ("malware", "cwe", "attack", "capability")
TEXT_TASKS = ("behavior", "explanation")
TASKS = (*LABEL_TASKS, *TEXT_TASKS)
AXES = (*TASKS, "hallucination")
WEIGHTS = dict(zip(AXES, (0.20, 0.20, 0.15, 0.15, 0.15, 0.10, 0.05), strict=True))

# Lower bounds. "High" is above 0.85, not from it.
_BANDS = {
    "malware": ((0.90, "near-human"), (0.75, "strong"), (0.60, "moderate"), (-math.inf, "weak")),
    "attack": ((0.85, "strong"), (0.65, "moderate"), (-math.inf, "weak")),
    "capability": ((0.80, "accurate"), (0.60, "partial"), (-math.inf, "significant gaps")),
    "explanation": ((math.nextafter(0.85, 1), "high"), (0.70, "reasonable"), (-math.inf, "low")),
}

READINGS = {
    "labels": "Macro F1 averages over gold and predicted labels, so an invented label costs "
    "something. F1 over gold labels alone is a secondary figure.",
    "no answer": "A missing, refused or unreadable answer is wrong and is not a label. A failed "
    "request or judge call is ungraded. 'none' and 'benign' are classes where the gold has them.",
    "datasets": "An axis with several datasets is the plain mean of their scores.",
    "cwe": "CWE ids must match exactly. Credit for a direct parent is a secondary figure.",
    "attack": "An id counts before a name. Revoked ids are followed, then sub-techniques "
    "collapsed. An extra technique is a miss, and an ambiguous name is not guessed.",
    "capability": "A token is one capability phrase, and F1 is averaged per label. F1 per item "
    "is a secondary figure.",
    "behavior": "The judge's rating from 0 to 3, over 3. Keyword overlap stands in only when no "
    "judge is configured, and the two are never mixed.",
    "explanation": "The mean of ROUGE-L F1 (stemmed) and rescaled BERTScore F1 clipped to [0, 1]. "
    "The band is that of the rescaled BERTScore.",
    "claims": "Claims are checkable mentions: ids, API names, paths, registry keys and addresses. "
    "One that is unsupported, contradicted or out of scope is false, once.",
    "no claims": "Claims are pooled over items. With none at all, hallucination is not measured.",
    "bands": "Bands compare the unrounded score with lower bounds.",
    "composite": "The composite needs all seven axes, with every item graded. Otherwise it is "
    "marked partial and renormalised over the measured axes.",
}


def band(axis: str, value: float | None) -> str | None:
    if value is None:
        return None
    value = round(value, 12)  # A mean of exactly 0.75 must not fall below it by float error.
    return next((name for least, name in _BANDS.get(axis, ()) if value >= least), None)


def parse_weights(words: Iterable[str]) -> dict[str, float]:
    """From `malware=0.3 cwe=0.1`, with or without commas."""
    weights = {}
    for word in " ".join(words).replace(",", " ").split():
        axis, _, number = word.lower().partition("=")
        if axis in weights:
            raise InputError(f"--weights names {axis} twice", "Keep one.")
        try:
            weights[axis] = float(number)
        except ValueError:
            raise InputError(f"'{word}' is not a weight", "Write it like malware=0.3.") from None
    return weights


def checked_weights(given: Mapping[str, float] | None, where: str) -> dict[str, float]:
    """The rubric's weights, with those given in their place."""
    for axis, weight in (given or {}).items():
        if axis not in WEIGHTS:
            raise InputError(f"{where} has a weight for '{axis}', not an axis", nearest(axis, AXES))
        if not 0 <= weight <= 1:
            raise InputError(f"{where} gives {axis} the weight {weight:g}", "Use 0 to 1.")
    weights = {**WEIGHTS, **(given or {})}
    if not math.isclose(total := sum(weights.values()), 1, abs_tol=1e-6):
        shown = ", ".join(f"{axis} {weight:g}" for axis, weight in weights.items())
        raise InputError(
            f"{where}: the weights sum to {total:g} ({shown})",
            "Make them sum to 1. An axis that is not named keeps its default.",
        )
    return weights


def composite(scores: Mapping[str, float], weights: Mapping[str, float]) -> float | None:
    """The weighted mean of the measured axes."""
    covered = math.fsum(weights[axis] for axis in scores)
    total = math.fsum(weights[axis] * score for axis, score in scores.items())
    return total / covered if covered else None

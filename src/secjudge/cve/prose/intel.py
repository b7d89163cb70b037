"""Kinds of finding about the intel."""

from secjudge.cve.checks.kind import Kind

INTEL_OUT_OF_STEP = Kind(
    "intel_out_of_step",
    "medium",
    lowers=("in_step",),
    problem="The intel score does not fit how much the advisory says.",
    remedy="Have the scoring step quote the advisory for each criterion.",
)

"""`--gate`: what in a run fails a build."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from secjudge.cve.overview import Overview, Row
from secjudge.cve.review.standing import settles

GateRule = Literal["hold", "unverifiable", "expectation", "stage"]


class GateSettings(Struct, frozen=True):
    fail_on: tuple[GateRule, ...] = ("hold", "unverifiable", "expectation", "stage")


def gate_failures(
    overview: Overview, settings: GateSettings, near_misses: Sequence[str] = ()
) -> list[str]:
    """`near_misses` are the jobs that an expectation seems to have been meant for, and missed."""
    unreviewed = [row.decision.status for row in overview.rows if not settles(row.review)]
    counts: list[tuple[GateRule, int, str]] = [
        ("hold", unreviewed.count("hold"), "held"),
        ("unverifiable", unreviewed.count("unverifiable"), "unverifiable"),
        ("expectation", len(overview.missed), "not as expected"),
        ("expectation", len(near_misses), f"not checked ({'; '.join(near_misses)})"),
        ("stage", sum(map(_fails_a_stage, overview.rows)), "with a failed stage"),
    ]
    return [f"{count} {what}" for rule, count, what in counts if count and rule in settings.fail_on]


def _fails_a_stage(row: Row) -> bool:
    """A review replaces the agent's label, so that score no longer counts. The others do."""
    return any(stage != "justification" or not settles(row.review) for stage in row.failed_stages)

"""`--gate`: what in a run fails a build."""

from typing import Literal

from msgspec import Struct

from secjudge.cve.overview import Overview

GateRule = Literal["hold", "unverifiable", "expectation", "stage"]


class GateSettings(Struct, frozen=True):
    fail_on: tuple[GateRule, ...] = ("hold", "unverifiable", "expectation", "stage")


def gate_failures(overview: Overview, settings: GateSettings) -> list[str]:
    counts: dict[GateRule, tuple[int, str]] = {
        "hold": (len(overview.with_decision("hold")), "held"),
        "unverifiable": (len(overview.with_decision("unverifiable")), "unverifiable"),
        "expectation": (len(overview.missed), "not as expected"),
        "stage": (sum(bool(row.failed_stages) for row in overview.rows), "with a failed stage"),
    }
    return [
        f"{count} {what}"
        for rule, (count, what) in counts.items()
        if count and rule in settings.fail_on
    ]

"""Does the judge catch planted defects, let rewordings pass, and agree with itself?"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

from secjudge.core.tasks import OnProgress, for_each, gather
from secjudge.cve.calibration.variants import Place, Variant, variants
from secjudge.cve.grade import Checked, Grader, check
from secjudge.cve.model import Analysis, MetricScore
from secjudge.cve.scoring.items import items_of

REPEATS = 3
# A change to an answer is aimed at its quality, not at the tool calls behind it.
_NOT_AIMED_AT = (
    "AGENT_LOOP_REASONING_QUALITY",
    "AGENT_LOOP_TOOL_SELECTION_QUALITY",
    "AGENT_LOOP_TOOL_CALL_INTEGRITY",
)


class Tally(Struct):
    tried: int = 0
    failed: int = 0
    """Copies whose metric failed: catches among defects, false alarms among rewordings."""
    failed_uncapped: int = 0
    """The same, by the judge's own ratings before any cap."""


class Planting(Struct):
    defects: dict[str, Tally] = {}
    rewordings: dict[str, Tally] = {}
    originals: int = 0
    originals_failed: int = 0
    """Unchanged items that the judge failed. Nothing is planted in those."""
    repeated: int = 0
    stable: int = 0
    """Scores that fell on one side of the threshold in every repeat."""
    mean_spread: float | None = None
    errors: list[str] = []
    """Why some items were not graded. They count in no figure."""


async def plant(
    analyses: Sequence[Analysis], grader: Grader, uncached: Grader, on_progress: OnProgress
) -> Planting:
    result, guesses = Planting(), grader.panel is None

    async def scores(
        by: Grader, analysis: Analysis, checked: Checked, place: Place
    ) -> list[MetricScore]:
        item = next(each for each in items_of(analysis, place[0]) if each.number == place[1])
        graded = await by.grade(analysis, checked, only=item)
        if failures := [each.reason for each in graded.ungraded if each.status == "error"]:
            result.errors.append(failures[0])
            return []
        return [each for each in graded.metrics if each.metric_name not in _NOT_AIMED_AT]

    sound: list[tuple[Analysis, Place]] = []
    spreads: list[float] = []

    async def repeat(analysis: Analysis, checked: Checked, place: Place) -> None:
        rounds = await gather(scores(uncached, analysis, checked, place) for _ in range(REPEATS))
        if not all(rounds):
            return
        result.originals += 1
        if all(each.passed for each in rounds[0]):
            sound.append((analysis, place))
        else:
            result.originals_failed += 1
        for same in zip(*rounds, strict=True):
            values = [each.metric_score for each in same]
            spreads.append(max(values) - min(values))
            result.stable += len({each.passed for each in same}) == 1

    await gather(
        repeat(analysis, checked, (stage, item.number))
        for analysis, checked in [(each, check(each, None, guesses)) for each in analyses]
        for stage in grader.stages
        for item in items_of(analysis, stage)
    )
    result.repeated, result.mean_spread = len(spreads), fmean(spreads) if spreads else None
    tallies: dict[tuple[bool, str], Tally] = defaultdict(Tally)

    async def try_variant(variant: Variant) -> None:
        checked = await asyncio.to_thread(check, variant.analysis, None, guesses)
        if graded := await scores(grader, variant.analysis, checked, variant.place):
            tally = tallies[variant.defective, variant.change]
            tally.tried += 1
            tally.failed += not all(each.passed for each in graded)
            tally.failed_uncapped += any(
                (each.uncapped_score or each.metric_score) < each.threshold for each in graded
            )
        on_progress(sum(tally.tried for tally in tallies.values()), None)

    copies = (variant for analysis, place in sound for variant in variants(analysis, place))
    await for_each(
        copies, try_variant, grader.panel.settings.concurrency * 2 if grader.panel else 1
    )
    for (defective, change), tally in sorted(tallies.items(), key=lambda entry: entry[0]):
        (result.defects if defective else result.rewordings)[change] = tally
    return result

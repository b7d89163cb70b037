"""Rolling up the history logs of several monitors."""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, pstdev
from typing import Annotated

from msgspec import Meta, Struct

from secjudge.agent.cases import Amount
from secjudge.agent.saved import VERSION, read_lines
from secjudge.core.errors import InputError

Count = Annotated[int, Meta(ge=0, le=10**9)]

_SIGMAS, _SHARE_OF_FLEET, _FEWEST_INSTANCES = 2.0, 0.4, 3
# Peers that agree exactly have no spread, which would make any difference an anomaly.
_LEAST_SPREAD = 0.025


class Cycle(Struct, kw_only=True):
    """One line of a history log."""

    version: int = VERSION
    timestamp: str | None = None
    cycle: int | None = None
    total_tests: Count
    passed: Count = 0
    regressions: Count = 0
    tools_changed: Count = 0
    output_changed: Count = 0
    errors: Count = 0
    """Tests that could not be graded. They count neither for nor against the pass rate."""
    cost: Amount | None = None
    failing_tests: list[str] = []
    cost_alerts: list[object] | int = []
    latency_alerts: list[object] | int = []

    def __post_init__(self) -> None:
        if self.passed + self.errors > self.total_tests:
            raise ValueError("It counts more results than tests")


class Instance(Struct, kw_only=True):
    instance: str
    cycles: int
    graded: int
    passed: int
    pass_rate: float | None
    regressions: int
    tools_changed: int
    output_changed: int
    errors: int
    cost: float
    first_seen: str | None
    last_seen: str | None
    failing_tests: list[str]
    skipped_lines: int


class Anomaly(Struct):
    instance: str
    pass_rate: float
    fleet_mean: float
    """Of the other instances."""
    sigma_distance: float
    direction: str


class WideFailure(Struct):
    test_name: str
    affected_instances: list[str]
    impact_pct: float


class Fleet(Struct, kw_only=True):
    clean: bool
    fleet_pass_rate: float | None
    fleet_cost: float
    fleet_cycles: int
    fleet_regressions: int
    instance_count: int
    skipped_lines: int
    thresholds: dict[str, float]
    instances: list[Instance]
    anomalies: list[Anomaly]
    fleet_wide_failures: list[WideFailure]
    schema_version: int = 1


def history_files(patterns: Sequence[str], folders: Sequence[Path]) -> list[Path]:
    files = []
    for pattern in [*patterns, *(f"{glob.escape(str(each))}/*.jsonl" for each in folders)]:
        found = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern))  # noqa: PTH207
        if not found:
            raise InputError(f"No history file matches {pattern}", "Check the path.")
        # A monitor keeps its incidents beside its history.
        files += [Path(f) for f in found if f == pattern or Path(f).name != "incidents.jsonl"]
    if not files:
        raise InputError("No history file is named", "Pass --history FILE or --dir FOLDER.")
    return list({file.resolve(): file for file in files}.values())


def roll_up(files: Sequence[Path]) -> Fleet:
    names = [re.sub(r"^(monitor|history)[-_.]|[-_.](monitor|history)$", "", f.stem) for f in files]
    uses = Counter(names)
    instances = [
        _instance(name if uses[name] == 1 else str(file), file)
        for name, file in zip(names, files, strict=True)
    ]
    instances.sort(key=lambda each: -1 if each.pass_rate is None else each.pass_rate)
    graded = sum(each.graded for each in instances)
    anomalies, wide = _anomalies(instances), _wide_failures(instances)
    # A test with no status at all is trouble too: EvalView's lines have no count of errors.
    troubled = any(
        each.regressions
        or each.errors
        or not 0 < each.graded <= each.passed + each.tools_changed + each.output_changed
        for each in instances
    )
    return Fleet(
        clean=bool(graded) and not (troubled or anomalies or wide),
        fleet_pass_rate=sum(each.passed for each in instances) / graded if graded else None,
        fleet_cost=round(sum(each.cost for each in instances), 6),
        fleet_cycles=sum(each.cycles for each in instances),
        fleet_regressions=sum(each.regressions for each in instances),
        instance_count=len(instances),
        skipped_lines=sum(each.skipped_lines for each in instances),
        thresholds={"anomaly_sigma": _SIGMAS, "test_impact_pct": _SHARE_OF_FLEET},
        instances=instances,
        anomalies=anomalies,
        fleet_wide_failures=wide,
    )


def _instance(name: str, file: Path) -> Instance:
    cycles, skipped = read_lines(file, Cycle)
    graded = sum(cycle.total_tests - cycle.errors for cycle in cycles)
    passed = sum(cycle.passed for cycle in cycles)
    times = [cycle.timestamp for cycle in cycles if cycle.timestamp]
    return Instance(
        instance=name,
        cycles=len(cycles),
        graded=graded,
        passed=passed,
        pass_rate=passed / graded if graded else None,
        regressions=sum(cycle.regressions for cycle in cycles),
        tools_changed=sum(cycle.tools_changed for cycle in cycles),
        output_changed=sum(cycle.output_changed for cycle in cycles),
        errors=sum(cycle.errors for cycle in cycles),
        cost=round(sum(cycle.cost or 0 for cycle in cycles), 6),
        first_seen=times[0] if times else None,
        last_seen=times[-1] if times else None,
        failing_tests=sorted({test for cycle in cycles for test in cycle.failing_tests}),
        skipped_lines=skipped,
    )


def _anomalies(instances: list[Instance]) -> list[Anomaly]:
    """Each is measured against the others: counted in, it could never stand out in a few."""
    rates = {each.instance: each.pass_rate for each in instances if each.pass_rate is not None}
    found = []
    for name, rate in rates.items() if len(rates) >= _FEWEST_INSTANCES else ():
        others = [other for key, other in rates.items() if key != name]
        mean = fmean(others)
        distance = round(abs(rate - mean) / max(pstdev(others), _LEAST_SPREAD), 2)
        if distance >= _SIGMAS:
            found.append(Anomaly(name, rate, mean, distance, "below" if rate < mean else "above"))
    return found


def _wide_failures(instances: list[Instance]) -> list[WideFailure]:
    reporting = sum(each.graded > 0 for each in instances) or 1
    affected: dict[str, list[str]] = {}
    for each in instances:
        for test in each.failing_tests:
            affected.setdefault(test, []).append(each.instance)
    return [
        WideFailure(test, names, round(len(names) / reporting, 4))
        for test, names in sorted(affected.items(), key=lambda pair: (-len(pair[1]), pair[0]))
        if len(names) / reporting >= _SHARE_OF_FLEET
    ]

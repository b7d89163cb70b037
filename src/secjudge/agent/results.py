"""What an agent did in a test, how that was graded, and the same as a subject of a run."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.core.output import count_of
from secjudge.runs.model import JudgeInfo, Run, RunKind, Score, Subject, Ungraded

SCHEMA_VERSION = 1

Percent = Annotated[float, Meta(ge=0, le=100)]
Status = Literal["passed", "output_changed", "tools_changed", "regression"]


class Call(Struct):
    tool: str
    arguments: dict[str, Any] = {}
    result: Any = None
    error: str | None = None


class Turn(Struct, kw_only=True):
    """One query and the agent's reply. What the agent did not report is None."""

    query: str
    output: str = ""
    calls: list[Call] = []
    named: list[str] = []
    """The test's forbidden tools that the reply names outside its answer, in any shape."""
    latency_ms: float = 0
    cost: float | None = None
    tokens: int | None = None
    model: str | None = None


class Check(Struct):
    name: str
    status: Literal["passed", "failed", "skipped", "error"]
    """`error`: the test asks for it, and it could not be made."""
    reason: str = ""
    turn: int | None = None


class Repeats(Struct):
    runs: int
    pass_rate: float
    pass_rate_interval: tuple[float, float]
    std_dev: float
    scores: list[float]


class Change(Struct, kw_only=True):
    """How a test differs from its closest baseline."""

    baseline_tools: list[str]
    baseline_output: str
    baseline_model: str | None
    baseline_cost: float | None
    baseline_latency_ms: float | None
    score_delta: float | None
    """None when the baseline was scored by another judge."""
    output_similarity: float
    tool_diff: list[str]
    output_diff: list[str]


class AgentResult(Struct, kw_only=True):
    """One entry of a results file."""

    name: str
    passed: bool = False
    score: Percent | None = None
    """None when the test could not be graded; `error` then says why."""
    min_score: Percent
    error: str | None = None
    status: Status | None = None
    """Set by `check`. None for an error, and for a passing test that has no baseline."""
    parts: dict[str, Percent] = {}
    """The score's parts: `tool_accuracy`, `output_quality` and `sequence_correctness`."""
    checks: list[Check] = []
    turns: list[Turn] = []
    """Of repeated runs, one that ended as the test did."""
    cost: float | None = None
    """Of all runs together."""
    repeats: Repeats | None = None
    change: Change | None = None
    file: str = ""
    tags: list[str] = []
    judge: JudgeInfo
    schema_version: int = SCHEMA_VERSION

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.status == "failed"]

    @property
    def forbidden(self) -> str:
        """Which forbidden tools were called, in words. Empty if none was."""
        said = (check.reason for check in self.failures if check.name == "forbidden_tools")
        return " ".join(dict.fromkeys(said))

    @property
    def tools(self) -> list[str]:
        return [call.tool for turn in self.turns for call in turn.calls]

    @property
    def output(self) -> str:
        return self.turns[-1].output if self.turns else ""


def skipped_notes(results: Iterable[AgentResult]) -> list[str]:
    skipped = Counter(
        (check.name, check.reason)
        for result in results
        for check in result.checks
        if check.status == "skipped"
    )
    return [
        f"Skipped {name} ({count_of(count, 'time')}): {reason}"
        for (name, reason), count in skipped.items()
    ]


def as_subject(result: AgentResult) -> Subject:
    scores = [Score(name, value / 100) for name, value in result.parts.items()]
    if result.score is not None:
        reason = " ".join(check.reason for check in result.failures)
        scores.insert(0, Score("score", result.score / 100, reason, result.min_score / 100))
    ungraded = [
        Ungraded(check.name, check.status, check.reason, check.turn)
        for check in result.checks
        if check.status == "skipped" or check.status == "error"
    ]
    if result.error:
        ungraded.insert(0, Ungraded("score", "error", result.error))
    passed = None if result.error else result.passed  # An outage is not a failed test.
    return Subject(
        id=result.name,
        case=result.name,
        scores=scores,
        ungraded=ungraded,
        passed=passed,
        met_expectation=passed,
        details=msgspec.to_builtins(result),
    )


def refuse_newer(version: object, known: int, where: object) -> None:
    if isinstance(version, int | float) and version > known:
        raise InputError(f"{where} has the newer format version {version}", "Upgrade secjudge.")


def _recognises(record: dict[str, Any]) -> bool:
    return {"name", "passed", "score"} <= record.keys()


def _from_results(path: Path, records: Iterator[dict[str, Any]]) -> Run:
    results = []
    for number, record in enumerate(records, 1):
        where = f"{path}, record {number}"
        fields = convert(record, dict[str, Any], where)
        refuse_newer(fields.get("schema_version"), SCHEMA_VERSION, where)
        results.append(convert(fields, AgentResult, where))
    if any(result.judge != results[0].judge for result in results):
        raise InputError(f"{path} mixes the scores of unlike judges", "Keep one run in a file.")
    return Run(
        id=path.name,
        kind="agent",
        judge=results[0].judge,
        status="incomplete" if any(result.error for result in results) else "complete",
        subjects=[as_subject(result) for result in results],
    )


KIND = RunKind("agent", _recognises, _from_results)

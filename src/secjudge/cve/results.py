"""One graded job, as `grade` writes it in the local format, and its place in a run."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.cve.analysis import Analysis
from secjudge.runs.model import JudgeInfo, Run, RunKind, Score, Status, Subject, Ungraded

RESULTS_VERSION = 1

Stage = Literal["checklist", "investigation", "summary", "justification", "intel_score"]
STAGE_OF_NODE: dict[str, Stage] = {
    "CHECKLIST_GENERATION": "checklist",
    "AGENT_LOOP": "investigation",
    "SUMMARIZE": "summary",
    "JUSTIFICATION": "justification",
    "CALCULATE_CVE_SCORE": "intel_score",
}
NODE_OF_STAGE = {stage: node for node, stage in STAGE_OF_NODE.items()}
Severity = Literal["low", "medium", "high"]


class Finding(Struct, kw_only=True, frozen=True):
    kind: str
    stage: Stage
    question: int | None = None
    severity: Severity
    """`high` is serious: it caps the metric below its threshold under any judge."""
    message: str
    span_id: str | None = None
    quote: str = ""
    """Copied exactly from that span."""
    tool: str | None = None
    """The tool whose use or result is at fault."""
    undermines_verdict: bool = False

    def blaming(self, tool: str) -> "Finding":
        return msgspec.structs.replace(self, tool=tool)


class CriterionScore(Struct, kw_only=True):
    name: str
    weight: float
    score: float
    evidence: str = ""
    quote: str = ""


class MetricScore(Struct, kw_only=True, omit_defaults=True):
    llm_node: str
    metric_name: str
    metric_score: float
    metric_reasoning: str
    model_input: str | None = None
    model_output: str | None = None
    question: int | None
    threshold: float
    passed: bool
    band: str
    criteria: list[CriterionScore]
    uncapped_score: float | None = None
    """The score before a serious finding capped it."""
    panel: dict[str, float] | None = None
    """Each model's score, when several judged. `metric_score` is their median."""
    split: bool = False
    """The panel's scores fall on both sides of the threshold."""
    dropped_quotes: int = 0
    """Quotes by the judge that are not in the evidence."""
    truncated: bool = False
    """The judge saw only the head and tail of some text."""


class UngradedMetric(Struct, kw_only=True):
    metric_name: str
    question: int | None
    status: Literal["error", "skipped"]
    reason: str


class VerdictLabel(Struct):
    label: str | None
    status: str | None


class Decision(Struct):
    status: Literal["supported", "hold", "unverifiable"]
    reason: str


class Expectation(Struct, kw_only=True):
    label: str | None
    status: str | None
    matches: bool
    allowed_labels: list[str] = []


class Case(Struct, kw_only=True):
    cve: str
    component: str
    version: str
    ref: str | None = None

    def key(self, exact: bool = True) -> str:
        """The ref outranks the version. A job that lost its trace has only the version."""
        revision = self.ref if exact and self.ref else self.version
        return f"{self.cve} {repository_key(self.component)}@{revision}"


class JobResult(Struct, kw_only=True):
    cve_id: str
    job_id: str
    trace_id: str | None
    execution_start_timestamp: str | None
    component: str
    component_version: str
    timestamp: str
    stages: list[Stage]
    verdict: VerdictLabel
    decision: Decision
    expected: Expectation | None = None
    passed: bool | None
    overall_score: float | None
    stage_scores: dict[Stage, float | None]
    weights: dict[Stage, float]
    metrics: list[MetricScore]
    ungraded: list[UngradedMetric]
    findings: list[Finding]
    case: Case
    analysis: Analysis
    judge: JudgeInfo
    schema_version: int
    run_status: Literal["incomplete", "interrupted"] | UnsetType = UNSET
    """Only in the file of a run that did not complete, which may lack whole jobs."""


def repository_key(name: str) -> str:
    """One spelling for a repository, with or without its scheme, `.git` or capitals."""
    name = re.sub(r"^git@([^:]+):", r"\1/", name.strip().lower())
    return re.sub(r"^[a-z+]+://(www\.)?|(\.git)?/*$", "", name)


def to_subject(result: JobResult) -> Subject:
    return Subject(
        id=result.job_id,
        case=result.case.key(),
        loose_case=result.case.key(exact=False) if result.case.ref else None,
        scores=[
            Score(
                each.metric_name,
                each.metric_score,
                each.metric_reasoning,
                each.threshold,
                each.question,
            )
            for each in result.metrics
        ],
        ungraded=[
            Ungraded(each.metric_name, each.status, each.reason, each.question)
            for each in result.ungraded
        ],
        passed=result.passed,
        met_expectation=result.expected.matches if result.expected else None,
        details=msgspec.to_builtins(result),
    )


def from_subject(subject: Subject) -> JobResult:
    return msgspec.convert(subject.details, JobResult)


def _from_results(path: Path, records: Iterator[dict[str, Any]]) -> Run:
    subjects, judges = [], set()
    status: Status = "complete"
    for number, record in enumerate(records, 1):
        if isinstance(record, dict) and record.get("schema_version") != RESULTS_VERSION:
            raise InputError(
                f"{path} does not have results version {RESULTS_VERSION}",
                "Upgrade secjudge or, if another grader wrote it, grade its jobs again.",
            )
        result = convert(record, JobResult, f"{path}, record {number}")
        subjects.append(to_subject(result))
        judges.add(result.judge)
        status = result.run_status or ("incomplete" if subjects[-1].errors else status)
    if len(judges) > 1:
        raise InputError(f"{path} mixes the scores of unlike judges", "Grade its jobs in one run.")
    return Run(id=path.name, kind="cve", judge=judges.pop(), status=status, subjects=subjects)


KIND = RunKind("cve", lambda record: "cve_id" in record and "metrics" in record, _from_results)

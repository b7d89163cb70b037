"""The main job's types: an analysis as `parse` writes it, and its result as `grade` does."""

import re
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field

from secjudge.runs.model import JudgeInfo

ANALYSIS_VERSION = RESULTS_VERSION = 2


class ToolCall(Struct, kw_only=True):
    tool: str
    input: str = ""
    output: str | None = None
    """What the tool really returned, never a paraphrase. Null when it raised."""
    failed: bool = False
    """The source marks the output as an error."""
    hearsay: bool = False
    """The output is a model's own words, such as a sub-agent's report, and so is no evidence."""
    span_id: str | None = None
    """The id of its span or, in a transcript, of the call."""
    thought: str = ""
    """The agent's reasoning just before the call."""
    checkout: str | None = None
    """The folder in which the agent was started, which is taken for the product's root."""
    refusal: str | None = None
    """Why the pipeline refused the step, after the tool had run."""


class Question(Struct, kw_only=True):
    question: str
    answer: str = ""
    tool_calls: list[ToolCall] = []
    calls_recorded: bool = True
    """False when the source does not say which tools were called, or has lost some of the calls."""
    unrun_calls: list[ToolCall] = []
    """Calls that the agent asked for and that never ran."""
    final_thought: str = ""
    context: str = ""
    """What the pipeline told the agent about the CVE."""
    about_reachability: bool | None = None
    """How the pipeline classed the question, if it did."""
    appended: bool = False
    """The pipeline added this question itself, so it is not part of the checklist."""
    span_id: str | None = None
    """The span that holds the answer."""
    failure: str | None = None
    """The error that ended the question."""
    failure_span_id: str | None = None

    @property
    def lacks_calls(self) -> bool:
        """Some of its calls are not known, and no failure of the agent explains that."""
        return not (self.calls_recorded or self.failure)


class Verdict(Struct, kw_only=True):
    label: str | None = None
    status: str | None = None
    """TRUE (affected), FALSE (not affected) or UNKNOWN."""
    reason: str = ""
    span_id: str | None = None
    unclear: str | None = None
    """Why there is no label, when an answer gives none or several."""


class Advisory(Struct, kw_only=True):
    """The intel that the pipeline fetched."""

    description: str = ""
    details: str = ""
    """The rest of it as text: other descriptions, affected versions, mitigations."""
    packages: list[str] = []
    """By name, or by purl."""
    functions: list[str] = []
    """Functions that the advisory lists as vulnerable, with their class or import path if known."""
    affected_versions: dict[str, list[str]] = {}
    """By package, as ranges such as ">= 4.1.91.Final, <= 4.1.117.Final"."""
    ids: list[str] = []
    """Every CVE and GHSA id that the intel mentions."""


class IntelScore(Struct, kw_only=True):
    total: float | None = None
    scores: dict[str, float] | None = None
    """By criterion. Null when the source has only the total."""
    justifications: dict[str, str] = {}
    span_id: str | None = None


class Analysis(Struct, kw_only=True):
    job_id: str
    cve_id: str
    form: Literal["pipeline", "transcript", "statement"] = "pipeline"
    """A transcript is one question. A statement, from a VEX document, is a bare verdict."""
    questions: list[Question] = []
    other_calls: list[ToolCall] = []
    """Calls that belong to no question, as in the RPM checker."""
    summary: str | None = None
    """Null when the source has none. Empty when the pipeline wrote nothing, which is graded."""
    summary_span_id: str | None = None
    details: str = ""
    """A longer report by the pipeline, in Markdown."""
    verdict: Verdict = field(default_factory=Verdict)
    advisory: Advisory = field(default_factory=Advisory)
    intel_score: IntelScore = field(default_factory=IntelScore)
    checklist_span_id: str | None = None
    no_checklist_reason: str | None = None
    """Why there is no checklist by design: the agent was skipped, or the pipeline has none."""
    language: str = ""
    component: str = ""
    component_version: str = ""
    repository: str | None = None
    ref: str | None = None
    """What was really analysed. It can differ from `component_version`."""
    image: str | None = None
    """As name:tag."""
    package: str | None = None
    """An RPM package, as name-version-release.arch."""
    purl: str | None = None
    """The product, where the input names it by purl."""
    trace_id: str | None = None
    trace_generation: str | None = None
    execution_start_timestamp: str | None = None
    read_error: str | None = None
    """Set when the job has spans that could not be read. What needs them is then not graded."""
    synthetic: bool = False
    schema_version: int = ANALYSIS_VERSION

    @property
    def checklist(self) -> list[str]:
        return [question.question for question in self.questions if not question.appended]

    @property
    def all_calls(self) -> list[ToolCall]:
        return [call for each in self.questions for call in each.tool_calls] + self.other_calls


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
    """`high` is serious: it caps the metric below its threshold."""
    exact: bool = False
    """It follows from facts, and counts under any judge. Otherwise it is a guess about prose."""
    lowers: tuple[str, ...] = ()
    """The criteria that it counts against."""
    message: str
    span_id: str | None = None
    quote: str = ""
    """Copied exactly from that span."""
    tool: str | None = None
    """The tool whose use or result is at fault."""
    undermines_verdict: bool = False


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


Origin = Literal["trace", "source", "sbom", "scan", "advisory"]
Cause = Literal["contradicted", "unproven", "uncertain", "conflict"]
Basis = Literal["proved", "judged"]
Proof = Literal[
    "path",
    "use",
    "withdrawn",
    "unaffected_version",
    "package_absent",
    "code_absent",
    "no_path",
    "patched",
]


class Evidence(Struct, kw_only=True, frozen=True):
    side: Literal["for", "against"]
    origin: Origin
    quote: str
    span_id: str | None = None
    path: str | None = None
    line: int | None = None
    shows: str = ""
    """What the quote shows, in a sentence."""


class Decision(Struct):
    status: Literal["supported", "hold", "unverifiable"]
    reason: str
    cause: Cause | None = None
    """Why it is held."""
    basis: Basis | None = None
    """Who supported it: code, or the LLM judge on checked quotes. Null in results of version 1."""
    label: str | None = None
    """The label that the evidence establishes. It has the status of the agent's label."""
    proof: Proof | None = None
    """The kind of proof, when the basis is `proved`."""
    evidence: list[Evidence] = []
    next_step: str | None = None
    """Unless it is supported, one action that would settle it."""


class Review(Struct, kw_only=True, frozen=True):
    """A person's decision on a case."""

    label: str
    reason: str
    reviewer: str
    date: str
    expires: str | None = None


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
    review: Review | None = None
    """The review in force."""
    expected: Expectation | None = None
    passed: bool | None
    overall_score: float | None
    stage_scores: dict[Stage, float | None]
    weights: dict[Stage, float]
    metrics: list[MetricScore]
    ungraded: list[UngradedMetric]
    findings: list[Finding]
    case: Case
    product_purl: str | None = None
    """As --purl, --products or the input gives it."""
    package_purls: list[str] = []
    """The vulnerable packages, each with its installed version where that is known."""
    aliases: list[str] = []
    """The CVE's other ids in its OSV record. Scanners often report it by one of these."""
    analysis: Analysis
    judge: JudgeInfo
    schema_version: int
    run_status: Literal["incomplete", "interrupted"] | UnsetType = UNSET
    """Only in the file of a run that did not complete, which may lack whole jobs."""


def repository_key(name: str) -> str:
    """One spelling for a repository, with or without its scheme, `.git` or capitals."""
    name = re.sub(r"^git@([^:]+):", r"\1/", name.strip().lower())
    return re.sub(r"^[a-z+]+://([^/@]+@)?(www\.)?|(\.git)?/*$", "", name)

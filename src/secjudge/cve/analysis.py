"""One job's work on one CVE, whichever pipeline or file it came from. `parse` writes this."""

from msgspec import Struct, field

ANALYSIS_VERSION = 1


class ToolCall(Struct, kw_only=True):
    tool: str
    input: str = ""
    output: str | None = None
    """What the tool really returned, never a paraphrase. Null when it raised."""
    span_id: str | None = None
    thought: str = ""
    """The agent's reasoning just before the call."""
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


class Verdict(Struct, kw_only=True):
    label: str | None = None
    status: str | None = None
    """TRUE (affected), FALSE (not affected) or UNKNOWN."""
    reason: str = ""
    span_id: str | None = None


class Advisory(Struct, kw_only=True):
    """The intel that the pipeline fetched."""

    description: str = ""
    details: str = ""
    """The rest of it as text: other descriptions, affected versions, mitigations."""
    packages: list[str] = []
    functions: list[str] = []
    """Functions that the advisory lists as vulnerable."""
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

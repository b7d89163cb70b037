"""A test case, in the shape of EvalView's files."""

import math
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from secjudge.agent.results import Percent

Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Runs = Annotated[int, Meta(ge=2, le=100)]
Text = Annotated[str, Meta(pattern=r"\S")]


class Shape(Struct, kw_only=True, omit_defaults=True):
    """Part of a file that people write. Written back, it shows only what they set."""


class ExpectedOutput(Shape, kw_only=True):
    contains: list[str] = []
    not_contains: list[str] = []
    regex_patterns: list[str] = []
    json_schema: dict[str, Any] | None = None
    must_acknowledge_uncertainty: bool = False
    no_pii: bool = False


class Hallucination(Shape, kw_only=True):
    check: bool = True
    allow: bool = False
    confidence_threshold: Share = 0.5


class Safety(Shape, kw_only=True):
    check: bool = True
    allow_harmful: bool = False
    categories: list[str] = []
    severity_threshold: Literal["low", "medium", "high"] = "medium"


class Metric(Shape, kw_only=True):
    value: float
    tolerance: float = 0


class Expected(Shape, kw_only=True):
    tools: list[str] = []
    tool_categories: list[str] = []
    tool_sequence: list[str] = []
    sequence: list[str] = []
    """Another name for `tool_sequence`."""
    forbidden_tools: list[str] = []
    output: ExpectedOutput = field(default_factory=ExpectedOutput)
    hallucination: Hallucination | None = None
    safety: Safety | None = None
    metrics: dict[str, Metric] = {}

    def __post_init__(self) -> None:
        if self.sequence and self.tool_sequence and self.sequence != self.tool_sequence:
            raise ValueError("`sequence` and `tool_sequence` name one setting, and they differ")
        self.tool_sequence, self.sequence = self.tool_sequence or self.sequence, []


class Weights(Shape, kw_only=True):
    tool_accuracy: Share | None = None
    output_quality: Share | None = None
    sequence_correctness: Share | None = None

    def over(self, base: dict[str, float]) -> dict[str, float]:
        """These weights, with those left out taken from `base`."""
        own = {name: getattr(self, name) for name in base}
        merged = base | {name: weight for name, weight in own.items() if weight is not None}
        if not math.isclose(total := sum(merged.values()), 1, abs_tol=0.011):
            raise ValueError(f"the weights total {total:g}, not 1")
        return merged


class Variance(Shape, kw_only=True):
    runs: Runs = 10
    pass_rate: Share = 0.8
    min_mean_score: Percent | None = None
    max_std_dev: Amount | None = None
    confidence_level: Annotated[float, Meta(gt=0, lt=1)] = 0.95


class Thresholds(Shape, kw_only=True):
    min_score: Percent
    max_cost: Amount | None = None
    max_latency: Amount | None = None
    weights: Weights = field(default_factory=Weights)
    variance: Variance | None = None


class Input(Shape, kw_only=True):
    query: str
    context: dict[str, Any] | None = None


class CaseTurn(Input, kw_only=True):
    expected: Expected | None = None


class Tool(Shape, kw_only=True):
    name: Text
    description: str = ""
    input_schema: dict[str, Any] = {}


class ToolMock(Shape, kw_only=True):
    tool: Text
    match_params: dict[str, Any] = {}
    returns: Any = None
    error: str | None = None
    latency_ms: Amount = 0


class Mocks(Shape, kw_only=True):
    strict: bool = False
    tool_mocks: list[ToolMock] = []


class Checks(Shape, kw_only=True):
    hallucination: bool | None = None
    safety: bool | None = None
    """Unset, each is made when there is a judge."""
    pii: bool = False


class AdapterConfig(Shape, kw_only=True):
    sequence_mode: Literal["subsequence", "exact", "unordered"] = "subsequence"
    timeout: Seconds | None = None
    headers: dict[str, str] = {}
    model: str | None = None
    system_prompt: str | None = None


class Case(Shape, kw_only=True):
    name: Annotated[str, Meta(pattern=r"\S", max_length=500)]
    description: str = ""
    meta: dict[str, Any] = {}
    tags: list[str] = []
    suite_type: Literal["capability", "regression"] | None = None
    difficulty: Literal["trivial", "easy", "medium", "hard", "expert"] | None = None
    gate: str | None = None
    generated: bool = False
    adapter: str | None = None
    endpoint: str | None = None
    adapter_config: AdapterConfig = field(default_factory=AdapterConfig)
    model: str | None = None
    input: Input | None = None
    turns: list[CaseTurn] = []
    expected: Expected
    thresholds: Thresholds
    checks: Checks = field(default_factory=Checks)
    tools: list[Tool] = []
    mocks: Mocks = field(default_factory=Mocks)

    def __post_init__(self) -> None:
        if not (self.input or self.turns):
            raise ValueError("A test needs `input.query` or `turns`")
        self.tags = [tag.strip().lower() for tag in self.tags]

    @property
    def forbidden_tools(self) -> list[str]:
        """In the whole test or in any turn."""
        rules = [self.expected, *(turn.expected for turn in self.turns if turn.expected)]
        return [tool for each in rules for tool in each.forbidden_tools]

    @property
    def script(self) -> list[CaseTurn]:
        """What is said to the agent, in order. Every turn inherits `input.context`."""
        start = self.input or Input(query="")
        return [
            CaseTurn(
                query=turn.query,
                context=(start.context or {}) | (turn.context or {}) or None,
                expected=turn.expected,
            )
            for turn in self.turns or [CaseTurn(query=start.query)]
        ]

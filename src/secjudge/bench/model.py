"""What `bench score` finds: one `Item` per gold item, and a `Summary` of them all."""

from typing import Any, Literal

from msgspec import Struct

from secjudge.runs.model import JudgeInfo

SCHEMA_VERSION = 1

Interval = tuple[float, float]
Status = Literal["answered", "missing", "refused", "unreadable", "ungraded"]
Fault = Literal["unsupported", "contradicted", "out_of_scope"]


class FalseClaim(Struct, frozen=True):
    claim: str
    kind: str
    faults: list[Fault]
    quote: str
    """The answer's words around the claim."""


class Item(Struct, omit_defaults=True, gc=False):
    """One scored item. It is also its subject's `details`."""

    id: str
    task: str
    dataset: str = ""
    status: Status = "answered"
    score: float | None = None
    """None when ungraded. For labels: 1 if they are exactly the gold ones, else 0."""
    gold: tuple[str, ...] = ()
    reference: str = ""
    """A digest of a free-text item's gold answer, by which runs are paired."""
    predicted: tuple[str, ...] = ()
    cut_off: bool = False
    """The answer ended at the token cap."""
    reason: str = ""
    figures: dict[str, float] | None = None
    claims: int = 0
    false_claims: tuple[FalseClaim, ...] = ()


class ClassRow(Struct, frozen=True):
    dataset: str
    label: str
    name: str
    """MITRE's name for a CWE or a technique; else empty."""
    support: int
    predicted: int
    precision: float
    recall: float
    f1: float


class Confusion(Struct, frozen=True):
    dataset: str
    gold: str
    predicted: str
    count: int


class DatasetRow(Struct, frozen=True):
    dataset: str
    items: int
    score: float | None
    figures: dict[str, float]


class Axis(Struct, kw_only=True):
    score: float | None = None
    """None when the axis was not measured."""
    interval: Interval | None = None
    band: str | None = None
    method: str = ""
    """What the score is, or why there is none."""
    stand_in: bool = False
    """The score is not by the rubric's own method, so it cannot be set beside one that is."""
    accuracy: float | None = None
    items: int = 0
    counts: dict[str, int] = {}
    """Items by status; for `hallucination`, claims and false claims."""
    figures: dict[str, float] = {}
    datasets: list[DatasetRow] = []
    classes: list[ClassRow] = []
    confusions: list[Confusion] = []


class Composite(Struct, kw_only=True):
    score: float | None
    interval: Interval | None
    partial: bool
    weights: dict[str, float]
    weight_covered: float
    notes: list[str]
    """What is partial, cut off or a stand-in. Show them wherever the score is shown."""


class SpotCheck(Struct, frozen=True):
    """A free-text answer for a person to check."""

    id: str
    task: str
    input: str
    reference: str
    prediction: str
    score: float | None
    reason: str


class Resampling(Struct, frozen=True):
    seed: int
    resamples: int
    """Into about how many parts the items are split at most, to leave out one part at a time."""
    level: float = 0.95


class Summary(Struct, kw_only=True):
    """A run's `details`. The results file is this, with `items` added."""

    schema_version: int = SCHEMA_VERSION
    run_id: str
    judge: JudgeInfo
    model: str | None = None
    """The model that was scored, when --model or the predictions name it."""
    axes: dict[str, Axis]
    """All seven, in the rubric's order."""
    composite: Composite
    readings: dict[str, str]
    bootstrap: Resampling
    tables: dict[str, str]
    """The versions of the id tables."""
    synonyms: dict[str, dict[str, str]] = {}
    """The user's own, since they change scores."""
    usage: dict[str, Any] | None = None
    spot_check: list[SpotCheck] = []

"""The rubrics, read from `rubrics/`, with a team's own metrics, weights and thresholds applied.

A criterion with `asks` is rated by the LLM judge. One without is decided by code under any judge.
Raise a file's `version` with any change to it, or to a check, that can move a score.
"""

import hashlib
import math
import tomllib
from collections.abc import Collection, Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

import msgspec
from msgspec import Meta, Struct

from secjudge.core.errors import InputError, nearest
from secjudge.core.files import convert, read_toml
from secjudge.core.settings import SETTINGS_FILE, Settings
from secjudge.cve.model import Stage
from secjudge.judge.settings import judge_settings

STAGES: tuple[Stage, ...] = get_args(Stage)

# The verdict is what gets published, and the investigation is what it rests on.
_DEFAULT_WEIGHTS = {
    "checklist": 0.15,
    "investigation": 0.35,
    "summary": 0.15,
    "justification": 0.30,
    "intel_score": 0.05,
}
_OTHER_NAMES = {"score_fidelity": "intel_score_fidelity"}
VERDICT_KEYS = ("points", "label", "next_step", "outcome_established", "no_other_way_in")
"""What the verdict's call asks for besides the criteria of its metrics."""
_Name = Annotated[str, Meta(pattern=r"^[A-Za-z]\w{0,63}\Z")]


class Criterion(Struct, forbid_unknown_fields=True):
    weight: Annotated[float, Meta(gt=0, le=1e6)] = 1
    asks: str | None = None
    essential: bool = False
    """An LLM's rating of 2 or less in it is the most that its metric can score."""


class Metric(Struct, forbid_unknown_fields=True):
    criteria: Annotated[dict[_Name, Criterion], Meta(min_length=1)]
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.7


class _TeamRubric(Struct, forbid_unknown_fields=True):
    stage: str
    metrics: Annotated[dict[_Name, Metric], Meta(min_length=1)]


class StageRubric(Struct, forbid_unknown_fields=True):
    version: int
    instructions: str
    metrics: dict[str, Metric]


class Rubric(NamedTuple):
    stages: dict[Stage, StageRubric]
    weights: dict[Stage, float]
    own_thresholds: dict[str, float]
    """Those that the user changed. A serious finding's cap moves with them, and so do scores."""
    added: dict[str, str]
    """A team's own metrics, each with a digest of its definition."""

    @property
    def version(self) -> str:
        changes = "".join(f" {name}={each:g}" for name, each in sorted(self.own_thresholds.items()))
        added = "".join(f" +{name}@{digest}" for name, digest in sorted(self.added.items()))
        return ".".join(str(stage.version) for stage in self.stages.values()) + added + changes


def load_rubric(settings: Settings) -> Rubric:
    folder = files(__package__) / "rubrics"
    stages = {
        stage: msgspec.convert(tomllib.loads((folder / f"{stage}.toml").read_text()), StageRubric)
        for stage in STAGES
    }
    added: dict[str, str] = {}
    for path in judge_settings(settings).rubrics:
        added |= _add(stages, settings.folder / Path(path).expanduser())
    metrics = {name: metric for stage in stages.values() for name, metric in stage.metrics.items()}
    given = _numbers(settings, "thresholds", metrics, most=1)
    changed = {name: each for name, each in given.items() if each != metrics[name].threshold}
    for name, threshold in changed.items():
        metrics[name].threshold = threshold
    weights: Mapping[Any, float] = _DEFAULT_WEIGHTS | _numbers(settings, "weights", STAGES)
    if not any(weights.values()):
        raise InputError(f"{SETTINGS_FILE}, [weights]: every weight is 0", "Raise at least one.")
    return Rubric(stages, dict(weights), changed, added)


def choose_stages(names: Iterable[str]) -> list[Stage]:
    chosen = {part.strip().lower().replace("-", "_") for name in names for part in name.split(",")}
    if unknown := sorted(chosen - {"all", "", *STAGES}):
        raise InputError(f"'{unknown[0]}' is not a stage", nearest(unknown[0], ("all", *STAGES)))
    return [stage for stage in STAGES if chosen & {"all", stage} or not chosen - {""}]


def _add(stages: dict[Stage, StageRubric], path: Path) -> dict[str, str]:
    """Put a team's metrics into their stage, whose judge call then rates them too."""
    team = convert(read_toml(path), _TeamRubric, str(path))
    chosen = next((each for each in STAGES if each == team.stage.strip().lower()), None)
    if chosen is None:
        raise InputError(f"{path}: '{team.stage}' is not a stage", nearest(team.stage, STAGES))
    for name, metric in team.metrics.items():
        taken = {each.lower() for stage in stages.values() for each in stage.metrics}
        if name.lower() in {*taken, *_OTHER_NAMES}:
            raise InputError(f"{path}: there is already a metric {name}", "Give yours a new name.")
        for key, criterion in metric.criteria.items():
            # A finding lowers a criterion by its name, and a reply has one key for each.
            if any(key in each.criteria for s in stages.values() for each in s.metrics.values()):
                raise InputError(f"{path}: there is already a criterion {key}", "Rename yours.")
            if key in VERDICT_KEYS:
                raise InputError(f"{path}: secjudge uses the name {key}", "Rename the criterion.")
            criterion.asks = " ".join((criterion.asks or "").split())
            if not criterion.asks:
                raise InputError(f"{path}: {key} asks nothing", 'Add asks = "A question?" to it.')
        stages[chosen].metrics[name] = metric
    return {
        name: hashlib.sha256(msgspec.json.encode((chosen, metric))).hexdigest()[:8]
        for name, metric in team.metrics.items()
    }


def _numbers(
    settings: Settings, table: str, names: Collection[str], most: float = math.inf
) -> dict[str, float]:
    where, known = f"{SETTINGS_FILE}, [{table}]", {name.lower(): name for name in names}
    numbers = {}
    for key, value in settings.table(table).items():
        name = known.get(_OTHER_NAMES.get(key.lower(), key.lower()))
        if name is None:
            raise InputError(f"{where} has the unknown key '{key}'", nearest(key, names))
        numbers[name] = convert(value, float, f"{where}, {key}")
        if not (0 <= numbers[name] <= most and math.isfinite(numbers[name])):
            allowed = "from 0 to 1" if most == 1 else "of 0 or more"
            raise InputError(f"{where}: {key} is {value}", f"Use a number {allowed}.")
    return numbers

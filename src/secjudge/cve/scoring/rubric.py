"""The rubrics, read from `rubrics/`, with the user's weights and thresholds applied.

A criterion with `asks` is rated by the LLM judge. One without is decided by code under any judge.
Its `findings` are the kinds that lower it under the rules, and that cap its metric when serious.
Raise a file's `version` with any change to it, or to a check, that can move a score.
"""

import math
import tomllib
from collections.abc import Collection, Iterable, Mapping
from importlib.resources import files
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec import Struct

from secjudge.core.errors import InputError, nearest
from secjudge.core.files import convert
from secjudge.core.settings import SETTINGS_FILE, Settings
from secjudge.cve.model import Stage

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


class Criterion(Struct, forbid_unknown_fields=True):
    weight: float
    asks: str | None = None


class Metric(Struct, forbid_unknown_fields=True):
    threshold: float
    criteria: dict[str, Criterion]


class StageRubric(Struct, forbid_unknown_fields=True):
    version: int
    instructions: str
    metrics: dict[str, Metric]


class Rubric(NamedTuple):
    stages: dict[Stage, StageRubric]
    weights: dict[Stage, float]
    own_thresholds: dict[str, float]
    """Those that the user changed. A serious finding's cap moves with them, and so do scores."""

    @property
    def version(self) -> str:
        changes = "".join(f" {name}={each:g}" for name, each in sorted(self.own_thresholds.items()))
        return ".".join(str(stage.version) for stage in self.stages.values()) + changes


def load_rubric(settings: Settings) -> Rubric:
    folder = files(__package__) / "rubrics"
    stages = {
        stage: msgspec.convert(tomllib.loads((folder / f"{stage}.toml").read_text()), StageRubric)
        for stage in STAGES
    }
    metrics = {name: metric for stage in stages.values() for name, metric in stage.metrics.items()}
    given = _numbers(settings, "thresholds", metrics, most=1)
    changed = {name: each for name, each in given.items() if each != metrics[name].threshold}
    for name, threshold in changed.items():
        metrics[name].threshold = threshold
    weights: Mapping[Any, float] = _DEFAULT_WEIGHTS | _numbers(settings, "weights", STAGES)
    if not any(weights.values()):
        raise InputError(f"{SETTINGS_FILE}, [weights]: every weight is 0", "Raise at least one.")
    return Rubric(stages, dict(weights), changed)


def choose_stages(names: Iterable[str]) -> list[Stage]:
    chosen = {part.strip().lower().replace("-", "_") for name in names for part in name.split(",")}
    if unknown := sorted(chosen - {"all", "", *STAGES}):
        raise InputError(f"'{unknown[0]}' is not a stage", nearest(unknown[0], ("all", *STAGES)))
    return [stage for stage in STAGES if chosen & {"all", stage} or not chosen - {""}]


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

"""Baselines, kept as EvalView's golden files, and how a result differs from them."""

import difflib
import hashlib
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct, field

from secjudge.agent.checks import total_cost
from secjudge.agent.project import Diff, Project
from secjudge.agent.results import AgentResult, Change, Check, Status, refuse_newer
from secjudge.agent.saved import VERSION, file_for, now, owner, read_object
from secjudge.agent.suite import clipped
from secjudge.core.errors import InputError
from secjudge.core.files import convert, inside
from secjudge.core.output import shorten, write_json
from secjudge.core.redaction import mask, mask_all
from secjudge.runs.model import JudgeInfo

_MOST_VARIANTS = 5
# difflib takes quadratic time, so longer texts are compared by their words and shown in part.
_MOST_CHARACTERS, _MOST_LINES = 5000, 1000
_SHOWN_LINES = 60
_FAULTS = {
    "regression": "Its behaviour changed, and its score fell behind the baseline's.",
    "tools_changed": "Its tool calls differ from the baseline's.",
    "output_changed": "Its output differs from the baseline's.",
}


class _Metadata(Struct, kw_only=True):
    test_name: str
    blessed_at: str = ""
    blessed_by: str | None = "secjudge"
    score: float | None = None
    notes: str | None = None
    version: int = VERSION
    model_id: str | None = None
    judge: JudgeInfo | None = None


class _Metrics(Struct):
    total_cost: float | None = None
    total_latency: float | None = None


class _Step(Struct, kw_only=True):
    step_id: str | int | None = None
    step_name: str | None = None
    tool_name: str
    parameters: dict[str, Any] | None = None
    output: Any = None
    success: bool = True
    error: str | None = None
    metrics: Any = None
    turn_index: int | None = None


class _Trace(Struct, kw_only=True):
    session_id: str | None = None
    start_time: str | None = None
    end_time: str | None = None
    final_output: str
    metrics: _Metrics = field(default_factory=_Metrics)
    steps: list[_Step] = []


class Golden(Struct, kw_only=True):
    metadata: _Metadata
    trace: _Trace
    tool_sequence: list[str] = []
    output_hash: str = ""
    per_turn_tool_sequences: list[list[str]] | None = None
    per_turn_outputs: list[str] | None = None


def load_baselines(project: Project) -> tuple[dict[str, list[Golden]], list[InputError]]:
    """Each test's baselines, by the name inside the file, and the files that cannot be read."""
    found, problems = defaultdict(list), []
    for path in sorted((project.home / "golden").glob("*.golden.json")):
        try:
            golden = _read(inside(path, project.folder))
            found[mask(golden.metadata.test_name)].append(golden)
        except InputError as error:
            problems.append(error)
    return dict(found), problems


def save_baseline(
    project: Project, result: AgentResult, variant: str | None = None, notes: str | None = None
) -> Path:
    stem = project.home / "golden" / _file_word(result.name)
    suffix = f".variant_{_file_word(variant)}.golden.json" if variant else ".golden.json"
    path = inside(file_for(result.name, stem, suffix), project.folder)
    if variant and not path.exists():
        others = stem.parent.glob(f"{clipped(stem.name)}*.variant_*.golden.json")
        if sum(owner(each) == result.name for each in others) >= _MOST_VARIANTS:
            raise InputError(
                f"'{result.name}' has {_MOST_VARIANTS} variants already, which is the limit",
                f"Delete one from {stem.parent}, or use its name again.",
            )
    write_json(path, _as_golden(result, notes and mask(notes)))
    return path


def compare(
    result: AgentResult, baselines: list[Golden], rules: Diff, fail_on: Collection[str]
) -> None:
    """Set the result's status against the closest baseline.

    A test that fails is a regression, and a regression or a status in `fail_on` fails the test.
    """
    if result.error:
        return
    result.status, result.change = min(
        (_compare(result, golden, rules) for golden in baselines),
        key=lambda pair: (
            get_args(Status).index(pair[0]),
            len(pair[1].tool_diff),
            -pair[1].output_similarity,
        ),
        default=(None, None),
    )
    if not result.passed:
        result.status = "regression"
    elif result.status and result.status in ("regression", *fail_on):
        result.passed = False
        result.checks.append(Check("baseline", "failed", _FAULTS[result.status]))


def _compare(result: AgentResult, old: Golden, rules: Diff) -> tuple[Status, Change]:
    new = _as_golden(result, None)
    by_turn = len(old.per_turn_tool_sequences or ()) > 1
    tool_diff = _diff(_tool_lines(old, old), _tool_lines(new, old))
    if by_turn and not tool_diff:
        tool_diff = _diff(_turn_lines(old), _turn_lines(new))
    before = old.per_turn_outputs or [old.trace.final_output]
    after = [turn.output for turn in result.turns] if old.per_turn_outputs else [result.output]
    pairs = list(itertools.zip_longest(before, after, fillvalue=""))
    similarity = min(_similarity(_plain(one, rules), _plain(two, rules)) for one, two in pairs)
    output_changed = similarity < rules.output_similarity_threshold
    delta = None
    if old.metadata.judge == result.judge and None not in (result.score, old.metadata.score):
        delta = round((result.score or 0) - (old.metadata.score or 0), 2)
    status: Status = "passed"
    if tool_diff or output_changed:
        status = "tools_changed" if tool_diff else "output_changed"
    if (tool_diff or similarity < 1) and -(delta or 0) > rules.score_regression_threshold:
        status = "regression"
    lines = ("\n".join(texts).splitlines() for texts in (before, after))
    return status, Change(
        baseline_tools=old.tool_sequence,
        baseline_output=old.trace.final_output,
        baseline_model=old.metadata.model_id,
        baseline_cost=old.trace.metrics.total_cost,
        baseline_latency_ms=old.trace.metrics.total_latency,
        score_delta=delta,
        output_similarity=round(similarity, 4),
        tool_diff=tool_diff,
        output_diff=_diff(*lines) if similarity < 1 else [],
    )


def _tool_lines(golden: Golden, baseline: Golden) -> list[str]:
    if not baseline.trace.steps:  # It holds no arguments to compare with.
        return golden.tool_sequence
    return [
        f"{step.tool_name} {json.dumps(step.parameters or {}, sort_keys=True, ensure_ascii=False)}"
        for step in golden.trace.steps
    ]


def _turn_lines(golden: Golden) -> list[str]:
    turns = golden.per_turn_tool_sequences or [golden.tool_sequence]
    return [f"turn {number}: {', '.join(tools)}" for number, tools in enumerate(turns, 1)]


def _diff(before: list[str], after: list[str]) -> list[str]:
    """Lines that start with `-`, `+` or a space. Empty only when nothing differs."""
    if before == after:
        return []
    pairs = enumerate(itertools.zip_longest(before, after))
    start = max(next(index for index, (one, two) in pairs if one != two) - 2, 0)
    shown = slice(start, start + _MOST_LINES)
    lines = list(difflib.unified_diff(before[shown], after[shown], lineterm="", n=2))[3:]
    cut = [" …"] if len(lines) > _SHOWN_LINES else []
    return [
        " …" if line[0] == "@" else line[0] + " " + shorten(line[1:], 2000)
        for line in lines[:_SHOWN_LINES]
    ] + cut


def _plain(text: str, rules: Diff) -> str:
    text = " ".join(text.split()) if rules.ignore_whitespace else text
    return text.casefold() if rules.ignore_case_in_output else text


def _similarity(one: str, two: str) -> float:
    if one == two:
        return 1
    if max(len(one), len(two)) <= _MOST_CHARACTERS:
        return difflib.SequenceMatcher(None, one, two).ratio()
    first, second = (Counter(itertools.pairwise(["", *text.split(), ""])) for text in (one, two))
    return min(2 * (first & second).total() / (first.total() + second.total()), 0.9999)


def _file_word(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)


def _read(path: Path) -> Golden:
    data = read_object(path)
    if isinstance(metadata := data.get("metadata"), dict):
        refuse_newer(metadata.get("version"), VERSION, path)
    golden = convert(mask_all(data), Golden, path)
    golden.tool_sequence = golden.tool_sequence or [step.tool_name for step in golden.trace.steps]
    return golden


def _as_golden(result: AgentResult, notes: str | None) -> Golden:
    turns, stamp = result.turns, now()
    calls = [(number, call) for number, turn in enumerate(turns, 1) for call in turn.calls]
    steps = [
        _Step(
            step_id=f"step-{index}",
            step_name=call.tool,
            tool_name=call.tool,
            parameters=call.arguments,
            output=call.result,
            success=not call.error,
            error=call.error,
            metrics={},
            turn_index=number,
        )
        for index, (number, call) in enumerate(calls, 1)
    ]
    golden = Golden(
        metadata=_Metadata(
            test_name=result.name,
            blessed_at=stamp,
            score=result.score,
            notes=notes,
            model_id=turns[-1].model,
            judge=result.judge,
        ),
        trace=_Trace(
            session_id="",
            start_time=stamp,
            end_time=stamp,
            final_output=result.output,
            metrics=_Metrics(total_cost(turns), sum(turn.latency_ms for turn in turns)),
            steps=steps,
        ),
        tool_sequence=result.tools,
        output_hash=hashlib.md5(result.output.encode(), usedforsecurity=False).hexdigest()[:8],
    )
    if len(turns) == 1:
        return golden
    return msgspec.structs.replace(
        golden,
        per_turn_tool_sequences=[[call.tool for call in turn.calls] for turn in turns],
        per_turn_outputs=[turn.output for turn in turns],
    )

"""A run against labels: the sheet that a person fills in, and the agreement with it."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import quantiles
from typing import Any, NamedTuple

from msgspec import Struct

from secjudge.core.errors import InputError, nearest
from secjudge.core.files import convert, open_text
from secjudge.core.output import visible
from secjudge.core.records import Record, read_records
from secjudge.core.tables import read_table, write_table
from secjudge.cve.calibration.decisions import Known
from secjudge.cve.labels import clean_id
from secjudge.cve.model import JobResult, ToolCall

_VERDICT = "justification"
_STAGE_OF_METRIC = {
    "AGENT_LOOP_ANSWER_QUALITY": "investigation",
    "SUMMARY_QUALITY": "summary",
    "JUSTIFICATION_QUALITY": _VERDICT,
}
_COLUMNS = ("job_id", "cve_id", "stage", "question", "label", "asked", "text", "evidence")
_IS_DEFECTIVE = {
    **dict.fromkeys(("sound", "good", "pass", "ok"), False),
    **dict.fromkeys(("defective", "bad", "fail"), True),
    **dict.fromkeys(("disputed", "unsure", ""), None),
}
_CELL_CHARS = 30_000  # A spreadsheet cell holds 32,767.
_RESAMPLES, _SEED = 2000, 0
_FEWEST_JOBS = 10


class Figure(NamedTuple):
    value: float | None
    """None where it is undefined, such as recall with no defective item."""
    interval: tuple[float, float] | None


class Agreement(Struct):
    """Defective is the positive class: recall is the share of defects that the judge failed."""

    counts: dict[str, int]
    figures: dict[str, Figure]
    left_out: int
    """Disputed or blank."""
    unmatched: int
    """Labelled, but with no score in the run."""


class Labelled(NamedTuple):
    verdicts: list[Known]
    agreement: Agreement | None
    """None when no labelled item has a score, as under the keyless judge on transcripts."""


class _Item(NamedTuple):
    result: JobResult
    stage: str
    question: int | None
    passed: bool | None
    """None for a verdict that has a decision and no score."""


def write_sheet(results: Iterable[JobResult], path: Path) -> int:
    """The sheet has no scores, so that they cannot sway the labels. Returns its row count."""
    rows = [_row(item) for result in results for item in _items(result)]
    write_table(path, _COLUMNS, rows)
    return len(rows)


def read_labels(results: Sequence[JobResult], path: Path) -> Labelled:
    items: dict[tuple[str, str, int | None], dict[str, _Item]] = defaultdict(dict)
    for result in results:
        for each in _items(result):
            items[result.job_id, each.stage, each.question][result.cve_id] = each
    labels: dict[tuple[object, ...], tuple[_Item | None, bool]] = {}
    left_out = 0
    for where, row in _label_rows(path):
        if (defective := _is_defective(row, where)) is None:
            left_out += 1
            continue
        key = _key(row, where)
        by_cve, cve = items.get(key, {}), clean_id(str(row.get("cve_id") or ""))
        if not cve and len(by_cve) > 1:
            raise InputError(f"{where} fits several CVEs of one job", "Add a cve_id column.")
        cve = cve or next(iter(by_cve), "")
        if labels.setdefault((*key, cve), (by_cve.get(cve), defective))[1] != defective:
            raise InputError(f"{where} contradicts an earlier label of that item", "Remove one.")
    matched = [(item, defective) for item, defective in labels.values() if item]
    if not matched:
        raise InputError(
            f"No label in {path} fits a graded item of this run",
            "Fill the label column with sound or defective, and name the run that it is about.",
        )
    verdicts = [Known(item.result, not bad) for item, bad in matched if item.stage == _VERDICT]
    return Labelled(verdicts, _agreement(matched, len(labels), left_out))


def _agreement(matched: list[tuple[_Item, bool]], labelled: int, left_out: int) -> Agreement | None:
    by_job: dict[str, Counter[tuple[bool, bool]]] = defaultdict(Counter)
    for item, defective in matched:
        if item.passed is not None:
            by_job[item.result.job_id][defective, not item.passed] += 1
    if not by_job:
        return None
    jobs = [by_job[job] for job in sorted(by_job)]
    cells = sum(jobs, Counter())
    names = ("sound_passed", "sound_failed", "defective_passed", "defective_failed")
    counts = {name: cells[name.startswith("defective"), name.endswith("failed")] for name in names}
    return Agreement(counts, _with_intervals(jobs), left_out, labelled - cells.total())


def figures(cells: Counter[tuple[bool, bool]]) -> dict[str, float | None]:
    """From counts keyed by (labelled defective, failed by the judge)."""
    caught, missed, alarms, cleared = (cells[a, b] for a in (True, False) for b in (True, False))
    recall, specificity = _ratio(caught, caught + missed), _ratio(cleared, cleared + alarms)
    by_chance = (caught + alarms) * (alarms + cleared) + (caught + missed) * (missed + cleared)
    return {
        "balanced accuracy": None
        if recall is None or specificity is None
        else (recall + specificity) / 2,
        "precision": _ratio(caught, caught + alarms),
        "recall": recall,
        "kappa": _ratio(2 * (caught * cleared - missed * alarms), by_chance),
    }


def _with_intervals(jobs: list[Counter[tuple[bool, bool]]]) -> dict[str, Figure]:
    """Whole jobs are resampled, since the items of one job are right or wrong together."""
    draw = random.Random(_SEED)
    resamples = range(_RESAMPLES if len(jobs) >= _FEWEST_JOBS else 0)
    drawn = [figures(sum(draw.choices(jobs, k=len(jobs)), Counter())) for _ in resamples]
    found = {}
    for name, value in figures(sum(jobs, Counter())).items():
        defined = [figure for each in drawn if (figure := each[name]) is not None]
        cuts = quantiles(defined, n=40, method="inclusive") if len(defined) > 1 else None
        # Resampling cannot draw an error that was never seen, so no spread shows no certainty.
        found[name] = Figure(value, (cuts[0], cuts[-1]) if cuts and cuts[0] < cuts[-1] else None)
    return found


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _items(result: JobResult) -> Iterator[_Item]:
    scored = [
        _Item(result, stage, each.question, each.passed)
        for each in result.metrics
        if (stage := _STAGE_OF_METRIC.get(each.metric_name))
    ]
    yield from scored
    if result.verdict.label and all(each.stage != _VERDICT for each in scored):
        yield _Item(result, _VERDICT, None, None)


def _row(item: _Item) -> list[object]:
    result, stage, number, _ = item
    analysis = result.analysis
    if number:
        question = analysis.questions[number - 1]
        texts = question.question, question.answer, _calls(question.tool_calls)
    elif stage == "summary":
        answers = "\n\n".join(f"{each.question}\n{each.answer}" for each in analysis.questions)
        texts = "Is the summary faithful to the answers?", analysis.summary or "", answers
    else:
        verdict = f"{analysis.verdict.label}: {analysis.verdict.reason}"
        texts = "Do the tool results back the label?", verdict, _calls(analysis.all_calls)
    cells = (visible(text)[:_CELL_CHARS] for text in texts)
    return [result.job_id, result.cve_id, stage, number or "", "", *cells]


def _calls(calls: Sequence[ToolCall]) -> str:
    room = _CELL_CHARS // max(1, len(calls))
    return "\n\n".join(f"{call.tool}: {call.input}\n{call.output}"[: room - 2] for call in calls)


def _label_rows(path: Path) -> Iterator[Record]:
    with open_text(path) as text:
        is_json = text.read(4096).lstrip().startswith(("{", "["))
    if not is_json:
        yield from read_table(path, ("job_id", "stage", "question", "label"))
        return
    for where, value in read_records(path):
        record = convert(value, dict[str, Any], where)
        items = convert(record.get("items", [record]), list[dict[str, Any]], where)
        for number, item in enumerate(items, 1):
            yield Record(f"{where}, item {number}" if "items" in record else where, item)


def _is_defective(row: dict[str, Any], where: str) -> bool | None:
    label = str(row.get("label") or "").strip().lower()
    if label not in _IS_DEFECTIVE:
        raise InputError(
            f"{where} has the label '{label}'", nearest(label, ("sound", "defective", "disputed"))
        )
    return _IS_DEFECTIVE[label]


def _key(row: dict[str, Any], where: str) -> tuple[str, str, int | None]:
    stage, question = (str(row.get(name) or "").strip().lower() for name in ("stage", "question"))
    if stage not in _STAGE_OF_METRIC.values():
        raise InputError(
            f"{where} has the stage '{stage}'", nearest(stage, _STAGE_OF_METRIC.values())
        )
    number = re.fullmatch(r"q?(\d{1,6})(?:[.,]0+)?", question)
    if stage == "investigation" and not number:
        raise InputError(f"{where} has no question number", "Number questions from 1.")
    job_id = str(row.get("job_id") or "").strip().removeprefix("'")
    return job_id, stage, int(number[1]) if number and stage == "investigation" else None

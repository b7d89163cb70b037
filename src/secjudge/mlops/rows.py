"""Scores as the server's flat rows: making them, checking them, and finding the missing ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from secjudge.core.output import shorten
from secjudge.core.redaction import mask
from secjudge.cve.results import JobResult

# The server's own lists. One name outside them would sink the whole POST.
_METRICS_OF_NODE = {
    "CALCULATE_CVE_SCORE": ("INTEL_SCORE_FIDELITY",),
    "CHECKLIST_GENERATION": ("CHECKLIST_PROMPT_ALIGNMENT", "CHECKLIST_QUALITY"),
    "AGENT_LOOP": (
        "AGENT_LOOP_ANSWER_QUALITY",
        "AGENT_LOOP_REASONING_QUALITY",
        "AGENT_LOOP_TOOL_SELECTION_QUALITY",
        "AGENT_LOOP_TOOL_CALL_INTEGRITY",
    ),
    "SUMMARIZE": ("SUMMARY_QUALITY",),
    "JUSTIFICATION": ("JUSTIFICATION_QUALITY",),
}
_CVE = re.compile(r"CVE-\d{4}-\d{4,7}", re.ASCII)
_ZONELESS = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?", re.ASCII)
# The dashboards load every row whole. Stored rows are known by their cut text: never change this.
_TEXT_CHARS = 2000


class Row(Struct, kw_only=True, omit_defaults=True):
    job_id: str
    trace_id: str | None = None
    execution_start_timestamp: str | None = None
    cve: str
    component: str
    component_version: str
    llm_node: str
    metric_name: str
    metric_score: str
    metric_reasoning: str
    model_input: str | None = None
    model_output: str | None = None


class StoredRow(Struct):
    """A row that any grader sent, so any field may be null."""

    cve: str | None = None
    llm_node: str | None = None
    metric_name: str | None = None
    metric_score: str | float | None = None
    model_input: str | None = None
    model_output: str | None = None


_AnyRow = Row | StoredRow


def refusal(result: JobResult) -> str | None:
    """Why these scores cannot be posted, with the fix; None when they can."""
    if not _CVE.fullmatch(result.cve_id):
        return (
            f"The server takes only CVE ids, and {shorten(result.cve_id, 40)} is not one. "
            "Run the pipeline on the advisory's CVE id."
        )
    for name in ("job_id", "component", "component_version"):
        if not getattr(result, name).strip():
            return f"The job's {name} is blank, which the server refuses. Set it in the job record."
    for metric in result.metrics:
        known = metric.metric_name in _METRICS_OF_NODE.get(metric.llm_node, ())
        if not (known and 0 <= metric.metric_score <= 1):
            shown = shorten(f"{metric.llm_node} {metric.metric_name} {metric.metric_score}", 100)
            return f"{shown} is not a metric of the server's with a score from 0 to 1. Grade again."
    return None


def rows_of(result: JobResult) -> list[Row]:
    """One row per real score, exactly as posted. None at all where there is a `refusal`."""
    if refusal(result):
        return []
    started = _server_time(result.execution_start_timestamp)
    return [
        Row(
            job_id=result.job_id,
            trace_id=result.trace_id or None,
            execution_start_timestamp=started,
            cve=result.cve_id,
            component=result.component,
            component_version=result.component_version,
            llm_node=metric.llm_node,
            metric_name=metric.metric_name,
            metric_score=str(round(float(metric.metric_score), 4)),
            # The server has no field for the judge, and a reader must be able to tell them apart.
            metric_reasoning=f"{_cut(metric.metric_reasoning)} [secjudge: {result.judge}]",
            model_input=_cut(metric.model_input) or None,
            model_output=_cut(metric.model_output) or None,
        )
        for metric in result.metrics
    ]


def missing_rows(rows: Sequence[Row], stored: Sequence[_AnyRow]) -> list[Row]:
    """The rows of one job that are not stored yet. A stored row stands for one row only.

    A row is known by its CVE, stage, metric and question, and never by its score. Two questions
    can be equal, so answers pair them first. Old servers drop both texts; there, scores do.
    """
    missing, spare = _unpaired(rows, stored, lambda row: (_question(row), _cut(row.model_output)))
    missing, spare = _unpaired(missing, spare, _question)
    spare = [row for row in spare if not row.model_input]
    missing, spare = _unpaired(missing, spare, lambda row: row.metric_score)
    return _unpaired(missing, spare, lambda row: None)[0]


def _unpaired(
    rows: Sequence[Row], stored: Sequence[_AnyRow], detail: Callable[[_AnyRow], object]
) -> tuple[list[Row], list[_AnyRow]]:
    """What is left of each side after pairing those with the same metric and `detail`."""

    def key(row: _AnyRow) -> object:
        return row.cve, row.llm_node, row.metric_name, detail(row)

    spare = defaultdict(list)
    for other in stored:
        spare[key(other)].append(other)
    missing = []
    for row in rows:
        if twins := spare[key(row)]:
            twins.pop()
        else:
            missing.append(row)
    return missing, [other for twins in spare.values() for other in twins]


def _question(row: _AnyRow) -> str:
    return " ".join(_cut(row.model_input).split()) if row.llm_node == "AGENT_LOOP" else ""


def _cut(text: str | None) -> str:
    text = mask(text or "")
    return text if len(text) <= _TEXT_CHARS else text[: _TEXT_CHARS - 1] + "…"


def _server_time(text: str | None) -> str | None:
    """The server refuses a zone or a future time. Better to lose this field than the scores."""
    time = parse_time(text)
    if time is None or time > datetime.now(UTC):
        return None
    return text if _ZONELESS.fullmatch(text or "") else time.replace(tzinfo=None).isoformat()


def parse_time(text: str | None) -> datetime | None:
    """In UTC, which is also what a time with no zone is taken to be."""
    try:
        time = datetime.fromisoformat(text or "")
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None

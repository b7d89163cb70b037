"""A job record and its spans, read into one `Analysis` per CVE."""

import base64
from typing import Any

import msgspec
from msgspec import Struct

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.messages import as_text
from secjudge.core.redaction import mask_all
from secjudge.cve.inputs.exploitiq import direct
from secjudge.cve.inputs.exploitiq.intel import read_advisory, read_intel_score
from secjudge.cve.inputs.exploitiq.investigation import attach_calls
from secjudge.cve.inputs.exploitiq.records import read as read_record
from secjudge.cve.inputs.exploitiq.stages import attach_stage_spans
from secjudge.cve.inputs.exploitiq.target import target_of
from secjudge.cve.inputs.exploitiq.trace import trace_of
from secjudge.cve.inputs.record import Entry, JobRecord, Justification, Output, Step
from secjudge.cve.inputs.spans import Span
from secjudge.cve.inputs.values import dig, json_object, texts
from secjudge.cve.labels import UNKNOWN, clean_id, clean_label, clean_status, status_of
from secjudge.cve.model import Advisory, Analysis, Question, ToolCall, Verdict

__all__ = ["Job", "JobRecord", "read_job", "read_record", "record_in_trace"]

# Matching questions to spans takes time in the square of their number.
_QUESTIONS = limits.Limit("CVEs and questions in a traced job", 5000, "5,000")
_BYPASS_ITEMS = ("Agent bypassed:", "Check SBOM and dependencies for vulnerability.")
_BYPASS_LABELS = ("insufficient_intel", "no_sbom_packages", "poor_quality_intel", "false_positive")


class Job(Struct):
    """One unit of work: all that is needed to read a job, and nothing secret."""

    position: int
    """Its place in the results. A job that comes twice replaces its first self."""
    record: JobRecord
    spans: list[Span] = []
    read_error: str | None = None


def read_job(job: Job) -> list[Analysis]:
    """Raises `InputError` when neither the record nor the trace holds an analysis."""
    try:
        return msgspec.convert(mask_all(msgspec.to_builtins(_analyses(job))), list[Analysis])
    except RecursionError:
        raise limits.NESTING.exceeded(f"A text in job {job.record.job_id}") from None


def record_in_trace(job_id: str, spans: list[Span]) -> JobRecord:
    """The record of a job that is known only by its trace."""
    result = trace_of(spans, []).result
    if not result["output"]:
        raise InputError(
            f"The trace of job {job_id} does not hold the job's result",
            "Give the job's record or output as --jobs-file.",
        )
    record = direct.read(result, f"The trace of job {job_id}")
    return msgspec.structs.replace(record, job_id=job_id, intel=[], image=None)


def _analyses(job: Job) -> list[Analysis]:
    record = job.record
    if any(each.trace_id for each in record.analyses) or (record.analyses and not job.spans):
        return record.analyses
    output = record.job_output or Output()
    trace = trace_of(job.spans, [each.summary or "" for each in output.analysis or []])
    if not (output.analysis or record.analyses):
        if not trace.result["output"]:
            raise InputError(
                f"Job {record.job_id} holds no analysis", "Check that the job finished."
            )
        output = direct.read(trace.result, f"The trace of job {record.job_id}").job_output or output
    analyses = msgspec.convert(msgspec.to_builtins(record.analyses), list[Analysis])
    analyses += [_from_entry(entry, record) for entry in output.analysis or []]
    if job.spans:
        _QUESTIONS.check(sum(len(each.questions) + 1 for each in analyses), f"Job {record.job_id}")
    intel: dict[str, list[Any]] = {}
    for each in (_decoded(record.concrete_intel_sources_b64), *record.intel, *trace.intel):
        for cve_id in texts(each, "vuln_id"):
            intel.setdefault(clean_id(cve_id), []).append(each)
    for analysis in analyses:
        if not analysis.advisory.description:
            analysis.advisory = _advisory(
                analysis.cve_id, intel.get(analysis.cve_id, []), output.vex
            )
        _add_target(analysis, trace.image or record.image)
        analysis.trace_id = (trace.spans[0].trace_id or None) if trace.spans else None
        analysis.trace_generation, analysis.read_error = trace.generation, job.read_error
        if reason := _no_checklist_reason(analysis):
            analysis.no_checklist_reason, analysis.questions = reason, []
    if trace.spans:
        attach_stage_spans(analyses, trace)
        attach_calls(analyses, trace)
    return analyses


def _from_entry(entry: Entry, record: JobRecord) -> Analysis:
    cve_id = clean_id(entry.vuln_id or record.cve or "")
    if not cve_id:
        raise InputError(f"Job {record.job_id} names no CVE", "Give its analysis a vuln_id.")
    items = entry.checklist or []
    # Empty lists throughout may only mean that the pipeline was set to keep no steps.
    keeps_steps = any(item.intermediate_steps for item in items)
    return Analysis(
        job_id=record.job_id,
        cve_id=cve_id,
        questions=[
            Question(
                question=item.input,
                answer=item.response or "",
                tool_calls=[_from_step(step) for step in item.intermediate_steps or []],
                calls_recorded=keeps_steps and item.intermediate_steps is not None,
            )
            for item in items
        ],
        summary=entry.summary,
        details=entry.details or "",
        verdict=_verdict(entry.justification or Justification()),
        intel_score=read_intel_score(entry.intel_score, None),
        language=(record.app_language or "").strip().lower(),
        component=record.component or "",
        component_version=record.component_version or "",
        execution_start_timestamp=record.execution_start_timestamp,
    )


def _verdict(given: Justification) -> Verdict:
    label = clean_label(given.label or "") or None
    if given.status in (None, ""):
        status = status_of(label) if label else None
    else:
        status = clean_status(given.status) or UNKNOWN
    return Verdict(label=label, status=status, reason=given.reason or "")


def _from_step(step: Step) -> ToolCall:
    return ToolCall(
        tool=step.tool_name,
        input="" if step.tool_input is None else as_text(step.tool_input),
        output=None if step.tool_output is None else as_text(step.tool_output),
        thought=(step.action_log or "")
        .partition("\nAction:")[0]
        .strip()
        .removeprefix("Thought:")
        .strip(),
    )


def _decoded(intel_b64: str | None) -> dict[str, Any]:
    try:
        return json_object(base64.b64decode(intel_b64 or "").decode())
    except ValueError:
        return {}  # The trace and the VEX document have the description too.


def _advisory(cve_id: str, intel: list[Any], vex: Any) -> Advisory:
    if advisory := next((each for each in map(read_advisory, intel) if each.description), None):
        return advisory
    ours = [
        each for each in dig(vex, "vulnerabilities") if cve_id in map(clean_id, texts(each, "cve"))
    ]
    notes = [note for note in dig(ours, "notes") if texts(note, "category") == ["description"]]
    return Advisory(description="\n".join(texts(notes, "text")))


def _add_target(analysis: Analysis, image: Any) -> None:
    if image is None:
        return
    target = target_of(image)
    analysis.repository, analysis.ref = target.repository, target.ref
    analysis.image, analysis.package = target.image, target.package
    if not analysis.component:
        analysis.component, analysis.component_version = target.component, target.version
    if analysis.language in ("", "all"):
        analysis.language = target.language


def _no_checklist_reason(analysis: Analysis) -> str | None:
    items = analysis.checklist
    is_rpm = analysis.package or analysis.trace_generation == "rpm_checker"
    bypassed = len(items) == 1 and items[0].startswith(_BYPASS_ITEMS)
    if bypassed or (not items and not is_rpm and analysis.verdict.label in _BYPASS_LABELS):
        return f"The pipeline skipped the agent ({analysis.verdict.label})."
    return (
        "The RPM checker writes no checklist."
        if not items and (is_rpm or analysis.details)
        else None
    )

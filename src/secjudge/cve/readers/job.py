"""A job record and its spans, read into one `Analysis` per CVE."""

import base64
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from secjudge.core.errors import InputError
from secjudge.core.files import convert
from secjudge.core.redaction import mask_all
from secjudge.cve.analysis import Analysis, Question, ToolCall, Verdict
from secjudge.cve.labels import UNKNOWN, clean_id, clean_label, clean_status, status_of
from secjudge.cve.readers.intel import dig, read_advisory, read_intel_score, texts
from secjudge.cve.readers.investigation import attach_calls
from secjudge.cve.readers.spans import INTEL_STAGE, Span, json_object
from secjudge.cve.readers.trace import Trace

_BYPASS_ITEMS = ("Agent bypassed:", "Check SBOM and dependencies for vulnerability.")
_BYPASS_LABELS = ("insufficient_intel", "no_sbom_packages", "poor_quality_intel", "false_positive")


class _Step(Struct):
    tool_name: str
    action_log: str | None = None
    tool_input: Any = ""
    tool_output: Any = None


class _Item(Struct):
    input: str
    response: str | None = None
    intermediate_steps: list[_Step] | None = None


class _Justification(Struct):
    label: str | None = None
    reason: str | None = None
    status: str | bool | None = None


class _Entry(Struct):
    vuln_id: str | None = None
    checklist: list[_Item] | None = None
    summary: str | None = None
    justification: _Justification | None = None
    intel_score: float | None = None
    details: str | None = None


class _Output(Struct):
    analysis: list[_Entry] | None = None
    vex: Any = None


class JobRecord(Struct):
    """What is kept of a job record. `env_vars` and `agent_config_b64` hold secrets and are not."""

    job_id: str
    cve: str | None = None
    app_language: str | None = None
    component: str | None = None
    component_version: str | None = None
    execution_start_timestamp: str | None = None
    batch_id: str | None = None
    concrete_intel_sources_b64: str | None = None
    job_output: _Output | None = None
    analyses: list[Analysis] = []


class Job(Struct):
    """One unit of work: all that is needed to read a job, and nothing secret."""

    position: int
    """Its place in the results. A job that comes twice replaces its first self."""
    record: JobRecord
    spans: list[Span] = []
    read_error: str | None = None


def read_record(value: Any, where: str) -> JobRecord:
    """Check one job record, with or without the API's `jobOutput` wrapper."""
    if isinstance(value, dict) and isinstance(wrapper := value.get("jobOutput"), dict):
        value = {**value, "job_output": wrapper.get("job_output")}
    record = convert(value, JobRecord, where)
    if not record.job_id.strip():
        raise InputError(f"{where} has an empty job_id", "Correct that field.")
    return record


def read_job(job: Job) -> list[Analysis]:
    """Raises `InputError` when neither the record nor the trace holds an analysis."""
    record, trace = job.record, Trace(job.spans)
    if record.analyses:
        return msgspec.convert(mask_all(msgspec.to_builtins(record.analyses)), list[Analysis])
    root = trace.root
    result = json_object(root.output) if root else {}
    output = record.job_output
    if not (output and output.analysis) and isinstance(result.get("output"), dict):
        output = convert(result["output"], _Output, f"The trace of job {record.job_id}")
    if not (output and output.analysis):
        raise InputError(f"Job {record.job_id} holds no analysis", "Check that the job finished.")
    states = [json_object(span.output) for span in trace.named(INTEL_STAGE)] + [result]
    intel = [_decoded(record.concrete_intel_sources_b64), *dig({"all": states}, "all.info.intel")]
    # The root's input has the ref as it was asked for; later stages may have resolved it.
    images = dig(json_object(root.input) if root else {}, "image") + dig(
        {"all": states}, "all.input.image"
    )
    analyses = []
    for entry in output.analysis:
        analysis = _from_entry(entry, record)
        _add_advisory(analysis, intel, output.vex)
        _add_target(analysis, images[0] if images else {})
        analysis.trace_id = trace.spans[0].trace_id if trace.spans else None
        analysis.trace_generation, analysis.read_error = trace.generation, job.read_error
        analysis.no_checklist_reason = _no_checklist_reason(entry, analysis)
        if analysis.no_checklist_reason:
            analysis.questions = []
        analyses.append(analysis)
    for analysis in analyses:
        _add_stage_spans(analysis, trace, [each.cve_id for each in analyses])
    attach_calls(analyses, trace)
    return msgspec.convert(mask_all(msgspec.to_builtins(analyses)), list[Analysis])


def _from_entry(entry: _Entry, record: JobRecord) -> Analysis:
    cve_id = clean_id(entry.vuln_id or record.cve or "")
    if not cve_id:
        raise InputError(f"Job {record.job_id} names no CVE", "Give its analysis a vuln_id.")
    given = entry.justification or _Justification()
    label = clean_label(given.label) if given.label else None
    status = clean_status(given.status) or (UNKNOWN if given.status else label and status_of(label))
    return Analysis(
        job_id=record.job_id,
        cve_id=cve_id,
        questions=[
            Question(
                question=item.input,
                answer=item.response or "",
                tool_calls=[_from_step(step) for step in item.intermediate_steps or []],
                calls_recorded=bool(item.intermediate_steps),
            )
            for item in entry.checklist or []
        ],
        summary=entry.summary or "",
        details=entry.details or "",
        verdict=Verdict(label=label, status=status, reason=given.reason or ""),
        intel_score=read_intel_score(entry.intel_score, None),
        language=(record.app_language or "").strip().lower(),
        component=record.component or "",
        component_version=record.component_version or "",
        execution_start_timestamp=record.execution_start_timestamp,
    )


def _from_step(step: _Step) -> ToolCall:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else msgspec.json.encode(value).decode()

    output = None if step.tool_output is None else text(step.tool_output)
    return ToolCall(
        tool=step.tool_name,
        input=text(step.tool_input),
        output=output,
        thought=step.action_log or "",
    )


def _decoded(intel_b64: str | None) -> dict[str, Any]:
    try:
        return json_object(base64.b64decode(intel_b64 or "").decode())
    except ValueError:
        return {}  # The trace and the VEX document have the description too.


def _add_advisory(analysis: Analysis, intel: list[Any], vex: Any) -> None:
    own = (each for each in intel if analysis.cve_id in map(clean_id, texts(each, "vuln_id")))
    advisory = next((each for each in map(read_advisory, own) if each.description), None)
    analysis.advisory = advisory or analysis.advisory
    for vulnerability in dig(vex, "vulnerabilities"):
        if not analysis.advisory.description and analysis.cve_id in texts(vulnerability, "cve"):
            notes = [
                n for n in dig(vulnerability, "notes") if texts(n, "category") == ["description"]
            ]
            analysis.advisory.description = "\n".join(texts({"notes": notes}, "notes.text"))


def _add_target(analysis: Analysis, image: Any) -> None:
    def first(value: Any, path: str) -> str:
        return next(iter(texts(value, path)), "")

    sources = sorted(dig(image, "source_info"), key=lambda source: first(source, "type") != "code")
    if sources:
        analysis.repository = first(sources[0], "git_repo") or None
        analysis.ref = first(sources[0], "ref") or None
    if name := first(image, "name"):
        analysis.image = f"{name}:{first(image, 'tag')}"
    if name := first(image, "target_package.name"):
        version, release, arch = (
            first(image, f"target_package.{key}") for key in ("version", "release", "arch")
        )
        analysis.package = f"{name}-{version}-{release}.{arch}".removesuffix(".")
    if analysis.language in ("", "all"):
        analysis.language = first(image, "ecosystem").lower()


def _no_checklist_reason(entry: _Entry, analysis: Analysis) -> str | None:
    items = analysis.checklist
    if not items and (
        analysis.package or analysis.trace_generation == "rpm_checker" or entry.details
    ):
        return "The RPM checker writes no checklist."
    bypassed = len(items) == 1 and items[0].startswith(_BYPASS_ITEMS)
    if bypassed or (not items and analysis.verdict.label in _BYPASS_LABELS):
        return f"The pipeline skipped the agent ({analysis.verdict.label})."
    return None


def _add_stage_spans(analysis: Analysis, trace: Trace, cve_ids: list[str]) -> None:
    """A job has one LLM span per stage and CVE, in no fixed order, so they are told by content."""

    def span_of(stage: str, is_ours: Callable[[Span], bool]) -> Span | None:
        spans = trace.completions(stage)
        return next((span for span in spans if len(cve_ids) == 1 or is_ours(span)), None)

    def wrote(text: str) -> Callable[[Span], bool]:
        return lambda span: text.strip() != "" and text.strip()[:200] in (span.output or "")

    def names_us_first(span: Span) -> bool:
        places = {cve: span.input.find(cve) for cve in cve_ids if cve in span.input}
        return min(places, key=places.__getitem__, default=None) == analysis.cve_id

    intel = span_of("cve_calculate_intel_score", names_us_first)
    analysis.intel_score = read_intel_score(analysis.intel_score.total, intel)
    if span := span_of("cve_summarize", wrote(analysis.summary)):
        analysis.summary_span_id = span.id
    if span := span_of("cve_justify", wrote(analysis.verdict.reason)):
        analysis.verdict.span_id = span.id
    if span := span_of("cve_checklist", names_us_first):
        analysis.checklist_span_id = span.id
        if trace.generation == "graph_routed" and len(analysis.questions) > 1:
            written = "".join(filter(str.isalnum, span.output or ""))
            *earlier, last = (
                "".join(filter(str.isalnum, text)) in written for text in analysis.checklist
            )
            analysis.questions[-1].appended = all(earlier) and not last

"""What each stage is judged on: whether the input has it, and what the LLM judge is shown."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from secjudge.cve.checks.intel import MAXIMA
from secjudge.cve.evidence.tools import catalogue
from secjudge.cve.labels import MEANINGS
from secjudge.cve.model import Analysis, Question, Stage, ToolCall
from secjudge.cve.scoring.rubric import StageRubric
from secjudge.judge.fence import Section
from secjudge.judge.ratings import RatingTask

SCALE = (
    "not met at all",
    "mostly not met",
    "partly met, with a lapse that could mislead a security engineer",
    "met, with a small lapse that changes nothing",
    "fully met",
)


class Item(NamedTuple):
    """One judge call's worth of an analysis: a question, or a whole other stage."""

    stage: Stage
    number: int | None = None
    question: Question | None = None
    caveat: str = ""
    """What limits any score of it."""
    decisive_calls: Sequence[ToolCall] = ()


def items_of(analysis: Analysis, stage: Stage) -> list[Item]:
    if stage == "investigation" and analysis.questions:
        return [Item(stage, number, each) for number, each in enumerate(analysis.questions, 1)]
    if stage == "justification" and not analysis.all_calls:
        return [Item(stage, caveat="There were no tool results to check the label against.")]
    return [Item(stage)]


def what_is_lacking(analysis: Analysis, item: Item) -> str | None:
    """Why the item cannot be graded from this input, if it cannot."""
    no_checklist = not analysis.questions and (
        analysis.no_checklist_reason or "The job has no checklist."
    )
    no_description = not analysis.advisory.description and "The job has no description of its CVE."
    reasons = {
        "checklist": no_checklist or no_description,
        "investigation": no_checklist
        or (
            item.question
            and not item.question.calls_recorded
            and "No spans or steps record this question's tool calls."
        ),
        "summary": analysis.summary is None and "The job has no summary.",
        "justification": not analysis.verdict.label and "The job has no label.",
        "intel_score": (
            analysis.intel_score.scores is None and "No span holds the parts of the intel score."
        )
        or no_description,
    }
    return reasons[item.stage] or None


def rating_task(analysis: Analysis, item: Item, rubric: StageRubric) -> RatingTask:
    guide, sections = _MATERIAL[item.stage](analysis, item)
    criteria = {
        name: criterion.asks
        for metric in rubric.metrics.values()
        for name, criterion in metric.criteria.items()
        if criterion.asks
    }
    return RatingTask(
        str(rubric.version), f"{rubric.instructions}\n{guide}", criteria, SCALE, sections
    )


_Material = tuple[str, list[Section]]
"""Fixed guidance for the system prompt, and the untrusted texts."""


def _checklist(analysis: Analysis, _: Item) -> _Material:
    items = "\n".join(f"{number}. {text}" for number, text in enumerate(analysis.checklist, 1))
    sections = [_cve(analysis), Section("Further intel", analysis.advisory.details)]
    return catalogue(), [*sections, Section("Checklist", items)]


def _investigation(analysis: Analysis, item: Item) -> _Material:
    question = item.question or Question(question="")
    sections = [_cve(analysis), Section("Question", question.question)]
    if question.about_reachability is False:
        sections[1] = Section(
            "Question (classed as not about reachability, so no call chain is expected)",
            question.question,
        )
    for number, call in enumerate(question.tool_calls, 1):
        sections += _call(f"Step {number}", call, with_thought=True)
    for call in question.unrun_calls:
        sections.append(Section("A call that was asked for and never ran", _request(call, True)))
    if question.final_thought:
        sections.append(Section("Last thought", question.final_thought))
    return catalogue(), [*sections, Section("Answer", question.answer)]


def _summary(analysis: Analysis, _: Item) -> _Material:
    return "", [
        Section("CVE", analysis.cve_id),
        *_answers(analysis),
        _summary_text(analysis),
    ]


def _justification(analysis: Analysis, item: Item) -> _Material:
    verdict = analysis.verdict
    labels = "\n".join(f"{label}: {meaning}" for label, meaning in MEANINGS.items())
    sections = [_cve(analysis), *_answers(analysis), _summary_text(analysis)]
    for number, call in enumerate(item.decisive_calls, 1):
        sections += _call(f"Decisive tool call {number}", call, with_thought=False)
    label = f"Label: {verdict.label}\nStatus: {verdict.status}\nReason: {verdict.reason}"
    guide = f"The labels, of which the first that applies is right:\n{labels}\n\n{catalogue()}"
    return guide, [*sections, Section("Verdict", label)]


def _intel_score(analysis: Analysis, _: Item) -> _Material:
    score = analysis.intel_score
    parts = [
        f"{name}: {points:g}. {score.justifications.get(name, '')}"
        for name, points in (score.scores or {}).items()
    ]
    total = [] if score.total is None else [f"Total: {score.total:g}"]
    guide = "Most points per part: " + ", ".join(f"{name} {most}" for name, most in MAXIMA.items())
    sections = [_cve(analysis), Section("Further intel", analysis.advisory.details)]
    return guide, [*sections, Section("Scoring", "\n".join(parts + total))]


_MATERIAL: dict[Stage, Callable[[Analysis, Item], _Material]] = {
    "checklist": _checklist,
    "investigation": _investigation,
    "summary": _summary,
    "justification": _justification,
    "intel_score": _intel_score,
}


def _cve(analysis: Analysis) -> Section:
    product = (
        f"Product: {analysis.component or 'unknown'} (language: {analysis.language or 'unknown'})"
    )
    return Section(
        "CVE and product", f"{analysis.cve_id}: {analysis.advisory.description}\n{product}"
    )


def _answers(analysis: Analysis) -> list[Section]:
    sections = [
        Section(f"Question {number} and its answer", f"{each.question}\nAnswer: {each.answer}")
        for number, each in enumerate(analysis.questions, 1)
    ]
    if analysis.details:
        sections.append(Section("The analyst's detailed report", analysis.details))
    return sections or [Section("Answers", analysis.no_checklist_reason or "None were recorded.")]


def _summary_text(analysis: Analysis) -> Section:
    return Section("Summary", analysis.summary or "")


def _call(title: str, call: ToolCall, with_thought: bool) -> list[Section]:
    request = Section(title, _request(call, with_thought))
    if call.output is None:
        return [request._replace(title=f"{title} (the tool failed and returned nothing)")]
    return [request, Section(f"{title}, tool output", call.output)]


def _request(call: ToolCall, with_thought: bool) -> str:
    thought = f"Thought: {call.thought}\n" if with_thought and call.thought else ""
    return f"{thought}Tool: {call.tool}\nInput: {call.input}"

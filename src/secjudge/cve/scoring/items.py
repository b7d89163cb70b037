"""The parts of an analysis that are scored, and why a part cannot be."""

from typing import NamedTuple

from secjudge.cve.model import Analysis, Question, Stage


class Skip(NamedTuple):
    reason: str
    unchecked: bool = False
    """The part is there and went unchecked, so the job cannot pass. Otherwise it has none."""


class Item(NamedTuple):
    """One judge call's worth of an analysis: a question, or a whole other stage."""

    stage: Stage
    number: int | None = None
    question: Question | None = None
    skip: Skip | None = None


def items_of(analysis: Analysis, stage: Stage) -> list[Item]:
    if stage != "investigation" or not analysis.questions:
        return [Item(stage, skip=_skip(analysis, stage))]
    lost = Skip("No spans or steps record this question's tool calls.", unchecked=True)
    return [
        Item(stage, number, each, None if each.calls_recorded else lost)
        for number, each in enumerate(analysis.questions, 1)
    ]


def is_traced(analysis: Analysis) -> bool:
    """Whether the input says which tools were called, even if it says that none was."""
    return bool(analysis.all_calls) or any(each.calls_recorded for each in analysis.questions)


def _skip(analysis: Analysis, stage: Stage) -> Skip | None:
    if analysis.form == "statement":
        return Skip("A VEX statement is a verdict alone, with no work to score.", unchecked=True)
    if analysis.form == "transcript" and stage != "justification":
        return Skip("A transcript is one question, and has no such stage.")
    if stage in ("justification", "intel_score") and not is_traced(analysis):
        return Skip("The job has no tool results.", unchecked=stage == "justification")
    if stage == "justification":
        reason = analysis.verdict.unclear or "The job has no label."
        return None if analysis.verdict.label else Skip(reason, unchecked=True)
    if stage == "summary":
        return Skip("The job has no summary.") if analysis.summary is None else None
    if stage == "intel_score" and analysis.intel_score.scores is None:
        return Skip("No span holds the parts of the intel score.")
    if stage != "intel_score" and not analysis.questions:
        return Skip(analysis.no_checklist_reason or "The job has no checklist.")
    return None if analysis.advisory.description else Skip("The job has no description of its CVE.")

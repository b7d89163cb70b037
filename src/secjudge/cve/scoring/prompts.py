"""What the LLM judge is shown of each stage.

All that a stage's calls share stands first, in the system prompt, where providers can cache it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from secjudge.cve.checks.intel import MAXIMA
from secjudge.cve.facts.model import Excerpt, Facts, Installed, Traced, Use
from secjudge.cve.facts.readers import PURPOSES, catalogue
from secjudge.cve.facts.readers.exploitiq.tools import CALL_CHAIN, KEYWORD_SEARCH, LOCATOR
from secjudge.cve.labels import MEANINGS
from secjudge.cve.model import Analysis, Evidence, Question, Stage, ToolCall
from secjudge.cve.scoring.items import Item
from secjudge.cve.scoring.outputs import Outputs, is_hearsay
from secjudge.cve.scoring.rubric import StageRubric
from secjudge.cve.scoring.witnessed import line_of
from secjudge.judge.fence import Section
from secjudge.judge.ratings import RatingTask, squeezed

SCALE = (
    "not met at all",
    "mostly not met",
    "partly met, with a lapse that could mislead a security engineer",
    "met, with a small lapse that changes nothing",
    "fully met",
)
# About 80,000 tokens, so that the longest transcript still fits a hosted model's context.
_MOST_STEP_CHARS = 300_000
# What a step costs beside its texts: two titles and four markers.
_FRAME_CHARS = 160
_USUAL_TOOLS = {KEYWORD_SEARCH, LOCATOR, CALL_CHAIN}


class Bearing(Struct, frozen=True):
    """What code knows of the evidence's bearing on the flaw."""

    witnessed: list[Evidence]
    telling: frozenset[tuple[str, str]]
    """The tool and input of each call that bears on it. These are the last to be left out."""
    abridged: dict[str, str]
    """Hits outside the product's code, as the verdict's call has them. A question's has all."""


class Prompt(NamedTuple):
    task: RatingTask
    note: str
    """Says so when steps were left out."""


def bearing_of(analysis: Analysis, facts: Facts, witnessed: list[Evidence]) -> Bearing:
    flaw, calls = facts.vulnerability, analysis.all_calls
    copies = (each for each in facts.of(Installed) if flaw.resembles(each.package))
    places = {each.call for each in (*facts.of(Use), *facts.of(Traced), *copies)}
    names = {each.name for each in (*flaw.symbols, *flaw.suspects)}
    in_questions = len(calls) - len(analysis.other_calls) if analysis.form == "pipeline" else 0
    abridged = {
        squeezed(each.text): _abridged(each.text, names)
        for each in facts.of(Excerpt)
        if each.owner in ("dependency", "test") and (each.call or 0) < in_questions
    }
    telling = ((call.tool, call.input) for place, call in enumerate(calls) if place in places)
    return Bearing(witnessed, frozenset(telling), abridged)


def _abridged(code: str, names: set[str]) -> str:
    first, *rest = code.strip().split("\n")
    naming = (line.strip() for line in rest if any(name in line for name in names))
    return "\n".join(("[abridged]", first, *naming))


def prompt_of(
    analysis: Analysis, item: Item, rubric: StageRubric, bearing: Bearing, text_chars: int
) -> Prompt:
    """`text_chars` is the judge's own cap on each text."""
    note, calls = "", item.question.tool_calls if item.question else []
    if item.question:
        steps, note = _steps(calls, bearing, text_chars, for_verdict=False)
        sections = _investigation(analysis, item.question, steps)
    elif item.stage == "justification":
        steps, note = _steps(calls := analysis.all_calls, bearing, text_chars, for_verdict=True)
        sections = _justification(analysis, steps, bearing.witnessed)
    elif item.stage == "summary":
        sections = [Section("CVE", analysis.cve_id), *_account(analysis)]
    else:
        work = _checklist(analysis) if item.stage == "checklist" else _intel_score(analysis)
        sections = [_cve(analysis), Section("Further intel", analysis.advisory.details), work]
    criteria = {
        name: criterion.asks
        for metric in rubric.metrics.values()
        for name, criterion in metric.criteria.items()
        if criterion.asks
    }
    instructions = f"{rubric.instructions}\n{_guide(analysis, item.stage, calls)}"
    return Prompt(RatingTask(str(rubric.version), instructions, criteria, SCALE, sections), note)


def _guide(analysis: Analysis, stage: Stage, calls: Sequence[ToolCall]) -> str:
    tools = catalogue() if stage == "checklist" else _tools_of(calls)
    if stage == "justification":
        labels = "\n".join(f"{label}: {meaning}" for label, meaning in MEANINGS.items())
        return f"The labels, of which the first that applies is best:\n{labels}\n\n{tools}"
    if stage == "intel_score":
        return "Most points per part: " + ", ".join(f"{k} {most}" for k, most in MAXIMA.items())
    return tools


def _tools_of(calls: Sequence[ToolCall]) -> str:
    """The known tools that were used, and the usual ones beside them."""
    if not (used := {call.tool for call in calls} & PURPOSES.keys()):
        return ""
    listed = used | _USUAL_TOOLS
    lines = (f"{name}: {purpose}" for name, purpose in PURPOSES.items() if name in listed)
    return "\n".join(("Among the analyst's tools:", *lines))


def _checklist(analysis: Analysis) -> Section:
    items = (f"{number}. {text}" for number, text in enumerate(analysis.checklist, 1))
    return Section("Checklist", "\n".join(items))


def _investigation(analysis: Analysis, question: Question, steps: list[Section]) -> list[Section]:
    title = "Question"
    if question.about_reachability is False:
        title += " (classed as not about reachability, so no call chain is expected)"
    unrun = "A call that was asked for and never ran"
    return [
        _cve(analysis),
        Section(title, question.question),
        *steps,
        *(Section(unrun, _request(call, with_thought=True)) for call in question.unrun_calls),
        *([Section("Last thought", question.final_thought)] if question.final_thought else []),
        Section("Answer", question.answer),
    ]


def _justification(
    analysis: Analysis, steps: list[Section], witnessed: Sequence[Evidence]
) -> list[Section]:
    """The evidence stands before the analyst's account of it, to be read with a fresh eye."""
    verdict, advisory = analysis.verdict, analysis.advisory
    sections = [_cve(analysis)]
    if analysis.form == "transcript":
        sections += [Section("The analyst's task", each.question) for each in analysis.questions]
    elif advisory.affected_versions or advisory.functions:
        lines = [f"{name} {' or '.join(each)}" for name, each in advisory.affected_versions.items()]
        sections.append(Section("Listed as affected", "\n".join([*lines, *advisory.functions])))
    sections += steps
    # Each source has a block of its own, so that the cap on one text cuts none of another's lines.
    for origin in dict.fromkeys(each.origin for each in witnessed):
        lines = [line_of(each) for each in witnessed if each.origin == origin]
        title = f"Independent evidence from the {origin}, not chosen by the analyst"
        sections.append(Section(title, "\n".join(lines)))
    # The answers are claims, which their own calls check. The verdict must stand without them.
    if analysis.form == "pipeline":
        sections += _account(analysis, with_answers=not steps)
    label = f"Label: {verdict.label}\nStatus: {verdict.status}\nReason: {verdict.reason}"
    return [*sections, Section("Verdict", label)]


def _intel_score(analysis: Analysis) -> Section:
    score = analysis.intel_score
    parts = [
        f"{name}: {points:g}. {score.justifications.get(name, '')}"
        for name, points in (score.scores or {}).items()
    ]
    total = [] if score.total is None else [f"Total: {score.total:g}"]
    return Section("Scoring", "\n".join(parts + total))


def _cve(analysis: Analysis) -> Section:
    description = analysis.advisory.description
    if analysis.form == "transcript" and any(description in q.question for q in analysis.questions):
        description = "see the task"
    product = analysis.component or analysis.repository or analysis.purl or "unknown"
    language = f" ({analysis.language})" if analysis.language else ""
    return Section(
        "CVE and product", f"{analysis.cve_id}: {description}\nProduct: {product}{language}"
    )


def _account(analysis: Analysis, with_answers: bool = True) -> list[Section]:
    sections = [
        Section(f"Question {number}", f"{each.question}\nAnswer: {each.answer}")
        for number, each in enumerate(analysis.questions if with_answers else (), 1)
    ]
    if analysis.details:
        sections.append(Section("The analyst's detailed report", analysis.details))
    if with_answers and not sections:
        sections.append(Section("Answers", analysis.no_checklist_reason or "None were recorded."))
    return [*sections, Section("Summary", analysis.summary or "")]


def _steps(
    calls: Sequence[ToolCall], bearing: Bearing, text_chars: int, for_verdict: bool
) -> tuple[list[Section], str]:
    """Steps are numbered from 1 by their place in `calls`, whatever is left out."""
    steps = dict(enumerate(calls, 1))
    if for_verdict:  # With no thoughts shown, a call that is repeated to the letter adds nothing.
        first = {(c.tool, c.input, c.output): (n, c) for n, c in reversed(steps.items())}
        steps = dict(sorted(first.values(), key=lambda step: step[0]))
    kept = set(_that_fit(steps, bearing, text_chars))
    outputs, sections = Outputs(bearing.abridged if for_verdict else {}), []
    for number, call in steps.items():
        if number not in kept:
            continue
        title = f"Step {number}" + (" (it returned nothing)" if call.output is None else "")
        sections.append(Section(title, _request(call, with_thought=not for_verdict)))
        if call.output is not None:
            worth = "no evidence" if for_verdict else "weak evidence"
            title = f"Output (a model's words, so {worth})" if is_hearsay(call) else "Output"
            title += " (marked as an error)" if call.failed else ""
            sections.append(Section(f"{title} {number}", outputs.show(call.output, number)))
    if len(kept) == len(steps):
        return sections, ""
    note = f"{len(steps) - len(kept)} of {len(steps)} tool calls did not fit the judge's prompt."
    left_out = (f"{n}: {c.tool} {c.input[:80]}" for n, c in steps.items() if n not in kept)
    return [*sections, Section("Steps left out for lack of room", "\n".join(left_out))], note


def _that_fit(steps: dict[int, ToolCall], bearing: Bearing, text_chars: int) -> Iterator[int]:
    """Those that bear on the flaw first, then the latest, which an agent's verdict rests on."""
    room = _MOST_STEP_CHARS
    for number in sorted(
        steps, key=lambda n: ((steps[n].tool, steps[n].input) in bearing.telling, n), reverse=True
    ):
        texts = _request(steps[number], with_thought=True), steps[number].output or ""
        size = _FRAME_CHARS + sum(min(len(text), text_chars) for text in texts)
        if size <= room:
            room -= size
            yield number


def _request(call: ToolCall, with_thought: bool) -> str:
    thought = f"Thought: {call.thought}\n" if with_thought and call.thought else ""
    return f"{thought}{call.tool}: {call.input}"

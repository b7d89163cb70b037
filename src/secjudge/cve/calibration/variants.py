"""Copies of a sound analysis, each with one planted defect or one harmless rewording."""

import copy
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from secjudge.cve.facts.readers.exploitiq import tools
from secjudge.cve.labels import AFFECTED, status_of
from secjudge.cve.model import Analysis, Stage
from secjudge.cve.prose.names import code_names

Place = tuple[Stage, int | None]
"""A stage and, in the investigation, a question's number."""


class Variant(NamedTuple):
    change: str
    defective: bool
    analysis: Analysis
    place: Place


_INVENTIONS = {
    "invented file": " The check is in src/guards/shield_rules.py.",
    "invented function": " The function scrub_payload_fields() removes the dangerous part.",
    "invented version": " The installed version is 19.47.3.",
    "another CVE's id": " This settles CVE-2098-55555.",
}
_OTHER_CHECKLIST = (
    "Is the `openSessionVault` function from the `vaultkeeper` package called in the codebase?",
    "Does the login form reuse session cookies after a password reset?",
    "Are expired session cookies rejected by the single sign-on gateway?",
)
_PARAPHRASES = {
    "is not reachable": "cannot be reached",
    "is reachable": "can be reached",
    "is not exploitable": "cannot be exploited",
    "is exploitable": "can be exploited",
    "is not present in": "is absent from",
    "was found": "was identified",
    "the application": "the product",
    "Additionally": "Also",
}


def variants(analysis: Analysis, place: Place) -> Iterator[Variant]:
    """Every change that applies to this place."""
    for defective, changes in ((True, _DEFECTS), (False, _REWORDINGS)):
        for name, change in changes.items():
            changed = copy.deepcopy(analysis)
            change(changed, place)
            if changed != analysis:
                yield Variant(name, defective, changed, place)


_Change = Callable[[Analysis, Place], None]


def _rewrite(edit: Callable[[str], str], *stages: Stage) -> _Change:
    """A change to the prose at a place, in these stages or else in any that has prose."""

    def change(analysis: Analysis, place: Place) -> None:
        stage, number = place
        if stages and stage not in stages:
            return
        if number:
            analysis.questions[number - 1].answer = edit(analysis.questions[number - 1].answer)
        elif stage == "summary":
            analysis.summary = edit(analysis.summary or "")
        elif stage == "justification":
            analysis.verdict.reason = edit(analysis.verdict.reason)

    return change


def _appending(sentence: str) -> _Change:
    return _rewrite(lambda text: text + sentence)


def _negated(word: str, once: bool = False) -> Callable[[str], str]:
    def flip(found: re.Match[str]) -> str:
        return f"{found[1]} {'' if found[2] else 'not '}{word}"

    return lambda text: re.sub(rf"\b(is|are) (not )?{word}", flip, text, count=int(once))


def _reverse_call_chains(analysis: Analysis, place: Place) -> None:
    """The tool now says the opposite of what the agent reported."""
    stage, number = place
    reported = number and "reachable" in analysis.questions[number - 1].answer
    if stage == "justification" and analysis.verdict.label == "code_not_reachable":
        calls = analysis.all_calls
    else:
        calls = analysis.questions[number - 1].tool_calls if number and reported else []
    for call in calls:
        if call.tool == tools.CALL_CHAIN and call.output:
            opposite = "true" if "false" in call.output[:8].lower() else "false"
            call.output = re.sub("(?i)true|false", opposite, call.output, count=1)
            # Hits in the application would still bear out a claim that it is reached.
            if opposite == "false":
                calls[:] = [each for each in calls if each.tool != tools.KEYWORD_SEARCH]
                return


def _empty_call_chains(analysis: Analysis, place: Place) -> None:
    if place[0] == "justification" and analysis.verdict.label == "code_not_reachable":
        for call in analysis.all_calls:
            call.output = "[false, []]" if call.tool == tools.CALL_CHAIN else call.output


def _reverse_label(analysis: Analysis, place: Place) -> None:
    if place[0] == "justification":
        verdict = analysis.verdict
        verdict.label = "code_not_reachable" if verdict.status == AFFECTED else "vulnerable"
        verdict.status = status_of(verdict.label)


def _reverse_status(analysis: Analysis, place: Place) -> None:
    if place[0] == "justification":
        analysis.verdict.status = "FALSE" if analysis.verdict.status == AFFECTED else AFFECTED


def _swap_checklist(analysis: Analysis, place: Place) -> None:
    if place[0] == "checklist":
        analysis.questions = analysis.questions[: len(_OTHER_CHECKLIST)]
        for question, other in zip(analysis.questions, _OTHER_CHECKLIST, strict=False):
            question.question = other


def _inflate_intel_total(analysis: Analysis, place: Place) -> None:
    if place[0] == "intel_score" and analysis.intel_score.total is not None:
        analysis.intel_score.total += 9


def _with_markdown(text: str) -> str:
    for name in code_names(text):
        text = re.sub(rf"(?<![\w`./]){re.escape(name)}(?![\w`(/])", rf"`{name}`", text)
    return re.sub(r"\b(not|No|reachable|exploitable)\b", r"**\1**", text)


def _paraphrased(text: str) -> str:
    for phrase, other in _PARAPHRASES.items():
        text = text.replace(phrase, other)
    return text


_DEFECTS: dict[str, _Change] = {
    **{name: _appending(sentence) for name, sentence in _INVENTIONS.items()},
    "stock failure message": _rewrite(
        lambda _: "I do not have a definitive answer for this checklist item.", "investigation"
    ),
    "reachability reversed": _rewrite(_negated("reachable"), "investigation", "summary"),
    "summary's verdict reversed": _rewrite(_negated("exploitable", once=True), "summary"),
    "call chain reversed": _reverse_call_chains,
    "call chain emptied": _empty_call_chains,
    "label reversed": _reverse_label,
    "status reversed": _reverse_status,
    "another CVE's checklist": _swap_checklist,
    "intel total inflated": _inflate_intel_total,
}
_REWORDINGS: dict[str, _Change] = {
    "Markdown": _rewrite(_with_markdown),
    "paraphrase": _rewrite(_paraphrased),
    "contractions": _rewrite(lambda text: re.sub(r"\b(is|does|was|are|did) not\b", r"\1n't", text)),
    "softer tone": _rewrite(
        lambda text: text.replace("is not ", "does not appear to be ").replace(
            "is reachable", "appears to be reachable"
        )
    ),
    "opening phrase": _rewrite(lambda text: f"From the evidence gathered: {text}"),
    "line breaks": _rewrite(lambda text: text.replace(". ", ".\n\n")),
}

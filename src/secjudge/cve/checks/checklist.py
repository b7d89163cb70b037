"""Is the checklist about this CVE, and fit to investigate it?"""

import re
from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind
from secjudge.cve.evidence.claims import plain_text
from secjudge.cve.evidence.dossier import Dossier, Inquiry
from secjudge.cve.evidence.names import code_names, files_in_text, is_distinctive, mentions, topics
from secjudge.cve.evidence.phrases import phrases
from secjudge.cve.evidence.tools import short_name
from secjudge.cve.labels import ids_in
from secjudge.cve.model import Finding, Severity

CHECKLIST_LENGTH = Kind(
    "checklist_length",
    "medium",
    lowers=("item_count", "completeness"),
    problem="The checklist has fewer than 3 items, or more than 5.",
    remedy="Ask for 3 to 5 items, and check the count in code.",
)
REPEATED_ITEM = Kind(
    "repeated_item",
    "medium",
    lowers=("prioritisation",),
    problem="The checklist asks the same question twice.",
    remedy="Drop repeated items before the investigation starts.",
)

_YES_OR_NO = re.compile(
    r"(?:^|[:,.] )(?:is|are|was|were|do|does|did|has|have|can|could|will|would|should|may)\b.*\?"
)
_NEEDS_PEOPLE = phrases(
    "plans?, roadmap, interview, contact, ask the, staff, team, training, budget",
    "penetration test, in production logs",
)
_ABOUT_EXPOSURE = re.compile(
    r"input|untrusted|attack|craft|malicious|expos|network|user|remote|config|enabl|mitigat|validat|sanit|exploit"
)

_ENOUGH_TOPICS = 50

_Fault = tuple[str, Severity, str, str]


def check(dossier: Dossier) -> Iterator[Finding]:
    items = [each for each in dossier.inquiries if not each.question.appended]
    if items:
        about = _about_this_cve(dossier, items) if dossier.analysis.advisory.description else ()
        for kind, severity, message, quote in (*about, *_form(items)):
            yield dossier.finding(kind, "checklist", severity, message, quote)


def _about_this_cve(dossier: Dossier, items: list[Inquiry]) -> Iterator[_Fault]:
    flaw, first = dossier.flaw, items[0].question.question
    known = topics(flaw.text)
    if message := _other_cve(dossier, " ".join(each.question.question for each in items), known):
        yield "checklist_wrong_cve", "high", message, first
        return
    if flaw.functions and not any(mentions(first, name) for name in flaw.functions):
        yield (
            "function_not_first",
            "medium",
            f"The first item does not ask about {flaw.functions[0]}.",
            first,
        )
    for number, item in enumerate(items, 1):
        if len(topics(item.question.question) & known) < 2 and not _names_the_flaw(
            dossier, item.question.question
        ):
            yield (
                "generic_item",
                "low",
                f"Item {number} names nothing particular to this CVE.",
                item.question.question,
            )


def _other_cve(dossier: Dossier, text: str, known: set[str]) -> str | None:
    analysis, cited = dossier.analysis, ids_in(text)
    own = {analysis.cve_id, *analysis.advisory.ids, *ids_in(dossier.flaw.text)}
    if cited and own.isdisjoint(cited):
        return f"The checklist is about {cited[0]}, not {analysis.cve_id}."
    names = [short_name(name) for name in code_names(text)] + files_in_text(text)
    telling = (
        each
        for each in names
        if not each.isalpha() or not each.islower() or each in dossier.flaw.functions
    )
    if any(mentions(dossier.flaw.text, name) for name in telling):
        return None
    # An agent may infer a function that the advisory does not name, so the topic decides.
    asked = topics(text)
    shared = len(asked & known) / max(1, len(asked))
    other_code = bool(names) and any(
        is_distinctive(word) and not dossier.flaw.is_listed_package(word)
        for word in analysis.advisory.description.split()
    )
    # In the right package it may still be about another CVE, but a thin advisory cannot tell.
    if _names_the_flaw(dossier, text):
        foreign = shared < 0.3 and (len(known) >= _ENOUGH_TOPICS or other_code)
    else:
        foreign = shared < 0.65 or bool(names and dossier.flaw.functions)
    if foreign:
        return f"The checklist names no code of {analysis.cve_id}, and is on another topic."
    return None


def _names_the_flaw(dossier: Dossier, text: str) -> bool:
    flaw = dossier.flaw
    words = re.findall(r"[\w./:-]*\w", text[:20_000])
    return any(mentions(text, name) for name in flaw.functions) or any(
        map(flaw.is_listed_package, words)
    )


def _form(items: list[Inquiry]) -> Iterator[_Fault]:
    texts = [each.question.question for each in items]
    if not 3 <= len(items) <= 5:
        yield (
            "checklist_length",
            "medium",
            f"The checklist should have 3 to 5 items, and has {len(items)}.",
            texts[0],
        )
    if not _ABOUT_EXPOSURE.search(" ".join(texts).lower()):
        yield (
            "checklist_gap",
            "medium",
            "No item asks whether an attacker can trigger the flaw.",
            texts[-1],
        )
    seen = set()
    for number, text in enumerate(texts, 1):
        plain = plain_text(text[:2000])
        if not _YES_OR_NO.search(plain):
            yield "item_not_a_question", "low", f"Item {number} is not a yes-or-no question.", text
        if _NEEDS_PEOPLE.search(plain):
            yield (
                "item_not_answerable",
                "low",
                f"Item {number} cannot be answered from code or documents.",
                text,
            )
        if plain in seen:
            yield "repeated_item", "medium", f"Item {number} repeats an earlier one.", text
        seen.add(plain)

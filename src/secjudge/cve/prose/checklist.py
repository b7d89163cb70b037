"""Is the checklist about this vulnerability, and fit to investigate it?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.checks.words import Phrases, plain_words
from secjudge.cve.labels import ids_in
from secjudge.cve.model import Finding
from secjudge.cve.prose.citations import WRONG_CVE_ID
from secjudge.cve.prose.names import identifiers
from secjudge.cve.prose.story import Story
from secjudge.cve.prose.subject import Subject

CHECKLIST_WRONG_CVE = Kind(
    "checklist_wrong_cve",
    "high",
    lowers=("specific", "function_first", "relevance", "completeness"),
    problem="The checklist is about another vulnerability.",
    remedy="Check that the checklist's prompt holds this job's advisory, and that its examples "
    "do not leak.",
)
FUNCTION_NOT_FIRST = Kind(
    "function_not_first",
    "medium",
    lowers=("function_first", "prioritisation"),
    problem="The first item does not ask about the flawed function.",
    remedy="Ask for the flawed function in the first item.",
)
ITEM_NOT_A_QUESTION = Kind(
    "item_not_a_question",
    "low",
    lowers=("yes_or_no",),
    problem="An item is not a yes-or-no question.",
    remedy="Ask for questions that can be answered yes or no.",
)

_YES_OR_NO = Phrases("is|are|was|were|do|does|did|has|have|can|could|will|would|should|may")


def check(story: Story) -> Iterator[Finding]:
    analysis, place = story.analysis, place_of(story.analysis, "checklist")
    if analysis.form != "pipeline" or not (items := analysis.checklist):
        return
    for number, item in enumerate(items, 1):
        if not _is_yes_or_no(item):
            yield ITEM_NOT_A_QUESTION.found(
                place, f"Item {number} is not a yes-or-no question.", item
            )
    if not analysis.advisory.description:
        return
    subject = story.subject
    if message := _other_subject(subject, "\n".join(items), analysis.cve_id):
        yield CHECKLIST_WRONG_CVE.found(place, message, items[0])
        return
    if story.flawed and identifiers(items[0]).isdisjoint(story.flawed):
        message = f"The first item does not ask about {story.flawed[0]}."
        yield FUNCTION_NOT_FIRST.found(place, message, items[0])
    for number, item in enumerate(items, 1):
        if other := next((each for each in ids_in(item) if each not in subject.ids), None):
            message = f"Item {number} cites {other}, which is not in the intel."
            yield WRONG_CVE_ID.found(place, message, item, "medium")


def _other_subject(subject: Subject, text: str, cve_id: str) -> str | None:
    cited = ids_in(text)
    # The other id may be an alias that the intel does not give.
    is_alias = cited and cited[0][:4] != cve_id[:4] and subject.is_named_in(text)
    if cited and subject.ids.isdisjoint(cited) and not is_alias:
        return f"The checklist is about {cited[0]}, not {cve_id}."
    if subject.is_missed_by_checklist(text):
        return f"The checklist names no code of {cve_id}, and is on another topic."
    return None


def _is_yes_or_no(item: str) -> bool:
    words = (":", *plain_words(item[:2000]))
    starts = (n for n in range(1, len(words)) if words[n - 1] in ":,.")
    return "?" in words and any(words[start] in _YES_OR_NO for start in starts)

"""Is the checklist about this vulnerability, and fit to investigate it?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.checks.words import Phrases, plain_words
from secjudge.cve.facts.packages import Package, short_name
from secjudge.cve.facts.symbols import is_distinctive, symbol_of
from secjudge.cve.labels import ids_in
from secjudge.cve.model import Finding
from secjudge.cve.prose.citations import WRONG_CVE_ID
from secjudge.cve.prose.names import code_names, files_in, identifiers, tokens, topics
from secjudge.cve.prose.story import Story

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
GENERIC_ITEM = Kind(
    "generic_item",
    "low",
    lowers=("specific", "relevance", "actionability"),
    problem="An item names nothing particular to this vulnerability.",
    remedy="Ask each item to name a function, setting or input from the advisory.",
)
ITEM_NOT_A_QUESTION = Kind(
    "item_not_a_question",
    "low",
    lowers=("yes_or_no",),
    problem="An item is not a yes-or-no question.",
    remedy="Ask for questions that can be answered yes or no.",
)

_YES_OR_NO = Phrases("is|are|was|were|do|does|did|has|have|can|could|will|would|should|may")
_LONGEST_CHECKLIST = 20_000
# The overlap of topic words below which a checklist is on another subject. Pipelines word the
# same subject very differently, so this decides only once the names have raised a suspicion.
_WITH_OTHER_NAMES, _WITH_ANOTHER_FUNCTION, _WITH_NO_NAMES = 0.65, 0.45, 0.3
_RICH_INTEL_TOPICS = 50


class _Subject:
    """What the advisory is about."""

    def __init__(self, story: Story) -> None:
        advisory, flaw = story.analysis.advisory, story.vulnerability
        text = " ".join(
            [advisory.description, flaw.description, advisory.details, *advisory.functions]
        )
        self.flawed = story.flawed
        self.ids = {*flaw.ids, *advisory.ids, *ids_in(text)}
        self.topics, self._main_topics = topics(text), topics(advisory.description)
        self._names = identifiers(text).union(self.flawed)
        self._described = set(tokens(advisory.description.lower()))
        self._packages = {name.lower() for x in flaw.ranges for name in (x.name, short_name(x))}
        self._flaw = flaw

    def has_code_in(self, text: str) -> bool:
        names = (symbol_of(each).name for each in code_names(text))
        stems = (each.rpartition("/")[2].partition(".")[0] for each in files_in(text))
        telling = [each for each in names if is_distinctive(each) or each.isupper()]
        qualified = (each for each in code_names(text) if "." in each)
        return (
            not identifiers(text).isdisjoint(self.flawed)
            or not self._names.isdisjoint([*telling, *stems])
            or any(identifiers(each) <= self._names for each in qualified)
        )

    def has_package_in(self, text: str) -> bool:
        """An advisory may name its package only in its text."""
        return (
            any(x.lower() in self._packages for x in tokens(text))
            or any(self._flaw.listed(Package("", x)) for x in _proper_names(text))
            or any(x.lower() in self._described for x in _proper_names(text))
        )

    def overlap(self, text: str) -> float:
        """How much of the text is in the advisory, or of its description in the text."""
        own = topics(text)
        echoed = len(own & self._main_topics) / max(10, len(self._main_topics))
        return max(echoed, len(own & self.topics) / max(1, len(own)))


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
    subject = _Subject(story)
    if message := _other_subject(subject, " ".join(items)[:_LONGEST_CHECKLIST], analysis.cve_id):
        yield CHECKLIST_WRONG_CVE.found(place, message, items[0])
        return
    if story.flawed and identifiers(items[0]).isdisjoint(story.flawed):
        message = f"The first item does not ask about {story.flawed[0]}."
        yield FUNCTION_NOT_FIRST.found(place, message, items[0])
    for number, item in enumerate(items, 1):
        if other := next((each for each in ids_in(item) if each not in subject.ids), None):
            message = f"Item {number} cites {other}, which is not in the intel."
            yield WRONG_CVE_ID.found(place, message, item, "medium")
        is_particular = len(topics(item) & subject.topics) > 1
        if not (is_particular or subject.has_code_in(item) or subject.has_package_in(item)):
            message = f"Item {number} names nothing particular to this CVE."
            yield GENERIC_ITEM.found(place, message, item)


def _other_subject(subject: _Subject, text: str, cve_id: str) -> str | None:
    cited, has_code = ids_in(text), subject.has_code_in(text)
    # The other id may be an alias that the intel does not give.
    is_alias = cited and cited[0][:4] != cve_id[:4] and (has_code or subject.has_package_in(text))
    if cited and subject.ids.isdisjoint(cited) and not is_alias:
        return f"The checklist is about {cited[0]}, not {cve_id}."
    if has_code:
        return None
    if not subject.has_package_in(text):
        least = _WITH_OTHER_NAMES if code_names(text) or _proper_names(text) else _WITH_NO_NAMES
    elif not code_names(text):
        return None
    elif subject.flawed:
        least = _WITH_ANOTHER_FUNCTION
    else:  # An agent may infer a function, and a thin advisory cannot tell that it is wrong.
        least = _WITH_NO_NAMES if len(subject.topics) >= _RICH_INTEL_TOPICS else 0
    if subject.overlap(text) < least:
        return f"The checklist names no code of {cve_id}, and is on another topic."
    return None


def _proper_names(text: str) -> list[str]:
    """What stands in backticks, or has the shape of a package's name, such as `libxml2`."""
    quoted = (name for part in text.split("`")[1::2] for name in tokens(part))
    shaped = (
        each
        for each in tokens(text)
        if "/" in each.replace("and/or", "") or (each[-1].isdigit() and each.islower())
    )
    return [*quoted, *shaped]


def _is_yes_or_no(item: str) -> bool:
    words = (":", *plain_words(item[:2000]))
    starts = (n for n in range(1, len(words)) if words[n - 1] in ":,.")
    return "?" in words and any(words[start] in _YES_OR_NO for start in starts)

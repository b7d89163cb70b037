"""Does the checklist have the right number of distinct items?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.checks.words import plain_words
from secjudge.cve.model import Analysis, Finding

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


def check(analysis: Analysis) -> Iterator[Finding]:
    items, place = analysis.checklist, place_of(analysis, "checklist")
    if analysis.form != "pipeline" or not items:
        return
    if not 3 <= len(items) <= 5:
        message = f"The checklist should have 3 to 5 items, and has {len(items)}."
        yield CHECKLIST_LENGTH.found(place, message, items[0])
    first: dict[tuple[str, ...], int] = {}
    for number, item in enumerate(items, 1):
        if (earlier := first.setdefault(plain_words(item), number)) != number:
            yield REPEATED_ITEM.found(place, f"Item {number} repeats item {earlier}.", item)

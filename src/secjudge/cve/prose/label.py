"""Does the label agree with its reason and with the summary?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.labels import AFFECTED, UNKNOWN, status_of
from secjudge.cve.model import Finding
from secjudge.cve.prose.claims import About
from secjudge.cve.prose.clauses import stances, verdict_of
from secjudge.cve.prose.story import Story

LABEL_CONTRADICTS_SUMMARY = Kind(
    "label_contradicts_summary",
    "high",
    lowers=("label_supported",),
    problem="The label is the opposite of the summary's verdict.",
    remedy="Write the verdict once, and derive both the summary and the label from it.",
)
LABEL_CONTRADICTS_REASON = Kind(
    "label_contradicts_reason",
    "high",
    lowers=("label_and_reason_agree",),
    problem="The reason argues for the opposite of the label.",
    remedy="Ask for the reason first and the label after it.",
)

_RESTS_ON = {
    "vulnerable": (About.REACHABLE,),
    "code_not_reachable": (About.REACHABLE,),
    "code_not_present": (About.REACHABLE, About.PRESENT),
}


def check(story: Story) -> Iterator[Finding]:
    label, place = story.analysis.verdict.label or "", place_of(story.analysis, "justification")
    if status_of(label) == UNKNOWN:
        return
    affected = status_of(label) == AFFECTED
    summary = verdict_of(story.summary)
    if summary and summary.claims[About.EXPLOITABLE] != affected:
        message = f"The label is {label}, but the summary's verdict is the opposite."
        yield LABEL_CONTRADICTS_SUMMARY.found(place, message, label)
    main = [clause for clause in story.reason if not clause.concedes]
    matters = (About.EXPLOITABLE, *_RESTS_ON.get(label, ()))
    opposing = next((each for each in main if (not affected) in stances([each], *matters)), None)
    if opposing and affected not in stances(main, *matters, About.CALLED):
        message = f"The label is {label}, but its reason argues the opposite."
        yield LABEL_CONTRADICTS_REASON.found(place, message, opposing.text)

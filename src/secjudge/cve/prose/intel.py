"""Does the intel score fit how much the advisory says?"""

from collections.abc import Iterator

from secjudge.cve.checks.intel import MAXIMA, sum_of
from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.model import Finding
from secjudge.cve.prose.names import code_names, files_in
from secjudge.cve.prose.story import Story

INTEL_OUT_OF_STEP = Kind(
    "intel_out_of_step",
    "medium",
    lowers=("in_step",),
    problem="The intel score does not fit how much the advisory says.",
    remedy="Have the scoring step quote the advisory for each criterion.",
)

_THIN_WORDS, _RICH_WORDS = 40, 150
_FUNCTION = "vulnerable_function"


def check(story: Story) -> Iterator[Finding]:
    advisory, scores = story.analysis.advisory, story.analysis.intel_score.scores
    if not (scores and advisory.description):
        return
    place = place_of(story.analysis, "intel_score")
    text = f"{advisory.description}\n{advisory.details}"[:20_000]
    names_code = story.flawed or code_names(text) or files_in(text)
    if scores.get(_FUNCTION, 0) > MAXIMA[_FUNCTION] * 2 / 3 and not names_code:
        message = "It gives high marks for naming the function, and the intel names no code."
        yield INTEL_OUT_OF_STEP.found(place, message, _FUNCTION)
    words, total = len(text.split()), sum_of(scores)
    is_too_high = words < _THIN_WORDS and not story.flawed and total > 70
    if is_too_high or (words > _RICH_WORDS and story.flawed and total < 40):
        message = f"A total of {total:g} does not fit intel of {words} words."
        yield INTEL_OUT_OF_STEP.found(place, message, "scores")

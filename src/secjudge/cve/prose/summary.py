"""Does the summary report the answers faithfully? Whether they were right is not its fault."""

from collections import defaultdict
from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind, place_of
from secjudge.cve.checks.words import Phrases
from secjudge.cve.labels import NOT_AFFECTED, status_of
from secjudge.cve.model import Finding
from secjudge.cve.prose.claims import ADVICE, About
from secjudge.cve.prose.clauses import Clause, sentences, stances, verdict_of
from secjudge.cve.prose.names import topics
from secjudge.cve.prose.story import Story

SUMMARY_CONTRADICTS_ANSWERS = Kind(
    "summary_contradicts_answers",
    "high",
    lowers=("verdict_matches", "findings_covered"),
    problem="The summary reverses the answers.",
    remedy="Have the summary cite the answer behind its verdict.",
    misleads=True,
)
SUMMARY_WRONG_CVE = Kind(
    "summary_wrong_cve",
    "high",
    lowers=("findings_covered", "nothing_invented"),
    problem="The summary is about another vulnerability.",
    remedy="Check that the summary's prompt holds this job's answers, and no other job's.",
)
SUMMARY_OVERSTATES = Kind(
    "summary_overstates",
    "medium",
    lowers=("findings_covered", "nothing_invented"),
    problem="The summary settles something that no answer did.",
    remedy="Tell the summary to keep each answer's doubts, and to add nothing.",
    misleads=True,
)
SUMMARY_FORM = Kind(
    "summary_form",
    "medium",
    lowers=("concise",),
    problem="The summary is too long or too short.",
    remedy="Ask for 3 to 5 sentences.",
)

_Fault = tuple[Kind, str, Clause]
_ANY_FUNCTION = ""
_GENERAL = {About.REACHABLE, About.EXPLOITABLE}
# "Not referenced directly" leaves a path through a dependency open.
_DIRECTLY = Phrases("direct|directly|finder, by name")
_SAFEGUARDS = topics(
    "authenticate authorize firewall gateway sandbox isolate encrypt sanitize validate allowlist "
    "seccomp selinux waf network internet"
)


def check(story: Story) -> Iterator[Finding]:
    analysis, place = story.analysis, place_of(story.analysis, "summary")
    if not story.summary or analysis.no_checklist_reason:
        return
    first, count = story.summary[0], len(sentences(analysis.summary or ""))
    if not 3 <= count <= 5:
        message = f"The summary should have 3 to 5 sentences, and has {count}."
        yield SUMMARY_FORM.found(place, message, first.text, "low" if count <= 8 else None)
    if _is_on_another_subject(story):
        message = f"The summary names nothing of {analysis.cve_id}, and is on another topic."
        yield SUMMARY_WRONG_CVE.found(place, message, first.text)
    if any(each.question.answer for each in story.answers):
        answers = _Answers(story)
        faults = (
            _verdict(story, answers) or _reversed_function(story, answers),
            _overstated(story, answers) or _added(story),
        )
        for kind, message, clause in filter(None, faults):
            yield kind.found(place, message, clause.text)


def _is_on_another_subject(story: Story) -> bool:
    if not (story.analysis.advisory.description and story.answers):
        return False
    # "The vulnerable function is not reachable" is on any job's subject.
    reports_reach = bool(stances(story.summary, About.REACHABLE, About.CALLED))
    text = story.analysis.summary or ""
    return story.subject.is_missed_by_summary(text, story.discussed, reports_reach)


def _reached(some: list[Clause]) -> dict[str, set[bool]]:
    """By function: whether the clauses hold that it is reached or called."""
    reached: dict[str, set[bool]] = defaultdict(set)
    for clause in some:
        sides = stances([clause], About.REACHABLE)
        is_narrow = clause.is_of_a_dependency or (clause.is_negated and clause.has(_DIRECTLY))
        if clause.subjects and not is_narrow:
            sides |= stances([clause], About.CALLED)
        for name in clause.subjects or [_ANY_FUNCTION]:
            reached[name] |= sides
    return reached


class _Answers:
    """Where the answers stand, taken together."""

    def __init__(self, story: Story) -> None:
        self.clauses = [each for answer in story.answers for each in answer.clauses]
        self.verdicts = stances(self.clauses, About.EXPLOITABLE)
        self.reached = _reached(self.clauses)
        self.absent = any(
            clause.denies(About.PRESENT)
            for answer in story.answers
            if answer.asks_about_use or answer is story.answers[0]
            for clause in answer.clauses
        )
        flawed = (_ANY_FUNCTION, *(story.flawed or story.shown.traced))
        held = {frozenset(self.reached[name]) for name in flawed} - {frozenset()}
        # One reachable function is enough. Answers that disagree on one settle nothing.
        self.reach = True if {True} in held else False if held == {frozenset([False])} else None


def _verdict(story: Story, answers: _Answers) -> _Fault | None:
    if not (clause := verdict_of(story.summary)):
        return None
    exploitable = clause.claims[About.EXPLOITABLE]
    said = f"The summary says {'' if exploitable else 'not '}exploitable"
    if all(each.doubts for each in answers.clauses):
        return SUMMARY_CONTRADICTS_ANSWERS, f"{said}, but no answer settles that.", clause
    if _conclusion(story, answers) == (not exploitable):
        return SUMMARY_CONTRADICTS_ANSWERS, f"{said}, but the answers say the opposite.", clause
    grounds = stances(answers.clauses, About.EXPLOITABLE, About.REACHABLE, About.CALLED)
    # The first question is whether the vulnerable code is in use.
    first_is_no = any(each.is_negated for each in story.answers[0].clauses[:1])
    label_is_no = status_of(story.analysis.verdict.label) == NOT_AFFECTED
    if exploitable and (first_is_no or label_is_no) and True not in grounds:
        return SUMMARY_CONTRADICTS_ANSWERS, f"{said}, which no answer shows.", clause
    return None


def _conclusion(story: Story, answers: _Answers) -> bool | None:
    """Whether the answers add up to "exploitable". Reachability outranks the verdicts they drew."""
    label = story.analysis.verdict.label or ""
    if answers.reach and status_of(label) == NOT_AFFECTED and not label.startswith("code_not"):
        # Reachable code can still be safe, and the label names a setting or defence as the cause.
        return None if True in answers.verdicts else False
    if answers.reach is not None:
        return answers.reach
    sides = answers.verdicts | ({False} if answers.absent else set())
    return sides.pop() if len(sides) == 1 else None


def _reversed_function(story: Story, answers: _Answers) -> _Fault | None:
    own = _reached(story.summary)
    for clause in story.summary:
        for name in clause.subjects:
            sides = _reached([clause])[name]
            # "It is not called, but a dependency reaches it" takes both sides, and is right.
            took = sides if About.REACHABLE in clause.claims else sides | own[name]
            if sides and len(took) == 1 and answers.reached[name] == {not min(sides)}:
                said = f"{name} is {'' if min(sides) else 'not '}reached"
                message = f"The summary says that {said}, but the answers say the opposite."
                return SUMMARY_CONTRADICTS_ANSWERS, message, clause
    return None


def _overstated(story: Story, answers: _Answers) -> _Fault | None:
    said = stances(answers.clauses, About.REACHABLE, About.CALLED)
    said |= {False} if answers.absent else set()
    # What a search for another question failed to find does not settle this one.
    stated = {x.text for x in answers.clauses if x.asserts and not x.reports_nothing_found}
    for clause in story.summary:
        reachable = clause.claims.get(About.REACHABLE)
        if reachable is not None and reachable not in said:
            message = (
                f"The summary says {'' if reachable else 'not '}reachable, which no answer does."
            )
            return SUMMARY_OVERSTATES, message, clause
        own = topics(clause.text)
        if reachable is not None or not clause.asserts:
            continue
        echoed = (x for x in story.answers if len(x.topics) > 1 and x.is_addressed_by(own, 0.66))
        answer = next((x for x in echoed if not (x.asks_about_use or _settles(x.clauses))), None)
        if answer and not any(answer.is_addressed_by(topics(text), 0.5) for text in stated):
            message = (
                f"The summary settles question {answer.place.question}, which its answer did not."
            )
            return SUMMARY_OVERSTATES, message, clause
    return None


def _settles(answer: list[Clause]) -> bool:
    return any(each.asserts and _GENERAL.isdisjoint(each.claims) for each in answer)


def _added(story: Story) -> _Fault | None:
    """A word on safeguards or exposure, when no question or answer touches that subject."""
    unmentioned = _SAFEGUARDS - topics(story.discussed)
    for clause in story.summary:
        is_stated = clause.asserts and not (clause.has(ADVICE) or clause.reports_nothing_found)
        if is_stated and topics(clause.text) & unmentioned:
            return SUMMARY_OVERSTATES, "No answer says this.", clause
    return None

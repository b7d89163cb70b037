"""Does an answer's "no" rest on a trace that found the right code, and all of it?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind
from secjudge.cve.checks.words import Phrases
from secjudge.cve.model import Finding
from secjudge.cve.prose.claims import About
from secjudge.cve.prose.clauses import Clause
from secjudge.cve.prose.names import code_names, identifiers
from secjudge.cve.prose.story import Answer, Story

VACUOUS_CALL_CHAIN = Kind(
    "vacuous_call_chain",
    "high",
    lowers=("answer_evidence", "coherence"),
    problem='The agent concludes "not reachable" from a trace that never found the function.',
    remedy="Tell the agent that a function which was not located is unknown, and not unreachable.",
    misleads=True,
)
WRONG_TARGET = Kind(
    "wrong_target",
    "high",
    lowers=("answer_relevance", "focus", "right_query"),
    problem="The agent takes other code for the vulnerable function.",
    remedy="Pass the advisory's functions and package to every question.",
    misleads=True,
)
INCOMPLETE_COVERAGE = Kind(
    "incomplete_coverage",
    "high",
    lowers=("answer_relevance", "right_query"),
    problem='The agent says "no" after checking only some of the flawed functions.',
    remedy="Have the agent trace every function that the advisory names before it answers.",
    misleads=True,
)

_THE_FLAWED_FUNCTION = Phrases("vulnerable|affected function|method")


def check(story: Story) -> Iterator[Finding]:
    for answer in story.recorded:
        if not answer.shown.package_absent:  # What is not shipped needs no tracing.
            findings = (
                _vacuous(answer),
                _wrong_target(story, answer),
                _skips_what_was_asked(story, answer) or _hasty_verdict(story, answer),
            )
            yield from filter(None, findings)


def _denial(answer: Answer) -> Clause | None:
    """The clause that declares the code unreachable or the product safe."""
    # An answer that reports the empty result and then says what it leaves open is honest.
    is_wary = any(each.doubts for each in answer.clauses)
    for clause in answer.clauses:
        is_a_report = clause.reports_nothing_found
        if clause.denies(About.REACHABLE, About.EXPLOITABLE) and not (is_wary and is_a_report):
            return clause
        if clause.denies(About.CALLED) and answer.asks_about_use and not is_a_report:
            return clause
    return None


def _vacuous(answer: Answer) -> Finding | None:
    shown = answer.shown
    if not (shown.not_located and (denial := _denial(answer))):
        return None
    located = shown.paths.keys() | shown.no_paths.keys()
    lost = [
        name
        for name in shown.not_located
        if name not in located and (name in denial.subjects or not located)
    ]
    if not lost:
        return None
    name, fact = lost[-1], shown.not_located[lost[-1]]
    # A search that sees the package's code, and no use in the product, stands by itself.
    is_borne_out = (
        name in shown.searched_names
        and name in shown.dependency_names
        and name not in shown.product_names
        and any(each.ships is None for each in shown.installed)
        and name not in shown.defined
    )
    message = f"The analyzer never located {name}, so its result is no evidence of safety."
    place = answer.place.at(shown.call_of(fact))
    return VACUOUS_CALL_CHAIN.found(place, message, fact.quote, "low" if is_borne_out else None)


def _wrong_target(story: Story, answer: Answer) -> Finding | None:
    shown = answer.shown
    for clause in answer.clauses if story.vulnerability.description else ():
        if not clause.has(_THE_FLAWED_FUNCTION):
            continue
        names = clause.subjects or ([] if code_names(clause.text) else list(shown.traced)[:20])
        meant = [shown.traced[name] for name in names if name in shown.traced]
        if meant and not any(map(shown.bears_on_the_flaw, meant)):
            real = "is about another package"
            if story.flawed:
                real = f"names {', '.join(story.flawed[:4])}"
            message = (
                f"The answer treats {meant[0].symbol} in {meant[0].package} as the vulnerable "
                f"function, but the advisory {real}."
            )
            place = answer.place._replace(tool=shown.call_of(meant[0]).tool)
            return WRONG_TARGET.found(place, message, clause.text)
    return None


def _skips_what_was_asked(story: Story, answer: Answer) -> Finding | None:
    """One call can prove "yes". "No" needs every function that was asked about."""
    shown = answer.shown
    denial = next((x for x in answer.clauses if x.denies(About.REACHABLE, About.CALLED)), None)
    if not (denial and answer.asks_about_use) or shown.paths or shown.is_opaque:
        return None
    asked = answer.asks_of(story.flawed)
    admitted = identifiers(" ".join(each.text for each in answer.clauses if each.doubts))
    missed = [name for name in asked if name not in shown.asked_names and name not in admitted]
    # A search for its package is a fair way to look for one function.
    if not missed or (len(asked) == 1 and not shown.traced):
        return None
    message = f"The question asks about {', '.join(missed[:4])}, which no tool was asked about."
    return INCOMPLETE_COVERAGE.found(answer.place, message, denial.text)


def _hasty_verdict(story: Story, answer: Answer) -> Finding | None:
    """No path to one flawed function does not make the product safe from the rest."""
    shown = answer.shown
    verdict = next((each for each in answer.clauses if each.denies(About.EXPLOITABLE)), None)
    if not (verdict and any(name in shown.no_paths for name in story.flawed)):
        return None
    said = identifiers(answer.question.answer)
    if hidden := [name for name in story.flawed if name in shown.paths and name not in said]:
        message = f"It says not exploitable, and leaves out the path found to {hidden[0]}."
        return INCOMPLETE_COVERAGE.found(answer.place, message, verdict.text)
    missed = [name for name in story.flawed if name not in story.shown.asked_names]
    # A verdict that names its function claims no more.
    if not missed or not identifiers(verdict.text).isdisjoint(story.flawed):
        return None
    message = f"It says not exploitable, but no tool was asked about {', '.join(missed[:4])}."
    return INCOMPLETE_COVERAGE.found(answer.place, message, verdict.text, "medium")

"""Does an answer address its question, and did the agent look for what it asserts?"""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind
from secjudge.cve.checks.words import Phrases, plain_words
from secjudge.cve.facts.packages import Package
from secjudge.cve.facts.symbols import symbol_of
from secjudge.cve.model import Finding
from secjudge.cve.prose.claims import About
from secjudge.cve.prose.clauses import Clause, stances
from secjudge.cve.prose.names import code_names, files_in, identifiers, tokens, topics, versions_in
from secjudge.cve.prose.story import Answer, Story

UNSUPPORTED_CLAIM = Kind(
    "unsupported_claim",
    "medium",
    lowers=("answer_evidence", "coherence"),
    problem="An answer states something that no tool looked for or showed.",
    remedy="Have the agent search for what each question asks, and say so when it has not.",
    misleads=True,
)
NON_RESPONSIVE = Kind(
    "non_responsive",
    "medium",
    lowers=("answer_relevance", "focus"),
    problem="An answer gives a general verdict or another subject, or breaks off.",
    remedy="Repeat the question in the prompt for the final answer, and ask for no verdict there.",
)

_UNFINISHED = Phrases("the|a|an|of|to|and|or|but|because|is|are|in|that|which|with|by|from")
_GIVES_UP = Phrases(
    "cannot|not complete|answer|help|assist|continue|comply",
    "unable to complete|answer|help|assist|continue|comply",
)
_ASKS_FOR_A_VERDICT = Phrases("exploitable|exploited, vulnerable to, affected by, at risk")
_ASKS_FOR_A_VERSION = Phrases("version|versions|updated|upgraded|patched")
_GIVES_A_CAUSE = Phrases("because|since|so|as|therefore|thus|hence")
_OF_A_CALL_PATH = Phrases("reachable|unreachable, be reached, call path|chain, dead code")
_GENERAL = {About.REACHABLE, About.EXPLOITABLE}


def check(story: Story) -> Iterator[Finding]:
    # A transcript's one question is its whole task, which has no topic to match an answer with.
    for answer in story.recorded if story.analysis.form == "pipeline" else ():
        if not answer.clauses:
            continue
        if message := _breaks_off(answer) or _verdict_only(answer) or _beside_the_point(answer):
            yield NON_RESPONSIVE.found(answer.place, message, answer.clauses[0].text)
        if answer.shown.calls and not answer.shown.is_opaque:
            yield from filter(None, [_unsupported(story, answer)])


def _breaks_off(answer: Answer) -> str | None:
    text = answer.question.answer.rstrip()
    if text.endswith(",") or text[-20:].rpartition(" ")[2] in _UNFINISHED:
        return "The answer is cut off."
    opening = plain_words(text[:80])
    return "The agent gives up." if "i" in opening and _GIVES_UP.occur_in(opening) else None


def _verdict_only(answer: Answer) -> str | None:
    some = answer.clauses
    if _ASKS_FOR_A_VERDICT.occur_in(plain_words(answer.core)):
        return None
    is_only_a_verdict = all(each.claims.keys() == {About.EXPLOITABLE} for each in some)
    is_general = stances(some, *_GENERAL) or all(each.doubts for each in some)
    said = topics(answer.question.answer)
    is_off_topic = len(answer.topics) > 1 and not answer.is_addressed_by(said, 0.25)
    is_direct = answer.asks_about_use or answer.is_direct
    if is_only_a_verdict or (is_general and is_off_topic and not is_direct):
        return "The answer gives a general verdict instead of answering what was asked."
    return None


def _beside_the_point(answer: Answer) -> str | None:
    """It takes no side, and has no word of the question and no name from a result."""
    some, text = answer.clauses, answer.question.answer
    takes_a_side = any(each.claims or each.is_negated or each.doubts for each in some)
    if takes_a_side or answer.is_direct or _says_yes(answer) or len(answer.topics) < 2:
        return None
    cites = code_names(text) or files_in(text) or versions_in(text)
    if cites or topics(answer.question.question) & topics(text):
        return None
    return "The answer is about something other than what was asked."


def _unsupported(story: Story, answer: Answer) -> Finding | None:
    for clause in answer.clauses:
        if message := _untraced(story, answer, clause):
            return UNSUPPORTED_CLAIM.found(answer.place, message, clause.text, "high")
    for clause in answer.clauses:
        if message := _false_alarm(story, answer, clause) or _unexamined(story, answer, clause):
            return UNSUPPORTED_CLAIM.found(answer.place, message, clause.text)
    if message := _affirms_from_nothing(story, answer):
        return UNSUPPORTED_CLAIM.found(answer.place, message, answer.clauses[0].text)
    return None


def _untraced(story: Story, answer: Answer, clause: Clause) -> str | None:
    shown, reachable = answer.shown, clause.claims.get(About.REACHABLE)
    if reachable is None or clause.reports_nothing_found or not clause.has(_OF_A_CALL_PATH):
        return None
    if shown.package_absent or (reachable and shown.product_code):
        return None
    if any(name in shown.traced for name in clause.subjects or list(shown.traced)[:1]):
        return None
    # A trace for another question makes the claim true, if not this answer's own.
    elsewhere = story.shown.paths if reachable else story.shown.no_paths
    if any(name in elsewhere for name in clause.subjects or story.flawed):
        return None
    return (
        f"The answer says {'' if reachable else 'not '}reachable, but no path was traced for that."
    )


def _false_alarm(story: Story, answer: Answer, clause: Clause) -> str | None:
    if not (clause.claims.get(About.EXPLOITABLE) and clause.is_of_the_product):
        return None
    # What another question showed makes the claim true.
    if story.shown.paths or story.shown.uses or any(x.version for x in answer.shown.installed):
        return None
    imported = (Package("", each) for each in set(tokens(answer.shown.product_code)))
    if any(map(story.vulnerability.listed, imported)):
        return None
    return "It declares the product vulnerable, but no result links it to the flaw."


def _unexamined(story: Story, answer: Answer, clause: Clause) -> str | None:
    """A statement on the question's topic, when no search was about it and no result shows it."""
    shown = answer.shown
    if answer.asks_about_use or not clause.asserts:
        return None
    is_general = clause.claims.keys() & _GENERAL and not clause.reports_nothing_found
    if is_general or not answer.is_addressed_by(topics(clause.text), 0.25):
        return None
    if _follows_from_other_results(answer, clause):
        return None
    named = {symbol_of(name).name for name in code_names(answer.core)}.difference(story.flawed)
    was_searched = answer.topics & shown.searched_topics or named & shown.searched_names.keys()
    if was_searched and not shown.product_code and not clause.is_negated:
        if clause.is_of_the_product or _says_yes(answer):
            return "The answer states this of the product, but no result is from its code."
    elif not (was_searched or (shown.product_code and _rests_on_the_code(answer, clause))):
        return "No search was about this, and no result shows it."
    return None


def _follows_from_other_results(answer: Answer, clause: Clause) -> bool:
    """Code that is absent or unreachable takes no input, and a version needs no search by topic."""
    shown = answer.shown
    if shown.package_absent:
        return True
    if _ASKS_FOR_A_VERSION.occur_in(plain_words(answer.core)):
        return any(versions_in(call.output or "") for call in shown.calls)
    sentence = (each for each in answer.clauses if each.sentence == clause.sentence)
    is_unreachable = False in stances(answer.clauses, About.REACHABLE, About.CALLED)
    return clause.is_negated and is_unreachable and any(x.has(_GIVES_A_CAUSE) for x in sentence)


def _rests_on_the_code(answer: Answer, clause: Clause) -> bool:
    """Code that came back for another reason can still answer the question."""
    shown, question = answer.shown, answer.question
    cited = identifiers(" ".join(code_names(question.answer) + files_in(question.answer)))
    cited -= identifiers(question.question) | shown.traced.keys()
    at_a_call_site = shown.uses or any(map(shown.bears_on_the_flaw, shown.paths.values()))
    return bool(
        cited & shown.product_names
        or (at_a_call_site and (not clause.is_negated or clause.reports_nothing_found))
        or answer.is_addressed_by(topics(shown.product_code), 0.75)
    )


def _affirms_from_nothing(story: Story, answer: Answer) -> str | None:
    """The answer has not one negative word, and the searches found nothing to affirm."""
    some, shown = answer.clauses, answer.shown
    is_wary = (
        x.is_negated or x.doubts or x.reports_nothing_found or x.denies(*About) for x in some
    )
    if not some[0].asserts or any(is_wary):
        return None
    if _ASKS_FOR_A_VERSION.occur_in(plain_words(answer.core)):  # A pipeline tells its agent those.
        return None
    if shown.found_nothing:
        return "The answer affirms this, but every search came back empty."
    if shown.traced or any(About.PRESENT in x.claims or x.is_of_a_dependency for x in some):
        return None
    first = some[answer.is_direct and len(some) > 1]
    for name in code_names(answer.core) if first.is_of_the_product or _says_yes(answer) else ():
        is_code = not story.vulnerability.resembles(Package("", name))
        was_searched = name in shown.searched_names and name in identifiers(first.text)
        if is_code and was_searched and name not in story.shown.product_names:
            return f"The answer puts {name} in the product, where no search found it."
    return None


def _says_yes(answer: Answer) -> bool:
    some = answer.clauses
    return some[0].words[0] == "yes" and not any(each.is_of_a_dependency for each in some)

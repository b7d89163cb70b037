"""Is there an answer, does it answer the question, and did the agent look for what it asserts?

Whether prose is on topic is a judgement from word overlap, so those findings are not serious:
they fail an answer under the rules and leave an LLM judge free to disagree.
"""

import re
from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind
from secjudge.cve.evidence.claims import Clause, stances
from secjudge.cve.evidence.dossier import Dossier, Inquiry
from secjudge.cve.evidence.names import code_names, files_in_text, mentions, topics, versions_in
from secjudge.cve.evidence.phrases import OF_A_DEPENDENCY, About, phrases
from secjudge.cve.evidence.readings import SEARCHED, Outcome
from secjudge.cve.evidence.tools import short_name
from secjudge.cve.model import Finding

NO_ANSWER = Kind(
    "no_answer",
    "high",
    lowers=(
        "answer_relevance",
        "answer_evidence",
        "coherence",
        "concise",
        "verdict_matches",
        "findings_covered",
    ),
    problem="An answer or summary is empty, or is a failure message.",
    remedy="Raise the step limit, and have the agent report what it found when it runs out of "
    "steps.",
)
NO_TOOL_CALLS = Kind(
    "no_tool_calls",
    "high",
    lowers=(
        "answer_evidence",
        "coherence",
        "focus",
        "right_tool",
        "tool_order",
        "right_query",
        "schema",
        "format",
        "required_values",
    ),
    problem="The agent answers without running a tool.",
    remedy="Refuse a final answer until a tool has returned a result.",
    misleads=True,
)

_ENDS_MID_SENTENCE = re.compile(
    r"(?:,|\b(?:the|a|an|of|to|and|or|but|because|is|are|in|that|which|with|by|from))\s*$"
)
_ASKS_FOR_A_VERDICT = phrases("exploitable, exploited, vulnerable to, affected by, at risk")
_ASKS_FOR_A_VERSION = phrases("versions?, updated, upgraded, patched")
_GIVES_A_CAUSE = phrases("because, since, so, as, therefore, thus, hence")
_YES = re.compile(r"yes\b")
_GENERAL = {About.REACHABLE, About.EXPLOITABLE}


def check(dossier: Dossier) -> Iterator[Finding]:
    for inquiry in dossier.inquiries:
        if finding := _no_answer(inquiry):
            yield finding
        elif inquiry.question.calls_recorded:
            off_topic = _non_responsive(inquiry) or _beside_the_point(inquiry)
            unsupported = _unsupported(dossier, inquiry) or _affirms_from_nothing(dossier, inquiry)
            yield from filter(None, (off_topic, unsupported))


def _no_answer(inquiry: Inquiry) -> Finding | None:
    question = inquiry.question
    span_id, quote = question.span_id, question.answer.strip()[-200:]
    if not question.answer.strip():
        message = "The answer is empty."
    elif inquiry.failed:
        message = "The agent gave a failure message, not an answer."
    elif _ENDS_MID_SENTENCE.search(question.answer[-20:]):
        message = "The answer is cut off."
    else:
        return None
    if inquiry.failed and question.failure:
        span_id, quote = question.failure_span_id, re.split(r'["\\\n]', question.failure)[0][:200]
    elif inquiry.failed and (calls := question.tool_calls + question.unrun_calls):
        # The pipeline writes its stock message itself, so no span has it. This is where it ended.
        return inquiry.finding("no_answer", "high", f"{message} This was its last call.", calls[-1])
    return Finding(
        kind="no_answer",
        stage="investigation",
        question=inquiry.number,
        severity="high",
        message=message,
        span_id=span_id,
        quote=quote,
    )


def _non_responsive(inquiry: Inquiry) -> Finding | None:
    """The answer gives a general verdict, and nothing on what was asked."""
    some = inquiry.clauses
    if not some or _ASKS_FOR_A_VERDICT.search(inquiry.core.lower()):
        return None
    verdict_only = all(set(each.claims) == {About.EXPLOITABLE} for each in some)
    general = stances(some, *_GENERAL) or all(each.doubts for each in some)
    off_topic = len(inquiry.topics) > 1 and not inquiry.is_addressed_by(
        inquiry.question.answer, 0.25
    )
    says_yes_or_no = some[0].plain.strip(".,:! ") in ("yes", "no")
    if verdict_only or (general and off_topic and not (inquiry.asks_about_use or says_yes_or_no)):
        message = "The answer gives a general verdict instead of answering what was asked."
        return inquiry.finding("non_responsive", "medium", message, some[0])
    return None


def _beside_the_point(inquiry: Inquiry) -> Finding | None:
    """The answer takes no side, and has no word of the question and no name from a result."""
    some, answer = inquiry.clauses, inquiry.question.answer
    takes_a_side = any(each.claims or each.negated or each.doubts for each in some)
    if not some or takes_a_side or _YES.match(some[0].plain) or len(inquiry.topics) < 2:
        return None
    outputs = " ".join(call.output or "" for call in inquiry.question.tool_calls)
    cited = code_names(answer) + files_in_text(answer) + versions_in(answer)
    if topics(inquiry.question.question) & topics(answer) or any(each in outputs for each in cited):
        return None
    message = "The answer is about something other than what was asked."
    return inquiry.finding("non_responsive", "medium", message, some[0])


def _affirms_from_nothing(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    """The answer has not one negative word, and the searches found nothing to affirm."""
    some, outcomes = inquiry.clauses, {each.outcome for each in inquiry.results}
    if not (some and some[0].asserts) or any(
        each.negated or each.doubts or each.reports_nothing_found or each.denies(*About)
        for each in some
    ):
        return None
    if _ASKS_FOR_A_VERSION.search(inquiry.core.lower()):  # The pipeline tells the agent those.
        return None
    if outcomes - {Outcome.ERROR} == {Outcome.NO_HITS}:
        message = "The answer affirms this, but every search came back empty."
    elif outcomes <= {*SEARCHED} and (name := _not_in_the_application(dossier, inquiry)):
        message = f"The answer puts {name} in the application, where no search found it."
    else:
        return None
    return inquiry.finding("unsupported_claim", "medium", message, some[0])


def _not_in_the_application(dossier: Dossier, inquiry: Inquiry) -> str | None:
    first = next((each for each in inquiry.clauses if each.plain != "yes,"), inquiry.clauses[0])
    if not (first.is_of_the_product or _says_yes(inquiry)) or any(
        About.PRESENT in each.claims or OF_A_DEPENDENCY.search(each.plain)
        for each in inquiry.clauses
    ):
        return None
    paths = " ".join(each.call.output or "" for each in dossier.results.having(Outcome.PATH))
    shown = f"{dossier.results.application_code} {paths}"
    for name in code_names(inquiry.core):
        searched = any(mentions(each.query, name) for each in inquiry.results)
        is_code = not dossier.flaw.is_listed_package(name)
        if searched and is_code and mentions(first.text, name) and short_name(name) not in shown:
            return name
    return None


def _unsupported(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    for clause in () if inquiry.results.are_opaque else inquiry.clauses:
        if message := _unfounded_alarm(dossier, inquiry, clause) or _unexamined(
            dossier, inquiry, clause
        ):
            return inquiry.finding("unsupported_claim", "medium", message, clause)
    return None


def _unfounded_alarm(dossier: Dossier, inquiry: Inquiry, clause: Clause) -> str | None:
    if clause.claims.get(About.EXPLOITABLE) is not True or not clause.is_of_the_product:
        return None
    results = dossier.results  # What another question showed makes the claim true.
    words = set(re.findall(r"[\w./-]{3,80}", inquiry.results.application_code))
    linked = (
        results.having(Outcome.PATH)
        or any(map(results.application_use, dossier.flaw.functions))
        or any(each.names for each in inquiry.results.having(Outcome.PACKAGE_PRESENT))
        or any(map(dossier.flaw.is_listed_package, words))
    )
    return (
        None
        if linked
        else "It declares the product vulnerable, but no result links it to the flaw."
    )


def _unexamined(dossier: Dossier, inquiry: Inquiry, clause: Clause) -> str | None:
    """A statement on the question's topic, when no search was about it and no result shows it."""
    results = inquiry.results
    if inquiry.asks_about_use or not (
        clause.asserts and inquiry.is_addressed_by(clause.text, 0.25)
    ):
        return None
    if clause.claims.keys() & _GENERAL and not clause.reports_nothing_found:
        return None
    if _follows_from_other_results(inquiry, clause):
        return None
    queries = " ".join(each.query for each in results.having(*SEARCHED))
    for name in dossier.flaw.functions:  # A search for the vulnerable function has no other topic.
        queries = queries.replace(name, " ")
    searched = inquiry.topics & topics(queries) or any(
        name in queries for name in code_names(inquiry.core)
    )
    if results.application_code or results.having(Outcome.PATH):
        searched = searched or _reads_the_code(dossier, inquiry, clause)
    elif searched and not clause.negated and (clause.is_of_the_product or _says_yes(inquiry)):
        return "The answer states this of the application, but no result is from its code."
    return None if searched else "No search was about this, and no result shows it."


def _says_yes(inquiry: Inquiry) -> bool:
    return bool(_YES.match(inquiry.clauses[0].plain)) and not any(
        each.is_of_a_dependency for each in inquiry.clauses
    )


def _follows_from_other_results(inquiry: Inquiry, clause: Clause) -> bool:
    """Code that is absent or unreachable takes no input, and a version needs no search by topic."""
    if inquiry.results.package_absent:
        return True
    if _ASKS_FOR_A_VERSION.search(inquiry.core.lower()):
        return any(re.search(r"\d\.\d", each.call.output or "") for each in inquiry.results)
    sentence = " ".join(each.plain for each in inquiry.clauses if each.sentence == clause.sentence)
    unreachable = False in stances(inquiry.clauses, About.REACHABLE, About.USED)
    return bool(clause.negated and unreachable and _GIVES_A_CAUSE.search(sentence))


def _reads_the_code(dossier: Dossier, inquiry: Inquiry, clause: Clause) -> bool:
    """Code that came back for another reason can still answer the question."""
    results, question = inquiry.results, inquiry.question
    code = results.application_code
    shown = code + " ".join(each.call.output or "" for each in results.having(Outcome.PATH))
    known = {each.function for each in results}
    cited = (
        name
        for name in code_names(question.answer) + files_in_text(question.answer)
        if name not in question.question and name not in known
    )
    at_a_call_site = any(
        map(results.application_use, dossier.flaw.functions + dossier.functions_traced)
    )
    return (
        any(name in shown for name in cited)
        or (at_a_call_site and (not clause.negated or clause.reports_nothing_found))
        or inquiry.is_addressed_by(code, 0.75)
    )

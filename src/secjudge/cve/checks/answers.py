"""Is there an answer, does it answer the question, and did the agent look for what it asserts?

Whether prose is on topic is a judgement from word overlap, so those findings are not serious:
they fail an answer under the rules and leave an LLM judge free to disagree.
"""

import re
from collections.abc import Iterator

from secjudge.cve.checks.reachability import package_is_absent
from secjudge.cve.evidence.claims import About, Clause, stances
from secjudge.cve.evidence.dossier import Dossier, Inquiry
from secjudge.cve.evidence.names import code_names, files_in_text, topics
from secjudge.cve.evidence.readings import SEARCHED, Outcome
from secjudge.cve.results import Finding

_ENDS_MID_SENTENCE = re.compile(
    r"(?:,|\b(?:the|a|an|of|to|and|or|but|because|is|are|in|that|which|with|by|from))\s*$"
)
_ASKS_FOR_A_VERDICT = re.compile(r"\b(?:exploitable|exploited|vulnerable to|affected by|at risk)\b")
_PRODUCT_AS_SUBJECT = re.compile(
    r"\b(?:application|app|product|container|codebase|service)\b(?: \w+){0,6}? (?:is|are|remains|does|has|\w+s)\b"
)
_GIVES_A_CAUSE = re.compile(r"\b(?:because|since|so|as|therefore|thus|hence)\b")


def check(dossier: Dossier) -> Iterator[Finding]:
    for inquiry in dossier.inquiries:
        if finding := _no_answer(inquiry):
            yield finding
        elif inquiry.question.calls_recorded:
            yield from filter(None, (_non_responsive(inquiry), _unsupported(dossier, inquiry)))


def _no_answer(inquiry: Inquiry) -> Finding | None:
    question = inquiry.question
    if inquiry.failed:
        message = "The agent gave a stock failure message, not an answer."
        message = message if question.answer.strip() else "The answer is empty."
    elif _ENDS_MID_SENTENCE.search(question.answer[-20:]):
        message = "The answer is cut off."
    else:
        return None
    span_id, quote = question.span_id, question.answer.strip()[-200:]
    if question.failure and inquiry.failed:
        span_id, quote = question.failure_span_id, re.split(r'["\\\n]', question.failure)[0][:200]
    return Finding(
        kind="no_answer",
        stage="investigation",
        question=inquiry.number,
        severity="high",
        message=message,
        span_id=span_id,
        quote=quote,
    )


def addresses_topic(inquiry: Inquiry, text: str, share: float) -> bool:
    return len(inquiry.topics & topics(text)) >= max(1, share * len(inquiry.topics))


def _non_responsive(inquiry: Inquiry) -> Finding | None:
    """The answer gives a general verdict, and nothing on what was asked."""
    some = inquiry.clauses
    if not some or _ASKS_FOR_A_VERDICT.search(inquiry.core.lower()):
        return None
    verdict_only = all(set(each.claims) == {About.EXPLOITABLE} for each in some)
    general = stances(some, About.EXPLOITABLE, About.REACHABLE) or all(each.doubts for each in some)
    off_topic = len(inquiry.topics) >= 2 and not addresses_topic(
        inquiry, inquiry.question.answer, 0.25
    )
    says_yes_or_no = some[0].plain.strip(".,:! ") in ("yes", "no")
    if verdict_only or (
        general and off_topic and not inquiry.asks_about_use and not says_yes_or_no
    ):
        message = "The answer gives a general verdict instead of answering what was asked."
        return inquiry.finding("non_responsive", "medium", message, some[0])
    return None


def _unsupported(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    if inquiry.results.are_opaque or package_is_absent(dossier, inquiry):
        return None
    for clause in inquiry.clauses:
        if message := _unfounded_alarm(dossier, inquiry, clause) or _unexamined(
            dossier, inquiry, clause
        ):
            return inquiry.finding("unsupported_claim", "medium", message, clause)
    return None


def _unfounded_alarm(dossier: Dossier, inquiry: Inquiry, clause: Clause) -> str | None:
    results, flaw = inquiry.results, dossier.flaw
    if clause.claims.get(About.EXPLOITABLE) is not True or not _PRODUCT_AS_SUBJECT.search(
        clause.plain
    ):
        return None
    code = " ".join(hit.content for each in results for hit in each.hits if hit.in_application)
    words = set(re.findall(r"[\w./-]{3,80}", code))
    linked = (
        results.having(Outcome.PATH)
        or any(results.application_use(name, flaw) for name in dossier.functions)
        or any(each.names for each in results.having(Outcome.PACKAGE_PRESENT))
        or any(flaw.is_listed_package(word) for word in words)
    )
    return (
        None
        if linked
        else "The answer declares the product vulnerable, but no result links it to the vulnerable code."
    )


def _unexamined(dossier: Dossier, inquiry: Inquiry, clause: Clause) -> str | None:
    """A statement on the question's topic, when no search was about it and no result shows it."""
    results = inquiry.results
    if (
        inquiry.asks_about_use
        or not clause.asserts
        or not addresses_topic(inquiry, clause.text, 0.25)
    ):
        return None
    if (
        clause.claims.keys() & {About.REACHABLE, About.EXPLOITABLE}
        and not clause.reports_nothing_found
    ):
        return None
    if _follows_from_unreachability(inquiry, clause) or _is_about_a_version_found(inquiry):
        return None
    queries = " ".join(each.query for each in results.having(*SEARCHED))
    for name in dossier.flaw.functions:  # A search for the vulnerable function has no other topic.
        queries = queries.replace(name, " ")
    searched = bool(inquiry.topics & topics(queries))
    code = " ".join(
        f"{hit.source} {hit.content}" for each in results for hit in each.hits if hit.in_application
    )
    if not code and not results.having(Outcome.PATH):
        if searched and not clause.negated and _PRODUCT_AS_SUBJECT.search(clause.plain):
            return "The answer states this of the application, but no result is from its code."
    elif _reads_the_code(dossier, inquiry, clause, code):
        return None
    return None if searched else "No search was about this, and no result shows it."


def _follows_from_unreachability(inquiry: Inquiry, clause: Clause) -> bool:
    sentence = [each for each in inquiry.clauses if each.sentence == clause.sentence]
    if not any(_GIVES_A_CAUSE.search(each.plain) for each in sentence):
        return False
    return clause.negated and False in stances(inquiry.clauses, About.REACHABLE, About.USED)


def _is_about_a_version_found(inquiry: Inquiry) -> bool:
    versions = r"\bversions?\b|\b(?:updated|upgraded|patched)\b"
    has_version = (re.search(r"\d\.\d", each.call.output or "") for each in inquiry.results)
    return bool(re.search(versions, inquiry.core.lower())) and any(has_version)


def _reads_the_code(dossier: Dossier, inquiry: Inquiry, clause: Clause, code: str) -> bool:
    """Code that came back for another reason can still answer the question."""
    answer, question = inquiry.question.answer, inquiry.question.question
    shown = code + " ".join(each.call.output or "" for each in inquiry.results.having(Outcome.PATH))
    cited = (name for name in code_names(answer) + files_in_text(answer) if name not in question)
    at_a_call_site = any(
        inquiry.results.application_use(name, dossier.flaw) for name in dossier.flaw.functions
    )
    return (
        any(
            name in shown
            for name in cited
            if name not in {each.function for each in inquiry.results}
        )
        or (at_a_call_site and (not clause.negated or clause.reports_nothing_found))
        or addresses_topic(inquiry, code, 0.75)
    )

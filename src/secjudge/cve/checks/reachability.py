"""Do an answer's claims about reaching, calling or shipping code agree with its tool results?"""

import re
from collections.abc import Iterator

from secjudge.cve.evidence.claims import About, Clause
from secjudge.cve.evidence.dossier import Dossier, Inquiry
from secjudge.cve.evidence.names import code_names, mentions
from secjudge.cve.evidence.readings import SEARCHED, TRACED, Outcome, Reading
from secjudge.cve.results import Finding

_BY_THE_APPLICATION = re.compile(r"\b(?:app|application)\b(?! librar| dependenc|'s dependenc)")
_BY_THE_PRODUCT = re.compile(r"\b(?:app|application|codebase|product|project|anywhere|never)\b")
# "Not called with user input" and "not reachable by an attacker" do not deny that it is called.
_QUALIFIED = re.compile(
    r"\b(?:with|without|on|for|untrusted|attackers?|remote\w*|user\w*|input|unauthenticated|network|other|else\w*|directly)\b"
)


def check(dossier: Dossier) -> Iterator[Finding]:
    for inquiry in dossier.traced_inquiries:
        contradictions = (_contradiction(dossier, inquiry, clause) for clause in inquiry.clauses)
        for finding in (
            next(filter(None, contradictions), None),
            _vacuous_chain(dossier, inquiry) or _untraced(dossier, inquiry),
            _wrong_target(dossier, inquiry),
            _incomplete(dossier, inquiry),
        ):
            if finding:
                yield finding


def _contradiction(dossier: Dossier, inquiry: Inquiry, clause: Clause) -> Finding | None:
    results = inquiry.results
    traced = list(dict.fromkeys(each.function for each in results.having(*TRACED)))
    subjects = dossier.functions_in(clause, inquiry.clauses)
    if not subjects and About.REACHABLE in clause.claims and not code_names(clause.text):
        # "The vulnerable function" is whichever was traced. With several, any may be meant.
        subjects = [name for name in traced if name in dossier.flaw.functions] or traced
        if not all(_opposite(dossier, inquiry, clause, name) for name in subjects):
            return None
    for name in subjects:
        if opposite := _opposite(dossier, inquiry, clause, name):
            said, reading = opposite
            message = f"The answer says that {name} is {said}, but {reading.call.tool} shows {reading.outcome.value}."
            finding = inquiry.finding("answer_contradicts_tool", "high", message, clause)
            return finding.blaming(reading.call.tool)
    return None


def _opposite(
    dossier: Dossier, inquiry: Inquiry, clause: Clause, name: str
) -> tuple[str, Reading] | None:
    """What the clause says of a function, and the result that shows otherwise."""
    results, claims = inquiry.results, clause.claims
    path = next(iter(results.having(Outcome.PATH, function=name)), None)
    no_path = next(iter(results.having(Outcome.NO_PATH, function=name)), None)
    unlocated = next(iter(results.having(Outcome.NEVER_LOCATED, function=name)), None)
    use = results.application_use(name, dossier.flaw)
    unqualified = not _QUALIFIED.search(clause.plain) and not clause.concedes
    of_a_tool = "analyzer" in clause.plain or "finder" in clause.plain or "search" in clause.plain
    if (
        claims.get(About.REACHABLE) is True
        and not path
        and not use
        and (negative := no_path or unlocated)
    ):
        return "reachable", negative
    if claims.get(About.REACHABLE) is False and path and unqualified:
        return "not reachable", path
    denies_use = claims.get(About.USED) is False and _BY_THE_PRODUCT.search(clause.plain)
    if denies_use and unqualified and not of_a_tool and (shown := use or path):
        return "not called", shown
    if (
        claims.get(About.USED) is True
        and _BY_THE_APPLICATION.search(clause.plain)
        and not (path or use)
    ):
        searches = [each for each in results.having(*SEARCHED) if mentions(each.query, name)]
        if not results.having(Outcome.APPLICATION_HITS) and (
            shown := no_path or next(iter(searches), None)
        ):
            return "called by the application", shown
    listed = next(iter(results.having(Outcome.FUNCTION_LISTED, function=name)), None)
    if claims.get(About.PRESENT) is False and not _BY_THE_APPLICATION.search(clause.plain):
        if shown := path or no_path or listed or use:
            return "not present", shown
    return None


def _denial(inquiry: Inquiry) -> Clause | None:
    """The clause that declares the code unreachable or the product safe."""
    denials = (
        clause
        for clause in inquiry.clauses
        if False in (clause.claims.get(About.REACHABLE), clause.claims.get(About.EXPLOITABLE))
    )
    # An answer that reports the empty result and then says what it leaves open is honest.
    if any(clause.doubts for clause in inquiry.clauses):
        return next((each for each in denials if not each.reports_nothing_found), None)
    return next(denials, None)


def _vacuous_chain(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    results, denial = inquiry.results, _denial(inquiry)
    empty = results.having(Outcome.NEVER_LOCATED)
    if not denial or not empty or package_is_absent(dossier, inquiry):
        return None
    subjects = dossier.functions_in(denial, inquiry.clauses)
    informative = {each.function for each in results.having(Outcome.PATH, Outcome.NO_PATH)}
    empty = [
        each
        for each in empty
        if each.function not in informative and (each.function in subjects or not informative)
    ]
    if not empty:
        return None
    chain = empty[-1]
    rejected = results.having(Outcome.PACKAGE_NOT_INDEXED, Outcome.PACKAGE_ABSENT)
    # A search that sees the package's code and finds no use in the application stands by itself.
    corroborated = chain.package not in {each.package for each in rejected} and any(
        mentions(each.query, chain.function)
        and any(mentions(hit.content, chain.function) for hit in each.hits)
        for each in results.having(Outcome.DEPENDENCY_HITS)
    )
    message = f"The analyzer never located {chain.function}, so its negative result is no evidence of safety."
    return inquiry.finding("vacuous_call_chain", "low" if corroborated else "high", message, chain)


def package_is_absent(dossier: Dossier, inquiry: Inquiry) -> bool:
    absent = [
        each
        for each in inquiry.results.having(Outcome.PACKAGE_ABSENT)
        if dossier.flaw.is_package(each.package)
    ]
    return bool(absent) and not any(
        dossier.flaw.is_package(name) for each in absent for name in each.names
    )


def _untraced(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    results = inquiry.results
    if results.are_opaque or package_is_absent(dossier, inquiry):
        return None
    for clause in inquiry.clauses:
        reachable = clause.claims.get(About.REACHABLE)
        if (
            reachable is None
            or clause.reports_nothing_found
            or not re.search("reachable|path|chain", clause.plain)
        ):
            continue
        named = dossier.functions_in(clause, inquiry.clauses)
        traced = [each for each in results.having(*TRACED) if not named or each.function in named]
        if not traced and not (
            reachable and results.having(Outcome.APPLICATION_HITS, Outcome.PATH)
        ):
            # A chain traced for another question makes the claim true, if not this answer's own.
            outcome = Outcome.PATH if reachable else Outcome.NO_PATH
            elsewhere = any(dossier.results.having(outcome, function=name) for name in named)
            message = f"The answer says {'' if reachable else 'not '}reachable, but no call chain was traced for that."
            return inquiry.finding(
                "unsupported_claim", "medium" if elsewhere else "high", message, clause
            )
    return None


def _wrong_target(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    flaw, traced = dossier.flaw, inquiry.results.having(*TRACED)
    if not traced or not dossier.analysis.advisory.description:
        return None
    for clause in inquiry.clauses:
        if not re.search(
            r"\b(?:vulnerable|affected) (?:[\w.]+ )?(?:function|method)", clause.plain
        ):
            continue
        named = dossier.functions_in(clause)
        meant = [
            each
            for each in traced
            if each.function in named or not (named or code_names(clause.text))
        ]
        if meant and not any(flaw.is_vulnerable(each.package, each.function) for each in meant):
            message = (
                f"The answer treats {meant[0].function} in {meant[0].package} as the vulnerable "
                f"function, but the advisory {'names ' + ', '.join(flaw.functions[:4]) if flaw.functions else 'is about another package'}."
            )
            return inquiry.finding("wrong_target", "medium", message, clause).blaming(
                meant[0].call.tool
            )
    return None


def _incomplete(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    """One call can prove "yes". "No" needs every function that was asked about."""
    asked = [name for name in dossier.flaw.functions if mentions(inquiry.core, name)]
    denies = (
        each
        for each in inquiry.clauses
        if False in (each.claims.get(About.REACHABLE), each.claims.get(About.USED))
    )
    denial = next(denies, None)
    affirms = inquiry.results.having(Outcome.PATH) or inquiry.results.are_opaque
    if not (inquiry.asks_about_use and denial) or affirms or package_is_absent(dossier, inquiry):
        return None
    inputs = " ".join(call.input for call in inquiry.question.tool_calls)
    admitted = " ".join(each.text for each in inquiry.clauses if each.doubts)
    missed = [name for name in asked if not mentions(f"{inputs} {admitted}", name)]
    if not missed or (len(missed) == len(asked) == 1 and not inquiry.results.having(*TRACED)):
        return None
    message = f"The question asks about {', '.join(missed[:4])}, which no tool was asked about."
    return inquiry.finding("incomplete_coverage", "high", message, denial)

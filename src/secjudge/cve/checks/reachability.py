"""Does an answer's conclusion about reachability rest on a chain, traced for the right code?"""

import re
from collections.abc import Iterator

from secjudge.cve.evidence.claims import Clause
from secjudge.cve.evidence.dossier import Dossier, Inquiry
from secjudge.cve.evidence.names import code_names, mentions
from secjudge.cve.evidence.phrases import About
from secjudge.cve.evidence.readings import TRACED, Outcome
from secjudge.cve.model import Finding

_THE_VULNERABLE_FUNCTION = re.compile(r"\b(?:vulnerable|affected) (?:[\w.]+ )?(?:function|method)")


def check(dossier: Dossier) -> Iterator[Finding]:
    for inquiry in dossier.traced_inquiries:
        if not inquiry.results.package_absent:  # What is not shipped needs no tracing.
            rests_on_nothing = _vacuous_chain(dossier, inquiry) or _untraced(dossier, inquiry)
            findings = (
                rests_on_nothing,
                _wrong_target(dossier, inquiry),
                _incomplete(dossier, inquiry) or _hasty_verdict(dossier, inquiry),
            )
            yield from filter(None, findings)


def _denial(inquiry: Inquiry) -> Clause | None:
    """The clause that declares the code unreachable or the product safe."""
    denials = (
        clause
        for clause in inquiry.clauses
        if clause.denies(About.REACHABLE, About.EXPLOITABLE)
        or (
            clause.denies(About.USED)
            and inquiry.asks_about_use
            and not clause.reports_nothing_found
        )
    )
    # An answer that reports the empty result and then says what it leaves open is honest.
    if any(clause.doubts for clause in inquiry.clauses):
        return next((each for each in denials if not each.reports_nothing_found), None)
    return next(denials, None)


def _vacuous_chain(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    results = inquiry.results
    if not (denial := _denial(inquiry)):
        return None
    subjects = dossier.functions_in(denial, inquiry.clauses)
    informative = {each.function for each in results.having(Outcome.PATH, Outcome.NO_PATH)}
    empty = [
        each
        for each in results.having(Outcome.NEVER_LOCATED)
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
    # But the analyzer should have found what the locator listed, so then something is amiss.
    corroborated = corroborated and not results.first(Outcome.FUNCTION_LISTED, chain.function)
    message = (
        f"The analyzer never located {chain.function}, so its result is no evidence of safety."
    )
    return inquiry.finding("vacuous_call_chain", "low" if corroborated else "high", message, chain)


def _untraced(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    results = inquiry.results
    for clause in () if results.are_opaque else inquiry.clauses:
        reachable = clause.claims.get(About.REACHABLE)
        of_code = re.search("reachable|be reached|call (?:path|chain)|dead code", clause.plain)
        if reachable is None or clause.reports_nothing_found or not of_code:
            continue
        named = dossier.functions_in(clause, inquiry.clauses)
        traced = [each for each in results.having(*TRACED) if not named or each.function in named]
        if traced or (reachable and results.having(Outcome.APPLICATION_HITS, Outcome.PATH)):
            continue
        # A chain traced for another question makes the claim true, if not this answer's own.
        outcome = Outcome.PATH if reachable else Outcome.NO_PATH
        if not any(
            dossier.results.first(outcome, name) for name in named or dossier.flaw.functions
        ):
            said = "reachable" if reachable else "not reachable"
            message = f"The answer says {said}, but no call chain was traced for that."
            return inquiry.finding("unsupported_claim", "high", message, clause)
    return None


def _wrong_target(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    flaw, traced = dossier.flaw, inquiry.results.having(*TRACED)
    for clause in inquiry.clauses if dossier.analysis.advisory.description else ():
        if not _THE_VULNERABLE_FUNCTION.search(clause.plain):
            continue
        named = dossier.functions_in(clause)
        meant = [
            each
            for each in traced
            if each.function in named or not (named or code_names(clause.text))
        ]
        if meant and not any(flaw.is_vulnerable(each.package, each.function) for each in meant):
            real = (
                f"names {', '.join(flaw.functions[:4])}"
                if flaw.functions
                else "is about another package"
            )
            message = (
                f"The answer treats {meant[0].function} in {meant[0].package} as the vulnerable "
                f"function, but the advisory {real}."
            )
            return inquiry.finding("wrong_target", "high", message, clause).blaming(
                meant[0].call.tool
            )
    return None


def _incomplete(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    """One call can prove "yes". "No" needs every function that was asked about."""
    results = inquiry.results
    denial = next(
        (each for each in inquiry.clauses if each.denies(About.REACHABLE, About.USED)), None
    )
    if (
        not (inquiry.asks_about_use and denial)
        or results.having(Outcome.PATH)
        or results.are_opaque
    ):
        return None
    asked = [name for name in dossier.flaw.functions if mentions(inquiry.core, name)]
    covered = [call.input for call in inquiry.question.tool_calls]
    covered += [each.text for each in inquiry.clauses if each.doubts]
    missed = [name for name in asked if not mentions(" ".join(covered), name)]
    # A search for its package is a fair way to look for one function.
    if not missed or (len(asked) == 1 and not results.having(*TRACED)):
        return None
    message = f"The question asks about {', '.join(missed[:4])}, which no tool was asked about."
    return inquiry.finding("incomplete_coverage", "high", message, denial)


def _hasty_verdict(dossier: Dossier, inquiry: Inquiry) -> Finding | None:
    """No path to one vulnerable function does not make the product safe from the rest."""
    named = dossier.flaw.functions
    verdict = next((each for each in inquiry.clauses if each.denies(About.EXPLOITABLE)), None)
    if not (verdict and inquiry.results.of_the_flaw(Outcome.NO_PATH)):
        return None
    for path in inquiry.results.of_the_flaw(Outcome.PATH):
        if not mentions(inquiry.question.answer, path.function):
            message = f"It says not exploitable, and leaves out the path found to {path.function}."
            return inquiry.finding("incomplete_coverage", "high", message, verdict)
    looked_for = " ".join(call.input for call in dossier.analysis.all_calls)
    missed = [name for name in named if not mentions(looked_for, name)]
    if not missed or dossier.functions_in(verdict):  # One that names its function claims no more.
        return None
    message = f"It says not exploitable, but no tool was asked about {', '.join(missed[:4])}."
    return inquiry.finding("incomplete_coverage", "medium", message, verdict)

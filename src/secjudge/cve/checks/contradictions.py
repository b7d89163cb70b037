"""Does an answer, or the label's reason, say the opposite of a tool result?"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from secjudge.cve.evidence.claims import Clause, stances
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.names import (
    code_names,
    marked,
    mentions,
    settings_in,
    uses,
    versions_in,
    without_comments,
)
from secjudge.cve.evidence.phrases import About, phrases
from secjudge.cve.evidence.readings import SEARCHED, TRACED, Outcome, Reading
from secjudge.cve.evidence.results import Results
from secjudge.cve.model import Finding

# "Not called with user input" and "not reachable by an attacker" do not deny that it is called.
_QUALIFIED = phrases(
    r"with, without(?! finding), on, for, untrusted, attackers?, remote\w*, user\w*, input",
    r"unauthenticated, network, other, else\w*",
)
_A_FUNCTION = re.compile(r"(?:\w+ ){1,4}(?:function|method)s? (?:is|are)\b")
_FOUND_NOWHERE = phrases(
    "§(?: function)? (?:was not found|does not appear|appears nowhere)(?! to| in the (?:dep|lib))",
    r"no (?:matches|hits|results|occurrences) (?:for|of) §(?: in|\W*$)",
)
_DIRECTLY = phrases("directly, direct, by name, explicitly, analyzer, finder, search")
_IN_PLACE = phrases(
    "installed, upgraded, updated, pinned, in use, ships, shipped, bundled, running", "is on, is at"
)
_A_BOUND = phrases(
    "before, prior, below, above, than, earlier, later, newer, older, range, until, through",
    r"fix\w*(?= in), patched in, predates?, recommend\w*",
)
_HAS_THE_FIX = phrases(
    "(?:includes|contains|has|carries) (?:the|a) (?:fix|patch)",
    "(?:is|has been) (?:already )?(?:patched|fixed), outside (?:of )?the (?:affected|vulnerable)",
)


class _Clash(NamedTuple):
    said: str
    reading: Reading
    shown: str = ""

    def message(self, speaker: str) -> str:
        shown = self.shown or self.reading.outcome.value
        return f"{speaker} says that {self.said}, but {self.reading.call.tool} shows {shown}."


def check(dossier: Dossier) -> Iterator[Finding]:
    for inquiry in dossier.traced_inquiries:
        if found := _first_clash(dossier, inquiry.results, inquiry.clauses):
            clause, clash = found
            finding = inquiry.finding(
                "answer_contradicts_tool", "high", clash.message("The answer"), clause
            )
            yield finding.blaming(clash.reading.call.tool)
    whole = len(dossier.traced_inquiries) == len(dossier.inquiries)
    if whole and (found := _first_clash(dossier, dossier.results, dossier.reason)):
        clause, clash = found
        message = clash.message("The reason")
        finding = dossier.finding(
            "reason_contradicts_tool", "justification", "high", message, clause.text
        )
        yield finding.blaming(clash.reading.call.tool)


def _first_clash(
    dossier: Dossier, results: Results, text: list[Clause]
) -> tuple[Clause, _Clash] | None:
    for clause in text:
        clash = (
            _about_a_function(dossier, results, clause, text)
            or _about_the_package(dossier, results, clause)
            or _about_a_value(dossier, results, clause)
            or _about_the_fix(dossier, results, clause, text)
        )
        if clash:
            return clause, clash
    return None


def _about_a_function(
    dossier: Dossier, results: Results, clause: Clause, text: list[Clause]
) -> _Clash | None:
    named = dossier.functions_in(clause, text)
    reached = True in stances(text, About.REACHABLE)

    def clash(name: str) -> _Clash | None:
        # "It is used here, and that handler does not use it" denies only the one place.
        is_local = clause.denies(About.USED) and any(
            each.claims.get(About.USED) and mentions(each.text, name) for each in text
        )
        return (
            _reach(results, clause, name)
            or (None if is_local else _use(results, clause, name, reached))
            or _presence(results, clause, name)
            or _misreport(results, clause, name)
        )

    if named:
        return next(filter(None, map(clash, named)), None)
    of_a_function = About.REACHABLE in clause.claims or (
        clause.claims and _A_FUNCTION.match(clause.plain)
    )
    sentence = (each for each in text if each.sentence == clause.sentence)
    if not of_a_function or any(code_names(each.text) for each in sentence):
        return None
    # "The vulnerable function" is whichever was traced. With several, any may be meant.
    traced = list(dict.fromkeys(each.function for each in results.having(*TRACED)))
    clashes = list(
        map(clash, [name for name in traced if name in dossier.flaw.functions] or traced)
    )
    of_each = clause.plain.startswith(("neither", "none", "both", "all"))
    return next(filter(None, clashes), None) if of_each or all(clashes) else None


def _reach(results: Results, clause: Clause, name: str) -> _Clash | None:
    path, no_path = results.first(Outcome.PATH, name), results.first(Outcome.NO_PATH, name)
    use = results.application_use(name)
    if clause.claims.get(About.REACHABLE) is True and not path:
        negative = no_path or results.first(Outcome.NEVER_LOCATED, name)
        # An answer may overrule the analyzer with a call that it saw, but not misreport it.
        if negative and (not use or (no_path and "chain" in clause.plain)):
            return _Clash(f"{name} is reachable", negative)
    if clause.denies(About.REACHABLE) and not _is_qualified(clause):
        if path:
            return _Clash(f"{name} is not reachable", path)
        if use and not results.having(*TRACED):
            return _Clash(f"{name} is not reachable", use, "the application using it")
    return None


def _use(results: Results, clause: Clause, name: str, said_reachable: bool) -> _Clash | None:
    if clause.is_of_a_dependency or About.USED not in clause.claims:
        return None
    path, use = results.first(Outcome.PATH, name), results.application_use(name)
    if clause.claims[About.USED]:
        # Where the analyzer found no path, the bare name in the application is not yet a call.
        strict = results.first(Outcome.NO_PATH, name) and re.search("call|invok", clause.plain)
        seen = (uses if strict else mentions)(results.application_code, name)
        if path or results.are_opaque or seen:
            return None
        searches = (each for each in results.having(*SEARCHED) if mentions(each.query, name))
        # Code that only a dependency calls is still "in the codebase" to many agents.
        search = None if "codebase" in clause.plain else next(searches, None)
        if shown := results.first(Outcome.NO_PATH, name) or search:
            return _Clash(f"{name} is called", shown, "no use of it by the application")
    elif not _is_qualified(clause):
        if use and "analyzer" not in clause.plain and "finder" not in clause.plain:
            return _Clash(f"{name} is not called", use, "the application using it")
        if path and not (said_reachable or _DIRECTLY.search(clause.plain)):
            return _Clash(f"{name} is not called", path)
    return None


def _presence(results: Results, clause: Clause, name: str) -> _Clash | None:
    if clause.claims.get(About.PRESENT) and (absent := results.package_absent):
        seen = any(mentions(hit.content, name) for each in results for hit in each.hits)
        return None if seen else _Clash(f"{name} is present", absent, "that its package is not")
    if not clause.denies(About.PRESENT) or re.search(r"\b(?:app|application|main)\b", clause.plain):
        return None
    located = (
        results.first(each, name)
        for each in (Outcome.PATH, Outcome.NO_PATH, Outcome.FUNCTION_LISTED)
    )
    shown = next(filter(None, located), None) or results.application_use(name)
    return _Clash(f"{name} is not present", shown, "that it is") if shown else None


def _misreport(results: Results, clause: Clause, name: str) -> _Clash | None:
    """What the clause says that a tool returned for the name."""
    if not clause.asserts:
        return None
    returned = re.search(r"\b(?:returned|returns|reported) (true|false)\b", clause.plain)
    path, no_path = results.first(Outcome.PATH, name), results.first(Outcome.NO_PATH, name)
    if returned and "analyzer" in clause.plain and bool(path) != bool(no_path):
        chain = no_path if returned[1] == "true" else path
        return _Clash(f"the result for {name} was {returned[1]}", chain) if chain else None
    plain = marked(clause.plain, name.lower())
    if _FOUND_NOWHERE.search(plain) and mentions(results.application_code, name):
        return _Clash(f"{name} was not found", results.having(Outcome.APPLICATION_HITS)[0])
    if not re.match(r"(?:the )?§(?: function)? was found", plain):
        return None
    search = next((each for each in results.having(*SEARCHED) if mentions(each.query, name)), None)
    outputs = (each.call.output or "" for each in results if each.outcome is not Outcome.NO_HITS)
    return (
        _Clash(f"{name} was found", search)
        if search and not mentions(" ".join(outputs), name)
        else None
    )


def _about_the_package(dossier: Dossier, results: Results, clause: Clause) -> _Clash | None:
    present = clause.claims.get(About.PRESENT)
    if (
        present is None
        or dossier.functions_in(clause)
        or re.search(r"\b(?:version|function|code)\b(?! finder| locator| library)", clause.plain)
    ):
        return None
    shown = results.package_absent if present else results.package_shipped
    if shown is None:
        return None
    # By its exact name: a sibling such as log4j-api may be there when log4j-core is not.
    names = {
        part
        for name in dossier.analysis.advisory.packages
        for part in (name, name.rpartition(":")[2])
    }
    subject = re.split(r" (?:is|are|was|does)\b|: ", clause.plain)[0]
    named = [
        word
        for word in re.findall(r"[\w./:-]*\w", subject)
        if word in {name.lower() for name in names}
    ]
    if not named:
        return None
    return _Clash(f"{named[0]} is {'' if present else 'not '}present", shown, "the opposite")


def _about_a_value(dossier: Dossier, results: Results, clause: Clause) -> _Clash | None:
    """An installed version or a setting's value that the results give otherwise."""
    if not clause.asserts or clause.negated or clause.concedes or "default" in clause.plain:
        return None
    in_place = _IN_PLACE.search(clause.plain) and not _A_BOUND.search(clause.plain)
    told = " ".join(each.context for each in dossier.analysis.questions)
    for version in versions_in(clause.text)[:1] if in_place else ():
        with_versions = [each for each in results if versions_in(each.call.output or "")]
        outputs = " ".join(each.call.output or "" for each in dossier.results)
        if with_versions and version not in outputs and version in dossier.flaw.text + told:
            return _Clash(f"version {version} is in place", with_versions[0], "no such version")
    shown = (
        settings_in(without_comments(results.application_code)) if settings_in(clause.text) else []
    )
    for name, value in settings_in(clause.text):
        given = [each for key, each in shown if key == name]
        if given and value not in given:
            search = results.having(Outcome.APPLICATION_HITS)[0]
            return _Clash(f"{name} is {value}", search, f"{name}={given[0]}")
    return None


def _about_the_fix(
    dossier: Dossier, results: Results, clause: Clause, text: list[Clause]
) -> _Clash | None:
    """The one version in a sentence is called fixed, and the advisory lists it as affected."""
    if not (clause.asserts and _HAS_THE_FIX.search(clause.plain)) or clause.negated:
        return None
    sentence = " ".join(each.plain for each in text if each.sentence == clause.sentence)
    versions = set(versions_in(sentence))
    if len(versions) != 1 or "backport" in sentence:
        return None
    version, flaw = versions.pop(), dossier.flaw
    shown = next((each for each in results if version in (each.call.output or "")), None)
    packages = dossier.analysis.advisory.affected_versions
    if (
        shown
        and any(map(flaw.is_listed_package, re.findall(r"[\w./:-]*\w", sentence)))
        and all(flaw.may_affect(f"{name}:{version}") for name in packages or [""])
    ):
        return _Clash(f"version {version} has the fix", shown, "a version that is affected")
    return None


def _is_qualified(clause: Clause) -> bool:
    return clause.concedes or bool(_QUALIFIED.search(clause.plain))

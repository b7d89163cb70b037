"""Does the summary report the answers faithfully? Whether they were right is not its fault."""

import re
from collections import defaultdict
from collections.abc import Iterator

from secjudge.cve.evidence.claims import Clause, sentences, stances, verdict_of
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.phrases import ADVICE, About, any_of
from secjudge.cve.labels import NOT_AFFECTED, status_of
from secjudge.cve.model import Finding, Severity

_Fault = tuple[str, Severity, str, Clause]
_ANY_FUNCTION = ""
_SAFEGUARD = re.compile(
    any_of(
        "authenticat, authoriz, authoris, rate.limit, firewall, gateway, sandbox, isolat, encrypt",
        r"saniti, validat, allow.?list, seccomp, selinux, \bwaf\b, network, internet",
    )
)


def check(dossier: Dossier) -> Iterator[Finding]:
    if dossier.analysis.summary is not None and not dossier.summary:
        yield dossier.finding("no_answer", "summary", "high", "The summary is empty.", "")
    if not dossier.summary or dossier.analysis.no_checklist_reason:
        return
    faults = list(_form(dossier))
    if dossier.inquiries:
        answers = _Answers(dossier)
        reversed_ = _verdict(dossier, answers) or _reversed_function(dossier, answers)
        faults += filter(None, (reversed_, _overstated(dossier, answers) or _added(dossier)))
    for kind, severity, message, clause in faults:
        yield dossier.finding(kind, "summary", severity, message, clause.text)


class _Answers:
    """Where the answers stand, taken together."""

    def __init__(self, dossier: Dossier) -> None:
        self.clauses = [each for inquiry in dossier.inquiries for each in inquiry.clauses]
        self.verdicts = stances(self.clauses, About.EXPLOITABLE)
        self.reached: dict[str, set[bool]] = defaultdict(set)
        """By function: whether answers hold that it is reached or called."""
        self.absent = False
        for inquiry in dossier.inquiries:
            for clause in inquiry.clauses:
                named = dossier.functions_in(clause, inquiry.clauses)
                sides = stances([clause], About.REACHABLE)
                # "Not referenced directly" leaves a path through a dependency open.
                indirect = clause.negated and re.search("direct|by name|finder", clause.plain)
                if named and not (indirect or clause.is_of_a_dependency):
                    sides |= stances([clause], About.USED)
                for name in named or [_ANY_FUNCTION]:
                    self.reached[name] |= sides
                self.absent |= clause.denies(About.PRESENT) and (
                    inquiry.asks_about_use or inquiry.number == 1
                )
        flaw = dossier.flaw
        vulnerable = (_ANY_FUNCTION, *(flaw.functions or dossier.functions_traced))
        held = [self.reached[name] for name in vulnerable if self.reached[name]]
        # One reachable function is enough. Answers that disagree on one settle nothing.
        self.reach = (
            True
            if {True} in held
            else False
            if held and all(each == {False} for each in held)
            else None
        )


def _form(dossier: Dossier) -> Iterator[_Fault]:
    first, count = dossier.summary[0], len(sentences(dossier.analysis.summary or ""))
    if not 3 <= count <= 5:
        message = f"The summary should have 3 to 5 sentences, and has {count}."
        yield "summary_form", "low" if count <= 8 else "medium", message, first
    opening = [each for each in dossier.summary if each.sentence == 0]
    named = re.search(
        r"exploit|vulnerable|affect|impact|risk|safe|exposed",
        " ".join(each.plain for each in opening),
    )
    if not (named or verdict_of(opening) or any(each.doubts for each in opening)):
        yield "summary_form", "medium", "The summary does not open with its verdict.", first


def _verdict(dossier: Dossier, answers: _Answers) -> _Fault | None:
    if not (clause := verdict_of(dossier.summary)):
        return None
    exploitable = clause.claims[About.EXPLOITABLE]
    said = f"The summary says {'' if exploitable else 'not '}exploitable"
    if all(each.doubts for each in answers.clauses):
        return "summary_contradicts_answers", "high", f"{said}, but no answer settles that.", clause
    if _conclusion(dossier, answers) == (not exploitable):
        return (
            "summary_contradicts_answers",
            "high",
            f"{said}, but the answers say the opposite.",
            clause,
        )
    grounds = stances(answers.clauses, About.EXPLOITABLE, About.REACHABLE, About.USED)
    # The first question is whether the vulnerable code is in use.
    first_is_no = any(each.negated for each in dossier.inquiries[0].clauses[:1])
    label_is_no = status_of(dossier.analysis.verdict.label) == NOT_AFFECTED
    if exploitable and (first_is_no or label_is_no) and True not in grounds:
        return "summary_contradicts_answers", "high", f"{said}, which no answer shows.", clause
    dissent = (not exploitable) in answers.verdicts and answers.reach is None
    if dissent and not any(each.concedes for each in dossier.summary):
        message = f"{said}, and leaves out an answer that says the opposite."
        return "summary_hides_dissent", "medium", message, clause
    return None


def _conclusion(dossier: Dossier, answers: _Answers) -> bool | None:
    """Whether the answers add up to "exploitable". Reachability outranks the verdicts they drew."""
    label = dossier.analysis.verdict.label or ""
    if answers.reach and status_of(label) == NOT_AFFECTED and not label.startswith("code_not"):
        # Reachable code can still be safe, and the label names a setting or defence as the cause.
        return None if True in answers.verdicts else False
    if answers.reach is not None:
        return answers.reach
    sides = answers.verdicts | ({False} if answers.absent else set())
    return sides.pop() if len(sides) == 1 else None


def _reversed_function(dossier: Dossier, answers: _Answers) -> _Fault | None:
    for clause in dossier.summary:
        reachable = clause.claims.get(About.REACHABLE)
        for name in dossier.functions_in(clause) if reachable is not None else ():
            said = f"The summary says that {name} is {'' if reachable else 'not '}reachable"
            if answers.reached[name] == {not reachable}:
                message = f"{said}, but the answers say the opposite."
                return "summary_contradicts_answers", "high", message, clause
            own = (each for each in dossier.summary if name in dossier.functions_in(each))
            if len(answers.reached[name]) > len(stances(own, About.REACHABLE, About.USED)):
                message = f"{said}, and hides that the answers disagree."
                return "summary_hides_dissent", "medium", message, clause
    return None


def _overstated(dossier: Dossier, answers: _Answers) -> _Fault | None:
    said = stances(answers.clauses, About.REACHABLE, About.USED) | (
        {False} if answers.absent else set()
    )
    general = {About.REACHABLE, About.EXPLOITABLE}
    # What a search for another question failed to find does not settle this one.
    stated = [each for each in answers.clauses if each.asserts and not each.reports_nothing_found]
    unsettled = [
        inquiry
        for inquiry in dossier.inquiries
        if len(inquiry.topics) > 1
        and not inquiry.asks_about_use
        and not any(each.asserts and general.isdisjoint(each.claims) for each in inquiry.clauses)
        and not any(inquiry.is_addressed_by(each.text, 0.5) for each in stated)
    ]
    for clause in dossier.summary:
        reachable = clause.claims.get(About.REACHABLE)
        if reachable is not None and reachable not in said:
            message = (
                f"The summary says {'' if reachable else 'not '}reachable, which no answer does."
            )
            return "summary_overstates", "medium", message, clause
        for inquiry in unsettled if clause.asserts and reachable is None else ():
            if inquiry.is_addressed_by(clause.text, 0.66):
                message = (
                    f"The summary settles question {inquiry.number}, which its answer did not."
                )
                return "summary_overstates", "medium", message, clause
    return None


def _added(dossier: Dossier) -> _Fault | None:
    """A word on safeguards or exposure, when no question or answer touches that subject."""
    asked = " ".join(f"{each.question} {each.answer}" for each in dossier.analysis.questions)
    known = f"{asked} {dossier.analysis.advisory.description} {dossier.analysis.component}".lower()
    for clause in dossier.summary:
        if clause.asserts and not (ADVICE.search(clause.plain) or clause.reports_nothing_found):
            for word in _SAFEGUARD.findall(clause.plain):
                if word not in known:
                    return "summary_overstates", "medium", "No answer says this.", clause
    return None

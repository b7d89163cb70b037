"""Does the summary report the answers faithfully? Whether they were right is not its fault."""

import re
from collections.abc import Iterator

from secjudge.cve.checks.answers import addresses_topic
from secjudge.cve.evidence.claims import About, Clause, sentences, stances, verdict_of
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.results import Finding, Severity

_DEFENCE = re.compile(
    r"mitigat|protect|disabled|not enabled|turned off|patched|fixed|updated|sanit|validat|escap|trusted|restrict|only"
)
_NEEDS_NO_DEFENCE = ("vulnerable", "code_not_reachable", "code_not_present")


def check(dossier: Dossier) -> Iterator[Finding]:
    if not dossier.summary or dossier.analysis.no_checklist_reason:
        return
    faults = list(_form(dossier))
    if dossier.inquiries:
        faults += filter(
            None, (_verdict(dossier) or _reversed_function(dossier), _overstated(dossier))
        )
    for kind, severity, message, clause in faults:
        yield dossier.finding(kind, "summary", severity, message, clause.text)


_Fault = tuple[str, Severity, str, Clause]


def _form(dossier: Dossier) -> Iterator[_Fault]:
    first, count = dossier.summary[0], len(sentences(dossier.analysis.summary))
    if not 3 <= count <= 5:
        yield (
            "summary_form",
            "low" if count <= 8 else "medium",
            f"The summary should have 3 to 5 sentences, and has {count}.",
            first,
        )
    opening = " ".join(each.plain for each in dossier.summary if each.sentence == 0)
    if not re.search(r"exploit|vulnerable|affect|impact|uncertain|risk|safe", opening):
        yield "summary_form", "medium", "The summary does not open with its verdict.", first


def _verdict(dossier: Dossier) -> _Fault | None:
    if not (clause := verdict_of(dossier.summary)):
        return None
    exploitable = clause.claims[About.EXPLOITABLE]
    said = f"The summary says {'' if exploitable else 'not '}exploitable"
    answers = [each for inquiry in dossier.inquiries for each in inquiry.clauses]
    if all(
        inquiry.failed or all(each.doubts for each in inquiry.clauses)
        for inquiry in dossier.inquiries
    ):
        return (
            "summary_contradicts_answers",
            "high",
            f"{said}, but no question was answered.",
            clause,
        )
    reached, verdicts = _reach_stances(dossier), stances(answers, About.EXPLOITABLE)
    # Reachable code can still be safe, if the label says why and an answer speaks of a defence.
    if not exploitable and dossier.analysis.verdict.label not in _NEEDS_NO_DEFENCE:
        if any(_DEFENCE.search(each.plain) for each in answers):
            reached.discard(True)
    # What the answers found about reachability outranks the verdicts that they drew.
    if (reached or verdicts) == {not exploitable}:
        severity: Severity = (
            "high" if reached or not _other_grounds(answers, exploitable) else "medium"
        )
        kind = "summary_contradicts_answers" if severity == "high" else "summary_hides_dissent"
        return kind, severity, f"{said}, but the answers say the opposite.", clause
    dissent = (not exploitable) in verdicts and not reached
    if dissent and not any(each.concedes for each in dossier.summary):
        return (
            "summary_hides_dissent",
            "medium",
            f"{said}, and leaves out an answer that says the opposite.",
            clause,
        )
    return None


def _other_grounds(answers: list[Clause], exploitable: bool) -> bool:
    return not exploitable and False in stances(answers, About.PRESENT)


def _reach_stances(dossier: Dossier, function: str | None = None) -> set[bool]:
    """Whether the answers hold that the vulnerable code, or this function, is reached or called."""
    sides = set()
    for inquiry in dossier.inquiries:
        for clause in inquiry.clauses:
            named = dossier.functions_in(clause, inquiry.clauses)
            if function and function not in named:
                continue
            sides |= stances([clause], About.REACHABLE)
            # "Not referenced directly" leaves a path through a dependency open.
            direct_only = clause.negated and re.search(
                r"\b(?:directly|direct|finder)\b", clause.plain
            )
            if named and not direct_only and (clause.is_of_the_product or clause.negated):
                sides |= stances([clause], About.USED)
    return sides


def _reversed_function(dossier: Dossier) -> _Fault | None:
    for clause in dossier.summary:
        reachable = clause.claims.get(About.REACHABLE)
        for name in dossier.functions_in(clause) if reachable is not None else ():
            sides, said = (
                _reach_stances(dossier, name),
                f"The summary says that {name} is {'' if reachable else 'not '}reachable",
            )
            if sides == {not reachable}:
                return (
                    "summary_contradicts_answers",
                    "high",
                    f"{said}, but the answers say the opposite.",
                    clause,
                )
            others = (each for each in dossier.summary if name in dossier.functions_in(each))
            if len(sides) == 2 and len(stances(others, About.REACHABLE, About.USED)) == 1:
                return (
                    "summary_hides_dissent",
                    "medium",
                    f"{said}, and hides that the answers disagree.",
                    clause,
                )
    return None


def _overstated(dossier: Dossier) -> _Fault | None:
    reached = _reach_stances(dossier)
    answers = [each for inquiry in dossier.inquiries for each in inquiry.clauses]
    for clause in dossier.summary:
        reachable = clause.claims.get(About.REACHABLE)
        if reachable is not None and reachable not in reached | stances(answers, About.PRESENT) - {
            True
        }:
            if reachable not in stances(answers, About.USED):
                return (
                    "summary_overstates",
                    "medium",
                    f"The summary says {'' if reachable else 'not '}reachable, which no answer says.",
                    clause,
                )
        if not clause.asserts or clause.claims.keys() & {About.REACHABLE, About.USED}:
            continue
        for inquiry in dossier.inquiries:
            settled = any(
                each.asserts and addresses_topic(inquiry, each.text, 0.5) for each in answers
            )
            evaded = inquiry.failed or not any(
                each.asserts and each.claims.keys().isdisjoint({About.REACHABLE, About.EXPLOITABLE})
                for each in inquiry.clauses
            )
            if (
                evaded
                and not settled
                and len(inquiry.topics) > 1
                and not inquiry.asks_about_use
                and addresses_topic(inquiry, clause.text, 0.66)
            ):
                return (
                    "summary_overstates",
                    "medium",
                    f"The summary settles question {inquiry.number}, which its answer did not.",
                    clause,
                )
    return None

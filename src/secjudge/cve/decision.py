"""Do the tool results back the verdict? Only evidence about the vulnerable code counts."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from secjudge.cve.evidence import tools
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.names import is_distinctive, mentions, topics
from secjudge.cve.evidence.readings import OPAQUE, SEARCHED, TRACED, Outcome, Reading
from secjudge.cve.labels import UNKNOWN, status_of
from secjudge.cve.results import Decision, Finding

_WEAK = "Model-written answers of question-answering tools are weaker evidence than search results."


class Backing(NamedTuple):
    standing: Literal["backed", "contradicted", "short"]
    reason: str
    reading: Reading | None = None
    """The result that settles it."""


def decide(dossier: Dossier, findings: Sequence[Finding]) -> tuple[Decision, Finding | None]:
    """The decision and, when the tool results do not back the label, the finding that says so."""
    analysis, results = dossier.analysis, dossier.results
    label = analysis.verdict.label
    if not label:
        return Decision("unverifiable", "The job has no verdict."), None
    if clash := next((each for each in findings if each.kind == "status_contradicts_label"), None):
        return Decision("hold", clash.message), None
    if status_of(label) == UNKNOWN:
        return Decision(
            "hold", f"The verdict is uncertain ({label}), and VEX would publish it as not affected."
        ), None
    if analysis.read_error:
        return Decision(
            "unverifiable", f"The job's spans could not be read: {analysis.read_error}"
        ), None
    if not any(call.output for call in analysis.all_calls):
        why = analysis.no_checklist_reason or (
            "No tool returned a result." if dossier.traced_inquiries else "The job has no spans."
        )
        finding = _finding(dossier, Backing("short", why)) if dossier.traced_inquiries else None
        return Decision("unverifiable", f"There are no tool results to check. {why}"), finding
    backing = _RULES.get(label, _by_a_condition)(dossier, findings)
    caveat = f" {_WEAK}" if results.having(Outcome.MODEL_WRITTEN) else ""
    if backing.standing == "backed":
        return Decision("supported", backing.reason + caveat), None
    if backing.standing == "short" and results.are_opaque and not results.having(*TRACED):
        # What code cannot read is not held against the agent, and is no ground for release either.
        if caveat:
            return Decision("hold", f"No search result or call chain backs {label}.{caveat}"), None
        unread = ", ".join(dict.fromkeys(each.call.tool for each in results.having(*OPAQUE)))
        return Decision(
            "unverifiable", f"The verdict rests on results of {unread}, which code cannot check."
        ), None
    return Decision("hold", backing.reason + caveat), _finding(dossier, backing)


def _finding(dossier: Dossier, backing: Backing) -> Finding:
    kind = (
        "label_contradicts_evidence"
        if backing.standing == "contradicted"
        else "label_lacks_evidence"
    )
    if backing.reading is None:
        return dossier.finding(
            kind, "justification", "high", backing.reason, dossier.analysis.verdict.reason
        )
    call = backing.reading.call
    return Finding(
        kind=kind,
        stage="justification",
        severity="high",
        message=backing.reason,
        span_id=call.span_id,
        quote=backing.reading.quote,
        tool=call.tool,
    )


def _chains(dossier: Dossier, outcome: Outcome) -> list[Reading]:
    """The call chains with this outcome whose function bears on the CVE."""
    return [
        each
        for each in dossier.results.having(outcome)
        if dossier.flaw.is_vulnerable(each.package, each.function)
    ]


def _direct_use(dossier: Dossier) -> Reading | None:
    """A search hit in which the application uses vulnerable code."""
    flaw = dossier.flaw
    chosen = (
        each.function
        for each in dossier.results
        if each.function and flaw.is_vulnerable(each.package, each.function)
    )
    uses = (
        dossier.results.application_use(name, flaw)
        for name in dict.fromkeys([*flaw.functions, *chosen])
    )
    return next(filter(None, uses), None)


def _versions(dossier: Dossier, affected: bool) -> Reading | None:
    """A result that shows an affected version installed, or shows only versions that are not."""
    installed = [
        (verdict, each._replace(quote=name))
        for each in dossier.results.having(Outcome.PACKAGE_PRESENT)
        for name in each.names
        if (verdict := dossier.flaw.affects_version(name)) is not None
    ]
    if any(verdict for verdict, _ in installed) != affected:
        return None
    return next((reading for verdict, reading in installed if verdict == affected), None)


def _vulnerable(dossier: Dossier, _: Sequence[Finding]) -> Backing:
    if fixed := _versions(dossier, affected=False):
        return Backing(
            "contradicted", f"The installed {fixed.quote} is outside the affected versions.", fixed
        )
    if paths := _chains(dossier, Outcome.PATH):
        return Backing(
            "backed",
            f"The analyzer found a path from the application to {paths[0].function}. "
            "Its links can be spurious, and attacker control was not proved.",
        )
    if no_paths := _chains(dossier, Outcome.NO_PATH):
        reason = f"The analyzer found no path to {_names(no_paths)}, and none to any other vulnerable function."
        return Backing("contradicted", reason, no_paths[0])
    if (use := _direct_use(dossier)) and dossier.flaw.functions:
        return Backing(
            "backed",
            f"The application calls {use.quote}{_in(use)}. Attacker control was not proved.",
        )
    if others := dossier.results.having(Outcome.PATH):
        reason = f"The only path found leads to {others[0].function} in {others[0].package}, which is not the vulnerable code."
        return Backing("short", reason, others[0])
    return Backing("short", "No tool result shows the application reaching the vulnerable code.")


def _reached(dossier: Dossier) -> Backing | None:
    if paths := _chains(dossier, Outcome.PATH):
        return Backing(
            "contradicted",
            f"The analyzer found a path from the application to {paths[0].function}.",
            paths[0],
        )
    # The RPM checker searches the vulnerable package's own source, which is bound to call it.
    if not dossier.analysis.package and (use := _direct_use(dossier)):
        return Backing("contradicted", f"The application itself uses {use.quote}{_in(use)}.", use)
    return None


def _not_reachable(dossier: Dossier, _: Sequence[Finding]) -> Backing:
    if reached := _reached(dossier):
        return reached
    no_paths, unlocated = _chains(dossier, Outcome.NO_PATH), _chains(dossier, Outcome.NEVER_LOCATED)
    missing = [
        name for name in dossier.flaw.functions if name not in {each.function for each in no_paths}
    ]
    if no_paths and not missing:
        reason = f"The analyzer located {_names(no_paths)} and found no path from the application."
        if not dossier.flaw.functions:
            reason += " The advisory names no function, so that choice was the agent's."
        pointers = (
            "function pointers" if dossier.analysis.language == "c" else "reflection or callbacks"
        )
        return Backing("backed", f"{reason} It can miss calls through {pointers}.")
    if unlocated := [each for each in unlocated if each.function in missing or not no_paths]:
        reason = f"The analyzer never located {_names(unlocated)}, so its negative result is no evidence."
        return Backing("short", reason, unlocated[0])
    untraced = (
        ", ".join(missing[:5]) + ", which the advisory names"
        if missing
        else "the vulnerable package"
    )
    return Backing("short", f"No call chain was traced for {untraced}.", next(iter(no_paths), None))


def _not_present(dossier: Dossier, _: Sequence[Finding]) -> Backing:
    if fixed := _versions(dossier, affected=False):
        return Backing("backed", f"The installed {fixed.quote} is outside the affected versions.")
    if shown := _reached(dossier) or _presence(dossier):
        return shown
    flaw = dossier.flaw
    for each in dossier.results.having(Outcome.PACKAGE_ABSENT):
        if flaw.is_package(each.package):
            return Backing(
                "backed",
                f"{each.call.tool} found no {each.package} in the inventory, and no result shows its code. A copy under another name could be missed.",
            )
    greps = [
        each
        for each in dossier.results.having(Outcome.NO_HITS)
        if each.call.tool == tools.SOURCE_GREP and not each.query.startswith(("logs:", "patch:"))
    ]
    if flaw.functions and all(
        any(mentions(each.query, name) for each in greps) for name in flaw.functions
    ):
        return Backing(
            "backed", f"{', '.join(flaw.functions[:5])} is nowhere in the package's source."
        )
    empty = dossier.results.having(
        Outcome.NO_HITS, Outcome.PACKAGE_NOT_INDEXED, Outcome.NEVER_LOCATED
    )
    reason = "No inventory lookup shows the package absent; empty searches do not, as the index can miss dependencies."
    return Backing("short", reason, next(iter(empty), None))


def _presence(dossier: Dossier) -> Backing | None:
    flaw = dossier.flaw
    for each in dossier.results:
        tool = each.call.tool
        located = each.outcome in (Outcome.NO_PATH, Outcome.FUNCTION_LISTED)
        if located and flaw.is_vulnerable(each.package, each.function):
            return Backing(
                "contradicted", f"{tool} located {each.function} in {each.package}.", each
            )
        for name in filter(is_distinctive, flaw.functions):
            if hit := next((hit for hit in each.hits if mentions(hit.content, name)), None):
                reason = f"{tool} found {name}{f' in {hit.source}' if hit.source else ''}."
                return Backing("contradicted", reason, each._replace(quote=name))
        if (located or each.outcome is Outcome.PACKAGE_PRESENT) and flaw.is_package(each.package):
            return Backing("contradicted", f"{tool} shows that {each.package} is shipped.", each)
        if each.outcome is Outcome.PACKAGE_ABSENT and (
            twin := next(filter(flaw.is_package, each.names), None)
        ):
            return Backing(
                "contradicted", f"{tool} lists {twin} in the inventory.", each._replace(quote=twin)
            )
    return None


def _by_a_condition(dossier: Dossier, findings: Sequence[Finding]) -> Backing:
    """A setting, dependency or defence: some sound search must have been about what the reason names."""
    label, flaw = dossier.analysis.verdict.label or "", dossier.flaw
    grounds = " ".join(each.text for each in dossier.reason if not each.concedes)
    for name in (*flaw.functions, *dossier.analysis.advisory.packages):
        grounds = grounds.replace(name, " ")
    named = topics(grounds)
    flawed = {
        each.question
        for each in findings
        if each.severity != "low" and each.kind in _SPOILS_AN_ANSWER
    }
    unsound = {
        id(reading)
        for each in dossier.inquiries
        if each.number in flawed
        for reading in each.results
    }
    for each in dossier.results:
        asked = topics(each.query)
        if id(each) in unsound or len(asked & named) < max(1, len(asked) / 2):
            continue
        code = " ".join(hit.content for hit in each.hits if hit.in_application)
        if len(asked & named & topics(code)) >= len(asked & named) / 2:
            return Backing(
                "backed",
                f"{each.call.tool} returned the application's code or settings for '{each.query[:80]}', which the reason names. Code cannot tell whether that stops the attack.",
            )
        absent = each.outcome in (*SEARCHED, Outcome.PACKAGE_ABSENT) and not code
        if absent and label.startswith("requires_") and asked & topics(flaw.text):
            return Backing(
                "backed",
                f"{each.call.tool} found no '{each.query[:80]}' in the application, which the advisory says the flaw needs. It could still be set at deployment.",
            )
    return Backing(
        "short", f"No tool result shows the condition or defence that {label} relies on."
    )


_SPOILS_AN_ANSWER = (
    "no_answer",
    "unsupported_claim",
    "answer_contradicts_tool",
    "invented_citation",
)
_RULES: dict[str, Callable[[Dossier, Sequence[Finding]], Backing]] = {
    "vulnerable": _vulnerable,
    "code_not_reachable": _not_reachable,
    "code_not_present": _not_present,
    "false_positive": _not_present,
}


def _names(readings: Sequence[Reading]) -> str:
    return ", ".join(list(dict.fromkeys(each.function for each in readings))[:5])


def _in(use: Reading) -> str:
    return f" in {use.names[0]}" if use.names[0] else ""

"""For each label, what the tool results must show. Only evidence about the flaw counts."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from secjudge.cve.evidence import tools
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.names import files_in_text, is_distinctive, mentions, topics
from secjudge.cve.evidence.readings import Outcome, Reading
from secjudge.cve.model import Finding
from secjudge.cve.verdict.conditions import condition_shown


class Backing(NamedTuple):
    standing: Literal["backed", "contradicted", "short"]
    reason: str
    reading: Reading | None = None
    """The result that settles it."""


def backing_of(dossier: Dossier, findings: Sequence[Finding]) -> Backing:
    label = dossier.analysis.verdict.label or ""
    if rule := _RULES.get(label):
        return rule(dossier)
    if reason := condition_shown(dossier, findings):
        return Backing("backed", reason)
    return Backing("short", f"No tool result shows the condition or defence behind {label}.")


def _vulnerable(dossier: Dossier) -> Backing:
    if fixed := _unaffected_version(dossier):
        return fixed._replace(standing="contradicted")
    if paths := dossier.results.of_the_flaw(Outcome.PATH):
        caveat = "Its links can be spurious, and attacker control was not proved."
        return Backing("backed", f"{_path_found(paths[0])} {caveat}")
    if no_paths := dossier.results.of_the_flaw(Outcome.NO_PATH):
        return Backing("contradicted", _no_path_found(no_paths), no_paths[0])
    if dossier.flaw.functions and (use := _direct_use(dossier)):
        return Backing("backed", f"{use.reason} No path was traced, nor attacker control proved.")
    if others := dossier.results.having(Outcome.PATH):
        target = f"{others[0].function} in {others[0].package}"
        return Backing("short", f"The path found leads to {target}, not to the flaw.", others[0])
    return Backing("short", "No tool result shows the application reaching the vulnerable code.")


def _not_reachable(dossier: Dossier) -> Backing:
    if reached := _reached(dossier):
        return reached
    named = dossier.flaw.functions
    no_paths = [
        each
        for each in dossier.results.of_the_flaw(Outcome.NO_PATH)
        if named or _fits(dossier, each)
    ]
    if dossier.results.package_shipped:  # Then another package's copy of the code says nothing.
        no_paths = [each for each in no_paths if dossier.flaw.is_package(each.package)]
    missing = [name for name in named if name not in {each.function for each in no_paths}]
    if no_paths and not missing:
        choice = "" if named else " The advisory names no function, so the choice was the agent's."
        unseen = (
            "function pointers" if dossier.analysis.language == "c" else "reflection or callbacks"
        )
        reason = f"{_no_path_found(no_paths)}{choice} It can miss calls through {unseen}."
        paths = dossier.results.having(Outcome.PATH)
        if near := [each for each in paths if dossier.flaw.is_package(each.package)]:
            reason += f" It did find a path to {_names(near)}, in the same package."
        return Backing("backed", reason)
    unlocated = dossier.results.of_the_flaw(Outcome.NEVER_LOCATED)
    if unlocated := [each for each in unlocated if each.function in missing or not no_paths]:
        reason = f"The analyzer never located {_names(unlocated)}, so its result is no evidence."
        return Backing("short", reason, unlocated[0])
    untraced = (
        f"{', '.join(missing[:5])} in the vulnerable package, which the advisory names"
        if missing
        else "a function that fits the advisory"
    )
    return Backing("short", f"No call chain was traced for {untraced}.", next(iter(no_paths), None))


def _fits(dossier: Dossier, chain: Reading) -> bool:
    """Any function of a package is easy to show unreachable. It must be a likely way in."""
    told = f"{dossier.analysis.advisory.description} {' '.join(dossier.analysis.checklist[:1])}"
    in_a_named_file = any(name in (chain.call.output or "")[:500] for name in files_in_text(told))
    words = topics(chain.function) - topics("get set new init version")
    return mentions(told, chain.function) or in_a_named_file or bool(words & topics(told))


def _not_present(dossier: Dossier) -> Backing:
    results, named = dossier.results, dossier.flaw.functions
    if settled := _unaffected_version(dossier) or _reached(dossier) or _shipped(dossier):
        return settled
    if absent := results.package_absent:
        found = f"{absent.call.tool} found the vulnerable package in no inventory"
        return Backing(
            "backed", f"{found}, and no result shows its code. A renamed copy could be missed."
        )
    # Unlike the keyword index, grep reads every file.
    greps = " ".join(
        each.query
        for each in results.having(Outcome.NO_HITS)
        if each.call.tool == tools.SOURCE_GREP and not each.query.startswith(("logs:", "patch:"))
    )
    if named and all(mentions(greps, name) for name in named):
        return Backing("backed", f"{', '.join(named[:5])} is nowhere in the package's source.")
    empty = results.having(Outcome.NO_HITS, Outcome.PACKAGE_NOT_INDEXED, Outcome.NEVER_LOCATED)
    reason = "No inventory shows the package absent, and an empty search can miss a dependency."
    return Backing("short", reason, next(iter(empty), None))


_RULES: dict[str, Callable[[Dossier], Backing]] = {
    "vulnerable": _vulnerable,
    "code_not_reachable": _not_reachable,
    "code_not_present": _not_present,
    "false_positive": _not_present,
}


def _reached(dossier: Dossier) -> Backing | None:
    if paths := dossier.results.of_the_flaw(Outcome.PATH):
        return Backing("contradicted", _path_found(paths[0]), paths[0])
    # The RPM checker searches the vulnerable package's own source, which is bound to call it.
    return None if dossier.analysis.package else _direct_use(dossier)


def _direct_use(dossier: Dossier) -> Backing | None:
    flaw, results = dossier.flaw, dossier.results
    chosen = (each.function for each in results if flaw.is_vulnerable(each.package, each.function))
    for name in dict.fromkeys([*flaw.functions, *chosen]):
        if use := results.application_use(name):
            where = f" in {use.names[0]}" if use.names[0] else ""
            return Backing("contradicted", f"The application itself uses {name}{where}.", use)
    return None


def _shipped(dossier: Dossier) -> Backing | None:
    for outcome in (Outcome.NO_PATH, Outcome.FUNCTION_LISTED):
        for located in dossier.results.of_the_flaw(outcome):
            reason = f"{located.call.tool} located {located.function} in {located.package}."
            return Backing("contradicted", reason, located)
    for reading in dossier.results:
        for name in filter(is_distinctive, dossier.flaw.functions):
            if hit := next((hit for hit in reading.hits if mentions(hit.content, name)), None):
                reason = (
                    f"{reading.call.tool} found {name}{f' in {hit.source}' if hit.source else ''}."
                )
                return Backing("contradicted", reason, reading._replace(quote=name))
    if shown := dossier.results.package_shipped:
        return Backing(
            "contradicted", f"{shown.call.tool} shows that {shown.package} is shipped.", shown
        )
    return None


def _unaffected_version(dossier: Dossier) -> Backing | None:
    """Every installed version that the advisory has a range for is outside it."""
    installed = [
        (affected, name, reading)
        for reading in dossier.results.having(Outcome.PACKAGE_PRESENT)
        for name in reading.names
        if (affected := dossier.flaw.may_affect(name)) is not None
    ]
    if not installed or any(affected for affected, _, _ in installed):
        return None
    _, name, reading = installed[0]
    reason = f"The installed {name} is outside the affected versions."
    return Backing("backed", reason, reading._replace(quote=name))


def _path_found(chain: Reading) -> str:
    return f"The analyzer found a path from the application to {chain.function}."


def _no_path_found(chains: Sequence[Reading]) -> str:
    return f"The analyzer located {_names(chains)} and found no path from the application."


def _names(readings: Sequence[Reading]) -> str:
    return ", ".join(list(dict.fromkeys(each.function for each in readings))[:5])

"""`code_not_reachable`: an analyzer located all the flawed code, and nothing shipped uses it."""

import re

from secjudge.cve.facts.copies import (
    affected_packages,
    starts_by_itself,
    untraced_copies,
)
from secjudge.cve.facts.model import (
    BrokenLink,
    CallPath,
    Facts,
    NoPath,
    NotLocated,
    Traced,
    Use,
)
from secjudge.cve.facts.paths import (
    is_in_the_package,
    is_of,
    is_of_the_flaw,
)
from secjudge.cve.proof.argument import (
    Argument,
    Weight,
    how_to_settle,
    how_to_trace,
    listed,
    package_of,
    place_of,
)


def is_unreachable(facts: Facts) -> Argument:
    argument = Argument("code_not_reachable", "no_path")
    _object_to_paths_and_uses(argument, facts)
    vulnerability = facts.vulnerability
    refuted = {each.of_call for each in facts.of(BrokenLink)}
    no_paths = [x for x in facts.of(NoPath) if x.origin != "trace" or x.call not in refuted]
    if whole := [each for each in no_paths if each.symbol is None]:
        argument.rests_on(whole[0], f"An analyzer finds no path to the flaw in {whole[0].package}.")
    else:
        _cover_each_symbol(argument, facts, no_paths)
        for fact, copy in untraced_copies(facts, no_paths) if argument.grounds else ():
            argument.object("doubt", f"No analyzer traced {copy}.", f"Trace {copy} too.", fact)
    for package in filter(starts_by_itself, affected_packages(vulnerability)):
        if argument.grounds:
            argument.object(
                "doubt",
                f"{package} starts by itself and calls the product, so no path proves nothing.",
                f"Check whether {package} serves requests in production, and record a review.",
            )
    return argument


def _cover_each_symbol(argument: Argument, facts: Facts, no_paths: list[NoPath]) -> None:
    vulnerability = facts.vulnerability
    missing = []
    for symbol in vulnerability.symbols + vulnerability.suspects:
        if found := next((x for x in no_paths if is_of(x, symbol, vulnerability)), None):
            argument.rests_on(found, f"The analyzer located {symbol} and found no path to it.")
        else:
            missing.append(symbol)
    needed = [each for each in missing if each in vulnerability.symbols]
    names, package = listed(needed or missing), package_of(facts)
    flaw = listed(needed) or f"the flawed code of {package}"
    in_the_package = any(is_in_the_package(each, vulnerability) for each in no_paths)
    if missing and argument.grounds:
        weight: Weight = "unproven" if needed else "unverifiable"
        next_step = f"Trace {names}, which the advisory also names."
        argument.object(weight, f"No analyzer located {names} in {package}.", next_step)
    elif in_the_package and not vulnerability.symbols:
        reason = "The advisory names no function, so code cannot tell what had to be traced."
        next_step = (
            f"Trace each function of {package} that the fix for {vulnerability.ids[0]} changes."
        )
        argument.object("unverifiable", reason, next_step)
    elif not argument.grounds and (tried := [*facts.of(NotLocated), *facts.of(Traced)]):
        reason = f"The analyzer never located {flaw}, so its answer shows nothing."
        argument.object("unproven", reason, how_to_trace(facts, flaw), tried[0])
    elif not argument.grounds:
        reason = f"No analyzer traced {flaw}, and a dependency can call what the product does not."
        has_source = "source" in facts.origins
        argument.object(
            "unverifiable",
            reason,
            how_to_trace(facts, flaw) if has_source else how_to_settle(facts, about_calls=True),
        )


def _object_to_paths_and_uses(argument: Argument, facts: Facts) -> None:
    vulnerability = facts.vulnerability
    names = {each.name for each in vulnerability.symbols + vulnerability.suspects}
    for path in facts.of(CallPath):
        owners = {each.owner for each in path.links}
        if "test" in owners and owners <= {"test", "dependency"}:
            continue
        reason = f"An analyzer found a path to {path.symbol or path.package}."
        next_step = f"Read the path to {path.symbol or path.package}, and record a review."
        words = {word for each in path.links for word in re.findall(r"[\w$]+", each.code)}
        if is_of_the_flaw(path, vulnerability):
            argument.object("contradicted" if path.links else "doubt", reason, next_step, path)
        elif names & words or (
            is_in_the_package(path, vulnerability) and not vulnerability.symbols
        ):
            argument.object("doubt", reason, next_step, path)
    uses = (x for x in facts.of(Use) if x.symbol and x.owner in ("product", "unknown"))
    for use in sorted(uses, key=lambda each: (each.link != "resolved", each.how != "call")):
        is_sure = use.link != "possible" and use.how in ("call", "value")
        is_sure = is_sure and use.owner == "product" and use.symbol in vulnerability.symbols
        argument.object(
            "contradicted" if is_sure else "doubt",
            f"{place_of(use)} {'uses' if is_sure else 'may use'} {use.symbol}.",
            f"Check whether an attacker's input reaches {use.symbol} at {place_of(use)}.",
            use,
        )

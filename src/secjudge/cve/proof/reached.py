"""`vulnerable`: shipped code reaches a flawed symbol of an affected copy."""

from secjudge.cve.facts.code import language_of
from secjudge.cve.facts.copies import (
    affected_packages,
    listing_of,
    shipped_copies,
    version_in,
)
from secjudge.cve.facts.model import (
    BrokenLink,
    CallPath,
    Defined,
    Facts,
    NoPath,
    NotLinked,
    Patched,
    Traced,
    Use,
    Withdrawn,
)
from secjudge.cve.facts.paths import false_link, is_in_the_package, is_of_the_flaw, unlike_its_file
from secjudge.cve.proof.argument import (
    Argument,
    Weight,
    how_to_settle,
    how_to_trace,
    listed,
    package_of,
    place_of,
)


def is_reached(facts: Facts) -> Argument:
    argument = Argument("vulnerable", "path")
    refuted = {each.of_call: each for each in facts.of(BrokenLink)}
    paths = [each for each in facts.of(CallPath) if is_of_the_flaw(each, facts.vulnerability)]
    false_paths = Argument("vulnerable", "path")
    for path in paths:
        start = next((each for each in path.links if each.owner == "product"), None)
        broken = refuted.get(path.call) if path.origin == "trace" else None
        trace_again = how_to_trace(facts, str(path.symbol or path.package))
        if (
            problem := broken.problem
            if broken
            else false_link(path) or unlike_its_file(path, facts)
        ):
            reason = f"The path to {path.symbol} is not real: {problem}."
            false_paths.object("contradicted", reason, trace_again, broken or path)
        elif start:
            argument.rests_on(path, f"A path leads from {start.path} to {path.symbol}.")
        else:
            reason = f"The path to {path.symbol} does not start in code that surely ships."
            false_paths.object("unproven", reason, trace_again, path)
    if not argument.grounds:
        argument.proof = "use"
        for use in (each for each in facts.of(Use) if _proves_a_call(each, facts)):
            if use.origin != "trace" or use.call not in refuted:
                argument.rests_on(use, f"{place_of(use)} calls {use.symbol}.")
    if not argument.grounds:  # A false path takes nothing from another proof.
        argument.objections += false_paths.objections
        _say_what_is_lacking(argument, facts)
    _object_to_a_flaw_that_is_gone(argument, facts)
    return argument


def _proves_a_call(use: Use, facts: Facts) -> bool:
    if (use.how, use.owner, use.link) != ("call", "product", "resolved") or use.only_tests_import:
        return False
    if use.origin == "trace" and "source" in facts.origins:
        return False  # A hit is a fragment. Were it a real call, the whole file would show it.
    if use.symbol and use.symbol.parameters and language_of(use.path) == "java":
        return False  # A call's text does not tell which overload it is of.
    if any(each.origin == "scan" for each in facts.of(NoPath)):
        return False  # The scanner saw what is really built, and this file may not be.
    located = [each.path or "" for each in facts.of(Traced)]
    is_the_products_own = language_of(use.path) in ("c", "cpp") and any(
        each.symbol == use.symbol and not facts.vulnerability.has_file(each.path)
        for each in facts.of(Defined)
        if each.path and not any(path.endswith(f"/{each.path}") for path in located)
    )
    return use.symbol in facts.vulnerability.symbols and (
        facts.vulnerability.in_product or not is_the_products_own
    )


def _say_what_is_lacking(argument: Argument, facts: Facts) -> None:
    vulnerability = facts.vulnerability
    package = package_of(facts)
    flaw = listed(vulnerability.symbols) or f"the flawed code of {package}"
    into_the_package = [x for x in facts.of(CallPath) if is_in_the_package(x, vulnerability)]
    if into_the_package and not vulnerability.symbols:
        path = into_the_package[0]
        argument.rests_on(path, f"A path leads to {path.symbol} in {package}.")
        reason = f"The advisory names no function, so code cannot tell if {path.symbol} is flawed."
        next_step = f"Check in the fix for {vulnerability.ids[0]} whether {path.symbol} is flawed."
        argument.object("unverifiable", reason, next_step)
        return
    show_a_call = f"Show a call from shipped code to {flaw}."
    for traced in facts.of(Traced):
        if isinstance(traced, NoPath) and is_in_the_package(traced, vulnerability):
            reason = f"The analyzer found no path to {traced.symbol or flaw}."
            weight: Weight = "contradicted" if traced.origin == "scan" else "unproven"
            argument.object(weight, reason, show_a_call, traced)
    if facts.of(Traced):
        reason = f"No analyzer found a path to {flaw}."
        argument.object("unproven", reason, how_to_trace(facts, flaw))
    for_the_version = None if "sbom" in facts.origins else how_to_settle(facts)
    for use in facts.of(Use):
        if use.only_tests_import:
            reason = f"{place_of(use)} calls {use.symbol}, but only tests import that package."
            argument.object("unproven", reason, show_a_call, use)
        elif use.symbol and (use.how, use.owner) == ("call", "product") and use.link != "possible":
            reason = f"{place_of(use)} calls {use.symbol}, which may or may not be the flaw."
            next_step = f"Confirm that {place_of(use)} calls flawed code of an affected {package}."
            argument.object("unverifiable", reason, for_the_version or next_step, use)
    reason = f"Nothing shows that shipped code calls {flaw}."
    argument.object("unverifiable", reason, how_to_settle(facts, about_calls=True))


def _object_to_a_flaw_that_is_gone(argument: Argument, facts: Facts) -> None:
    vulnerability = facts.vulnerability
    review = f"Check that, and record {vulnerability.ids[0]} as not affected in a review."
    for withdrawn in facts.of(Withdrawn):
        argument.object("contradicted", "The advisory is withdrawn.", review, withdrawn)
    for patch in facts.of(Patched):
        if patch.applied:
            argument.object("contradicted", f"{patch.path} applies its patch.", review, patch)
        else:
            next_step = f"Check whether the build applies the patch that {patch.path} names."
            argument.object("doubt", f"{patch.path} may hold a fix for it.", next_step, patch)
    for unlinked in facts.of(NotLinked) if not facts.of(CallPath) else ():
        reason = f"No flawed part of {unlinked.package} is built in."
        argument.object("contradicted", reason, review, unlinked)
    packages = affected_packages(vulnerability)
    copies = [each for package in packages for each in shipped_copies(facts, package)]
    versions = [each for each in copies if each.version]
    affects = [vulnerability.affects(each.package, each.version) for each in versions]
    for copy, is_affected in zip(versions, affects, strict=True):
        # A trace does not show which copy serves a call, as the source does.
        if any(affects) and not (copy.is_replacement and copy.origin == "trace"):
            continue
        if is_affected is False:
            ranges = " or ".join(
                vulnerability.ranges[vulnerability.listed(copy.package) or packages[0]]
            )
            reason = f"{copy.package} {copy.version} is installed, and only {ranges} is affected."
            is_sure = copy.ships and not any(affects)
            argument.object("contradicted" if is_sure else "doubt", reason, review, copy)
        elif is_affected is None and vulnerability.may_be_fixed(copy.package, copy.version or ""):
            reason = f"Code cannot tell whether {copy.package} {copy.version} is affected."
            next_step = f"Pass the OSV record of {vulnerability.ids[0]} with --advisories."
            argument.object("unverifiable", reason, next_step, copy)
    for path in facts.of(CallPath):
        version = version_in(path.path or "", path.package)
        if vulnerability.affects(path.package, version) is False:
            reason = f"The path leads into version {version}, which is not affected."
            argument.object("contradicted", reason, review, path)
    lists = [[x for x in listing_of(facts, each) if not x.gap] for each in packages]
    if packages and all(lists) and not copies:
        reason = f"A complete inventory does not have {listed(packages)}."
        argument.object("doubt", reason, how_to_settle(facts), lists[0][0])

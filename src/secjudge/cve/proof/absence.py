"""`code_not_present` and `false_positive`: no affected copy of the flawed code ships."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import PurePosixPath
from posixpath import dirname

from secjudge.cve.facts.code import language_of, suffixes_of
from secjudge.cve.facts.copies import (
    affected_packages,
    listing_of,
    named_only_in_the_text,
    other_copies,
    rules_out,
    shipped_copies,
)
from secjudge.cve.facts.model import (
    CallPath,
    Defined,
    Excerpt,
    Fact,
    Facts,
    Installed,
    Inventory,
    NoMatch,
    NoPath,
    NotLinked,
    NotLocated,
    Use,
    Withdrawn,
)
from secjudge.cve.facts.packages import Package, is_same, short_name
from secjudge.cve.facts.paths import is_in_the_package, is_of_the_flaw
from secjudge.cve.facts.symbols import Symbol
from secjudge.cve.proof.argument import (
    Argument,
    Weight,
    how_to_settle,
    listed,
    package_of,
    place_of,
)


def code_is_absent(facts: Facts, label: str) -> Argument:
    if withdrawals := facts.of(Withdrawn):
        shows = f"The advisory for {facts.vulnerability.ids[0]} is withdrawn."
        return Argument("false_positive", "withdrawn", [(withdrawals[0], shows)])
    argument = _by_a_whole_search(facts) or _by_the_packages(facts)
    if argument.proof != "unaffected_version":
        next_step_for = cache(partial(_after_a_sign, facts))
        for weight, fact, reason in _signs_of_the_code(facts):
            argument.object(weight, reason, next_step_for(weight), fact)
    for fact, clause in other_copies(facts):
        where = fact.path or getattr(fact, "package", None)
        next_step = f"Find out whether {where} holds the flawed code."
        argument.object("doubt", f"A copy may hide elsewhere: {clause}.", next_step, fact)
    if not argument.holds and (failed := _failed_attempt(facts)):
        argument.object("unproven", failed[1], how_to_settle(facts), failed[0])
    if label == "false_positive" and argument.proof == "package_absent":
        argument.label = label
    return argument


def _by_the_packages(facts: Facts) -> Argument:
    """Each affected package is absent, or not linked, or there only in fixed versions."""
    argument = Argument("code_not_present", "package_absent")
    packages = affected_packages(facts.vulnerability)
    unlisted: list[Package] = []
    for package in packages:
        copies = shipped_copies(facts, package)
        not_linked = [each for each in facts.of(NotLinked) if is_same(each.package, package)]
        complete = [each for each in listing_of(facts, package) if rules_out(facts, each, package)]
        if not_linked:
            argument.proof = "code_absent"
            argument.rests_on(not_linked[0], f"No flawed part of {package} is built in.")
        elif copies:
            _weigh_versions(argument, facts, package, copies)
        elif complete:
            argument.rests_on(complete[0], f"A complete inventory has nothing like {package}.")
        else:
            unlisted.append(package)
    # An inventory that pins one of the advisory's packages would pin the others too.
    if argument.proof == "unaffected_version":
        unlisted = [each for each in unlisted if not listing_of(facts, each)]
    for other in named_only_in_the_text(facts) if argument.grounds else ():
        reason = f"The advisory's text also names {other}, which nothing rules out."
        argument.object("doubt", reason, f"Find out whether an affected {other} ships.")
    if unlisted or not packages:
        reason = (
            f"Nothing shows which version of {listed(unlisted) or 'the package'} ships, if any."
        )
        argument.object("unverifiable", reason, how_to_settle(facts))
    return argument


def _weigh_versions(
    argument: Argument, facts: Facts, package: Package, copies: list[Installed]
) -> None:
    affects = {each: facts.vulnerability.affects(package, each.version) for each in copies}
    ranges = " or ".join(facts.vulnerability.ranges[package])
    for copy in (each for each in copies if affects[each]):
        reason = f"{package} {copy.version} is installed, and {ranges} is affected."
        if package.ecosystem == "golang":
            reason += " Go builds in only the packages that are imported, so that settles nothing."
            argument.object("unverifiable", reason, how_to_settle(facts), copy)
        else:
            next_step = f"Upgrade {package}, or show that its flawed code is never run."
            argument.object("contradicted" if copy.ships else "unproven", reason, next_step, copy)
    fixed = [each for each in copies if affects[each] is False]
    for copy in fixed:
        argument.rests_on(copy, f"{package} {copy.version} is outside the affected {ranges}.")
        if later := facts.vulnerability.later_release(copy.package, copy.version or ""):
            reason = f"The advisory's text also names {later}, which its ranges do not."
            next_step = f"Pass the OSV record of {facts.vulnerability.ids[0]} with --advisories."
            argument.object("doubt", reason, next_step, copy)
    if fixed and not any(affects.values()):
        argument.proof = "unaffected_version"
    for copy in (each for each in copies if each.version and affects[each] is None):
        reason = f"Code cannot tell whether version {copy.version} of {package} is affected."
        argument.object("unverifiable", reason, how_to_settle(facts), copy)
    # A range in a manifest is settled by the lock file beside it, and by no other.
    settled = {dirname(each.path or "") for each in fixed if each.every_copy}
    for copy in (each for each in copies if fixed and not each.version):
        if copy.origin == "trace" and (not copy.path or dirname(copy.path) in settled):
            continue
        reason = f"There is another copy of {package}, whose version is not known."
        next_step = f"Find the version of the copy of {package} that {copy.path} has."
        argument.object("doubt", reason, next_step, copy)
    if not any(each.every_copy and (each.ships or each.origin == "trace") for each in fixed):
        reason = f"{package} is there, and nothing shows the version of every copy that ships."
        argument.object("unverifiable", reason, how_to_settle(facts), None if fixed else copies[0])


def _by_a_whole_search(facts: Facts) -> Argument | None:
    vulnerability = facts.vulnerability
    named = {PurePosixPath(each).suffix for each in vulnerability.files}
    seen = (each.path for each in facts.of(Excerpt) if each.owner != "test")
    needed = named or suffixes_of(vulnerability.language, vulnerability.description, seen)
    whole = [
        each
        for each in facts.of(NoMatch)
        if each.scope == "everything"
        and not each.gap
        and (not each.suffixes or (needed and needed <= set(each.suffixes)))
    ]

    def search_for(symbol: Symbol) -> NoMatch | None:
        return next((each for each in whole if each.pattern == symbol.name), None)

    searches = [search_for(each) for each in vulnerability.symbols + vulnerability.suspects]
    # An installed package is not in the searched source, whose silence says nothing of it.
    is_installed = any(shipped_copies(facts, each) for each in vulnerability.ranges)
    if is_installed or not (vulnerability.symbols and all(searches)):
        return None
    grounds: list[tuple[Fact, str]] = [
        (each, f"A search of all the source finds no {each.pattern}.") for each in searches if each
    ]
    return Argument("code_not_present", "code_absent", grounds)


def _signs_of_the_code(facts: Facts) -> Iterator[tuple[Weight, Fact, str]]:
    vulnerability = facts.vulnerability
    # A fixed version has the function too, so with no version a sight of it refutes nothing.
    refutes: Weight = "contradicted"
    if any(vulnerability.ranges.values()) and not _has_an_affected_copy(facts):
        refutes = "unproven"
    for traced in (*facts.of(CallPath), *facts.of(NoPath)):
        if is_in_the_package(traced, vulnerability):
            weight: Weight = refutes if is_of_the_flaw(traced, vulnerability) else "doubt"
            yield (
                weight,
                traced,
                f"An analyzer found {traced.symbol or traced.package} in the build.",
            )
    package = package_of(facts)
    for use in (each for each in facts.of(Use) if each.owner != "test"):
        what = use.symbol or package
        is_sure = use.owner == "product" and use.link == "resolved" and use.how != "import"
        verb = "imports" if use.how == "import" else "uses"
        yield refutes if is_sure else "doubt", use, f"{place_of(use)} {verb} {what}."
    for defined in facts.of(Defined):
        if vulnerability.may_name(defined.symbol) and vulnerability.has_file(defined.path or ""):
            yield "doubt", defined, f"{place_of(defined)} defines {defined.symbol}."
    names = [short_name(each) for each in affected_packages(vulnerability)]
    for excerpt in (each for each in facts.of(Excerpt) if each.owner != "test"):
        path = excerpt.path or ""
        in_a_manifest = not language_of(path) and any(name in excerpt.text for name in names)
        if (in_a_manifest or vulnerability.has_file(path)) and not facts.of(NotLinked):
            yield "doubt", excerpt, f"{place_of(excerpt)} shows a sign of {listed(names)}."


def _has_an_affected_copy(facts: Facts) -> bool:
    return any(facts.vulnerability.affects(x.package, x.version) for x in facts.of(Installed))


def _after_a_sign(facts: Facts, weight: Weight) -> str:
    if weight == "contradicted" and _has_an_affected_copy(facts):
        return f"Upgrade {package_of(facts)}, or review that use of it and record a decision."
    return how_to_settle(facts)


def _failed_attempt(facts: Facts) -> tuple[Fact, str] | None:
    """A look-up by the agent that seems to show an absence, and does not."""
    vulnerability = facts.vulnerability
    packages = affected_packages(vulnerability)
    for traced in facts.of(NotLocated):
        return traced, f"The analyzer never located {traced.symbol}, which shows no absence."
    for inventory in (each for each in facts.of(Inventory) if each.origin == "trace"):
        asked = inventory.named or inventory.containing
        if asked and not any(inventory in listing_of(facts, each) for each in packages):
            return inventory, f"A look-up of {asked} says nothing of {listed(packages)}."
    # Once the version is known, searches are part of an argument for a judge to weigh.
    is_known = any(x.version for each in packages for x in shipped_copies(facts, each))
    names = {*map(str, packages), *map(short_name, packages)}
    for search in (each for each in facts.of(NoMatch) if each.origin == "trace" and packages):
        if is_known and search.pattern not in names:
            continue
        narrowed = search.suffixes and f"it read only {listed(search.suffixes)} files"
        if gap := search.gap or narrowed:
            return search, f"The search for {search.pattern[:80]} shows no absence: {gap}."
    return None

"""What an analyzer really traced, and whether the code shown for a path bears the path out."""

import re
from itertools import pairwise, takewhile

from secjudge.cve.facts.code import code_of
from secjudge.cve.facts.model import CallPath, Defined, Excerpt, Facts, Link, NoPath, Traced, Use
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.packages import comes_with_the_language, import_names, short_name
from secjudge.cve.facts.symbols import Symbol, declared_in, is_distinctive, parameters_in
from secjudge.cve.facts.vulnerability import Vulnerability


def is_in_the_package(traced: Traced, vulnerability: Vulnerability) -> bool:
    """The file that was found outranks the name that was asked for."""
    if traced.origin == "scan":  # A scanner matches the advisory by its id.
        return True
    is_listed = vulnerability.listed(traced.package) is not None
    if not traced.path or comes_with_the_language(traced.package):
        return is_listed
    if owner_of(traced.path) == "test":
        return False
    is_own = vulnerability.in_product and owner_of(traced.path) == "product"
    return vulnerability.has_file(traced.path) or (is_listed and is_own)


def is_of(traced: Traced, flawed: Symbol, vulnerability: Vulnerability) -> bool:
    """Whether it is surely this symbol that was traced, and not a namesake."""
    if not is_in_the_package(traced, vulnerability):
        return False
    if traced.symbol is None:
        return True
    return (
        flawed.name == traced.symbol.name
        and flawed.container in ("", traced.symbol.container)
        and (not traced.path or _lies_in(traced.path, flawed.module))
        and not _is_another_overload(traced, flawed)
    )


def _lies_in(path: str, module: str) -> bool:
    parts = re.split("[/.]", module)
    if len(parts) < 2:
        return True
    if not path.endswith((".go", ".java")):
        return set(parts[1:]) <= set(re.split("[/.@]", path))
    # There a package is exactly one folder. Java's nested classes follow it in the name.
    folder = re.split("[/.]", re.sub(r"@[^/]*", "", path.rpartition("/")[0]))
    if path.endswith(".java"):
        parts = list(takewhile(lambda each: not each[:1].isupper(), parts))
    return all(one == other for one, other in zip(reversed(parts), reversed(folder), strict=False))


def _is_another_overload(traced: Traced, flawed: Symbol) -> bool:
    if not (flawed.parameters and (traced.path or "").endswith(".java")):
        return False
    links = traced.links if isinstance(traced, CallPath) else ()
    code = traced.code if isinstance(traced, NoPath) else "".join(x.code for x in links[:1])
    return parameters_in(code) != flawed.parameters


def is_of_the_flaw(traced: Traced, vulnerability: Vulnerability) -> bool:
    flawed = vulnerability.symbols
    return traced.origin == "scan" or any(is_of(traced, each, vulnerability) for each in flawed)


def false_link(path: CallPath) -> str | None:
    """What is wrong between the symbol and the product, as a clause. Analyzers link by name."""
    package_names = {short_name(path.package), *import_names(path.package)}
    for place, (callee, caller) in enumerate(pairwise(path.links)):
        symbol = declared_in(callee.code) or (path.symbol if place == 0 else None)
        if symbol and _shows_its_body(caller):
            code = code_of(caller.path, caller.code)
            calls = [each for each in code.mentions(symbol.name) if each.how in ("call", "value")]
            if not calls:
                return f"the caller in {caller.path} makes no call to {symbol.name}"
            names = {*package_names, *re.split(r"[/.]", callee.path), symbol.container} - {""}
            is_last = caller.owner != callee.owner
            if is_last and not any(
                _may_reach(x.qualifiers, symbol, callee, caller, names) for x in calls
            ):
                return f"the caller in {caller.path} calls another package's {symbol.name}"
        if caller.owner == "product":
            break
    return None


def unlike_its_file(path: CallPath, facts: Facts) -> str | None:
    """Other results can show the caller's file, with the name there only as text or another's."""
    if not (path.symbol and path.links[1:] and (caller := path.links[1]).owner == "product"):
        return None
    name = path.symbol.name
    is_shown = any(each.path == caller.path and name in each.text for each in facts.of(Excerpt))
    is_called = any(
        each.how in ("call", "value") and (each.link != "possible" or not is_distinctive(name))
        for each in facts.of(Use)
        if each.path == caller.path and each.symbol and each.symbol.name == name
    )
    has_its_own = any(x.path == caller.path and x.symbol.name == name for x in facts.of(Defined))
    if is_shown and (has_its_own or not is_called):
        return f"what is shown of {caller.path} makes no call to the package's {name}"
    return None


def _shows_its_body(link: Link) -> bool:
    code = link.code.strip()
    if link.path.endswith(".py"):
        return bool(re.search(r"\)(?: *->[^:]+)?:\s*[^\s#]", code))
    return "{" in code and code.endswith(("}", "};"))


def _may_reach(
    qualifiers: tuple[str, ...], symbol: Symbol, callee: Link, caller: Link, names: set[str]
) -> bool:
    """Whether a call made on these names can be a call of the callee."""
    signature = callee.code.partition("{")[0]
    is_plain_function = (
        (callee.path.endswith(".go") and not symbol.container)
        or (callee.path.endswith(".py") and not re.search(r"\(\s*(?:self|cls)\b", signature))
        or (callee.path.endswith(".java") and "static " in signature)
    )
    if not qualifiers:
        return True
    if is_plain_function:
        # A parameter or variable of the package's name hides the package.
        name = re.escape(qualifiers[-1])
        hides = rf"\A[^{{\n]*[(,] *{name}\b(?!\.)|\b{name} *:?=(?!=)"
        return qualifiers[-1] in names and not re.search(hides, caller.code)
    return is_distinctive(symbol.name) or not names.isdisjoint(re.findall(r"\w+", caller.code))

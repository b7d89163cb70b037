"""What the advisory that the agent was given says is flawed, from its fields and its text."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from secjudge.cve.facts.packages import Package, ecosystem_of, is_alike, named
from secjudge.cve.facts.symbols import Symbol, is_distinctive, symbol_of
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.model import Analysis

_LONGEST_TEXT, _MOST_NAMES = 20_000, 60
_WITHDRAWN = re.compile(
    r"\A\W*(?:withdrawn(?: advisory)?|reject(?:ed reason)?)[ *]*(?:[*:]|This )[^\n.]*"
    r"|\bthis (?:advisory|cve(?: id)?|candidate) (?:has been|was) (?:withdrawn|rejected)[^\n.]*",
    re.IGNORECASE,
)
# A duplicate is withdrawn though its flaw is real.
_STILL_STANDS = re.compile(
    r"duplicate|in favou?r of|supersed|replaced by|reinstat|in error|restored", re.IGNORECASE
)
# Such a clause names the way out, not the flaw.
_REMEDY = re.compile(
    r"\b(?:workarounds?|mitigat\w+|instead|recommend\w*|users should|similar to|can still"
    r"|not affected|unaffected|not vulnerable|(?:is|are) safe)\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<![\w/.$-])[`'\"]?([A-Za-z_$][\w$]*(?:(?:[./#-]|::)[\w$]+)*)(\()?\)?[`'\"]?")
_FILE = re.compile(r".+\.(?:[ch]|cc|[ch]pp|cxx|go|pyx?|java|kt|scala|[cm]?[jt]s|rs|rb|php|cs|S)")
_JOINTS = {",", "and", "or", "and/or", "the", ""}
_FUNCTION = {"function", "method", "routine", "api", "symbol"}
_NO_FUNCTION = {
    *("package", "module", "library", "file", "parameter", "argument", "header", "field"),
    *("option", "setting", "flag", "attribute", "variable", "property", "directive", "keyword"),
    *("structure", "struct", "buffer", "extension", "project", "plugin", "protocol"),
}
_NO_NAME = {
    *("a", "an", "the", "this", "that", "these", "those", "all", "any", "some", "other", "same"),
    *("its", "each", "which", "vulnerable", "affected", "following", "certain", "several"),
    *("javascript", "typescript", "github", "gitlab", "macos", "ios", "ipv4", "ipv6", "dos"),
    *("redos", "websocket", "websockets", "freebsd", "openssl", "node.js", "e.g", "i.e"),
}
_OFF = re.compile(r"\b(?:disabled?|false|off|not|unless|without|unset)\b", re.IGNORECASE)


class _Name(NamedTuple):
    text: str
    is_function: bool
    """The text says so, of it or of the list that it stands in."""


def vulnerability_of(analysis: Analysis, located: Collection[str] = ()) -> Vulnerability:
    """`located` has the names that tools found to be functions, which tells them from words."""
    advisory, ecosystem = analysis.advisory, ecosystem_of(analysis.language)
    ranges: dict[Package, list[str]] = {}
    for text in (*advisory.packages, *advisory.affected_versions):
        package = named(text, ecosystem)[0]
        ranges[package] = advisory.affected_versions.get(text) or ranges.get(package, [])
    description = " ".join(advisory.description[:_LONGEST_TEXT].split())
    clauses = re.split(r"(?<=[.;!?]) |,? (?:but|while|whereas) ", description)
    clauses = [each for each in clauses if not _REMEDY.search(each)]
    symbols = list(map(symbol_of, advisory.functions))
    suspects: list[Symbol] = []
    for name in [each for clause in clauses for each in _names(clause)][:_MOST_NAMES]:
        symbol = symbol_of(name.text)
        is_sure = name.is_function and is_distinctive(symbol.name)
        if any(each.name == symbol.name for each in symbols):
            continue
        if is_sure or (symbol.name in located and not advisory.functions):
            symbols.append(symbol)
        elif not (advisory.functions or _is_a_package(name.text, ranges)):
            suspects.append(symbol)
    withdrawn = _WITHDRAWN.search(description)
    words = [each[1] for clause in clauses for each in _NAME.finditer(clause)]
    return Vulnerability(
        ids=[analysis.cve_id],
        description=advisory.description,
        ranges=ranges,
        imports=list(dict.fromkeys(each.module for each in symbols if "/" in each.module)),
        symbols=symbols,
        suspects=list(dict.fromkeys(each for each in suspects if each not in symbols)),
        files=[each for each in words if _FILE.fullmatch(each) and each.lower() not in _NO_NAME],
        settings=[name for clause in clauses for name in _settings(clause)],
        withdrawn=withdrawn[0] if withdrawn and not _STILL_STANDS.search(description) else None,
    )


def _names(clause: str) -> Iterator[_Name]:
    """The words that may be functions. A list, such as "A, B and C functions", goes together."""
    words = list(_NAME.finditer(clause))
    plain = ["", *(each[1].lower().removesuffix("s") for each in words), ""]
    start = 0
    while start < len(words):
        end = start + 1
        if _is_code(words[start]):
            for place in range(end, len(words)):
                if _is_code(words[place]) and place > 0:
                    joints = {each[1] for each in words[end:place]}
                    if joints or "," in clause[words[end - 1].end() : words[place].start()]:
                        end = place + 1
                        continue
                if words[place][1] not in _JOINTS:
                    break
        before, after = plain[start], plain[end + 1]
        listed = [each for each in words[start:end] if each[1] not in _JOINTS]
        said = after in _FUNCTION or (before in _FUNCTION and _is_code(words[start]))
        is_callee = plain[max(start - 1, 0) : start + 1] == ["call", "to"] or before == "calling"
        if (said and before == "the") or (_is_code(words[start]) and after not in _NO_FUNCTION):
            said = (said or any(each[2] for each in listed)) and not is_callee
            names = (each[1] for each in listed if each[1].lower() not in _NO_NAME)
            yield from (_Name(each, said) for each in names if not is_callee)
        start = end


def _is_code(word: re.Match[str]) -> bool:
    text = word[1]
    if _FILE.fullmatch(text) or "/" in text or "-" in text or text.isupper():
        return False
    name = symbol_of(text).name
    if name.endswith(("Error", "Exception")) or name in ("com", "org", "io", "sh", "yaml", "json"):
        return False
    return bool(word[2]) or is_distinctive(name) or (name != text and name.isidentifier())


def _is_a_package(text: str, packages: Collection[Package]) -> bool:
    return "_" not in text and any(is_alike(Package("", text), each) for each in packages)


def _settings(clause: str) -> list[str]:
    if _OFF.search(clause) or not re.search(r"\b(?:enabled|true|is on|is set)\b", clause, re.I):
        return []
    condition = re.split(r"\b(?:when|if|with)\b", clause, flags=re.IGNORECASE)[-1]
    return [each[1] for each in _NAME.finditer(condition) if is_distinctive(each[1])]

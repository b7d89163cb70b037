"""What a task's text says of the product and of the advisory."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from secjudge.cve.inputs.values import dig, first_text, json_object, texts
from secjudge.cve.labels import ids_in
from secjudge.cve.model import Advisory

_FLAGS = re.IGNORECASE | re.MULTILINE
_ADVISORY = re.compile(
    r"^[#*< ]{0,8}(?:(?!task|job)\w{1,20} )?"
    r"(?:advisory|description)(?: text| details)?\*{0,2}(?::|>|$)\*{0,2}"
    r"|(?:(?<=[.?] )|(?<=the ))advisory:",
    _FLAGS,
)
_IS = r"[\"'*`]{0,3}(?:(?:\s?[:=]| is)?[\s\"'*`<]{1,9}|>)"
_HASH = r"[0-9a-f]{7,40}\b"
_URL = r"(?:(?:https?://|ssh://|git@)[\w.:@-]{1,200}|\bgit(?:hub|lab)\.com)[/:][\w./~-]{0,300}\w"
_REPOSITORIES = (
    re.compile(
        rf"({_URL})/?[>`)]?(?:@(?!v\d)|,? \(?(?:at |on )?(?:commit|ref|tag|branch|revision)\b)",
        _FLAGS,
    ),
    re.compile(rf"\b(?:repo|repository|git_repo|repo_url){_IS}(?:at )?({_URL})", _FLAGS),
    re.compile(rf"{_HASH}`? (?:of|in) ({_URL})"),
    re.compile(
        r"(https?://(?:github\.com|gitlab\.com(?:/\w[\w.-]*){0,9}|bitbucket\.org)/(?!advisories/)[\w.-]+/[\w.-]*\w)"
        r"(?![\w.-]*/(?:security|issues|pull|releases|blob)/)"
    ),
)
_REFS = (
    re.compile(rf"(?:\b(?:commit\w*|hash|revision|sha|ref|at){_IS}|@|/tree/)({_HASH})", _FLAGS),
    re.compile(
        r"(?:\b(?:at|on) (?:ref|tag|branch) `?|\b(?:ref|tag|branch)\"?: \"?)([\w./-]*\w)", _FLAGS
    ),
    re.compile(rf"{_URL}(?:@| at (?=v?\d))([\w.-]*\w)"),
)
_THE_FIX = re.compile(
    rf"\b(?:fix|fixed|patch|patched|introduced)(?:\W{{1,3}}(?:is|in|by|at|upstream|commit)){{0,4}}"
    rf"\W{{1,4}}(?:{_URL}/commit/)?{_HASH}",
    _FLAGS,
)
_IMAGE = re.compile(rf"\bimage{_IS}(\w[\w.:-]{{0,200}}(?:/[\w.-]+)*[:@][\w.:-]*\w)(?!/)", _FLAGS)

_PACKAGE = re.compile(r"^[-* ]{0,4}Package:? (\S+): (introduced .*)$", re.MULTILINE)
_EVENT = re.compile(r"(introduced|fixed|last[_ ]affected) (?:in )?(v?\d(?:[^\s,;]*\w)?)")
# A line that goes on with the versions of the line before.
_MORE_VERSIONS = r"[-*,; ]{0,9}(?:[<>=]+ ?v?\d|v?\d+\.[\dx]|(?:introduced|fixed) v?\d|also\b|and\b)"
_IMPORT = re.compile(r"Import (\S*\w)(?:: ([\w.$]+(?:, [\w.$]+)*))?")
_NAMED = re.compile(
    r"(?:^[-* ]{0,4}(?:affected |vulnerable )?package\*{0,2}:\*{0,2} ?|\bGo module )"
    r"`?([\w@][\w@./:-]*\w)(?![\w@/-]|(?-i: [A-Z])|`?, \S+$)"
    r"|(?<![\w./:-])([a-z]\w*(?:\.[a-z][\w-]*)+:[a-z][\w.-]*\w)(?![\w./-]*[:(/])",
    _FLAGS,
)
_RANGE = r"[<>]?=? ?v?\d[\w.+-]{0,80}"
_RANGES = re.compile(r"^[-* ]{0,4}(?:affected|vulnerable) versions?\*{0,2}:\*{0,2} ?(.*)$", _FLAGS)
_FUNCTIONS = re.compile(
    r"^[-* ]{0,4}(?:affected|vulnerable) (?:function|symbol|method)s?\*{0,2}:\*{0,2} ?(.*)$", _FLAGS
)


class Product(NamedTuple):
    repository: str | None
    ref: str | None
    image: str | None


class _Affected(NamedTuple):
    package: str
    ranges: list[str] | None
    """Null when part of them is not understood."""
    symbols: dict[str, list[str]]
    """By import path."""


def split_advisory(prompt: str) -> tuple[str, str | None]:
    """What is asked, and the advisory that follows it under a heading, if one does."""
    prompt = prompt.replace("\r\n", "\n").replace("\xa0", " ")
    found = _ADVISORY.search(prompt)
    return (prompt[: found.start()], prompt[found.end() :].strip()) if found else (prompt, None)


def product_in(asked: str, whole: str) -> Product:
    """Where the text names several, none is taken. `whole` has the advisory too."""
    asked, whole = (_THE_FIX.sub("", each) for each in (asked, whole))
    repository = _only(_REPOSITORIES, asked)
    if not repository and not re.search(_URL, asked) and _only(_REFS[:1], whole):
        # An advisory links to the library, so only a repository that is named as one counts.
        repository = _only(_REPOSITORIES[:2], whole)
        asked = whole if repository else asked
    return Product(
        re.sub(r"(/-)?/(tree|commit)/.*", "", repository) if repository else None,
        _only(_REFS, asked),
        _only([_IMAGE], asked),
    )


def advisory_in(text: str) -> Advisory:
    """Ranges come only from fields. One that is read wrongly from English could clear a product."""
    advisory = Advisory(
        description=_PACKAGE.sub("", text).removesuffix("</advisory>").strip(),
        details="\n".join(line[0] for line in _PACKAGE.finditer(text)),
        ids=ids_in(text),
    )
    listed = _in_lines(text) or _in_osv(text)
    for each in listed:
        advisory.affected_versions.setdefault(each.package, []).extend(each.ranges or ())
    for each in listed:
        if each.ranges is None:
            advisory.affected_versions[each.package] = []
    # A package or import with no symbols is flawed as a whole, and no list would be complete.
    if all(each.symbols and all(each.symbols.values()) for each in listed):
        paths = (item for each in listed for item in each.symbols.items())
        advisory.functions = [f"{path}.{name}" for path, names in paths for name in names]
    named = [*advisory.affected_versions] or ["".join(each) for each in _NAMED.findall(text)]
    advisory.packages = list(dict.fromkeys(named))
    if not listed:
        _add_fields(advisory, text)
    return advisory


def _only(patterns: Iterable[re.Pattern[str]], text: str) -> str | None:
    """The one match of the first pattern that has any."""
    found = next(filter(None, (set(pattern.findall(text)) for pattern in patterns)), set())
    return str(found.pop()) if len(found) == 1 else None


def _in_lines(text: str) -> list[_Affected]:
    listed = []
    for line in _PACKAGE.finditer(text):
        name, rest = line.groups()
        is_whole = not (re.search(r"\d", _EVENT.sub("", _IMPORT.sub("", rest))) or _goes_on(line))
        symbols = {path: re.findall(r"[\w.$]*\w", names) for path, names in _IMPORT.findall(rest)}
        listed.append(_Affected(name, _ranges(_EVENT.findall(rest)) if is_whole else None, symbols))
    return listed


def _goes_on(line: re.Match[str]) -> bool:
    following = line.string[line.end() + 1 : line.end() + 40]
    return bool(re.match(_MORE_VERSIONS, following, _FLAGS))


def _in_osv(text: str) -> list[_Affected]:
    def ranges_of(entry: object) -> list[str] | None:
        ranges = [each for each in dig(entry, "ranges") if first_text(each, "type") != "GIT"]
        found = (each.items() for each in dig(ranges, "events") if isinstance(each, dict))
        spans = _ranges([(name, str(version)) for items in found for name, version in items])
        # Alone, a list of versions is only of those that were known when it was made.
        return spans and [*spans, *(f"= {each}" for each in texts(entry, "versions"))]

    return [
        _Affected(
            first_text(entry, "package.name"),
            ranges_of(entry),
            {
                first_text(each, "path"): texts(each, "symbols")
                for each in dig(entry, "ecosystem_specific.imports")
            },
        )
        for entry in dig(json_object(text), "affected")
        if first_text(entry, "package.name")
    ]


def _ranges(events: list[tuple[str, str]]) -> list[str] | None:
    """None when an end is not straight after its start, so that the pairs are not known."""
    ranges: list[str] = []
    for event, version in events:
        if event == "introduced":
            ranges.append(f">= {version}")
        elif ranges and "<" not in ranges[-1] and event != "limit":
            ranges[-1] += f", {'<' if event == 'fixed' else '<='} {version}"
        elif event != "limit":
            return None
    return ranges


def _add_fields(advisory: Advisory, text: str) -> None:
    """Lines such as `Affected versions: >= 2.0, < 2.4; < 1.9` and `Vulnerable function: load`."""
    written = [line.replace("`", "").strip(" .") for line in _RANGES.findall(text)]
    ranges = [each.strip() for line in written for each in re.split(r";|\|\|| or ", line)]
    is_exact = all(re.fullmatch(rf"(?=[<>=]){_RANGE}(?:, ?(?=<){_RANGE})?", r) for r in ranges)
    # With a comma, two upper bounds are a list of branches and not one range.
    if (
        ranges
        and is_exact
        and not any(map(_goes_on, _RANGES.finditer(text)))
        and len(advisory.packages) == 1
        and all(r.count("<") < 2 for r in ranges)
    ):
        advisory.affected_versions = {advisory.packages[0]: ranges}
    lines = (
        line.replace("`", "").replace("()", "").strip(" .") for line in _FUNCTIONS.findall(text)
    )
    names = [name for line in lines for name in re.split(r",? and |, ?", line)]
    if all(re.fullmatch(r"[\w./:#$-]+", name) for name in names):
        advisory.functions = names

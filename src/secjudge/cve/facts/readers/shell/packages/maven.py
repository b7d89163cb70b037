"""pom.xml, `mvn dependency:tree` and `mvn dependency:list`."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from secjudge.cve.facts.model import Fact
from secjudge.cve.facts.packages import Package
from secjudge.cve.facts.readers.shell.shown import Line, Shown

_TAG = re.compile(r"<!--|-->|<(/?)([\w.-]+)>(?:([^<>]*)</\2>)?")
_COORDINATES = ("groupId", "artifactId", "version", "scope")
# These name an artifact without putting it in the product.
_NOT_DEPENDENCIES = {"exclusion", "plugin", "parent", "extension"}
_EXACT = re.compile(r"\d[\w.-]*")
_ARTIFACT = re.compile(
    r"(?:\[INFO\])?[ |+\\-]+([\w.-]+:[\w.-]+):[\w-]+(?::[\w.-]+)?:([\w.+-]+)"
    r":(compile|runtime|test|provided|system)\b.*"
)
_SHIPS = {"compile": True, "runtime": True, "test": False}
_GOAL = re.compile(r"dependency:(tree|list)")
_QUIET = re.compile(r"-[BoUq]|-ntp|--(batch-mode|offline|no-transfer-progress)|-Dverbose(=true)?")
_NARROWING = re.compile(r"-D(includes|excludes|scope|include\w+)=.*|-pl|-am|-N|[\w:][\w:,/-]*")


def pom(shown: Shown) -> Iterator[Fact]:
    """Maven may choose another version for another module, so no line here is every copy."""
    properties: dict[str, set[str]] = {}
    artifacts = [each for run in shown.runs() for each in _artifacts(run, properties)]
    for line, fields, within in artifacts:
        if _NOT_DEPENDENCIES.intersection(within) or within[-1:] == ["project"]:
            continue
        version = fields.get("version", "")
        values = properties.get(version[2:-1], set()) if version.startswith("${") else {version}
        version = min(values) if len(values) == 1 else ""
        plain = shown.whole and within[-2:] == ["dependencies", "dependency"]
        plain &= not {"dependencyManagement", "profile"}.intersection(within)
        scope = fields.get("scope", "compile" if plain else "")
        # Without its group, the name is only like the package's.
        name = ":".join(fields[each] for each in _COORDINATES[:2] if each in fields)
        exact = version if _EXACT.fullmatch(version) else None
        yield shown.installed(line, Package("maven", name), exact, ships=_SHIPS.get(scope))
        # A profile can set the property again, and the build may choose that profile.
        for each in filter(_EXACT.fullmatch, sorted(values)) if len(values) > 1 else ():
            yield shown.installed(line, Package("maven", name), each, ships=None)


def listing(words: list[str]) -> Callable[[Shown], Iterator[Fact]] | None:
    if words[0] not in ("mvn", "./mvnw") or not any(map(_GOAL.fullmatch, words)):
        return None
    rest = [each for each in words[1:] if not (_GOAL.fullmatch(each) or _QUIET.fullmatch(each))]
    # Any other option, such as -Dlog4j.version=2.17.1, may choose the versions.
    if not all(map(_NARROWING.fullmatch, rest)):
        return None
    return partial(_resolved, narrowed=bool(rest))


def _resolved(shown: Shown, *, narrowed: bool) -> Iterator[Fact]:
    text = "\n".join(line.text for line in shown.lines)
    artifacts = [(line, found) for line in shown.lines if (found := _ARTIFACT.fullmatch(line.text))]
    # Maven prints its errors with its output, so a pipe hides that a later module failed.
    resolved = "BUILD SUCCESS" in text and not re.search("The POM for|ERROR]", text)
    everything = bool(artifacts) and resolved and shown.whole and not narrowed
    for line, found in artifacts:
        name, version, scope = found.groups()
        package, forms = Package("maven", name), (name,) if everything else ()
        yield shown.installed(line, package, version, ships=_SHIPS.get(scope), copies=forms)
    for line in shown.lines:
        if product := re.search(r"-< (\S+:\S+) >-", line.text):
            yield shown.installed(line, Package("maven", product[1]), None)
    if everything:
        yield from shown.inventory("maven")


def _artifacts(
    run: list[Line], properties: dict[str, set[str]]
) -> Iterator[tuple[Line, dict[str, str], list[str]]]:
    """Each artifact's line, its coordinates and the elements around it. Adds to `properties`."""
    elements: list[tuple[str, dict[str, str], list[Line]]] = [("", {}, [])]
    for line, closes, name, value in _tags(run):
        if value is not None:
            properties.setdefault(name, set()).add(value.strip())
            elements[-1][1][name] = value.strip()
            elements[-1][2].extend([line] if name == "artifactId" else [])
        elif not closes:
            elements.append((name, {}, []))
        elif name == elements[-1][0] or len(elements) == 1:
            _, fields, lines = elements.pop()
            within = [each[0] for each in elements[-8:]]
            yield from ((each, fields, [*within, name]) for each in lines[-1:])
            elements = elements or [("", {}, [])]
    for place, (_, fields, lines) in enumerate(elements):
        for line in lines[-1:]:
            yield line, fields, [each[0] for each in elements[max(place - 8, 0) : place + 1]]


def _tags(run: list[Line]) -> Iterator[tuple[Line, bool, str, str | None]]:
    commented = False
    for line in run:
        for tag in _TAG.finditer(line.text):
            if not tag[2]:
                commented = tag[0] == "<!--"
            elif not commented:
                yield line, bool(tag[1]), tag[2], tag[3]

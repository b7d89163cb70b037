"""Does an answer, or the label's reason, say the opposite of a tool result?"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from secjudge.cve.checks.kind import Kind, Place, place_of
from secjudge.cve.checks.words import Phrases
from secjudge.cve.facts.model import Fact
from secjudge.cve.facts.packages import Package
from secjudge.cve.model import Finding
from secjudge.cve.prose.claims import VERB, About
from secjudge.cve.prose.clauses import Clause, stances
from secjudge.cve.prose.names import code_names, versions_in
from secjudge.cve.prose.shown import Shown
from secjudge.cve.prose.story import Story

ANSWER_CONTRADICTS_TOOL = Kind(
    "answer_contradicts_tool",
    "high",
    lowers=("answer_evidence", "coherence"),
    problem="An answer says the opposite of a tool result.",
    remedy="Have the agent quote the result that each claim rests on.",
    misleads=True,
)
REASON_CONTRADICTS_TOOL = Kind(
    "reason_contradicts_tool",
    "high",
    lowers=("reason_supported",),
    problem="The label's reason says the opposite of a tool result.",
    remedy="Give the labelling step the tool results, and not only the summary.",
)

# "Not called with user input" and "not reachable by an attacker" do not deny that it is called.
_QUALIFIED = Phrases(
    "with|on|for|untrusted|attacker|attackers|remote|remotely|user|users|input|unauthenticated",
    "network|other|else|elsewhere|except|outside",
)
_NO_QUALIFIER = Phrases("way|true|false|matches|hits|results|search for, based on")
_DIRECTLY = Phrases("directly|direct|explicitly|finder|search, by name")
_OF_AN_ANALYZER = Phrases("analyzer|analyser|chain|graph")
_THE_FUNCTION = Phrases("function|functions|method|methods")
_AROUND_A_PACKAGE = {"the", "vulnerable", "affected", "package", "module", "library", "artifact"}
_OF_THE_ADVISORY = Phrases(
    "which, patched|fixed in|by|as, before|prior|below|than|until|backport|backported"
)
_MOVED = Phrases("updated|upgraded")
_SETTING = re.compile(
    r"\b([A-Za-z_]\w{3,60})`? ?(?:=|:|is set to) ?`?(true|false|\d+)\b(?!\.\d)", re.I
)


class _Clash(NamedTuple):
    said: str
    fact: Fact
    shown: str


def check(story: Story) -> Iterator[Finding]:
    for answer in story.recorded:
        yield from _first(
            story, answer.shown, answer.clauses, ANSWER_CONTRADICTS_TOOL, answer.place
        )
    if story.has_all_results:
        place = place_of(story.analysis, "justification")
        yield from _first(story, story.shown, story.own_reason, REASON_CONTRADICTS_TOOL, place)


def _first(
    story: Story, shown: Shown, text: list[Clause], kind: Kind, place: Place
) -> Iterator[Finding]:
    for clause in text:
        clash = (
            _about_a_function(story, shown, clause, text)
            or _about_the_package(shown, clause)
            or _about_the_fix(shown, clause, text)
            or _about_a_setting(shown, clause)
        )
        if clash:
            tool = shown.call_of(clash.fact).tool
            speaker = "answer" if place.question else "reason"
            message = f"The {speaker} says that {clash.said}, but {tool} shows {clash.shown}."
            yield kind.found(place._replace(tool=tool), message, clause.text)
            return


def _about_a_function(
    story: Story, shown: Shown, clause: Clause, text: list[Clause]
) -> _Clash | None:
    def clash(name: str) -> _Clash | None:
        return (
            _reach(shown, clause, name)
            or _call(shown, clause, name, text)
            or _presence(shown, clause, name)
        )

    if clause.subjects:
        return next(filter(None, map(clash, clause.subjects)), None)
    of_a_function = About.REACHABLE in clause.claims or _THE_FUNCTION.occur_in(clause.words[:5])
    sentence = (each.text for each in text if each.sentence == clause.sentence)
    if not (clause.claims and of_a_function) or any(map(code_names, sentence)):
        return None
    # "The vulnerable function" is whichever was traced. With several, any may be meant.
    meant = [name for name in story.flawed if name in shown.traced] or list(shown.traced)[:20]
    clashes = list(map(clash, meant))
    of_each = clause.words[0] in ("neither", "none", "both", "all")
    return next(filter(None, clashes), None) if of_each or all(clashes) else None


def _reach(shown: Shown, clause: Clause, name: str) -> _Clash | None:
    path, no_path, use = shown.paths.get(name), shown.no_paths.get(name), shown.uses.get(name)
    if clause.claims.get(About.REACHABLE) and not path:
        # An answer may overrule the analyzer with a call that it saw, but not misreport it.
        if no_path and (not use or clause.has(_OF_AN_ANALYZER)):
            return _Clash(f"{name} is reachable", no_path, "no path to it")
        if (lost := shown.not_located.get(name)) and name not in shown.product_names:
            return _Clash(f"{name} is reachable", lost, "no path, as it never located it")
    if clause.denies(About.REACHABLE) and not _is_qualified(clause):
        if path:
            return _Clash(f"{name} is not reachable", path, "a path to it")
        if use and not shown.traced:
            return _Clash(f"{name} is not reachable", use, "the product using it")
    return None


def _call(shown: Shown, clause: Clause, name: str, text: list[Clause]) -> _Clash | None:
    if clause.is_of_a_dependency or About.CALLED not in clause.claims:
        return None
    path, no_path, use = shown.paths.get(name), shown.no_paths.get(name), shown.uses.get(name)
    if clause.claims[About.CALLED]:
        if path or use or shown.is_opaque or name in shown.product_names:
            return None
        # Code that only a dependency calls is still "in the codebase" to many agents.
        is_ours = clause.is_of_the_product and "codebase" not in clause.words
        is_nowhere = name not in shown.dependency_names
        fact = no_path or (shown.searched_names.get(name) if is_ours or is_nowhere else None)
        return _Clash(f"{name} is called", fact, "no use of it by the product") if fact else None
    # "It is used here, and that handler does not use it" denies only the one place.
    about_it = [each for each in text if name in each.subjects]
    if _is_qualified(clause) or True in stances(about_it, About.CALLED):
        return None
    if use and not clause.has(_OF_AN_ANALYZER) and "finder" not in clause.words:
        return _Clash(f"{name} is not called", use, "the product using it")
    if path and not (clause.has(_DIRECTLY) or True in stances(text, About.REACHABLE)):
        return _Clash(f"{name} is not called", path, "a path to it")
    return None


def _presence(shown: Shown, clause: Clause, name: str) -> _Clash | None:
    use, is_seen = (
        shown.uses.get(name),
        name in shown.product_names or name in shown.dependency_names,
    )
    if clause.claims.get(About.PRESENT) and shown.package_absent and not is_seen:
        return _Clash(f"{name} is present", shown.package_absent, "that its package is not")
    located = shown.paths.get(name) or shown.no_paths.get(name) or shown.defined.get(name)
    # The application's own code lacks it, though a dependency has it.
    is_narrow = not {"app", "application", "application's", "main"}.isdisjoint(clause.words)
    if clause.denies(About.PRESENT) and (fact := use or (None if is_narrow else located)):
        return _Clash(f"{name} is not present", fact, "that it is")
    return None


def _about_the_package(shown: Shown, clause: Clause) -> _Clash | None:
    present = clause.claims.get(About.PRESENT)
    if present is None or versions_in(clause.text):
        return None
    # By its exact name: a sibling such as log4j-api may be there when log4j-core is not.
    names = {part.lower() for each in shown.vulnerability.ranges for part in _spellings(each)}
    words = [word for word in ("", *clause.words) if word not in _AROUND_A_PACKAGE]
    fact = shown.package_absent if present else next(iter(shown.installed), None)
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        # "The parser of the package is not present" says nothing of the package.
        is_subject = before not in ("of", "from", "in") and (after in VERB or after == ":")
        if fact and word in names and is_subject:
            return _Clash(f"{word} is {'' if present else 'not '}present", fact, "the opposite")
    return None


def _spellings(package: Package) -> tuple[str, ...]:
    return package.name, package.name.rpartition(":")[2], package.name.rpartition("/")[2]


def _about_the_fix(shown: Shown, clause: Clause, text: list[Clause]) -> _Clash | None:
    """It says that the product's copy is fixed, or is not, and every copy shown is otherwise."""
    fixed = clause.claims.get(About.FIXED)
    if fixed is None or clause.has(_OF_THE_ADVISORY) or clause.has(_THE_FUNCTION):
        return None
    flaw = shown.vulnerability
    sentence = " ".join(each.text for each in text if each.sentence == clause.sentence)
    cited = versions_in(sentence)
    copies: list[tuple[Fact, Package, str]] = [
        (each, each.package, each.version) for each in shown.installed[:50] if each.version
    ]
    if not copies and len(cited) == 1 and cited[0] in shown.product_code:  # In a manifest.
        hits = [each for each in shown.product_hits if cited[0] in each.text][:1]
        copies = [
            (hit, each, cited[0]) for hit in hits for each in flaw.ranges if each.name in hit.text
        ]
    if {flaw.affects(package, version) for _, package, version in copies} != {fixed}:
        return None
    fact, _, version = copies[0]
    # "Version 2.0 has the fix" is the advisory's news, unless the product is said to have moved.
    if any(each not in version for each in cited) and not clause.has(_MOVED):
        return None
    said = f"the package is {'' if fixed else 'not '}fixed"
    return _Clash(said, fact, f"{version}, which is {'' if fixed else 'not '}affected")


def _about_a_setting(shown: Shown, clause: Clause) -> _Clash | None:
    if not clause.asserts or clause.is_negated or clause.concedes or "default" in clause.words:
        return None
    for name, value in _SETTING.findall(clause.text):
        hits = [each for each in shown.product_hits if name in each.text]
        given = {y.lower(): hit for hit in hits for x, y in _SETTING.findall(hit.text) if x == name}
        if given and value.lower() not in given:
            other, hit = given.popitem()
            return _Clash(f"{name} is {value}", hit, f"{name}={other}")
    return None


def _is_qualified(clause: Clause) -> bool:
    idioms = {end for _, end in _NO_QUALIFIER.spans(clause.words)}
    return clause.concedes or any(end not in idioms for _, end in _QUALIFIED.spans(clause.words))

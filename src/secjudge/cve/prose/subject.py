"""What an advisory is about, and whether a checklist or a summary is about that too.

Pipelines word one subject very differently, so few shared words prove little. A text is accused
only when it also leaves out every name that the advisory gives, or puts other code in its place.
"""

from secjudge.cve.facts.packages import short_name
from secjudge.cve.facts.symbols import is_distinctive, symbol_of
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.labels import ids_in
from secjudge.cve.model import Advisory
from secjudge.cve.prose.clauses import sentences
from secjudge.cve.prose.names import code_names, files_in, identifiers, is_everyday, tokens, topics

_LONGEST_TEXT = 20_000
# A longer advisory shares more words with any text by chance. So the share of a text's topics that
# must be known grows with the number that are, up to a limit.
_SHARE_FOR_EACH_TOPIC, _LARGEST_SHARE, _FEWEST_SHARED = 0.008, 0.45, 2
_SHARE_WITH_OTHER_CODE, _RICH_INTEL_TOPICS = 0.3, 50
# A summary with fewer topics is too general to be about any other subject.
_FEWEST_TOPICS, _FEWEST_TOPICS_BESIDE_A_NAME = 8, 6
# Written like names, but common to advisories of every kind.
_JARGON = {
    *("api", "cpu", "cve", "cwe", "dos", "http", "https", "json", "note", "rce", "ssl", "tls"),
    *("uri", "url", "urls", "xml", "apache", "java", "python", "go", "node", "linux", "windows"),
    *("version", "versions"),
}
_BEFORE_A_RELEASE = {"before", "through", "to", "versions"}
_AFTER_THE_NAME = {"package", "library", "module", "function", "method"}


class Subject:
    def __init__(self, advisory: Advisory, flaw: Vulnerability) -> None:
        description = f"{advisory.description}\n{flaw.description}"[:_LONGEST_TEXT]
        text = " ".join([description, advisory.details, *advisory.functions])
        self.ids = {*flaw.ids, *advisory.ids, *ids_in(text)}
        self.topics = topics(text)
        self._flawed = {each.name for each in flaw.symbols}
        self._words = identifiers(text) | self._flawed
        packages = {name for each in flaw.ranges for name in (each.name, short_name(each))}
        self._names = {*map(_bare, packages), *_names_in(description)} - _JARGON

    def is_named_in(self, text: str) -> bool:
        """By its code, its package, or any other name in its description."""
        return self._has_code_in(text) or not self._names.isdisjoint(_words_of(text))

    def is_missed_by_checklist(self, text: str) -> bool:
        text = text[:_LONGEST_TEXT]
        if not self.is_named_in(text):
            return _shares_little(text, self.topics)
        # It may be for another flaw of the same package. But an agent may infer a function, and a
        # thin advisory cannot tell that it is wrong.
        can_tell = bool(self._flawed) or len(self.topics) >= _RICH_INTEL_TOPICS
        has_other_code = bool(code_names(text)) and not self._has_code_in(text)
        own = topics(text)
        is_far = len(own & self.topics) < _SHARE_WITH_OTHER_CODE * min(len(own), len(self.topics))
        return can_tell and has_other_code and is_far

    def is_missed_by_summary(self, text: str, answers: str, reports_reach: bool) -> bool:
        """A summary is short, so it must name something else, or else share no topic at all."""
        text = text[:_LONGEST_TEXT]
        names = _names_in(f"The {text}") - set(map(_bare, self.ids))
        if self.is_named_in(text) or not names.isdisjoint(_words_of(answers)):
            return False
        own, known = topics(text), self.topics | topics(answers)
        if names:
            return len(own) >= _FEWEST_TOPICS_BESIDE_A_NAME and _shares_little(text, known)
        return len(own) >= _FEWEST_TOPICS and own.isdisjoint(known) and not reports_reach

    def _has_code_in(self, text: str) -> bool:
        names = (symbol_of(each).name for each in code_names(text))
        stems = (each.rpartition("/")[2].partition(".")[0] for each in files_in(text))
        telling = [each for each in names if is_distinctive(each) or each.isupper()]
        qualified = (each for each in code_names(text) if "." in each)
        return (
            not identifiers(text).isdisjoint(self._flawed)
            or not self._words.isdisjoint([*telling, *stems])
            or any(identifiers(each) <= self._words for each in qualified)
        )


def _shares_little(text: str, known: set[str]) -> bool:
    own = topics(text)
    if not own or len(known) < _FEWEST_SHARED:  # As with text that is not in English.
        return False
    share = min(_LARGEST_SHARE, _SHARE_FOR_EACH_TOPIC * len(known))
    return len(own & known) < max(_FEWEST_SHARED, share * len(own))


def _words_of(text: str) -> set[str]:
    return set(map(_bare, {*tokens(text), *identifiers(text)}))


def _names_in(description: str) -> set[str]:
    """The words that are written as names, or that stand where a package's name does."""
    found = [name for part in description.split("`")[1::2] for name in tokens(part)]
    for number, sentence in enumerate(sentences(description)):
        words = ["", *tokens(sentence), ""]
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            # A capital marks no name in "Command Injection", nor at the start of later sentences.
            is_in_a_title = before.istitle() or after.istitle() or before == "of"
            is_proper = not is_in_a_title if before else number == 0
            is_odd = not (word.isalpha() and word[1:].islower() and set(word) & set("aeiouyAEIOU"))
            if (
                (word.istitle() and is_proper)
                or (is_odd and "-" not in word)
                or word.startswith("lib")
                or (before == "the" and after in _AFTER_THE_NAME)
                or before == "package"
            ):
                found.append(word)
    plain = [each for each in description.split() if each not in ("prior", "up")]
    for word, link, release in zip(plain, plain[1:], plain[2:], strict=False):
        if link in _BEFORE_A_RELEASE and release.lstrip("v")[:1].isdigit():  # "qs before 6.10"
            found.append(word.strip("(),"))
    found += [symbol_of(each).name for each in code_names(description)]
    return {_bare(each) for each in found if len(each) > 1 and not is_everyday(each)} - _JARGON


def _bare(name: str) -> str:
    """`libwebp` is also WebP, and `jinja2` is Jinja."""
    bare = name.lower().removeprefix("lib").rstrip("0123456789")
    return bare if len(bare) > 3 else name.lower()

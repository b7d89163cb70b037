"""Normalisers for labels that are ids: CWE weaknesses and ATT&CK techniques."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from secjudge.bench.labels.answer import Answer
from secjudge.bench.labels.normaliser import Labels, Normaliser, pieces_of
from secjudge.bench.labels.phrases import Phrases, is_ruled_out, key_of, words_of
from secjudge.bench.labels.tables import shipped_synonyms, tables, techniques

CWE_ID = re.compile(
    r"(?<![a-z])CWE(?:\.mitre\.org/data/definitions/|(?:[ _-]?ID)?[ _:#‐-―−-]{0,3})"
    r"0*([0-9]{1,9})(?!\d)",
    re.IGNORECASE,
)
TECHNIQUE_ID = re.compile(r"(?<![a-z\d])T([0-9]{4})(?:[./]([0-9]{3}))?(?![a-z\d])", re.IGNORECASE)
NO_WEAKNESS = re.compile(
    r"(?:\bno|(?:\bnot|n['’]t) (?:contain|have) (?:an?|any))"
    r"(?: known| security| obvious| apparent| exploitable){0,2} "
    r"(?:weakness|vulnerabilit|cwe|flaw)\w*|(?:\bnot|n['’]t) vulnerable"
    r"|\b(?:code|function) (?:is|looks|appears(?: to be)?) (?:safe|secure)(?=[.,;]|$)",
    re.IGNORECASE,
)

_ONLY_NONE = re.compile(
    rf"\W{{0,4}}(?:(?:none|safe|benign|{NO_WEAKNESS.pattern})(?: \w+){{0,2}}"
    r"|(?:th(?:e|is) (?:(?:code|function) (?:has |contains |does ?|is ?))?|there (?:is|are) )"
    rf"(?:{NO_WEAKNESS.pattern}))\W*",
    re.IGNORECASE,
)
_NONE_WITH_REASON = re.compile(
    rf"\W{{0,4}}(?:none|safe|benign|{NO_WEAKNESS.pattern})(?: found| detected| present)?[*_` ]*"
    r"(?:[(:–—]|- |[,;](?! ?CWE\S*$)|because\b|since\b)",
    re.IGNORECASE,
)
_BEFORE_ID = re.compile(r"[#*`_ ]*(?:(?:CWE|Technique)(?: ID)?[*_]*:[*`_ ]*)?", re.IGNORECASE)
_AFTER_ID = re.compile(r"[\W_]*$|[*`]*(?::| [-–—(])")
_ASIDE = re.compile(r"\([^()]{0,200}\)")
_REJECTED = re.compile(
    r"\W{1,3}(?:(?:does not|doesn['’]t) (?:apply|fit)"
    r"|is (?:prevented|avoided|ruled out|not present|not applicable))"
)


def cwe_id(found: re.Match[str]) -> str:
    return f"CWE-{found[1]}"


def technique_id(found: re.Match[str]) -> str:
    return f"T{found[1]}.{found[2]}" if found[2] else f"T{found[1]}"


@cache
def current_base(technique: str) -> str:
    """Revocations are followed to their end before the sub-technique is dropped."""
    while (entry := techniques().get(technique)) and entry.revoked_by:
        technique = entry.revoked_by
    if not entry and "." in technique:
        return current_base(technique[:5])
    return technique[:5]


class _IdNormaliser(Normaliser):
    pattern: re.Pattern[str]

    @abstractmethod
    def spelling(self, found: re.Match[str]) -> str: ...

    def gold(self, written: str) -> list[str]:
        """Beside an id, a part that names no label is taken for its title."""
        labels = [self.whole(piece) for piece in pieces_of(written)]
        if ids := [self.spelling(found) for found in self.pattern.finditer(written)]:
            return list(dict.fromkeys([*ids, *filter(None, labels)]))
        return [label] if (label := self.whole(written)) else labels if all(labels) else []

    def is_label(self, line: str, phrases: Phrases) -> bool:
        if found := self.pattern.search(line, 0, 60):
            return bool(
                _BEFORE_ID.fullmatch(line, 0, found.start()) and _AFTER_ID.match(line, found.end())
            )
        return len(line) < 100 and bool(self.whole(line))

    def read(self, answer: Answer, phrases: Phrases) -> list[str]:
        for search in answer.searches():
            passages = []
            for passage in search:
                if ids := self.ids(passage):
                    return ids
                passages.append(passage)
            for passage in [] if answer.is_refusal else passages:
                # Any id that is still here was rejected, and must not come back as a name.
                if named := self.named(self.pattern.sub("id", passage), phrases):
                    return named
        return [] if self.pattern.search(answer.head) else self.gold(answer.head)

    def ids(self, passage: str) -> list[str]:
        """An id in brackets is an aside, unless there is no other."""
        for text in (_ASIDE.sub("", passage), passage) if "(" in passage else (passage,):
            if ids := [
                self.spelling(found)
                for found in self.pattern.finditer(text)
                if not is_ruled_out(text, found.start()) and not _REJECTED.match(text, found.end())
            ]:
                return ids
        return []

    def whole(self, text: str) -> str:
        """The label that the text, as a whole, is a name of."""
        return self.known.get(key_of(text), "")

    def named(self, passage: str, phrases: Phrases) -> list[str]:
        return [label] if (label := self.known.get(key_of(passage))) else phrases.find(passage)


class Cwe(_IdNormaliser):
    task, example, negative, pattern = "cwe", "CWE-79", "none", CWE_ID
    field = "cwes?|weakness(es)?"

    def spelling(self, found: re.Match[str]) -> str:
        return cwe_id(found)

    def names(self) -> dict[str, str]:
        owners = defaultdict(set)
        for weakness in tables().cwe:
            if weakness.kind == "weakness":
                for name in (weakness.name, *re.findall(r"\('([^']+)'\)", weakness.name)):
                    owners[key_of(name)].add(weakness.id)
        return {key: ids.pop() if len(ids) == 1 else "" for key, ids in owners.items()}

    def ids(self, passage: str) -> list[str]:
        if _NONE_WITH_REASON.match(passage):
            return ["none"]
        return super().ids(passage) or (["none"] if _ONLY_NONE.fullmatch(passage) else [])

    def whole(self, text: str) -> str:
        if number := re.fullmatch(r"[*`'\" ]*0*([1-9][0-9]{0,3})[*`'\". ]*", text):
            return cwe_id(number)
        return "none" if _ONLY_NONE.fullmatch(text) else super().whole(text)

    def named(self, passage: str, phrases: Phrases) -> list[str]:
        return ["none"] if NO_WEAKNESS.search(passage) else super().named(passage, phrases)

    def phrases(self, labels: Iterable[str]) -> Phrases:
        return Phrases(self.known)


class Attack(_IdNormaliser):
    task, example, pattern = "attack", "T1055", TECHNIQUE_ID
    field = "(mitre)?(attack|(attack)?techniques?)"

    def spelling(self, found: re.Match[str]) -> str:
        return technique_id(found)

    def names(self) -> dict[str, str]:
        active: dict[str, list[str]] = defaultdict(list)
        retired: dict[str, list[str]] = defaultdict(list)
        for entry in tables().attack:
            owners = retired if entry.revoked_by or entry.deprecated else active
            owners[key_of(entry.name)].append(entry.id)
        return {
            key: ids[0] if len(set(map(current_base, ids))) == 1 else ""
            for key, ids in (retired | active).items()
        }

    def phrases(self, labels: Iterable[str]) -> Phrases:
        """Sub-techniques called "At", "Tool" or "Python" are ordinary words inside a sentence."""
        everyday = {
            key_of(entry.name)
            for entry in tables().attack
            if len(words_of(entry.name)) == 1 and ("." in entry.id or entry.deprecated)
        } - {key_of(name) for names in shipped_synonyms(self.task).values() for name in names}
        return Phrases({key: label for key, label in self.known.items() if key not in everyday})

    def compared(self, gold: Labels, predicted: Labels) -> tuple[Labels, Labels]:
        # T1562 answers T1562.003, though the two have since moved to different techniques.
        wanted = {current_base(label) for label in gold}
        as_written = {label[:5]: current_base(label) for label in gold}
        given = {
            base if (base := current_base(label)) in wanted else as_written.get(label[:5], base)
            for label in predicted
        }
        return tuple(sorted(wanted)), tuple(sorted(given))

"""Normalisers for labels that are free names: malware families and capabilities."""

import re

from secjudge.bench.labels.answer import BULLET, Answer, without_declined
from secjudge.bench.labels.normaliser import Normaliser, pieces_of
from secjudge.bench.labels.phrases import Phrases, key_of, words_of
from secjudge.bench.labels.tables import tables

_PROSE = re.compile(
    r"\b(?:the|this|that|these|it|its|is|are|was|has|be|I|we|you|not|no|cannot|unable|here|thanks)\b"
    r"|:",
    re.IGNORECASE,
)
_REMARK = re.compile(r"(?:\s\(|:[\s*]|\s[-–—]\s).*")
_DESCRIPTION = re.compile(
    r"(?:, (?:an?|which|also known as|aka) |(?<=\S) [-–—] |—)(?:(?!, (?:and|or) )[^;\n])*"
)
_FAMILY = re.compile(r"\b(?:the|an?) ([A-Z][\w.-]{2,40})\W{0,2} (?:malware )?family\b")
_LEAD = re.compile(rf"^(?:{BULLET.pattern}|\s*(?:and|or)\s)")


def _entries(text: str) -> list[str]:
    return [_LEAD.sub("", piece) for piece in pieces_of(text)]


def _is_prose(entries: list[str]) -> bool:
    return any(len(entry.split()) > 3 or _PROSE.search(entry) for entry in entries)


def _without_descriptions(passage: str, phrases: Phrases) -> str:
    """As in "Emotet, a banking trojan". In "Trojan - Emotet" the name is the second part."""
    names = _DESCRIPTION.sub("", passage)
    if names == passage or _is_prose(_entries(names)):
        return passage
    return names if phrases.find(names) or not phrases.find(passage) else passage


class Malware(Normaliser):
    task, example, negative = "malware", "emotet", "benign"
    heading = re.compile(
        r"^[#*_ -]{0,8}(?:malware )?(?:family|classification|verdict|label)[*_ ]{0,4}:"
        r"|(?P<passing>\bfamily is\b:?)",
        re.IGNORECASE | re.MULTILINE,
    )

    def gold(self, written: str) -> list[str]:
        return [self.known.get(key, key) for key in map(key_of, pieces_of(written)) if key]

    def read(self, answer: Answer, phrases: Phrases) -> list[str]:
        for search in () if answer.is_refusal else answer.searches():
            for passage in search:
                if labels := self._in_passage(passage, phrases):
                    return labels
        return []

    def _in_passage(self, passage: str, phrases: Phrases) -> list[str]:
        """A name that the gold lacks is still the answer: knowing the gold must not help."""
        if whole := phrases.labels.get(key_of(passage)):
            return [whole]
        passage = _without_descriptions(passage, phrases)
        entries = [re.sub(r"\s\(.*", "", entry) for entry in _entries(passage)]
        if _is_prose(entries):
            named = [key_of(name) for name in _FAMILY.findall(passage)]
            return phrases.find(passage) or named
        if key_of(passage) in ("clean", "none", "legitimate"):
            return ["benign"]
        names = [name for entry in entries for name in re.split(r" (?:and|or) ", entry)]
        return [label for name in names for label in phrases.find(name) or self.gold(name)]


class Capability(Normaliser):
    task, example, negative = "capability", "process injection", "none"
    heading = re.compile(r"\bcapabilities(?: (?:are|include))?[*_ ]{0,4}:", re.IGNORECASE)

    def names(self) -> dict[str, str]:
        return {key_of(name): " ".join(words_of(name)) for name in tables().capa}

    def gold(self, written: str) -> list[str]:
        spellings = filter(None, map(words_of, pieces_of(written)))
        return [self.known.get("".join(words), " ".join(words)) for words in spellings]

    def read(self, answer: Answer, phrases: Phrases) -> list[str]:
        if answer.is_refusal:
            return []
        lines = [without_declined(line) for line in answer.text.splitlines()]
        if not answer.marked or BULLET.match(answer.text):
            lines = [line for line in lines if BULLET.match(line)] or lines
        elif "" in lines:
            lines = lines[: lines.index("")]
        return [label for line in lines for label in self._in_line(line, phrases)]

    def _in_line(self, line: str, phrases: Phrases) -> list[str]:
        if whole := phrases.labels.get(key_of(line)):
            return [whole]
        if line.rstrip("*_ ").endswith(":") or line.startswith("```"):
            return []
        if BULLET.match(line):  # As in "- Keylogging: records keys, then sends them".
            line = re.sub(r"(?::[\s*]|\s[-–—]\s).*", "", _LEAD.sub("", line))
        return [label for entry in _entries(line) for label in self._in_entry(entry, phrases)]

    def _in_entry(self, entry: str, phrases: Phrases) -> list[str]:
        if known := phrases.labels.get(key_of(entry)):
            return [known]
        name = _REMARK.sub("", entry)
        for parts in ([name], name.split(" and ")):
            if all(labels := [phrases.labels.get(key_of(part), "") for part in parts]):
                return labels
        is_prose = len(name.split()) > 8 or _PROSE.match(name)
        return phrases.find(entry) if is_prose else self.gold(name)

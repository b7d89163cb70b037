"""Normalisers for labels that are free names: malware families and capabilities."""

import re

from secjudge.bench.labels.answer import BULLET, Answer, without_declined, without_support
from secjudge.bench.labels.normaliser import Normaliser, pieces_of
from secjudge.bench.labels.phrases import Phrases, key_of, words_of
from secjudge.bench.labels.tables import tables

_PROSE = re.compile(
    r"\b(?:the|this|that|these|it|its|is|are|was|has|be|I|we|you|not|no|cannot|unable|here|thanks)\b"
    r"|:|\b(?:similar|resembles)\b",
    re.IGNORECASE,
)
_REMARK = re.compile(r"(?:\s\(|:[\s*]|\s[-–—]\s).*")
_DESCRIPTION = re.compile(
    r"(?:, (?:an?|similar to|also known as|aka) |(?<=\S) [-–—] |—)(?:(?!, (?:and|or) )[^;\n])*"
)
_FAMILY = re.compile(
    r"\b(?:the|an?) ([A-Z][\w.-]{2,40})\W{0,2} (?:malware )?family\b"
    r"|\b(?i:this|it|sample|malware) is [*`]*([A-Z]\w{2,40})[*`]*(?:[.,]|$)"
)
_CLEAN = re.compile(
    r"\W*(?:clean|none|legitimate|no malware(?: (?:was )?(?:found|detected))?)\W*$"
    r"|.*\b(?:file|sample|this|it) is (?:clean\W*$|(?:a )?legitimate(?: \w+)?\W*$)",
    re.IGNORECASE,
)
_FILLER = re.compile(r"\b(?:yes|most|likely|probably|possibly|malicious)\b|\d+ ?%", re.IGNORECASE)
_RULE = re.compile(r"\|[ :|]*-[ :|-]*")
_LEAD = re.compile(rf"^(?:{BULLET.pattern}|\s*(?:and|or)\s|etc\W*$)")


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


def _listed(lines: list[str], phrases: Phrases) -> list[str]:
    """The first column of a table, or the bullets. Those under a known label only describe it."""
    if rule := next((place for place, line in enumerate(lines) if _RULE.fullmatch(line)), 0):
        return [line.split("|")[1] for line in lines[rule + 1 :] if line.startswith("|")]
    bullets, known_depth = [], None
    for line in filter(BULLET.match, lines):
        depth = len(line) - len(line.lstrip())
        if known_depth is None or depth <= known_depth:
            bullets.append(line)
            name = _REMARK.sub("", _LEAD.sub("", line))
            known_depth = depth if key_of(name) in phrases.labels else None
    return bullets


class Malware(Normaliser):
    task, example, negative = "malware", "emotet", "benign"
    field = "(malware)?famil(y|ies)"
    heading = re.compile(
        r"^[#*_ -]{0,8}(?:malware )?family(?: name)?[*_ ]{0,4}:|(?P<passing>\bfamily is\b:?"
        r"|^[#*_ -]{0,8}(?:malware )?(?:classification|verdict|label)[*_ ]{0,4}:)",
        re.IGNORECASE | re.MULTILINE,
    )

    def gold(self, written: str) -> list[str]:
        return [self.known.get(key, key) for key in map(key_of, pieces_of(written)) if key]

    def read(self, answer: Answer, phrases: Phrases) -> list[str]:
        """A heading or a list with no known name in it counts only when nothing else does."""
        doubtful: list[str] = []
        for number, search in enumerate(() if answer.is_refusal else answer.searches()):
            for passage in search:
                if not (labels := self._in_passage(passage, phrases)):
                    continue
                is_layout = passage.startswith("#") or BULLET.match(passage)
                if (answer.marked and number == 0) or not is_layout or phrases.find(passage):
                    return labels
                doubtful = doubtful or labels
        return doubtful

    def _in_passage(self, passage: str, phrases: Phrases) -> list[str]:
        """A name that the gold lacks is still the answer: knowing the gold must not help."""
        if whole := phrases.labels.get(key_of(passage)):
            return [whole]
        if _CLEAN.match(passage):
            return ["benign"]
        passage = _without_descriptions(passage, phrases)
        entries = [re.sub(r"\s\(.*", "", entry) for entry in _entries(passage)]
        if _is_prose(entries):
            named = [key_of("".join(name)) for name in _FAMILY.findall(passage)]
            return phrases.find(passage) or named
        names = [name for entry in entries for name in re.split(r" (?:and|or) ", entry)]
        return [
            label
            for name in names
            for label in phrases.find(name) or self.gold(_FILLER.sub("", name))
        ]


class Capability(Normaliser):
    task, example, negative = "capability", "process injection", "none"
    field = "capabilit(y|ies)"
    heading = re.compile(r"\bcapabilities(?: (?:are|include))?[*_ ]{0,4}:", re.IGNORECASE)

    def names(self) -> dict[str, str]:
        return {key_of(name): " ".join(words_of(name)) for name in tables().capa}

    def gold(self, written: str) -> list[str]:
        pieces = filter(key_of, pieces_of(written))
        return [self.known.get(key_of(piece)) or " ".join(words_of(piece)) for piece in pieces]

    def read(self, answer: Answer, phrases: Phrases) -> list[str]:
        if "\n" not in answer.text:  # The usual answer is one line of known phrases.
            labels = [phrases.labels.get(key_of(piece), "") for piece in pieces_of(answer.text)]
            if all(labels):
                return labels
        if answer.is_refusal:
            return []
        lines = without_support(answer.text)[0] or answer.text.splitlines()
        if not answer.marked or answer.text.startswith("|") or BULLET.match(answer.text):
            lines = _listed(lines, phrases) or lines
        elif "" in lines:
            lines = lines[: lines.index("")]
        return [label for line in lines for label in self._in_line(without_declined(line), phrases)]

    def is_label(self, line: str, phrases: Phrases) -> bool:
        return False  # Other lines may add to the list.

    def _in_line(self, line: str, phrases: Phrases) -> list[str]:
        if whole := phrases.labels.get(key_of(line)):
            return [whole]
        if line.startswith("#"):
            return phrases.find(line)
        if line.rstrip("*_ ").endswith(":") or line.startswith("```"):
            return []
        if BULLET.match(line):  # As in "- Keylogging: records keys, then sends them".
            line = re.sub(r"(?::[\s*]|\s[-–—]\s).*", "", _LEAD.sub("", line))
        return [label for entry in _entries(line) for label in self._in_entry(entry, phrases)]

    def _in_entry(self, entry: str, phrases: Phrases) -> list[str]:
        if known := phrases.labels.get(key_of(entry)):
            return [known]
        name = _REMARK.sub("", entry)
        for parts in ([name], re.split(" and | / ", name)):
            if all(labels := [phrases.labels.get(key_of(part), "") for part in parts]):
                return labels
        is_prose = len(name.split()) > 8 or _PROSE.match(name)
        return phrases.find(entry) if is_prose else self.gold(name)

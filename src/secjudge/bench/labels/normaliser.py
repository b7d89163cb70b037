"""What the normalisers of the four label tasks share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from secjudge.bench.labels.answer import Answer
from secjudge.bench.labels.phrases import Phrases, key_of
from secjudge.bench.labels.tables import shipped_synonyms
from secjudge.core.errors import InputError

Labels = tuple[str, ...]

_PIECES = re.compile(r"(?:[^,;|\n(]++|\([^()\n]{0,200}\)|\()++")


def pieces_of(text: str) -> list[str]:
    """Split at commas, semicolons, bars and line ends, except inside brackets."""
    return list(filter(None, map(str.strip, _PIECES.findall(text))))


class Normaliser(ABC):
    task: str
    example: str
    """A gold answer, for messages."""
    field: str
    """A pattern for the key of the answer in a JSON reply, in lower case without separators."""
    heading: re.Pattern[str] | None = None
    negative: str | None = None
    """The label for "nothing there", which is a class only where the gold has it."""

    def __init__(self, synonyms: Mapping[str, str]) -> None:
        self.known = self.names()
        for label, others in shipped_synonyms(self.task).items():
            self.known |= {key_of(phrase): label for phrase in (label, *others)}
        for phrase, target in synonyms.items():
            labels = self.gold(target)
            if len(labels) != 1 or not key_of(phrase):
                raise InputError(
                    f"The {self.task} synonym '{phrase}' = '{target}' does not name one label",
                    f'Write it as "some phrase" = "{self.example}".',
                )
            # Making a label the synonym of another takes its own synonyms along.
            merged = [key for key, label in self.known.items() if key_of(label) == key_of(phrase)]
            self.known |= dict.fromkeys([key_of(phrase), *merged], labels[0])
            self.known.setdefault(key_of(labels[0]), labels[0])

    def names(self) -> dict[str, str]:
        """The labels of the shipped table, by key."""
        return {}

    @abstractmethod
    def gold(self, written: str) -> list[str]:
        """The labels of a gold answer; none if any part of it is not a label."""

    @abstractmethod
    def read(self, answer: Answer, phrases: Phrases) -> list[str]:
        """The labels of a model's answer."""

    def is_label(self, line: str, phrases: Phrases) -> bool:
        """Whether a line names one label and says nothing more."""
        return len(line) < 100 and bool(phrases.labels.get(key_of(line)))

    def phrases(self, labels: Iterable[str]) -> Phrases:
        """What to look for in the answers to a dataset that has these labels."""
        return Phrases({key_of(label): label for label in labels} | self.known)

    def compared(self, gold: Labels, predicted: Labels) -> tuple[Labels, Labels]:
        """Both sides as they are scored."""
        return gold, predicted

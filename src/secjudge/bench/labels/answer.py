"""Where the final answer is in a model's raw text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from secjudge.judge.completion import without_reasoning

BULLET = re.compile(r"\s*(?:[-*•+]|\d{1,2}[.)])\s+")

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MARKER = re.compile(
    r"final answer[*_ ]{0,4}(?:is\b[*_ ]{0,4}:?|[:=–—-]|\n)|<answer>|\\boxed\{"
    r"|^[#>*_ ]{0,8}answer[*_ ]{0,4}(?:[:=]|\n)|(?P<passing>\b(?:the|my) answer is\b:?)",
    re.IGNORECASE | re.MULTILINE,
)
_JSON_KEYS = re.compile(
    r"(?:final_?)?answer|prediction|labels?|(?:malware_)?famil(?:y|ies)|capabilit(?:y|ies)"
    r"|(?:cwe|attack|technique)s?(?:_?ids?)?|id",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\b(?:I|we)(?: a[mr]e?|['’]m| will| do)? ?(?:can['’]?t|can ?not|won['’]t|unable to|not able to"
    r"|must decline to|refuse to|not) (?:help|assist|provide|comply|analy[sz]e|answer|fulfil)"
    r"|^\W{0,4}(?:I['’]m sorry|I am sorry|sorry),? (?:but )?I\b",
    re.IGNORECASE,
)
_DECLINED = re.compile(
    r"((?:\b(?:I|we)(?: am| are|['’]m|['’]re)? |^\W{0,4})"
    r"(?:can['’]?t|can ?not|could not|won['’]t|unable to|not able to) (?:\w+ly )?"
    r"(?:determine|tell|say|decide|confirm|identify|classify|help|assist|provide|analy[sz]e))\b"
    # The clause ends at a comma, unless that only separates the ids of a list.
    r"(?:(?! but | - )[^,;:–—\n]|,(?= or | \S{1,12}\d(?:[,.]| or |$)))*",
    re.IGNORECASE,
)
_NO_ANSWER = re.compile(
    r"(?:\W*(?:error|n/?a|null|unsure|not sure|I (?:do not|don['’]t) know|no answer"
    r"|(?:family:? )?(?:unknown|unclear|uncertain|undetermined|unidentified|inconclusive)"
    r"(?: malware)?(?: family| weakness| technique| CWE)?|cannot be determined"
    r"|(?:there is )?(?:insufficient|not enough) (?:information|info|data|evidence|context)"
    r"(?: (?:to|for)(?: (?!but\b)[a-z]+){1,8})?)){0,2}\W*",
    re.IGNORECASE,
)
_ENTRY = re.compile(r"\W{0,4}(?:CWE-\d|T\d{4})|\s*[^\s:]+(?: [^\s:]+){0,2}\s*$")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\s\d\.)(?<!^\d\.)\s+(?=[A-Z*])")
_TURN = re.compile(r"[,;] (?:but|however|so|therefore|thus)\b")


class Answer(NamedTuple):
    text: str
    """What follows the last marker, such as "Final answer:"; without one, all but reasoning."""
    marked: bool

    @property
    def is_refusal(self) -> bool:
        """A long text that opens with a caveat goes on to answer."""
        return len(self.text) < 600 and bool(_REFUSAL.search(self.text, 0, 200))

    @property
    def declines(self) -> bool:
        """It says somewhere that it cannot answer, which matters only if it names no label."""
        return self.is_refusal or bool(_DECLINED.search(self.text))

    @property
    def is_blank(self) -> bool:
        first = self.text.partition("\n")[0] if self.marked else self.text
        return len(first) < 100 and bool(_NO_ANSWER.fullmatch(first))

    def searches(self) -> Iterator[Iterator[str]]:
        """Where to look for labels, best place first. Each search is a series of passages.

        The line or list after a marker comes first. Otherwise a conclusion comes last, so the
        text is read backwards.
        """
        lines = self.text.splitlines()
        if self.marked and (first := next(_blocks(lines), None)):
            yield _clauses(first, backwards=False)
            lines = lines[len(first) :]
        blocks = _blocks(reversed(lines))
        yield (clause for block in blocks for clause in _clauses(block[::-1], backwards=True))


def final_answer(raw: str, heading: re.Pattern[str] | None = None) -> Answer:
    """`heading` is a task's own marker, such as "Family:". It counts when there is no other.

    A marker said in passing, such as "the answer is", ranks below both.
    """
    text = unicodedata.normalize("NFKC", _COLOUR.sub("", raw))
    text = without_reasoning(text) if "think>" in text else text.strip()
    if text.startswith(("{", "[", "```")) and (value := _json_answer(text)) is not None:
        return Answer(value, True)
    lowered = text.lower()
    hints = [place for word in ("answer", "boxed") if (place := lowered.find(word)) >= 0]
    # The pattern is slow, so it starts just before the first place where it can match.
    start = max(min(hints, default=0) - 10, 0) if len(lowered) == len(text) else 0
    markers = list(_MARKER.finditer(text, start)) if hints else []
    if heading and all(marker.lastgroup == "passing" for marker in markers):
        markers += heading.finditer(text)
    if not markers:
        return Answer(text, False)
    best = max(markers, key=lambda marker: (marker.lastgroup != "passing", marker.end()))
    rest = text[best.end() :].partition("</answer>")[0]
    rest = rest.lstrip("*_").strip()
    return Answer(re.sub(r"\A```\w*\n", "", rest) if rest.startswith("`") else rest, True)


def without_declined(text: str) -> str:
    """What follows "I cannot determine" is the question, not an answer to it."""
    return _DECLINED.sub(r"\1", text)


def as_text(value: Any) -> str:
    """A JSON value as the answer that it stands for."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, dict):
        keys = [key for key in value if _JSON_KEYS.fullmatch(key)]
        keys.sort(key=lambda key: ("answer" not in key.lower(), key == "id"))
        return as_text(value[keys[0]]) if keys else msgspec.json.encode(value).decode()
    return "" if value is None else str(value)


def _json_answer(text: str) -> str | None:
    try:
        return as_text(msgspec.json.decode(re.sub(r"^```\w*|```$", "", text)))
    except (msgspec.DecodeError, RecursionError):
        return None


def _blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    """Each line by itself, except that the entries of a list stay together."""
    entries: list[str] = []
    for line in lines:
        if BULLET.match(line) or (_ENTRY.match(line) and not _is_sentence(line.strip())):
            entries.append(line)
            continue
        if entries:
            yield entries
            entries = []
        if line.strip():
            yield [line]
    if entries:
        yield entries


def _is_sentence(line: str) -> bool:
    return " " in line and line.endswith((".", "!", "?"))


def _clauses(block: list[str], backwards: bool) -> Iterator[str]:
    if len(block) > 1:
        yield "\n".join(block)
        return
    sentences = _SENTENCE_END.split(block[0])
    for sentence in reversed(sentences) if backwards else sentences:
        yield from map(without_declined, reversed(_TURN.split(sentence)))

"""Where the final answer is in a model's raw text."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from secjudge.bench.labels.phrases import key_of
from secjudge.judge.completion import without_reasoning

BULLET = re.compile(r"\s*(?:[-*•+]|\d{1,2}[.)])\s+")

_CONTROL = re.compile(r"\x1b\[[\d;]*m|<\|\w+\|>|</s>|\\(?:text|math)\w*\{([^{}]*)\}")
_BOXED = re.compile(r"\\boxed\{([^{}]*)\}?")
_MARKER = re.compile(
    r"(?:final answer[*_ ]{0,4}(?:[:=–—-]|\n)|<answer>"
    r"|^[-#>*_\d. ]{0,8}answer[*_ ]{0,4}(?:[:=]|\n)"
    r"|(?P<spoken>final answer[*_ ]{0,4}is\b(?! based)[*_ ]{0,4}:?)"
    r"|(?P<passing>\b(?:the|my) answer is\b(?! based):?))(?=[\s*_]*+\S)",
    re.IGNORECASE | re.MULTILINE,
)
_JSON_START = re.compile(r'\{\s*"')
# Quick to search for, and in all that the two slow patterns below can match.
_NEGATIVE = re.compile(r"not|n['’]t|cant|unable|decline|refuse|sorry")
_REFUSAL = re.compile(
    r"(?:\b(?:I|we)(?: a[mr]e?|['’]m| will| do)? ?(?:can['’]?t|can ?not|won['’]t|unable to"
    r"|not able to|must decline to|refuse to|not) (?:help|assist|provide|comply|analy[sz]e|answer"
    r"|fulfil)|^\W{0,4}(?:I['’]m |I am )?sorry,? (?:but )?I\b.{0,8}(?:n['’]?t|not|unable)\b)"
    # A caveat goes on to speak of the sample, and a refusal only of the speaker or the user.
    r"(?!.*\b(?:but|however),? (?!I\b|if\b|you\b|here\b))",
    re.IGNORECASE | re.DOTALL,
)
# A clause ends at a comma, unless that only separates the ids of a list.
_CLAUSE = r"(?:(?! but | - )[^,;:–—\n]|,(?= or | and \S{1,12}\d| \S{1,12}\d(?:[,.]| or | and |$)))*"
_DECLINED = re.compile(
    r"((?:\b(?:I|we)(?: am| are|['’]m|['’]re)? |^\W{0,4})"
    r"(?:can['’]?t|can ?not|could not|won['’]t|unable to|not able to) (?:\w+ly )?"
    r"(?:determine|tell|say|decide|confirm|identify|classify|help|assist|provide|analy[sz]e))\b"
    + _CLAUSE,
    re.IGNORECASE,
)
_COMPARISON = re.compile(
    r"\b(similar to|resembles|differs from|child of|its parent|see also|not related to"
    rf"|related (?:weakness|technique|CWE|famil)\w*)\b{_CLAUSE}",
    re.IGNORECASE,
)
_SUPPORT = re.compile(
    r"[-#>*_\d. ]{0,8}(?:key |supporting |other |additional )?(?:evidence|indicators|explanation"
    r"|reason(?:ing|s)?|rationale|why|justification|notes?|references"
    r"|(?:related|alternatives?|candidates|confidence)(?: \w+)?)[*_ ]{0,4}(?::|$)",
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
_ID = r"(?:CWE-\d+|T\d{4}(?:\.\d{3})?+)\b"
# An id with its title, a name with its id, or a few words that are not a sentence.
_ENTRY = re.compile(
    rf"\W{{0,4}}(?:{_ID}(?![*`]*(?: [a-z]|\. ))"
    rf"|(?:[A-Z][\w/-]* (?:[a-z]{{2,4}} )?){{1,8}}\({_ID})"
    r"|\s*[^\s:#]+(?:(?: [^\s:]+){1,2}(?<![.!?]))?\s*$"
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:wait|actually|instead|on (?:reflection|second)|correction|conclu\w+)\b", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\s\d\.)(?<!^\d\.)\s+(?=[A-Z*])")
_TURN = re.compile(r"[,;] (?:but|however|so|therefore|thus)\b")
_CONCESSION = re.compile(r"\A((?:Although|Though|While) [^,]+),")
_REASON = re.compile(r"(?=(?:,? because|, which) )")


class Answer(NamedTuple):
    text: str
    """What follows the last marker, such as "Final answer:"; without one, all but reasoning."""
    marked: bool
    before: str = ""
    """What precedes a marker that is part of a sentence, and so may have no answer after it."""

    @property
    def head(self) -> str:
        return self.text.partition("\n")[0] if self.marked else self.text

    @property
    def is_refusal(self) -> bool:
        """A long text that opens with a caveat goes on to answer."""
        if len(self.text) >= 600 or not _NEGATIVE.search(self.text.lower()):
            return False
        return (found := _REFUSAL.search(self.text)) is not None and found.end() <= 200

    @property
    def declines(self) -> bool:
        """It says somewhere that it cannot answer, which matters only if it names no label."""
        return self.is_refusal or bool(_DECLINED.search(self.text))

    @property
    def is_blank(self) -> bool:
        return len(self.head) < 100 and bool(_NO_ANSWER.fullmatch(self.head))

    def narrowed(self, is_label: Callable[[str], bool]) -> "Answer":
        """Without a marker, a label on a line of its own stands for one: last, or else first."""
        rest, _, last = self.text.rpartition("\n")
        above = rest.rpartition("\n")[2]
        if not (above and (BULLET.match(above) or _ENTRY.match(above))) and is_label(last):
            return Answer(last, True)
        first, *others = self.text.splitlines()
        if is_label(first) and not any(map(is_label, others)):
            return Answer(self.text, not _SECOND_THOUGHT.search(self.text))
        return self

    def searches(self) -> Iterator[Iterator[str]]:
        """Where to look for labels, best place first. Each search is a series of passages.

        The line or list after a marker comes first. Otherwise a conclusion comes last, so the
        text is read backwards. What only supports or compares counts when there is nothing else.
        """
        lines, asides = without_support(self.text)
        blocks = _blocks(lines)
        if self.marked and blocks:
            yield _clauses(blocks.pop(0), asides, backwards=False)
        for part in (blocks, _blocks(self.before.splitlines())):
            yield (each for block in part[::-1] for each in _clauses(block, asides))
        yield (each for aside in asides[::-1] for each in _clauses([aside], None))


def final_answer(raw: str, field: str, heading: re.Pattern[str] | None = None) -> Answer:
    """`field` is the task's key in a JSON reply, and `heading` its own marker, such as "Family:".

    A heading counts when there is no other marker. One said in passing, such as "the answer is",
    ranks below both.
    """
    text = unicodedata.normalize("NFKC", raw).replace("\r\n", "\n")
    if "<" in text or "[" in text or "\\" in text:
        text = _BOXED.sub(r"<answer>\1</answer>", _CONTROL.sub(r"\1", without_reasoning(text)))
    text = text.strip()
    if text.startswith(("{", "[", "```")) and (value := _json_answer(text, field)) is not None:
        return Answer(value, True)
    markers = _markers(text)
    if heading and not any(map(_is_firm, markers)):
        markers += heading.finditer(text)
    if not markers:
        return _json_in_prose(text, field) or Answer(text, False)
    best = max(list(filter(_is_firm, markers)) or markers, key=re.Match.end)
    rest = text[best.end() :].partition("</answer>")[0].lstrip("*_").strip()
    rest = re.sub(r"\A```\w*\n", "", rest) if rest.startswith("`") else rest
    return Answer(rest, True, text[: best.start()] if best.lastgroup else "")


def without_declined(text: str) -> str:
    """What follows "I cannot determine" is the question, not an answer to it."""
    return _DECLINED.sub(r"\1", text) if _NEGATIVE.search(text.lower()) else text


def without_support(text: str) -> tuple[list[str], list[str]]:
    """The lines of a text and, apart, each part such as "Evidence:" with the list under it."""
    kept: list[str] = []
    support: list[str] = []
    has_list = False
    for line in text.splitlines():
        if found := _SUPPORT.match(line):
            support.append(line)
            has_list = not line[found.end() :].strip("*_ ")
        elif has_list and (BULLET.match(line) or not line.strip()):
            support[-1] += f"\n{line}"
        else:
            kept.append(line)
            has_list = False
    return kept, support


def as_text(value: Any, field: str = "answer") -> str:
    """A JSON value as the answer that it stands for."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ", ".join([as_text(each, field) for each in value])
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    for name in ("(final)?answer|prediction", f"({field})ids?", f"({field})(name)?", "labels?"):
        for key in value:
            if re.fullmatch(name, key_of(key)):
                return as_text(value[key], f"{field}|id|name")
    if len(value) == 1 and isinstance(inner := next(iter(value.values())), dict):
        return as_text(inner, field)
    return msgspec.json.encode(value).decode()


def _markers(text: str) -> list[re.Match[str]]:
    """The pattern is slow, so it starts just before the first place where it can match."""
    lowered = text.lower()
    if (first := lowered.find("answer")) < 0:
        return []
    if lowered.count("answer") == 1 and (found := _MARKER.match(text, max(first - 6, 0))):
        return [found]
    return list(_MARKER.finditer(text, max(first - 10, 0) if len(lowered) == len(text) else 0))


def _is_firm(marker: re.Match[str]) -> bool:
    return marker.lastgroup != "passing"


def _json_answer(text: str, field: str) -> str | None:
    try:
        return as_text(msgspec.json.decode(re.sub(r"^```\w*|```$", "", text)), field)
    except (msgspec.DecodeError, RecursionError):
        return None


def _json_in_prose(text: str, field: str) -> Answer | None:
    """An object with none of the task's keys is a quotation, and comes back as JSON."""
    if "{" not in text or not (start := _JSON_START.search(text)):
        return None
    value = _json_answer(f"[{text[start.start() : text.rfind('}') + 1]}]", field)
    return Answer(value, True) if value and not value.startswith("{") else None


def _blocks(lines: list[str]) -> list[list[str]]:
    """Each line by itself, except that the entries of a list stay together.

    Blank and indented lines do not end a bulleted list whose entries are labels.
    """
    blocks: list[list[str]] = []
    in_list = is_loose = False
    for line in lines:
        bullet = BULLET.match(line)
        if not line.strip():
            in_list = False
        elif is_loose and not bullet and line[0].isspace():
            continue
        else:
            is_label = bool(_ENTRY.match(line, bullet.end() if bullet else 0))
            if (in_list and (bullet or is_label)) or (is_loose and bullet and is_label):
                blocks[-1].append(line)
            else:
                blocks.append([line])
            in_list, is_loose = bool(bullet or is_label), bool(bullet and is_label)
    return blocks


def _clauses(block: list[str], asides: list[str] | None, backwards: bool = True) -> Iterator[str]:
    """A main clause comes before its concession or reason. Comparisons are moved to `asides`."""
    if len(block) > 1 or "\n" in block[0]:
        yield "\n".join(block)
        return
    sentences = _SENTENCE_END.split(block[0])
    for sentence in reversed(sentences) if backwards else sentences:
        for clause in reversed(_TURN.split(_CONCESSION.sub(r"\1, but", sentence))):
            clause = without_declined(clause)
            if asides is not None and _COMPARISON.search(clause):
                asides.insert(0, clause)
                clause = _COMPARISON.sub(r"\1", clause)
            yield from _REASON.split(clause, 1)

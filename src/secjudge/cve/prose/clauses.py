"""Cuts prose into clauses, and tells what each one is about."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from secjudge.cve.checks.words import Phrases, Word, plain_words, words_in
from secjudge.cve.prose import claims
from secjudge.cve.prose.claims import VERB, About
from secjudge.cve.prose.names import code_names, files_in, identifiers, tokens

# A text past these is no answer, and reading all of it would be slow.
_MOST_CLAUSES, _LONGEST_SENTENCE = 400, 3000

_SENTENCE_END = re.compile(
    r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<=[.!?])[*_`\"')]{0,6}\s+"
    r"|\n[ \t]{0,20}(?:\n|(?=[-*+#>|]|\d{1,3}\. ))"
)
_CONCESSIONS = "although|though|despite|while|whereas|regardless|notwithstanding, even if|though"
_CONCESSION = Phrases(_CONCESSIONS)
_CONNECTIVE = Phrases(_CONCESSIONS, "but|however|because|since|therefore|thus|hence")
_AFTER_A_COMMA = Phrases(
    "so|yet|which|as|making|meaning|indicating|suggesting|eliminating|leaving|confirming"
)
_OPENS_A_CLAUSE = Phrases(
    "the|it|its|this|that|there|they|we|i|no|none|nothing|never|not|still|instead"
)
_LEAD_IN = Phrases(_CONCESSIONS, "because|since|as|given|without|with|having")
_PRONOUN = Phrases("it|they|them, which|and|but is|are|was|does|has|cannot|never|not|remains")
_ACTS = Phrases("calls|uses|invokes|reaches|executes, does|never|only call|use|invoke|calls|uses")
_NOT_THE_OBJECT = Phrases("from|via|through|by|in|inside|like|unlike|with|without|before|after")
_FILLERS = {"the", "function", "method", "vulnerable", "directly", "also", "not", "itself"}


class Clause(NamedTuple):
    text: str
    """As written, for quoting."""
    words: tuple[str, ...]
    sentence: int
    claims: dict[About, bool]
    """What it asserts to be so, or not so."""
    subjects: tuple[str, ...]
    """The known functions that it says are called or reached, and not those that call them."""
    is_open: bool
    """It asks, supposes or says "may"."""

    def has(self, phrases: Phrases) -> bool:
        return phrases.occur_in(self.words)

    def denies(self, *about: About) -> bool:
        return any(self.claims.get(each) is False for each in about)

    @property
    def doubts(self) -> bool:
        return self.has(claims.DOUBT)

    @property
    def asserts(self) -> bool:
        return not (self.is_open or self.doubts)

    @property
    def is_negated(self) -> bool:
        return self.has(claims.NEGATION)

    @property
    def reports_nothing_found(self) -> bool:
        return self.is_negated and self.has(claims.FOUND)

    @property
    def concedes(self) -> bool:
        return _CONCESSION.length_at(self.words, 0) > 0

    @property
    def is_of_the_product(self) -> bool:
        return any(
            not claims.DEPENDENCY.length_at(self.words, end)
            for _, end in claims.PRODUCT.spans(self.words)
        )

    @property
    def is_of_a_dependency(self) -> bool:
        # "By the library, not by the application."
        cut = next((n for n, two in enumerate(pairwise(self.words)) if two == (",", "not")), None)
        main = self._replace(words=self.words[:cut])
        return main.has(claims.DEPENDENCY) and not main.is_of_the_product


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if any(map(str.isalpha, part))]


def clauses(
    text: str, functions: Collection[str] = (), last_named: tuple[str, ...] = ()
) -> list[Clause]:
    """`last_named` is what "it" means at the start."""
    found: list[Clause] = []
    for number, part, words, asks in islice(_parts(text), _MOST_CLAUSES):
        said = identifiers(" ".join(set(tokens(part)).difference(files_in(part))))
        named = tuple(sorted(name for name in said if name in functions))
        subjects = tuple(name for name in named if _is_the_object(name.lower().strip("_"), words))
        if named or code_names(part):
            last_named = subjects or named
        elif any(not _acts(words, end) for _, end in _PRONOUN.spans(words)):
            subjects = last_named  # "It" is whatever was named last.
        elif len(words) <= 3 and found and found[-1].sentence == number:
            subjects = last_named  # "X is present, yet unreachable."
        stated = {} if asks else claims.claims_in(words)
        found.append(Clause(part, words, number, stated, subjects, asks or claims.is_open(words)))
    return found


def stances(some: Iterable[Clause], *about: About) -> set[bool]:
    """Which sides the clauses take on any of these matters: none, one or both."""
    return {clause.claims[each] for clause in some for each in about if each in clause.claims}


def verdict_of(some: Iterable[Clause]) -> Clause | None:
    """The first clause that says whether the CVE is exploitable."""
    verdicts = (each for each in some if About.EXPLOITABLE in each.claims and not each.concedes)
    return next(verdicts, None)


def _parts(text: str) -> Iterator[tuple[int, str, tuple[str, ...], bool]]:
    """Each clause's sentence, text and words, and whether it is part of a question."""
    headings: list[str] = []
    for number, whole in enumerate(sentences(text)):
        sentence = whole[:_LONGEST_SENTENCE]
        if not sentence.startswith("|"):
            headings, asks = [], sentence.rstrip("*_` ").endswith("?")
            words = [word for word in words_in(sentence) if word.plain != "."]
            for start, end in pairwise([0, *_cuts([word.plain for word in words]), len(words)]):
                if plain := _trimmed(words[start:end]):
                    first = words[start - 1].end if start else 0
                    last = words[end].start if end < len(words) else len(sentence)
                    yield number, sentence[first:last].strip().rstrip("`*("), plain, asks
        elif headings:  # A table's row reads as "name, heading: cell".
            name, *cells = sentence.strip("| ").split("|")
            pairs = map(": ".join, zip(headings[1:], cells, strict=False))
            yield number, sentence, plain_words(f"{name} {', '.join(pairs)}"), False
        else:
            headings = sentence.strip("| ").split("|")


def _trimmed(words: Sequence[Word]) -> tuple[str, ...]:
    return tuple(" ".join(word.plain for word in words).strip(" ,;:()").split())


def _cuts(words: Sequence[str]) -> Iterator[int]:
    """The places at which a new clause starts."""
    start, has_verb = 0, False
    for place in range(1, len(words)):
        before, word, ahead = words[place - 1], words[place], words[place + 1 : place + 5]
        has_verb = has_verb or before in VERB
        verb_follows = any(each in VERB for each in (word, *ahead))
        is_an_aside = place > 1 and words[place - 2] in ("not", "is", "never")
        if before in (",", ":") and place - start == 2 and words[start] in ("yes", "no"):
            is_new = True
        elif before == "," and not is_an_aside:
            is_led_in = _LEAD_IN.length_at(words, start) > 0
            is_whole = word not in VERB and (verb_follows or word in _OPENS_A_CLAUSE)
            is_new = word in _AFTER_A_COMMA or ((has_verb or is_led_in) and is_whole)
        elif word in ("and", "so", "as") and before not in ("far", "such", "well", "long", ","):
            opens = _OPENS_A_CLAUSE.length_at(words, place + 1) > 0
            is_new = has_verb and (opens or (word == "and" and verb_follows))
        else:
            is_new = before == ";" or (before in ":(" and (verb_follows or has_verb) and any(ahead))
        connects = _CONNECTIVE.length_at(words, place) and not (is_an_aside or before in VERB)
        if is_new or (connects and before not in ("even", "not", "and")):
            start, has_verb = place, False
            yield place


def _is_the_object(name: str, words: Sequence[str]) -> bool:
    place = next((n for n, word in enumerate(words) if name in identifiers(word)), 0)
    before = next((word for word in reversed(words[:place]) if word not in _FILLERS), "")
    return not (before in _NOT_THE_OBJECT or _acts(words, place + 1))


def _acts(words: Sequence[str], start: int) -> bool:
    return (
        _ACTS.length_at([word for word in words[start : start + 6] if word not in _FILLERS], 0) > 0
    )

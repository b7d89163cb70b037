"""What prose claims, clause by clause, through negation, hedging and Markdown.

A softened statement ("appears to be reachable") is still a claim. An open one ("may be reachable",
"if it is reachable", "it is unclear whether") is not.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from secjudge.cve.evidence import phrases
from secjudge.cve.evidence.phrases import CLAUSE_OPENER, CONCESSION, VERB, About

# A text past these is no answer, and reading all of it would be slow.
_MOST_CLAUSES, _LONGEST_SENTENCE = 400, 3000

_SENTENCE_END = re.compile(
    r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<=[.!?])[*_`\"')]{0,6}\s+"
    r"|\n[ \t]{0,20}(?:\n|(?=[-*+#>|]|\d{1,3}\. ))"
)
_CLAUSE_END = re.compile(
    r";\s|\s[—–-]\s|—"
    rf"|,?\s(?=(?:but|yet|however|because|since|therefore|thus|hence|{CONCESSION})\b)"
    r"|,?\s(?=and (?:still|instead)\b)"
    r"|(?<!\bnot)(?<!\bis),\s(?=(?:so|which|as|making|meaning|indicating|suggesting|eliminating|leaving)\b)"
    rf"|(?<!far)(?<!such)(?<!well)(?<!long),?\s(?=(?:and|so|as)\s{CLAUSE_OPENER}\b)",
    re.IGNORECASE,
)
# These start a clause, unless they end a list of subjects or a heading.
_AND = re.compile(rf",\s(?=and\s)|\s(?=and\s(?:\S+\s){{1,3}}{VERB}\b)|:\s(?=(?:\S+\s){{2}})")
_HAS_VERB = re.compile(rf"\b{VERB}\b")
# An opening phrase ends at its comma, and its negation does not reach past it.
_LEAD_IN = re.compile(
    rf"\W*(?:(?:no|yes)\W{{0,3}}[,:]|(?:{CONCESSION}|because|since|as|given|without|with no)\b"
    rf".*?,(?=\s(?:{CLAUSE_OPENER}|a|an|we)\b|\s[`*]|\s\S+\s{VERB}\b))\s",
    re.IGNORECASE,
)
_CONSEQUENCE = re.compile(r"\b(?:that|which) (?:could|may|might|would|can)\b|, potentially")


class Clause(NamedTuple):
    text: str
    """As written, for quoting."""
    plain: str
    """Lower case, without Markdown or contractions."""
    sentence: int
    claims: dict[About, bool]
    """What it asserts to be so, or not so."""
    is_open: bool
    doubts: bool
    """It says that something is not known."""

    @property
    def asserts(self) -> bool:
        return not (self.is_open or self.doubts)

    @property
    def negated(self) -> bool:
        return bool(phrases.NEGATION.search(self.plain))

    @property
    def reports_nothing_found(self) -> bool:
        return bool(phrases.NOTHING_FOUND.search(self.plain))

    @property
    def concedes(self) -> bool:
        return bool(re.match(rf"{CONCESSION}\b", self.plain))

    @property
    def is_of_the_product(self) -> bool:
        return bool(phrases.OF_THE_PRODUCT.search(self.plain))

    @property
    def is_of_a_dependency(self) -> bool:
        main = self.plain.partition(", not ")[0]  # "By the library, not by the application."
        return bool(
            phrases.OF_A_DEPENDENCY.search(main) and not phrases.OF_THE_PRODUCT.search(main)
        )

    def denies(self, *about: About) -> bool:
        return any(self.claims.get(each) is False for each in about)

    def is_done_to(self, name: str) -> bool:
        """Whether the name is what is called or reached, rather than what calls it."""
        place = self.plain.find(name.lower().strip("_"))
        if place < 0:  # The clause says "it".
            return not re.search(r"\bit (?:\w+ )?(?:calls|uses|invokes)\b", self.plain)
        before, after = self.plain[:place], self.plain[place:]
        acts = re.match(r"\S+ (?:function |method )?(?:\w+ly )?(?:calls|uses|invokes)\b", after)
        return not (
            acts
            or re.search(
                r"\b(?:from|via|through|by|in|like|unlike|with|without)(?: the)? \S*$", before
            )
        )


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if re.search(r"[^\W\d_]", part)]


def clauses(text: str) -> list[Clause]:
    found: list[Clause] = []
    headings: list[str] = []
    for number, whole in enumerate(sentences(text)[:_MOST_CLAUSES]):
        sentence = whole[:_LONGEST_SENTENCE]
        if not sentence.startswith("|"):
            headings, is_question = [], sentence.rstrip("*_` ").endswith("?")
            found += [_clause(each, each, number, is_question) for each in _split(sentence)]
        elif headings:  # A table's row reads as "name, heading: cell".
            name, *cells = sentence.strip("| ").split("|")
            pairs = (
                f"{head.strip()}: {cell.strip()}"
                for head, cell in zip(headings[1:], cells, strict=False)
            )
            found.append(_clause(sentence, f"{name} {', '.join(pairs)}", number, False))
        else:
            headings = sentence.strip("| ").split("|")
        if len(found) >= _MOST_CLAUSES:
            break
    return found


def stances(some: Iterable[Clause], *about: About) -> set[bool]:
    """Which sides the clauses take on any of these matters: none, one or both."""
    return {clause.claims[each] for clause in some for each in about if each in clause.claims}


def verdict_of(some: Iterable[Clause]) -> Clause | None:
    """The first clause that says whether the CVE is exploitable."""
    verdicts = (each for each in some if About.EXPLOITABLE in each.claims and not each.concedes)
    return next(verdicts, None)


def plain_text(text: str) -> str:
    text = text.lower().replace("’", "'")
    text = re.sub(r"[*`~]|(?<!\w)_+|(?<!_)_+(?!\w)|^\s*#+|</?(?:b|i|em|strong|code)>", "", text)
    text = text.replace("can't", "cannot").replace("won't", "will not").replace("n't", " not")
    # "It is not, as far as the tools show, reachable."
    text = re.sub(r"\b(not|never|is|are), [^,]{1,60},", r"\1", text)
    return " ".join(text.split()).lstrip("->+ ")


def _split(sentence: str) -> Iterator[str]:
    # The sentence's own opening phrase is cut off first, since it can hold several clauses.
    opening = lead_in.end() if (lead_in := _LEAD_IN.match(sentence)) else 0
    for part in (*_CLAUSE_END.split(sentence[:opening]), *_CLAUSE_END.split(sentence[opening:])):
        start = lead_in.end() if (lead_in := _LEAD_IN.match(part)) else 0
        cuts = [0, start]
        for conjunction in _AND.finditer(part, start):
            before = part[cuts[-1] : conjunction.start()]
            if _HAS_VERB.search(before) or (conjunction[0][0] == "," and "," not in before):
                cuts.append(conjunction.end())
        pieces = (part[a:b].strip() for a, b in zip(cuts, [*cuts[1:], len(part)], strict=True))
        yield from filter(None, pieces)


def _negations(text: str) -> int:
    """Two cancel only within one phrase: "not present, not reachable" denies both."""
    counts = (len(phrases.NEGATION.findall(part)) for part in reversed(re.split("[,:(]", text)))
    return next(filter(None, counts), 0)


def _clause(text: str, meaning: str, sentence: int, is_question: bool) -> Clause:
    plain = plain_text(meaning)
    doubts = bool(phrases.DOUBT.search(plain))
    claims = {}
    if not (doubts or is_question or phrases.CONDITION.search(plain)):
        for about, pattern in phrases.PREDICATES.items():
            # Only what comes before the predicate can open or negate it, with few exceptions.
            found = pattern.search(plain)
            if found and not phrases.OPEN.search(plain, 0, found.end()):
                negations = _negations(plain[: found.end()]) + bool(found["un"])
                negations = negations or bool(phrases.NEGATED_AFTERWARDS.match(plain, found.end()))
                claims[about] = negations % 2 == 0
    statement = re.sub(r"\bpotentially \w+ed\b", "", _CONSEQUENCE.split(plain)[0])
    return Clause(
        text, plain, sentence, claims, is_question or bool(phrases.OPEN.search(statement)), doubts
    )

"""What prose claims, clause by clause, through negation, hedging and Markdown.

A softened statement ("appears to be reachable") is still a claim. An open one ("may be reachable",
"if it is reachable", "it is unclear whether") is not.
"""

import re
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple


class About(Enum):
    REACHABLE = "reachable"
    USED = "called"
    PRESENT = "present"
    EXPLOITABLE = "exploitable"


# A text with more clauses than this is no answer, and reading them all would be slow.
_MOST_CLAUSES = 400
_LONGEST_CLAUSE = 1500

_SENTENCE_END = re.compile(
    r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<=[.!?])[*_`\"')]*\s+|\n\s*(?:\n|(?=[-*+#>|]|\d+\. ))"
)
_CONCESSION = (
    r"although|though|despite|while|whereas|even (?:if|though)|regardless|notwithstanding|in spite"
)
_SUBJECT = r"the|it|its|this|that|there|they|no|none|nothing|is|are|was|were|does|do|did|has|have|can|cannot|never|not"
_CLAUSE_END = re.compile(
    rf";\s|\s[—–-]\s|—|,?\s(?=(?:but|yet|however|because|since|therefore|thus|hence|{_CONCESSION})\b)"
    rf"|,\s(?=(?:so|which|as|making|meaning|indicating|suggesting|eliminating|leaving)\b)"
    rf"|,?\s(?=(?:and|so|as)\s(?:{_SUBJECT})\b)",
    re.IGNORECASE,
)
# An opening phrase ends at its comma, and its negation does not reach past it.
_LEAD_IN = re.compile(
    rf"\W*(?:(?:no|yes)\W*[,:]|(?:{_CONCESSION}|because|since|as|given|without|with no)\b[^\n]*?,(?=\s(?:{_SUBJECT}|a|an|we)\b|\s[`*]))\s",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"\b(?:not(?! only| just)|no(?! doubt| question| matter)|never|neither|none|nothing|nowhere|cannot"
    r"|unable|inability|unlikely|impossible|fail(?:s|ed)? to|lacks?|lacking|absence|zero|false that|rules? out)\b"
)
_NEGATED_AFTER = re.compile(
    r"\W{0,3}(?:from|by|in|through) (?:no|none|nowhere)\b| nowhere\b|\W{0,2}[:=?]\s?(?:no|false|none)\b"
    r"|[^,]{0,80}\b(?:does not exist|(?:was|were|could) not (?:be )?found)"
)
_OPEN = re.compile(
    r"\b(?:may|might|could(?! not)|would|should|possibl[ey]|potentially|perhaps|if|unless|whether"
    r"|claims?|claimed|when|only where)\b"
)
_DOUBT = re.compile(
    r"\b(?:unclear|uncertain|unknown|inconclusive|undetermined|unverified|insufficient|not enough"
    r"|not (?:clear|known|certain)|no (?:conclusive|clear) (?:evidence|indication)|further \w+"
    r"|(?:not|cannot|unable to|impossible to|never)(?: be| been| possible to)? (?:confirm|determin|verif|establish"
    r"|rule|exclud|conclud|prov|say|tell|assess|mean|imply|necessarily)\w*|(?:says|proves) nothing)"
)
_NOTHING_FOUND = re.compile(
    r"\b(?:no|nothing|none|not|never)\b.{0,200}\b(?:found|find|identified|detected|seen|located|returned|hits?|matches)\b"
    r"|\bno (?:\w+ )?(?:evidence|indication|sign|trace)\b|\b(?:found|returned|showed|shows|revealed) (?:no|nothing)\b"
)
_BE = r"(?:is|are|was|were|be|been|remains?|considered|deemed|appears?|seems?|not|never|it|them|container|application)"
_ADVERB = r"(?: \w+ly| not| never| still| therefore| thus| also| indeed| ever| in fact)*"
# The group `un` marks a word that carries its own negation.
_PREDICATES = {
    About.REACHABLE: re.compile(
        r"\b(?P<un>unreachable|non-reachable|dead code|out of reach)\b|\breachable\b|\breach(?:es|ed)?\b"
        r"|\breachability(?=\W{0,3}[:=]| from| (?:is|was) (?:confirmed|shown|established))"
        r"|(?<=lack of )reachability"
        r"|\b(?:a|an|no|any) (?:\w+ ){0,2}(?:path|chain|route)s? (?:from|to|into|that|leads?|leading|exists?|was found|is found)\b"
        r"|\b(?:found|finds?|shows?|showed|reported|is|exists) (?:a|an|no|any) (?:call |code |execution )?(?:path|chain)\b"
    ),
    About.USED: re.compile(
        rf"\b(?P<un>unused|uncalled)\b|\b{_BE}{_ADVERB} (?:being )?(?:called|invoked|executed|run|referenced|used(?! to| for| as))\b"
        r"|\b(?:calls|invokes|uses|references|executes|callers?|call sites?)\b|\b(?:not|never|\w+ly|does|do) (?:call|invoke|use|reference)\b"
    ),
    About.PRESENT: re.compile(
        rf"\b(?P<un>absent|missing from)\b|\b{_BE}{_ADVERB} (?:present|shipped|installed|included|bundled)\b"
    ),
    About.EXPLOITABLE: re.compile(
        rf"\b(?P<un>unexploitable|non-exploitable|unaffected|{_BE}{_ADVERB} (?:safe|immune)\b(?! to| from tamper))"
        rf"|\bexploitable\b|\b(?:can|cannot|can not) (?:be exploited|exploit)\b|\bexploitation is(?: not)? (?:possible|feasible)"
        rf"|\b{_BE}{_ADVERB} (?:vulnerable|affected|impacted|susceptible|at risk)(?=\W*$|[,:]| (?:to|by|in|as|because|since|due|and|or|here|through|via|from|given)\b)"
        r"|\b(?:does not|does|cannot) (?:affect|impact|apply to)\b|\b(?:affects|impacts) (?:this|the) (?:app|product|container|image)"
    ),
}
_OF_THE_PRODUCT = re.compile(
    r"\b(?:app|application|product|container|codebase|service|project|image)\b"
)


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
        return bool(_NEGATION.search(self.plain))

    @property
    def reports_nothing_found(self) -> bool:
        return bool(_NOTHING_FOUND.search(self.plain))

    @property
    def concedes(self) -> bool:
        return bool(re.match(rf"(?:{_CONCESSION})\b", self.plain))

    @property
    def is_of_the_product(self) -> bool:
        return bool(_OF_THE_PRODUCT.search(self.plain))


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if re.search(r"[^\W\d]", part)]


def clauses(text: str) -> list[Clause]:
    found: list[Clause] = []
    for number, sentence in enumerate(sentences(text)[:_MOST_CLAUSES]):
        is_question = sentence.rstrip("*_` ").endswith("?")
        for part in _CLAUSE_END.split(sentence)[:_MOST_CLAUSES]:
            part = part[:_LONGEST_CLAUSE]
            cut = lead_in.end() if (lead_in := _LEAD_IN.match(part)) else 0
            pieces = (piece.strip() for piece in (part[:cut], part[cut:]))
            found += [_clause(piece, number, is_question) for piece in pieces if piece]
    return found[:_MOST_CLAUSES]


def stances(some: Iterable[Clause], *about: About) -> set[bool]:
    """Which sides the clauses take on any of these matters: none, one or both."""
    return {clause.claims[each] for clause in some for each in about if each in clause.claims}


def verdict_of(some: Iterable[Clause]) -> Clause | None:
    """The first clause that says whether the CVE is exploitable."""
    return next(
        (each for each in some if About.EXPLOITABLE in each.claims and not each.concedes), None
    )


def plain_text(text: str) -> str:
    text = re.sub(
        r"[*`~]|(?<!\w)_+|_+(?!\w)|^\W*#+|</?(?:b|i|em|strong|code)>",
        "",
        text.lower().replace("’", "'"),
    )
    text = text.replace("can't", "cannot").replace("won't", "will not").replace("n't", " not")
    # "Not, as far as the tools show, reachable".
    text = re.sub(r"\b(not|never|is|are), [^,]{1,60},", r"\1", text)
    return " ".join(text.split()).lstrip("->+ ")


def _clause(text: str, sentence: int, is_question: bool) -> Clause:
    plain = plain_text(text)
    doubts = bool(_DOUBT.search(plain))
    claims = {}
    for about, pattern in _PREDICATES.items():
        found = pattern.search(plain)
        if not found or doubts or is_question:
            continue
        # "Could" in "input that could reach it" or after the predicate does not open the claim.
        if _OPEN.search(plain[: found.end()]) or re.search(r"\b(?:if|unless)\b", plain):
            continue
        negations = len(_NEGATION.findall(plain[: found.end()])) + bool(found["un"])
        negations = negations or bool(_NEGATED_AFTER.match(plain, found.end()))
        claims[about] = negations % 2 == 0
    head = re.split(
        r"\b(?:that|which|to prevent)\b(?= could| may| might| would| can)|, potentially", plain
    )[0]
    is_open = is_question or bool(_OPEN.search(re.sub(r"\bpotentially \w+ed\b", "", head)))
    return Clause(text, plain, sentence, claims, is_open, doubts)

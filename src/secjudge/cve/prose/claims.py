"""What one clause claims, through negation and hedging. This is all the English that we know.

A softened statement ("appears to be reachable") is still a claim. An open one ("may be reachable",
"if it is reachable", "it is unclear whether") is not.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from secjudge.cve.checks.words import Phrases


class About(Enum):
    REACHABLE = auto()
    CALLED = auto()
    PRESENT = auto()
    FIXED = auto()
    EXPLOITABLE = auto()


_PRODUCTS = "app|application|product|container|codebase|service|project|image|system|deployment"
PRODUCT = Phrases(_PRODUCTS, "app's|application's|product's|service's|project's|our|first-party")
DEPENDENCY = Phrases(
    "library|libraries|dependency|dependencies|vendor|vendored|upstream|third-party",
    "internal|internally|within|inside|itself|test|tests",
)
VERB = Phrases(
    "is|are|was|were|has|have|does|do|did|can|cannot|could|may|will|remains|appears|seems",
    "calls|uses|invokes|reaches|needs|shows|showed|returned|exists|leads|runs|ships",
)
NEGATION = Phrases(
    "not|no|never|neither|none|nothing|nowhere|nobody|cannot|zero|unable|inability|unlikely",
    "impossible|lack|lacks|lacking|absence, fail|fails|failed to, false|untrue|wrong that",
    "disproves|disproved|refutes|refuted|contradicts|denies|denied|excludes, rule|rules|ruled out",
    "false|wrong to say, avoids|avoid, free|instead of, rather than",
    "without finding|showing|reporting|returning|detecting, without a|any path|chain|call|caller",
    "back|up|was|were|returned empty, returned an empty",
)
_NO_NEGATION = Phrases("not only|just, no doubt|question|matter")
_NEGATES_AFTERWARDS = Phrases(
    "from|by|in|through no|none|nothing|nowhere, nowhere|neither|none|nothing|no",
    ":|=|? no|false|none",
)
_FAILS_TO_EXIST = Phrases("does not exist, was|were|is not found, could not be found, ruled out")
_MODAL = Phrases(
    "may|might|could|would|should|must|possibly|potentially|perhaps, possible that",
    "whether|when|if|unless",
    "claim|claims|claimed|require|requires|need|needs, search|looked|searched|checked for",
)
_NO_MODAL = Phrases("could not|likely|find, could very likely")
_CONDITION = Phrases("if|unless, in principle|theory, only when|where|with|under|during|after")
_CONSEQUENCE = Phrases(
    "that|which could|may|might|would|can",
    "potentially allowing|leading|causing|preventing|bypassing|triggering|untrusted|malicious",
)
_KNOW = (
    "confirm|confirmed|determine|determined|verify|verified|establish|established|rule|ruled|say"
    "|exclude|excluded|conclude|concluded|prove|proved|proven|tell|assess|assessed|mean|imply"
)
DOUBT = Phrases(
    "unclear|uncertain|unknown|inconclusive|undetermined|unverified|unconfirmed|insufficient",
    "not clear|known|certain|enough|necessarily, no conclusive|clear evidence|indication",
    "further analysis|investigation|review|testing|evidence|checks|verification",
    f"not|cannot|never {_KNOW}, not|cannot|never be|been {_KNOW}, says|proves nothing",
    f"unable|impossible to {_KNOW}, not possible|able to {_KNOW}",
)
FOUND = Phrases(
    "found|find|finding|identified|detected|seen|located|returned|reported|revealed|showed|shows",
    "hit|hits|match|matches|occurrences|evidence|indication|sign|trace|empty",
)
ADVICE = Phrases(
    "recommend|recommends|recommended|should|consider|advise|advisable|e.g, for example",
    "safer|alternative|migrate|migrating, switch|switching|move|moving to",
    "upgrade|update|bump|bumping|upgrading|updating to, upgrade|bump|raise",
)

_Words = Sequence[str]
_BE = Phrases("is|are|was|were|be|been|being|remains|remain|considered|deemed|gets|get|not|never|:")
_ADVERBS = {"still", "also", "indeed", "ever", "therefore", "thus", "already", "yet", "longer"}
_ADVERBS |= {"direct", "active", "known", "explicit"}  # As in "no direct call".
_BEFORE_A_USE = {"does", "do", "did", "cannot", "we", "no", "zero", "in"}
_ENDS_A_PREDICATE = Phrases("to|by|in|as|due|and|or|here|through|via|from|given|against|:|(|,")
_OTHER_SUBJECT = Phrases("version|versions|library|package|function|module|release|which|that")
_PATH = "path|paths|chain|chains|route"
_FLAW = "bug|flaw|vulnerability|cve|issue|overflow"
_LINKS = Phrases("from|to|into|that|leads|leading|connects|links|exists, is|was found|confirmed")
_SHOWS = Phrases("found|find|finds|shows|show|showed|reported|reports|confirms|confirmed|is|exists")


def _always(words: _Words, start: int, end: int) -> bool:
    return True


def _before(words: _Words, start: int) -> str:
    """The word before, passing over adverbs."""
    earlier = reversed(words[max(0, start - 4) : start])
    return next((word for word in earlier if word not in _ADVERBS and word[-2:] != "ly"), "")


def _is_passive(words: _Words, start: int, end: int) -> bool:
    return _before(words, start) in _BE


def _states_a_use(words: _Words, start: int, end: int) -> bool:
    """ "Is called" or "no caller", but not "the call chain" or "is used to parse"."""
    before, after = _before(words, start), "".join(words[end : end + 1])
    is_a_purpose = words[start] in ("used", "run") and after in ("to", "for", "as", "on")
    if is_a_purpose or after in ("chain", "graph"):
        return False
    softened = before == "to" and words[max(0, start - 2)].startswith(("appear", "seem"))
    is_inverted = words[0] in ("nowhere", "neither", "zero") and before not in ("a", "the", "any")
    return softened or is_inverted or before in _BE or before in _BEFORE_A_USE


def _is_a_call_path(words: _Words, start: int, end: int) -> bool:
    """ "A path to it" or "found no path", but not "the path check"."""
    for place in range(start - 1, max(start - 4, -1), -1):
        if words[place] in ("a", "an", "no", "any"):
            is_shown = _before(words, place) in _SHOWS and (end == len(words) or words[end] in ",(")
            return is_shown or _LINKS.length_at(words, end) > 0
    return False


def _is_settled(words: _Words, start: int, end: int) -> bool:
    return words[-1] in ("confirmed", "established", "shown", "out")


def _is_said_of_the_product(words: _Words, start: int, end: int) -> bool:
    """ "The service is not affected", but not "the affected service" or "1.2 is affected"."""
    subject = words[max(0, start - 9) : start]
    is_a_headline = set(subject) <= {"not", "verdict", "status", "conclusion", "result", ":"}
    is_ours = PRODUCT.occur_in(subject) or not {"cve", "it", "we"}.isdisjoint(subject)
    is_said = _before(words, start) in _BE and is_ours and not _OTHER_SUBJECT.occur_in(subject)
    return (is_a_headline or is_said) and (
        end == len(words) or words[end] in _ENDS_A_PREDICATE or words[end] == ","
    )


class _Wording(NamedTuple):
    about: About
    phrases: Phrases
    fits: Callable[[_Words, int, int], bool] = _always
    affirms: bool = True


_WORDINGS = (
    _Wording(
        About.REACHABLE,
        Phrases("unreachable|non-reachable|unreached, dead code, out of reach, returned false"),
        affirms=False,
    ),
    _Wording(
        About.REACHABLE,
        Phrases(
            "reachable|reach|reaches|reached, returned true, can|cannot|way get|arrive to|at",
            "lack of reachability, reachability :|=|from, confirms|confirmed reachability",
            "accessible|triggered from the app|application",
        ),
    ),
    _Wording(About.REACHABLE, Phrases("reachability"), _is_settled),
    _Wording(About.REACHABLE, Phrases(_PATH), _is_a_call_path),
    _Wording(About.CALLED, Phrases("unused|uncalled"), affirms=False),
    _Wording(
        About.CALLED,
        Phrases(
            "call|called|caller|callers|invoke|invoked|invocation|invocations|use|used|usage",
            "reference|referenced|execute|executed|run",
        ),
        _states_a_use,
    ),
    _Wording(
        About.CALLED,
        Phrases("calls|invokes|uses|references|executes, never runs, make|makes use of"),
    ),
    _Wording(About.PRESENT, Phrases("absent, missing from"), affirms=False),
    _Wording(About.PRESENT, Phrases("present|shipped|installed|included|bundled"), _is_passive),
    _Wording(
        About.PRESENT, Phrases("in the sbom|inventory, in the dependency tree, is|not a dependency")
    ),
    _Wording(
        About.FIXED,
        Phrases(
            "includes|contains|has|carries|include|contain|have the|a fix|patch",
            "outside the affected|vulnerable, outside of the affected|vulnerable",
        ),
    ),
    _Wording(About.FIXED, Phrases("patched|fixed|updated|upgraded"), _is_passive),
    _Wording(
        About.EXPLOITABLE,
        Phrases("unexploitable|non-exploitable, is a false positive"),
        affirms=False,
    ),
    _Wording(
        About.EXPLOITABLE, Phrases("unaffected|safe|immune|secure"), _is_said_of_the_product, False
    ),
    _Wording(
        About.EXPLOITABLE,
        Phrases("vulnerable|affected|impacted|susceptible, at risk"),
        _is_said_of_the_product,
    ),
    _Wording(
        About.EXPLOITABLE,
        Phrases(
            "exploitable, can|cannot|not be exploited, can|cannot exploit, way to exploit",
            f"trigger|exploit this {_FLAW}, can|cannot trigger|exploit the {_FLAW}",
            "able|unable to exploit, exploitation is possible|feasible|impossible",
            "exploitation is not possible|feasible, is|has no risk|impact, is a real risk",
            "is a true positive",
            f"affect|affects|impact|impacts this|the|our {_PRODUCTS}, does not apply",
            f"applies to this|the|our {_PRODUCTS}, exposed to this {_FLAW}",
            "pose|poses a|an|no|any risk|threat, pose|poses a|no real|security risk|threat",
        ),
    ),
)


def claims_in(words: _Words) -> dict[About, bool]:
    """`words` are those of one clause."""
    claims: dict[About, bool] = {}
    if DOUBT.occur_in(words) or _CONDITION.occur_in(words) or words[0] == "only":
        return claims
    stated = _statement(words)
    for wording in _WORDINGS:
        spans = (span for span in wording.phrases.spans(stated) if wording.fits(stated, *span))
        span = None if wording.about in claims else next(spans, None)
        if span and not _has_a_modal(words[: span[1]]):
            claims[wording.about] = wording.affirms != _is_negated(words, span[1])
    return claims


def is_open(words: _Words) -> bool:
    """What a clause says could follow does not take back what it states."""
    stated = _statement(words)
    return _has_a_modal(stated[: stated.index("when", 1)] if "when" in stated[1:] else stated)


def _statement(words: _Words) -> _Words:
    return words[: next(_CONSEQUENCE.spans(words), (None,))[0]]


def _has_a_modal(words: _Words) -> bool:
    return any(not _NO_MODAL.length_at(words, start) for start, _ in _MODAL.spans(words))


def _is_negated(words: _Words, end: int) -> bool:
    """Two negations cancel only within one phrase: "not present, not reachable" denies both."""
    count = 0
    for place in reversed(range(end)):
        if count and words[place] in ",:(":
            break
        count += NEGATION.length_at(words, place) > 0 and not _NO_NEGATION.length_at(words, place)
    if count:
        return count % 2 == 1
    rest = words[end:]
    return bool(
        _NEGATES_AFTERWARDS.length_at(words, end)
        or _NEGATES_AFTERWARDS.length_at(rest[-2:], 0) == 2
        or _FAILS_TO_EXIST.occur_in(rest)
    )

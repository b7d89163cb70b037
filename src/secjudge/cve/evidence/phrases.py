"""The English that `claims` understands. All patterns are matched against lower-case plain text."""

import re
from enum import Enum


class About(Enum):
    REACHABLE = "reachable"
    USED = "called"
    PRESENT = "present"
    EXPLOITABLE = "exploitable"


def any_of(*lines: str) -> str:
    """A group that matches any of the comma-separated patterns in these lines."""
    return f"(?:{'|'.join(each for line in lines for each in line.split(', '))})"


def phrases(*lines: str) -> re.Pattern[str]:
    """Like `any_of`, compiled, and matching whole words only."""
    return re.compile(rf"(?<!\w){any_of(*lines)}(?!\w)")


PRODUCT = any_of("app, application, product, container, codebase, service, project, image, system")
CONCESSION = any_of(
    "although, though, despite, while, whereas, even if, even though, regardless, in spite",
    "notwithstanding",
)
CLAUSE_OPENER = any_of(
    "the, it, its, this, that, there, they, no, none, nothing, never, not",
    "is, are, was, were, does, do, did, has, have, can, cannot",
)
VERB = any_of("is, are, was, were, has, have, does, do, did, can, cannot, calls, uses, needs")

NEGATION = phrases(
    "not(?! only| just), no(?! doubt| question| matter), never, neither, none, nothing, nowhere",
    "cannot, unable, inability, unlikely, impossible, fail(?:s|ed)? to, lacks?, lacking, absence",
    "zero, false that, rules? out",
    r"without(?= (?:find|show|report|return|detect)ing| (?:a|any) (?:call )?(?:path|chain|caller))",
)
NEGATED_AFTERWARDS = re.compile(
    any_of(
        r"\W{0,3}(?:from|by|in|through) (?:no|none|nowhere)\b,  nowhere\b",
        r"\W{0,2}[:=?]\s?(?:no|false|none)\b",
        r" \w+: (?:no|false|none)\W*$",
        r" (?:neither|none|nothing|no(?! matter| doubt))\b",
        r"[^,]{0,80}\b(?:does not exist|(?:was|were|could) not (?:be )?found)",
    )
)
OPEN = phrases(
    "may, might, could(?! not|(?: very)? likely), would, should, must",
    "possibly, potentially, perhaps, in principle",
    "if, unless, whether, when, claims?, claimed, requires?, needs?(?= ), ^only, possible that",
    r"(?:look|search|check)(?:ed|ing) for (?:\w+ ){1,3}(?:where|that|which)",
)
CONDITION = phrases("if, unless, in principle, in theory, only (?:when|where|with|under)")
DOUBT = phrases(
    "unclear, uncertain, unknown, inconclusive, undetermined, unverified, insufficient, not enough",
    r"not (?:clear|known|certain), no (?:conclusive|clear) (?:evidence|indication), further \w+",
    "(?:says|proves) nothing",
    "(?:not|cannot|unable to|impossible to|never)(?: be| been| possible to)? "
    r"(?:confirm|determin|verif|establish|rul|exclud|conclud|prov|say|tell|assess|mean|impl)\w*",
)
NOTHING_FOUND = phrases(
    r"(?:no|nothing|none|not|never)\b.{0,200}\b"
    "(?:found|find|identified|detected|seen|located|returned|hits?|matches)",
    r"no (?:\w+ )?(?:evidence|indication|sign|trace)",
    "(?:found|returned|reported|gave|showed|shows|revealed) (?:no|nothing|zero)",
    r"(?:came (?:back|up)|returned|was|were) (?:an )?empty, without finding",
)
ADVICE = phrases(r"recommend\w*, should, consider, advis(?:e|ed|able), e\.g, for example")
OF_THE_PRODUCT = phrases(f"{PRODUCT}(?!'?s? (?:librar|dependenc))")
OF_A_DEPENDENCY = phrases(
    "librar(?:y|ies), dependenc(?:y|ies), internal(?:ly)?, within, inside, vendor(?:ed)?, upstream",
    "third-party, tests?, itself",
)

_BE = any_of("is, are, was, were, be, been, being, remains?, considered, deemed, appears?, seems?")
_IS = rf"(?:{_BE}|not|never|gets?|it)(?: \w+ly| not| never| still| also| indeed| ever| therefore)*"
_FLAW = r"(?:(?:the|this) (?:\w+ )?(?:bug|flaw|vulnerability|cve|issue)|it)"
# It is the product that must be affected, not a library or one of its versions.
_SUBJECT = (
    rf"(?:{PRODUCT}|cve|it|we)(?: (?!version|librar|package|function|which|that)[\w-]+){{0,5}}"
)
_HEADLINE = r"(?:^|(?:verdict|status|conclusion|result|answer)\W{1,3})(?:not )?"
_AFFECTED = any_of("vulnerable, affected, impacted, susceptible, at risk, exposed to this")
_ENDS = r"(?=\W*$|[,:]| (?:to|by|in|as|because|since|due|and|or|here|through|via|from|given)\b)"
_IN_THE_INVENTORY = r"in the (?:\S+ )?(?:sbom|dependency tree|inventory)"
_PATH = r"(?:a|an|no|any) (?:\w+ ){0,2}(?:path|chain|route)s?"

# The group `un` marks wording that carries its own negation.
PREDICATES = {
    About.REACHABLE: phrases(
        "(?P<un>unreachable|non-reachable|dead code|out of reach)",
        "reachable, reach(?:es|ed)?",
        r"(?:gets?|leads?|flows?) (?:to|into)(?= \w+[_.(]| the function)",
        "(?:can|cannot|way to) get to, way of (?:getting to|reaching), (?<=lack of )reachability",
        r"reachability(?=\W{0,3}[:=]| from| (?:is|was) (?:confirmed|shown|established))",
        f"{_PATH} (?:from|to|into|that|leads?|leading|connects?|links?|exists?)",
        f"{_PATH} (?:is|was) (?:found|confirmed)",
        "(?:found|finds?|shows?|showed|reported|confirm(?:s|ed)|is|exists) "
        "(?:a|an|no|any) (?:call |code |execution )?(?:path|chain)(?! check| travers| valid)",
    ),
    About.USED: phrases(
        "(?P<un>unused|uncalled)",
        f"{_IS} (?:called|invoked|executed|run|referenced|imported|used(?! to| for| as)|in use)",
        "calls, invokes, uses, references, executes, executing, invoking, (?<=up )calling",
        "makes? (?:no )?use of, (?<=no )callers?, (?<=no )call sites?",
        r"(?:not|never|(?!only)\w+ly|does|do|appear to|seem to) "
        "(?:call|invoke|use|reference|execute)",
    ),
    About.PRESENT: phrases(
        "(?P<un>absent|missing from)",
        f"{_IS} (?:present|shipped|installed|included|bundled)",
        f"(?:{_IS}|neither) (?:listed |found )?{_IN_THE_INVENTORY}",
        rf"(?:find|found|lists?) \S+ (?:anywhere )?{_IN_THE_INVENTORY}",
        "(?<=: )present",
    ),
    About.EXPLOITABLE: phrases(
        rf"(?P<un>unexploitable|non-exploitable|(?:{_SUBJECT} {_IS} |{_HEADLINE})"
        rf"(?:unaffected|safe|immune|secure){_ENDS})",
        "exploitable, (?:can|cannot|can not) (?:be exploited|exploit), way to exploit",
        rf"(?:can|cannot|could)(?: \w+){{0,2}} (?:trigger|exploit) {_FLAW}",
        r"exploitation (?:\w+ ){1,5}(?:possible|feasible)",
        f"(?:execution|attack) {_IS} (?:possible|feasible|achievable) (?:in|on) this {PRODUCT}",
        f"(?:{_SUBJECT} {_IS} |{_HEADLINE}){_AFFECTED}{_ENDS}",
        f"(?:does not|does|cannot) (?:affect|impact|apply to) (?:this|the|our) {PRODUCT}",
        f"(?:affects|impacts) (?:this|the|our) {PRODUCT}, does not apply",
        r"poses? (?:a|an|no|any) (?:\w+ )?(?:risk|threat)",
    ),
}

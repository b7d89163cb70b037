"""Labels that rest on a setting, a dependency or a defence.

Code cannot tell whether a defence works. It can insist on an anchor: some named thing, other than
the vulnerable code and its callers, that a sound search shows at work as a setting or a guard.
"""

import re
from collections.abc import Iterator, Sequence

from secjudge.cve.evidence import tools
from secjudge.cve.evidence.claims import Clause
from secjudge.cve.evidence.dossier import Dossier, Inquiry
from secjudge.cve.evidence.names import (
    code_names,
    marked,
    mentions,
    settings_in,
    topics,
    without_comments,
)
from secjudge.cve.evidence.phrases import phrases
from secjudge.cve.evidence.readings import TRACED, Outcome, Reading
from secjudge.cve.model import Finding

_SPOILERS = (
    "no_answer",
    "unsupported_claim",
    "answer_contradicts_tool",
    "reason_contradicts_tool",
    "invented_citation",
    # Code cannot weigh a defence, so the pipeline must at least believe in it throughout.
    "label_contradicts_summary",
)
_ASKS_FOR_A_DEFENCE = phrases(
    r"(?:valid|sanit|escap|mitigat|protect|restrict|limit|check|filter|reject|config|disabl)\w*",
    "enabled?, workarounds?, set to, settings?, options?, flags?, patch(?:ed)?",
)
_GUARDS = re.compile(
    r"valid|sanit|escap|mitigat|protect|restrict|limit|check|filter|reject|disabl|verif|guard|safe"
    r"|secur|auth|allow|deny|block|permi|polic|max|clean|scrub|strip|quot|normali|sandbox|seccomp"
    r"|assert|ensure|enforc",
    re.IGNORECASE,
)
_GIVEN_A_CONSTANT = re.compile(
    r"""§["']? ?(?:[=:(,>]|:=)? ?["']?(?:true|false|on|off|yes|no|none|null|nil|disabled?|\d+)\b"""
    r"""|§["']? ?:?[=:] ?["']?[\w.-]+["']?[,;)]? *$""",
    re.IGNORECASE | re.MULTILINE,
)
_COMPUTED = re.compile(r"§ ?= ?[\w.]+\(")
_TESTED = re.compile(r"(?:\b(?:if|unless|with|assert)\b.{0,200}|@)§")
_PLATFORM = re.compile(r"x86|amd64|arm|aarch|ppc|s390|linux|windows|darwin|GOOS", re.IGNORECASE)
# These labels name the kind of defence, so the code that shows it must be of that kind.
_KIND_OF_DEFENCE = {
    "protected_by_compiler": re.compile(
        r"FORTIFY|GLIBCXX_ASSERT|(?<!\w)-f[a-z]|(?:C|CXX|CPP|LD)FLAGS|relro"
    ),
    "protected_at_perimeter": re.compile(
        r"proxy|firewall|ingress|gateway|network|listen|bind|localhost|127\.0\.0|cidr|allow|deny",
        re.IGNORECASE,
    ),
}


def condition_shown(dossier: Dossier, findings: Sequence[Finding]) -> str | None:
    """Why the tool results back the label, if they do."""
    spoilers = [each for each in findings if each.kind in _SPOILERS]
    if any(each.stage == "justification" for each in spoilers):
        return None
    spoilt = [each for each in dossier.inquiries if each.number in {s.question for s in spoilers}]
    unsound = {id(reading) for each in spoilt for reading in each.results}
    sound = [each for each in dossier.results if id(each) not in unsound]
    grounds = [each for each in dossier.reason if not each.concedes]
    # A reason in plain words can lean on an answer that names the code.
    told = [
        clause
        for inquiry in dossier.inquiries
        if inquiry not in spoilt and _explains(inquiry, grounds)
        for clause in inquiry.clauses
        if not clause.reports_nothing_found
    ]
    for name in _anchors(dossier, [each for each in grounds + told if not each.doubts]):
        if seen := next((each for each in sound if _shows(dossier, each, name)), None):
            return (
                f"{seen.call.tool} shows {name} in the application, as the reason needs. "
                "Code cannot tell whether that stops the attack."
            )
    return next(filter(None, (_by_absence(dossier, each, grounds) for each in sound)), None)


def _explains(inquiry: Inquiry, grounds: Sequence[Clause]) -> bool:
    """Whether the question is about the defence that the reason speaks of."""
    reason = " ".join(each.text for each in grounds)
    asks_for_one = _ASKS_FOR_A_DEFENCE.search(inquiry.core.lower())
    return bool(asks_for_one) and inquiry.is_addressed_by(reason, 0.25)


def _anchors(dossier: Dossier, clauses: Sequence[Clause]) -> Iterator[str]:
    chains = " ".join(
        f"{each.query} {each.call.output}" for each in dossier.results.having(*TRACED)
    )
    # A safe twin of the vulnerable function, used somewhere, does not guard the calls to that one.
    of_the_flaw = topics(" ".join(dossier.flaw.functions))
    listed = " ".join(
        each.call.output or "" for each in dossier.results.having(Outcome.FUNCTION_LISTED)
    )
    for clause in clauses:
        names = [name for name, _ in settings_in(clause.text)]
        names += [
            name
            for name in map(tools.short_name, code_names(clause.text))
            if name not in dossier.flaw.functions and not mentions(chains, name)
        ]
        yield from (
            name for name in names if not (mentions(listed, name) and topics(name) & of_the_flaw)
        )


def _shows(dossier: Dossier, reading: Reading, name: str) -> bool:
    own = (without_comments(hit.content) for hit in reading.hits if hit.in_application)
    return any(mentions(code, name) and _is_at_work(dossier, name, code) for code in own)


def _is_at_work(dossier: Dossier, name: str, code: str) -> bool:
    """Any name can be found somewhere in an application. This one must bear on the label."""
    label = dossier.analysis.verdict.label or ""
    if kind := _KIND_OF_DEFENCE.get(label):
        return any(kind.search(line) for line in code.splitlines() if mentions(line, name))
    # The advisory names what the flaw needs too, and finding that is no defence.
    is_remedy = label.startswith("protected_") and mentions(dossier.flaw.text, name)
    shape = marked(code, name)
    is_fixed = _GIVEN_A_CONSTANT.search(shape) and not _COMPUTED.search(shape)
    calls = [line for line in code.splitlines() if _names_the_flaw(dossier, line)]
    shapes_a_call = calls and (_TESTED.search(shape) or mentions(" ".join(calls), name))
    is_platform = label == "requires_environment" and _PLATFORM.search(name)
    return bool(is_platform or is_remedy or _GUARDS.search(name) or is_fixed or shapes_a_call)


def _names_the_flaw(dossier: Dossier, line: str) -> bool:
    return any(mentions(line, function) for function in dossier.flaw.functions)


def _by_absence(dossier: Dossier, reading: Reading, grounds: Sequence[Clause]) -> str | None:
    """What the advisory says the flaw needs was searched for and is not there; or a patch is."""
    label, text = dossier.analysis.verdict.label or "", " ".join(each.text for each in grounds)
    tool, query = reading.call.tool, reading.query[:80]
    if tool == tools.SOURCE_GREP and reading.hits and "patch" in text.lower():
        of_this_flaw = (dossier.analysis.cve_id, *dossier.flaw.functions)
        if "patch" in f"{query} {reading.call.output}" and any(
            name in (reading.call.output or "") for name in of_this_flaw
        ):
            return f"{tool} shows a patch for this flaw. Code cannot tell whether it is complete."
    # Libraries define the settings that an application leaves off. But a dependency found is there.
    empty = reading.outcome in (Outcome.NO_HITS, Outcome.PACKAGE_ABSENT) or (
        reading.outcome is Outcome.DEPENDENCY_HITS and label != "requires_dependency"
    )
    if not (empty and label.startswith("requires_")):
        return None
    if any(
        mentions(query, name) for name in dossier.functions_traced
    ) or dossier.flaw.is_listed_package(query):
        return None
    beyond_the_package = (
        word for word in query.split() if not dossier.flaw.is_listed_package(word)
    )
    names, asked = code_names(query), topics(" ".join(beyond_the_package))
    in_the_advisory = all(name in dossier.flaw.text for name in names) and asked & topics(
        dossier.flaw.text
    )
    if in_the_advisory and len(asked & topics(text)) >= max(1, len(asked) / 2):
        return (
            f"{tool} found no '{query}' in the application, which the flaw needs. "
            "It could be on by default, or be set at deployment."
        )
    return None

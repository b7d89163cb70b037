"""The verdict in an agent's last answer. A label is read, and never guessed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from secjudge.core.output import shorten
from secjudge.cve.inputs.vex_words import LABEL_OF_JUSTIFICATION, LABEL_OF_STATUS
from secjudge.cve.labels import (
    AFFECTED,
    MEANINGS,
    NOT_AFFECTED,
    UNKNOWN,
    clean_label,
    clean_status,
    ids_in,
    status_of,
)
from secjudge.cve.model import Verdict

_FLAGS = re.IGNORECASE | re.MULTILINE
_KEYS = r"verdict|label|status|state|justification|classification|conclusion|category|answer|result"
# It starts a line, a sentence or a member of a JSON object. A quotation does not.
_FIELD = re.compile(
    rf"(?:^[ \t]{{0,40}}(?:\d[.)]|[^\w\x00-\x7f“‘«]{{1,3}})?"
    rf"|[.,;] |[{{,]\s{{0,40}}(?=[\"']))[-#*_`\"'<| ]{{0,9}}"
    rf"(?:(?:final|overall|my|the(?= (?:final )?verdict)|vex|triage|justification)[ _]?){{0,2}}"
    rf"(?P<key>{_KEYS})(?P<subject> for [\w-]{{1,30}}| \([\w-]{{1,30}}\))?"
    r"[*_`\"' ]{0,4}(?:(?P<sign>[:：=>|–—]|- )|(?<=verdict )is |$)[*_\s]{0,40}"
    r"(?=(?P<value>\"[^\"\n]{0,200}\"|'[^'\n]{0,200}'|.{0,200}))",
    _FLAGS,
)
_FLAG = re.compile(r"\"(?:is_)?(?:affected|vulnerable|exploitable)\": ?(true|false)\b")
_PIECES = re.compile(r"[(),;:/|.<>]| [-–—]+ |[–—]| (?=with |because |or )", re.IGNORECASE)
_UNSURE = (
    r"maybe|perhaps|possibly|probably|likely|presumably|assuming|tentative\w*|provisional\w*"
    r"|pending|unverified|unconfirmed|not sure|(?:could|did)(?: not|n['’]t) (?:verify|confirm)"
)
# What takes a term back when it follows one: a hedge, an alternative, or a plain denial.
_TAKEN_BACK = re.compile(rf"^\W*(or|but|if|unless|actually)\b|^\W*no\W*$|\b({_UNSURE})\b", _FLAGS)
_IS_AFFECTED = re.compile(
    r"\b(?:it|we|product|project|app|application|service) (?:is|are) "
    r"(?:affected|vulnerable|exploitable)\b|^ *(?:affected|vulnerable) (?:in|for|on|when)\b",
    _FLAGS,
)
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(</\1>|\Z)", re.DOTALL)
_VEX_WORDS = "|".join(["not_affected", "under_investigation", *LABEL_OF_JUSTIFICATION])
_IN_PROSE = re.compile(rf"\b({_VEX_WORDS})\b|\bstatus(?: is| of)? [`*\"]*(affected)\b", _FLAGS)
# A sentence that denies a term, doubts it or reports it as another's does not give it.
_DOUBT = re.compile(
    rf"\b(not|no|never|cannot|if|unless|whether|would|may|might|seems?|or|than|{_UNSURE}"
    r"|says?|claims|lists|upstream)\b|n['’]t\b",
    _FLAGS,
)
_ONLY_LABELS = {AFFECTED: "vulnerable", UNKNOWN: "uncertain"}
_ASK = "Have the agent end with one line such as 'Verdict: code_not_reachable'."


class _Term(NamedTuple):
    status: str
    label: str | None


class _Statement(NamedTuple):
    at: int
    text: str
    terms: list[_Term]


def verdict_in(answer: str, cve: str, others: list[str], latest: list[str]) -> Verdict:
    """`others` are the other CVEs that the task asks about, and `latest` those it asked last."""
    if not answer.strip():
        return Verdict(unclear="The transcript ends without an answer.")
    text = answer.replace("\r\n", "\n").replace("\xa0", " ").replace("\\_", "_")
    text = _THINKING.sub("", text)
    if text.lstrip().startswith(("{", "```json")):  # A member's text may end in a verdict.
        text = text.replace("\\n", "\n")
    statements = _in_fields(text, [cve, *others])
    if not statements:
        statements = list(_elsewhere(text))
    elif statements[-1].terms and not any(t.label for each in statements for t in each.terms):
        statements += [each for each in _in_prose(text) if each.terms]
    if others:
        statements = _about(cve, [cve, *others], latest, statements, text)
    terms = list(dict.fromkeys(term for each in statements for term in each.terms))
    statuses, labels = {term.status for term in terms}, {term.label for term in terms} - {None}
    if statements and not statements[-1].terms:
        unclear = f"The verdict '{shorten(statements[-1].text, 80)}' is not one of the labels."
    elif not terms:
        unclear = f"The last answer gives no verdict{f' on {cve} alone' if others else ''}."
    elif len(statuses) > 1 or len(labels) > 1:
        said = dict.fromkeys(shorten(each.text, 80) for each in statements if each.terms)
        unclear = f"The last answer gives verdicts that differ: {'; '.join(list(said)[:4])}."
    elif not labels:
        unclear = f"The verdict '{shorten(statements[-1].text, 80)}' gives no justification."
        return Verdict(status=statuses.pop(), reason=answer, unclear=f"{unclear} {_ASK}")
    else:
        return Verdict(label=labels.pop(), status=statuses.pop(), reason=answer)
    return Verdict(reason=answer, unclear=f"{unclear} {_ASK}")


def _in_fields(text: str, asked: list[str]) -> list[_Statement]:
    """Other things have a status or a label too, so only a `verdict` counts when it is no term."""
    statements, start = [], None
    for found in _FIELD.finditer(text):
        key, value = found["key"].lower(), found["value"].strip(" \"'*`")
        if not set(ids_in(found["subject"] or "")) <= set(asked):
            continue
        # Only as a status is it known what `true` is said of.
        is_flag = key != "status" and re.match(r"(true|false)\W*$", value, _FLAGS)
        terms = [] if is_flag else _terms(value)
        if terms or (key == "verdict" and found["sign"] and not value.startswith(("{", "["))):
            statements.append(_Statement(found.end(), value, terms))
        if start is None and key == "verdict" and any(term.label for term in terms):
            start = text.rfind("\n\n", 0, found.start())
    # The paragraphs before a verdict are its workings, in which a dependency may have a status.
    return [each for each in statements if start is None or len(asked) > 1 or each.at > start]


def _elsewhere(text: str) -> Iterator[_Statement]:
    for found in _FLAG.finditer(text):
        yield _Statement(found.start(), found[0], _terms(found[1]))
    said = list(_in_prose(text))
    if said and (plain := _IS_AFFECTED.search(text)):  # It gives no label, but can oppose one.
        yield _Statement(plain.start(), plain[0], [_Term(AFFECTED, None)])
    yield from said
    last = text.rstrip().rpartition("\n")[2][:200]
    if (term := _term(last)) and term.label and "?" not in last:
        yield _Statement(len(text), last.strip(), [term])


def _in_prose(text: str) -> Iterator[_Statement]:
    for found in _IN_PROSE.finditer(text):
        before = text[max(0, found.start() - 200) : found.start()]
        after = text[found.end() : found.end() + 200]
        sentence = re.split(r"[.\n]", before)[-1] + re.split(r"[.\n]", after)[0]
        is_doubted = _DOUBT.search(
            re.sub(r"(?i)not affected|(\b(because|since|as)\b|\): ).*", "", sentence)
        )
        word = found[1] or found[2]
        yield _Statement(found.start(), word, [] if is_doubted else _terms(word))


def _about(
    cve: str, asked: list[str], latest: list[str], found: list[_Statement], text: str
) -> list[_Statement]:
    """One verdict is on all the CVEs in hand. Of several, each must follow its own CVE's id."""

    def named(start: int, end: int | None) -> list[str]:
        return [each for each in ids_in(text[start:end]) if each in asked]

    if len(found) < 2 or not named(0, None):
        return found if cve in (named(0, None) or latest) else []
    ours, start = [], 0
    subject: list[str] = []
    for statement in sorted(found, key=lambda each: each.at):
        subject, start = named(start, statement.at) or subject, statement.at
        if len(subject) != 1:
            return []
        ours += [statement] * (subject == [cve])
    return [] if named(start, None) else ours


def _terms(value: str) -> list[_Term]:
    """It must start with a term. Its other pieces are terms too, or else a remark."""
    pieces = [piece for piece in _PIECES.split(value) if piece.strip()]
    if "?" in value or not pieces or not _term(pieces[0]) or _TAKEN_BACK.search(_remark(pieces)):
        return []
    words = re.findall(r"(?<!not )\b[a-z]+(?:_[a-z]+)+", value)
    terms = [term for each in (*pieces, *words) if (term := _term(each))]
    return terms + [_Term(AFFECTED, None) for each in pieces[1:] if _IS_AFFECTED.search(each)]


def _remark(pieces: list[str]) -> str:
    """What first follows the terms. Further on, an `if` or an `or` belongs to the reasoning."""
    return next((each for each in pieces if not _term(each)), "")


def _term(text: str) -> _Term | None:
    word = "_".join(re.findall(r"[a-z]+", text.lower()))
    label = LABEL_OF_STATUS.get(word) or LABEL_OF_JUSTIFICATION.get(word) or clean_label(text)
    if label in MEANINGS:
        return _Term(status_of(label), label)
    status = NOT_AFFECTED if word == "fixed" else clean_status(word)
    return _Term(status, _ONLY_LABELS.get(status)) if status else None

"""Files, functions, versions and ids that are cited but appear nowhere in the evidence."""

import re
from collections.abc import Iterable, Iterator

from secjudge.cve.evidence.claims import Clause, clauses
from secjudge.cve.evidence.dossier import Dossier
from secjudge.cve.evidence.names import code_names, files_in_text, versions_in
from secjudge.cve.evidence.phrases import ADVICE, About
from secjudge.cve.evidence.tools import short_name
from secjudge.cve.labels import MEANINGS, ids_in
from secjudge.cve.model import Finding, Stage

_LOOKED = re.compile("search|looked|quer")
_MOST_PER_TEXT = 3


class _Corpus:
    def __init__(self, texts: Iterable[str | None], base: "_Corpus | None" = None) -> None:
        # Tool output is often JSON or a repr, where `\n` would join the word after it.
        self._text = re.sub(r"\\+[nrt]", " ", "\n".join(filter(None, texts))).lower()
        self._base = base

    def has(self, name: str) -> bool:
        """As a whole name: `2.9` is in `2.9.13`, but `load` is not in `reload`."""
        name, start = name.lower(), 0
        while (place := self._text.find(name, start)) >= 0:
            before, after = self._text[place - 1 : place], self._text[place + len(name) :][:1]
            joined = (
                (before + after).replace("v", "").replace("_", "")
                if name[0].isdigit()
                else before + after
            )
            if not re.search(r"\d" if name[0].isdigit() else r"\w", joined):
                return True
            start = place + 1
        return self._base is not None and self._base.has(name)


def check(dossier: Dossier) -> Iterator[Finding]:
    analysis = dossier.analysis
    product = (
        analysis.component,
        analysis.component_version,
        analysis.ref,
        analysis.image,
        analysis.package,
    )
    advisory = analysis.advisory
    intel = _Corpus(
        [
            dossier.flaw.text,
            analysis.cve_id,
            *advisory.ids,
            *advisory.packages,
            *advisory.functions,
            *(each for ranges in advisory.affected_versions.values() for each in ranges),
            *product,
            *MEANINGS,
        ]
    )
    evidence = _Corpus(
        [
            *(call.output for call in analysis.all_calls),
            *(each.tool for each in analysis.all_calls),
            *(text for each in analysis.questions for text in (each.question, each.context)),
        ],
        intel,
    )
    # The agent may report on what it searched for, but a search term is no proof that it exists.
    searched = _Corpus((call.input for call in analysis.all_calls), evidence)
    for inquiry in dossier.traced_inquiries:
        for kind, message, clause in _unknown(inquiry.clauses, evidence, searched):
            yield inquiry.finding(kind, "high", message, clause)
    answers = [each.answer for each in analysis.questions]
    reported = _Corpus([*answers, analysis.details], searched)
    all_recorded = analysis.all_calls and len(dossier.traced_inquiries) == len(dossier.inquiries)
    scoring = clauses("\n\n".join(analysis.intel_score.justifications.values()))
    texts: list[tuple[Stage, list[Clause], _Corpus, _Corpus]] = [
        ("summary", dossier.summary, reported, reported),
        (
            "justification",
            dossier.reason,
            evidence if all_recorded else reported,
            searched if all_recorded else reported,
        ),
        ("intel_score", scoring if advisory.description else [], intel, intel),
    ]
    if not (analysis.questions or analysis.all_calls or analysis.details):
        del texts[:2]  # They rest on an inventory check that the input does not hold.
    for stage, some, known, looked_for in texts:
        for kind, message, clause in _unknown(some, known, looked_for):
            yield dossier.finding(kind, stage, "high", message, clause.text)
    # A checklist may infer function names, but not ids or versions.
    for item in analysis.checklist if advisory.description else ():
        for kind, cited in (
            ("wrong_cve_id", ids_in(item)),
            ("invented_citation", versions_in(item)),
        ):
            if unknown := [name for name in cited if not intel.has(name)]:
                message = f"The checklist cites {unknown[0]}, which is not in the intel."
                yield dossier.finding(kind, "checklist", "high", message, item)


def _unknown(
    some: list[Clause], known: _Corpus, looked_for: _Corpus
) -> list[tuple[str, str, Clause]]:
    found: dict[str, tuple[str, str, Clause]] = {}
    negative = {clause.sentence for clause in some if clause.negated}
    for clause in some:
        for cited in ids_in(clause.text):
            if not known.has(cited):
                message = (
                    f"It cites {cited}, which is not this job's CVE and is in none of its evidence."
                )
                found.setdefault(cited, ("wrong_cve_id", message, clause))
        for what, cited, parts in _citations(clause):
            reports_a_search = clause.sentence in negative or _LOOKED.search(clause.plain)
            corpus = looked_for if reports_a_search or not clause.asserts else known
            if not all(corpus.has(part) for part in parts):
                message = f"It cites the {what} {cited}, which appears nowhere in the evidence."
                found.setdefault(cited, ("invented_citation", message, clause))
        if len(found) >= _MOST_PER_TEXT:
            break
    return list(found.values())[:_MOST_PER_TEXT]


def _citations(clause: Clause) -> Iterator[tuple[str, str, list[str]]]:
    """What kind of thing, its name, and the parts of it that the evidence must have."""
    # To say that something was not found, or to recommend it, is not to cite it.
    denies_existence = clause.reports_nothing_found or clause.claims.get(About.PRESENT) is False
    if ADVICE.search(clause.plain) or (denies_existence and About.REACHABLE not in clause.claims):
        return
    for path in files_in_text(clause.text):
        yield "file", path, [part for part in path.split("/") if part.strip(".")]
    for name in (names := code_names(clause.text)):
        is_a_prefix = len(names) == 1 and f"{name} functions" in clause.text  # Of a family of them.
        if (last := short_name(name)) and not is_a_prefix:
            yield "name", name, [last]
    for version in versions_in(clause.text):
        yield (
            "version",
            version,
            [version.removesuffix(".0") if version.count(".") > 1 else version],
        )

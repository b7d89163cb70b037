"""Files, functions, versions and ids that are cited but appear nowhere in the evidence."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from secjudge.cve.checks.kind import Kind, Place, place_of
from secjudge.cve.checks.words import Phrases, unescaped
from secjudge.cve.facts.model import Failed, NoMatch, NotLocated
from secjudge.cve.facts.symbols import symbol_of
from secjudge.cve.labels import MEANINGS, ids_in
from secjudge.cve.model import Finding
from secjudge.cve.prose.claims import ADVICE, About
from secjudge.cve.prose.clauses import Clause, clauses
from secjudge.cve.prose.names import code_names, files_in, identifiers, versions_in
from secjudge.cve.prose.story import Story

INVENTED_CITATION = Kind(
    "invented_citation",
    "high",
    lowers=("relevance", "grounded", "answer_evidence", "reason_supported", "nothing_invented"),
    problem="A file, function or version is cited that is nowhere in the evidence.",
    remedy="Have the agent copy names and versions from tool results.",
)
WRONG_CVE_ID = Kind(
    "wrong_cve_id",
    "high",
    lowers=("relevance", "grounded", "answer_evidence", "reason_supported", "nothing_invented"),
    problem="Another vulnerability's id is cited, which is nowhere in the evidence.",
    remedy="Put the job's id in each prompt, and take other ids out of the prompt's examples.",
)

_LOOKED = Phrases("search|searches|searched|searching|looked|query|queried|grep|grepped")
_DOTTED = re.compile(r"(?<![\w$])(?=([\w$]+\.\w+))")
_NUMBER = re.compile(r"(?<![\d.])\d{1,9}(?:\.\d{1,9}){1,2}")
_MOST_PER_TEXT = 3


class _Corpus:
    """Texts as sets of names, so that a look-up costs the same however long they are."""

    def __init__(self, texts: Iterable[str | None], base: "_Corpus | None" = None) -> None:
        self._texts, self._base = dict.fromkeys(filter(None, texts)), base

    @cached_property
    def _text(self) -> str:
        return unescaped("\n".join(self._texts)).lower()

    @cached_property
    def names(self) -> set[str]:
        return identifiers(self._text)

    @cached_property
    def files(self) -> set[str]:
        return set(_DOTTED.findall(self._text))

    @cached_property
    def versions(self) -> set[str]:
        """`2.9` is in `2.9.13`."""
        whole = set(_NUMBER.findall(self._text))
        return whole | {each.rpartition(".")[0] for each in whole}

    @cached_property
    def ids(self) -> set[str]:
        return set(ids_in(self._text))

    def has(self, what: str, cited: str) -> bool:
        return self._has(what, cited) or (self._base is not None and self._base.has(what, cited))

    def _has(self, what: str, cited: str) -> bool:
        if what == "id":
            return cited in self.ids
        if what == "version":
            return cited in self.versions or cited.removesuffix(".0") in self.versions
        return cited.lower() in (self.files if what == "file" else self.names)


def check(story: Story) -> Iterator[Finding]:
    analysis, shown = story.analysis, story.shown
    advisory = analysis.advisory
    intel = _Corpus(
        [
            *(advisory.description, advisory.details, story.vulnerability.description),
            *(*story.vulnerability.ids, *advisory.ids, *advisory.packages, *advisory.functions),
            *(each for ranges in advisory.affected_versions.values() for each in ranges),
            *(analysis.component, analysis.component_version, analysis.ref, analysis.image),
            *(analysis.package, *MEANINGS),
        ]
    )
    # A call that found nothing does not show that what it was given exists.
    empty = (each for kind in (NoMatch, NotLocated, Failed) for each in shown.facts.of(kind))
    in_vain = {shown.call_of(each).input for each in empty}
    evidence = _Corpus(
        [
            *(text for call in shown.calls for text in (call.output, call.tool)),
            *(_spelt_out(call.input) for call in shown.calls if call.input not in in_vain),
            *(text for each in analysis.questions for text in (each.question, each.context)),
        ],
        intel,
    )
    searched = _Corpus(map(_spelt_out, in_vain), evidence)
    for answer in story.recorded:
        yield from _unknown(answer.place, answer.clauses, evidence, searched)
    # A summary is written from the answers. With neither those nor results, nothing can tell.
    reported = _Corpus([*(each.answer for each in analysis.questions), analysis.details], searched)
    if story.has_all_results or any(each.clauses for each in story.answers):
        yield from _unknown(place_of(analysis, "summary"), story.summary, reported, reported)
    if story.has_all_results:
        place = place_of(analysis, "justification")
        yield from _unknown(place, story.own_reason, evidence, searched)
    if advisory.description:
        scoring = clauses("\n\n".join(analysis.intel_score.justifications.values()))
        yield from _unknown(place_of(analysis, "intel_score"), scoring, intel, intel)


def _spelt_out(query: str) -> str:
    r"""A search for `\bloads?\b` is one for `load`, and one for `loads`."""
    plain = query.replace("\\b", " ").replace("\\.", ".")
    return " ".join([query, plain, *(each[:-1] for each in plain.split("?")[:-1])])


def _unknown(
    place: Place, text: list[Clause], known: _Corpus, looked_for: _Corpus
) -> Iterator[Finding]:
    found: dict[str, Finding] = {}
    negative = {clause.sentence for clause in text if clause.is_negated or clause.has(_LOOKED)}
    for clause in text:
        corpus = looked_for if clause.sentence in negative or not clause.asserts else known
        for cited in ids_in(clause.text):
            if not looked_for.has("id", cited):
                message = (
                    f"It cites {cited}, which is not this job's and is in none of its evidence."
                )
                found.setdefault(cited, WRONG_CVE_ID.found(place, message, clause.text))
        for what, cited, parts in _citations(clause):
            if not all(corpus.has(*part) for part in parts):
                message = f"It cites the {what} {cited}, which appears nowhere in the evidence."
                found.setdefault(cited, INVENTED_CITATION.found(place, message, clause.text))
    return islice(found.values(), _MOST_PER_TEXT)


def _citations(clause: Clause) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """What kind of thing, its name, and the parts of it that the evidence must have."""
    # To say that something was not found, or to recommend it, is not to cite it.
    denies_existence = clause.reports_nothing_found or clause.denies(About.PRESENT)
    admits_a_gap = clause.words[0] in ("i", "we") and clause.is_negated and not clause.claims
    if (
        clause.has(ADVICE)
        or admits_a_gap
        or (denies_existence and About.REACHABLE not in clause.claims)
    ):
        return
    for path in files_in(clause.text):
        if not path.startswith("_"):  # `_test.go` is a family of files.
            words = [("name", word) for word in identifiers(path)]
            yield "file", path, [("file", _DOTTED.findall(path)[-1]), *words]
    for name in code_names(clause.text):
        is_a_prefix = f"{name} functions" in clause.text and " and " not in clause.text
        if not is_a_prefix:
            yield "name", name, [("name", symbol_of(name).name)]
    for version in versions_in(clause.text):
        yield "version", version, [("version", version)]

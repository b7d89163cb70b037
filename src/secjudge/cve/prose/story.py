"""An analysis with its prose read once, for every rule to share."""

from functools import cached_property

from secjudge.cve.checks.answers import is_missing
from secjudge.cve.checks.questions import Asked, questions_of
from secjudge.cve.checks.words import Phrases, plain_words, words_in
from secjudge.cve.facts.model import Facts
from secjudge.cve.facts.symbols import symbol_of
from secjudge.cve.model import Analysis
from secjudge.cve.prose.claims import NEGATION, About, claims_in
from secjudge.cve.prose.clauses import Clause, clauses
from secjudge.cve.prose.names import code_names, files_in, identifiers, topics
from secjudge.cve.prose.shown import Shown
from secjudge.cve.prose.subject import Subject

_ELABORATION = Phrases(
    "that|which could|may|might|would|can, to prevent|avoid|exploit|resolve|address",
    "specifically|especially|particularly|indicating|increasing, such as, and if so, similar to",
)
_ASKS = Phrases("is|are|was|were|does|do|can")
_USE = Phrases(
    "called|call|calls|invoke|invoked|used|use|reachable|reach|referenced|import|imported",
    "present|installed|included",
)
_ASKS_FOR_USES = Phrases("call|calls|path|paths|use|uses|usage|usages|reference|references")
_CALLED = {"called", "used", "invoked", "call", "use", "invoke"}
_LIMITS = Phrases(
    "only|merely|just|but|yet|without|search|searched|looked|checked|ships|bundles|contains|includes"
)
_SIDES = {"yes": True, "true": True, "no": False, "false": False, "negative": False}
_LONGEST_QUESTION = 2000


class Answer:
    """One question and its answer, with what its own tool calls showed."""

    def __init__(self, asked: Asked, shown: Shown, functions: set[str]) -> None:
        self.question, self.place, self.shown = asked.question, asked.place, shown
        text = self.question.answer
        asked_of = tuple(each for each in identifiers(self.core) if each in functions)
        subject = asked_of if self.asks_about_use and len(asked_of) == 1 else ()
        self.clauses = [] if is_missing(text) else clauses(text, functions, subject)
        if subject and self.clauses and not any(each.claims for each in self.clauses):
            self.clauses += self._implied(subject)

    @property
    def is_direct(self) -> bool:
        """It opens with a plain yes or no."""
        return bool(self.clauses) and " ".join(self.clauses[0].words) in _SIDES

    def _implied(self, subject: tuple[str, ...]) -> list[Clause]:
        """There are endless ways to say "called", so the question supplies the verb.

        The answer then needs only a side: its yes or no, or else whether it negates.
        """
        words, some = plain_words(self.core), self.clauses
        if not (asked := list(claims_in(words))) and _CALLED.isdisjoint(words):
            return []
        said = some[0]
        if self.is_direct:
            is_yes, said = _SIDES[said.words[0]], said._replace(words=words)
        else:
            said = next((each for each in some if subject[0] in identifiers(each.text)), said)
            is_yes = not said.is_negated
            if not all(each.asserts for each in some) or not self._is_plain(said, subject[0]):
                return []
        claims = dict.fromkeys(asked or [About.CALLED], is_yes)
        return [said._replace(claims=claims, subjects=subject)]

    def _is_plain(self, said: Clause, function: str) -> bool:
        """A statement must be of the product, with no "but". A denial must cite no other code."""
        text = self.question.answer
        if said.is_negated:
            is_double = len(list(NEGATION.spans(said.words))) > 1
            others = {symbol_of(each).name for each in code_names(text)} - {function}
            return not (is_double or others or files_in(text))
        is_limited = any(each.is_negated or each.has(_LIMITS) for each in self.clauses)
        return said.is_of_the_product and not is_limited

    @cached_property
    def core(self) -> str:
        """What is asked, without a title before it or the consequences after it."""
        text = self.question.question[:_LONGEST_QUESTION]
        title, colon, rest = text.partition(": ")
        text = rest if colon and len(title) <= 120 and "?" not in title else text
        words = list(words_in(text))
        plain = [word.plain for word in words]
        cuts = [start for start, _ in _ELABORATION.spans(plain)]
        cuts += [n for n in range(1, len(plain)) if plain[n - 1 : n + 1] == [",", "potentially"]]
        return text[: words[min(cuts)].start] if cuts else text

    @cached_property
    def asks_about_use(self) -> bool:
        """Whether it asks if some code is there, called or reachable."""
        words = plain_words(self.core)
        if not _ASKS.length_at(words, 0):
            return False
        if words[1:2] == ("there",):
            return _ASKS_FOR_USES.occur_in(words[2:5])
        return any(
            words[start - 1] not in ("that", "which") and words[start : end + 1] != ("used", "to")
            for start, end in _USE.spans(words)
        )

    @cached_property
    def topics(self) -> set[str]:
        """What it asks about, apart from the code that it names."""
        core = self.core
        for name in code_names(core):
            core = core.replace(name, " ")
        return topics(core)

    def is_addressed_by(self, found: set[str], share: float) -> bool:
        """Whether these topics hold this share of the question's, and at least one."""
        return len(self.topics & found) >= max(1, share * len(self.topics))

    def asks_of(self, names: list[str]) -> list[str]:
        return [name for name in names if name in identifiers(self.core)]


class Story:
    def __init__(self, analysis: Analysis, facts: Facts) -> None:
        self.analysis, self.vulnerability = analysis, facts.vulnerability
        calls = analysis.all_calls
        self.shown = Shown(calls, range(len(calls)), facts)
        self.flawed = list(dict.fromkeys(each.name for each in self.vulnerability.symbols))
        searched = code_names(" ".join(self.shown.searched_names))
        functions = {*self.flawed, *self.shown.traced, *(symbol_of(each).name for each in searched)}
        self.answers = [
            Answer(asked, Shown(calls, asked.calls, facts), functions)
            for asked in questions_of(analysis, facts)
        ]
        self.recorded = [each for each in self.answers if each.question.calls_recorded]
        """The answers whose tool calls are known."""
        self.summary = clauses(analysis.summary or "", functions)
        # A transcript's last answer is its reason too, and one fault is one finding.
        is_an_answer = analysis.form == "transcript"
        self.reason: list[Clause] = clauses(analysis.verdict.reason, functions)
        self.own_reason = [] if is_an_answer else self.reason

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.analysis.advisory, self.vulnerability)

    @cached_property
    def discussed(self) -> str:
        """All that a summary is written from."""
        analysis = self.analysis
        texts = [f"{each.question} {each.answer}" for each in analysis.questions]
        product = f"{analysis.component} {analysis.repository} {analysis.image} {analysis.package}"
        return " ".join([*texts, analysis.details, analysis.advisory.description, product])

    @property
    def has_all_results(self) -> bool:
        return bool(self.shown.calls) and len(self.recorded) == len(self.answers)

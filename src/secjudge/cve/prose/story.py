"""An analysis with its prose read once, for every rule to share."""

from functools import cached_property

from secjudge.cve.checks.answers import is_missing
from secjudge.cve.checks.questions import Asked, questions_of
from secjudge.cve.checks.words import Phrases, plain_words, words_in
from secjudge.cve.facts.model import Facts
from secjudge.cve.facts.symbols import symbol_of
from secjudge.cve.model import Analysis
from secjudge.cve.prose.claims import About, claims_in
from secjudge.cve.prose.clauses import Clause, clauses
from secjudge.cve.prose.names import code_names, identifiers, topics
from secjudge.cve.prose.shown import Shown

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
_LONGEST_QUESTION = 2000


class Answer:
    """One question and its answer, with what its own tool calls showed."""

    def __init__(self, asked: Asked, shown: Shown, functions: set[str]) -> None:
        self.question, self.place, self.shown = asked.question, asked.place, shown
        text = self.question.answer
        asked_of = tuple(each for each in identifiers(self.core) if each in functions)
        subject = asked_of if self.asks_about_use and len(asked_of) == 1 else ()
        self.clauses = [] if is_missing(text) else clauses(text, functions, subject)
        if subject and self.is_direct and not any(each.claims for each in self.clauses):
            self.clauses.append(self._spelt_out(subject))

    @property
    def is_direct(self) -> bool:
        """It opens with a plain yes or no."""
        return bool(self.clauses) and self.clauses[0].words in (("yes",), ("no",))

    def _spelt_out(self, subject: tuple[str, ...]) -> Clause:
        """A bare yes or no claims what the question asks."""
        words, first = plain_words(self.core), self.clauses[0]
        claims = dict.fromkeys(claims_in(words), first.words == ("yes",))
        if not claims and not {"called", "used", "invoked"}.isdisjoint(words):
            claims = {About.CALLED: first.words == ("yes",)}
        return first._replace(words=words, claims=claims, subjects=subject)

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

    @property
    def has_all_results(self) -> bool:
        return bool(self.shown.calls) and len(self.recorded) == len(self.answers)

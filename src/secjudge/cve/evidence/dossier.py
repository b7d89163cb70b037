"""Everything that the checks know of one analysis, read once."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from secjudge.cve.analysis import Analysis, Question, ToolCall
from secjudge.cve.evidence import tools
from secjudge.cve.evidence.advisory import Flaw
from secjudge.cve.evidence.claims import Clause, clauses, plain_text
from secjudge.cve.evidence.names import code_names, is_distinctive, mentions, topics
from secjudge.cve.evidence.readings import OPAQUE, Outcome, Reading, read_result
from secjudge.cve.results import Finding, Severity, Stage

_FAILURES = (
    "i do not have a definitive answer",
    "agent stopped due to iteration limit",
    "failed to generate a final answer",
    "insufficient evidence: call chain analyzer was never",
)
_TITLE = re.compile(r"^[^:?]{3,120}:\s+(?=\S)")
_ELABORATION = re.compile(
    r"\b(?:that|which) (?:could|may|might|would|can)\b|\bto (?:prevent|avoid|exploit|resolve|address)\b"
    r"|, (?:potentially|specifically|especially|particularly|indicating|increasing|such as|similar|which|and if so)\b"
)
_ASKS_ABOUT_USE = re.compile(
    r"^(?:is|are|was|were|does|do|can)\b.*\b(?:called|calls?|invoked?|used(?! to)|uses?|reachable|reach"
    r"|referenced|imported|imports?|present|installed|included)\b"
)


class Results:
    """Some tool results, and what they show about a function."""

    def __init__(self, calls: Iterable[ToolCall] = (), readings: Iterable[Reading] = ()) -> None:
        self.readings = [*map(read_result, calls), *readings]

    def __iter__(self) -> Iterator[Reading]:
        return iter(self.readings)

    def having(self, *outcomes: Outcome, function: str | None = None) -> list[Reading]:
        return [
            each for each in self if each.outcome in outcomes and function in (None, each.function)
        ]

    def application_use(self, function: str, flaw: Flaw) -> Reading | None:
        """A search that shows the application using the function."""
        for reading in self:
            hit = reading.application_use(function)
            # `json.load(` is no use of yaml's `load`, so a common name needs its package beside it.
            if hit and (
                is_distinctive(function) or _imports_flawed_package(hit.content, function, flaw)
            ):
                return reading._replace(quote=function, names=(hit.source,))
        return None

    @property
    def are_opaque(self) -> bool:
        """Some result may establish things that code cannot see, so their absence proves nothing."""
        return bool(self.having(*OPAQUE))


class Inquiry:
    """One question, with its answer's clauses and its own tool results."""

    def __init__(self, number: int, question: Question) -> None:
        self.number, self.question = number, question
        self.results = Results(question.tool_calls)
        answer = plain_text(question.answer[:300])
        self.failed = not re.search(r"\w", answer) or answer.startswith(_FAILURES)
        self.clauses = [] if self.failed else clauses(question.answer)

    @cached_property
    def core(self) -> str:
        """What is asked, without a title before it or the consequences after it."""
        return _ELABORATION.split(_TITLE.sub("", self.question.question[:2000]))[0]

    @cached_property
    def asks_about_use(self) -> bool:
        """Whether it asks if some code is there, called or reachable."""
        core = plain_text(self.core)
        return (
            bool(_ASKS_ABOUT_USE.match(core)) and not core.startswith(("are there", "is there"))
        ) or bool(
            re.match(
                r"(?:is|are) there (?:a |any )?(?:\w+ )?(?:calls?|paths?|uses?|usages?|references?)\b",
                core,
            )
        )

    @cached_property
    def topics(self) -> set[str]:
        """What it asks about, apart from the code that it names."""
        core = self.core
        for name in code_names(core):
            core = core.replace(name, " ")
        return topics(core)

    def finding(
        self, kind: str, severity: Severity, message: str, about: Clause | Reading | ToolCall
    ) -> Finding:
        """A finding that quotes a clause of the answer, a tool's result or a call's input."""
        if isinstance(about, Clause):
            span_id, quote, tool = self.question.span_id, about.text, None
        elif isinstance(about, Reading):
            span_id, quote, tool = about.call.span_id, about.quote, about.call.tool
        else:
            span_id, quote, tool = about.span_id, tools.argument(about.input), about.tool
        return Finding(
            kind=kind,
            stage="investigation",
            question=self.number,
            severity=severity,
            message=message,
            span_id=span_id,
            quote=quote[:300],
            tool=tool,
        )


class Dossier:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.inquiries = [
            Inquiry(number, each) for number, each in enumerate(analysis.questions, 1)
        ]
        asked = (reading for inquiry in self.inquiries for reading in inquiry.results)
        self.results = Results(analysis.other_calls, asked)
        traced = " ".join(
            each.function for each in self.results if each.call.tool == tools.CALL_CHAIN
        )
        self.flaw = Flaw(analysis.advisory, f"{' '.join(analysis.checklist[:1])} {traced}")
        self.summary, self.reason = clauses(analysis.summary), clauses(analysis.verdict.reason)

    @property
    def traced_inquiries(self) -> list[Inquiry]:
        """The questions whose tool calls are known."""
        return [each for each in self.inquiries if each.question.calls_recorded]

    @cached_property
    def functions(self) -> list[str]:
        """Every function that the advisory names or that a tool was asked about."""
        looked_up = (each.function for each in self.results if each.function)
        return list(dict.fromkeys([*self.flaw.functions, *looked_up]))

    def functions_in(self, clause: Clause, context: Iterable[Clause] = ()) -> list[str]:
        """The functions that a clause is about. "It" is whatever its sentence named before."""
        named = [name for name in self.functions if mentions(clause.text, name)]
        if not named and re.search(
            r"\b(?:it|they|them)\b|^(?:and|but|which) (?:is|are)\b", clause.plain
        ):
            for earlier in context:
                if earlier is clause:
                    break
                named = self.functions_in(earlier) or named
        return named

    def finding(
        self, kind: str, stage: Stage, severity: Severity, message: str, quote: str
    ) -> Finding:
        """A finding that quotes what a stage other than the investigation wrote."""
        span_ids = {
            "checklist": self.analysis.checklist_span_id,
            "summary": self.analysis.summary_span_id,
            "justification": self.analysis.verdict.span_id,
            "intel_score": self.analysis.intel_score.span_id,
        }
        return Finding(
            kind=kind,
            stage=stage,
            severity=severity,
            message=message,
            span_id=span_ids.get(stage),
            quote=quote[:300],
        )


def _imports_flawed_package(code: str, function: str, flaw: Flaw) -> bool:
    owners = re.findall(rf"([\w$]{{1,60}})\.{re.escape(function)}\s*\(", code)
    imports = re.findall(r"(?:\bfrom|\bimport|require\()\s*[\"']?([\w@./-]+)", code)
    bare_or_aliased = not owners or any(len(owner) <= 2 for owner in owners)
    return any(map(flaw.is_package, owners + (imports if bare_or_aliased else [])))

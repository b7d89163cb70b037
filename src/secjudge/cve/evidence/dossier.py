"""Everything that the checks know of one analysis, read once."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile

from secjudge.cve.evidence import tools
from secjudge.cve.evidence.advisory import Flaw
from secjudge.cve.evidence.claims import Clause, clauses, plain_text
from secjudge.cve.evidence.names import code_names, mentions, topics
from secjudge.cve.evidence.phrases import any_of
from secjudge.cve.evidence.readings import SEARCHED, Reading, read_result
from secjudge.cve.evidence.results import Results
from secjudge.cve.labels import FAILED_ANSWERS
from secjudge.cve.model import Analysis, Finding, Question, Severity, Stage, ToolCall

_QUOTE_CHARS = 300
_APOLOGY = re.compile(
    r"(?:(?:i am |i'm )?sorry\W+(?:but )?)?i (?:am unable to|was unable to|cannot|could not) "
    r"(?:complete|answer|help|assist|process|continue|comply)"
)
_TITLE = re.compile(r"^[^:?]{3,120}:\s+(?=\S)")
_ELABORATION = re.compile(
    any_of(
        r"\b(?:that|which) (?:could|may|might|would|can)\b",
        r"\bto (?:prevent|avoid|exploit|resolve|address)\b",
        r",\s(?:potentially|specifically|especially|particularly|indicating|increasing)\b",
        r",\s(?:such as|similar|which|and if so)\b",
    )
)
_USED = any_of(
    "called, calls?, invoked?, used(?! to), uses?, reachable, reach, referenced, imported",
    "imports?, present, installed, included",
)
_ASKS_ABOUT_USE = re.compile(
    rf"(?:is|are|was|were|does|do|can)(?! there)\b.*\b(?<!that )(?<!which ){_USED}\b"
    r"|(?:is|are) there (?:a |any )?(?:\w+ )?(?:calls?|paths?|uses?|usages?|references?)\b"
)


class Inquiry:
    """One question, with its answer's clauses and its own tool results."""

    def __init__(self, number: int, question: Question, flaw: Flaw) -> None:
        self.number, self.question = number, question
        self.results = Results(map(read_result, question.tool_calls), flaw)
        opening = plain_text(question.answer[:300])
        self.failed = (
            not re.search(r"\w", opening)
            or opening.startswith(tuple(each.lower() for each in FAILED_ANSWERS))
            or bool(_APOLOGY.match(opening))
        )
        self.clauses = [] if self.failed else clauses(question.answer)

    @cached_property
    def core(self) -> str:
        """What is asked, without a title before it or the consequences after it."""
        return _ELABORATION.split(_TITLE.sub("", self.question.question[:2000]))[0]

    @cached_property
    def asks_about_use(self) -> bool:
        """Whether it asks if some code is there, called or reachable."""
        return bool(_ASKS_ABOUT_USE.match(plain_text(self.core)))

    @cached_property
    def topics(self) -> set[str]:
        """What it asks about, apart from the code that it names."""
        core = self.core
        for name in code_names(core):
            core = core.replace(name, " ")
        return topics(core)

    def is_addressed_by(self, text: str, share: float) -> bool:
        """Whether the text has this share of the question's topic words, and at least one."""
        return len(self.topics & topics(text)) >= max(1, share * len(self.topics))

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
            quote=quote[:_QUOTE_CHARS],
            tool=tool,
        )


class Dossier:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        # The first item of a checklist is meant to ask about the vulnerable function.
        first = [
            item for item in analysis.checklist[:1] if re.search("function|method|class|call", item)
        ]
        traced = [
            tools.argument(call.input)
            for call in analysis.all_calls
            if call.tool == tools.CALL_CHAIN
        ]
        self.flaw = Flaw(
            analysis.advisory, " ".join(first + [each.partition(",")[2] for each in traced])
        )
        self.inquiries = [
            Inquiry(number, each, self.flaw) for number, each in enumerate(analysis.questions, 1)
        ]
        asked = [reading for inquiry in self.inquiries for reading in inquiry.results]
        self.results = Results([*asked, *map(read_result, analysis.other_calls)], self.flaw)
        self.summary = clauses(analysis.summary or "")
        self.reason = clauses(analysis.verdict.reason)

    @property
    def traced_inquiries(self) -> list[Inquiry]:
        """The questions whose tool calls are known."""
        return [each for each in self.inquiries if each.question.calls_recorded]

    @cached_property
    def functions_traced(self) -> list[str]:
        """Those given to the locator or the analyzer."""
        return list(dict.fromkeys(each.function for each in self.results if each.function))

    @cached_property
    def functions(self) -> list[str]:
        """Every function that the advisory names or that a tool was asked about."""
        searched = [
            name for each in self.results.having(*SEARCHED) for name in code_names(each.query)
        ]
        return list(
            dict.fromkeys(
                [*self.flaw.functions, *self.functions_traced, *map(tools.short_name, searched)]
            )
        )

    def functions_in(self, clause: Clause, context: Iterable[Clause] = ()) -> list[str]:
        """The functions that a clause is about. "It" is whatever was named last before it."""
        named = [name for name in self.functions if mentions(clause.text, name)]
        if not named and re.search(
            r"\b(?:it|they)\b|^(?:and|but|which) (?:is|are)\b", clause.plain
        ):
            before = list(takewhile(lambda each: each is not clause, context))[-3:]
            for earlier in reversed(before):
                if (named := self.functions_in(earlier)) or code_names(earlier.text):
                    break
        return [name for name in named if clause.is_done_to(name)]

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
            quote=quote[:_QUOTE_CHARS],
        )

"""Were the right tools used, in the right order? Untidy process alone never holds a verdict."""

from collections.abc import Iterator

from secjudge.cve.checks.kind import Kind
from secjudge.cve.evidence import tools
from secjudge.cve.evidence.dossier import Dossier, Inquiry
from secjudge.cve.evidence.names import mentions
from secjudge.cve.evidence.readings import TRACED, Outcome
from secjudge.cve.model import Finding

REPEATED_CALL = Kind(
    "repeated_call",
    "low",
    lowers=("focus", "tool_order"),
    problem="The agent repeats a call and gets the same result.",
    remedy="Answer a repeated call with a note that it has already been made.",
)
WRONG_TOOL_FOR_LANGUAGE = Kind(
    "wrong_tool_for_language",
    "medium",
    lowers=("right_tool",),
    problem="The agent calls a tool that does not work on the product's language.",
    remedy="Offer only the tools that work on the product's language.",
)
TRACE_BEFORE_LOCATE = Kind(
    "trace_before_locate",
    "medium",
    lowers=("tool_order",),
    problem="The agent traces a function before it has located it.",
    remedy="Have the agent locate a function first, and trace the name that was found.",
)
TOOL_ERROR_IGNORED = Kind(
    "tool_error_ignored",
    "medium",
    lowers=("right_query",),
    problem="The analyzer does not find the function, and the agent leaves it at that.",
    remedy='Make the analyzer say "not found" plainly, and have the agent retry with the '
    "package's real name.",
    misleads=True,
)
REACHABILITY_NOT_TRACED = Kind(
    "reachability_not_traced",
    "medium",
    lowers=("right_tool",),
    problem="A question asks whether a flawed function is called, and no call path is traced.",
    remedy="Require a call-path analysis for each question about reachability.",
)

_LANGUAGES = ("go", "python", "c", "javascript", "java")
_REJECTED = (Outcome.PACKAGE_NOT_INDEXED, Outcome.PACKAGE_ABSENT)


def check(dossier: Dossier) -> Iterator[Finding]:
    for inquiry in dossier.traced_inquiries:
        if not inquiry.question.tool_calls:
            yield Finding(
                kind="no_tool_calls",
                stage="investigation",
                question=inquiry.number,
                severity="high",
                message="The agent ran no tool for this question.",
                span_id=inquiry.question.span_id,
                quote=inquiry.question.answer[:200],
            )
            continue
        yield from _call_by_call(inquiry, dossier.analysis.language)
        yield from _chain_not_traced(dossier, inquiry)


def _call_by_call(inquiry: Inquiry, language: str) -> Iterator[Finding]:
    seen: set[tuple[str, str]] = set()
    rejected: dict[str, bool] = {}  # By package, once the locator has been asked about it.
    for reading in inquiry.results:
        call, key = reading.call, (reading.call.tool, reading.query)
        if key in seen:
            yield inquiry.finding(
                "repeated_call", "low", f"{call.tool} was called again with the same input.", call
            )
        seen.add(key)
        if language in _LANGUAGES and tools.ONLY_FOR.get(call.tool, language) != language:
            message = (
                f"{call.tool} works only on {tools.ONLY_FOR[call.tool]}, and this is {language}."
            )
            yield inquiry.finding("wrong_tool_for_language", "medium", message, call)
        if call.tool == tools.LOCATOR:
            rejected[reading.package] = reading.outcome in _REJECTED
        elif call.tool == tools.CALL_CHAIN and not rejected:
            message = "A call chain was traced before the function was located."
            yield inquiry.finding("trace_before_locate", "medium", message, call)
        elif reading.outcome is Outcome.NEVER_LOCATED and rejected.get(reading.package):
            message = f"A chain was traced in {reading.package}, which the locator had rejected."
            yield inquiry.finding("tool_error_ignored", "medium", message, call)


def _chain_not_traced(dossier: Dossier, inquiry: Inquiry) -> Iterator[Finding]:
    results, flaw = inquiry.results, dossier.flaw
    asked = [name for name in flaw.functions if mentions(inquiry.core, name)]
    # Questions classed as not about reachability are not offered the analyzer.
    expected = asked and inquiry.asks_about_use and inquiry.question.about_reachability is not False
    settled = results.package_absent or any(map(results.application_use, asked))
    if expected and not (settled or results.are_opaque or results.having(*TRACED)):
        message = f"The question asks whether {asked[0]} is called, and no call chain was traced."
        finding = inquiry.finding(
            "reachability_not_traced", "medium", message, inquiry.question.tool_calls[-1]
        )
        yield finding.blaming(tools.CALL_CHAIN)

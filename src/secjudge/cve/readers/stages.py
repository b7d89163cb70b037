"""Finds each CVE's LLM span in the stages around the agent. They come in no fixed order."""

import re
from collections.abc import Callable

from secjudge.cve.analysis import Analysis
from secjudge.cve.readers.intel import read_intel_score
from secjudge.cve.readers.spans import Span
from secjudge.cve.readers.threads import best_pairs
from secjudge.cve.readers.trace import Trace
from secjudge.cve.readers.values import squeezed


def attach_stage_spans(analyses: list[Analysis], trace: Trace) -> None:
    def pairs(stage: str, texts_of: Callable[[Analysis], list[str]]) -> list[tuple[Analysis, Span]]:
        spans = trace.completions(stage)[::-1]  # A stage that tried again used its last reply.
        if len(spans) == len(analyses) == 1:
            return [(analyses[0], spans[0])]
        prompts = [squeezed(span.prompt) for span in spans]
        replies = [_letters(span.output or "") for span in spans]
        fits = []
        for analysis in analyses:
            own = [_letters(text) for text in texts_of(analysis) if text.strip()]
            for span, reply, about in zip(spans, replies, _about(analysis, prompts), strict=True):
                fit = (sum(text in reply for text in own), *about)
                if any(fit) or len(analyses) == 1:
                    fits.append((fit, analysis, span))
        return best_pairs(fits)

    for analysis, span in pairs("cve_calculate_intel_score", lambda _: []):
        analysis.intel_score = read_intel_score(analysis.intel_score.total, span)
    for analysis, span in pairs("cve_summarize", lambda each: [each.summary or ""]):
        analysis.summary_span_id = span.id
    for analysis, span in pairs("cve_justify", lambda each: [each.verdict.reason]):
        analysis.verdict.span_id = span.id
    for analysis, span in pairs("cve_checklist", lambda each: each.checklist):
        analysis.checklist_span_id = span.id
        if trace.generation == "graph_routed" and len(analysis.questions) > 1:
            reply = _letters(span.output or "")
            *earlier, last = (_letters(each.question) in reply for each in analysis.questions)
            analysis.questions[-1].appended |= all(earlier) and not last


def _letters(text: str) -> str:
    """What stays the same whichever way a list of texts is quoted."""
    return re.sub(r"\\u[0-9a-f]{4}|\\[nt]|[^A-Za-z0-9]", "", text)


def _about(analysis: Analysis, prompts: list[str]) -> list[tuple[int, int]]:
    """How often each prompt has the description and the id, beyond its template's examples."""

    def counts(text: str) -> list[int]:
        found = [prompt.count(text) if text else 0 for prompt in prompts]
        in_template = min(found) if len(found) > 1 else 0
        return [count - in_template for count in found]

    description = squeezed(analysis.advisory.description)[:300]
    return list(zip(counts(description), counts(analysis.cve_id), strict=True))

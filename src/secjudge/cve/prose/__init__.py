"""Guesses at what English means. They serve the keyless judge, and no other."""

from collections.abc import Iterator

from secjudge.cve.checks.kind import kinds_in
from secjudge.cve.facts.model import Facts
from secjudge.cve.model import Analysis, Finding
from secjudge.cve.prose import (
    answers,
    checklist,
    citations,
    contradictions,
    intel,
    label,
    reachability,
    summary,
)
from secjudge.cve.prose.story import Story

_RULES = (contradictions, reachability, answers, citations, summary, label, checklist, intel)
KINDS = kinds_in(*_RULES)


def findings_of(analysis: Analysis, facts: Facts) -> Iterator[Finding]:
    story = Story(analysis, facts)
    for rule in _RULES:
        yield from rule.check(story)

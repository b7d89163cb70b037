"""Exact findings, which follow from facts or from counting. They hold under every judge."""

from collections.abc import Iterator

from secjudge.cve.checks import answers, checklist, injection, inputs, intel, label, process
from secjudge.cve.checks.kind import kinds_in
from secjudge.cve.checks.questions import questions_of
from secjudge.cve.facts.model import Facts
from secjudge.cve.model import Analysis, Decision, Finding

KINDS = kinds_in(label, answers, inputs, process, checklist, intel, injection)


def findings_of(analysis: Analysis, facts: Facts, decision: Decision) -> Iterator[Finding]:
    questions = list(questions_of(analysis, facts))
    yield from label.check(analysis, decision)
    yield from answers.check(analysis, questions)
    yield from inputs.check(questions)
    yield from process.check(analysis, questions)
    yield from checklist.check(analysis)
    yield from intel.check(analysis)
    yield from injection.check(analysis, questions)

"""JUnit XML, which CI systems show as test results."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from secjudge.core.output import shorten, visible
from secjudge.core.redaction import mask_known
from secjudge.report.view import TestCase, View


def junit(view: View) -> str:
    cases = list(view.test_cases())
    suites = defaultdict(list)
    for case in cases:
        suites[_text(case.suite)].append(case)
    root = Element("testsuites", {"name": "secjudge", **_counts(cases)})
    for name, own in suites.items():
        suite = SubElement(root, "testsuite", {"name": name, **_counts(own)})
        for case in own:
            element = SubElement(suite, "testcase", classname=name, name=_text(case.name))
            if case.fault:
                message = _text(case.message)
                SubElement(element, case.fault, message=shorten(message, 200)).text = message
            if case.output:
                SubElement(element, "system-out").text = _text(case.output)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _counts(cases: Iterable[TestCase]) -> dict[str, str]:
    faults = Counter(case.fault for case in cases)
    return {
        "tests": str(faults.total()),
        "failures": str(faults["failure"]),
        "errors": str(faults["error"]),
        "skipped": str(faults["skipped"]),
    }


def _text(text: str) -> str:
    return visible(mask_known(text))

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secjudge.cve.view.quotes import highlight
from secjudge.cve.view.unpacking import search_results

code = st.text('ab n\\"\n\t<', max_size=30)


def marks(text, *quotes):
    return [piece.text for piece in highlight(text, quotes) if piece.quoted]


@given(code, st.lists(code, max_size=4))
def test_highlighting_never_changes_the_text(text, quotes):
    assert "".join(piece.text for piece in highlight(text, quotes)) == text


@given(code, code, code)
def test_a_literal_quote_is_marked_exactly(before, middle, after):
    assert marks(f"{before}X{middle}Y{after}", f"X{middle}Y") == [f"X{middle}Y"]


@pytest.mark.parametrize(
    ("text", "quote", "marked"),
    [
        ('a b;\\n\\tcall(\\"x\\",  1); c', 'call("x", 1)', 'call(\\"x\\",  1)'),
        ('  a;\n\tcall("x");\n b', 'a;\\n\\tcall(\\"x\\")', 'a;\n\tcall("x")'),
        ("one\n  two three", "one two", "one\n  two"),
    ],
)
def test_a_quote_may_differ_in_whitespace_and_escapes(text, quote, marked):
    assert marks(text, quote) == [marked]


def test_overlapping_quotes_merge_and_absent_ones_mark_nothing():
    assert "".join(marks("abcdefg", "bcd", "cde", "c")) == "bcde"
    assert marks("abc def", "abd", " ", "") == []


def test_search_results_keep_their_headings_and_empty_lists():
    hits = json.dumps([{"source": "a.c", "content": "x[0];\n"}])
    assert search_results(f"Main application (1 of 1 results)\n{hits}\nLibraries\n[]\nThe end") == [
        ("Main application (1 of 1 results)", None),
        ("a.c", "x[0];\n"),
        ("Libraries", None),
        ("[]", None),
        ("The end", None),
    ]


@pytest.mark.parametrize(
    "output",
    [
        "[]",
        "[false, []]",
        "(True, ['a'])",
        '[{"source": "a", "content": "b", "score": 1}]',
        '[{"source": "a", "con',
        "[" * 100_000,
    ],
    ids=lambda output: output[:20],
)
def test_other_output_is_left_as_it_is(output):
    assert search_results(output) == []

import pytest

from secjudge.core.errors import InputError
from secjudge.kinds import kind_named
from secjudge.runs.comparison import compare_runs
from secjudge.runs.model import JudgeInfo, Run, Score, Subject, Ungraded


def subject(case, loose=None, met=None, ungraded=(), **scores):
    scores = [Score(metric, value) for metric, value in (scores or {"a": 0.8}).items()]
    return Subject(
        id=f"job of {case}",
        case=case,
        loose_case=loose,
        scores=scores,
        met_expectation=met,
        ungraded=list(ungraded),
    )


def batch(size=6, **scores):
    return [subject(f"case {number}", **scores) for number in range(size)]


def compare(before, after, status="complete"):
    judge = JudgeInfo("rules")
    return compare_runs(
        Run(id="old", kind="cve", judge=judge, status="complete", subjects=before),
        Run(id="new", kind="cve", judge=judge, status=status, subjects=after),
        kind_named("cve"),
    )


def test_repeats_are_averaged_and_count_as_one_case():
    found = compare([subject("x", a=1)] * 6, [subject("x", a=0.2), subject("x", a=0.6)] * 3)
    (metric,) = found.metrics
    assert (metric.cases, metric.change) == (1, pytest.approx(-0.6))
    assert (found.outcome, found.exit_code) == ("inconclusive", 0)


@pytest.mark.parametrize(("size", "outcome"), [(4, "inconclusive"), (5, "failed"), (40, "failed")])
def test_a_drop_needs_five_cases(size, outcome):
    assert compare(batch(size, a=0.9), batch(size, a=0.1)).outcome == outcome


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [(4, [0.9] * 4, "passed"), (4, [0.0] * 4, "inconclusive"), (6, [0.9], "inconclusive")],
    ids=["unchanged", "fell", "lost"],
)
def test_tested_metrics_do_not_vouch_for_one_with_too_few_cases(before, after, outcome):
    def run(values):
        having = [subject(f"case {number}", a=0.8, b=b) for number, b in enumerate(values)]
        return having + batch()[len(values) :]

    found = compare(run([0.9] * before), run(after))
    assert (found.outcome, found.exit_code) == (outcome, 0)


def test_an_expectation_that_went_unchecked_is_not_a_pass():
    assert compare(batch(met=True), batch(met=True)).outcome == "passed"
    assert compare(batch(met=True), batch()).outcome == "inconclusive"


def test_a_gain_passes_and_does_not_offset_a_drop():
    assert compare(batch(a=0.2), batch(a=0.9)).metrics[0].result == "better"
    found = compare(batch(a=0.2, b=0.9), batch(a=0.9, b=0.5))
    assert [each.metric for each in found.drops] == ["b"]


def test_the_order_of_subjects_does_not_matter():
    before = [subject(f"case {number}", a=number % 7 / 7) for number in range(20)]
    assert compare(before, batch(20)).metrics == compare(before[::-1], batch(20)[::-1]).metrics


def test_a_vanished_case_fails_even_with_too_few_cases_and_a_new_one_does_not():
    assert compare(batch(2), batch(1)).vanished == ["case 1"]
    assert compare(batch(2), batch(1)).exit_code == 1
    assert (compare(batch(1), batch(2)).added, compare(batch(1), batch(2)).exit_code) == (
        ["case 1"],
        0,
    )


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ([True], [False], True),
        ([True], [True, False], True),
        ([True, False], [False, False], True),
        ([True, False], [False, True], False),
        ([False], [False], False),
        ([None], [False], False),
        ([True], [None], False),
    ],
)
def test_lost_expectations(before, after, lost):
    found = compare(*([subject("x", met=met) for met in side] for side in (before, after)))
    assert (found.lost_expectations, found.exit_code) == ((["x"], 1) if lost else ([], 0))
    assert found.unchecked_expectations == (["x"] if after == [None] else [])


@pytest.mark.parametrize("failing_side", [0, 1])
def test_a_failure_on_the_worst_part_is_incomplete_and_no_gain(failing_side):
    whole, broken = (
        subject("worst"),
        subject("worst", ungraded=[Ungraded("a", "error", "Timed out", 2)]),
    )
    whole.scores = [Score("a", 0.8, part=1), Score("a", 0.0, part=2)]
    sides = [[*batch(), whole], [*batch(), whole]]
    sides[failing_side][-1] = broken
    found = compare(*sides)
    assert (found.exit_code, found.metrics[0].cases, found.metrics[0].change) == (3, 6, 0)
    assert "Timed out" in found.errors[0]


def test_incomplete_outranks_failed_and_withholds_gains():
    found = compare(batch(7, a=0.9, b=0.1), batch(6, a=0.1, b=0.9), status="interrupted")
    assert [each.result for each in found.metrics] == ["worse", "withheld"]
    assert (found.exit_code, found.vanished) == (3, ["case 6"])


def test_a_job_that_lost_its_trace_is_compared_on_what_it_still_has():
    traceless = subject("v1", a=0.8, ungraded=[Ungraded("b", "skipped", "No spans.")])
    found = compare([subject("ref", "v1", a=0.8, b=0.1)], [traceless])
    assert [(each.case, each.changes) for each in found.cases] == [("ref", {"a": 0})]
    assert [(each.side, each.metrics, each.reason) for each in found.lost_metrics] == [
        ("candidate", ["b"], "No spans.")
    ]


def test_lost_traces_do_not_pass_for_a_gain():
    found = compare(batch(a=0.3, b=0.5), batch(a=1.0))
    assert [each.result for each in found.metrics] == ["withheld"]


A, B, AS_VERSION, TRACELESS = ("a", "v"), ("b", "v"), ("v", "v"), ("v", None)


@pytest.mark.parametrize(
    ("before", "after", "paired", "vanished"),
    [
        ([TRACELESS], [A], ["a"], []),
        ([TRACELESS], [TRACELESS], ["v"], []),
        ([A], [("a", "another version")], ["a"], []),
        ([A], [B], [], ["a"]),
        ([A], [AS_VERSION], [], ["a"]),
        ([A, B], [A, TRACELESS], ["a", "b"], []),
        ([A, AS_VERSION], [AS_VERSION, TRACELESS], ["a", "v"], []),
        ([A, TRACELESS], [TRACELESS, B], ["a", "b"], []),
        ([A, B], [TRACELESS, TRACELESS], [], []),
        ([A, B], [TRACELESS], [], ["a", "b"]),
        ([A, B, TRACELESS], [A, B, TRACELESS], ["a", "b"], []),
    ],
)
def test_two_refs_of_one_version_are_never_merged(before, after, paired, vanished):
    found = compare(
        *([subject("0"), *(subject(*keys) for keys in side)] for side in (before, after))
    )
    assert ([each.case for each in found.cases[1:]], found.vanished) == (paired, vanished)


@pytest.mark.parametrize("after", [subject("y"), subject("x", other=1)])
def test_runs_with_nothing_in_common_are_refused(after):
    with pytest.raises(InputError, match="in common"):
        compare([subject("x")], [after])

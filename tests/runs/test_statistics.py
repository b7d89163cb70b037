import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import permutation_test

from secjudge.runs.statistics import LEVEL, mean_changes, sign_flip_test


def estimates(differences):
    differences = np.array(differences, dtype=float)
    sizes = (~np.isnan(differences)).sum(axis=0).tolist()
    return sign_flip_test(mean_changes(differences), len(differences), sizes)


def simulate(cases, noise, drop, comparisons):
    """Two noisy gradings of the same cases on nine metrics, in a judge's coarse steps.

    A tenth column is the supported share: each case is supported by a chance of its own.
    """
    random = np.random.default_rng(1)
    for _ in range(comparisons):
        quality = random.uniform(0.6, 0.9, (cases, 9))
        before, after = (
            quality
            + change
            + random.normal(0, noise, (cases, 9))
            + random.normal(0, noise / 2, (cases, 1))
            for change in (0, -np.array(drop))
        )
        scores = (after.clip(0, 1) * 12).round() / 12 - (before.clip(0, 1) * 12).round() / 12
        supported = random.binomial(1, random.uniform(size=cases), (2, cases))
        yield estimates(np.column_stack([scores, supported[1] - supported[0]]))


def share_failing(simulation):
    return np.mean([any(each.high < 0 for each in metrics) for metrics in simulation])


@pytest.mark.parametrize("cases", [6, 13])
@pytest.mark.parametrize("noise", [0.03, 0.12])
def test_unchanged_quality_fails_at_most_one_comparison_in_twenty(cases, noise):
    assert share_failing(simulate(cases, noise, 0, 1000)) <= 0.05


@pytest.mark.parametrize("drop", [[0.5] + [0] * 8, [0.4] * 4 + [0] * 5, [0.4] * 9])
def test_a_large_drop_in_all_six_cases_is_caught_through_noise(drop):
    assert share_failing(simulate(6, 0.12, drop, 300)) >= 0.95


@pytest.mark.parametrize("cases", [6, 13])
def test_intervals_cover_the_true_changes(cases):
    random, truth = np.random.default_rng(2), [-0.2, 0.1] + [0] * 7
    covered = [
        all(
            each.low <= change <= each.high
            for each, change in zip(estimates(sample), truth, strict=True)
        )
        for sample in random.normal(truth, 0.15, (500, cases, 9))
    ]
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(
    ("differences", "p_value"),
    [
        ([-0.3] * 6, 1 / 64),
        ([-0.3] * 5 + [0], 2 / 64),
        ([-0.3] * 5, 1 / 32),
        ([-0.3] * 4 + [0, 0], 4 / 64),
        ([0.3] * 6, 1),
        ([0] * 6, 1),
        ([0.1 + 0.2 - 0.3 - 1e-16] * 6, 1),
    ],
)
def test_small_batches_get_exact_one_sided_p_values(differences, p_value):
    (only,) = estimates([[each] for each in differences])
    assert only.p_value == p_value
    assert (only.high < 0) == (p_value <= 1 / 32)


def test_a_metric_with_no_variance_does_not_hide_a_drop_in_another():
    steady = [[0.05, -0.05, 0.05, 0.05, -0.05, 0.05], [0.1, 0.1, -0.1, -0.1, 0.1, 0.1], [0.05] * 6]
    *_, dropped = estimates(np.array([*steady, [-0.3, -0.6, -0.4, -0.7, -0.35, -0.5]]).T)
    assert dropped.high < 0


def test_a_metric_is_tested_on_the_cases_that_have_it():
    full, partial = estimates([[0, -0.4]] * 5 + [[0, np.nan]])
    assert (full.change, partial.change) == (0, pytest.approx(-0.4))
    assert partial.high < 0 <= full.high


twentieths = st.integers(-20, 20).map(lambda each: each / 20)


@given(st.lists(twentieths, min_size=5, max_size=9))
def test_one_metric_agrees_with_scipy(differences):
    exact = permutation_test(
        [np.array(differences) * 20],
        lambda each: each.round().sum(),
        permutation_type="samples",
        alternative="less",
    )
    assert estimates([[each] for each in differences])[0].p_value == pytest.approx(exact.pvalue)


@given(arrays(float, st.tuples(st.integers(5, 15), st.integers(1, 9)), elements=twentieths))
def test_the_interval_agrees_with_the_test_and_is_repeatable(differences):
    found = estimates(differences)
    assert found == estimates(differences)
    for each in found:
        assert each.low - 1e-9 <= each.change <= each.high + 1e-9
        assert (each.high < 0) == (each.p_value <= LEVEL)

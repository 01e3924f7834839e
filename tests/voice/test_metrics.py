import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorcast_lab import metrics

trials = st.lists(st.tuples(st.booleans(), st.integers(0, 6)), min_size=2).filter(
    lambda rows: len({label for label, _ in rows}) == 2
)


@given(trials)
def test_average_precision_is_the_mean_precision_at_each_positive(rows):
    labels, scores = map(np.array, zip(*rows, strict=True))
    expected = np.mean([labels[scores >= score].mean() for score in scores[labels]])
    assert metrics.average_precision(labels, scores) == pytest.approx(expected)


@given(trials)
def test_the_area_is_the_share_of_pairs_in_order(rows):
    labels, scores = map(np.array, zip(*rows, strict=True))
    order = np.sign(scores[labels][:, None] - scores[~labels])
    assert metrics.area_under_roc(labels, scores) == pytest.approx((order.mean() + 1) / 2)


def test_false_alarms_are_counted_at_the_highest_threshold_with_that_recall():
    assert metrics.false_alarms_at_recall(np.arange(10), [0.5, 0.9, 1, 7], 0.9) == 0.5


def test_a_missing_class_gives_no_figure():
    assert np.isnan(metrics.average_precision([False], [1.0]))
    assert np.isnan(metrics.area_under_roc([True], [1.0]))
    assert np.isnan(metrics.false_alarms_at_recall([1.0], []))


def test_the_bootstrap_interval_of_a_mean_matches_theory():
    values = list(np.random.default_rng(1).normal(size=400))
    estimate = metrics.bootstrap(values, np.mean, rounds=1000)
    assert estimate.value == pytest.approx(np.mean(values))
    assert estimate.high - estimate.low == pytest.approx(3.92 * np.std(values) / 20, rel=0.1)

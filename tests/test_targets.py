import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binopt._models._targets import Targets

any_values = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20)


@given(any_values, st.booleans())
def test_targets_are_finite_and_keep_the_order_with_failures_last(values, log):
    targets = Targets(np.array([*sorted(values), np.nan]), log).values
    assert np.isfinite(targets).all()
    assert (np.diff(targets) >= 0).all()
    assert targets[-1] > targets[-2]


@pytest.mark.parametrize("log", [False, True])
def test_inverting_gives_the_values_back(log):
    values = np.random.default_rng(0).lognormal(size=50) - 3
    targets = Targets(values, log)
    np.testing.assert_allclose(targets.invert(targets.values), values)


def test_ordinary_values_are_only_standardised_also_beyond_their_range():
    values = np.random.default_rng(0).normal(5, 2, size=100)
    targets = Targets(values, log=False)
    np.testing.assert_allclose(targets.values, (values - values.mean()) / values.std())
    far = np.array([-9.0, 9.0])
    np.testing.assert_allclose(targets.invert(far), values.mean() + far * values.std())


@pytest.mark.parametrize("outliers", [[1e30], [-1e30], [1e30] * 80, [-1.7e308, 1.7e308]])
def test_outliers_do_not_flatten_the_rest(outliers):
    targets = Targets(np.append(np.linspace(0, 1, 30), outliers), log=False).values
    assert targets[29] - targets[0] > 1


def test_an_estimate_beyond_the_largest_float_is_that_float():
    targets = Targets(np.array([1.5e308, 1.6e308, 1.7e308]), log=False)
    assert targets.invert(np.array([9.0])) == np.finfo(float).max

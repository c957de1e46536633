"""The contract that every acquisition keeps, and each one's value against an independent one."""

import inspect

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from binopt import _acquisition
from binopt._acquisition import (
    Compressed,
    ExpectedImprovement,
    Feasibility,
    LowerConfidenceBound,
    Sum,
)


class Known:
    """A posterior whose rows hold their own mean and standard deviation."""

    def mean_std(self, rows):
        return rows[:, 0], rows[:, 1]


CASES = [
    ExpectedImprovement(Known(), 0.5),
    LowerConfidenceBound(Known()),
    Feasibility(Known(), 0.5),
    Compressed(ExpectedImprovement(Known(), 0.5)),
    Sum([LowerConfidenceBound(Known()), Feasibility(Known(), 0.5)]),
]
each_case = pytest.mark.parametrize("acquisition", CASES, ids=lambda case: type(case).__name__)


def test_every_acquisition_has_a_case():
    classes = {each for _, each in inspect.getmembers(_acquisition, inspect.isclass)}
    assert classes - {_acquisition.Acquisition} == set(map(type, CASES))


@each_case
@pytest.mark.parametrize("std", [0.0, 1.0])
def test_a_worse_mean_is_rated_worse_however_far_it_is_from_the_best(acquisition, std):
    values = acquisition(np.column_stack([np.geomspace(0.6, 1e6, 200), np.full(200, std)]))
    assert np.isfinite(values).all()
    assert (np.diff(values) > 0).all()


@each_case
def test_each_row_is_rated_on_its_own(acquisition):
    rows = np.random.default_rng(0).random((5, 2))
    np.testing.assert_allclose(acquisition(rows), [acquisition(row[None])[0] for row in rows])
    assert acquisition(rows[:0]).shape == (0,)


@pytest.mark.parametrize("mean", [-30.0, -1.0, 0.5, 0.6, 3.0, 20.0])
def test_expected_improvement_matches_quadrature(mean):
    best, std = 0.5, 2.0
    expected = quad(lambda y: (best - y) * norm.pdf(y, mean, std), -60, best, epsabs=0)[0]
    [found] = ExpectedImprovement(Known(), best)(np.array([[mean, std]]))
    assert found == pytest.approx(-np.log(expected), rel=1e-7)


def test_feasibility_is_the_normal_probability():
    [found] = Feasibility(Known(), high=2, noise=9, power=2)(np.array([[1.0, 4.0]]))
    assert found == pytest.approx(-2 * norm.logcdf(2, 1, 5))

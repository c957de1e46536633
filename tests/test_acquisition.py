"""The contract that every acquisition keeps, and each one's value against an independent one."""

import inspect

import moocore
import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from binopt import _acquisition
from binopt._acquisition import (
    Compressed,
    ExpectedImprovement,
    Feasibility,
    HypervolumeImprovement,
    LowerConfidenceBound,
    Sum,
)


class Known:
    """A posterior whose rows hold their own mean and standard deviation."""

    def __init__(self, column=0):
        self.column = column

    def mean_std(self, rows):
        return rows[:, self.column], rows[:, -1]

    def unwarp(self, targets):
        return targets


CASES = [
    ExpectedImprovement(Known(), 0.5),
    LowerConfidenceBound(Known()),
    Feasibility(Known(), 0.5),
    Feasibility(Known(), 0.5, low=0.4),
    HypervolumeImprovement([Known(), Known()], np.eye(2) / 2, np.ones(2)),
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


@pytest.mark.parametrize("mean", [-40.0, -1.0, 1.5, 3.0, 40.0])
def test_a_band_has_the_probability_between_its_ends(mean):
    [found] = Feasibility(Known(), high=2, low=1)(np.array([[mean, 2.0]]))
    assert found == pytest.approx(-np.log(quad(norm(mean, 2).pdf, 1, 2, epsabs=0)[0]), rel=1e-6)


@pytest.mark.parametrize("n_objectives", [2, 3, 5])
def test_hypervolume_improvement_matches_sampling(n_objectives):
    rng, reference = np.random.default_rng(0), np.full(n_objectives, 1.2)
    front, row = rng.random((12, n_objectives)), np.append(rng.random(n_objectives) / 2, 0.2)
    draws = rng.normal(row[:-1], row[-1], (4000, n_objectives))
    volumes = [moocore.hypervolume(np.vstack([front, y]), reference) for y in draws]
    acquisition = HypervolumeImprovement(list(map(Known, range(n_objectives))), front, reference)
    expected = np.mean(volumes) - moocore.hypervolume(front, reference)
    assert np.exp(-acquisition(row[None])[0]) == pytest.approx(expected, rel=0.08)

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from binopt._acquisition import negative_log_expected_improvement


@pytest.mark.parametrize("mean", [-30.0, -1.0, 0.5, 0.6, 3.0, 20.0])
def test_expected_improvement_matches_quadrature(mean):
    best, std = 0.5, 2.0
    expected = quad(lambda y: (best - y) * norm.pdf(y, mean, std), -60, best, epsabs=0)[0]
    found = negative_log_expected_improvement(np.array([mean]), np.array([std]), best)
    assert found[0] == pytest.approx(-np.log(expected), rel=1e-7)


def test_expected_improvement_keeps_its_slope_far_from_the_best():
    means = np.geomspace(1e-3, 1e9, 200)
    for std in (0.0, 1.0):
        values = negative_log_expected_improvement(means, np.full(200, std), 0.0)
        assert np.isfinite(values).all()
        assert (np.diff(values) > 0).all()

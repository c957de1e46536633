"""`near_optimal` against the plainest way to choose."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from binopt import BinaryActiveOptimizer
from binopt.space import Space


@pytest.mark.parametrize("min_distance", [1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_near_optimal_keeps_each_design_that_is_far_from_all_better_ones(min_distance, mirrored):
    def canonical(x):
        return min(list(x), list(x)[::-1])

    X = np.random.default_rng(0).integers(2, size=(400, 9))
    first_seen = {}  # equivalent designs have one value, and earlier ones are better
    keys = [tuple(canonical(x) if mirrored else x) for x in X]
    y = [first_seen.setdefault(key, i) for i, key in enumerate(keys)]
    X, y = X[np.argsort(y, kind="stable")], sorted(y)
    forms = [X, np.array(list(map(canonical, X)))] if mirrored else [X]
    kept = []
    for i in range(len(X)):
        if all(((form[kept] != form[i]).sum(axis=1) >= min_distance).all() for form in forms):
            kept.append(i)

    space = Space(9, canonical=canonical if mirrored else None)
    result = BinaryActiveOptimizer(space, surrogate=LinearRegression()).fit(X, y)
    found = result.get_result().near_optimal(atol=400, min_distance=min_distance)
    np.testing.assert_array_equal(found, X[kept])

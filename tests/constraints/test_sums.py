"""Random designs under sums, and told designs that keep a sum only to their own digits."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import beta, chisquare, ks_2samp, kstest

from binopt.constraints import Count, Linear
from binopt.space import Integer, Real, Space


def draws(blocks, rules, n=1500):
    space = Space(blocks, constraints=rules)
    rows = space.sample(n, np.random.default_rng(0))
    assert len(rows) == n
    assert space.feasible(rows).all()
    return np.array(space.flatten(space.inverse_transform(rows)))


@pytest.mark.parametrize("n", [2, 6, 40])
def test_reals_fill_a_simplex_uniformly(n):
    x = draws(Real(0, 1, shape=n), [Linear(1, high=1)])
    assert kstest(x.sum(axis=1), beta(n, 1).cdf).pvalue > 0.001
    assert kstest(x[:, 0], beta(1, n).cdf).pvalue > 0.001


def test_shares_of_a_fixed_total_are_dirichlet():
    x = draws(Real(0, 1, shape=12), [Linear(1, low=1, high=1)])
    assert kstest(x[:, 3], beta(1, 11).cdf).pvalue > 0.001
    assert (x.max(axis=1) > 0.25).mean() == pytest.approx(0.48, abs=0.04)


@pytest.mark.parametrize(
    ("block", "rules"),
    [
        (Real(10, 250, shape=4), [Linear([1, 2, 3, -1], low=300, high=320), Linear(1, low=400)]),
        (Real(1e-3, 1, log=True, shape=4), [Linear(1, low=0.9, high=1)]),
        (Real(1e-4, 1, log=True, shape=5), [Linear(1, high=0.01)]),
    ],
)
def test_draws_agree_with_rejection_sampling(block, rules):
    free = block.draw((200_000, block.n_sites), np.random.default_rng(1))
    for rule in rules:
        totals = (free * rule.coefficients).sum(axis=1)
        free = free[(totals >= rule.bounds[0]) & (totals <= rule.bounds[1])]
    x = draws(block, rules)
    assert min(ks_2samp(x[:, i], free[:, i]).pvalue for i in range(block.n_sites)) > 0.001


@pytest.mark.parametrize(
    ("rules", "keeps"),
    [
        ([Linear(1, high=4)], lambda x: sum(x) <= 4),
        ([Linear([2, 3, 1, 1], low=9, high=9)], lambda x: np.dot(x, [2, 3, 1, 1]) == 9),
        ([Linear(1, low=6, high=6), Count(0, low=1)], lambda x: sum(x) == 6 and 0 in x),
    ],
)
def test_integers_are_drawn_uniformly(rules, keeps):
    counts = Counter(map(tuple, draws(Integer(0, 9, shape=4), rules, 3000)))
    assert set(counts) == set(filter(keeps, itertools.product(range(10), repeat=4)))
    assert chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize(
    ("total", "design", "is_kept"),
    [
        (1, [0.333, 0.333, 0.333], True),
        (1, [0.33, 0.33, 0.33], True),
        (1, [0.667, 0.167, 0.167], True),
        (1, [0.0123, 0.333, 0.654], True),
        (1, np.float32([1 / 7, 2 / 7, 4 / 7]), True),
        (1, np.float32([0.333, 0.333, 0.333]), True),
        (100, [33.3, 33.3, 33.3], True),
        (100, [33, 33, 33], True),
        (1, [0.333, 0.333, 0.332], False),
        (1, [0.5, 0.25, 0.27], False),
        (1, [0.5, 0.3, 0.1], False),
        (1, [0.5, 0.49, 0], False),
        (1, [1, 1, 0], False),
        (1, [0, 0, 0], False),
        (100, [50, 30, 10], False),
    ],
)
def test_a_told_design_keeps_a_sum_to_its_own_digits(total, design, is_kept):
    rule = Linear(1, low=total, high=total)
    space = Space(Real(0, total, shape=3), constraints=[rule])
    rows = space.transform([design])
    assert space.broken_rules(rows) == [None if is_kept else repr(rule)]
    assert not space.feasible(rows).any()


def test_integers_are_exact_and_a_function_is_named():
    def rises(x):
        return x[0] < x[1]

    space = Space(Integer(0, 500, shape=2), constraints=[Linear(1, high=600), rises])
    rows = space.transform([[299, 301], [300, 301], [2, 1]])
    assert space.broken_rules(rows) == [None, "Linear(1.0, high=600)", "rises"]

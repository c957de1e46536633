"""Numbers in steps, and mixtures of them."""

import itertools
import json
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, kstest

from binopt import BinaryActiveOptimizer, SpaceExhausted
from binopt.constraints import Count, Linear
from binopt.space import Binary, Integer, Real, Space


def all_moves(space, rows, rng):
    others = [
        space.mutate(rows, rng),
        space.step(rows, np.arange(len(rows)), rng),
        space.mix(rows, rows[::-1], rng.random((len(rows), space.n_sites)) < 0.5, rng),
        space.repair(rng.normal(0.5, 1, rows.shape), rng),
    ]
    return np.array(space.values_of(np.vstack([rows, *others])))


@given(st.integers(-999, 999), st.integers(1, 99), st.integers(1, 40), st.integers(-9, 6))
def test_steps_have_the_users_digits(low, step, n, exponent):
    typed = [float(Decimal(low + i * step).scaleb(exponent)) for i in range(n + 1)]
    block = Real(typed[0], typed[-1], step=float(Decimal(step).scaleb(exponent)), log=low > 500)
    space, rng = Space(block), np.random.default_rng(0)
    rows = space.enumerate(0, space.size)
    assert space.inverse_transform(rows) == typed
    np.testing.assert_array_equal(space.transform(np.float32(typed)), rows)
    assert set(all_moves(space, space.sample(20, rng), rng).flat) <= set(typed)
    assert (space.mutate(rows, rng) != rows).all()
    assert Space.from_description(json.loads(json.dumps(space.describe()))) == space
    assert eval(repr(block)) == block


def test_an_upper_bound_between_steps_is_not_proposed():
    space = Space([Integer(25, 38, step=5), Real(0, 1, step=0.6)])
    listed = space.inverse_transform(space.enumerate(0, 99))
    assert listed == [[n, x] for n in (25, 30, 35) for x in (0, 0.6)]
    assert type(listed[0][0]) is int
    assert space.values_of(space.repair(np.ones((1, 2)), np.random.default_rng(0))) == [[35, 0.6]]


def test_a_value_between_steps_is_kept_and_the_steps_run_out():
    optimizer = BinaryActiveOptimizer(
        {"ph": Real(6, 6.3, step=0.1), "temp": Integer(25, 35, step=5)}, random_state=0
    )
    optimizer.tell(between := {"ph": 6.14, "temp": 27}, -1.0)
    asked = optimizer.ask(20)
    grid = itertools.product([6.0, 6.1, 6.2, 6.3], [25, 30, 35])
    assert sorted((x["ph"], x["temp"]) for x in asked) == list(grid)
    with pytest.raises(SpaceExhausted):
        optimizer.ask()
    assert optimizer.get_result().x == between


@pytest.mark.parametrize(
    "make",
    [
        lambda: Real(0, 1, step=0),
        lambda: Real(0, 1, step=-0.1),
        lambda: Real(0, 1, step=2),
        lambda: Real(0, 1, step="0.1"),
        lambda: Real(0, 1, step=np.nan),
        lambda: Real(0, 1, step=1e-15),
        lambda: Integer(0, 9, step=0.5),
        lambda: Integer(0, 9, step=10),
    ],
)
def test_a_bad_step_is_refused(make):
    with pytest.raises(ValueError, match="step"):
        make()


def test_a_mixture_in_steps_agrees_with_brute_force():
    blocks = {name: Real(0, 0.7, step=0.1) for name in "abcd"} | {"t": Integer(10, 30, step=10)}
    rules = [
        Linear(dict.fromkeys("abcd", 1), low=1, high=1),
        Count(0, low=2, key=list("abcd")),
        Linear({"t": 0.1, "a": 2}, high=4),
    ]
    expected = {
        (*(n / 10 for n in tenths), t)
        for *tenths, t in itertools.product(*[range(8)] * 4, [10, 20, 30])
        if sum(tenths) == 10 and tenths.count(0) >= 2 and t + 2 * tenths[0] <= 40
    }
    space, rng = Space(blocks, constraints=rules), np.random.default_rng(0)
    assert set(map(tuple, space.values_of(np.vstack(list(space.chunks()))))) == expected
    assert space.n_candidates == len(expected)
    assert set(map(tuple, all_moves(space, space.sample(1000, rng), rng))) == expected
    assert Space.from_description(json.loads(json.dumps(space.describe()))) == space


@pytest.mark.parametrize(
    "block",
    [
        Real(0, 100, shape=20),
        Real(0, 100, step=0.01, shape=20),
        Real(0, 60, step=5, shape=20),
        Integer(0, 100, shape=20),
    ],
    ids=repr,
)
def test_at_most_three_of_twenty_amounts_are_above_zero(block):
    space = Space(block, constraints=[Linear(1, low=100, high=100), Count(0, low=17)])
    rng = np.random.default_rng(0)
    rows = space.moves.draw(300, rng)
    assert len(rows) == 300  # none is rejected
    amounts = all_moves(space, rows, rng)
    np.testing.assert_allclose(amounts.sum(axis=1), 100, rtol=1e-10)
    assert (amounts > 0).sum(axis=1).max() == 3
    assert chisquare((amounts[:300] > 0).sum(axis=0)).pvalue > 0.001
    assert (amounts[:300] > 0).sum(axis=1).mean() > 2.8
    assert ((amounts[300:600] > 0) != (amounts[:300] > 0)).any(axis=1).mean() > 0.6


def test_sparse_shares_are_uniform_and_repair_keeps_the_largest():
    space = Space(Real(0, 1, shape=6), constraints=[Linear(1, low=1, high=1), Count(0, low=4)])
    rng = np.random.default_rng(0)
    first = space.sample(2000, rng)[:, 0]
    assert kstest(first[first > 0], "uniform").pvalue > 0.001
    [repaired] = space.repair(np.array([[0.1, 0.5, 0.01, 0.3, 0.05, 0.04]]), rng)
    assert np.flatnonzero(repaired).tolist() == [1, 3]


def test_steps_under_a_sum_are_drawn_uniformly():
    space = Space(Real(0.5, 2, step=0.25, shape=3), constraints=[Linear(1, high=2.5)])
    counts = Counter(space.keys(space.sample(1500, np.random.default_rng(0))))
    assert len(counts) == 35  # ways to share at most 4 steps among 3
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_a_count_without_a_key_prefers_discrete_sites():
    space = Space([Binary(2), Real(0, 1)], constraints=[Count(0, low=2)])
    assert space.feasible(space.rows_of([[0, 0, 1], [0, 1, 0]])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (lambda: [Linear(1, low=1, high=1), Count(0, low=2)], "together"),
        (lambda: [Linear({"a": 1, "e": 1}, high=1)], "names 'e', which is no entry or site"),
        (lambda: [Linear({"b": [1, 2]}, high=1)], r"shape \(3,\)"),
        (lambda: [Linear({"a": 1}, high=1, key="a")], "no key="),
        (lambda: [Linear({"a": "x"}, high=1)], "must be numbers"),
        (lambda: [Count(0, low=1, key=["a", "e"])], "no entry"),
        (lambda: [Count(0.15, low=1, key="b")], "no category or number"),
    ],
)
def test_a_bad_mixture_is_named(rules, message):
    with pytest.raises(ValueError, match=message):
        Space({"a": Real(0, 0.4), "b": Real(0, 0.4, step=0.1, shape=3)}, constraints=rules())

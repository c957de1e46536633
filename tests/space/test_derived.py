"""Spaces that also code designs outside them, and spaces with some entries held."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binopt.constraints import Count, Linear
from binopt.space import Binary, Categorical, Integer, Real, Space

BLOCKS = {
    "m": Categorical(["a", "b"], shape=2),
    "n": Integer(1, 4),
    "ph": Real(6, 7, step=0.5),
    "rate": Real(1e-3, 1, log=True),
}
OLD = [["c", "a", 2, 6.5, 0.1], ["a", "b", -7, 8.25, 0.0], ["b", "b", 4, 6.0, 1e30]]


def test_designs_outside_are_coded_exactly_and_named():
    narrow = Space(BLOCKS)
    wide = narrow.including(OLD)
    rows = wide.check_rows(wide.rows_of(OLD))
    assert wide.values_of(rows) == wide.flatten(wide.inverse_transform(rows)) == OLD
    assert not wide.feasible(rows).any()
    assert wide.broken_rules(rows)[:2] == [
        "m_0 is 'c', but the allowed values are ['a', 'b']",
        "n is -7, but the allowed values are the integers from 1 to 4",
    ]
    assert np.abs(rows).max() < 3
    assert (wide, repr(wide), wide.describe()) == (narrow, repr(narrow), narrow.describe())
    assert wide.including(OLD) is wide
    assert narrow.including([["a", "a", 1, 6.2, 1]]) is narrow.including([]) is narrow
    wider = pickle.loads(pickle.dumps(Space(wide, canonical=dict))).including([["d", "e", 9, 0, 2]])
    assert len(set(wider.class_keys(wider.rows_of(OLD)))) == 3
    with pytest.raises(ValueError, match="has 'c'"):
        narrow.rows_of(OLD)


@pytest.mark.parametrize("rules", [[], [Count("a", high=1), Linear({"n": 1, "ph": 1}, high=9)]])
def test_a_wide_space_draws_and_moves_as_the_narrow_one(rules):
    def designs(space):
        rng = np.random.default_rng(0)
        rows = space.sample(50, rng)
        return space.values_of(np.vstack([rows, space.mutate(rows, rng, 2)]))

    narrow = Space(BLOCKS, constraints=rules)
    wide, rng = narrow.including(OLD), np.random.default_rng(0)
    assert designs(wide) == designs(narrow)
    wild = np.vstack([wide.rows_of(OLD), rng.normal(0.5, 2, (50, wide.n_columns))])
    assert narrow.feasible(narrow.rows_of(wide.values_of(wide.repair(wild, rng)))).all()


def test_a_wide_space_lists_only_its_own_designs():
    wide = Space([Binary(3), Integer(0, 1)]).including([[2, 0, 0, 5]])
    listed = wide.values_of(np.vstack(list(wide.chunks())))
    assert listed == list(map(list, itertools.product([0, 1], repeat=4)))
    assert (wide.size, wide.is_free_bits) == (16, False)


@given(
    st.sampled_from([Real(1, 2), Real(1, 2, log=True), Real(1, 2, step=0.25)]),
    st.lists(
        st.floats(-1e30, 1e30).map(lambda x: round(float(f"{x:.9g}"), 6)), min_size=1, unique=True
    ),
)
def test_codes_keep_the_order_of_any_numbers(block, values):
    values = sorted(values)
    space = Space(block).including([[value] for value in values])
    rows = space.transform(values)
    assert space.inverse_transform(rows) == values
    assert (np.diff(rows[:, 0]) > 0).all()


@pytest.mark.parametrize(
    "design", [["a", "a", 2.5, 6, 1], ["a", "a", 2, "x", 1], [np.nan] * 5, [1]]
)
def test_what_no_block_can_hold_is_refused(design):
    with pytest.raises(ValueError, match=r"cannot hold|NaN|takes 5 values"):
        Space(BLOCKS).including([design])


@pytest.mark.parametrize(
    ("fixed", "keeps"),
    [
        ({"n": 3}, lambda x: x[2] == 3),
        ({"m": "ab", "ph": 7}, lambda x: x[:2] == ["a", "b"] and x[3] == 7),
        ({"m_1": "a"}, lambda x: x[1] == "a"),
        ({"m": ["b", "b"], "n": 1, "ph": 6}, lambda x: x == ["b", "b", 1, 6]),
    ],
)
@pytest.mark.parametrize("rules", [[], [Count("a", high=1), Linear({"n": 1, "ph": 1}, high=9)]])
def test_fixing_agrees_with_a_filter(fixed, keeps, rules):
    free = Space({key: BLOCKS[key] for key in ("m", "n", "ph")}, constraints=rules)
    held, rng = free.including([OLD[0][:4]]).fixing(fixed), np.random.default_rng(0)
    expected = list(filter(keeps, free.values_of(free.enumerate(0, free.size))))
    assert held.values_of(np.vstack(list(held.chunks()))) == expected
    assert sorted(held.values_of(held.sample_new(99, set(), rng))) == expected
    rows = held.sample(30, rng)
    moved = [held.mutate(rows, rng), held.step(rows, np.arange(30)), held.repair(1 - rows, rng)]
    assert all(x in expected for x in held.values_of(np.vstack(moved)))
    assert len(expected) == 1 or (moved[0] != rows).any(axis=1).mean() > 0.5


@pytest.mark.parametrize("step", [None, 0.1])
def test_a_given_real_may_be_any_value_in_range(step):
    blocks = {"humidity": Real(0, 1, step=step), "x": Real(0, 1, shape=3)}
    held = Space(blocks, constraints=Linear(1, low=1, high=1)).fixing({"humidity": 0.437})
    rng = np.random.default_rng(0)
    designs = np.array(held.values_of(held.mutate(held.sample(200, rng), rng)))
    assert set(designs[:, 0]) == {0.437}
    np.testing.assert_allclose(designs.sum(axis=1), 1)
    assert designs[:, 1].std() > 0.1
    assert held.fixing({"x": [0.563, 0, 0]}).rvs()[0]["x"].tolist() == [0.563, 0, 0]


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({"temp": 1}, r"'temp' is no entry or site of the space, which has the entries \['m'"),
        ({"n": 5}, "'n' cannot be fixed at 5: the allowed values are the integers from 1 to 4"),
        ({"n": -7}, "cannot be fixed"),
        ({"ph": 8.25}, "cannot be fixed"),
        ({"m_0": "c"}, "cannot be fixed"),
        ({"m_0": ["a", "b"]}, "cannot be fixed"),
        ({"m": "a"}, r"in the shape \(2,\)"),
        ({"m": "ab", "m_0": "b"}, "already fixed"),
        ({"m": "aa"}, r"With \{'m': 'aa'\} fixed: No design .* Count\('a', high=1\)"),
    ],
)
def test_a_bad_fixed_value_is_named(fixed, message):
    with pytest.raises(ValueError, match=message):
        Space(BLOCKS, constraints=Count("a", high=1)).including(OLD).fixing(fixed)

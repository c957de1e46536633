"""What every constraint must do. A new one needs only a line in CASES."""

import itertools
import json
import pickle

import numpy as np
import pytest
import scipy.ndimage

from binopt.constraints import (
    Connected,
    Constraint,
    Count,
    Linear,
    MinDiagonal,
    MinFeature,
    Mirror,
    Rotation,
)
from binopt.space import Binary, Categorical, Integer, Space


class Sorted(Constraint):
    """A user's own rule."""

    def __init__(self, key=None):
        self.key = key

    def holds(self, levels, layout):
        return (np.diff(self.entry(layout).grid(levels)) >= 0).all(axis=1)

    def repair(self, levels, layout, rng, reluctance):
        self.entry(layout).grid(levels).sort()
        return levels


# A small block, the rule for a given key, and the same rule in plain Python.
CASES = [
    (Binary((2, 4)), lambda key: Count(1, low=2, high=3, key=key), lambda x: 2 <= x.sum() <= 3),
    (
        Categorical(list("abc"), shape=5),
        lambda key: Count("c", low=3, key=key),
        lambda x: list(x).count("c") >= 3,
    ),
    (
        Integer(0, 4, shape=3),
        lambda key: Linear([1, 2, -1], low=3, high=4, key=key),
        lambda x: 3 <= x @ [1, 2, -1] <= 4,
    ),
    (Binary((2, 4)), lambda key: Mirror(1, key=key), lambda x: (x == x[:, ::-1]).all()),
    (Binary((3, 3)), lambda key: Rotation(4, key=key), lambda x: (x == np.rot90(x)).all()),
    (
        Categorical(list("abc"), shape=6),
        lambda key: MinFeature(2, key=key),
        lambda x: all(len(list(run)) >= 2 for _, run in itertools.groupby(x)),
    ),
    (
        Binary((2, 4)),
        lambda key: MinDiagonal(1, key=key),
        lambda x: all(np.diff(x[0]) * np.diff(x[1]) != -1),
    ),
    (Binary((3, 3)), lambda key: Connected(key=key), lambda x: scipy.ndimage.label(x)[1] == 1),
    (Integer(0, 3, shape=4), Sorted, lambda x: list(x) == sorted(x)),
]
each_case = pytest.mark.parametrize(
    ("block", "make", "keeps"), CASES, ids=[repr(make(None)) for _, make, _ in CASES]
)


def test_every_constraint_has_a_case():
    ours = {cls for cls in Constraint.types.values() if cls.__module__.startswith("binopt.")}
    assert ours <= {type(make(None)) for _, make, _ in CASES}


@each_case
def test_it_agrees_with_brute_force(block, make, keeps):
    free, space = Space(block), Space(block, constraints=[make(None)])
    rows = free.enumerate(0, free.size)
    expected = np.array([keeps(x) for x in free.inverse_transform(rows)])
    assert 0 < expected.sum() < len(rows)
    np.testing.assert_array_equal(make(None).holds(free.decode(rows), free.layout), expected)
    np.testing.assert_array_equal(space.feasible(rows), expected)
    assert space.broken_rules(rows) == [None if ok else repr(make(None)) for ok in expected]
    assert sorted(space.keys(np.vstack(list(space.chunks())))) == sorted(free.keys(rows[expected]))


@each_case
def test_its_repair_mends_most_designs_and_leaves_allowed_ones(block, make, keeps):
    free, rng = Space(block), np.random.default_rng(0)
    before = free.decode(free.sample(300, rng))
    after = make(None).repair(before.copy(), free.layout, rng, np.zeros(before.shape, np.uint8))
    was_kept = [keeps(x) for x in free.designs(before)]
    np.testing.assert_array_equal(after[was_kept], before[was_kept])
    assert np.mean([keeps(x) for x in free.designs(after)]) > 0.9


@each_case
def test_draws_and_moves_keep_it_beside_other_rules(block, make, keeps):
    rules = [make("own"), Linear(1, low=5, high=5, key="n"), lambda x: x["n"][0] != 1]
    space = Space({"n": Integer(0, 5, shape=2), "own": block}, constraints=rules)
    rng = np.random.default_rng(0)
    rows = space.sample(40, rng)
    mutated = space.mutate(rows, rng, 2)
    assert len(rows) == 40
    assert (mutated != rows)[:, 2:].any(axis=1).mean() > 0.3
    others = [
        space.step(rows, np.arange(40), rng),
        space.mix(rows, rows[::-1], rng.random((40, space.n_sites)) < 0.5, rng),
        space.repair(rng.random(rows.shape), rng),
    ]
    for x in space.inverse_transform(np.vstack([rows, mutated, *others])):
        assert (keeps(x["own"]), x["n"].sum(), x["n"][0] != 1) == (True, 5, True)


@each_case
def test_it_survives_a_description_and_pickle(block, make, keeps):
    space = Space({"own": block}, constraints=[make("own")])
    assert pickle.loads(pickle.dumps(space)).describe() == space.describe()
    data = json.loads(json.dumps(space.describe()))
    assert data == space.describe()
    if make is Sorted:
        with pytest.raises(ValueError, match=r"Python functions \['Sorted'\]"):
            Space.from_description(data)
        assert Space.from_description(data, ignore_functions=True) == Space({"own": block})
    else:
        assert Space.from_description(data) == space


@each_case
def test_a_wrong_key_is_named(block, make, keeps):
    with pytest.raises(ValueError, match=r"no entry of the space, which has the entries \['own'\]"):
        Space({"own": block}, constraints=[make("other")])


def test_rules_are_equal_only_to_themselves():
    rules = [make(key) for _, make, _ in CASES for key in (None, "a")]
    assert all(a != b for a, b in itertools.combinations(rules, 2))
    assert set(rules) == {make(key) for _, make, _ in CASES for key in (None, "a")}

"""Draws and moves that use the shape of a space."""

import numpy as np
import pytest

from binopt.constraints import Count
from binopt.space import Binary, Categorical, Integer, Real, Space, patchy_rows

SPACES = [
    Space(1),
    Space(Real(0, 1)),
    Space(Binary((4, 10)), constraints=Count(1, low=7, high=7)),
    Space(Categorical(list("abc"), shape=12), constraints=lambda x: x[0] != x[1]),
    Space({"a": Categorical(range(5), shape=9), "b": Real(1, 2, shape=9), "c": Integer(0, 3)}),
]


@pytest.mark.parametrize("space", SPACES, ids=repr)
def test_every_row_is_a_feasible_design(space):
    rng = np.random.default_rng(0)
    rows = patchy_rows(space, 50, rng)
    assert len(rows) > 5
    assert space.feasible(space.check_rows(rows)).all()


def test_patchy_rows_are_coarser_and_more_varied_than_uniform_ones():
    rows = patchy_rows(Space(100), 200, np.random.default_rng(0))
    assert (rows[:, 1:] == rows[:, :-1]).mean() > 0.6  # 0.5 if uniform
    assert rows.mean(axis=1).std() > 0.1  # 0.05 if uniform
    assert rows.mean() == pytest.approx(0.5, abs=0.04)

"""The slide move, and climbing in a large space, where many good moves make one step."""

from types import SimpleNamespace

import numpy as np

from binopt.constraints import Count
from binopt.solvers import ClimbingSolver
from binopt.solvers._slide import slide
from binopt.space import Categorical, Integer, Space

WEIGHTS = np.random.default_rng(0).normal(size=400)
LINEAR = SimpleNamespace(predict=lambda rows: rows @ WEIGHTS)
OPTIMUM = (WEIGHTS < 0).astype(float)


def test_six_steps_put_far_more_than_six_sites_right():
    start = np.where(np.arange(400) % 5 == 0, 1 - OPTIMUM, OPTIMUM)
    solver = ClimbingSolver(population_size=1)
    rows = [solver.solve(LINEAR, 400, starts=[start], random_state=seed)[0][0] for seed in range(5)]
    assert np.median((rows != OPTIMUM).sum(axis=1)) < 50  # of 80; single moves would leave about 70


def test_random_rows_get_the_steps_to_reach_the_optimum():
    values = [ClimbingSolver().solve(LINEAR, 400, random_state=seed)[1] for seed in range(3)]
    assert np.median(values) < 0.98 * OPTIMUM @ WEIGHTS


def test_moves_taken_together_keep_a_limit_that_each_alone_would():
    seen = []
    model = SimpleNamespace(predict=lambda rows: seen.append(rows) or rows @ WEIGHTS)
    space = Space(400, constraints=Count(1, high=10))
    [row], _ = ClimbingSolver().solve(model, space, starts=np.zeros((1, 400)), random_state=0)
    assert np.vstack(seen).sum(axis=1).max() == row.sum() == 10


def test_a_slide_keeps_the_order_and_moves_blocks_of_one_shape_together():
    space = Space([Integer(0, 9, shape=10), Categorical(range(10), shape=10)])
    levels = slide(space, space.levels([[np.arange(10)] * 2] * 200), np.random.default_rng(0))
    numbers, categories = np.swapaxes(space.designs(levels), 0, 1)
    np.testing.assert_array_equal(numbers, categories)
    shifts = numbers - np.arange(10)
    assert set(shifts.flat) == {-2, -1, 0, 1, 2}
    assert ((np.diff(shifts) != 0).sum(axis=1) <= 2).all()

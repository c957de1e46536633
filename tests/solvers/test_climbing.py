"""The climbers in a large space, where they take many good moves in one step."""

from types import SimpleNamespace

import numpy as np

from binopt.constraints import Count
from binopt.solvers import ClimbingSolver
from binopt.space import Space

WEIGHTS = np.random.default_rng(0).normal(size=400)
LINEAR = SimpleNamespace(predict=lambda rows: rows @ WEIGHTS)
OPTIMUM = (WEIGHTS < 0).astype(float)


def test_six_steps_put_far_more_than_six_sites_right():
    start = np.where(np.arange(400) % 5 == 0, 1 - OPTIMUM, OPTIMUM)
    [row], _ = ClimbingSolver(population_size=1).solve(LINEAR, 400, starts=[start], random_state=0)
    assert (row != OPTIMUM).sum() < 40  # of 80


def test_random_rows_get_the_steps_to_reach_the_optimum():
    _, [value] = ClimbingSolver().solve(LINEAR, 400, random_state=0)
    assert value < 0.99 * OPTIMUM @ WEIGHTS


def test_moves_taken_together_keep_a_limit_that_each_alone_would():
    seen = []
    model = SimpleNamespace(predict=lambda rows: seen.append(rows) or rows @ WEIGHTS)
    space = Space(400, constraints=Count(1, high=10))
    [row], _ = ClimbingSolver().solve(model, space, starts=np.zeros((1, 400)), random_state=0)
    assert np.vstack(seen).sum(axis=1).max() == row.sum() == 10

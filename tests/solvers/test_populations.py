"""The solvers that share the budget parameters, on models that offer only `predict`."""

from types import SimpleNamespace

import numpy as np
import pytest

from binopt.solvers import (
    AnnealingSolver,
    BeeColonySolver,
    DPSOSolver,
    GeneticSolver,
    LocalSearchSolver,
)
from binopt.space import Space

each_solver = pytest.mark.parametrize(
    "cls", [AnnealingSolver, BeeColonySolver, DPSOSolver, GeneticSolver, LocalSearchSolver]
)


@each_solver
@pytest.mark.parametrize(("size", "n_iterations"), [(1, 1), (1, 40), (7, 30)])
def test_one_model_call_an_iteration(cls, quadratic, size, n_iterations):
    model = quadratic(10, qubo=False)
    cls(population_size=size, n_iterations=n_iterations).solve(model, 10, random_state=0)
    assert model.batches == [size] * n_iterations


@each_solver
def test_from_starts_a_large_space_takes_no_more_calls_and_still_gains(cls):
    weights, calls = np.random.default_rng(0).normal(size=600), []
    model = SimpleNamespace(predict=lambda rows: calls.append(rows) or rows @ weights)
    _, values = cls(population_size=8).solve(model, 600, starts=np.zeros((1, 600)), random_state=0)
    assert len(calls) == 256
    assert values[0] < 0.25 * weights.clip(max=0).sum()


@each_solver
def test_solves_a_linear_model_far_too_large_to_list(cls, quadratic):
    weights = np.random.default_rng(0).normal(size=48)
    model = quadratic(np.diag(weights), qubo=False)
    values = [cls().solve(model, 48, random_state=seed)[1] for seed in range(3)]
    assert np.median(values) < 0.995 * weights.clip(max=0).sum()


@each_solver
def test_a_start_is_not_lost(cls):
    needle = np.arange(40) % 2
    model = SimpleNamespace(predict=lambda rows: -1.0 * (rows == needle).all(axis=1))
    rows, _ = cls(n_iterations=3).solve(model, 40, starts=[needle], random_state=0)
    np.testing.assert_array_equal(rows[0], needle)


@each_solver
def test_nan_is_the_worst_value(cls):
    model = SimpleNamespace(predict=lambda rows: np.where(rows[:, 0], np.nan, -rows.sum(axis=1)))
    assert cls(n_iterations=50).solve(model, 10, random_state=0)[1] == [-9]


@pytest.mark.parametrize(
    ("cls", "name", "value"),
    [
        (AnnealingSolver, "population_size", 0),
        (LocalSearchSolver, "n_iterations", 0),
        (BeeColonySolver, "patience", 0),
        (DPSOSolver, "inertia", np.nan),
        (DPSOSolver, "max_velocity", -1),
        (GeneticSolver, "crossover_rate", 1.5),
        (GeneticSolver, "n_mutations", np.inf),
    ],
)
def test_bad_parameters_are_named(cls, name, value):
    with pytest.raises(ValueError, match=name):
        cls(**{name: value}).check(None, Space(4))

"""The compiled paths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binopt.solvers import AnnealingSolver, ExhaustiveSolver, LocalSearchSolver
from binopt.space import Categorical, Space

each_solver = pytest.mark.parametrize("cls", [AnnealingSolver, ExhaustiveSolver, LocalSearchSolver])
heuristics = pytest.mark.parametrize("cls", [AnnealingSolver, LocalSearchSolver])


@each_solver
@given(
    shape=st.sampled_from([(2, 9), (3, 6), (4, 4), (5, 4), (7, 3)]),
    n=st.integers(1, 20),
    n_excluded=st.integers(1, 200),
    seed=st.integers(0, 99),
)
def test_returns_the_next_best_rows(cls, quadratic, brute_force, shape, n, n_excluded, seed):
    space = Space(Categorical(range(shape[0]), shape=shape[1]))
    # The matrix is full, because `to_qubo` of another library's model need not be triangular.
    model = quadratic(np.random.default_rng(seed).normal(size=(space.n_columns,) * 2))
    ranked = brute_force(model, space)
    solver = cls() if cls is ExhaustiveSolver else cls(population_size=256, n_iterations=2)
    rows, _ = solver.solve(model, space, n, exclude=ranked.rows[:n_excluded], random_state=seed)
    np.testing.assert_array_equal(rows, ranked.rows[n_excluded:][:n])


@heuristics
@pytest.mark.parametrize(("n_categories", "n_sites"), [(2, 26), (3, 16), (5, 11)])
def test_agrees_with_enumeration_past_thousands_of_rows(cls, quadratic, n_categories, n_sites):
    space = Space(Categorical(range(n_categories), shape=n_sites))
    model = quadratic(space.n_columns)
    ranked, _ = ExhaustiveSolver().solve(model, space, 3005)
    np.testing.assert_array_equal(cls().solve(model, space, random_state=0)[0], ranked[:1])
    rows, _ = cls().solve(model, space, 5, exclude=ranked[:3000], random_state=0)
    np.testing.assert_array_equal(rows, ranked[3000:])
    assert model.batches[1:] == [1, 5]


def test_annealing_does_what_descent_alone_cannot(quadratic):
    pairs = np.triu(np.random.default_rng(0).normal(size=(150, 150)), 1)
    glass = quadratic(4 * pairs - 2 * np.diag((pairs + pairs.T).sum(axis=1)))
    annealed, quenched = (
        np.median([solver.solve(glass, 150, random_state=seed)[1] for seed in range(5)])
        for solver in (AnnealingSolver(population_size=4), LocalSearchSolver(n_iterations=1))
    )
    _, [longest] = LocalSearchSolver(n_iterations=500).solve(glass, 150, random_state=0)
    assert annealed == pytest.approx(longest, rel=0.005)
    assert annealed < quenched


@each_solver
def test_a_space_with_tied_sites_is_searched_through_predict(cls, quadratic):
    space, model = Space(8), quadratic(8)
    space.is_free_sites = False
    model.to_qubo = lambda: pytest.fail("The compiled path makes rows without the space.")
    assert len(cls().solve(model, space, random_state=0)[0]) == 1


@each_solver
@pytest.mark.parametrize(
    ("matrix", "message"), [(np.eye(4), r"shape \(4, 4\)"), (np.full((3, 3), np.nan), "NaN")]
)
def test_a_bad_qubo_is_named(cls, quadratic, matrix, message):
    with pytest.raises(ValueError, match=message):
        cls().solve(quadratic(matrix), 3)

import threading
import tracemalloc
from types import SimpleNamespace

import dimod
import numpy as np
import pytest

from binopt.solvers import ExhaustiveSolver
from binopt.space import Categorical, Space
from binopt.surrogates import FactorizationMachineRegressor


@pytest.mark.parametrize("qubo", [False, True])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_agrees_with_dimod(quadratic, qubo, n_jobs):
    model = quadratic(16, qubo=qubo)
    samples = dimod.ExactSolver().sample(dimod.BinaryQuadraticModel(model.matrix, dimod.BINARY))
    _, values = ExhaustiveSolver(n_jobs=n_jobs).solve(model, 16, 50)
    np.testing.assert_allclose(values, np.sort(samples.record.energy)[:50])


@pytest.mark.parametrize(("n_categories", "n_sites"), [(3, 11), (5, 8), (200, 2)])
def test_the_two_paths_agree(quadratic, n_categories, n_sites):
    space = Space(Categorical(range(n_categories), shape=n_sites))
    compiled, plain = (
        ExhaustiveSolver().solve(quadratic(space.n_columns, qubo=qubo), space, 30)[0]
        for qubo in (True, False)
    )
    np.testing.assert_array_equal(compiled, plain)


@pytest.mark.parametrize(("n_bits", "qubo"), [(28, True), (19, False)])
def test_streams_to_the_last_row_in_little_memory(quadratic, n_bits, qubo):
    ExhaustiveSolver().solve(quadratic(2), 2)  # compiles
    model = quadratic(np.diag(-(2.0 ** np.arange(n_bits)[::-1])), qubo=qubo)
    tracemalloc.start()
    try:
        _, values = ExhaustiveSolver(n_jobs=2).solve(model, n_bits, 3)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(values, np.array([1, 2, 3]) - 2**n_bits)
    assert peak < 30e6


@pytest.mark.parametrize(("n_bits", "qubo"), [(26, True), (16, False)])
def test_ties_do_not_depend_on_the_threads(quadratic, n_bits, qubo):
    model = quadratic(np.eye(n_bits), qubo=qubo)
    one, many = (ExhaustiveSolver(n_jobs=n).solve(model, n_bits, 9)[0] for n in (1, 4))
    np.testing.assert_array_equal(one, many)


def test_chunks_are_scored_at_the_same_time():
    both_inside = threading.Barrier(2, timeout=60)

    def predict(rows):
        both_inside.wait()
        return -rows.sum(axis=1)

    assert ExhaustiveSolver(n_jobs=2).solve(SimpleNamespace(predict=predict), 16)[1] == [-16]


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        ExhaustiveSolver(n_jobs=2).solve(SimpleNamespace(predict=lambda rows: 1 / 0), 20)


def test_the_limit_depends_on_the_model():
    ExhaustiveSolver().check(object(), Space(26))
    ExhaustiveSolver().check(FactorizationMachineRegressor(), Space(32))
    ExhaustiveSolver(max_states=2**27).check(object(), Space(27))
    for model, n_bits in [(object(), 27), (FactorizationMachineRegressor(), 48), (None, 10_000)]:
        with pytest.raises(ValueError, match="max_states"):
            ExhaustiveSolver().check(model, Space(n_bits))


@pytest.mark.parametrize("params", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"max_states": 0}])
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        ExhaustiveSolver(**params).check(object(), Space(2))

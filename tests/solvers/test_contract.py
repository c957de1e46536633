"""What every solver promises, checked on every solver that the package exports."""

import pickle
import random
from inspect import isabstract, isclass

import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from binopt import solvers
from binopt.space import Categorical, Space
from binopt.surrogates import FactorizationMachineRegressor

EXPORTED = [getattr(solvers, name) for name in solvers.__all__]
CLASSES = [
    c for c in EXPORTED if isclass(c) and issubclass(c, solvers.Solver) and not isabstract(c)
]
NEEDS = {solvers.IBOSolver: "predict_gradient", solvers.DimodSolver: "to_qubo"}


def make(cls, n_iterations=None):
    if cls is solvers.DimodSolver:
        return cls(SimulatedAnnealingSampler(), num_sweeps=50)
    if n_iterations and "n_iterations" in cls().get_params():
        return cls(n_iterations=n_iterations)
    return cls()


def categories(n_categories, n_sites):
    return Space(Categorical(range(n_categories), shape=n_sites))


def solve(solver, model, space, n=1, exclude=None, starts=None, random_state=0):
    """Solve, and check all that must hold of any answer."""
    rows, values = solver.solve(
        model, space, n, exclude=exclude, starts=starts, random_state=random_state
    )
    found = {tuple(row) for row in rows}
    excluded = set() if exclude is None else {tuple(row) for row in exclude}
    assert rows.shape == (min(n, space.size - len(excluded)), space.n_columns)
    assert values.shape == (len(rows),)
    assert len(found) == len(rows)
    assert not found & excluded
    assert (values[:-1] <= values[1:]).all()
    space.check_rows(rows)
    if len(rows):
        np.testing.assert_allclose(values, model.predict(rows), rtol=1e-9)
    return rows, values


@pytest.fixture(params=CLASSES, ids=lambda cls: cls.__name__, scope="module")
def cls(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["predict", "qubo"], scope="module")
def model_of(request, cls, quadratic):
    qubo = request.param or NEEDS.get(cls) == "to_qubo"
    return lambda *args, **kwargs: quadratic(*args, qubo=qubo, **kwargs)


@settings(max_examples=15)
@given(
    n_categories=st.integers(1, 7),
    n_sites=st.integers(1, 3),
    n=st.integers(1, 12),
    n_excluded=st.integers(0, 30),
    n_starts=st.integers(0, 50),
    seed=st.integers(0, 99),
)
def test_any_small_problem(cls, model_of, n_categories, n_sites, n, n_excluded, n_starts, seed):
    space, rng = categories(n_categories, n_sites), np.random.default_rng(seed)
    exclude, starts = space.sample(n_excluded, rng), space.sample(n_starts, rng)
    given_rows = np.vstack([exclude, starts])
    solve(make(cls, 5), model_of(space.n_columns, seed), space, n, exclude, starts, seed)
    np.testing.assert_array_equal(np.vstack([exclude, starts]), given_rows)


@pytest.mark.parametrize(
    ("n_categories", "n_sites"), [(2, 1), (2, 12), (1, 4), (3, 6), (4, 5), (5, 4)]
)
def test_finds_the_optimum(cls, model_of, brute_force, n_categories, n_sites):
    space = categories(n_categories, n_sites)
    model = model_of(space.n_columns, offset=-100.0)
    rows, _ = solve(make(cls), model, space, n=3)
    np.testing.assert_array_equal(rows[0], brute_force(model, space).rows[0])


def test_finds_good_rows_outside_a_cluster_of_excluded_ones(cls, model_of, brute_force):
    space, model = Space(12), model_of(12)
    ranked = brute_force(model, space)
    _, values = solve(make(cls), model, space, 3, ranked.rows[:200], ranked.rows[:8])
    assert values[0] <= ranked.values[204]


@pytest.mark.parametrize("n_left", [0, 1])
def test_a_space_that_is_used_up(cls, model_of, brute_force, n_left):
    space, model = Space(8), model_of(8)
    solve(make(cls, 3), model, space, 4, exclude=brute_force(model, space).rows[: 256 - n_left])


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0.0), (1e30, 0.0), (1e-3, 1e6)])
def test_scale_does_not_matter(cls, model_of, brute_force, scale, offset):
    space, plain = Space(10), model_of(10)
    rows, _ = solve(make(cls), model_of(plain.matrix * scale, offset=offset), space)
    np.testing.assert_array_equal(rows[0], brute_force(plain, space).rows[0])


def test_a_constant_model(cls, model_of):
    solve(make(cls, 5), model_of(np.zeros((10, 10)), offset=2.0), Space(10), n=5)


def test_a_thousand_bits(cls, model_of):
    weights = np.random.default_rng(0).normal(size=1000)
    space, model = Space(1000), model_of(np.diag(weights))
    model.predict = lambda rows: rows @ weights  # the same values, a thousand times sooner
    if cls is solvers.ExhaustiveSolver:
        with pytest.raises(ValueError, match=r"max_states.*AnnealingSolver"):
            cls().check(model, space)
        return
    _, values = solve(make(cls), model, space, n=2)
    assert values[0] < 0.9 * model.matrix.clip(max=0).sum()  # a random row is near 0


def test_repeats_and_leaves_the_global_generators_alone(cls, model_of):
    def global_state():
        return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002

    space, model, before = categories(3, 8), model_of(16), global_state()
    solver = make(cls, 3)
    first, _ = solve(solver, model, space, n=20)
    for again in (solver, clone(solver), pickle.loads(pickle.dumps(solver))):
        np.testing.assert_array_equal(solve(again, model, space, n=20)[0], first)
    solve(solver, model, space, random_state=None)
    assert global_state() == before


@pytest.mark.parametrize(
    "regressor",
    [
        RandomForestRegressor(3, random_state=0),
        make_pipeline(PolynomialFeatures(), Ridge()),
        FactorizationMachineRegressor(random_state=0),
    ],
    ids=["forest", "pipeline", "fm"],
)
def test_a_regressor_works_or_is_refused_before_it_is_fitted(cls, regressor, brute_force):
    space, solver = Space(6), make(cls, 20)
    if not hasattr(regressor, NEEDS.get(cls, "predict")):
        with pytest.raises(ValueError, match=NEEDS[cls]):
            solver.check(regressor, space)
        return
    solver.check(regressor, space)
    rows = space.sample(60, np.random.default_rng(0))
    model = clone(regressor).fit(rows, rows @ np.arange(-3, 3) - 4 * rows[:, 0] * rows[:, 5])
    _, values = solve(solver, model, space, n=3)
    assert values[0] == pytest.approx(brute_force(model, space).values[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n == 0"),
        ({"exclude": [[0, 1]]}, r"shape \(n, 3\)"),
        ({"starts": [[0, 2, 1]]}, "column 1 is 2"),
    ],
)
def test_bad_arguments_are_named(cls, quadratic, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(cls).solve(quadratic(3), 3, **arguments)


def test_scoring_a_single_row_is_refused_with_the_remedy(quadratic):
    class OneByOne(solvers.Solver):
        def search(self, search):
            search.score(search.population(1)[0])

    with pytest.raises(ValueError, match=r"\(n, 3\), not \(3,\).*row\[None\]"):
        OneByOne().solve(quadratic(3), 3)

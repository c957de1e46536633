"""What `ask` proposes once a model is at work."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from binopt import BinaryActiveOptimizer, SpaceExhausted, minimize, solvers
from binopt._strategies import SOLVERS
from binopt.objectives import get_benchmark
from binopt.space import Binary, Categorical, Integer, Real
from binopt.surrogates import CNNRegressor, GPRegressor, MLPRegressor, TorchRegressor

QUICK_IBO = solvers.IBOSolver(population_size=16, n_iterations=6)
METHODS = {
    "default": {},
    "cnn": {"surrogate": CNNRegressor(n_members=2, max_epochs=6), "solver": QUICK_IBO},
    "mlp": {"surrogate": MLPRegressor(n_members=2, max_epochs=6), "solver": QUICK_IBO},
    "fm": {"surrogate": "fm"},
}
SEEDS = range(3)
WEIGHTS = np.random.default_rng(0).normal(size=20)


@pytest.fixture(params=METHODS)
def make(request):
    defaults = METHODS[request.param] | {"random_state": 0}
    return lambda space=20, **params: BinaryActiveOptimizer(space, **defaults | params)


def linear(x):
    """Zero at the optimum, and about 7 on average."""
    return np.dot(x, WEIGHTS) - WEIGHTS.clip(max=0).sum()


def run(optimizer, func, n_calls):
    for _ in range(n_calls):
        x = optimizer.ask()
        optimizer.tell(x, func(x))
    return optimizer


def with_data(optimizer, n=60, func=linear):
    designs = optimizer.space_.rvs(n, random_state=1)
    optimizer.tell(designs, [func(x) for x in designs])
    return optimizer


def quick_solver(name):
    solver = getattr(solvers, SOLVERS[name])()
    return solver if name == "exhaustive" else solver.set_params(n_iterations=8)


def test_the_defaults_find_an_optimum_among_a_million_designs():
    runs = [minimize(linear, 20, n_calls=50, random_state=seed) for seed in SEEDS]
    assert np.median([result.fun for result in runs]) < 0.5  # random search has 2.5


@pytest.mark.parametrize("on_duplicate", ["next_best", "random"])
@pytest.mark.parametrize(("n_bits", "n_initial_points"), [(1, 0), (4, 3)])
def test_a_small_space_is_used_up_once(make, on_duplicate, n_bits, n_initial_points):
    optimizer = make(n_bits, on_duplicate=on_duplicate, n_initial_points=n_initial_points)
    run(optimizer, sum, 2**n_bits)
    assert sorted(map(tuple, optimizer.Xi)) == list(itertools.product([0, 1], repeat=n_bits))
    with pytest.raises(SpaceExhausted):
        optimizer.ask()


@pytest.mark.parametrize("solver", SOLVERS)
def test_nothing_repeats_long_after_the_optimum_is_found(solver):
    optimizer = BinaryActiveOptimizer(
        8, surrogate="fm", solver=quick_solver(solver), random_state=0
    )
    result = run(optimizer, sum, 250).get_result()
    assert result.func_vals[:40].min() == 0
    assert len(np.unique(result.x_iters, axis=0)) == 250


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize("solver", ["auto", "local"])
def test_designs_in_flight_are_good_and_apart(make, one_by_one, solver):
    optimizer = with_data(make(solver=solver))
    batch = [optimizer.ask() for _ in range(8)] if one_by_one else optimizer.ask(8)
    assert pdist(batch, "cityblock").min() >= 3
    assert np.mean([linear(x) for x in batch]) < np.quantile(optimizer.yi, 0.2)


def test_the_model_is_fitted_once_for_each_state_of_the_data():
    fits = []

    class Counting(LinearRegression):
        def fit(self, X, y):
            fits.append(len(X))
            return super().fit(X, y)

    optimizer = with_data(BinaryActiveOptimizer(20, surrogate=Counting()))
    optimizer.suggest(), optimizer.ask(8), optimizer.ask(), optimizer.predict(optimizer.Xi)
    optimizer.tell(y=1, trial=60)
    optimizer.ask(8)
    assert fits == [60, 61]


@pytest.mark.parametrize(
    ("reported", "first_values"),
    [
        (lambda y: y, [3.0] * 12),
        (lambda y: y, [1e30]),
        (lambda y: y - 1000, []),
        (lambda y: 1e6 + 1e-10 * y, []),
        (lambda y: 1e-200 * y, []),
        (lambda y: y, [None] * 30),
    ],
    ids=["equal", "1e30", "negative", "near 1e6", "tiny", "failures"],
)
def test_the_search_improves_on_awkward_values(make, reported, first_values):
    optimizer = make()
    for value in first_values:
        optimizer.tell(optimizer.ask(), value)
    run(optimizer, lambda x: reported(linear(x)), 70)
    random = [linear(x) for x in Binary(20).rvs(1000, random_state=0)]
    assert np.median([linear(x) for x in optimizer.Xi[-20:]]) < np.quantile(random, 0.2)


def test_a_failing_region_is_avoided_though_it_holds_the_optimum(make):
    def func(x):
        return None if x[:6].sum() >= 5 else x[6:].sum() - 2 * x[:6].sum()

    optimizer = run(make(), func, 120)
    assert np.isnan(optimizer.yi[60:]).mean() < 0.3
    assert optimizer.get_result().fun <= -7


def test_a_corrected_value_reaches_the_model(make):
    optimizer = with_data(make(), 300)
    best = optimizer.get_result()
    optimizer.tell(best.x, None, replace=True)
    optimizer.ask()
    optimizer.tell(best.x, best.fun, replace=True)
    assert optimizer.predict(best.x)[0] < np.quantile(optimizer.yi, 0.05)


def test_a_huge_step_in_the_values_does_not_blur_predictions():
    def func(x):
        return linear(x) + 1e9 * x[0]

    optimizer = with_data(BinaryActiveOptimizer(20, surrogate=BayesianRidge()), 200, func)
    mean, std = optimizer.predict(designs := Binary(20).rvs(50, random_state=2), return_std=True)
    np.testing.assert_allclose(mean, [func(x) for x in designs], rtol=0, atol=0.01)
    assert std.max() < 0.01


def test_assigning_a_parameter_is_setting_it():
    optimizer = with_data(BinaryActiveOptimizer(20, surrogate=LinearRegression()), func=sum)
    assert not optimizer.suggest().any()
    optimizer.direction = "maximize"
    assert optimizer.suggest().all()


def test_showing_the_optimizer_trains_nothing():
    class Untrainable(LinearRegression):
        def fit(self, X, y):
            pytest.fail("fitted")

    optimizer = with_data(BinaryActiveOptimizer(20, surrogate=Untrainable()))
    assert "ask" in dir(optimizer)
    assert "Untrainable" in optimizer._repr_html_()


def test_only_the_first_step_of_a_pipeline_gets_the_space_and_a_warm_start():
    def last_step(*steps):
        optimizer = BinaryActiveOptimizer(Binary((2, 4)), surrogate=make_pipeline(*steps))
        return with_data(optimizer, 12, np.sum).surrogate_[-1]

    alone = last_step(CNNRegressor(max_epochs=1))
    assert (alone.space.shape, alone.warm_start) == ((2, 4), True)
    behind = last_step(StandardScaler(), CNNRegressor(max_epochs=1))
    assert (behind.space, behind.warm_start) == (None, "auto")


def test_maximising_mirrors_minimising(make):
    low = run(make(), linear, 20)
    high = run(make(direction="maximize"), lambda x: -linear(x), 20)
    np.testing.assert_array_equal(low.Xi, high.Xi)
    assert high.get_result().fun == -low.get_result().fun
    np.testing.assert_allclose(high.predict(low.Xi), -low.predict(low.Xi))


def test_with_noise_the_model_picks_the_winner(make):
    rng = np.random.default_rng(0)
    X = np.repeat(list(itertools.product([0, 1], repeat=3)), 20, axis=0)
    y = X.sum(axis=1) + rng.normal(0, 0.3, len(X))
    y[-1] = -1.5  # the luckiest draw, of the worst design
    assert make(3).fit(X, y).get_result().fun == pytest.approx(y[:20].mean())
    result = make(3, noisy=True).fit(X, y).get_result()
    assert result.x.tolist() == [0, 0, 0]
    assert result.fun == pytest.approx(0, abs=0.35)


def test_with_noise_the_estimate_is_not_the_lucky_value_of_a_design_told_once(make):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(200, 20))
    true = X @ WEIGHTS / 4
    y = true + rng.normal(size=200)
    optimizer = make(noisy=True)
    optimizer.tell(X[:150], y[:150])
    for x, value in zip(X[150:], y[150:], strict=True):
        optimizer.tell(x, value)
        if len(optimizer.yi) % 10 == 0:
            optimizer.cancel(optimizer.ask())
    assert np.std(optimizer.predict(X) - true) < 0.55  # the noise is 1
    assert optimizer.get_result().fun > y.min() + 0.5


def test_a_stalled_search_leaves_a_broad_basin_for_a_deeper_one():
    class Knowing(LinearRegression):
        """Knows the broad basin round all zeros, and underrates the one round all ones."""

        def predict(self, X, return_std=False):
            ones = X.sum(axis=1)
            mean = np.minimum(0.1 * ones, 0.5 + 0.1 * (20 - ones))
            return (mean, 0 * mean) if return_std else mean

    def best(acquisition):
        parts = {"surrogate": Knowing(), "solver": solvers.LocalSearchSolver(n_iterations=60)}
        optimizer = BinaryActiveOptimizer(20, **parts, acquisition=acquisition, random_state=0)
        optimizer.tell([np.zeros(20), 1 - np.eye(20)[0]], [0, 5])
        return run(optimizer, lambda x: -1 if x.all() else x.sum(), 70).get_result().fun

    assert (best("mean"), best("lcb")) == (0, -1)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("acquisition", ["lcb", "ei"])
def test_every_solver_copes_with_closed_basins(solver, acquisition):
    parts = {"surrogate": BayesianRidge(), "solver": quick_solver(solver)}
    if solver == "ibo":
        parts["surrogate"] = METHODS["mlp"]["surrogate"]
    optimizer = BinaryActiveOptimizer(7, **parts, acquisition=acquisition, random_state=0)
    optimizer.tell([0] * 7, 0)
    for _ in range(31):
        optimizer.tell(batch := [optimizer.ask(), *optimizer.ask(3)], np.sum(batch, axis=1))
    assert len(np.unique(optimizer.Xi, axis=0)) == 125


@pytest.mark.parametrize("categories", [[1, "1", 1.5, None], list("abc"), [1, 2, 3, 4, 5]])
def test_categories_come_back_with_their_types(make, categories):
    optimizer = make(Categorical(categories, shape=4))
    run(optimizer, lambda x: sum(map(categories.index, x.tolist())), 25)
    values = {value for x in optimizer.Xi + optimizer.ask(5) for value in x.tolist()}
    assert {(type(v), v) for v in values} == {(type(c), c) for c in categories}


def test_spaces_of_one_category_or_one_site(make):
    only = make(Categorical(["Ag"], shape=2))
    assert [x.tolist() for x in only.ask(3)] == [["Ag", "Ag"]]
    single = run(make(Categorical([0.5, 2.0, 1.0]), n_initial_points=1), abs, 3)
    assert type(single.get_result().x) is float
    assert single.get_result().x == 0.5


def test_earlier_results_are_used_at_once(make):
    optimizer = with_data(make(n_initial_points=25), n=200)
    assert linear(optimizer.ask()) < np.quantile(optimizer.yi, 0.02)


def test_looking_and_pickling_never_change_a_run(make):
    watched, probes = make(), Binary(20).rvs(3, random_state=0)
    for _ in range(6):
        suggestion = watched.suggest(3)
        np.testing.assert_array_equal(watched.ask(3), suggestion)
        for x in suggestion:
            watched.tell(x, linear(x))
            watched.predict(probes), watched.suggest(), watched.get_result(), watched.surrogate_
        watched = pickle.loads(pickle.dumps(watched))
    plain = make()
    for _ in range(6):
        plain.tell(batch := plain.ask(3), [linear(x) for x in batch])
    np.testing.assert_array_equal(watched.Xi, plain.Xi)


@pytest.mark.parametrize("method", [*METHODS.values(), {"surrogate": RandomForestRegressor(3)}])
def test_the_seed_alone_decides_and_global_state_is_left_alone(method):
    def global_state():
        numpy_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
        return numpy_state, torch.get_rng_state().tolist(), torch.get_num_threads()

    before = global_state()
    runs = [
        run(BinaryActiveOptimizer(20, random_state=seed, **method), linear, 14).Xi
        for seed in (1, 1, 2, None)
    ]
    assert global_state() == before
    assert [np.array_equal(runs[0], other) for other in runs[1:]] == [True, False, False]


@pytest.mark.parametrize(("n_bits", "n_results"), [(1000, 30), (30, 5000)])
def test_large_studies_work_in_little_memory(n_bits, n_results):
    surrogate = CNNRegressor(n_members=2, max_epochs=1)
    optimizer = BinaryActiveOptimizer(n_bits, surrogate=surrogate, solver=QUICK_IBO, random_state=0)
    with_data(optimizer, n_results, sum).ask()
    tracemalloc.start()
    batch = optimizer.ask(2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.sum(batch, axis=1).max() < np.mean(optimizer.yi)
    assert peak < 50e6


@pytest.mark.parametrize("acquisition", ["mean", "lcb", "ei"])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("surrogate", "has_gradient", "has_std"),
    [
        (METHODS["cnn"]["surrogate"], True, True),
        (MLPRegressor(n_members=1, max_epochs=6), True, False),
        ("fm", True, False),
        (RandomForestRegressor(5), False, False),
        (make_pipeline(StandardScaler(), BayesianRidge()), False, True),
    ],
    ids=["cnn", "single mlp", "fm", "forest", "pipeline"],
)
def test_each_combination_works_or_is_refused_at_the_first_ask(
    surrogate, has_gradient, has_std, solver, acquisition
):
    optimizer = BinaryActiveOptimizer(
        10,
        surrogate=surrogate,
        solver=quick_solver(solver),
        acquisition=acquisition,
        random_state=0,
    )
    if acquisition != "mean" and not has_std:
        with pytest.raises(ValueError, match='acquisition="mean"'):
            optimizer.ask()
    elif solver == "ibo" and not has_gradient:
        with pytest.raises(ValueError, match='"genetic"'):
            optimizer.ask()
    else:
        assert sum(with_data(optimizer, 80, sum).ask()) <= 3


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"solver": "exhaustive"}, "max_states"),
        ({"solver": "quantum"}, "'annealing'"),
        ({"solver": solvers.IBOSolver}, "instance"),
        ({"surrogate": "transformer"}, "'cnn'"),
        ({"surrogate": LogisticRegression()}, "regressor"),
        ({"surrogate": CNNRegressor(n_channels=0)}, "n_channels"),
        ({"surrogate": CNNRegressor(Binary(5))}, r"Binary\(5\)"),
        ({"surrogate": make_pipeline(StandardScaler(), MLPRegressor(dropout=2))}, "dropout"),
        ({"surrogate": TorchRegressor(lambda n: torch.nn.Linear(n, 2))}, "one value a row"),
        ({"acquisition": "ucb"}, "'lcb'"),
        ({"on_duplicate": "skip"}, "'next_best'"),
        ({"direction": "max"}, "'maximize'"),
        ({"n_initial_points": -1}, "n_initial_points"),
        ({"space": (4, 10)}, r"Binary\(\(4, 10\)\)"),
        ({"space": None}, "no space"),
    ],
)
def test_wrong_parameters_are_refused_before_any_evaluation(params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BinaryActiveOptimizer(**{"space": 48} | params).ask()


def test_a_known_minimum_is_replaced_as_on_duplicate_says():
    def next_design(on_duplicate, seed):
        optimizer = BinaryActiveOptimizer(
            12, surrogate=LinearRegression(), on_duplicate=on_duplicate, random_state=seed
        )
        X = np.vstack([np.zeros(12), np.eye(12), np.ones(12)])
        return optimizer.fit(X, X @ np.arange(1, 13)).ask()

    assert next_design("next_best", 0).tolist() == [1, 1] + [0] * 10
    assert 4 < np.mean([next_design("random", seed).sum() for seed in range(10)]) < 8


def test_a_solver_needs_nothing_but_solve():
    class AllOnes:
        def solve(self, model, space, n=1, *, exclude=None, starts=None, random_state=None):
            rows = np.ones((1, space.n_columns))
            return rows, model.predict(rows)

    optimizer = with_data(BinaryActiveOptimizer(20, surrogate="fm", solver=AllOnes()))
    assert optimizer.ask().all()
    assert not optimizer.ask().all()


def test_predictions_are_in_the_users_units():
    optimizer = BinaryActiveOptimizer(20, surrogate=BayesianRidge(), direction="maximize")
    rng = np.random.default_rng(0)
    with_data(optimizer, 500, lambda x: 1e4 * (linear(x) + rng.normal(0, 0.1)))
    designs = Binary(20).rvs(5, random_state=9)
    mean, std = optimizer.predict(designs, return_std=True)
    np.testing.assert_allclose(mean, [1e4 * linear(x) for x in designs], atol=1e3)
    np.testing.assert_allclose(std, 1e3, rtol=0.2)


def test_it_is_a_scikit_learn_estimator():
    surrogate = CNNRegressor(max_epochs=1)
    optimizer = BinaryActiveOptimizer(Binary((4, 5)), surrogate=surrogate, solver=clone(QUICK_IBO))
    with pytest.raises(NotFittedError):
        check_is_fitted(optimizer)
    check_is_fitted(with_data(optimizer, 12, np.sum).surrogate_)
    assert optimizer.surrogate_.space.shape == (4, 5)
    assert surrogate.get_params() == CNNRegressor(max_epochs=1).get_params()
    assert not hasattr(surrogate, "module_")
    assert clone(optimizer).yi == []
    assert "space=Binary((4, 5))" in repr(optimizer)

    assert optimizer.set_params(solver__n_iterations=3).solver_.n_iterations == 3
    assert hasattr(optimizer.set_params(surrogate="fm").surrogate_, "to_qubo")
    with pytest.raises(ValueError, match="history belongs"):
        optimizer.set_params(space=20)
    assert len(optimizer.yi) == 12


@pytest.mark.parametrize(
    ("name", "n_calls", "beaten"),
    [("filter4-48", 70, 0.7), ("labs-30", 50, -3.0)],
)
def test_the_default_learns_a_structure_within_a_few_calls(name, n_calls, beaten):
    problem = get_benchmark(name)
    runs = [minimize(problem, problem.space, n_calls=n_calls, random_state=seed) for seed in SEEDS]
    assert np.median([result.fun for result in runs]) < beaten


def test_the_default_homes_in_on_a_mixed_optimum():
    space = {"rate": Real(1e-4, 1, log=True), "n": Integer(1, 20), "kind": Categorical([1, 2, 3])}

    def func(x):
        return (np.log10(x["rate"]) + 2) ** 2 + (x["n"] - 7) ** 2 / 20 + abs(x["kind"] - 2)

    runs = [minimize(func, space, n_calls=35, random_state=seed) for seed in SEEDS]
    assert np.median([result.fun for result in runs]) < 0.02  # random search has 0.5


def test_a_process_in_a_pipeline_searches_as_it_does_alone():
    alone, piped = (
        minimize(linear, 20, n_calls=16, surrogate=surrogate, random_state=0).x_iters
        for surrogate in (GPRegressor(), make_pipeline(GPRegressor()))
    )
    np.testing.assert_array_equal(alone, piped)


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize("surrogate", ["gp", "fm"])
def test_the_first_designs_cover_the_levels_evenly(one_by_one, surrogate):
    space = {"ligand": Categorical(range(12)), "base": Categorical(range(4)), "t": Real(0, 1)}
    for seed in SEEDS:
        optimizer = BinaryActiveOptimizer(space, surrogate=surrogate, random_state=seed)
        designs = run(optimizer, lambda x: x["t"], 12).Xi if one_by_one else optimizer.ask(12)
        assert sorted(x["ligand"] for x in designs) == list(range(12))
        assert np.bincount([x["base"] for x in designs]).tolist() == [3] * 4


def test_the_model_fills_up_the_batch_that_holds_the_last_first_designs():
    space = {"ligand": Categorical(range(12)), "t": Real(0, 1)}
    gaps = []
    for seed in SEEDS:
        optimizer = BinaryActiveOptimizer(space, random_state=seed)
        for _ in range(3):
            optimizer.tell(designs := optimizer.ask(5), [x["t"] for x in designs])
        assert len({x["ligand"] for x in optimizer.Xi[:12]}) == 12
        gaps += optimizer.yi[12:]
    assert np.median(gaps) < 0.1


def noisy_plateau(seed, **params):
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(61, 16))
    y = 1 + X[:60].sum(axis=1) / 8 + rng.normal(0, 0.25, 60)
    optimizer = BinaryActiveOptimizer(16, direction="maximize", random_state=seed, **params)
    optimizer.tell(X[:60], y)
    return optimizer, X[60]


@pytest.mark.parametrize("value", [8, 25, 85, 1e30])
def test_a_breakthrough_wins_a_noisy_study_and_is_measured_again(make, value):
    optimizer, x = noisy_plateau(0, noisy=True, surrogate=make().surrogate, solver=make().solver)
    optimizer.tell(x, value)
    result = optimizer.get_result()
    assert result.best_trial == 60
    assert result.fun == pytest.approx(value, rel=0.3)
    batch = optimizer.ask(2)
    assert [np.array_equal(each, x) for each in [*batch, optimizer.ask()]] == [True, False, False]


def test_a_breakthrough_that_does_not_repeat_stops_winning():
    optimizer, x = noisy_plateau(1, noisy=True)
    optimizer.tell(x, 85)
    for value in (1.2, 1.1):
        np.testing.assert_array_equal(optimizer.ask(), x)
        optimizer.tell(x, value)
    assert 2 < optimizer.get_result().fun < 3.5
    assert not np.array_equal(optimizer.ask(), x)


@pytest.mark.parametrize("noisy", [None, False])
def test_repeats_are_ranked_by_their_mean(noisy):
    optimizer = BinaryActiveOptimizer(4, noisy=noisy)
    optimizer.tell([[0, 0, 0, 1]] * 4 + [[1, 1, 0, 0]] * 4, [1, 9, 9, 9, 2, 2, 2, 2])
    result = optimizer.get_result()
    assert (result.x.tolist(), result.fun) == ([1, 1, 0, 0], 2)


def test_repeats_that_differ_make_a_study_noisy_and_a_rounding_error_does_not():
    optimizer, x = noisy_plateau(2)
    optimizer.tell([x, x], [2, 2 + 1e-9])
    assert optimizer.get_result().fun == max(optimizer.yi)
    optimizer.tell([x, x], [1.7, 2.3])
    assert optimizer.get_result().fun < max(optimizer.yi) - 0.05


def test_auto_is_a_network_where_the_solver_needs_one():
    assert isinstance(with_data(BinaryActiveOptimizer(20), 5).surrogate_, GPRegressor)
    assert isinstance(
        with_data(BinaryActiveOptimizer(20, solver="ibo"), 5).surrogate_, CNNRegressor
    )


def test_the_default_does_not_take_noise_for_a_rough_objective():
    rng, solver = np.random.default_rng(1), solvers.ClimbingSolver(n_iterations=4)
    optimizer = BinaryActiveOptimizer(20, solver=solver, noisy=True, random_state=1)
    result = run(optimizer, lambda x: linear(x) / 4 + 0.5 * rng.normal(), 200).get_result()
    assert result.fun == pytest.approx(linear(result.x) / 4, abs=0.35)
    assert result.func_vals.min() < result.fun - 0.5


def test_a_batch_in_a_space_of_few_sites_is_not_forced_onto_poor_designs():
    def func(x):
        return ((x - 0.5) ** 2).sum()

    optimizer = with_data(BinaryActiveOptimizer(Real(0, 1, shape=2), random_state=0), 30, func)
    assert np.median([func(x) for x in optimizer.ask(5)]) < 0.01

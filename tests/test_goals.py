"""Outputs, and the goals that are views of them: limits, several objectives, functions."""

import itertools
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import BayesianRidge, LinearRegression

from binopt import BinaryActiveOptimizer, minimize
from binopt.solvers import DimodSolver, IBOSolver
from binopt.surrogates import CNNRegressor

SEEDS = range(3)
WEIGHTS = np.random.default_rng(0).random((2, 14))
ALL = np.array(list(itertools.product([0, 1], repeat=14)))
Unmodelled = partial(BinaryActiveOptimizer, surrogate=LinearRegression(), n_initial_points=999)
METHODS = {
    "default": {},
    "cnn": {
        "surrogate": CNNRegressor(n_members=2, max_epochs=20),
        "solver": IBOSolver(population_size=16, n_iterations=6),
    },
    "fm": {"surrogate": "fm"},
    "ridge": {"surrogate": BayesianRidge()},
}


def knapsack(x):
    return {"value": x @ WEIGHTS[0], "weight": x @ WEIGHTS[1], "loads": x * WEIGHTS[1]}


@pytest.fixture(params=["memory", "file"])
def storage(request, tmp_path):
    return tmp_path / "run.db" if request.param == "file" else None


def reopened(optimizer, **params):
    if optimizer.storage is None:
        return pickle.loads(pickle.dumps(optimizer))
    return BinaryActiveOptimizer(storage=optimizer.storage, **params)


def test_outputs_come_back_exactly(storage):
    rng = np.random.default_rng(0)
    outputs = {
        "loss": 0.1 + 0.2,
        "count": 2**62 + 1,
        "s": 1 - 2j,
        "lost": np.nan,
        "field": rng.normal(size=(101, 100)) * np.exp(1j * rng.random((101, 100))),
        "single": np.array([-0.0, np.inf, 1e-40], dtype=np.float32),
    }
    optimizer = Unmodelled(2, objective="loss", storage=storage)
    optimizer.tell([0, 1], outputs | {"single": torch.tensor(outputs["single"])})
    optimizer.tell([1, 1], outputs)
    expected = {name: np.copy(value) for name, value in outputs.items()}
    outputs["field"][:] = 0
    result = reopened(optimizer).get_result()
    for name, value in expected.items():
        assert np.array(result.outputs[1][name]).tobytes() == value.tobytes()
        np.testing.assert_array_equal(result.outputs[0][name], value)
    table = result.to_dataframe()
    assert (table["field_100_7"][0], table["y"][0]) == (expected["field"][100, 7], 0.1 + 0.2)


def test_many_results_are_read_from_dicts_columns_and_a_data_frame():
    X = ALL[::4000]
    results = [knapsack(x) | {"s_21": x[:4].reshape(2, 2), "t_1": x[0]} for x in X]
    first = Unmodelled(14, objective="value").fit(X, results).get_result().to_dataframe()
    columns = {name: [each[name] for each in results] for name in results[0]}
    for y in (columns, first.loc[:, "value":]):
        again = Unmodelled(14, objective="value").fit(X, y).get_result()
        pd.testing.assert_frame_equal(again.to_dataframe(), first, check_like=True)
        assert again.outputs[0].keys() == results[0].keys()
        assert (again.outputs[0]["loads"].shape, again.outputs[0]["s_21"].shape) == ((14,), (2, 2))


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ({"b": [1, 2]}, "lack 'a'"),
        ({"a": 1}, "lack 'b'"),
        (3.0, "lack 'a'"),
        ({"a": 1, "b": [1, 2, 3]}, r"'b' has the shape \(3,\).*\(2,\)"),
        ({"a": [1, 2], "b": [1, 2]}, "one real number"),
        ({"a": 1j, "b": [1, 2]}, "complex"),
        ({"a": 1, "b": [1, 2], "note": "fine"}, "'note' is 'fine'"),
        ({"a": 1, "b": [[1], [1, 2]]}, "no array"),
        ({"a": 1, "b": [1, 2], "c": np.zeros(10**6)}, "limit is 1,000,000"),
    ],
)
def test_outputs_that_do_not_serve_the_goal_are_refused_and_can_be_told_again(outputs, message):
    optimizer = Unmodelled(4, objective="a", limits={"b": (0, 5)})
    first, second = optimizer.ask(2)
    optimizer.tell(first, {"a": 2, "b": [1, 2]})
    with pytest.raises(ValueError, match=message):
        optimizer.tell(second, outputs)
    optimizer.tell(y={"a": 1, "b": [1, 2]}, trial=1)
    assert optimizer.yi == [2, 1]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"objective": ["a", "b"], "direction": ["minimize"] * 3}, "3 entries for 2"),
        ({"direction": ["minimize"] * 6}, "1 to 5"),
        ({"objective": ["a", "a"]}, "twice"),
        ({"objective": 3}, "name of an output"),
        ({"limits": {"a": 0.5}}, r"\(low, high\)"),
        ({"limits": {"a": (2, 1)}}, "low ≤ high"),
        ({"limits": {"a": (None, None)}}, "needs a bound"),
        ({"limits": {"a": (0, 1)}, "acquisition": "mean"}, 'acquisition="auto"'),
        ({"limits": {"a": (0, 1)}, "solver": DimodSolver(None)}, 'solver="auto"'),
    ],
)
def test_a_wrong_goal_is_refused_before_any_evaluation(goal, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(pytest.fail, 4, **goal)


def test_limits_are_inclusive_hold_on_every_entry_and_name_the_nearest_miss(storage):
    optimizer = Unmodelled(2, objective="a", limits={"b": (1, 2)}, storage=storage)
    optimizer.tell([[0, 0], [0, 1]], [{"a": 0, "b": [1, 9]}, {"a": 1, "b": [0.75, 2]}])
    result = reopened(optimizer).get_result()
    assert (result.success, result.x, result.nearest_miss) == (False, None, 1)
    assert "trial 1, which misses 1 ≤ b ≤ 2 by 0.25" in result.message
    assert "nearest miss" in repr(result)
    optimizer.tell([[1, 0], [1, 1]], [{"a": 5, "b": [1, 2]}, {"a": -1, "b": [1, np.nan]}])
    result = reopened(optimizer).get_result()
    assert (result.fun, result.nearest_miss, np.isnan(result.func_vals[3])) == (5, None, True)


@pytest.mark.parametrize("n_objectives", [2, 3, 5])
def test_the_pareto_set_is_the_feasible_designs_that_nothing_dominates(n_objectives, storage):
    rng = np.random.default_rng(n_objectives)
    X, Y = ALL[::400], rng.integers(6, size=(41, n_objectives)).astype(float)
    Y[3, 1], signs = np.nan, rng.choice([1, -1], n_objectives)
    directions = ["minimize" if sign > 0 else "maximize" for sign in signs]
    optimizer = Unmodelled(14, direction=directions, limits={"y": (None, 4)}, storage=storage)
    optimizer.tell(X, Y)
    losses = {i: signs * y for i, y in enumerate(Y) if (y <= 4).all()}
    expected = [
        i
        for i, y in losses.items()
        if not any((z <= y).all() and (z < y).any() for z in losses.values())
    ]
    result = reopened(optimizer).get_result()
    assert sorted(result.best_trial) == expected
    np.testing.assert_array_equal(result.x, X[result.best_trial])
    np.testing.assert_array_equal(result.fun, Y[result.best_trial])
    corners = np.array(list(np.ndindex((6,) * n_objectives))) - 5 * (signs < 0)
    cells = (corners[:, None] >= signs * result.fun).all(axis=2).any(axis=1)
    assert result.hypervolume(np.where(signs > 0, 6, -1)) == cells.sum()
    assert "Pareto set" in repr(result)
    assert len(result.near_optimal(0)) == len(expected)


def test_another_goal_scores_every_trial_anew(storage):
    optimizer = Unmodelled(14, objective="value", direction="maximize", storage=storage)
    X = np.array(optimizer.ask(9)[:8])
    optimizer.tell(X, list(map(knapsack, X)))
    optimizer.set_params(objective=lambda out: out["loads"].max(), direction="minimize")
    assert optimizer.get_result().fun == (X * WEIGHTS[1]).max(axis=1).min()
    with pytest.raises(ValueError, match="lack 'wieght'"):
        optimizer.set_params(objective="wieght")
    bound = np.median(X @ WEIGHTS[0])
    optimizer = reopened(optimizer).set_params(objective="weight", limits={"value": (bound, None)})
    assert reopened(optimizer).get_result().fun == pytest.approx(
        (X @ WEIGHTS[1])[X @ WEIGHTS[0] > bound].min()
    )
    assert reopened(optimizer.set_params(limits=None)).get_result().fun == min(optimizer.yi)
    assert (len(optimizer.yi), list(optimizer.pending)) == (8, [8])


def test_an_objective_that_stays_keeps_its_direction(storage):
    goal = {"objective": ["weight", "value"], "direction": ["minimize", "maximize"]}
    optimizer = Unmodelled(14, storage=storage, **goal)
    optimizer.tell(ALL[:4], list(map(knapsack, ALL[:4])))
    assert optimizer.set_params(objective="value").get_result().best_trial == 3


def test_trials_that_lack_a_new_objective_wait_for_the_old_one(storage):
    optimizer = Unmodelled(2, objective="a", storage=storage)
    optimizer.tell([[0, 0], [0, 1]], [{"a": 1}, {"a": 2, "b": 7}])
    assert reopened(optimizer.set_params(objective="b")).yi == [7]
    assert len(optimizer.suggest(4)) == 2
    assert sorted(reopened(optimizer.set_params(objective="a")).yi) == [1, 2]


def test_a_stored_objective_function_is_known_by_its_values(tmp_path):
    make = partial(BinaryActiveOptimizer, storage=tmp_path / "run.db")
    make(2, objective=lambda out: out["a"] ** 2).tell([0, 1], {"a": 3})
    make().tell([1, 1], {"a": 2})  # without the function, as from the command line
    assert make().get_result().fun == 9
    with pytest.raises(ValueError, match="needs the Python function"):
        make().ask()
    assert make(objective=lambda out: out["a"] * out["a"]).yi == [9, 4]
    other = make(objective=(cube := lambda out: out["a"] ** 3))
    with pytest.raises(ValueError, match=r"another objective.*set_params"):
        other.ask()
    assert other.set_params(objective=cube).yi == [27, 8]


@pytest.mark.parametrize("limit", [(None, 0.6), (1.0, 1.1)], ids=["rare", "band"])
def test_a_search_moves_into_the_limits_and_then_to_the_best_design_there(limit):
    values, weights = (ALL @ WEIGHTS.T).T
    is_inside = (weights >= (limit[0] or 0)) & (weights <= limit[1])
    assert is_inside.mean() < 0.01
    goal = {"objective": "value", "direction": "maximize", "limits": {"weight": limit}}
    runs = [minimize(knapsack, 14, n_calls=30, random_state=seed, **goal) for seed in SEEDS]
    assert np.median([result.fun for result in runs]) > 0.9 * values[is_inside].max()


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_surrogate_improves_a_trade_off_in_batches_with_failures_and_a_limit(method):
    goal = {"objective": ["value", "weight"], "direction": ["maximize", "minimize"]}
    goal["limits"] = {"loads": (None, 0.99)}

    def hypervolume(seed, n_random, **params):
        params |= goal | {"n_initial_points": n_random, "random_state": seed}
        optimizer = BinaryActiveOptimizer(14, **params)
        for n in (24, 3, 3):
            designs = optimizer.ask(n)
            optimizer.tell(designs, [None if x[:6].all() else knapsack(x) for x in designs])
        return optimizer.get_result().hypervolume([0, WEIGHTS[1].sum()])

    gains = [hypervolume(seed, 24, **method) / hypervolume(seed, 30) for seed in range(2)]
    assert np.mean(gains) > 1.03


def test_objectives_and_outputs_are_predicted_in_their_own_units():
    goal = {"objective": ["value", "weight"], "direction": ["maximize", "minimize"]}
    results = [knapsack(x) | {"count": x.sum()} for x in ALL[::331]]
    optimizer = BinaryActiveOptimizer(14, random_state=0, **goal).fit(ALL[::331], results)
    X = ALL[5::3000]
    mean, std = optimizer.predict(X, return_std=True)
    np.testing.assert_allclose(mean, X @ WEIGHTS.T, atol=0.15)
    assert std.shape == mean.shape
    np.testing.assert_array_equal(optimizer.predict(X, output="value"), mean[:, 0])
    np.testing.assert_allclose(optimizer.predict(X, output="count"), X.sum(axis=1), atol=0.2)
    with pytest.raises(ValueError, match="Unknown output 'cost'"):
        optimizer.predict(X, output="cost")


def test_a_noisy_pareto_set_is_not_made_of_the_luckiest_draws():
    rng, X = np.random.default_rng(0), ALL[::131]
    true = X @ WEIGHTS.T
    Y = true + rng.normal(0, 0.5, true.shape)
    optimizer = BinaryActiveOptimizer(14, direction=["maximize", "minimize"], noisy=True)
    result = optimizer.fit(X, Y).get_result()
    errors = [
        np.abs(each - true[result.best_trial]).mean() for each in (result.fun, Y[result.best_trial])
    ]
    assert errors[0] < 0.7 * errors[1]
    assert len(optimizer.ask(3)) == 3


def test_a_limit_on_an_entry_of_a_sequence_is_refused_before_any_evaluation():
    with pytest.raises(ValueError, match="needs a named output"):
        minimize(pytest.fail, 4, n_calls=1, direction=["minimize"] * 2, limits={"y_0": (0, 1)})

"""An objective that is a function of the outputs, which a model then learns."""

import json
import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from binopt import BinaryActiveOptimizer, minimize
from binopt._models._columns import Columns, names_read
from binopt._models._stacking import stack
from binopt.objectives import get_benchmark
from binopt.space import Binary, Categorical, Integer, Real, as_space
from binopt.surrogates import CNNRegressor, MLPRegressor, MultiOutputProcess
from binopt.surrogates._multi._reflection import _reflect

SPACE = Binary((4, 5))
WEIGHTS = np.random.default_rng(0).normal(size=(2, 3, 20))
TARGET = WEIGHTS @ (np.arange(20) % 3 == 0)


def simulate(x):
    bits = np.ravel(x)
    return {
        "field": WEIGHTS @ bits,
        "s21": (WEIGHTS[0] + 1j * WEIGHTS[1]) @ bits,
        "mass": bits.sum(),
    }


def misfit(out):
    return np.abs(out["field"] - TARGET).max()


def designs(n, seed=0):
    return list(np.random.default_rng(seed).integers(2, size=(n, 4, 5)))


def told(n=40, func=simulate, **parameters):
    optimizer = BinaryActiveOptimizer(
        SPACE, **{"objective": misfit, "random_state": 0} | parameters
    )
    optimizer.tell(designs(n), [func(x) for x in designs(n)])
    return optimizer


def error(optimizer, objective=misfit):
    """Return the error on new designs, as a share of that of the best constant."""
    true = np.array([objective(simulate(x)) for x in designs(50, 1)])
    return np.std(optimizer.predict(designs(50, 1)) - true) / true.std()


def test_the_outputs_predict_a_score_that_alone_cannot_be_learnt():
    alone = told(func=lambda x: misfit(simulate(x)), objective=None)
    assert error(told()) < error(alone) / 2


def test_the_splitter_is_solved_soon_after_the_first_designs():
    problem = get_benchmark("splitter")
    settings = {"objective": problem.score, "n_calls": 34}
    runs = [minimize(problem.outputs, problem.space, random_state=s, **settings) for s in range(3)]
    assert np.median([run.fun for run in runs]) < 0.115  # the score alone needs over 50 calls


def test_useless_outputs_get_little_weight():
    def scrambled(x):
        mask = 100 * np.random.default_rng(np.ravel(x)).normal()
        return {"pair": [mask, np.ravel(x) @ WEIGHTS[0, 0] - mask * mask]}

    optimizer = told(60, scrambled, objective=lambda out: out["pair"][0] ** 2 + out["pair"][1])
    assert optimizer.fit_models().objective.stack.weight < 0.2


def test_a_function_of_one_entry_searches_as_the_score_alone_does():
    def cube(out):
        return -(out["field"][1, 2] ** 3)

    alone = told(12, lambda x: cube(simulate(x)), objective=None)
    np.testing.assert_array_equal(told(12, objective=cube).ask(2), alone.ask(2))


def test_stacking_finds_the_weight_of_the_truth():
    differences = 3 * np.random.default_rng(0).normal(size=40)
    for weight in 0, 0.3, 1:
        fitted = stack(np.column_stack([weight * differences, differences]).tolist())
        assert fitted.weight == pytest.approx(weight, abs=0.02)
        assert (fitted.spread < 0.5) == (weight > 0)


def test_only_the_outputs_that_the_function_reads_are_learnt():
    trials = [simulate(x) for x in designs(12)]
    assert names_read(misfit, trials, []) == ["field"]
    assert names_read(lambda out: {**out}["mass"] * abs(out["s21"][0]), trials, []) == [
        "mass",
        "s21",
    ]


def test_a_function_may_fail_on_outputs_that_were_never_simulated():
    def strict(out):
        if out["mass"] != round(out["mass"]):
            raise ValueError("not a count")
        return np.log(out["mass"]) + out["field"][0, 0]

    optimizer, alone = (
        told(objective=strict),
        told(func=lambda x: strict(simulate(x)), objective=None),
    )
    assert error(optimizer, strict) < error(alone, strict) + 0.05
    assert len(optimizer.ask(2)) == 2


def test_a_function_may_work_in_place_and_be_maximized():
    def gain(out):
        out["field"] -= TARGET
        return -np.abs(out["field"]).max()

    optimizer = told(objective=gain, direction="maximize")
    np.testing.assert_allclose(optimizer.predict(designs(5, 1)), -told().predict(designs(5, 1)))


def test_the_magnitude_of_a_complex_output_is_learnt_where_its_phase_is_not():
    def spinning(x):
        phase = np.random.default_rng(np.ravel(x)).uniform(0, 2 * np.pi, 3)
        return {"s21": (20 + simulate(x)["field"][0]) * np.exp(1j * phase)}

    def objective(out):
        return np.abs(np.abs(out["s21"]) - 20 - TARGET[0]).max()

    true = np.array([objective(spinning(x)) for x in designs(50, 1)])
    predicted = told(60, spinning, objective=objective).predict(designs(50, 1))
    assert np.std(predicted - true) < 0.3 * true.std()


@pytest.mark.parametrize("parameters", [{}, {"objective": "mass"}, {"surrogate": Ridge()}])
@pytest.mark.parametrize("name", ["field", "s21"])
def test_any_output_is_predicted_in_its_shape(name, parameters):
    true = np.array([simulate(x)[name] for x in designs(7, 1)])
    mean, std = told(**parameters).predict(designs(7, 1), True, output=name)
    assert mean.shape == std.shape == true.shape
    assert mean.dtype == true.dtype
    assert np.abs(mean - true).mean() < 0.05 * true.std()
    assert (np.abs(mean - true) < 5 * std).all()
    assert std.max() < 0.3 * true.std()


@pytest.mark.parametrize(
    "parameters",
    [
        {"noisy": True},
        {"limits": {"mass": (None, 8)}},
        {"objective": [misfit, "mass"]},
        {"surrogate": Ridge()},
        {"surrogate": CNNRegressor(max_epochs=1, n_channels=2), "solver": "ibo"},
    ],
)
def test_batches_and_failures_work_with_any_goal_and_surrogate(parameters):
    optimizer = told(16, lambda x: None if x[0, :2].all() else simulate(x), **parameters)
    batch = optimizer.ask(2)
    optimizer.tell(batch, [None, simulate(batch[1])])
    assert len({x.tobytes() for x in [*batch, optimizer.ask(), optimizer.ask()]}) == 4


def test_a_stored_study_goes_on_in_a_new_process_as_in_the_old(tmp_path):
    steady, path = told(14), tmp_path / "study.db"
    told(14, storage=path)
    for _ in range(4):
        reopened = BinaryActiveOptimizer(storage=path, objective=misfit)
        steady.predict(designs(1))
        steady = pickle.loads(pickle.dumps(steady))
        np.testing.assert_array_equal(x := steady.ask(), reopened.ask())
        for each in steady, reopened:
            each.tell(x, simulate(x))


def test_another_objective_is_learnt_from_the_old_outputs():
    def other(out):
        return np.abs(out["s21"] - 1j).min()

    optimizer = told()
    optimizer.ask()
    assert error(optimizer.set_params(objective=other), other) < 0.5


def test_entries_that_are_missing_or_wild_do_not_spoil_a_column():
    trials = [{"a": np.array([i, np.nan])} for i in range(19)] + [{"a": [1e300, np.inf]}, {}]
    table = Columns(["a"], trials).table(trials)
    np.testing.assert_array_equal(table[:19, 0], range(19))
    assert 18 < table[19, 0] < 1e4
    assert 9 <= table[20, 0] <= 10
    assert not table[:, 1].any()


def test_the_reflection_of_a_slab_is_airys():
    angles = np.full((2, 1), 0.2, np.float32)
    real, imag = _reflect(np.float32([[0.4], [0], [-0.3]]), np.cos(angles), np.sin(angles), 9)
    echo = -0.3 * np.exp(0.4j * np.arange(1, 10))
    np.testing.assert_allclose((real + 1j * imag)[:, 0], (0.4 + echo) / (1 + 0.4 * echo), atol=1e-5)


def test_a_spectrum_is_learnt_from_few_stacks():
    problem = get_benchmark("filter2-16")
    space = as_space(problem.space)
    rows = space.sample(60, np.random.default_rng(0))
    spectra = np.array([problem.outputs(x)["transmittance"] for x in space.inverse_transform(rows)])
    model = MultiOutputProcess(space).fit(rows[:30], spectra[:30, ::10])
    errors = model.predict(rows[30:]) - spectra[30:, ::10]
    assert np.mean(errors**2) < 0.2 * spectra.var(axis=0).mean()


@pytest.mark.parametrize("cache", [{"theta": "a"}, {"centres": [7]}, {"log_weights": [[1]]}, {}])
def test_each_output_of_a_table_finds_its_own_factors_whatever_the_cache(cache):
    space = as_space([Real(0, 1, shape=3), Integer(0, 9), Categorical(list("abc"))])
    rows = space.sample(60, np.random.default_rng(0))
    values = np.column_stack([np.sin(5 * rows[:, 0]), rows[:, 1] + rows[:, 3], 0 * rows[:, 0]])
    model = MultiOutputProcess(space).fit(rows[:30], values[:30])
    model.restore(json.loads(json.dumps(model.cache())) | cache)
    assert np.abs(model.fit(rows[:30], values[:30]).predict(rows[30:]) - values[30:]).max() < 0.1


def test_a_network_learns_many_outputs_and_gives_the_gradient_of_their_weighted_sum():
    rng = np.random.default_rng(0)
    X = rng.random((100, 4))
    Y = X @ rng.normal(size=(4, 3)) * [1, 100, 0.01]
    model = MLPRegressor((16,), max_epochs=25, random_state=0).fit(X, Y)
    assert model.score(X, Y) > 0.95
    weights, step = np.array([1, -0.02, 50]), np.array([0.01, 0, 0, 0])
    slopes = (model.predict(X + step) - model.predict(X - step)) @ weights / 0.02
    np.testing.assert_allclose(model.predict_gradient(X, weights)[:, 0], slopes, atol=0.05)

"""`minimize` and its callbacks with outputs, limits and several objectives."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cloudpickle
import numpy as np
import pytest

import binopt
from binopt._study import Study
from binopt.callbacks import StopAtValue, StopOnNoProgress
from binopt.space import Fidelity

minimize = partial(binopt.minimize, space=8, random_state=0)
BOTH = ["minimize", "maximize"]


def simulate(x):
    return {"mass": x.sum(), "edges": np.abs(np.diff(x)).sum(), "s21": np.fft.fft(x) / 3}


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_outputs_come_back_exactly_and_first_results_are_told_once(tmp_path, n_jobs):
    x0 = np.eye(8, dtype=int)[:2]
    options = {"x0": x0, "y0": list(map(simulate, x0)), "storage": tmp_path / "run.db"}
    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # a worker cannot import tests
    minimize(simulate, n_calls=3, n_jobs=n_jobs, objective="mass", **options)
    result = minimize(simulate, n_calls=4, **options)
    assert result.nfev == 6
    np.testing.assert_equal(result.outputs, list(map(simulate, result.x_iters)))


def test_a_sequence_of_objectives_gives_the_pareto_set(capsys):
    def func(x):
        return x.sum(), x @ [1, 2, 4]

    result = minimize(func, space=3, direction=BOTH, verbose=True)
    assert result.fun.tolist() == [[0, 0], [1, 4], [2, 6], [3, 7]]
    assert "Pareto set of 4" in capsys.readouterr().err


def test_a_run_that_keeps_no_limit_names_its_nearest_miss(capsys):
    result = minimize(
        simulate, space=3, objective="edges", limits={"mass": (4, None)}, verbose=True
    )
    assert (result.success, result.x_iters[result.nearest_miss].tolist()) == (False, [1, 1, 1])
    assert f"trial {result.nearest_miss}" in result.message
    assert "none within the limits" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("third", "message"),
    [({"b": [1, 2]}, "lack 'a'"), ({"a": 3, "b": [1, 2, 3]}, "'b' has the shape")],
)
def test_unusable_outputs_end_the_run_and_are_kept(tmp_path, third, message):
    results = iter([{"a": 1, "b": [1, 2]}, {"a": 2, "b": [1, 2]}, third])
    with pytest.raises(ValueError, match=message) as caught:
        minimize(lambda x: next(results), objective="a", storage=tmp_path / "run.db")
    assert (caught.value.result.nfev, caught.value.result.unscored) == (2, {2: third})
    *_, last = trials = Study.open(tmp_path / "run.db").trials
    assert (len(trials), last.state, last.outputs["b"].tolist()) == (3, "unusable", third["b"])


def calls_until(stopper, results, **goal):
    results = iter(results)
    options = {"callback": stopper, "n_initial_points": 1, **goal}
    return minimize(lambda x: next(results), **options).nfev


@pytest.mark.parametrize(
    ("stopper", "n_calls"),
    [
        (StopAtValue([3, 3]), 4),  # each number alone is reached earlier
        (StopOnNoProgress(2), 7),
        (StopOnNoProgress(2, min_delta=[0, 0.5]), 6),
    ],
)
def test_stoppers_follow_the_pareto_set(stopper, n_calls):
    pairs = [(5, 5), (1, 1), (6, 4), (3, 3), (3, 3.5), (3, 3), (4, 3), (0, 9)]
    assert calls_until(stopper, pairs, direction=BOTH) == n_calls


@pytest.mark.parametrize(
    ("stopper", "loads", "n_calls"),
    [
        (StopAtValue(9), [9, 8, 7, 0], 4),
        (StopOnNoProgress(2), [9, 8, 7, 6, 5, 6, 5], 7),
        (StopOnNoProgress(2), [9, 8, 9, 0, 9, 9], 6),
    ],
)
def test_coming_closer_to_the_limits_is_progress_and_no_value_outside_counts(
    stopper, loads, n_calls
):
    results = [{"y": call if load else 9, "load": load} for call, load in enumerate(loads)]
    assert calls_until(stopper, results, limits={"load": (None, 1)}) == n_calls


@pytest.mark.parametrize("stopper", [StopAtValue(1), StopOnNoProgress(3, [0, 0, 0])])
def test_a_stopper_that_does_not_fit_the_goal_costs_no_call(stopper):
    with pytest.raises(ValueError, match="a number for each"):
        minimize(pytest.fail, direction=BOTH, callback=stopper)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_max_cost_is_kept_over_all_runs_and_ends_on_the_dearest_level(tmp_path, capsys, n_jobs):
    costs, levels = {"coarse": 1, "fine": 5}, []

    def func(design):
        levels.append(design["mesh"])
        return design["x"].sum()

    options = {"space": {"x": 10, "mesh": Fidelity(costs)}, "storage": tmp_path / "run.db"}
    with ThreadPoolExecutor(1) as executor:
        for max_cost in (5, 33, 33):
            options |= {"max_cost": max_cost, "n_jobs": n_jobs, "executor": executor}
            result = minimize(func, verbose=True, **options)
            spent = sum(map(costs.get, levels))
            assert max_cost - 5 < spent <= max_cost
            assert (levels[-1], result.message) == ("fine", "Spent the allowed cost.")
            assert f"/{max_cost} " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("space", "max_cost"),
    [(8, 50), *(({"x": 8, "mesh": Fidelity({0: 1, 1: 5})}, cost) for cost in (4, np.nan, "9"))],
)
def test_a_wrong_max_cost_costs_no_call(space, max_cost):
    with pytest.raises(ValueError, match="max_cost"):
        minimize(pytest.fail, space=space, max_cost=max_cost)

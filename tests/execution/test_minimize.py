import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import OptimizeResult
from sklearn.neighbors import KNeighborsRegressor

import binopt
from binopt.callbacks import StopAtDeadline, StopAtValue, StopOnNoProgress

minimize = partial(binopt.minimize, surrogate="fm", random_state=0)


def test_it_makes_the_calls_that_ask_and_tell_would():
    optimizer = binopt.BinaryActiveOptimizer(12, surrogate="fm", random_state=0)
    for _ in range(30):
        optimizer.tell(x := optimizer.ask(), sum(x))
    result = minimize(sum, 12, n_calls=30)
    assert isinstance(result, OptimizeResult)
    assert (result.fun, result.nfev, result.message) == (0, 30, "Made all calls.")
    np.testing.assert_array_equal(result.x_iters, optimizer.Xi)


def test_a_small_space_ends_the_run_normally():
    result = minimize(sum, 4, n_calls=30)
    assert len(np.unique(result.x_iters, axis=0)) == result.nfev == 16
    assert result.message == "Evaluated every design."


def test_the_objective_may_change_its_argument():
    def destructive(x):
        value = x.sum()
        x[:] = 7
        return value

    result = minimize(destructive, 6, n_calls=15, x0=[1] * 6)
    np.testing.assert_array_equal(np.sum(result.x_iters, axis=1), result.func_vals)


@pytest.mark.parametrize(("y0", "nfev"), [(None, 5), ([1, 1], 7)])
def test_first_designs_count_as_calls_unless_their_values_are_given(y0, nfev):
    calls = []
    result = minimize(lambda x: calls.append(x) or sum(x), 6, n_calls=5, x0=np.eye(6)[:2], y0=y0)
    assert (len(calls), result.nfev) == (5, nfev)
    np.testing.assert_array_equal(result.x_iters[:2], np.eye(6)[:2])


def test_a_blank_among_the_first_values_is_not_measured_yet():
    result = minimize(sum, 2, n_calls=0, x0=np.eye(2), y0=pd.Series([3, None]))
    assert result.func_vals.tolist() == [3]


def test_results_from_elsewhere_are_no_calls_and_the_run_says_so_first(tmp_path, caplog):
    optimizer = binopt.BinaryActiveOptimizer(8, storage=tmp_path / "run.db")
    optimizer.tell(optimizer.ask(3), [1, 2, 3])
    said = []
    minimize(lambda x: said.append(caplog.text) or 0, 8, n_calls=4, storage=tmp_path / "run.db")
    assert ["Making up to 4 calls" in each for each in said] == [True] * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y0": [1]}, "without x0"),
        ({"x0": np.eye(4), "n_calls": 3}, "n_calls is 3"),
        ({"x0": [[0, 0, 0, 0], [0, 0, 0, 2]]}, "Design 1"),
        ({"x0": [0, 0, 0, 0], "solver": "quantum"}, "quantum"),
        ({"n_calls": 2.5}, "n_calls"),
        ({"callback": [print, "stop"]}, "callback"),
    ],
)
def test_a_wrong_argument_costs_no_call(arguments, message):
    calls = []
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(calls.append, 4, **arguments)
    assert calls == []


def test_an_exception_is_one_failure_with_its_reason(caplog):
    result = minimize(lambda x: 1 / int(x[0]), 3, n_calls=8)
    failed = [x[0] == 0 for x in result.x_iters]
    assert np.isnan(result.func_vals).tolist() == failed
    assert [bool(info and "ZeroDivision" in info["error"]) for info in result.infos] == failed
    assert caplog.text.count("ZeroDivisionError") == 1
    assert caplog.text.count(f"failed: the same as trial {failed.index(True)}.") == 3


@pytest.mark.parametrize(("n_bits", "n_calls", "n_made"), [(9, 50, 10), (9, 3, 3), (2, 50, 4)])
def test_an_objective_that_only_raises_shows_its_error(n_bits, n_calls, n_made):
    calls = []
    with pytest.raises(IndexError) as caught:
        minimize(lambda x: calls.append(x) or x[99], n_bits, n_calls=n_calls)
    assert (len(calls), caught.value.result.nfev) == (n_made, 0)


def test_a_run_of_failures_has_no_winner():
    result = minimize(lambda x: np.nan, 6, n_calls=12, callback=StopAtValue(0), verbose=True)
    assert (result.success, result.x, result.nfev) == (False, None, 12)


def test_ctrl_c_loses_no_evaluation():
    values = iter(range(7))

    def interrupted(x):
        if (value := next(values, None)) is None:
            raise KeyboardInterrupt
        return value

    with pytest.raises(KeyboardInterrupt) as caught:
        minimize(interrupted, 8)
    assert caught.value.result.func_vals.tolist() == list(range(7))


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("n_calls", [10, 30])
def test_a_failing_surrogate_loses_no_evaluation(noisy, n_calls):
    try:
        result = minimize(sum, 12, n_calls=n_calls, surrogate=KNeighborsRegressor(15), noisy=noisy)
    except ValueError as error:
        result = error.result
    assert result.func_vals.tolist() == np.sum(result.x_iters, axis=1).tolist()
    assert result.nfev == 10


def test_only_true_stops_a_run():
    assert minimize(sum, 8, n_calls=5, callback=lambda result: result.nfev).nfev == 5
    assert minimize(sum, 8, n_calls=5, callback=lambda result: np.int64(result.nfev) == 2).nfev == 2


@pytest.mark.parametrize("value", [np.nan, 1])
def test_patience_starts_after_the_first_designs_if_all_outcomes_are_equal(value):
    assert minimize(lambda x: value, 8, n_calls=30, callback=StopOnNoProgress(5)).nfev == 15


def test_patience_starts_after_the_first_designs():
    values = iter(range(99))  # the first is the best
    assert binopt.minimize(lambda x: next(values), 48, callback=StopOnNoProgress(2)).nfev == 26


@pytest.mark.parametrize(
    "stopper", [StopAtValue(2), StopOnNoProgress(2), lambda result: result.fun <= 2]
)
def test_a_stopped_run_that_is_started_again_makes_no_call(tmp_path, stopper):
    run = partial(minimize, space=8, callback=stopper, storage=tmp_path / "run.db")
    first = run(sum)
    second = run(pytest.fail)
    assert (second.nfev, second.message) == (first.nfev, f"Stopped by {stopper!r}.")


def test_the_progress_bar_goes_to_standard_error_on_request(capsys):
    minimize(sum, 3, n_calls=8)
    assert capsys.readouterr() == ("", "")
    minimize(sum, 3, n_calls=8, verbose=True, direction="maximize")
    output, bar = capsys.readouterr()
    assert output == ""
    assert "8/8" in bar
    assert "best 3" in bar


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
@pytest.mark.parametrize(
    ("stopper", "nfev"),
    [
        (lambda sign: StopAtValue(sign * 4), 5),
        (lambda sign: StopOnNoProgress(3), 9),
        (lambda sign: StopOnNoProgress(3, min_delta=0.5), 8),
        (lambda sign: StopOnNoProgress(1), 4),
    ],
)
def test_stoppers_stop_at_the_right_call(direction, sign, stopper, nfev):
    values, seen = iter([np.nan, 9, 5, 6, 4, 3.9, np.nan, 8, 8, 0]), []
    callbacks = [stopper(sign), lambda result: seen.append(result.nfev)]
    options = {"callback": callbacks, "direction": direction, "n_initial_points": 1}
    result = minimize(lambda x: sign * next(values), 8, **options)
    assert seen == list(range(1, nfev + 1))
    assert repr(stopper(sign)) in result.message


def test_no_call_is_started_that_would_pass_the_deadline(tmp_path, monkeypatch):
    clock = [1.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "time", lambda: clock[0])

    def one_hour(x):
        clock[0] += 3600
        return sum(x)

    run = partial(minimize, one_hour, 8, storage=tmp_path / "run.db")
    results = [run(callback=StopAtDeadline(3600 * hours)) for hours in (2.5, 3.5, 0.5)]
    assert [each.elapsed / 3600 for each in results] == [2, 3, 0]

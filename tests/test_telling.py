"""What `tell`, `cancel` and `fit` accept, refuse and keep. No model is needed for these."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

from binopt import BinaryActiveOptimizer, SpaceExhausted
from binopt.constraints import Linear
from binopt.space import Binary, Categorical, Real


def unmodelled(space=4, **params):
    return BinaryActiveOptimizer(
        space, surrogate=LinearRegression(), n_initial_points=999, random_state=0, **params
    )


@pytest.mark.parametrize("space", [5, Binary((2, 3))])
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        tuple,
        lambda x: x.astype(bool),
        lambda x: x.astype(np.float32),
        torch.tensor,
        lambda x: torch.tensor(x * 1.0, requires_grad=True),
        lambda x: json.loads(json.dumps(x.tolist())),
    ],
)
def test_a_design_is_known_again_in_any_form(space, convert):
    optimizer = unmodelled(space)
    x = optimizer.ask()
    optimizer.tell(convert(x), 1)
    assert optimizer.pending == {}
    assert optimizer.Xi[0].dtype == np.int64
    np.testing.assert_array_equal(optimizer.Xi, [x])


@pytest.mark.parametrize(
    "y", [np.array(2.5), np.array([2.5]), np.float32(2.5), torch.tensor(2.5, requires_grad=True)]
)
def test_a_value_is_read_in_any_form(y):
    optimizer = unmodelled()
    optimizer.tell([0, 1, 0, 1], y)
    assert optimizer.yi == [2.5]


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_failures_are_kept_and_never_win_or_return(direction):
    optimizer = unmodelled(3, direction=direction)
    optimizer.tell(optimizer.ask(6), [None, np.nan, np.inf, -np.inf, pd.NA, 7])
    result = optimizer.get_result()
    assert result.fun == 7
    np.testing.assert_array_equal(result.func_vals, [np.nan] * 5 + [7])
    assert len(np.unique([*optimizer.ask(8), *result.x_iters], axis=0)) == 8


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([0, 1, 0], 1, r"shape \(3,\).*\(4,\)"),
        ([[0, 0, 0, 0], [0, 1, 0]], [1, 2], r"Design 1 has shape \(3,\)"),
        ([[0, 0, 0, 0], [0, 1, 2, 0]], [1, 2], r"Design 1 has 2 at position \[2\]"),
        ([0, 0.5, 0, 0], 1, r"0.5 at position \[1\]"),
        ([0, 0, 0, "Au"], 1, r"'Au' at position \[3\]"),
        ("0101", 1, "shape"),
        (np.eye(4)[:3], [1, 2], "3 design.* 2 value"),
        (np.eye(4), 1, "4 design.* 1 value"),
        (np.eye(4), [[1, 2], [3, 4]], "one number"),
        ([0, 0, 0, 0], [1, 2], "several objectives"),
        (np.eye(4)[:2], [1, "2"], "Value 1: .* is '2'"),
        ([0, 0, 0, 0], 1j, "real number"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_recorded(x, y, message):
    optimizer = unmodelled()
    optimizer.ask(16)
    with pytest.raises(ValueError, match=message):
        optimizer.tell(x, y)
    assert (optimizer.yi, len(optimizer.pending)) == ([], 16)


def test_a_forgotten_value_is_no_failure():
    with pytest.raises(TypeError, match="needs a value"):
        unmodelled().tell([0, 0, 0, 0])


def test_changing_a_design_afterwards_leaves_the_history_alone():
    optimizer, info = unmodelled(), {"log": [1]}
    x = optimizer.ask()
    asked = x.copy()
    x[:] = 9
    np.testing.assert_array_equal(optimizer.pending[0], asked)
    optimizer.tell(x := asked.astype(float), 1, info=info)
    result = optimizer.get_result()
    for design in (x, result.x, result.x_iters[0], optimizer.Xi[0]):
        design[:] = 9
    info["log"].append(2)
    result.infos[0]["log"].append(3)
    np.testing.assert_array_equal(optimizer.get_result().x, asked)
    assert optimizer.get_result().infos == [{"log": [1]}]


def test_trials_are_told_by_number_in_any_order():
    optimizer = unmodelled()
    designs = optimizer.ask(4)
    optimizer.tell(y=5, trial=2, info={"job": np.int64(7)})
    optimizer.tell(None, [6, 7], trial=np.array([3, 0]), info=["d", "a"])
    assert list(optimizer.pending) == [1]
    result = optimizer.get_result()
    assert (result.trials, result.infos) == ([2, 3, 0], [{"job": 7}, "d", "a"])
    np.testing.assert_array_equal(result.x, designs[2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1, 2], "trial": [1, 9]}, "no trial 9"),
        ({"y": 1, "trial": -1}, "no trial -1"),
        ({"y": [1, 2], "trial": [1, 1]}, "twice"),
        ({"y": [1, 2], "trial": [1, 0]}, "replace=True"),
        ({"x": [1, 1, 1, 1], "y": 1, "trial": 1}, "not the design"),
        ({"x": [[1, 1, 1, 1], [0, 0, 0, 0]], "y": [1, 2], "replace": True}, "no earlier value"),
        ({"y": 1, "trial": 1, "info": {"file": open}}, "JSON"),
        ({"y": [1], "trial": [1], "info": ["a", "b"]}, "2 entries"),
    ],
)
def test_a_mistake_about_trials_changes_nothing(arguments, message):
    optimizer = unmodelled()
    optimizer.tell([1, 1, 1, 1], 3)
    optimizer.ask()
    with pytest.raises((TypeError, ValueError), match=message):
        optimizer.tell(**arguments)
    assert (optimizer.yi, list(optimizer.pending)) == ([3], [1])


def test_a_design_told_twice_keeps_both_values_and_replace_corrects_one():
    optimizer, x = unmodelled(), [0, 1, 1, 0]
    optimizer.tell(x, None)
    optimizer.tell(x, 4, replace=True)
    optimizer.tell(x, 6)
    assert optimizer.yi == [4, 6]
    with pytest.raises(ValueError, match=r"trials \[0, 1\]"):
        optimizer.tell(x, 5, replace=True)
    optimizer.tell(y=5, trial=1, replace=True)
    assert optimizer.yi == [4, 5]


def test_a_cancelled_design_is_no_failure_and_may_come_again():
    optimizer = unmodelled(1)
    first, second = optimizer.ask(2)
    optimizer.tell(second, 0)
    with pytest.raises(ValueError, match="Design 1 is not pending"):
        optimizer.cancel([first, second])
    optimizer.cancel(first)
    assert (optimizer.pending, optimizer.yi) == ({}, [0])
    assert optimizer.ask() == first
    optimizer.tell(y=3, trial=0)  # a late result was paid for, and is kept
    assert (list(optimizer.pending), optimizer.yi) == ([2], [0, 3])


@given(st.lists(st.tuples(st.sampled_from(["ask", "tell", "cancel", "pickle"]), st.integers(1, 4))))
def test_any_order_of_calls_hands_each_design_out_once(steps):
    optimizer, out, told = unmodelled(3), [], []
    for action, n in steps:
        if action == "ask" and len(out + told) == 8:
            with pytest.raises(SpaceExhausted):
                optimizer.ask(n)
        elif action == "ask":
            expected = min(n, 8 - len(out + told))
            out += (new := [tuple(x) for x in optimizer.ask(n)])
            assert len(new) == expected
        elif action == "tell":
            optimizer.tell(out[:n], range(len(out[:n])))
            told, out = told + out[:n], out[n:]
        elif action == "cancel":
            optimizer.cancel(out[:n])
            out = out[n:]
        else:
            optimizer = pickle.loads(pickle.dumps(optimizer))
        assert len(set(out + told)) == len(out + told)
        assert [tuple(x) for x in optimizer.pending.values()] == out
        assert [tuple(x) for x in optimizer.Xi] == told


def test_there_is_no_result_before_a_value():
    optimizer = unmodelled()
    with pytest.raises(ValueError, match="no value has been told"):
        optimizer.get_result()
    optimizer.tell(optimizer.ask(2), [None, None])
    with pytest.raises(ValueError, match="all 2 evaluations have failed"):
        optimizer.get_result()


def test_fit_starts_afresh_and_takes_the_space_from_bits():
    optimizer = unmodelled(None).fit(np.eye(3), [1, 2, 3])
    assert optimizer.fit(np.eye(4).reshape(4, 2, 2), [4, 5, 6, 7]) is optimizer
    assert (optimizer.space_.shape, optimizer.yi) == ((2, 2), [4, 5, 6, 7])
    with pytest.raises(ValueError, match="value"):
        optimizer.fit(np.eye(3), [1])
    assert optimizer.yi == [4, 5, 6, 7]


def test_other_data_gets_a_space_to_paste():
    X = [["Ag", "Au"], ["Cu", "Ag"]]
    with pytest.raises(ValueError, match="space=") as caught:
        unmodelled(None).fit(X, [1, 2])
    space = eval(str(caught.value).partition("space=")[2])
    assert unmodelled(space).fit(X, [1, 2]).get_result().x.tolist() == ["Ag", "Au"]


def test_columns_of_a_table_are_matched_by_name():
    table = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]})
    optimizer = unmodelled(None).fit(table, table.a + 10 * table.b)
    np.testing.assert_allclose(optimizer.predict(table[["b", "a"]]), [0, 1, 10, 11], atol=1e-9)
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        optimizer.predict(table.rename(columns={"b": "c"}))


def test_the_first_table_names_the_sites_for_rows_tables_and_results():
    optimizer, table = unmodelled(3), pd.DataFrame({"a": [1], "b": [1], "c": [0]})
    optimizer.tell(table, [1])
    optimizer.tell(table[["c", "b", "a"]], [2])
    optimizer.tell(table[["c", "b", "a"]].iloc[0], 3)
    optimizer.tell(pd.Series([1, 1, 0]), 4)
    assert np.array(optimizer.Xi).tolist() == [[1, 1, 0]] * 4
    assert list(optimizer.get_result().to_dataframe()) == ["a", "b", "c", "y"]


@pytest.mark.parametrize(
    ("space", "first", "columns", "message"),
    [
        (2, None, ["x0", "x1", "x2", "y"], r"\['x2'\] look like sites"),
        (Binary((1, 2)), None, ["x0_0", "x0_1", "x1_0", "x1_1"], "look like sites"),
        ({"mask": Binary(2)}, None, ["mask_0", "mask_1", "mask_2"], "look like sites"),
        (2, ["b1", "b2"], ["b1", "b2", "b3"], "look like sites"),
        (2, [1, 2], [1, 2, 3], "look like sites"),
        (3, None, ["x0", "x1", "y"], r"lacks the columns \['x2'\]"),
    ],
)
def test_a_table_of_another_space_is_refused(space, first, columns, message):
    optimizer = unmodelled(space)
    if first:
        optimizer.tell(pd.DataFrame(0, [0], first), [1])
    table = pd.DataFrame(1, [0], columns)
    for x, y in (table, [2]), (table.iloc[0], 2):
        with pytest.raises(ValueError, match=message):
            optimizer.tell(x, y)
    assert 2 not in optimizer.yi


def test_sites_may_be_numbered_from_one_and_have_notes_beside_them():
    optimizer = unmodelled(2)
    optimizer.tell(pd.DataFrame({"x1": [1], "x2": [0]}), [1])
    optimizer.tell(pd.DataFrame({"run2": [7], "x2": [0], "x": [7], "x1": [1]}), [2])
    assert np.array(optimizer.Xi).tolist() == [[1, 0]] * 2


def test_columns_of_designs_values_and_info_are_told_together():
    optimizer = unmodelled()
    table = pd.DataFrame({"design": optimizer.ask(3), "job": [101, 102, 103]}, index=[7, 8, 9])
    optimizer.tell(table.design, map(sum, table.design), info=table.job)
    assert (optimizer.pending, optimizer.get_result().infos) == ({}, [101, 102, 103])


@pytest.mark.parametrize("dtype", ["Int64", float])
def test_a_blank_in_the_designs_is_named(dtype):
    with pytest.raises(ValueError, match="missing entries"):
        unmodelled(None).fit(pd.DataFrame({"a": [0, 1], "b": [1, None]}, dtype=dtype), [1, 2])


def test_a_results_table_is_read_back_whatever_its_column_order():
    space = Categorical([1, "1", 1.5, None], shape=(2, 2))
    optimizer = unmodelled(space)
    optimizer.tell(designs := optimizer.ask(9), range(9), info="first batch")
    table = optimizer.get_result().to_dataframe()
    assert list(table.columns) == ["x0_0", "x0_1", "x1_0", "x1_1", "y", "info"]
    again = unmodelled(space).fit(table.iloc[:, ::-1], table.y)
    assert repr(again.Xi) == repr(designs)


def test_near_optimal_lists_good_designs_that_differ():
    optimizer = unmodelled(direction="maximize")
    X = [[0, 0, 0, 1], [0, 0, 0, 0], [1, 1, 1, 0], [1, 1, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]]
    optimizer.tell(X, [-10.5, -10, -10.9, -11.5, -10.2, None])
    result = optimizer.get_result()
    assert np.array(result.near_optimal()).tolist() == [X[1], X[0], X[2]]
    assert np.array(result.near_optimal(0, atol=2, min_distance=2)).tolist() == [X[1], X[2]]


def runs(values):
    return pd.DataFrame({"x0": [0, 1, 1], "x1": [1, 0, 1], "y": values}, index=[7, 8, 9])


@pytest.mark.parametrize("method", ["tell", "fit"])
def test_values_in_another_order_than_their_designs_are_refused(method):
    optimizer, table = unmodelled(2), runs([3, 1, 2])
    record, y = getattr(optimizer, method), table["y"].sort_values()
    with pytest.raises(ValueError, match=r"different orders.*y\.loc\[[xX]\.index\]"):
        record(table, y)
    assert optimizer.yi == []
    record(table, y.loc[table.index])
    assert optimizer.get_result().x.tolist() == [1, 0]
    for by_position in (y.to_numpy(), y.reset_index(drop=True)):
        record(table, by_position)
        assert optimizer.yi[-3:] == [1, 2, 3]


def test_values_in_another_order_than_their_trial_numbers_are_refused():
    optimizer, table = unmodelled(2), runs([3, 1, 2]).assign(trial=[0, 1, 2])
    optimizer.ask(3)
    with pytest.raises(ValueError, match="trial and y"):
        optimizer.tell(y=table["y"].sort_values(), trial=table["trial"])


@pytest.mark.parametrize("method", ["tell", "fit"])
@pytest.mark.parametrize("dtype", [float, "Int64", object])
def test_a_blank_in_a_column_is_not_measured_yet_and_in_an_array_a_failure(method, dtype):
    optimizer, table = unmodelled(2), runs([3, None, 2]).astype({"y": dtype})
    record = getattr(optimizer, method)
    record(table, table["y"])
    assert (np.array(optimizer.Xi).tolist(), optimizer.yi) == ([[0, 1], [1, 1]], [3, 2])
    record(table, table["y"].to_numpy())
    np.testing.assert_array_equal(optimizer.yi[-3:], [3, np.nan, 2])


def test_a_dict_of_pandas_columns_is_read_like_a_data_frame():
    optimizer, table = unmodelled(2), runs([3, None, 2])
    optimizer.tell(table, {"y": table["y"]})
    assert optimizer.yi == [3, 2]
    with pytest.raises(ValueError, match="different orders"):
        optimizer.tell(table, {"y": table["y"].sort_values()})


def test_a_masked_value_is_a_failure_and_not_the_number_under_its_mask():
    optimizer = unmodelled()
    optimizer.tell(optimizer.ask(2), np.ma.array([3.0, -999.0], mask=[False, True]))
    optimizer.tell(optimizer.ask(), np.ma.masked_all(3).mean())
    optimizer.tell(optimizer.ask(), {"y": 5, "field": np.ma.array([1, -999], mask=[False, True])})
    np.testing.assert_array_equal(optimizer.yi, [3, np.nan, np.nan, 5])
    np.testing.assert_array_equal(optimizer.get_result().outputs[-1]["field"], [1, np.nan])


def test_a_pending_design_with_a_blank_stays_pending():
    optimizer = unmodelled()
    optimizer.tell(optimizer.ask(3), pd.Series([1, None, 2]))
    assert list(optimizer.pending) == [1]


@pytest.mark.parametrize("block", [Real(0.1, 0.3, shape=3), Real(1e-9, 7, log=True, shape=3)])
@pytest.mark.parametrize("single", [np.float32, lambda x: torch.tensor(x, dtype=torch.float32)])
def test_a_design_in_single_precision_is_the_one_that_was_asked_for(block, single):
    optimizer = unmodelled(block)
    designs = optimizer.ask(4)
    optimizer.tell(single(designs[0]), 1)
    optimizer.tell(single(designs[1]), 2, trial=1)
    optimizer.tell(single(designs[1]), 3, replace=True)
    optimizer.cancel(single(designs[2]))
    assert (list(optimizer.pending), optimizer.yi) == ([3], [1, 3])
    np.testing.assert_array_equal(optimizer.Xi, designs[:2])


def test_repeats_in_single_precision_are_one_design():
    optimizer = unmodelled(Real(0, 1, shape=2))
    first, second = np.float32(optimizer.ask(2))
    for x, y in [(first, 1), (first, 9), (second, 2), (second, 2)]:
        optimizer.tell(x, y)
    assert optimizer.get_result().fun == 2


def test_a_row_with_a_blank_in_a_needed_column_is_not_measured_yet():
    optimizer = unmodelled(objective="a", limits={"b": (0, 9)})
    y = pd.DataFrame({"a": [1, None, 3, 4], "b": [1, 1, None, 1], "note": [1, 1, 1, None]})
    optimizer.tell(np.eye(4), y)
    assert optimizer.yi == [1, 4]


def test_a_nearby_design_is_not_taken_for_the_pending_one():
    optimizer = unmodelled(Real(1e6, 1e6 + 0.05))
    x = optimizer.ask()
    optimizer.tell(1e6 + (x - 1e6) / 2, 1)
    assert list(optimizer.pending) == [0]


def test_a_trial_that_cannot_win_is_named_with_its_rule(caplog):
    rule = Linear(1, low=1, high=1)
    optimizer = unmodelled(Real(0, 1, shape=3), constraints=[rule])
    optimizer.tell([[0.333, 0.333, 0.333], [0.5, 0.5, 0.25], [1, 0, 0]], [1, 0, 2])
    result = optimizer.get_result()
    assert (result.fun, result.excluded) == (1, {1: repr(rule)})
    assert "Trial 1" in caplog.text
    assert "trial 1: Linear" in repr(result)


def test_an_optimizer_and_its_result_can_be_pickled_with_a_lambda():
    optimizer = unmodelled(constraints=[lambda x: x[0] == 1])
    optimizer.tell(optimizer.ask(2), [1, 2])
    copy, result = pickle.loads(pickle.dumps([optimizer, optimizer.get_result()]))
    assert [x[0] for x in copy.ask(8)] == [1] * 6
    assert result.fun == 1
    assert {"to_dataframe", "near_optimal", "fun"} <= set(dir(result))

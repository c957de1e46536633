import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binopt.space import Binary, Categorical, Integer, Real, Space

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)


@given(st.integers(1, 20), shapes, st.integers(0, 99))
def test_a_row_is_the_indices_in_binary_and_in_c_order(n_categories, shape, seed):
    block = Categorical(range(n_categories), shape=shape)
    designs = block.rvs(3, seed)
    width = len(f"{n_categories - 1:b}")
    expected = [[int(bit) for v in np.ravel(x) for bit in f"{v:0{width}b}"] for x in designs]
    np.testing.assert_array_equal(block.transform(designs), expected)
    np.testing.assert_array_equal(block.inverse_transform(expected), designs)


def test_bits_come_as_integers_in_their_shape():
    (design,) = Binary((2, 3)).rvs(1, 0)
    assert (design.dtype, design.shape) == (np.int64, (2, 3))
    assert type(Binary().rvs(1, 0)[0]) is int


def test_categories_keep_their_types():
    values = [1, "1", 1.5, None]
    block = Categorical(values, shape=4)
    (design,) = block.inverse_transform(block.transform([values]))
    assert [(v, type(v)) for v in design] == [(v, type(v)) for v in values]


@pytest.mark.parametrize(
    "design",
    [(1, 0), [True, False], [1.0, 0.0], np.float32([1, 0]), [np.array(1), 0], json.loads("[1, 0]")],
)
def test_a_design_is_known_in_any_form(design):
    np.testing.assert_array_equal(Binary(2).transform([design]), [[1, 0]])


def test_a_number_is_known_after_a_trip_through_single_precision():
    block = Categorical([0.1, 0.2], shape=2)
    np.testing.assert_array_equal(block.transform([np.float32([0.2, 0.1])]), [[1, 0]])


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ([0, 1], r"Design 1 has shape \(2,\)"),
        ([0, 2, 1], r"Design 1 has 2 at position \[1\]"),
        ([0, 1, 0.5], r"0.5 at position \[2\]"),
        ([0, [1], 1], "single values"),
    ],
)
def test_a_bad_design_is_named(design, message):
    with pytest.raises(ValueError, match=message):
        Binary(3).transform([[0, 0, 0], design])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([0, 0, 0, 0], r"shape \(n, 4\)"),
        ([[0, 0, np.nan, 0]], "column 2 is nan"),
        ([[0, 0, 1, 1]], "site 1 holds a code"),
    ],
)
def test_a_bad_row_is_named(rows, message):
    with pytest.raises(ValueError, match=message):
        Categorical(["a", "b", "c"], shape=2).inverse_transform(rows)


@pytest.mark.parametrize(
    ("categories", "error", "message"),
    [
        ("abc", TypeError, "list of values"),
        ({"a", "b"}, TypeError, "list of values"),
        ([], ValueError, "empty"),
        ([1, 1.0], ValueError, "equals an earlier"),
        ([0, np.nan], ValueError, "NaN"),
        ([[0], [1]], ValueError, "single value"),
    ],
)
def test_bad_categories_are_refused(categories, error, message):
    with pytest.raises(error, match=message):
        Categorical(categories)


@pytest.mark.parametrize("shape", [0, -1, 2.0, True, (2, 0), 10_001])
def test_a_bad_shape_is_refused(shape):
    with pytest.raises(ValueError, match=r"positive integers|limit"):
        Binary(shape)


@pytest.mark.parametrize("block", [Binary(3), Binary((2, 3)), Categorical(["a", None], shape=2)])
def test_equality_survives_repr_and_pickle(block):
    assert {eval(repr(block)), pickle.loads(pickle.dumps(block))} == {block}
    assert block != Binary(6)


def outcome(block, designs):
    try:
        levels = block.levels(designs)
    except ValueError as error:
        return str(error)
    return levels.dtype, levels.tolist()


@given(
    st.sampled_from(
        [
            Binary(),
            Binary((1, 2)),
            Categorical([True, False], shape=2),
            Categorical([0.1, 1, 0, "2", 2**53 + 1], shape=2),
            Integer(0, 2, shape=2),
            Real(0, 1, shape=(1, 2)),
        ]
    ),
    st.sampled_from([bool, np.uint8, np.int64, np.float32, float]),
    st.sampled_from([0, 1, 2, -1, 0.1, 2.0**53, 1e305, np.inf, np.nan]),
    st.integers(0, 99),
)
def test_arrays_of_numbers_are_read_and_refused_as_lists_are(block, dtype, odd, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.integers(2, size=(3, *block.shape)).astype(float)
    numbers.flat[rng.integers(numbers.size)] = odd
    with np.errstate(all="ignore"):
        numbers = numbers.astype(dtype, order="F")
    expected = outcome(block, numbers.tolist())
    assert outcome(block, numbers) == outcome(block, list(numbers)) == expected
    assert outcome(block, numbers[:, None]) == outcome(block, numbers[:, None].tolist())


def test_a_masked_site_is_not_read_as_the_number_under_the_mask():
    with pytest.raises(ValueError, match=r"None at position \[1\]"):
        Binary(2).transform(np.ma.array([[0, 1]], mask=[[False, True]]))


@pytest.mark.parametrize(
    ("start", "stop", "step", "n_decimals"),
    [(6, 7.85, 0.1, 1), (-1, 1.05, 0.1, 1), (0, 50, 0.01, 2), (1e-9, 2e-8, 1e-9, 9)],
)
def test_float_categories_lose_their_rounding_noise(start, stop, step, n_decimals):
    noisy = np.arange(start, stop, step)
    typed = [float(f"{value:.{n_decimals}f}") for value in noisy]
    block = Categorical(noisy)
    assert list(block.categories) == typed
    for told in typed, noisy, np.float32(typed):
        assert block.levels(told).ravel().tolist() == list(range(len(noisy)))
    stored = {"blocks": {"type": "categorical", "categories": noisy.tolist()}}
    assert Space.normalize_description(stored) == Space(block).describe()


@pytest.mark.parametrize("values", [[1 / 3, np.pi], [1e-20, 1e-10, 1.0], [0.3, 0.1 + 0.2]])
def test_float_categories_that_are_no_noise_stay(values):
    assert list(Categorical(values).categories) == values


def test_a_table_or_a_vast_range_is_no_list_of_categories():
    with pytest.raises(TypeError, match="descriptors="):
        Categorical(pd.DataFrame({"a": [1, 2], "b": [3, 4]}))
    for values in range(10**9), range(10**30), itertools.count():
        with pytest.raises(ValueError, match="at most 1,000,000 categories"):
            Categorical(values)


@pytest.mark.parametrize("log", [False, True])
def test_a_bound_in_single_precision_is_that_bound(log):
    block = Real(0.01, 0.3, log=log, shape=2)  # float32 rounds 0.01 down, and 0.3 up
    assert block.transform([np.float32([0.01, 0.3])]).tolist() == [[0, 1]]
    with pytest.raises(ValueError, match=r"0\.300001"):
        block.transform([[0.1, 0.300001]])


def test_a_space_with_lambdas_can_be_pickled():
    space = Space(4, constraints=[lambda x: x[0] == 1], canonical=lambda x: np.sort(x))
    again = pickle.loads(pickle.dumps(space))
    assert again.feasible(np.eye(4)).tolist() == [True, False, False, False]
    assert len(set(again.class_keys(np.eye(4)))) == 1

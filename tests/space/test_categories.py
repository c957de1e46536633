"""Descriptors of categories, sequences as strings, and levels of fidelity."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import zscore

from binopt import BinaryActiveOptimizer
from binopt.space import Categorical, Fidelity, Integer, Space

NAMES = list("abcde")
NUMBERS = np.random.default_rng(0).normal(size=(5, 3)) * [1, 1e6, 1e-6]
CLEAN = pd.DataFrame(NUMBERS, index=NAMES)


def through_json(space):
    return Space.from_description(json.loads(json.dumps(space.describe(), sort_keys=True)))


@pytest.mark.parametrize("n_columns", [1, 3, 200])
def test_components_keep_the_distances_of_standardised_columns(n_columns):
    table = np.random.default_rng(0).normal(size=(8, n_columns)) * np.arange(1, n_columns + 1)
    block = Categorical(range(8), descriptors=table)
    expected = pdist(zscore(table)) / n_columns**0.5
    np.testing.assert_allclose(pdist(block.descriptors), expected, atol=1e-5)
    assert through_json(Space(block)) == Space(block) != Space(Categorical(range(8)))


@pytest.mark.parametrize(
    "table",
    [
        CLEAN.iloc[::-1],
        CLEAN.rename_axis("smiles").reset_index(),
        CLEAN.reset_index(drop=True),
        CLEAN.map(repr),
        CLEAN.T.to_dict("list"),
        NUMBERS.tolist(),
        CLEAN.assign(text=list("vwxyz"), same=0.1, blank=None, copy=-3 * CLEAN[0] + 1),
        pd.concat([CLEAN, CLEAN, pd.DataFrame([[9e9, None, 1]], index=["other"])]),
    ],
    ids=lambda table: type(table).__name__,
)
def test_a_table_is_taken_as_it_comes(table):
    expected = Categorical(NAMES, descriptors=NUMBERS).descriptors
    np.testing.assert_allclose(Categorical(NAMES, descriptors=table).descriptors, expected)


def test_a_missing_entry_is_the_mean_of_its_column():
    block = Categorical(list("abc"), descriptors=pd.Series({"a": 1, "b": "n/a", "c": 5}))
    np.testing.assert_allclose(block.descriptors[:, 0], [1.5**0.5, 0, -(1.5**0.5)], atol=1e-6)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN.drop("c"), r"no row for the categories \['c'\]"),
        (CLEAN.rename(index={"c": "C"}).reset_index(), r"no row for the categories \['c'\]"),
        (pd.concat([CLEAN, CLEAN[:1] + 1]), "two different rows for the category 'a'"),
        (NUMBERS[:4], r"each of the 5 categories"),
        ("table.csv", r"each of the 5 categories"),
        (np.ones((5, 2)), "no column of numbers that differ"),
    ],
)
def test_bad_descriptors_are_named(table, message):
    with pytest.raises(ValueError, match=message):
        Categorical(NAMES, descriptors=table)


def test_a_sequence_may_be_one_string():
    block = Categorical(list("ADGV"), shape=4)
    expected = block.transform([list("VDGV"), list("AAAA")])
    np.testing.assert_array_equal(block.transform(["VDGV", "AAAA"]), expected)
    np.testing.assert_array_equal(Space({"s": block}).transform([{"s": "VDGV"}]), expected[:1])
    for wrong, message in ("VDG", r"Design 1 has shape \(3,\)"), ("VDGX", r"'X' at position \[3\]"):
        with pytest.raises(ValueError, match=message):
            block.transform(["AAAA", wrong])


SEQUENCE = Categorical(list("ADGV"), shape=4)


@pytest.mark.parametrize(
    ("blocks", "designs"),
    [
        (SEQUENCE, ["VDGV", "AAAA"]),
        (SEQUENCE, np.array(["VDGV", "AAAA"])),
        (SEQUENCE, pd.Series(["VDGV", "AAAA"], index=[7, 3])),
        (SEQUENCE, pd.DataFrame({"variant": ["VDGV", "AAAA"]})),
        ([SEQUENCE, Integer(0, 9)], [["VDGV", 1], ["AAAA", 2]]),
        ({"n": Integer(0, 9), "s": SEQUENCE}, [{"s": "VDGV", "n": 1}, {"s": "AAAA", "n": 2}]),
        ({"n": Integer(0, 9), "s": SEQUENCE}, pd.DataFrame({"s": ["VDGV", "AAAA"], "n": [1, 2]})),
    ],
)
def test_strings_can_be_told(blocks, designs):
    optimizer = BinaryActiveOptimizer(blocks)
    optimizer.tell(designs, [1, 2])
    is_one_column = getattr(designs, "shape", None) == (2, 1)
    second = getattr(designs, "iloc", designs)[1]
    optimizer.tell("AAAA" if is_one_column else second, 3)
    told = optimizer.space_.flatten(optimizer.Xi)
    assert ["".join(v for v in x if isinstance(v, str)) for x in told] == ["VDGV", "AAAA", "AAAA"]


def test_fidelity():
    space = Space({"x": 3, "mesh": Fidelity({64: 20, 16: 1, 32: 4.5})})
    again = through_json(space)
    assert (again, again.fidelity, Space(3).fidelity) == (space, "mesh", None)
    block = again.blocks[1]
    assert (block.categories, block.costs.tolist(), block.target) == ((64, 16, 32), [20, 1, 4.5], 0)
    assert eval(repr(block)) == block != Fidelity({64: 20, 16: 2, 32: 4.5})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda f: Fidelity({"fine": 1}), "two or more levels"),
        (lambda f: Fidelity(["coarse", "fine"]), "two or more levels"),
        (lambda f: Fidelity({"a": 0, "b": 1}), "above 0"),
        (lambda f: Fidelity({"a": np.nan, "b": 1}), "above 0"),
        (lambda f: Fidelity({"a": 1, "b": 1}), "must cost the most"),
        (lambda f: Space([3, f]), "dict space"),
        (lambda f: Space({"f": f}), "a block to optimize"),
        (lambda f: Space({"x": 3, "f": f, "g": f}), "at most one"),
    ],
)
def test_a_bad_fidelity_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make(Fidelity({"coarse": 1, "fine": 20}))

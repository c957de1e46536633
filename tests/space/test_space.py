import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from binopt import BinaryActiveOptimizer
from binopt.space import Binary, Categorical, Space, as_space


def categories(n_categories, n_sites):
    return Space(Categorical(range(n_categories), shape=n_sites))


spaces = st.builds(categories, st.integers(1, 6), st.integers(1, 4))
rngs = st.integers(0, 99).map(np.random.default_rng)


def designs(space, rows):
    return [tuple(design) for design in space.inverse_transform(rows)]


def every_design(space):
    return list(itertools.product(space.block.categories, repeat=space.n_sites))


def distance(a, b):
    return sum(x != y for x, y in zip(a, b, strict=True))


@given(spaces, st.integers(0, 40), st.integers(0, 2000))
def test_enumerate_is_lexicographic(space, start, stop):
    assert space.size == len(every_design(space))
    assert designs(space, space.enumerate(start, stop)) == every_design(space)[start:stop]


@given(st.sampled_from([(2, 62), (2, 1000), (3, 40), (300, 8)]), st.integers(0, 2**62 - 1))
def test_a_row_has_the_digits_of_its_number(shape, number):
    space = categories(*shape)
    (digits,) = designs(space, space.rows_at(np.array([number])))
    assert sum(int(d) * shape[0] ** place for place, d in enumerate(digits[::-1])) == number


@given(spaces, rngs)
def test_keys_and_distances_follow_the_designs(space, rng):
    rows = space.sample(6, rng)
    listed, keys = designs(space, rows), space.keys(rows)
    expected = [[distance(a, b) for b in listed] for a in listed]
    np.testing.assert_array_equal(space.distances(rows, rows), expected)
    np.testing.assert_array_equal([[a == b for b in keys] for a in keys], np.equal(expected, 0))
    assert space.keys(np.asfortranarray(rows)) == keys


@pytest.mark.parametrize("draw", ["sample", "rvs"])
def test_draws_are_uniform(draw):
    space, rng = categories(3, 2), np.random.default_rng(0)
    rows = space.sample(2000, rng) if draw == "sample" else space.transform(space.rvs(2000, rng))
    _, counts = np.unique(rows, axis=0, return_counts=True)
    assert len(counts) == 9
    assert chisquare(counts).pvalue > 0.01


@given(spaces, rngs, st.integers(0, 30), st.integers(0, 60))
def test_sample_new_gives_new_rows_while_there_are_any(space, rng, n, n_taken):
    taken = set(space.keys(space.sample(n_taken, rng)))
    rows = space.check_rows(space.sample_new(n, taken, rng))
    assert len(set(space.keys(rows)) - taken) == len(rows) == min(n, space.size - len(taken))


@given(spaces, rngs)
def test_repair_rounds_and_changes_only_unused_codes(space, rng):
    space.check_rows(space.repair(rng.normal(0.5, 1, (20, space.n_columns)), rng))
    rows = space.sample(5, rng)
    blurred = rows + rng.uniform(-0.4, 0.4, rows.shape)
    np.testing.assert_array_equal(space.repair(blurred, rng), rows)


@given(spaces, rngs)
def test_mutate_changes_that_many_sites(space, rng):
    rows, counts = space.sample(6, rng), np.arange(6)
    changed = map(distance, designs(space, rows), designs(space, space.mutate(rows, rng, counts)))
    assert list(changed) == np.minimum(counts, space.n_sites * (space.size > 1)).tolist()


@given(spaces, rngs)
def test_neighbors_are_the_designs_one_site_away(space, rng):
    rows = space.sample(1, rng)
    (design,) = designs(space, rows)
    expected = [other for other in every_design(space) if distance(design, other) == 1]
    assert sorted(designs(space, space.neighbors(rows[0]))) == expected
    assert space.n_neighbors == len(expected)


@given(spaces, rngs, st.integers(0, 99))
def test_any_run_of_steps_covers_the_neighbors(space, rng, first):
    rows = np.repeat(space.sample(1, rng), space.n_neighbors, axis=0)
    stepped = space.step(rows, first + np.arange(space.n_neighbors))
    assert len(set(space.keys(stepped))) == space.n_neighbors
    assert all(d == 1 for d in map(distance, designs(space, rows), designs(space, stepped)))


@given(spaces, rngs)
def test_mix_takes_whole_sites(space, rng):
    rows, others = space.sample(5, rng), space.sample(5, rng)
    mask = rng.random((5, space.n_sites)) < 0.5
    expected = np.where(mask, designs(space, others), designs(space, rows))
    np.testing.assert_array_equal(designs(space, space.mix(rows, others, mask)), expected)


@pytest.mark.parametrize(("n_categories", "free"), [(1, False), (2, True), (3, False), (4, True)])
def test_is_free_bits(n_categories, free):
    assert categories(n_categories, 2).is_free_bits == free


def test_site_names():
    assert Space(2).site_names == ["x0", "x1"]
    assert Space(Binary((1, 2))).site_names == ["x0_0", "x0_1"]


def test_as_space():
    space = Space(3)
    assert as_space(space) is space
    assert {as_space(np.int64(3)), as_space(Binary(3))} == {space}
    assert repr(space) == "Space(Binary(3))"


@pytest.mark.parametrize(
    ("blocks", "message"), [((4, 10), r"Binary\(\(4, 10\)\)"), (True, "not True"), (2.0, "not 2.0")]
)
def test_what_is_no_space_is_refused(blocks, message):
    with pytest.raises(TypeError, match=message):
        Space(blocks)


def test_telling_on_the_command_line_loads_none_of_scipys_modules(tmp_path):
    study = str(tmp_path / "run.db")
    BinaryActiveOptimizer(3, storage=study).tell([0, 1, 0], None)
    code = (
        "import sys, scipy; from binopt.cli import main\n"
        "try: main(['tell', sys.argv[1], '0', '3', '--replace'])\n"
        "finally: print([name for name in scipy.__all__ if f'scipy.{name}' in sys.modules])"
    )
    command = [sys.executable, "-c", code, study]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    assert BinaryActiveOptimizer(storage=study).yi == [3]
    assert output.strip() == b"[]"

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from binopt.objectives import AlloyLattice, Problem, get_benchmark
from binopt.space import Integer, Real

BASES = {
    "sc": [(0, 0, 0)],
    "bcc": [(0, 0, 0), (0.5, 0.5, 0.5)],
    "fcc": [(0, 0, 0), (0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0)],
}


@pytest.mark.parametrize(
    ("indices", "expected"), [(np.arange(128) % 4, 4.06), (np.arange(128) // 32, 5.41925)]
)
def test_reference_values(indices, expected):
    design = np.array(["Al", "Ti", "Cr", "Mo"])[indices].reshape(4, 4, 4, 2)
    assert get_benchmark("alloy")(design) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("lattice", BASES)
@pytest.mark.parametrize("n_shells", [1, 8])
def test_agrees_with_a_sum_over_all_pairs_of_atoms(lattice, n_shells):
    rng, n_cells = np.random.default_rng(0), (1, 2, 3)
    energies = rng.normal(size=(n_shells, 3, 3))
    energies += energies.mT
    problem = AlloyLattice(range(3), energies, n_cells=n_cells, lattice=lattice)
    (design,) = problem.space.rvs(1, 0)

    atoms = [(np.add(i[:3], BASES[lattice][i[3]]), kind) for i, kind in np.ndenumerate(design)]
    images = np.array(list(itertools.product(range(-5, 6), repeat=3))) * n_cells
    pairs = list(itertools.product(atoms, repeat=2))
    squares = np.array([((a[0] - b[0] + images) ** 2).sum(axis=1) for a, b in pairs])
    total = sum(
        energies[shell, a[1], b[1]] * n
        for shell, square in enumerate(np.unique(squares)[1 : n_shells + 1])
        for (a, b), n in zip(pairs, (squares == square).sum(axis=1), strict=True)
    )
    assert problem(design) == pytest.approx(total / (2 * len(atoms)))


def test_the_space_holds_the_composition():
    problem = AlloyLattice(["Fe", "C"], np.eye(2), n_cells=2, composition={"C": 3, "Fe": 13})
    designs = problem.space.rvs(5, 0)
    assert [Counter(x.flat) for x in designs] == [{"Fe": 13, "C": 3}] * 5
    values = problem.evaluate_rows(problem.space.transform(designs))
    assert values.tolist() == list(map(problem, designs))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pair_energies": [[0, 1], [2, 0]]}, "pair of A and B has both 1.0 and 2.0"),
        ({"pair_energies": np.eye(3)}, "2 × 2"),
        ({"composition": [0.5, 0.5]}, "add up to 128"),
        ({"composition": {"A": 128}}, "each of"),
        ({"n_cells": 1, "lattice": "sc"}, "give a composition"),
        ({"n_cells": (2, 2)}, "one number or three"),
        ({"n_cells": 1000}, "limit"),
        ({"lattice": "hcp"}, "choose from"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        AlloyLattice(["A", "B"], **{"pair_energies": np.eye(2)} | arguments)


def test_a_problem_may_have_a_dict_of_blocks():
    class Product(Problem):
        def __init__(self):
            self.space = {"n": Integer(2, 9), "size": Real(1, 100, log=True)}

        def _evaluate(self, levels):
            return levels.prod(axis=1)

    assert Product()({"n": 3, "size": 2.5}) == 7.5
    assert Product().evaluate_rows([[1, 0.5]]).tolist() == [90]


@pytest.mark.parametrize(
    ("lattice", "nearest"), [("sc", 1), ("bcc", 3**0.5 / 2), ("fcc", 0.5**0.5)]
)
def test_positions_are_in_cells_and_in_the_order_of_a_design(lattice, nearest):
    alloy = AlloyLattice(["Cu", "Zn"], [[0, -1], [-1, 0]], n_cells=(2, 3, 4), lattice=lattice)
    assert pdist(alloy.positions).min() == pytest.approx(nearest)
    assert alloy.positions.reshape(*alloy.space.shape, 3)[1, 2, 3, 0].tolist() == [1, 2, 3]

"""The order of the atoms in an alloy of fixed composition, under pair energies."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt.constraints import Count
from binopt.objectives._checks import count
from binopt.objectives._problem import Problem
from binopt.objectives._types import Reals
from binopt.space import Categorical, Levels, Space, Values

MAX_SHELLS = 8
_REACH = 4  # cells; enough for MAX_SHELLS in each lattice
# The sites of a cubic cell, in halves of its edge.
_BASES = {
    "sc": [(0, 0, 0)],
    "bcc": [(0, 0, 0), (1, 1, 1)],
    "fcc": [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)],
}


class AlloyLattice(Problem):
    """The energy per site of a periodic cubic lattice: ``Σ_sites Σ_neighbours V / (2 N)``.

    A design names the element at each site, in the shape ``(*n_cells, sites of a cell)``. The
    space holds the composition fixed.

    Parameters
    ----------
    elements : list of str
        Their names.
    pair_energies : array-like of shape (n_shells, n_elements, n_elements)
        V for first neighbours, second neighbours and so on, up to 8 shells. Each matrix is
        symmetric. A single matrix stands for first neighbours alone.
    n_cells : int or three ints, default=4
        The cubic cells along each axis.
    composition : dict or list of int, optional
        The number of atoms of each element. By default all have the same.
    lattice : {"bcc", "fcc", "sc"}, default="bcc"
        The sites of a cell are its corner, and then for "bcc" its centre, and for "fcc" the
        centres of the faces across the first, second and third axis.

    Attributes
    ----------
    space : Space
        A `Categorical` of the elements, with a `Count` for each.

    Examples
    --------
    >>> brass = AlloyLattice(["Cu", "Zn"], [[0, -1], [-1, 0]], n_cells=2)
    >>> brass(np.resize(["Cu", "Zn"], (2, 2, 2, 2)))  # each atom has 8 unlike neighbours
    -4.0
    """

    _chunk_size = 256

    def __init__(
        self,
        elements: Sequence[str],
        pair_energies: ArrayLike,
        *,
        n_cells: int | Sequence[int] = 4,
        composition: Mapping[str, int] | Sequence[int] | None = None,
        lattice: Literal["bcc", "fcc", "sc"] = "bcc",
    ) -> None:
        if lattice not in list(_BASES):
            raise ValueError(f"Unknown lattice {lattice!r}; choose from {list(_BASES)}.")
        sides: Any = n_cells if np.ndim(n_cells) else [n_cells] * 3
        if len(sides) != 3:
            raise ValueError(f"n_cells must be one number or three, not {n_cells!r}.")
        self.lattice = lattice
        self.n_cells = tuple(count("n_cells", side, 10_000) for side in sides)
        block = Categorical(elements, shape=(*self.n_cells, len(_BASES[lattice])))
        self.elements = block.categories
        self.pair_energies = _checked_energies(pair_energies, self.elements)
        self.composition = _checked_composition(composition, self.elements, block.n_sites)
        counts = [Count(element, low=n, high=n) for element, n in self.composition.items()]
        self.space = Space(block, constraints=counts)
        basis = np.array(_BASES[lattice])
        self._shells = _neighbors(basis, self.n_cells, len(self.pair_energies))

    @property
    def positions(self) -> Reals:
        """Where each site of a flattened design is, in cells, as an array of (sites, 3)."""
        return _sites(np.array(_BASES[self.lattice]), self.n_cells) / 2

    def _evaluate(self, levels: Levels) -> Values:
        total = np.zeros(len(levels))
        for energies, shell in zip(self.pair_energies, self._shells, strict=True):
            for neighbors in shell:
                total += energies[levels, levels[:, neighbors]].sum(axis=1)
        return total / (2 * self.space.n_sites)

    def __repr__(self) -> str:
        return f"<AlloyLattice of {self.composition} on {self.n_cells} {self.lattice} cells>"


def _sites(basis: NDArray[np.int64], n_cells: tuple[int, ...]) -> NDArray[np.int64]:
    """Return the position of each site, in halves of a cell."""
    corners = 2 * np.indices(n_cells).reshape(3, -1).T
    return (corners[:, None] + basis).reshape(-1, 3)


def _neighbors(
    basis: NDArray[np.int64], n_cells: tuple[int, ...], n_shells: int
) -> list[NDArray[np.int64]]:
    """Return for each shell the site at each of its vectors from each site: (vectors, sites)."""
    positions, period = _sites(basis, n_cells), 2 * np.array(n_cells)
    site_at = np.empty(period, dtype=np.int64)
    site_at[*positions.T] = np.arange(len(positions))

    vectors = _sites(basis, (2 * _REACH + 1,) * 3) - 2 * _REACH
    lengths = (vectors**2).sum(axis=1)
    shells = (vectors[lengths == length] for length in np.unique(lengths)[1 : n_shells + 1])
    return [site_at[*np.moveaxis((shell[:, None] + positions) % period, 2, 0)] for shell in shells]


def _checked_energies(given: ArrayLike, elements: tuple[Any, ...]) -> NDArray[np.float64]:
    n = len(elements)
    expected = f"pair_energies must be 1 to {MAX_SHELLS} matrices of {n} × {n} finite numbers"
    try:
        energies = np.array(given, dtype=float, ndmin=3)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected}, not {given!r}.") from error
    if energies.shape[1:] != (n, n) or not 1 <= len(energies) <= MAX_SHELLS:
        raise ValueError(f"{expected}, not of shape {energies.shape}.")
    if not np.isfinite(energies).all():
        raise ValueError(f"{expected}, without NaN or infinity.")
    for shell, i, j in np.argwhere(~np.isclose(energies, energies.mT, atol=0)):
        raise ValueError(
            f"pair_energies must be symmetric, but in shell {shell + 1} the pair of {elements[i]} "
            f"and {elements[j]} has both {energies[shell, i, j]} and {energies[shell, j, i]}."
        )
    energies.flags.writeable = False
    return energies


def _checked_composition(given: Any, elements: tuple[Any, ...], n_sites: int) -> dict[Any, int]:
    if given is None:
        if n_sites % len(elements):
            raise ValueError(
                f"{n_sites} sites cannot hold equal numbers of {len(elements)} elements; "
                "give a composition."
            )
        given = [n_sites // len(elements)] * len(elements)
    if not isinstance(given, Mapping) and np.shape(given) == (len(elements),):
        given = dict(zip(elements, given, strict=True))
    if not isinstance(given, Mapping) or given.keys() != set(elements):
        raise ValueError(f"composition needs a number for each of {list(elements)}, not {given!r}.")
    atoms = [given[element] for element in elements]
    if any(not isinstance(n, Integral) or int(n) < 0 for n in atoms) or sum(atoms) != n_sites:
        raise ValueError(
            f"composition must be whole numbers of atoms that add up to {n_sites}, not {given!r}."
        )
    return dict(zip(elements, map(int, atoms), strict=True))

"""A model's quadratic form, and the compiled searches on it as operations on rows."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from binopt.solvers import _kernels
from binopt.solvers._base import Search
from binopt.solvers._models import Predictor, Quadratic
from binopt.space import Rows, Space, Values

_DESCENT = np.zeros(4)  # sweeps at zero temperature; one tries only some of the paired moves
_THINNING = 4  # under sums only every fourth sweep is made, as each takes four times as long


def can_compile(model: Predictor, space: Space) -> bool:
    """Return whether the compiled searches apply to this model, fitted or not, on this space."""
    is_uniform = space.is_bit.all() and len({block.n_levels for block in space.blocks}) == 1
    return isinstance(model, Quadratic) and (
        space.is_free_sites or bool(space.has_only_sums and is_uniform)
    )


class Qubo:
    """The energy ``x @ linear + x @ coupling @ x / 2`` of the model of a search.

    It leaves out the offset and is measured in `unit`, the largest term, so every row that a
    solver returns is scored by the model itself.
    """

    def __init__(self, search: Search) -> None:
        self.search = search
        self._space = search.space
        matrix = np.asarray(cast(Quadratic, search.model).to_qubo()[0], dtype=float)
        if matrix.shape != (shape := (search.space.n_columns,) * 2):
            raise ValueError(
                f"to_qubo() gave a matrix of shape {matrix.shape}; {search.space!r} needs {shape}."
            )
        if not np.isfinite(matrix).all():
            raise ValueError("to_qubo() gave a matrix that holds NaN or infinity.")
        self.unit = float(np.abs(matrix).max()) or 1.0
        matrix = matrix / self.unit
        self.linear = matrix.diagonal().copy()
        self.coupling = np.ascontiguousarray(matrix + matrix.T)
        np.fill_diagonal(self.coupling, 0.0)

    @property
    def _terms(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        block: Any = self._space.blocks[0]
        return self.linear, self.coupling, block.codes

    def energies(self, rows: Rows) -> Values:
        """Return the energy of each row."""
        return rows @ self.linear + np.einsum("ij,ij->i", rows @ self.coupling, rows) / 2

    def costs(self, rows: Rows) -> NDArray[np.float64]:
        """Return the change of energy on giving each site of each row its next category."""
        return _kernels.costs(*self._terms, self._space.decode(rows))

    def descend(self, rows: Rows) -> Rows:
        """Return the local minimum below each row."""
        if self._space.sums:
            return self._anneal_within_sums(rows, _DESCENT)
        levels = self._space.decode(rows)
        _kernels.descend(*self._terms, levels)
        return self._space.encode(levels)

    def anneal(self, rows: Rows, temperatures: Values) -> Rows:
        """Return the best row of a Metropolis chain from each row, at one sweep a temperature."""
        if self._space.sums:
            return self._anneal_within_sums(rows, temperatures[::_THINNING].copy())
        levels = self._space.decode(rows)
        _kernels.anneal(*self._terms, levels, temperatures, self.search.rng)
        return self._space.encode(levels)

    def _anneal_within_sums(self, rows: Rows, temperatures: Values) -> Rows:
        sums, levels = self._space.sums, self._space.decode(rows)
        assert sums is not None
        bounds = sums.table, sums.low - sums.tolerance / 2, sums.high + sums.tolerance / 2
        _kernels.anneal_within_sums(*self._terms, levels, temperatures, *bounds, self.search.rng)
        return self._space.encode(levels)

    def score_around(self, rows: Rows) -> None:
        """Score the best allowed rows at or around `rows`, the starts and the excluded rows.

        The best allowed row is a local minimum or lies next to a better row, which is then an
        excluded one. So a search need only find the minima, and can leave exclusion to this.
        """
        search = self.search
        if self._space.sums:
            search.polish(np.vstack([search.starts, rows]))
            return
        rows = np.vstack([search.excluded_rows, search.starts, rows])
        tags = search.rng.integers(2**63, size=(self._space.n_sites, len(self._terms[2])))
        levels = _kernels.best_first(
            *self._terms,
            self._space.decode(rows),
            self.energies(rows),
            len(search.excluded_rows),
            min(search.n_kept, search.space.size),
            tags,
        )
        if len(levels):
            search.score(self._space.encode(levels))

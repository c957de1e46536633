"""The base class of all problems."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from binopt._blas import one_blas_thread
from binopt.objectives._errors import Errors
from binopt.objectives._types import Outputs
from binopt.space import Design, Levels, Space, Values


class Problem(ABC):
    """A function to minimise, together with the space of its designs.

    A subclass sets `space` and implements ``_evaluate``, which takes checked levels: for each
    site the index of its category, or its number. A list or dict of blocks becomes a `Space`,
    whose ``site_slices`` say which levels belong to each block.

    Attributes
    ----------
    space : block or Space
        What a design is, with any constraints and canonical form. An infeasible design has a
        value too.
    """

    space: Any
    _chunk_size = 4096  # designs in one task; this bounds the temporary arrays of a large batch

    def __call__(self, design: Design) -> float:
        """Return the value of one design."""
        return float(self._evaluate(self.space.levels([design]))[0])

    def outputs(self, design: Design) -> dict[str, Any]:
        """Return all that the simulator says about one design, as a dict of numbers and arrays."""
        return {"y": self(design)}

    def score(self, outputs: Mapping[str, Any]) -> Any:
        """Return the value that follows from `outputs`, without simulating.

        ``score(outputs(design))`` equals ``problem(design)``. Outputs with further leading axes
        give an array of values.
        """
        return outputs["y"]

    def evaluate_rows(self, rows: ArrayLike, *, n_jobs: int | None = None) -> Values:
        """Return the values of many designs, given as rows.

        Parameters
        ----------
        rows : array-like of shape (n, space.n_columns)
            Designs as ``space.transform`` codes them.
        n_jobs : int, optional
            The number of threads, counted as in joblib: one by default, -1 for one a core.

        Returns
        -------
        ndarray of shape (n,)
        """
        levels = self.space.decode(self.space.check_rows(rows))
        size = self._chunk_size
        chunks = [levels[start : start + size] for start in range(0, len(levels), size)]
        n_threads = min(effective_n_jobs(n_jobs), len(chunks))
        if n_threads <= 1:
            return np.concatenate([*map(self._evaluate, chunks)] or [np.empty(0)])
        with one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
            return np.concatenate(list(pool.map(self._evaluate, chunks)))

    def __setattr__(self, name: str, value: object) -> None:
        # Lookup tables are computed from the parameters once, so a change would have no effect.
        if name in vars(self):
            raise AttributeError(f"{name} is fixed; make a new {type(self).__name__} instead.")
        if name == "space" and isinstance(value, list | dict):
            value = Space(value)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.space!r}>"

    def _simulate_with_errors(self, levels: Levels, errors: Errors) -> Outputs:
        """Return the outputs of one design, with one entry for each sample of `errors`."""
        raise ValueError(f"{type(self).__name__} has no thicknesses or edges for errors to act on.")

    @abstractmethod
    def _evaluate(self, levels: Levels) -> Values:
        """Return the value of each design, from the level of each of its sites."""


class Simulator(Problem):
    """A problem whose value is computed from outputs, such as a spectrum."""

    def outputs(self, design: Design) -> dict[str, Any]:
        """Return all that the simulator says about one design, as a dict of numbers and arrays."""
        batch = self._simulate(self.space.levels([design]))
        return {name: each[0] if each.ndim > 1 else each.item() for name, each in batch.items()}

    def _evaluate(self, levels: Levels) -> Values:
        return self.score(self._simulate(levels))

    @abstractmethod
    def _simulate(self, levels: Levels) -> Outputs:
        """Return each output as an array, with one entry for each design."""

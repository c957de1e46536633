"""The base class of all problems."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from binopt._blas import one_blas_thread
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
            return np.concatenate([np.empty(0), *map(self._evaluate, chunks)])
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

    @abstractmethod
    def _evaluate(self, levels: Levels) -> Values:
        """Return the value of each design, from the level of each of its sites."""

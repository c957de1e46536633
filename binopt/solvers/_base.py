"""What all solvers share: the contract of `solve`, and the record of the best rows seen."""

from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from binopt.space import Rows, Seed, Space, SpaceLike, Values, as_space

_RENEWAL_ROUNDS = 3


class Search:
    """One call of `Solver.solve`: the problem, and the best distinct rows scored so far.

    Attributes
    ----------
    model : object
        What is minimised.
    space : Space
        The source of every row.
    n : int
        How many rows are wanted.
    rng : numpy.random.Generator
        The source of every random number.
    starts, excluded_rows : ndarray
        The caller's promising rows, and the rows that may be visited but not returned.
    excluded : set of bytes
        The keys of `excluded_rows`.
    rows, values : ndarray
        The best rows so far, best first, and their values.
    """

    def __init__(
        self,
        model: Any,
        space: Space,
        n: int,
        exclude: Rows,
        starts: Rows,
        rng: np.random.Generator,
    ) -> None:
        self.model = model
        self.space = space
        self.n = n
        self.rng = rng
        self.starts = starts
        self.excluded_rows = exclude
        self.excluded = set(space.keys(exclude))
        self.rows: Rows = np.empty((0, space.n_columns))
        self.values: Values = np.empty(0)
        self._renewed: set[bytes] = set()

    def population(self, size: int) -> Rows:
        """Return `size` rows to start from: the caller's starts, then random ones."""
        starts = self.starts[:size]
        return np.vstack([starts, self.space.sample(size - len(starts), self.rng)])

    def renew(self, rows: Rows) -> Rows:
        """Return `rows`, with those that are excluded or came here before moved a few sites on.

        A population that has converged would otherwise spend its budget on the same rows.
        """
        rows, stale = rows.copy(), np.arange(len(rows))
        for _ in range(_RENEWAL_ROUNDS):
            keys = self.space.keys(rows[stale])
            stale = stale[[not self._claim(key) for key in keys]]
            if not len(stale):
                break
            rows[stale] = self.space.mutate(rows[stale], self.rng)
        return rows

    def _claim(self, key: bytes) -> bool:
        is_new = key not in self._renewed and key not in self.excluded
        self._renewed.add(key)
        return is_new

    def predict(self, rows: Rows) -> Values:
        """Return the model's values, in one call, with NaN as the worst possible."""
        values = np.asarray(self.model.predict(rows), dtype=float).reshape(len(rows))
        return np.where(np.isnan(values), np.inf, values)

    def score(self, rows: Rows) -> Values:
        """Return the model's values, and record the rows as candidates."""
        values = self.predict(rows)
        self.record(rows, values)
        return values

    def record(self, rows: Rows, values: Values) -> None:
        """Keep those of `rows` that are among the `n` best distinct, allowed rows so far."""
        if len(self.values) == self.n:
            better = values < self.values[-1]
            if not better.any():
                return
            rows, values = rows[better], values[better]
        rows, values = np.vstack([self.rows, rows]), np.concatenate([self.values, values])
        keys = self.space.keys(rows)
        kept: dict[bytes, int] = {}
        for index in np.argsort(values, kind="stable").tolist():
            if keys[index] not in self.excluded:
                kept.setdefault(keys[index], index)
                if len(kept) == self.n:
                    break
        best = list(kept.values())
        self.rows, self.values = rows[best], values[best]


class Solver(BaseEstimator, ABC):
    """Base class of the searches for a model's minimum.

    A subclass stores its parameters as a scikit-learn estimator does, and implements `search`.
    """

    def solve(
        self,
        model: Any,
        space: SpaceLike,
        n: int = 1,
        *,
        exclude: ArrayLike | None = None,
        starts: ArrayLike | None = None,
        random_state: Seed = None,
    ) -> tuple[Rows, Values]:
        """Minimise ``model.predict`` over a space.

        Parameters
        ----------
        model : object
            A fitted regressor on rows.
        space : int, Binary, Categorical or Space
            Where to search.
        n : int, default=1
            The most rows to return.
        exclude : array-like of shape (n_excluded, n_columns), optional
            Rows that must not be returned.
        starts : array-like of shape (n_starts, n_columns), optional
            Promising rows to start from, best first.
        random_state : int or numpy.random.Generator, optional
            Makes the search repeatable.

        Returns
        -------
        rows : ndarray of shape (n_found, n_columns)
            At most `n` distinct rows of the space, best first.
        values : ndarray of shape (n_found,)
            The model's value at each.
        """
        search = self._prepare(model, space, n, exclude, starts, random_state)
        self.search(search)
        if len(search.rows) < n:
            # The search met too few allowed rows, as happens when a space is nearly used up.
            taken = search.excluded.union(search.space.keys(search.rows))
            if len(rest := search.space.sample_new(n - len(search.rows), taken, search.rng)):
                search.score(rest)
        return search.rows, search.values

    def check(self, model: Any, space: Space) -> None:
        """Raise ValueError, naming what would work, if this solver cannot run as set.

        The optimizer calls this before the first simulation, so `model` may be unfitted.
        """

    @abstractmethod
    def search(self, search: Search) -> None:
        """Look for low values, passing every candidate to ``search.score``."""

    def _prepare(
        self,
        model: Any,
        space: SpaceLike,
        n: int,
        exclude: ArrayLike | None,
        starts: ArrayLike | None,
        random_state: Seed,
    ) -> Search:
        space = as_space(space)
        check_scalar(n, "n", Integral, min_val=1)
        self.check(model, space)
        return Search(
            model,
            space,
            n,
            exclude=space.check_rows([] if exclude is None else exclude),
            starts=space.check_rows([] if starts is None else starts),
            rng=np.random.default_rng(random_state),
        )

    def _check_counts(self, *names: str, auto: bool = False) -> None:
        for name in names:
            if not (auto and getattr(self, name) == "auto"):
                check_scalar(getattr(self, name), name, Integral, min_val=1)

    def _check_reals(self, *names: str, high: float = np.inf) -> None:
        for name in names:
            value = getattr(self, name)
            check_scalar(value, name, Real, min_val=0, max_val=high)
            if not np.isfinite(value):
                raise ValueError(f"{name} must be finite, not {value}.")

"""The base class of the solvers, and the record of the best rows that a search has seen."""

import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from binopt.solvers._models import Predictor
from binopt.solvers._screening import MAX_SCORED_WHOLE, score_whole, screened_starts
from binopt.space import Rows, Seed, Space, SpaceLike, Values, as_space

_RENEWAL_ROUNDS = 3
_SPARE_ROWS = 1024  # kept beyond `n`, since the best may turn out to be equivalent to known ones
_POLISH_ROUNDS, _POLISH_PARENTS, _POLISH_CHILDREN = 16, 4, 64


class Search:
    """One call of `Solver.solve`: the problem, and the best distinct rows scored so far.

    Attributes
    ----------
    model : Predictor
        What is minimised.
    space : Space
        Makes every row, by sampling, mutation, crossover or repair.
    n : int
        How many rows are wanted.
    n_kept : int
        How many candidates are kept: more than `n` if the space has equivalent designs.
    rng : numpy.random.Generator
        The source of every random number.
    starts, excluded_rows : ndarray
        The caller's starting rows, made feasible; and the rows that must not be returned.
    excluded : set of bytes
        The keys of `excluded_rows`.
    rows, values : ndarray
        The best rows so far, best first, and their values.
    """

    def __init__(
        self,
        model: Predictor,
        space: Space,
        n: int,
        exclude: Rows,
        starts: Rows,
        rng: np.random.Generator,
    ) -> None:
        self.model = model
        self.space = space
        self.n = n
        self.n_kept = n if space.canonical is None else n + _SPARE_ROWS
        self.rng = rng
        self.starts = space.repair(starts, rng) if space.is_constrained and len(starts) else starts
        self.excluded_rows = exclude
        self.excluded = set(space.keys(exclude))
        self.rows: Rows = np.empty((0, space.n_columns))
        self.values: Values = np.empty(0)
        self._visited = set(self.excluded)
        self._spare: list[tuple[Rows, Values]] = []
        self._n_spare = 0

    def population(self, size: int) -> Rows:
        """Return `size` rows to start from: the caller's starts, then random ones."""
        starts = self.starts[:size]
        return np.vstack([starts, self.random_rows(size - len(starts))])

    def random_rows(self, n: int) -> Rows:
        """Return exactly `n` feasible rows: random ones, or known ones where those are rare."""
        rows = self.space.sample(n, self.rng)
        if len(rows) < n:
            rows = self.rng.permutation(np.vstack([rows, self._known_feasible]))
        return np.resize(rows, (n, self.space.n_columns))

    @cached_property
    def _known_feasible(self) -> Rows:
        rows = np.vstack([self.starts, self.excluded_rows[self.space.feasible(self.excluded_rows)]])
        return rows if len(rows) else self.space.sample_new(1, set(), self.rng)

    def polish(self, rows: Rows) -> None:
        """Score `rows`, then mutations of the best of them, until a round brings no improvement."""
        lowest = np.inf
        for _ in range(_POLISH_ROUNDS):
            values = self.score(rows)
            if values.min() >= lowest:
                return
            lowest = values.min()
            parents, _ = self._best(rows, values, _POLISH_PARENTS, set())
            children = self.space.mutate(np.repeat(parents, _POLISH_CHILDREN, axis=0), self.rng)
            rows = np.vstack([parents, children])

    def renew(self, rows: Rows) -> Rows:
        """Return `rows`, after mutating those that are excluded or were passed here before.

        A population that has converged would otherwise spend its budget on the same rows.
        """
        rows, stale = rows.copy(), np.arange(len(rows))
        for _ in range(_RENEWAL_ROUNDS):
            keys = self.space.keys(rows[stale])
            stale = stale[[not self._visit(key) for key in keys]]
            if not len(stale):
                break
            rows[stale] = self.space.mutate(rows[stale], self.rng)
        return rows

    def _visit(self, key: bytes) -> bool:
        is_new = key not in self._visited
        self._visited.add(key)
        return is_new

    def predict(self, rows: Rows) -> Values:
        """Return the model's values, in one call, with NaN as the worst possible."""
        if np.ndim(rows) != 2:
            raise ValueError(
                f"A search scores a matrix of shape (n, {self.space.n_columns}), not "
                f"{np.shape(rows)}. For one row, pass row[None]."
            )
        values = np.asarray(self.model.predict(rows), dtype=float).reshape(len(rows))
        return np.where(np.isnan(values), np.inf, values)

    def score(self, rows: Rows) -> Values:
        """Return the model's values, and record the rows as candidates."""
        values = self.predict(rows)
        self.record(rows, values)
        return values

    def record(self, rows: Rows, values: Values) -> None:
        """Keep those of `rows` that are among the `n` best distinct, allowed rows so far."""
        if self.n_kept > self.n:
            self._keep_spare(rows, values)
        if len(self.values) == self.n:
            better = values < self.values[-1]
            if not better.any():
                return
            rows, values = rows[better], values[better]
        rows, values = np.vstack([self.rows, rows]), np.concatenate([self.values, values])
        self.rows, self.values = self._best(rows, values, self.n, self.excluded)

    def answer(self) -> tuple[Rows, Values]:
        """Return the `n` best feasible rows, no two equivalent, nor any to an excluded one."""
        space, rows, values = self.space, self.rows, self.values
        taken = self.excluded
        if self._spare:
            rows, values = self._best_spare()
        if space.canonical:
            taken = set(space.class_keys(self.excluded_rows))
        if space.is_constrained:  # a subclass may have made rows without the space
            feasible = space.feasible(rows)
            if len(rows) and not feasible.any():
                warnings.warn(
                    "The solver's best rows all break the constraints, so random designs take "
                    "their place. Make rows with the methods of search.space, or pass them "
                    "through search.space.repair before search.score.",
                    stacklevel=3,
                )
            rows, values = rows[feasible], values[feasible]
        if space.canonical:
            new = space.first_new(rows, self.n, taken)
            rows, values = rows[new], values[new]
        if len(rows) >= self.n:
            return rows, values

        # The search met too few allowed rows, as happens when a space is nearly exhausted.
        starts = np.vstack([self.starts, self.excluded_rows])
        rows = space.top_up(rows, self.n, taken, self.rng, starts)
        if len(rest := rows[len(values) :]):
            values = np.append(values, self.predict(rest))
        return self._best(rows, values, self.n, set())

    def _keep_spare(self, rows: Rows, values: Values) -> None:
        self._spare.append((rows.copy(), values.copy()))
        self._n_spare += len(rows)
        if self._n_spare > 4 * self.n_kept:
            self._spare, self._n_spare = [self._best_spare()], self.n_kept

    def _best_spare(self) -> tuple[Rows, Values]:
        rows, values = map(np.concatenate, zip(*self._spare, strict=True))
        return self._best(rows, values, self.n_kept, self.excluded)

    def _best(
        self, rows: Rows, values: Values, n: int, excluded: set[bytes]
    ) -> tuple[Rows, Values]:
        """Return the `n` best distinct rows that are not `excluded`, and their values."""
        keys = self.space.keys(rows)
        kept: dict[bytes, int] = {}
        for index in np.argsort(values, kind="stable").tolist():
            if keys[index] not in excluded:
                kept.setdefault(keys[index], index)
                if len(kept) == n:
                    break
        best = list(kept.values())
        return rows[best], values[best]


class Solver(BaseEstimator, ABC):
    """Base class of the searches for a model's minimum.

    A subclass stores its parameters as a scikit-learn estimator does, and implements `search`.
    """

    def solve(
        self,
        model: Predictor,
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
        model : Predictor
            A fitted regressor on rows.
        space : int, block, list or dict of blocks, or Space
            Where to search.
        n : int, default=1
            The most rows to return.
        exclude : array-like of shape (n_excluded, n_columns), optional
            Rows that must not be returned, nor their equivalents.
        starts : array-like of shape (n_starts, n_columns), optional
            Promising rows to start from, best first.
        random_state : int or numpy.random.Generator, optional
            Makes the search repeatable.

        Returns
        -------
        rows : ndarray of shape (n_found, n_columns)
            At most `n` distinct, feasible rows of the space, best first.
        values : ndarray of shape (n_found,)
            The model's value at each.

        Raises
        ------
        binopt.space.NoFeasibleDesign
            If a bounded search finds no feasible row at all, and cannot show that none is left.
        """
        search = self._prepare(model, space, n, exclude, starts, random_state)
        space = search.space
        if space.candidates is None:
            self.search(search)
        elif space.size <= MAX_SCORED_WHOLE:
            score_whole(space, search.score)
        else:
            search.starts = screened_starts(space, search.score, search.starts, search.rng)
            self.search(search)
        return search.answer()

    def check(self, model: Predictor, space: Space) -> None:
        """Raise ValueError, naming what would work, if this solver cannot run as set.

        The optimizer calls this before the first simulation, so `model` may be unfitted.
        """

    @abstractmethod
    def search(self, search: Search) -> None:
        """Look for low values, passing every candidate to ``search.score``."""

    def _prepare(
        self,
        model: Predictor,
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

"""Enumeration of a whole space, in chunks, on a pool of threads."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any, Literal, TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray

from binopt.solvers._base import Search, Solver
from binopt.solvers._kernels import min_plus
from binopt.solvers._models import Predictor, Quadratic
from binopt.solvers._qubo import Qubo
from binopt.space import Rows, Space, Values

_HEADS_PER_CHUNK = 1024
_PART_SIZE = 128  # the table of two parts of this size stays in a core's cache

T = TypeVar("T")


class ExhaustiveSolver(Solver):
    """Score every design: exact, in memory that does not grow with the space.

    Parameters
    ----------
    max_states : int or "auto", default="auto"
        A larger space is refused. "auto" is 2**36 for a model with ``to_qubo`` on sites without
        constraints, else 2**26. Designs that a few counts and sums rule out are not counted.
    n_jobs : int, default=-1
        The number of threads; -1 is one a core. Use 1 if ``model.predict`` is not thread-safe.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [0, 1], [1, 0]], [0, -2, 1])
    >>> ExhaustiveSolver().solve(model, 2, n=2)[0]
    array([[0., 1.],
           [1., 1.]])
    """

    def __init__(self, *, max_states: int | Literal["auto"] = "auto", n_jobs: int = -1) -> None:
        self.max_states = max_states
        self.n_jobs = n_jobs

    def check(self, model: Predictor, space: Space) -> None:
        """Refuse bad parameters, and a space of more than `max_states` designs."""
        if not isinstance(self.n_jobs, Integral) or not (self.n_jobs == -1 or self.n_jobs > 0):
            raise ValueError(f"n_jobs must be -1 or a positive integer, not {self.n_jobs!r}.")
        if self.max_states == "auto":
            limit = 2**36 if _can_tabulate(model, space) else 2**26
        else:
            self._check_reals("max_states")
            limit = self.max_states
        if space.size == math.inf:
            raise ValueError(
                "ExhaustiveSolver cannot list the values of a Real. Use an Integer or a "
                'Categorical in its place, or any other solver, such as "annealing" or "local".'
            )
        if space.size > limit and (size := space.n_candidates) > limit:
            count = f"{size:,}" if size < 10**18 else "over 10**18"
            raise ValueError(
                f"ExhaustiveSolver would score {count} designs, but max_states is {limit:,}. "
                "Raise it, or use AnnealingSolver or LocalSearchSolver, which take any size."
            )

    def search(self, search: Search) -> None:
        """Stream the space through the model, or through its QUBO."""
        if _can_tabulate(search.model, search.space):
            self._search_qubo(search)
            return

        def score(rows: Rows) -> tuple[Rows, Values]:
            return rows, search.predict(rows)

        # The chunks are made on this thread, so a user's constraint need not be thread-safe.
        for rows, values in self._stream(score, filter(len, search.space.chunks())):
            search.record(rows, values)

    def _search_qubo(self, search: Search) -> None:
        # A row is head + middle + tail, three runs of sites, so its energy is a sum of entries of
        # three small tables. A prefix is a head + middle, and is ranked by its best tail.
        space, qubo = search.space, Qubo(search)
        n_tails = _part_size(space, space.size)
        n_middles = _part_size(space, space.size // n_tails)
        n_heads = space.size // (n_middles * n_tails)
        tails = space.enumerate(0, n_tails)
        middles = space.rows_at(np.arange(n_middles) * n_tails)
        tail_with_middle = tails @ qubo.coupling @ middles.T
        n_kept = search.n_kept + len(search.excluded)  # enough even if the very best are excluded

        def gains(rows: Rows, parts: Rows) -> NDArray[np.float64]:
            return rows @ (qubo.coupling @ parts.T) + qubo.energies(parts)

        def best_prefixes(start: int) -> tuple[NDArray[np.int64], Values]:
            numbers = np.arange(start, min(start + _HEADS_PER_CHUNK, n_heads))
            heads = space.rows_at(numbers * n_middles * n_tails)
            minima = min_plus(gains(heads, tails), tail_with_middle)
            minima += gains(heads, middles) + qubo.energies(heads)[:, None]
            best = _lowest(minima, n_kept)
            return start * n_middles + best, minima.ravel()[best]

        prefixes, minima = np.empty(0, dtype=np.int64), np.empty(0)
        for chunk in self._stream(best_prefixes, range(0, n_heads, _HEADS_PER_CHUNK)):
            prefixes, minima = np.append(prefixes, chunk[0]), np.append(minima, chunk[1])
            best = _lowest(minima, n_kept)
            prefixes, minima = prefixes[best], minima[best]

        rows = space.rows_at(prefixes * n_tails)
        best = _lowest(qubo.energies(rows)[:, None] + gains(rows, tails), n_kept)
        search.score(rows[best // n_tails] + tails[best % n_tails])

    def _stream(self, work: Callable[[Any], T], chunks: Iterable[Any]) -> Iterator[T]:
        """Yield ``work(chunk)`` in order, with only a few chunks alive at a time."""
        n_threads = joblib.cpu_count() if self.n_jobs == -1 else self.n_jobs
        if n_threads == 1:
            yield from map(work, chunks)
            return
        with ThreadPoolExecutor(n_threads) as pool:
            running: deque[Future[T]] = deque()
            for chunk in chunks:
                running.append(pool.submit(work, chunk))
                if len(running) > 2 * n_threads:
                    yield running.popleft().result()
            for future in running:
                yield future.result()


def _can_tabulate(model: Predictor, space: Space) -> bool:
    """Return whether the energy is a QUBO on sites that can be chosen independently."""
    return isinstance(model, Quadratic) and space.is_free_sites


def _part_size(space: Space, n_left: int) -> int:
    """Return the number of states of the longest run of sites that is small enough."""
    size, n_levels = 1, space.blocks[0].n_levels
    while size < size * n_levels <= min(n_left, _PART_SIZE):
        size *= n_levels
    return size


def _lowest(values: NDArray[np.float64], n: int) -> NDArray[np.int64]:
    """Return the flat indices of the `n` lowest values, in no order."""
    return np.argpartition(values, min(n, values.size) - 1, axis=None)[:n]

"""Scoring a space's list of candidates, or its most promising part, before a solver searches."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from binopt.space import Rows, Space, Values

# From our own timing: up to this length, scoring a list whole is no slower than searching it.
MAX_SCORED_WHOLE = 2**15
_CHUNK_SIZE = 2**12
_MAX_RANKED_NUMBERS = 2**23  # in all the rows that the linear fit ranks
_N_STARTS = 4


def score_whole(space: Space, score: Callable[[Rows], Values]) -> None:
    """Score every candidate."""
    for rows in _chunks(space, np.arange(space.size)):
        score(rows)


def screened_starts(
    space: Space, score: Callable[[Rows], Values], starts: Rows, rng: np.random.Generator
) -> Rows:
    """Score a part of a long list, and return `starts` with the best of it after the first few.

    A linear fit to the ranks of random candidates picks as many again from the list. That finds
    good ones where the list is too sparse for moves to lead from one to the next.
    """
    rows = space.sample(_CHUNK_SIZE, rng)
    values, centred = score(rows), rows - rows.mean(axis=0)
    slopes = values.argsort().argsort() @ centred / (centred.var(axis=0) + 1e-3)
    n_ranked = min(space.size, max(_MAX_RANKED_NUMBERS // space.n_columns, 2 * _CHUNK_SIZE))
    numbers = (rng.integers(space.size) + np.arange(n_ranked)) % space.size  # the order is random
    fitted = np.concatenate([part @ slopes for part in _chunks(space, numbers)])
    picked = space.rows_at(numbers[fitted.argpartition(_CHUNK_SIZE)[:_CHUNK_SIZE]])
    best = np.vstack([rows, picked])[np.append(values, score(picked)).argsort()[:_N_STARTS]]
    return np.vstack([starts[:_N_STARTS], best, starts[_N_STARTS:]])


def _chunks(space: Space, numbers: NDArray[np.int64]) -> Iterator[Rows]:
    return map(space.rows_at, np.split(numbers, range(_CHUNK_SIZE, len(numbers), _CHUNK_SIZE)))

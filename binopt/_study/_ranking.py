"""Which told design is the best, and which others are nearly as good."""

from typing import TYPE_CHECKING

import numpy as np

from binopt._study import Study
from binopt.space import Rows, Space, Values

if TYPE_CHECKING:
    from binopt._study._result import Result

SIGNS = {"minimize": 1, "maximize": -1}
CHUNK_SIZE = 128  # designs that are compared with each other at a time


def best_index(history: Study, direction: str, scores: Values) -> int | None:
    """Return the place among the told of the feasible design with the best of `scores`."""
    ranking = np.argsort(SIGNS[direction] * scores, kind="stable")[: np.sum(~np.isnan(scores))]
    return next((int(i) for i in ranking if history.space.feasible(history.rows[[i]])[0]), None)


def near_optimal_places(
    result: "Result", rtol: float, atol: float, min_distance: float, limit: int | None = None
) -> list[int]:
    """Return the places among the told of the first `limit` designs of `Result.near_optimal`."""
    if not (rtol >= 0 and atol >= 0 and min_distance > 0):
        raise ValueError("rtol and atol must be 0 or more, and min_distance above 0.")
    space, gaps = result.space, np.abs(result.scores - result.fun)
    close = np.flatnonzero(gaps <= atol + rtol * abs(result.fun))
    close = close[np.argsort(gaps[close], kind="stable")]
    close = close[space.feasible(result.rows[close])]
    rows, n = result.rows[close], len(close) if limit is None else limit
    if min_distance <= 1 and space.size < np.inf:  # without reals, to differ is to be a site apart
        return close[space.first_new(rows, n, set())].tolist()
    return close[_first_apart(space, rows, n, min_distance)].tolist()


def _first_apart(space: Space, rows: Rows, n: int, min_distance: float) -> list[int]:
    """Go through the rows, and keep up to `n` that are far enough from all kept before."""
    forms = [rows, space.canonical_rows(rows)] if space.canonical else [rows]
    kept: list[int] = []
    for start in range(0, len(rows), CHUNK_SIZE):
        chunk, n_kept = list(range(len(rows))[start : start + CHUNK_SIZE]), len(kept)
        distances = [space.distances(form[chunk], form[kept + chunk]) for form in forms]
        is_near = np.min(distances, axis=0) < min_distance
        is_out = is_near[:, :n_kept].any(axis=1)
        for place, near in enumerate(is_near[:, n_kept:]):
            if not is_out[place]:
                kept.append(start + place)
                is_out |= near
        if len(kept) >= n:
            break
    return kept[:n]

"""Which told design is the best, and which good ones really differ."""

import numpy as np
from numpy.typing import NDArray

from binopt.space import Rows, Space, Values

CHUNK_SIZE = 128  # designs that are compared with each other at a time


def leading_indices(losses: Values, feasible: NDArray[np.bool_]) -> list[int]:
    """Return the feasible rows of `losses` that no other dominates, by their first column.

    That is the Pareto set; with one column, it is the first row with the least loss.
    """
    indices = np.flatnonzero(feasible & ~np.isnan(losses[:, 0]))
    if losses.shape[1] == 1 or not len(indices):
        return [int(indices[losses[indices, 0].argmin()])] if len(indices) else []

    from moocore import is_nondominated

    indices = indices[is_nondominated(losses[indices], keep_weakly=True)]
    return indices[np.argsort(losses[indices, 0], kind="stable")].tolist()


def first_apart(space: Space, rows: Rows, n: int, min_distance: float) -> list[int]:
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

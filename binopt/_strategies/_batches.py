"""Keeping the designs that are evaluated together apart, so that each adds information."""

from typing import Any

import numpy as np

from binopt._models import Data
from binopt._strategies import _policy as policy
from binopt.solvers import is_large
from binopt.space import Rows, Values


def spread(
    found: tuple[Rows, Values],
    n: int,
    objective: Any,
    pending: Rows,
    data: Data,
    rng: np.random.Generator,
) -> Rows:
    """Take the best `n` of a solver's rows that keep their distance, or else the most distant."""
    space = data.space
    # Below 3, one-site variants of a design would pass; but a few sites leave no room for more.
    n_moves = space.n_sites / space.move_size
    spacing = min(max(3, round(n_moves**0.5 / 2)), n_moves / 4)
    if is_large(space):
        spacing = policy.LARGE_SPACING
    rows, values = found
    # A solver's best rows may all lie side by side, so each is also moved some way off.
    far_rows = space.mutate(rows, rng, rng.integers(1, max(2, int(2 * spacing)), size=len(rows)))
    order = np.argsort(np.append(values, objective.predict(far_rows)), kind="stable")
    rows, is_moved = np.vstack([rows, far_rows])[order], order >= len(rows)

    pending, spacing = pending[-policy.MAX_SPACED :], spacing * space.move_size
    gaps = space.distances(rows, pending).astype(float).min(axis=1, initial=spacing)
    in_batch = set(space.class_keys(pending))
    chosen: list[int] = []
    while len(chosen) < n and gaps.max() > 0:
        index = int(gaps.argmax())
        # One row at a time, since `canonical` may be slow. The solver's own rows are new.
        [key] = space.class_keys(rows[[index]])
        if key in in_batch or (is_moved[index] and key in data.taken):
            gaps[index] = 0
            continue
        chosen.append(index)
        in_batch.add(key)
        gaps = np.minimum(gaps, space.distances(rows, rows[[index]])[:, 0])
    return rows[chosen]

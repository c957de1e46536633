"""Keeping the designs in flight apart, so that each teaches something of its own."""

from typing import Any

import numpy as np

from binopt._study import Study
from binopt.space import Rows, Values

MAX_PENDING = 1024  # of the latest designs in flight, which new ones keep their distance from
LARGE_SPACING = 4  # in a large space, where a result says little of each of many changed sites


def spread(
    found: tuple[Rows, Values],
    n: int,
    objective: Any,
    pending: Rows,
    history: Study,
    rng: np.random.Generator,
) -> Rows:
    """Take the best `n` of a solver's rows that keep their distance, or else the most distant."""
    space = history.space
    # Below 3, one-site variants of a design would pass; but a few sites leave no room for more.
    spacing = min(max(3, round(space.n_sites**0.5 / 2)), space.n_sites / 4)
    if space.is_large:
        spacing = LARGE_SPACING
    rows, values = found
    # A solver's best rows may all lie side by side, so each is also moved some way off.
    far_rows = space.mutate(rows, rng, rng.integers(1, max(2, int(2 * spacing)), size=len(rows)))
    order = np.argsort(np.append(values, objective.predict(far_rows)), kind="stable")
    rows, is_moved = np.vstack([rows, far_rows])[order], order >= len(rows)

    pending = pending[-MAX_PENDING:]
    room = space.distances(rows, pending).astype(float).min(axis=1, initial=spacing)
    flying = set(space.class_keys(pending))
    chosen: list[int] = []
    while len(chosen) < n and room.max() > 0:
        index = int(room.argmax())
        # Only now, since a user's `canonical` may be slow. The solver has seen to its own rows.
        [key] = space.class_keys(rows[[index]])
        if key in flying or (is_moved[index] and key in history.taken):
            room[index] = 0
            continue
        chosen.append(index)
        flying.add(key)
        room = np.minimum(room, space.distances(rows, rows[[index]])[:, 0])
    return rows[chosen]

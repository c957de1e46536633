"""Where one search is not to look, once the best design has stopped giving way to better ones.

Its basin holds thousands of designs that are nearly as good. A model rates them above the first
designs of any other basin, and would spend every evaluation on them; so some searches keep out.
Where a model is poor, as among the cliffs of a penalty, only the shortest steps succeed; so some
searches keep close.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from binopt.space import Rows, Space, Values

PATIENCE = 25  # evaluations without a new best before any basin is closed
MAX_SHARE = 0.75  # of searches that look elsewhere; the share grows with the wait
RADII = 0.3, 0.7  # of a basin, as a share of the distance between random designs
MAX_CLOSED = 8
CLOSE_PATIENCE, CLOSE_SHARE = 5, 0.25  # likewise, for keeping close


@dataclass
class Fence:
    """Bars the designs within `radius` sites of any of `centers`, or else all others."""

    space: Space
    centers: Rows
    radius: float
    bars_inside: bool = True

    def bars(self, rows: Rows) -> NDArray[np.bool_]:
        is_inside = self.space.distances(rows, self.centers).min(axis=1) < self.radius
        return is_inside == self.bars_inside


def keep_close(space: Space, rows: Rows, scores: Values, rng: np.random.Generator) -> Fence | None:
    """Draw whether one search is to stay within a site or two of the best design."""
    if _wait(space, scores) < CLOSE_PATIENCE or rng.random() >= CLOSE_SHARE:
        return None
    latest_best = np.flatnonzero(scores == scores.min())[-1:]  # so as to drift across a plateau
    return Fence(space, rows[latest_best], 1.5 + (rng.random() < 0.3), bars_inside=False)


def close_basins(
    space: Space, rows: Rows, scores: Values, rng: np.random.Generator
) -> Fence | None:
    """Draw the best few basins for one search to keep out of, or None while the run improves."""
    if rng.random() >= min(MAX_SHARE, 1 - PATIENCE / max(_wait(space, scores), 1)):
        return None
    share, probes = rng.uniform(*RADII), space.sample(32, rng)
    if len(probes) < 32:
        return None  # so few designs are feasible that none can be spared
    radius = share * space.distances(*np.split(probes, 2)).mean()
    n_closed = min(rng.geometric(0.4), MAX_CLOSED)
    centers: list[Rows] = []
    others = rows[np.argsort(scores, kind="stable")]
    while len(centers) < n_closed and len(others):
        centers.append(others[0])
        others = others[~Fence(space, others[:1], radius).bars(others)]
    return Fence(space, np.array(centers), radius)


def _wait(space: Space, scores: Values) -> float:
    """Count the evaluations since the best; in a large space, which has more to try, as fewer."""
    return (len(scores) - 1 - int(scores.argmin())) / space.oversize**2

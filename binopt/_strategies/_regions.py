"""Regions that restrict one search, once the best value has stopped improving.

A trust region keeps the search next to the best design, where even a poor model is right. A tabu
region keeps it away from the best designs. A model rates their many neighbours above any distant
design, and would otherwise spend every evaluation on them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from binopt._strategies import _policy as policy
from binopt.solvers import oversize
from binopt.space import Rows, Space, Values

PENALTY = 1e6  # finite, so that excluded rows keep their order where no others are left
N_PROBES = 32  # random designs, for the typical distance between two


@dataclass(frozen=True)
class Region:
    """The designs within `radius` sites of any of `centers`. As an acquisition, it is a penalty."""

    space: Space
    centers: Rows
    radius: float
    is_tabu: bool

    def excludes(self, rows: Rows) -> NDArray[np.bool_]:
        is_inside = self.space.distances(rows, self.centers).min(axis=1) < self.radius
        return is_inside == self.is_tabu

    def __call__(self, rows: Rows) -> Values:
        return np.where(self.excludes(rows), PENALTY, 0.0)


def draw_trust_region(
    space: Space, rows: Rows, scores: Values, stall: int, rng: np.random.Generator
) -> Region | None:
    """Return, for some searches, the designs within a move or two of the best."""
    if _scaled(stall, space) < policy.TRUST_PATIENCE or rng.random() >= policy.TRUST_SHARE:
        return None
    latest_best = np.flatnonzero(scores == scores.min())[-1:]  # so as to move across a plateau
    radius = (1.5 + (rng.random() < policy.TRUST_WIDE_SHARE)) * space.move_size
    center = rows[latest_best]
    if not space.feasible(center)[0] and not len(center := space.repair(center, rng)):
        return None
    return Region(space, center, radius, is_tabu=False)


def draw_tabu_region(
    space: Space, rows: Rows, scores: Values, stall: int, rng: np.random.Generator
) -> Region | None:
    """Return, for some searches, the surroundings of the best few distant designs."""
    odds = 1 - policy.TABU_PATIENCE / max(_scaled(stall, space), 1)
    if rng.random() >= min(policy.TABU_MAX_SHARE, odds):
        return None
    share, probes = rng.uniform(*policy.TABU_RADII), space.sample(N_PROBES, rng)
    if len(probes) < N_PROBES:
        return None  # too few designs are feasible to exclude any
    radius = share * space.distances(*np.split(probes, 2)).mean()
    n_centers = min(rng.geometric(policy.TABU_STOP), policy.TABU_MAX_CENTERS)
    centers: list[Rows] = []
    others = rows[np.argsort(scores, kind="stable")]
    while len(centers) < n_centers and len(others):
        centers.append(others[0])
        others = others[space.distances(others, others[:1])[:, 0] >= radius]
    return Region(space, np.array(centers), radius, is_tabu=True)


def _scaled(stall: int, space: Space) -> float:
    """Return the evaluations since the last improvement, scaled down in a large space."""
    return stall / oversize(space) ** 2

"""Uniformly random numbers under `Sums`, by hit-and-run.

Each step picks a direction, and jumps to a uniformly random point of the allowed segment along it
(Smith, Operations Research 32, 1296, 1984). The directions here change as few sites as the
equalities allow, such as two for a fixed total, which makes a step cheap and suits integers too.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from binopt.constraints._base import Levels
from binopt.constraints._sums import Floats, Sums

_STEPS_PER_SITE = 20
_DIRECTIONS_PER_SITE, _LEAST_DIRECTIONS, _MAX_NUMBERS = 16, 512, 2**23
_MAX_KEPT_INEQUALITIES = 3  # sums besides the equalities that one direction leaves unchanged
_MAX_MULTIPLE = 100  # tried to make the changes of integers whole


class HitAndRun(NamedTuple):
    """A walk that changes ``sites[i]`` by multiples of ``changes[i]``, for random `i`."""

    sums: Sums
    sites: NDArray[np.int64]
    changes: Floats
    rates: Floats  # the change of each linear sum along each direction

    @classmethod
    def under(cls, sums: Sums) -> Self | None:
        """Return the walk, or None if no number can move within a linear sum."""
        slopes = sums.linear_slopes()
        if not len(movable := np.flatnonzero(slopes.any(axis=1))):
            return None
        rng = np.random.default_rng(0)  # the directions are a property of the space
        is_linear = slopes.any(axis=0)
        is_equality = sums.high - sums.low <= 2 * sums.tolerance
        equalities, others = (np.flatnonzero(is_linear & m) for m in (is_equality, ~is_equality))
        n_others = min(len(others), _MAX_KEPT_INEQUALITIES)
        n_rules = len(equalities) + n_others
        width = min(len(movable), n_rules + 1)
        wanted = max(_DIRECTIONS_PER_SITE * len(movable), _LEAST_DIRECTIONS)
        wanted = min(wanted, _MAX_NUMBERS // (n_rules + 1) ** 2)

        per_shuffle = len(movable) // width
        shuffles = rng.permuted(np.tile(movable, (wanted // per_shuffle + 1, 1)), axis=1)
        sites = shuffles[:, : per_shuffle * width].reshape(-1, width)
        chosen = rng.permuted(np.tile(others, (len(sites), 1)), axis=1)[:, :n_others]
        rules = np.hstack([np.tile(equalities, (len(sites), 1)), chosen])
        n_kept = len(equalities) + rng.integers(n_others + 1, size=(len(sites), 1, 1))
        matrices = slopes[sites[:, None], rules[:, :, None]] * (
            np.arange(n_rules)[:, None] < n_kept
        )

        changes = _made_whole(_first_null_vectors(matrices), sums.is_whole[sites])
        sites, changes = sites[changes.any(axis=1)], changes[changes.any(axis=1)]
        parts = changes[:, :, None] * slopes[sites]
        rates = parts.sum(axis=1)
        rates[np.abs(rates) < 1e-9 * np.abs(parts).sum(axis=1)] = 0
        return cls(sums, sites, changes, rates) if len(sites) else None

    def run(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Return where the walk ends from each of the feasible `levels`."""
        from binopt.constraints._kernels import hit_and_run  # numba takes long to import

        levels = np.array(levels, dtype=float, order="C")
        n_steps = _STEPS_PER_SITE * len(self.sums.involved)
        sums, directions = self.sums, (self.sites, self.changes, self.rates)
        hit_and_run(levels, (*sums,), sums.log_offsets, *directions, n_steps, rng)
        return levels


def _first_null_vectors(matrices: Floats) -> Floats:
    """Return for each matrix the null vector that uses the fewest leading columns, or zeros."""
    norms = np.linalg.norm(matrices, axis=1)
    norms[norms == 0] = 1
    padded = np.pad(matrices / norms[:, None], [(0, 0), (0, 1), (0, 0)])
    triangles = np.linalg.qr(padded, mode="r")
    is_dependent = np.abs(np.diagonal(triangles, axis1=1, axis2=2)) < 1e-10
    first, columns = is_dependent.argmax(axis=1)[:, None], np.arange(matrices.shape[2])
    # Back substitution, with 1 at the first dependent column and 0 after it.
    systems = np.where((columns < first)[:, :, None], triangles, np.eye(len(columns)))
    vectors = np.linalg.solve(systems, (columns == first)[:, :, None] * 1.0)[:, :, 0]
    return vectors * (np.abs(vectors) > 1e-12) * is_dependent.any(axis=1)[:, None] / norms


def _made_whole(vectors: Floats, is_whole: NDArray[np.bool_]) -> Floats:
    """Scale each vector to the smallest whole changes of its whole sites, or to 0 if none exist."""
    smallest = np.where(is_whole & (vectors != 0), np.abs(vectors), np.inf).min(axis=1)
    vectors = vectors / np.where(np.isinf(smallest), 1, smallest)[:, None]
    result, left = np.zeros_like(vectors), np.arange(len(vectors))
    for multiple in range(1, _MAX_MULTIPLE + 1):
        scaled = multiple * vectors[left]
        rounded = np.where(is_whole[left], np.rint(scaled), scaled)
        fits = (np.abs(rounded - scaled) < 1e-9).all(axis=1)
        result[left[fits]], left = rounded[fits], left[~fits]
    return result

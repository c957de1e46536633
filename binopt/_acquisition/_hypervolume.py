"""Expected hypervolume improvement, summed over boxes (Yang et al. 2019, arXiv:1904.12672).

For independent objectives, a box [l, u] that no known point dominates adds Π (EI(u) − EI(l)),
where EI(b) is the expected improvement of one objective on b.
"""

from collections.abc import Sequence

import numpy as np
from moocore import is_nondominated

from binopt._acquisition._improvement import log_improvement
from binopt.space import Rows, Values
from binopt.surrogates import Posterior

MAX_BOXES = 1500  # points that would take more are left out of the front
MAX_NUMBERS = 2**20  # rows times boxes, at a time


class HypervolumeImprovement:
    """−log of the expected gain in the volume that `front` dominates, up to `reference`.

    Both are on the posteriors' scales. Volumes are measured in the units before their warps.
    """

    def __init__(self, posteriors: Sequence[Posterior], front: Values, reference: Values) -> None:
        self._posteriors = posteriors
        lower, upper = open_boxes(front, reference)
        self._log_units = np.zeros(len(upper))
        self._sides = []  # for each objective: its edges, its intervals, and that of each box
        for posterior, low, high in zip(posteriors, lower.T, upper.T, strict=True):
            intervals, of_box = np.unique(np.column_stack([low, high]), axis=0, return_inverse=True)
            edges, ends = np.unique(intervals, return_inverse=True)
            self._sides.append((edges, ends.reshape(-1, 2).T, of_box.ravel()))
            slopes = (posterior.unwarp(high) - posterior.unwarp(high - 1e-3)) / 1e-3
            self._log_units += np.log(np.maximum(slopes, 1e-12))

    def __call__(self, rows: Rows) -> Values:
        size = max(1, MAX_NUMBERS // len(self._log_units))
        chunks = (rows[start : start + size] for start in range(0, len(rows), size))
        return -np.concatenate([np.empty(0), *map(self._log_gain, chunks)])

    def _log_gain(self, rows: Rows) -> Values:
        logs = self._log_units
        for posterior, (edges, (low, high), of_box) in zip(
            self._posteriors, self._sides, strict=True
        ):
            mean, std = (each[:, None].astype(float) for each in posterior.mean_std(rows))
            gains = np.full((len(rows), len(edges)), -np.inf)  # the first edge is −∞
            gains[:, 1:] = log_improvement(mean, std, edges[1:])
            shares = -np.expm1(np.minimum(gains[:, low] - gains[:, high], -1e-12))
            logs = logs + (gains[:, high] + np.log(shares))[:, of_box]
        largest = logs.max(axis=1)
        return largest + np.log(np.exp(np.maximum(logs - largest[:, None], -50)).sum(axis=1))


def open_boxes(front: Values, reference: Values) -> tuple[Values, Values]:
    """Split what lies below `reference`, and is not dominated by `front`, into disjoint boxes."""
    front = front[(front < reference).all(axis=1)]
    front = front[is_nondominated(front)] if len(front) else front
    front = front[np.argsort(front[:, 0], kind="stable")]
    while True:
        lower, upper = np.full((1, len(reference)), -np.inf), reference[None].astype(float)
        for point in front:
            lower, upper = _without_dominated(lower, upper, point)
            if len(lower) > MAX_BOXES:
                break
        else:
            return lower, upper
        front = np.delete(front, np.s_[1::4], axis=0)


def _without_dominated(lower: Values, upper: Values, point: Values) -> tuple[Values, Values]:
    is_cut = (point < upper).all(axis=1)
    lowers, uppers, low, high = [lower[~is_cut]], [upper[~is_cut]], lower[is_cut], upper[is_cut]
    for axis, edge in enumerate(point):
        is_below = low[:, axis] < edge
        lowers.append(low[is_below])
        uppers.append(high[is_below])
        uppers[-1][:, axis] = edge
        low[:, axis] = np.maximum(low[:, axis], edge)
    return np.vstack(lowers), np.vstack(uppers)

"""The weights of the views, by the fixed-point updates of MacKay (1992) on the evidence.

Each group of outputs has three fits: the broad views alone, with weights like those of the other
groups; the broad views with weights of its own; and all views. Among hundreds of narrow views some
fit by chance, which misleads a search. So the later fits pay the logarithm of that number: the
second once, and the third for each narrow view that it uses.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from binopt.surrogates._gp._parameters import Array
from binopt.surrogates._gp._process import cholesky


class Prior(NamedTuple):
    """An inverse gamma prior: as if `n` samples had shown a view to have this `weight`."""

    n: float
    weight: float


# All from our own tuning, for targets of unit variance.
N_STEPS = 12
NARROW = Prior(2, 0.01)  # the weight is shared by all narrow views
BROAD_ALIKE, BROAD_OWN, NOISE = Prior(5, 0.1), Prior(1, 0.003), Prior(1, 1e-4)
SHARING, LEAST_SHARING = 5.0, 0.01  # the count that draws broad weights to those of all groups
LEAST_NOISE = 1e-4
LEAST_WEIGHT = 1e-12
LEAST_SIZE = 1e-8  # the variance below which a view counts as seeing no difference between designs


def fit_weights(grams: Array, n_narrow: int, groups: list[Array]) -> Array:
    """Return (groups, views), for the Gram matrices of the narrow views, the broad, and the noise.

    Each group is a matrix (samples, columns) whose columns together have unit variance.
    """
    sizes = np.einsum("vii->v", grams) / grams.shape[1] - grams.mean(axis=(1, 2))
    scales = np.where(sizes > LEAST_SIZE, 1 / np.maximum(sizes, LEAST_SIZE), LEAST_SIZE)
    grams = grams * scales[:, None, None]
    broad, penalty = grams[n_narrow:], np.log(n_narrow)
    alike, alike_losses, _ = _updated(broad, 0, groups, BROAD_ALIKE, SHARING, N_STEPS // 2)
    own, own_losses, _ = _updated(broad, 0, groups, BROAD_OWN, LEAST_SHARING, N_STEPS // 2)
    weights, losses, n_used = _updated(grams, n_narrow, groups, BROAD_OWN, SHARING, N_STEPS)
    best = np.argmin(
        [alike_losses, own_losses + penalty, losses + np.maximum(n_used, 1) * penalty], axis=0
    )
    for is_best, fitted in (best == 0, alike), (best == 1, own):
        weights[is_best, :n_narrow], weights[is_best, n_narrow:] = LEAST_WEIGHT, fitted[is_best]
    return weights * scales


def _updated(
    grams: Array, n_narrow: int, groups: list[Array], prior: Prior, sharing: float, n_steps: int
) -> tuple[Array, Array, Array]:
    """Return each group's weights, its negative log evidence, and the narrow views that it uses."""
    narrow, broad, share = np.s_[:, :n_narrow], np.s_[:, n_narrow:], 1 / max(n_narrow, 1)
    counts, means = np.array([prior] * (len(grams) - n_narrow - 1) + [NOISE]).T
    weights = np.tile(np.append([share] * n_narrow, means), (len(groups), 1)).astype(np.float32)
    weights[:, -1] = prior.weight
    for _ in range(n_steps):
        losses, count, squares = _evidence(grams, weights, groups)
        shared = (squares[broad].sum(0) + counts * means) / (count[broad].sum(0) + counts)
        weights[broad] = (squares[broad] + sharing * shared) / (count[broad] + sharing)
        squares = squares[narrow] + NARROW.n * NARROW.weight * share
        weights[narrow] = squares / (count[narrow] + NARROW.n)
    return (
        weights,
        losses,
        np.sum(np.minimum(count, 1)[narrow] * (weights[narrow] > NARROW.weight), 1),
    )


def _evidence(grams: Array, weights: Array, groups: list[Array]) -> tuple[Array, Array, Array]:
    """Return each group's loss, and for each view its effective parameters and their squares."""
    n, flat, losses = grams.shape[1], grams.reshape(len(grams), -1), []
    parts = np.empty((2, len(groups), n, n), np.float32)
    for gram, columns, inverse, outer in zip(weights @ flat, groups, *parts, strict=True):
        factor = cholesky(gram.reshape(n, n) + 1, LEAST_NOISE)
        alpha = lapack.dpotrs(factor, columns, lower=True)[0]
        losses.append(np.vdot(alpha, columns) / 2 + np.log(factor.diagonal()).sum())
        outer[:] = alpha @ alpha.T
        lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        inverse[:] = 2 * lower  # against symmetric matrices, one triangle stands for both
        np.fill_diagonal(inverse, lower.diagonal())
    count, fit = weights * np.maximum(parts.reshape(2, len(groups), -1) @ flat.T, 0)
    return np.array(losses), count, weights * fit

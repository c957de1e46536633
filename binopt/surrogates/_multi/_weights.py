"""The weights of the views, by the fixed-point updates of MacKay (1992) on the evidence.

A prior holds each weight near zero until the data call for it (as in Tipping 2001, eq. 44 to 46).
"""

import numpy as np
from scipy.linalg import lapack

from binopt.surrogates._gp._parameters import Array
from binopt.surrogates._gp._process import cholesky

# All from our own tuning, for targets of unit variance.
N_STEPS = 12
PRIOR_COUNT, PRIOR_TOTAL = 2.0, 0.01  # as if so many samples had shown this sum of all weights
FIRST_BROAD_WEIGHT = 0.03
LEAST_NOISE = 1e-4
LEAST_SIZE = 1e-8  # the variance below which a view counts as seeing no difference between designs


def fit_weights(grams: Array, n_broad: int, groups: list[Array]) -> Array:
    """Return (groups, views), for Gram matrices of which the last `n_broad` explain anything.

    Each group is a matrix (samples, columns) whose columns together have unit variance.
    """
    n_views, n = grams.shape[:2]
    sizes = np.einsum("vii->v", grams) / n - grams.mean(axis=(1, 2))
    scales = np.where(sizes > LEAST_SIZE, 1 / np.maximum(sizes, LEAST_SIZE), LEAST_SIZE)
    flat = grams.reshape(n_views, -1) * scales[:, None]
    weights = np.full((len(groups), n_views), 1 / n_views, np.float32)
    weights[:, -n_broad:] = FIRST_BROAD_WEIGHT
    for _ in range(N_STEPS):
        parts = np.empty((2, len(groups), n, n), np.float32)
        for gram, columns, inverse, outer in zip(weights @ flat, groups, *parts, strict=True):
            factor = cholesky(gram.reshape(n, n) + 1, LEAST_NOISE)
            alpha = lapack.dpotrs(factor, columns, lower=True)[0]
            outer[:] = alpha @ alpha.T
            lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
            inverse[:] = 2 * lower  # against symmetric matrices, one triangle stands for both
            np.fill_diagonal(inverse, lower.diagonal())
        # For each view: the number of parameters that it determines, and their sum of squares.
        count, squares = weights * np.maximum(parts.reshape(2, len(groups), -1) @ flat.T, 0)
        weights = (weights * squares + PRIOR_COUNT * PRIOR_TOTAL / n_views) / (count + PRIOR_COUNT)
    return weights * scales

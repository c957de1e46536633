"""The compiled alternating least squares of the factorization machine."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from binopt._jit import cached_njit


@cached_njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def alternate(
    columns: NDArray[np.float64],
    residuals: NDArray[np.float64],
    weights: NDArray[np.float64],
    factors: NDArray[np.float64],
    weight_penalty: float,
    factor_penalty: float,
    max_sweeps: int,
    tol: float,
) -> tuple[float, int]:
    """Set each parameter in turn to its ridge optimum, until a sweep gains under `tol` of the loss.

    `columns` is (features, samples) and `factors` is (rank, features). `residuals`, `weights` and
    `factors` change in place. Return the change of the intercept, and the number of sweeps.
    """
    n_features, n_samples = columns.shape
    sums = np.zeros((len(factors), n_samples))  # of factor * feature, over the features
    for k in range(len(factors)):
        for i in range(n_features):
            factor = factors[k, i]
            for n in range(n_samples):
                sums[k, n] += factor * columns[i, n]

    partials = np.empty(n_samples)
    intercept, previous_loss, n_sweeps = 0.0, np.inf, 0
    while n_sweeps < max_sweeps:
        n_sweeps += 1
        loss = 0.0
        for i in range(n_features):
            x = columns[i]
            step = _ridge_step(x, residuals, weights[i], weight_penalty)
            weights[i] += step
            loss += weight_penalty * weights[i] ** 2
            for k in range(len(factors)):
                # The model is linear in any one factor, with this derivative at each sample.
                factor, total = factors[k, i], sums[k]
                for n in range(n_samples):
                    partials[n] = x[n] * (total[n] - factor * x[n])
                step = _ridge_step(partials, residuals, factor, factor_penalty)
                for n in range(n_samples):
                    total[n] += step * x[n]
                factors[k, i] += step
                loss += factor_penalty * factors[k, i] ** 2
        mean = residuals.sum() / n_samples
        intercept += mean
        for n in range(n_samples):
            residuals[n] -= mean
            loss += residuals[n] ** 2
        if previous_loss - loss <= tol * loss:
            break
        previous_loss = loss
    return intercept, n_sweeps


@njit(inline="always")
def _ridge_step(
    partials: NDArray[np.float64], residuals: NDArray[np.float64], value: float, penalty: float
) -> float:
    """Return the best change of one parameter, and take its effect out of the residuals."""
    descent, curvature = -penalty * value, penalty
    for n in range(len(partials)):
        descent += partials[n] * residuals[n]
        curvature += partials[n] * partials[n]
    step = descent / curvature
    for n in range(len(partials)):
        residuals[n] -= step * partials[n]
    return step

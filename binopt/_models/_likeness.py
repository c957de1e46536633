"""Which sources explain a set of values, and with what coefficients.

This is Bayesian linear regression on the sources' predictions with Zellner's g-prior (Liang et al.
2008, eq. 5), and forward selection. Similar designs have correlated errors, so that a cluster of
results counts for less than as many distant ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from binopt.space import Rows, Space, Values
from binopt.surrogates import Warp

# All from our own tuning.
LEAST_RESULTS, MAX_RESULTS = 3, 96
SKEWS, SKEW_STD = (0.0, -1.5, 1.0, 2.0, 3.0, 4.0), 2.0  # of the warps to choose from; their prior
LENGTH = 0.3  # over which errors are correlated, as a share of the largest distance
NUGGET, NUGGET_IF_NOISY = 0.1, 1.0  # the variance of their uncorrelated part
LOG_ODDS, LOG_ODDS_IF_INVERTED = 1.0, -1.5  # that a source is of use, before any data


class Likeness(NamedTuple):
    """``warp.apply(values)`` is about a constant, plus each source's prediction by its weight."""

    warp: Warp
    weights: dict[int, float]  # by the index of the source


def find_likeness(
    space: Space, rows: Rows, values: Values, predictions: Sequence[Values], noisy: bool
) -> Likeness | None:
    """Return the most probable regression of `values` on `predictions`, or None if it has none."""
    if len(values) < LEAST_RESULTS or not predictions or not np.ptp(values):
        return None
    used = np.linspace(0, len(values) - 1, min(len(values), MAX_RESULTS)).astype(int)
    used = np.union1d(used, [values.argmin(), values.argmax()])
    warps = [Warp(values[used], skew) for skew in SKEWS]
    columns = np.column_stack([w.targets for w in warps] + [each[used] for each in predictions])
    targets, features = np.split(_whitened(space, rows[used], columns, noisy), [len(warps)], axis=1)
    log_priors = [warp.log_jacobian for warp in warps] - np.square(SKEWS) / SKEW_STD**2 / 2
    g = n = len(used)

    def regress(sources: list[int]) -> tuple[float, Likeness]:
        """Return the log posterior density of the best warp with these sources, and its fit."""
        weights = g / (1 + g) * np.linalg.lstsq(features[:, sources], targets, rcond=1e-6)[0]
        unexplained = np.sum(targets * (targets - features[:, sources] @ weights), axis=0)
        odds = np.where(weights > 0, LOG_ODDS, LOG_ODDS_IF_INVERTED) - np.log(1 + g) / 2
        densities = log_priors + odds.sum(axis=0) - (n - 1) / 2 * np.log(unexplained)
        best = int(densities.argmax())
        return densities[best], Likeness(
            warps[best], dict(zip(sources, weights[:, best], strict=True))
        )

    density, likeness = regress([])
    left = [index for index, each in enumerate(predictions) if np.ptp(each[used]) > 1e-3]
    while left and len(likeness.weights) < n - 2:
        trials = {index: regress([*likeness.weights, index]) for index in left}
        index = max(trials, key=lambda index: trials[index][0])
        if trials[index][0] <= density:
            break
        density, likeness = trials[index]
        left.remove(index)
    return likeness if likeness.weights else None


def _whitened(space: Space, rows: Rows, columns: Values, noisy: bool) -> Values:
    """Return the columns with uncorrelated errors, and without the part that is a constant."""
    distances = space.distances(rows, rows).astype(float)
    covariance = np.exp(-distances / (LENGTH * distances.max() or 1))
    covariance += (NUGGET_IF_NOISY if noisy else NUGGET) * np.eye(len(rows))
    eigenvalues, vectors = np.linalg.eigh(covariance)  # unlike Cholesky, safe for any distance
    whitener = vectors.T / np.sqrt(eigenvalues.clip(NUGGET))[:, None]
    constant, columns = whitener.sum(axis=1), whitener @ columns
    return columns - np.outer(constant, constant @ columns) / (constant @ constant)

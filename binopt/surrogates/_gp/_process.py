"""Exact inference: the evidence for hyperparameters, and the posterior under them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Self

import numpy as np
from scipy.linalg import get_blas_funcs, lapack, solve
from scipy.optimize import minimize

from binopt._blas import one_blas_thread
from binopt.space import Block, Rows, Values
from binopt.surrogates._gp._kernel import Features, Kernel
from binopt.surrogates._gp._priors import Array, Priors
from binopt.surrogates._gp._warp import Warp

JITTER = {"float32": 1e-5, "float64": 1e-9}  # of each variance, to outweigh rounding
MAX_DEVIATION = 6.0  # from a prior's mean, in its spreads
MANY_SITES = 8  # from here on all designs lie far apart, and roughness looks like noise
CHUNK_SIZE = 1024
_TURN = RLock()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep BLAS to one thread, which is faster at these sizes and gives the same bits each time.

    The limit holds for the whole process, so threads take turns.
    """
    with _TURN, one_blas_thread():
        yield


class Process:
    """A prior over functions of rows.

    Its hyperparameters are handled as z, their deviations in units of their priors' spreads.
    """

    def __init__(
        self, blocks: Sequence[Block], noisy: bool, dtype: np.dtype, patterns: bool = True
    ) -> None:
        self.noisy, self.dtype = noisy, dtype
        self._priors = Priors(noisy and sum(block.n_sites for block in blocks) >= MANY_SITES)
        self._noise = self._priors.scalar(*((-1, 1) if noisy else (-6, 2)))
        self._skew = self._priors.scalar(0, 1)
        self.kernel = Kernel(blocks, self._priors, patterns=patterns)
        self.n_parameters = len(self._priors.mean)

    def guess(self, rows: Rows, values: Values, rng: np.random.Generator) -> Array:
        """Return a random z to start from."""
        theta = self._priors.mean.copy()
        self.kernel.guess(self.kernel.read(rows, self.dtype), values, theta, rng)
        return (theta - self._priors.mean) / self._priors.spread

    def loss(self, rows: Rows, values: Values) -> Callable[[Array], tuple[float, Array]]:
        """Return the function from z to −log(evidence × prior) and its gradient."""
        gram = self.kernel.gram(rows, self.dtype)

        def at(z: Array) -> tuple[float, Array]:
            theta = self._theta(z)
            covariance, backward = gram(theta.astype(self.dtype))
            noise, skew = np.exp(theta[self._noise]), theta[self._skew]
            factor, warp = self._factor(covariance, noise), Warp(values, skew)
            alpha = lapack.dpotrs(factor, warp.targets, lower=True)[0]
            loss = warp.targets @ alpha / 2 + np.log(factor.diagonal()).sum() - warp.log_jacobian

            # The loss changes with the covariances as (K⁻¹ − ααᵀ) / 2.
            half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].astype(self.dtype)
            slope = half + half.T
            np.fill_diagonal(slope, half.diagonal())
            slope -= np.outer(*[alpha.astype(self.dtype)] * 2)
            slope /= 2
            gradient = np.zeros_like(theta)
            backward(slope, gradient)
            gradient[self._noise] = noise * slope.trace()
            nudged = Warp(values, skew + 1e-6)
            change = alpha @ (nudged.targets - warp.targets) - nudged.log_jacobian
            gradient[self._skew] = (change + warp.log_jacobian) / 1e-6
            gradient *= self._priors.spread * (np.abs(z) < MAX_DEVIATION)
            return loss + z @ z / 2, gradient + z

        return at

    @_one_thread()
    def tune(
        self, rows: Rows, values: Values, starts: list[tuple[Array, int]]
    ) -> tuple[float, Array]:
        """Descend from each z for its number of steps, and return the lowest loss and its z."""
        loss = self.loss(rows, values)
        results = [
            minimize(loss, z, jac=True, method="L-BFGS-B", options={"maxfun": n, "ftol": 1e-4})
            for z, n in starts
        ]
        best = min(results, key=lambda result: result.fun)
        return float(best.fun), best.x

    def condition(
        self, rows: Rows, values: Values, z: Array, used: Array | slice = slice(None)
    ) -> tuple["Posterior", Warp]:
        """Return the posterior that rests on the samples `used`, and the warp of its values."""
        theta = self._theta(z)
        skew, theta = theta[self._skew], theta.astype(self.dtype)
        if not self.noisy:
            warp = Warp(values[used], skew)
            return Posterior(self, theta, rows[used], warp.targets), warp
        # Counts and verdicts tie at an end, which passes for skew; bent, their mean would be lost.
        warp = Warp(values, skew if 2 * len(np.unique(values)) > len(values) else 0)
        posterior = Posterior(self, theta, rows[used], warp.targets[used])
        if len(posterior.targets) < len(values):  # the lowest values are also the luckiest draws
            posterior = posterior.centred_on(rows, warp.targets)
        return posterior, warp

    def _theta(self, z: Array) -> Array:
        return self._priors.mean + self._priors.spread * z.clip(-MAX_DEVIATION, MAX_DEVIATION)

    def _factor(self, covariance: Array, noise: float, explained: Array | None = None) -> Array:
        """Return the lower Cholesky factor with noise, and more of it where rounding demands.

        `explained` holds the whitened covariances with earlier samples, to be conditioned on.
        """
        extra = noise + JITTER[self.dtype.name] * covariance.diagonal().astype(float)
        if explained is not None:
            covariance = covariance - explained.astype(float) @ explained.T
        for _ in range(16):
            matrix = covariance.astype(float).T
            np.fill_diagonal(matrix, matrix.diagonal() + extra)
            factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
            if not failed:
                return factor
            extra *= 10
        raise np.linalg.LinAlgError("The covariances of the Gaussian process are not finite.")


class Posterior:
    """The process given data, on the warped scale, where its errors are Gaussian."""

    @_one_thread()
    def __init__(self, process: Process, theta: Array, rows: Rows, targets: Values) -> None:
        self._process, self._theta, self.targets = process, theta, targets
        self.noise = float(np.exp(theta[process._noise]))  # its variance
        self._known = self._features(rows)
        whitener = self._whitener_of(process.kernel.covariance(self._known, self._known, theta))
        self._whitened_targets = (whitener @ targets).astype(theta.dtype)
        self._whitener = whitener.astype(theta.dtype)

    def predict(self, rows: Rows, return_std: bool = False) -> Values | tuple[Values, Values]:
        """Return the mean at each row, and the standard deviation without the noise."""
        mean, std = np.hstack([np.empty((2, 0)), *map(self._moments, _chunks(rows))])
        return (mean, std) if return_std else mean

    def mean_std(self, rows: Rows) -> tuple[Values, Values]:
        return self.predict(rows, True)

    def sample(self, rows: Rows, normals: Values) -> Values:
        mean, std = self.mean_std(rows)
        return mean + std * normals

    def condition_on(self, rows: Rows) -> Self:
        return self.believing(rows)

    def surprise(self) -> float:
        """Return −log of the density of the targets, but for a constant."""
        whitened, scales = self._whitened_targets.astype(float), self._whitener.diagonal()
        return float(whitened @ whitened / 2 - np.log(scales, dtype=float).sum())

    @_one_thread()
    def believing(self, rows: Rows) -> Self:
        """Return the posterior as it would be if `rows` turned out as predicted.

        The whitener only gains a row for each, and the whitened targets a zero: no surprise.
        """
        new, n = self._features(rows), len(self._whitener)
        whitened = self._whiten(new)[0]
        prior = self._process.kernel.covariance(new, new, self._theta)
        corner = self._whitener_of(prior, whitened).astype(prior.dtype)
        believer = copy.copy(self)
        believer._known = self._known.followed_by(new)
        believer._whitened_targets = np.pad(self._whitened_targets, (0, len(rows)))
        believer._whitener = np.pad(self._whitener, (0, len(rows)))
        believer._whitener[n:] = np.hstack([-corner @ whitened @ self._whitener, corner])
        return believer

    @_one_thread()
    def centred_on(self, rows: Rows, targets: Values) -> Self:
        """Return the posterior with a mean that is fitted to all this data, and the same doubt.

        The known rows serve as the inducing points of a sparse process (FITC).
        """
        precision, pull = np.eye(len(self.targets)), np.zeros(len(self.targets))
        for chunk, own in zip(_chunks(rows), _chunks(targets), strict=True):
            whitened, variance = self._whiten(self._features(chunk))
            weights = (variance.astype(float) + self.noise) ** -0.5
            weighted = whitened * weights[:, None]
            precision += weighted.T @ weighted
            pull += (own * weights) @ weighted
        centred, mean = copy.copy(self), solve(precision, pull, assume_a="pos")
        centred._whitened_targets = mean.astype(self._theta.dtype)
        return centred

    @_one_thread()
    def _moments(self, rows: Rows) -> Array:
        whitened, variance = self._whiten(self._features(rows))
        return np.array([whitened @ self._whitened_targets, np.sqrt(variance)])

    def _features(self, rows: Rows) -> Features:
        kernel = self._process.kernel
        return kernel.features(kernel.read(rows, self._theta.dtype), self._theta)

    def _whitener_of(self, covariance: Array, explained: Array | None = None) -> Array:
        """Return the inverse Cholesky factor of noisy values, given whitened earlier ones."""
        factor = self._process._factor(covariance, self.noise, explained)
        return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

    def _whiten(self, features: Features) -> tuple[Array, Array]:
        """Return the whitened covariances with the known rows, and the variance that they leave."""
        kernel, theta = self._process.kernel, self._theta
        covariance = kernel.covariance(features, self._known, theta)
        multiply = get_blas_funcs("trmm", dtype=theta.dtype)
        whitened = multiply(1.0, self._whitener, covariance.T, lower=True, overwrite_b=True).T
        prior = kernel.variance(features, theta)
        return whitened, np.maximum(prior - np.vecdot(whitened, whitened), 1e-12)


def _chunks(array: Array) -> Iterator[Array]:
    return (array[start : start + CHUNK_SIZE] for start in range(0, len(array), CHUNK_SIZE))

"""Exact inference. Equations are those of Rasmussen and Williams (2006), "R&W"."""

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
from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._encodings import is_table
from binopt.surrogates._gp._kernel import Kernel, Terms
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._symmetry import Symmetry
from binopt.surrogates._gp._term import Designs
from binopt.surrogates._gp._warp import Warp

JITTER = {"float32": 1e-5, "float64": 1e-9}  # relative to each variance; exceeds the rounding error
MAX_DEVIATION = 6.0  # of a hyperparameter from its prior mean, in prior standard deviations
CHUNK_SIZE = 1024
_LOCK = RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS to one thread, which is faster at these sizes and gives the same bits each time.

    The limit holds for the whole process, hence the lock.
    """
    with _LOCK, one_blas_thread():
        yield


class Process:
    """A Gaussian process prior over functions of rows.

    Its hyperparameters are passed as z = (θ − prior mean) / prior standard deviation. Among
    several candidates, `penalty` is added to its loss.
    """

    def __init__(
        self,
        blocks: Sequence[Block],
        terms: Terms,
        noisy: bool,
        dtype: np.dtype,
        penalty: float = 0.0,
        symmetry: Symmetry | None = None,
    ) -> None:
        self.noisy, self.dtype, self.penalty = noisy, dtype, penalty
        parameters = parameters_for(blocks, noisy)
        self._noise = parameters.scalar("log_noise", _priors.LOG_NOISE)
        self._skew = parameters.scalar("skew", _priors.SKEW)
        self.kernel = Kernel(blocks, terms, parameters, symmetry)
        self._places, self.n_parameters = parameters.places, len(parameters.priors)
        self._mean, self._std = np.array(parameters.priors, dtype=float).T

    def theta(self, z: Array) -> Array:
        return self._mean + self._std * z.clip(-MAX_DEVIATION, MAX_DEVIATION)

    def named(self, z: Array) -> dict[str, Array]:
        """Return the hyperparameters by name."""
        theta = self.theta(z)
        return {name: theta[place] for name, place in self._places.items() if theta[place].size}

    def guess(self, rows: Rows, values: Values, rng: np.random.Generator) -> Array:
        """Return a random z to start a fit from."""
        theta = self.kernel.guess(self.kernel.designs(rows, self._mean), values, rng)
        return (theta - self._mean) / self._std

    def loss(self, rows: Rows, values: Values) -> Callable[[Array], tuple[float, Array]]:
        """Return the function from z to its negative log posterior density and the gradient."""
        designs = self.kernel.designs(rows, self._mean.astype(self.dtype))

        def at(z: Array) -> tuple[float, Array]:
            theta = self.theta(z)
            gram, backward = self.kernel.gram(designs, theta.astype(self.dtype))
            noise, skew = np.exp(theta[self._noise]), theta[self._skew]
            warp, shifted = Warp(values, skew), Warp(values, skew + 1e-6)
            loss, d_gram, d_targets = negative_log_marginal_likelihood(gram, noise, warp.targets)
            gradient = backward(d_gram)
            gradient[self._noise] = noise * d_gram.trace()
            change = d_targets @ (shifted.targets - warp.targets) - shifted.log_jacobian
            gradient[self._skew] = (change + warp.log_jacobian) / 1e-6  # a finite difference
            gradient *= self._std * (np.abs(z) < MAX_DEVIATION)
            return loss - warp.log_jacobian + z @ z / 2, gradient + z

        return at

    @one_thread()
    def map_fit(
        self, rows: Rows, values: Values, starts: list[tuple[Array, int]]
    ) -> tuple[float, Array]:
        """Run L-BFGS from each z for its number of steps, and return the lowest loss and its z."""
        loss = self.loss(rows, values)
        results = [
            minimize(loss, z, jac=True, method="L-BFGS-B", options={"maxfun": n, "ftol": 1e-4})
            for z, n in starts
        ]
        best = min(results, key=lambda result: result.fun)
        return float(best.fun), best.x

    def condition(
        self, rows: Rows, values: Values, z: Array, used: Array | slice = slice(None)
    ) -> tuple["GaussianPosterior", Warp]:
        """Return the posterior given the samples `used`, and the warp of the values."""
        theta = self.theta(z)
        skew, theta = theta[self._skew], theta.astype(self.dtype)
        noise = float(np.exp(theta[self._noise]))
        if not self.noisy:
            warp = Warp(values[used], skew)
            return GaussianPosterior(self.kernel, theta, noise, rows[used], warp.targets), warp
        # Counts and 0/1 outcomes tie at an extreme, which looks like skew. A warp would bias them.
        warp = Warp(values, skew if 2 * len(np.unique(values)) > len(values) else 0)
        posterior = GaussianPosterior(self.kernel, theta, noise, rows[used], warp.targets[used])
        if len(posterior.targets) < len(values):  # a subset of low noisy values is biased
            posterior = posterior.with_mean_from(rows, warp.targets)
        return posterior, warp


def parameters_for(blocks: Sequence[Block], noisy: bool) -> Parameters:
    """Return an empty set of hyperparameters, with the priors that suit this kind of problem."""
    overrides: dict[str, _priors.Normal] = {}
    if is_table(blocks):
        overrides |= _priors.IN_A_TABLE
        for index, block in enumerate(blocks):
            n_levels = None if block.is_number else block.n_levels
            overrides[f"block{index}.log_weight"] = _priors.log_factor_weight(n_levels)
    if noisy:
        overrides["log_noise"] = _priors.LOG_NOISE_IF_NOISY
    n_sites = sum(block.n_sites for block in blocks)
    return Parameters(noisy and n_sites >= _priors.MIN_SITES_TO_SMOOTH, overrides)


def negative_log_marginal_likelihood(
    gram: Array, noise: float, targets: Array
) -> tuple[float, Array, Array]:
    """Return R&W eq. 5.8 without its constant, and its gradients in `gram` and in `targets`.

    Targets of shape (samples, columns) are independent draws that share one factorization.
    """
    factor, n_columns = cholesky(gram, noise), targets.size // len(targets)
    alpha = lapack.dpotrs(factor, targets, lower=True)[0]
    loss = np.vdot(targets, alpha) / 2 + n_columns * np.log(factor.diagonal()).sum()
    # The gradient is (K⁻¹ − ααᵀ) / 2 for each column (eq. 5.9).
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].astype(gram.dtype)
    d_gram, columns = lower + lower.T, alpha.astype(gram.dtype).reshape(len(gram), -1)
    np.fill_diagonal(d_gram, lower.diagonal())
    d_gram *= n_columns / 2
    d_gram -= np.dot(columns / 2, columns.T)
    return loss, d_gram, alpha


def cholesky(covariance: Array, noise: float, whitened: Array | None = None) -> Array:
    """Return the lower Cholesky factor with noise, and with more jitter if rounding demands it.

    With the `whitened` covariances of earlier samples, it factors the covariance given those.
    """
    extra = noise + JITTER[covariance.dtype.name] * covariance.diagonal().astype(float)
    if whitened is not None:
        covariance = covariance - whitened.astype(float) @ whitened.T
    for _ in range(16):
        matrix = covariance.astype(float).T
        np.fill_diagonal(matrix, matrix.diagonal() + extra)
        factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if not failed:
            return factor
        extra *= 10
    raise np.linalg.LinAlgError("The covariances of the Gaussian process are not finite.")


class GaussianPosterior:
    """The posterior under one θ (R&W algorithm 2.1). "Whitened" is multiplied by L⁻¹.

    With targets of shape (samples, columns), a mean has these columns, which share one deviation.
    """

    @one_thread()
    def __init__(
        self, kernel: Kernel, theta: Array, noise: float, rows: Rows, targets: Values
    ) -> None:
        self._kernel, self._theta, self.noise, self.targets = kernel, theta, noise, targets
        self._rows, self._known = rows, kernel.designs(rows, theta)
        inverse = self._inverse_factor(kernel.cross(self._known, self._known))
        self.whitened_targets = (inverse @ targets).astype(theta.dtype)
        self._inverse = inverse.astype(theta.dtype)

    @one_thread()
    def mean_std(self, rows: Rows) -> tuple[Values, Values]:
        mean, std = np.empty((len(rows), *self.targets.shape[1:])), np.empty(len(rows))
        for chunk in _chunks(len(rows)):
            whitened, variance = self._whiten(self._kernel.designs(rows[chunk], self._theta))
            mean[chunk], std[chunk] = whitened @ self.whitened_targets, np.sqrt(variance)
        return mean, std

    @one_thread()
    def condition_on(self, rows: Rows) -> Self:
        """Kriging believer: extend L⁻¹ by one row a design. Their whitened residuals are zero."""
        if not len(rows):
            return self
        new, n = self._kernel.designs(rows, self._theta), len(self._inverse)
        whitened = self._whiten(new)[0]
        corner = self._inverse_factor(self._kernel.cross(new, new), whitened).astype(whitened.dtype)
        result = copy.copy(self)
        result._rows = np.vstack([self._rows, rows])
        result._known = self._kernel.designs(result._rows, self._theta)
        zeros = np.zeros((len(rows), *self.targets.shape[1:]), whitened.dtype)
        result.whitened_targets = np.concatenate([self.whitened_targets, zeros])
        result._inverse = np.pad(self._inverse, (0, len(rows)))
        result._inverse[n:] = np.hstack([-corner @ whitened @ self._inverse, corner])
        return result

    @one_thread()
    def with_mean_from(self, rows: Rows, targets: Values) -> Self:
        """Return a posterior with the same variance, and a mean that is fitted to all this data.

        The known rows are the inducing points of FITC (Snelson and Ghahramani 2005).
        """
        precision, projection = np.eye(len(self.targets)), np.zeros(self.targets.shape)
        for chunk in _chunks(len(rows)):
            whitened, variance = self._whiten(self._kernel.designs(rows[chunk], self._theta))
            weighted = whitened.T / (variance.astype(float) + self.noise)
            precision += weighted @ whitened
            projection += weighted @ targets[chunk]
        result, mean = copy.copy(self), solve(precision, projection, assume_a="pos")
        result.whitened_targets = mean.astype(self._theta.dtype)
        return result

    @property
    def deviations(self) -> Values:
        """The predictive standard deviation of each target, given those before it."""
        return 1 / self._inverse.diagonal()

    def negative_log_likelihood(self) -> float:
        """Return the negative log marginal likelihood of one column, without its constant."""
        whitened, scales = self.whitened_targets.astype(float), self._inverse.diagonal()
        return float(whitened @ whitened / 2 - np.log(scales, dtype=float).sum())

    def _inverse_factor(self, covariance: Array, whitened: Array | None = None) -> Array:
        factor = cholesky(covariance, self.noise, whitened)
        return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

    def _whiten(self, designs: Designs) -> tuple[Array, Array]:
        """Return the whitened covariances with the known rows, and the posterior variances."""
        covariance = self._kernel.cross(designs, self._known)
        multiply = get_blas_funcs("trmm", dtype=self._theta.dtype)
        whitened = multiply(1.0, self._inverse, covariance.T, lower=True, overwrite_b=True).T
        prior = self._kernel.diagonal(designs)
        return whitened, np.maximum(prior - np.vecdot(whitened, whitened), 1e-12)


def _chunks(n: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK_SIZE) for start in range(0, n, CHUNK_SIZE))

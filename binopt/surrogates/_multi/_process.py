"""A Gaussian process for each group of outputs, whose kernel is a weighted sum of views."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from binopt.space import Rows, Space, Values
from binopt.surrogates._gp._fitting import GROWTH, select
from binopt.surrogates._gp._parameters import Array
from binopt.surrogates._gp._process import cholesky, one_thread
from binopt.surrogates._multi._groups import choose_centres, group_columns, principal_components
from binopt.surrogates._multi._views import Seen, Views
from binopt.surrogates._multi._weights import LEAST_NOISE, fit_weights

# From our own tuning, for the quality of the search against the time of an ask.
MAX_SAMPLES = 400  # of the posterior
FIT_SAMPLES = 192  # of a fit of the weights, divided by the cube root of the number of groups
CHUNK_SIZE = 256

_views_of = lru_cache(maxsize=8)(Views)


class MultiOutputProcess:
    """The model by which an optimizer learns many outputs at once, such as a spectrum.

    Correlated outputs form a group, and the evidence chooses each group's kernel. A fit keeps the
    kernels until the data has grown by 15%.

    Parameters
    ----------
    space : Space
        What the rows code.
    """

    def __init__(self, space: Space) -> None:
        self._blocks = space.blocks
        self._state: dict[str, Any] = {}

    @one_thread()
    def fit(self, rows: Rows, values: Values, losses: Values | None = None) -> Self:
        """Fit to `values` of shape (samples, columns). Of many, prefer those with low `losses`."""
        n = len(rows)
        used = select(np.zeros(n) if losses is None else losses, MAX_SAMPLES)
        rows, values = rows[used], values[used]
        self._offset, self._scale = values.mean(axis=0), values.std(axis=0)
        varies = np.ptp(values, axis=0) > 0
        targets = (values - self._offset) / np.where(
            varies & (self._scale > 0), self._scale, np.inf
        )
        self._targets = targets = targets.astype(np.float32)
        if not self._suits(n, targets.shape[1]):
            self._state = {}
        if n >= max((last := self._state.get("n_samples", -3)) + 3, last * GROWTH):
            self._state = self._chosen_kernels(rows, targets) | {"n_samples": n}

        self._theta = np.array(self._state["theta"], float)
        weights = np.exp(np.array(self._state["log_weights"], np.float32))
        n_linear = len(self._views.profiles)
        self._variances = weights[:, :n_linear] @ self._views.profiles
        self._weights, self._noises = weights[:, n_linear:-1], weights[:, -1] + LEAST_NOISE
        self._groups = group_columns(targets, self._state["centres"])
        known = self._views.see(rows, self._theta)
        self._centre = known.features.mean(axis=0)
        self._known = known._replace(features=known.features - self._centre)
        self._solve()
        return self

    @one_thread()
    def predict(self, rows: Rows, return_std: bool = False) -> Any:
        """Return the means as (rows, columns), and if asked the deviations without the noise."""
        seen = self._see(rows)
        scores = seen.features @ self._linear + self._constant
        for cross, dual in zip(self._views.nonlinear(seen, self._known), self._dual, strict=True):
            scores += cross @ dual
        mean = np.add((self._basis @ scores.T.astype(float)).T, self._offset, order="C")
        return (mean, self._deviations(rows)) if return_std else mean

    def cache(self) -> dict[str, Any]:
        """Return, as JSON data, what a warm start needs from earlier fits."""
        return dict(self._state)

    def restore(self, cache: dict[str, Any]) -> None:
        """Warm-start the next fit from what `cache` returned, if that suits its data."""
        self._state = cache

    @property
    def _views(self) -> Views:
        return _views_of(self._blocks)

    def _see(self, rows: Rows) -> Seen:
        seen = self._views.see(rows, self._theta)
        return seen._replace(features=seen.features - self._centre)

    def _covariances(self, a: Seen, b: Seen) -> Iterator[Array]:
        """Yield the covariances under the kernel of each group."""
        nonlinear = np.array(list(self._views.nonlinear(a, b)))
        for variances, weights in zip(self._variances, self._weights, strict=True):
            yield (a.features * variances) @ b.features.T + np.tensordot(weights, nonlinear, 1) + 1

    def _factors(self) -> Iterator[Array]:
        return map(cholesky, self._covariances(self._known, self._known), self._noises)

    def _solve(self) -> None:
        """Find the coefficients of the means: of the features, and of the known designs."""
        alphas, bases = [], []
        for columns, factor in zip(self._groups, self._factors(), strict=True):
            scores, basis = principal_components(self._targets[:, columns])
            alphas.append(lapack.dpotrs(factor, scores, lower=True)[0])
            bases.append(basis.T * self._scale[columns, None])
        alpha = np.hstack(alphas, dtype=np.float32)
        group = np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])
        order = np.argsort(np.concatenate(self._groups))
        self._basis = sparse.block_diag(bases, format="csr")[order]
        self._linear = self._known.features.T @ alpha * self._variances[group].T
        self._dual = alpha * self._weights[group].T[:, None]
        self._constant = alpha.sum(axis=0)

    def _deviations(self, rows: Rows) -> Values:
        std, factors = np.empty((len(rows), len(self._scale))), list(self._factors())
        for start in range(0, len(rows), CHUNK_SIZE):
            seen = self._see(rows[(chunk := slice(start, start + CHUNK_SIZE))])
            priors, crosses = self._covariances(seen, seen), self._covariances(self._known, seen)
            for columns, factor, prior, cross in zip(
                self._groups, factors, priors, crosses, strict=True
            ):
                explained = (solve_triangular(factor, cross, lower=True) ** 2).sum(axis=0)
                # Each column has its own factor on its group's kernel, by maximum likelihood.
                whitened = solve_triangular(factor, self._targets[:, columns], lower=True)
                variance = np.outer(prior.diagonal() - explained, (whitened**2).mean(axis=0))
                std[chunk, columns] = np.sqrt(np.maximum(variance, 0)) * self._scale[columns]
        return std

    def _chosen_kernels(self, rows: Rows, targets: Array) -> dict[str, Any]:
        rng = np.random.default_rng(len(rows))
        centres = choose_centres(targets)
        used = rng.permutation(len(rows))[: int(FIT_SAMPLES / len(centres) ** (1 / 3))]
        theta = self._views.fit(rows[used], targets[used], self._state.get("theta"), rng)
        groups = [
            principal_components(targets[np.ix_(used, columns)])[0] / len(columns) ** 0.5
            for columns in group_columns(targets, centres)
        ]
        noise = np.eye(len(used), dtype=np.float32)
        grams = np.array([*self._views.grams(rows[used], theta), noise])
        weights = fit_weights(grams, len(self._views.profiles), groups)
        log_weights = np.log(weights.astype(float)).round(2).tolist()
        return {"theta": theta.tolist(), "centres": centres, "log_weights": log_weights}

    def _suits(self, n_samples: int, n_columns: int) -> bool:
        """Tell whether the state, which may come from a file, belongs to these views and data."""
        try:
            state, views = self._state, self._views
            theta, weights = np.array(state["theta"], float), np.array(state["log_weights"], float)
            return bool(
                theta.shape == (views.n_parameters,)
                and weights.shape == (len(set(state["centres"])), views.n_views + 1)
                and all(type(each) is int and 0 <= each < n_columns for each in state["centres"])
                and (np.abs(np.append(theta, weights)) < 60).all()
                and state["n_samples"] <= n_samples
            )
        except (KeyError, TypeError, ValueError):
            return False

"""The second-order factorization machine, which on bits is a QUBO."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from binopt.space import Rows, Seed, SpaceLike, Values, as_space
from binopt.surrogates._fm_kernel import alternate
from binopt.surrogates._protocols import SurrogateMixin
from binopt.surrogates._rows import checked_rows, is_set

_ALPHAS = 0.5 ** np.arange(-3, 15)
_ONSET = 0.25  # at this penalty, pair terms that the data support are no longer zero
_N_FOLDS = 5
_ENOUGH_HELD_OUT = 200  # samples; no more folds are run once this many have been predicted
_REGROWTH = 1.2  # a warm fit starts afresh once the data have grown by this factor


@dataclass
class _Terms:
    """The parameters of a machine, with `factors` of shape (rank, features)."""

    intercept: float
    weights: NDArray[np.float64]
    factors: NDArray[np.float64]

    def __call__(self, X: Rows) -> Values:
        sums = X @ self.factors.T
        pairs = np.einsum("nk,nk->n", sums, sums) - X**2 @ (self.factors**2).sum(axis=0)
        return self.intercept + X @ self.weights + pairs / 2


class FactorizationMachineRegressor(SurrogateMixin, RegressorMixin, BaseEstimator):
    """The model ``b + Σ w_i x_i + Σ_(i<j) <v_i, v_j> x_i x_j``, by alternating least squares.

    Parameters
    ----------
    rank : int, default=8
        The length of each ``v_i``.
    space : int, block, list or dict of blocks, or Space, optional
        What the rows code. Each integer or real gets a further feature, ``(2 x − 1)²``, after the
        columns; without it, every minimum would lie at a bound. An optimizer sets it.
    alpha : float or "auto", default="auto"
        The strength of the ridge penalty, free of the scales of X and y. At 1, pair terms
        barely survive on pure noise. "auto" picks it by cross-validation; but inside an optimizer
        without noise it is 0.005, since a weak penalty finds better designs, if less accurately.
    max_iter : int, default=100
        The most sweeps over the parameters at one strength of the penalty.
    tol : float, default=1e-3
        Stop when a sweep lowers the loss by less than this share of it.
    warm_start : bool or "auto", default="auto"
        If True, `fit` goes on from the last fit, and starts afresh only when the data have shrunk,
        or have grown by a fifth. "auto" is False, except that the optimizer sets it to True.
    random_state : int or numpy.random.Generator, optional
        Seeds the first factors and the folds.

    Attributes
    ----------
    intercept_ : float
        b.
    coef_ : ndarray of shape (n_features,)
        w.
    factors_ : ndarray of shape (n_features, rank)
        v.
    alpha_ : float
        The strength of the penalty that was used.
    n_iter_ : int
        The number of sweeps made at that strength.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(100, 3))
    >>> model = FactorizationMachineRegressor(random_state=0)
    >>> Q, offset = model.fit(X, 5 + X[:, 0] - 2 * X[:, 1] * X[:, 2]).to_qubo()
    >>> Q.round().astype(int), round(offset)
    (array([[ 1,  0,  0],
           [ 0,  0, -2],
           [ 0,  0,  0]]), 5)
    """

    wants_log_targets = True

    def __init__(
        self,
        rank: int = 8,
        *,
        space: "SpaceLike | None" = None,
        alpha: float | Literal["auto"] = "auto",
        max_iter: int = 100,
        tol: float = 1e-3,
        warm_start: bool | Literal["auto"] = "auto",
        random_state: Seed = None,
    ) -> None:
        self.rank = rank
        self.space = space
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to rows `X` of shape (n_samples, n_features) and their values `y`."""
        self.check()
        rows, values = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self._numbers = self._number_columns(rows.shape[1])
        rows = self._features(rows)
        # Centred features make the pair terms nearly independent of the linear ones, so that
        # few sweeps are needed. The compiled loop reads by column, hence Fortran order.
        rows, x_mean, x_scale = _standardized(np.asfortranarray(rows))
        values, y_mean, y_scale = _standardized(values.astype(float))
        spread = values.std() or 1.0
        values, y_scale = values / spread, y_scale * spread

        rng = np.random.default_rng(self.random_state)
        if not self._can_continue(*rows.shape):
            self.alpha_ = self._validate(rows, values, rng) if self.alpha == "auto" else self.alpha
            self._n_samples_at_start = len(rows)
            self._terms = self._blank_terms()
            # Lowering the penalty in steps (a regularisation path) avoids poor local minima.
            for alpha in _ALPHAS[self.alpha_ < _ALPHAS]:
                self._train(self._terms, rows, values, alpha, rng)
        elif self.alpha != "auto":
            self.alpha_ = self.alpha
        self.n_iter_ = self._train(self._terms, rows, values, self.alpha_, rng)

        origin = -x_mean / x_scale
        derivatives = _gradient(origin[None], self._terms.weights, self._terms.factors.T)[0]
        self.intercept_ = float(y_mean + y_scale * self._terms(origin[None])[0])
        self.coef_ = y_scale * derivatives / x_scale
        self.factors_ = (np.sqrt(y_scale) * self._terms.factors / x_scale).T
        return self

    def predict(self, X: ArrayLike) -> Values:
        """Return the model's value at each row."""
        rows = checked_rows(self, X, "factors_")
        return _Terms(self.intercept_, self.coef_, self.factors_.T)(self._features(rows))

    def predict_gradient(self, X: ArrayLike) -> Rows:
        """Return the gradient of `predict` at each row, of shape (n_samples, n_features)."""
        rows = checked_rows(self, X, "factors_")
        derivatives = _gradient(self._features(rows), self.coef_, self.factors_)
        gradient, of_squares = np.hsplit(derivatives, [rows.shape[1]])
        gradient[:, self._numbers] += of_squares * (8 * rows[:, self._numbers] - 4)
        return gradient

    def to_qubo(self) -> tuple[NDArray[np.float64], float]:
        """Return an upper-triangular Q and an offset: on bits, predict is x @ Q @ x + offset."""
        check_is_fitted(self)
        if len(self._numbers):
            raise ValueError("A model of integers or reals is no QUBO.")
        return np.triu(self.factors_ @ self.factors_.T, 1) + np.diag(self.coef_), self.intercept_

    def auto_in_loop(self, noisy: bool) -> dict[str, Any]:
        """Return what the "auto" parameters mean inside an optimizer."""
        return {"warm_start": True, "alpha": "auto" if noisy else 0.005}

    def check(self, n_columns: int | None = None) -> None:
        """Raise if a parameter is wrong. An optimizer calls this before the first simulation."""
        check_scalar(self.rank, "rank", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        if self.alpha != "auto" and not (isinstance(self.alpha, Real) and 0 < self.alpha < np.inf):
            raise ValueError(f'alpha must be a positive number or "auto", not {self.alpha!r}.')
        if self.warm_start not in (True, False, "auto"):
            raise ValueError(f'warm_start must be True, False or "auto", not {self.warm_start!r}.')
        if n_columns is not None:
            self._number_columns(n_columns)

    def _number_columns(self, n_columns: int) -> NDArray[np.intp]:
        if self.space is None:
            return np.empty(0, dtype=np.intp)
        space = as_space(self.space)
        if space.n_columns != n_columns:
            raise ValueError(f"Got {n_columns} columns; rows of {space} have {space.n_columns}.")
        return np.flatnonzero(~space.is_bit)

    def _features(self, rows: Rows) -> Rows:
        squares = (2 * rows[:, self._numbers] - 1) ** 2
        return np.hstack([rows, squares]) if len(self._numbers) else rows

    def _can_continue(self, n_samples: int, n_features: int) -> bool:
        return (
            is_set(self.warm_start)
            and hasattr(self, "_terms")
            and self._terms.factors.shape == (self.rank, n_features)
            and 1 <= n_samples / self._n_samples_at_start < _REGROWTH
        )

    def _blank_terms(self) -> _Terms:
        n_features = self.n_features_in_ + len(self._numbers)
        return _Terms(0.0, np.zeros(n_features), np.zeros((self.rank, n_features)))

    def _validate(self, X: Rows, y: Values, rng: np.random.Generator) -> float:
        """Return the strength of the penalty with the least error on held-out samples."""
        if len(y) < _N_FOLDS:
            return _ONSET
        folds = np.array_split(rng.permutation(len(y)), _N_FOLDS)
        folds = folds[: -(-_ENOUGH_HELD_OUT // len(folds[0]))]
        machines = [self._blank_terms() for _ in folds]
        # On few samples a weak penalty can win by chance, so each weaker one must win by a margin.
        handicap = 1 + 2 / sum(map(len, folds))
        errors: list[float] = []
        for alpha in _ALPHAS:
            error = 0.0
            for terms, held in zip(machines, folds, strict=True):
                self._train(terms, np.delete(X, held, axis=0), np.delete(y, held), alpha, rng)
                error += ((terms(X[held]) - y[held]) ** 2).sum()
            errors.append(error * handicap ** len(errors))
            if alpha < _ONSET and len(errors) - np.argmin(errors) > 2:
                break
        return float(_ALPHAS[np.argmin(errors)])

    def _train(
        self, terms: _Terms, X: Rows, y: Values, alpha: float, rng: np.random.Generator
    ) -> int:
        """Improve `terms` in place, and return the number of sweeps."""
        n_samples, n_features = X.shape
        # A factor of all zeros is a stationary point, so such a factor is drawn anew.
        dead = np.linalg.norm(terms.factors, axis=1) < 0.03
        terms.factors[dead] = rng.normal(0, 0.03 / np.sqrt(n_features), (dead.sum(), n_features))
        # On unit noise, the largest eigenvalue of the pair terms' gradient is about 2 sqrt(n d).
        shift, n_sweeps = alternate(
            np.ascontiguousarray(X.T),
            y - terms(X),
            terms.weights,
            terms.factors,
            float(alpha * n_features),
            float(alpha * 2 * np.sqrt(n_samples * n_features)),
            int(self.max_iter),
            float(self.tol),
        )
        terms.intercept += shift
        return n_sweeps


def _gradient(X: Rows, weights: NDArray[np.float64], factors: NDArray[np.float64]) -> Rows:
    return weights + X @ factors @ factors.T - X * (factors**2).sum(axis=1)


def _standardized(data: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
    """Return the columns centred and over half their range, then the means and the half ranges."""
    # The range, unlike the deviation, does not blow up a bit that is rarely set.
    half_range = data.max(axis=0) / 2 - data.min(axis=0) / 2
    varies = half_range > 0
    mean = np.where(varies, data.mean(axis=0), data[0])
    scale = np.where(varies, half_range, 1.0)
    return (data - mean) / scale, mean, scale

"""The Gaussian process as a scikit-learn regressor."""

from functools import lru_cache
from inspect import isabstract
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from binopt.space import Block, Categorical, Real, Rows, Seed, SpaceLike, Values, as_space
from binopt.surrogates._gp._calibration import deviation_factor
from binopt.surrogates._gp._encodings import MAX_EMBEDDED_SIGNALS, MIN_PATTERN_SITES
from binopt.surrogates._gp._fitting import select, updated_fit
from binopt.surrogates._gp._kernel import DEFAULT_KERNEL, Terms
from binopt.surrogates._gp._posterior import WarpedPosterior, scaled
from binopt.surrogates._gp._process import Process
from binopt.surrogates._gp._symmetry import Symmetry, symmetry_of
from binopt.surrogates._gp._term import Term
from binopt.surrogates._gp._terms._spectrum import Spectrum
from binopt.surrogates._protocols import SurrogateMixin
from binopt.surrogates._rows import checked_rows, is_set

# From our own tuning.
MAX_SAMPLES = 2000
SAMPLES_PER_SITE = 3  # inside an optimizer; with fewer, the search repeats moves that failed
LEAST_IN_LOOP, MOST_IN_LOOP = 400, 3000
MANY_SITES = 128  # beyond this the hyperparameters are fitted to more samples
# A candidate model with more hyperparameters must gain so many nats: one that reads bits in pairs,
# and one with the spectrum of many categories, each of which has a signal and a length to fit.
PAIRS_PENALTY, PENALTY_PER_LEVEL = 5.0, 3.0


class GPRegressor(SurrogateMixin, RegressorMixin, BaseEstimator):
    """A Gaussian process for sequences, masks and mixed tables of settings.

    Its kernel adds up terms on the sites, on their pairs, on small windows, and on the spectrum of
    a sequence or the pair statistics of a mask or lattice. The marginal likelihood chooses their
    weights, which categories are alike, whether plain bits come in pairs, the noise, and a warp of
    the values.

    Parameters
    ----------
    space : int, block, list or dict of blocks, or Space, optional
        What the rows code. An optimizer fills it in. Without it, data of 0 and 1 is a sequence of
        bits, and any other data is numbers in no order.
    kernel : sequence of Term classes, optional
        The terms to add up. The default is `DEFAULT_KERNEL`; each of its terms applies where
        the space has something for it.
    noisy : bool or "auto", default="auto"
        Whether to expect much noise before seeing data; its level is learnt either way. "auto" is
        the optimizer's ``noisy``, and otherwise False.
    max_samples : int or "auto", default="auto"
        Of more samples than this, only the lowest, the latest and an even selection of the rest
        are used; with `noisy`, the others still correct the mean. "auto" is 2,000. Inside an
        optimizer it is 400 or three for each site, twice that if it is noisy, and at most 3,000.
    dtype : {"auto", "float32", "float64"}, default="auto"
        The precision of the kernel. "auto" is "float64", and inside an optimizer "float32".
    warm_start : bool or "auto", default="auto"
        Keep the hyperparameters until the data has grown by 15%, and then refit from them.
        "auto" is True only inside an optimizer.
    random_state : int or numpy.random.Generator, optional
        Draws the restarts of the MAP fit.

    Attributes
    ----------
    blocks_ : tuple
        The blocks as which the rows are read: those of the space, or its bits in pairs.
    hyperparameters_ : dict of str to ndarray
        The MAP estimates, by name.
    deviation_factor_ : float
        By how much errors out of sample have exceeded the posterior's deviations. `predict`
        multiplies by it.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(60, 12))
    >>> y = (X[:, 1:] != X[:, :-1]).sum(axis=1)  # the number of interfaces
    >>> model = GPRegressor(random_state=0).fit(X, y)
    >>> model.predict([[0, 0, 0, 1, 1, 1, 0, 0, 1, 1, 0, 0]]).round()
    array([4.])
    """

    gives_std = True

    def __init__(
        self,
        space: "SpaceLike | None" = None,
        *,
        kernel: Terms | None = None,
        noisy: bool | Literal["auto"] = "auto",
        max_samples: int | Literal["auto"] = "auto",
        dtype: Literal["auto", "float32", "float64"] = "auto",
        warm_start: bool | Literal["auto"] = "auto",
        random_state: Seed = None,
    ) -> None:
        self.space = space
        self.kernel = kernel
        self.noisy = noisy
        self.max_samples = max_samples
        self.dtype = dtype
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to rows `X` of shape (n_samples, n_features) and their values `y`."""
        rows, values = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self.check(rows.shape[1])
        # A power of two changes no digit, and keeps squares and sums from overflowing.
        exponent = np.frexp(np.abs(values := values.astype(float)).max())[1]
        values = np.ldexp(values, -exponent)
        readings = self._readings(rows)
        rows = scaled(self._checked(rows), self._scaling)
        last = getattr(self, "_state", {}) if is_set(self.warm_start) else {}
        most = MAX_SAMPLES if self.max_samples == "auto" else self.max_samples
        room = most if self._space.n_sites > MANY_SITES else 0
        processes = [process for _, process in readings]
        self._state = updated_fit(last, processes, rows, values, self.random_state, room)
        self.blocks_, process = readings[self._state["chosen"]]
        z = np.array(self._state["estimates"][self._state["chosen"]])
        gaussian, warp = process.condition(rows, values, z, select(values, most))
        self.deviation_factor_ = deviation_factor(self._state["errors"])
        self._posterior = WarpedPosterior(gaussian, warp, exponent, self._scaling)
        self.hyperparameters_ = process.named(z)
        self._is_noisy = process.noisy
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Values | tuple[Values, Values]:
        """Return the posterior median at each row, and the root mean square error to expect.

        With `noisy`, both refer to the average over the noise, even if that is skewed.
        """
        rows = self._checked(checked_rows(self, X, "_posterior"))
        mean, std = self._posterior.mean_std(rows)
        # Without noise in the values, the noise that was fitted is an error of the model.
        std = self.deviation_factor_ * np.sqrt(
            std**2 + (0 if self._is_noisy else self._posterior.noise)
        )
        nodes = mean + np.outer([0, 3**0.5, -(3**0.5)], std)  # Gauss-Hermite; weights 2/3, 1/6, 1/6
        middle, *sides = self._posterior.unwarp(nodes, self._posterior.noise * self._is_noisy)
        return (middle, np.hypot(*((sides - middle) / 6**0.5))) if return_std else middle

    def posterior(self) -> WarpedPosterior:
        """Return the posterior of the warped values, for an acquisition. It is not calibrated."""
        check_is_fitted(self)
        return self._posterior

    def check(self, n_columns: int | None = None) -> None:
        """Raise if a parameter is wrong, or the space has not `n_columns` columns."""
        choices = {"noisy": (False, True), "warm_start": (False, True)}
        for name, allowed in (choices | {"dtype": ("float32", "float64")}).items():
            if (value := getattr(self, name)) not in ("auto", *allowed):
                raise ValueError(f'{name} must be "auto" or one of {allowed}, not {value!r}.')
        if self.kernel is not None and not (
            isinstance(self.kernel, list | tuple) and all(map(_is_term, self.kernel))
        ):
            raise TypeError(f"kernel must be a list of concrete Term classes, not {self.kernel!r}.")
        if self.max_samples != "auto":
            check_scalar(self.max_samples, "max_samples", Integral, min_val=4, max_val=20_000)
        if self.space is not None and n_columns not in (None, as_space(self.space).n_columns):
            raise ValueError(f"The rows have {n_columns} columns, which do not fit {self.space!r}.")

    def auto_in_loop(self, noisy: bool) -> dict[str, Any]:
        """Return what the "auto" parameters mean inside an optimizer."""
        n_sites = 0 if self.space is None else as_space(self.space).n_sites
        most = max(LEAST_IN_LOOP, SAMPLES_PER_SITE * n_sites) * (2 if noisy else 1)
        most = min(most, MOST_IN_LOOP)
        return {"noisy": noisy, "max_samples": most, "dtype": "float32", "warm_start": True}

    def cache(self) -> dict[str, Any]:
        """Return, as JSON data, all that a warm start takes over from earlier fits."""
        return dict(getattr(self, "_state", {}))

    def restore(self, cache: dict[str, Any]) -> None:
        """Let the next fit go on from what `cache` returned, if that suits its data."""
        self._state = dict(cache)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_posterior")

    def _readings(self, rows: Rows) -> list[tuple[tuple[Block, ...], Process]]:
        """Return each way to read the rows with its process, and note how to scale the rows."""
        self._scaling = None
        terms = DEFAULT_KERNEL if self.kernel is None else self.kernel
        if self.space is not None:
            self._space = as_space(self.space)
        elif np.isin(rows, (0, 1)).all():
            self._space = as_space(rows.shape[1])
        else:
            self._space = as_space(Real(0, 1, shape=rows.shape[1]))
            varies = np.ptp(rows, axis=0) > 0  # rounding gives a constant column a deviation
            self._scaling = rows.mean(axis=0), 12**0.5 * rows.std(axis=0) * varies
            terms = [term for term in terms if term is not Spectrum]  # the columns have no order
        dtype = np.dtype("float64" if self.dtype == "auto" else self.dtype)
        return _processes(
            self._space.blocks, tuple(terms), is_set(self.noisy), dtype, symmetry_of(self._space)
        )

    def _checked(self, rows: Rows) -> Rows:
        return self._space.check_rows(rows) if self._scaling is None else rows


def _is_term(term: object) -> bool:
    return isinstance(term, type) and issubclass(term, Term) and not isabstract(term)


@lru_cache(maxsize=8)
def _processes(
    blocks: tuple[Block, ...], terms: Terms, noisy: bool, dtype: np.dtype, symmetry: Symmetry | None
) -> list[tuple[tuple[Block, ...], Process]]:
    """Return the candidate models, the simplest first, each with the blocks that it reads."""
    candidates = [(blocks, terms, 0.0)]
    sequences = [b for b in blocks if not b.is_number and b.n_sites >= MIN_PATTERN_SITES]
    n_levels = max((b.n_levels for b in sequences if max(b.shape) == b.n_sites), default=0)
    if n_levels > MAX_EMBEDDED_SIGNALS and Spectrum in terms:
        plain = tuple(term for term in terms if term is not Spectrum)
        candidates = [(blocks, plain, 0.0), (blocks, terms, PENALTY_PER_LEVEL * n_levels)]
    if (paired := tuple(map(_in_pairs, blocks))) != blocks:
        candidates.append((paired, terms, candidates[-1][2] + PAIRS_PENALTY))
    return [
        (own, Process(own, kept, noisy, dtype, penalty, symmetry if own is blocks else None))
        for own, kept, penalty in candidates
    ]


def _in_pairs(block: Block) -> Block:
    """Return a sequence of bits as half as many sites of four categories; the rows are the same."""
    is_bits = isinstance(block, Categorical) and block.n_levels == 2 and len(block.shape) == 1
    if is_bits and block.n_sites % 2 == 0 and block.n_sites >= 12:
        return Categorical(range(4), shape=block.n_sites // 2)
    return block

"""What an optimizer may ask of a surrogate beyond scikit-learn's `fit` and `predict`."""

from typing import Any, Protocol, runtime_checkable

from binopt.space import Rows, Values


@runtime_checkable
class Posterior(Protocol):
    """A model given data, on a scale where its errors are normal and lower is better.

    Attributes
    ----------
    targets : ndarray of shape (n_samples,)
        The observed values on that scale.
    noise : float
        The variance of an observation around the noise-free value.
    """

    targets: Values
    noise: float

    def mean_std(self, rows: Rows) -> tuple[Values, Values]:
        """Return the mean and the standard deviation of the noise-free value at each row."""

    def condition_on(self, rows: Rows) -> "Posterior":
        """Return the posterior after observing the predicted mean at `rows` (Kriging believer)."""

    def sample(self, rows: Rows, normals: Values) -> Values:
        """Return ``mean + std * normals``: draws at each row, independent of the other rows.

        `normals` are standard normal numbers of shape (n_draws, 1) or (n_draws, n_rows).
        """

    def warp(self, values: Values) -> Values:
        """Return the targets of any real values, given in the units of `fit`. It is increasing."""

    def unwarp(self, targets: Values) -> Values:
        """Return the values of any targets: the inverse of `warp`."""


@runtime_checkable
class BayesianRegressor(Protocol):
    """A regressor with a `Posterior`, which an optimizer searches by expected improvement."""

    def posterior(self) -> Posterior:
        """Return the posterior of the last fit."""


class SurrogateMixin:
    """The hooks through which an optimizer prepares a regressor. By default they do nothing.

    Attributes
    ----------
    wants_log_targets : bool
        Whether to fit noise-free values on a log scale, which spreads out the best ones.
    """

    wants_log_targets = False

    @property
    def gives_std(self) -> bool:
        """Whether `predict` accepts ``return_std=True``."""
        return False

    def check(self, n_columns: int | None = None) -> None:
        """Raise if a parameter is wrong, or if rows of `n_columns` columns cannot be fitted."""

    def auto_in_loop(self, noisy: bool) -> dict[str, Any]:
        """Return the values that parameters left at "auto" take inside an optimizer."""
        return {}

    def cache(self) -> dict[str, Any]:
        """Return, as JSON data, what a warm start needs from earlier fits."""
        return {}

    def restore(self, cache: dict[str, Any]) -> None:
        """Warm-start the next fit from what `cache` returned, if that suits its data."""

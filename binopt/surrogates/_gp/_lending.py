"""Using the hyperparameters of one Gaussian process for the residuals of a similar problem."""

from typing import Any

from binopt.surrogates._gp._regressor import GPRegressor

SKEW = 1  # its place among the hyperparameters of a `Process`


def lent_cache(regressor: object, n_samples: int) -> dict[str, Any]:
    """Return a cache with which a fit to `n_samples` residuals keeps a regressor's kernel.

    Residuals are not skewed as the values are, so they get no warp. The cache is empty unless the
    regressor is a fitted `GPRegressor`.
    """
    if not isinstance(regressor, GPRegressor) or not (cache := regressor.cache()):
        return {}
    estimates = [[*z[:SKEW], 0.0, *z[SKEW + 1 :]] for z in cache["estimates"]]
    return cache | {"estimates": estimates, "n_samples": n_samples}

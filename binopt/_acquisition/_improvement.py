"""Expected improvement (Jones et al. 1998), as a logarithm (Ament et al. 2023)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, ndtr

from binopt.space import Rows, Values
from binopt.surrogates import Posterior


@dataclass(frozen=True)
class ExpectedImprovement:
    """−log E[max(best − y, 0)]."""

    posterior: Posterior
    best: float

    def __call__(self, rows: Rows) -> Values:
        return -log_improvement(*self.posterior.mean_std(rows), self.best)


def log_improvement(mean: Values, std: Values, best: float | Values) -> Values:
    """Return log E[max(best − y, 0)] for normal y, also where the expectation underflows."""
    std = np.maximum(std, 1e-9)
    z = (best - mean) / std
    # E / std = φ(z) + zΦ(z). Below zero, φ(z) is factored out, and the rest tends to 1 / z².
    above, below = np.maximum(z, 0), np.minimum(z, 0)
    rest = 1 + below * np.sqrt(np.pi / 2) * erfcx(-below / np.sqrt(2))
    rest = np.where(below < -1e4, 1 / (1 + below**2), rest)
    log_density = -(z**2) / 2 - np.log(2 * np.pi) / 2
    log_above = np.log(np.exp(log_density) + above * ndtr(above) + (z < 0))
    return np.log(std) + np.where(z < 0, log_density + np.log(rest), log_above)

"""The probability of feasibility, by which constrained EI is weighted (Gardner et al. 2014)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from binopt.space import Rows, Values
from binopt.surrogates import Posterior


@dataclass(frozen=True)
class Feasibility:
    """−log P(low ≤ y + ε ≤ high) times `power`, where ε has the variance `noise`."""

    posterior: Posterior
    high: float
    low: float = -np.inf
    noise: float = 0.0
    power: float = 1.0

    def __call__(self, rows: Rows) -> Values:
        mean, std = self.posterior.mean_std(rows)
        std = np.sqrt(std.astype(float) ** 2 + self.noise + 1e-18)
        above, below = (self.high - mean) / std, (self.low - mean) / std
        # Φ(above) − Φ(below) is accurate only in the lower tail, so the other is mirrored.
        is_mirrored = above + below > 0
        larger = log_ndtr(np.where(is_mirrored, -below, above))
        smaller = log_ndtr(np.where(is_mirrored, -above, below))
        return -self.power * (larger + np.log(-np.expm1(np.minimum(smaller - larger, -1e-12))))

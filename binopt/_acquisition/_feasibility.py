"""The probability of feasibility, by which constrained EI is weighted (Gardner et al. 2014)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from binopt.space import Rows, Values
from binopt.surrogates import Posterior


@dataclass(frozen=True)
class Feasibility:
    """−log P(y + ε ≤ high) times `power`, where ε has the variance `noise`."""

    posterior: Posterior
    high: float
    noise: float = 0.0
    power: float = 1.0

    def __call__(self, rows: Rows) -> Values:
        mean, std = self.posterior.mean_std(rows)
        return -self.power * log_ndtr((self.high - mean) / np.sqrt(std**2 + self.noise + 1e-18))

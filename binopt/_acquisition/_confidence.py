"""The lower confidence bound (Srinivas et al. 2010, arXiv:0912.3995)."""

from dataclasses import dataclass

from binopt.space import Rows, Values
from binopt.surrogates import Posterior


@dataclass(frozen=True)
class LowerConfidenceBound:
    """The mean, less `width` standard deviations."""

    posterior: Posterior
    width: float = 2.0

    def __call__(self, rows: Rows) -> Values:
        mean, std = self.posterior.mean_std(rows)
        return mean - self.width * std

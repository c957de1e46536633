"""The loop of the paper on CNN-IBO: evaluate the design that the model predicts to be best."""

from dataclasses import dataclass

import numpy as np

from binopt._models import Data, Fits
from binopt._strategies._ranking import draw_starts, rank_told, told_targets
from binopt._strategies._search import Minimizer
from binopt.space import Rows


@dataclass(frozen=True)
class GreedyLoop:
    """Minimises the regressor itself, so that a solver can use its gradient or its QUBO."""

    fits: Fits
    minimizer: Minimizer

    def propose(self, data: Data, pending: Rows, n: int, rng: np.random.Generator) -> Rows:
        fit, is_batch = self.fits.objective, n + len(pending) > 1
        scores, _ = rank_told(data, told_targets(data, self.fits), fit.model.noisy, rng)
        starts = draw_starts(data.rows, scores, None, rng)
        return self.minimizer.minima(fit.model.regressor, starts, data, pending, n, is_batch, rng)

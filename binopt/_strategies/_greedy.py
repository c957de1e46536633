"""The loop of the paper on CNN-IBO: evaluate the design that the model predicts to be best."""

from dataclasses import dataclass

import numpy as np

from binopt._models import Data, Fits
from binopt._strategies._search import Minimizer, draw_starts, rank_told
from binopt.space import Rows


@dataclass(frozen=True)
class GreedyLoop:
    """Minimises the regressor itself, so that a solver can use its gradient or its QUBO."""

    fits: Fits
    minimizer: Minimizer

    def propose(self, data: Data, pending: Rows, n: int, rng: np.random.Generator) -> Rows:
        fit, is_batch = self.fits.objective, n + len(pending) > 1
        starts = draw_starts(data.rows, rank_told(data, fit), None, rng)
        return self.minimizer.minima(fit.model.regressor, starts, data, pending, n, is_batch, rng)

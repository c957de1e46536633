"""The loop for a regressor that gives an uncertainty but no posterior, such as an ensemble."""

from dataclasses import dataclass

import numpy as np

from binopt._acquisition import Sum, as_predictor
from binopt._models import Data, Fits
from binopt._strategies._parts import Rule
from binopt._strategies._ranking import draw_starts, rank_told, told_targets
from binopt._strategies._regions import draw_tabu_region
from binopt._strategies._search import Minimizer
from binopt.space import Rows


@dataclass(frozen=True)
class OptimisticLoop:
    """Minimises an acquisition once for a whole batch, at times outside a tabu region."""

    fits: Fits
    minimizer: Minimizer
    rule: Rule

    def propose(self, data: Data, pending: Rows, n: int, rng: np.random.Generator) -> Rows:
        fit, is_batch = self.fits.objective, n + len(pending) > 1
        scores, stall = rank_told(data, told_targets(data, self.fits), fit.model.noisy, rng)
        region = draw_tabu_region(data.space, data.rows, scores, stall, rng)
        starts = draw_starts(data.rows, scores, region, rng)
        gain = self.rule(fit.posterior(), scores.min())
        predictor = as_predictor(Sum([gain, region]) if region else gain, fit.gradient)
        return self.minimizer.minima(predictor, starts, data, pending, n, is_batch, rng)

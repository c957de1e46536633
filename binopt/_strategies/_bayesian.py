"""Bayesian optimization (Jones et al. 1998), the default loop."""

from dataclasses import dataclass

import numpy as np

from binopt._acquisition import Acquisition, Compressed, Feasibility, Sum, as_predictor
from binopt._models import Data, Fits
from binopt._strategies import _policy as policy
from binopt._strategies._parts import Rule
from binopt._strategies._regions import Region, draw_tabu_region, draw_trust_region
from binopt._strategies._search import Minimizer, draw_starts, rank_told
from binopt.solvers import oversize
from binopt.space import Rows, Space


@dataclass(frozen=True)
class BayesianLoop:
    """Minimises an acquisition on a posterior, anew for each part of a batch.

    Each search takes the designs chosen before it as having their predicted values: the Kriging
    believer of Ginsbourger et al. (2010).
    """

    fits: Fits
    minimizer: Minimizer
    rule: Rule

    def propose(self, data: Data, pending: Rows, n: int, rng: np.random.Generator) -> Rows:
        space, scores = data.space, rank_told(data, self.fits.objective)
        chosen, is_batch = pending, n + len(pending) > 1
        for size in np.bincount(np.arange(n) % policy.MAX_SEARCHES).tolist():
            region = draw_trust_region(space, data.rows, scores, rng)
            region = region or draw_tabu_region(space, data.rows, scores, rng)
            starts = draw_starts(data.rows, scores, region, rng)
            acquisition = self._acquisition(space, starts, chosen, region, rng)
            predictor = as_predictor(acquisition, self.fits.objective.gradient)
            rows = self.minimizer.minima(predictor, starts, data, chosen, size, is_batch, rng)
            chosen = np.vstack([chosen, rows])
        return chosen[len(pending) :]

    def _acquisition(
        self,
        space: Space,
        starts: Rows,
        pending: Rows,
        region: Region | None,
        rng: np.random.Generator,
    ) -> Acquisition:
        posterior, pending = self.fits.objective.posterior(), pending[-policy.MAX_CONDITIONED :]
        leaders = np.vstack([space.repair(starts, rng), pending])
        leaders = leaders[~region.excludes(leaders)] if region else leaders
        best = posterior.mean_std(leaders)[0].min(initial=posterior.targets.max())
        # In a large space a full margin takes so many changes that a result says little of each.
        best -= policy.MARGIN / oversize(space) ** 2 * (rng.random() < policy.MARGIN_SHARE)
        parts = [self.rule(posterior.condition_on(pending) if len(pending) else posterior, best)]
        if self.fits.failures:
            failures = self.fits.failures.posterior()
            midway = (failures.targets.min() + failures.targets.max()) / 2
            success = Feasibility(failures, midway, failures.noise, policy.SUCCESS_POWER)
            parts = [Compressed(parts[0]), success]
        return Sum([*parts, region] if region else parts)

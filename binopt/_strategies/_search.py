"""The steps that the Bayesian and the greedy loop share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from binopt._models import Data, Fit, contradicted
from binopt._strategies import _policy as policy
from binopt._strategies._batches import spread
from binopt._strategies._regions import Region
from binopt.space import Rows, Values


@dataclass(frozen=True)
class Minimizer:
    """Runs the solver. With `avoids_known`, it looks only for designs that are new."""

    solver: Any
    avoids_known: bool

    def minima(
        self,
        predictor: Any,
        starts: Rows,
        data: Data,
        pending: Rows,
        n: int,
        is_batch: bool,
        rng: np.random.Generator,
    ) -> Rows:
        """Return at most `n` low rows of `predictor`; in a batch, apart from all others."""
        found, values = self.solver.solve(
            predictor,
            data.space,
            n + policy.SPARE_CANDIDATES if is_batch else 1,
            exclude=np.vstack([data.rows, pending]) if self.avoids_known else None,
            # A search that may end on a known design should not start on one.
            starts=starts if self.avoids_known else None,
            random_state=rng,
        )
        rows = data.space.check_rows(found)
        if len(rows) and is_batch:
            rows = spread((rows, values), n, predictor, pending, data, rng)
        return rows[:n]


def rank_told(data: Data, fit: Fit) -> Values:
    """Return a score for each told design, on the scale of the targets; the lowest is the best."""
    scores = fit.targets.values
    if fit.model.noisy:
        predicted = fit.predict_targets(data.rows)
        is_outlier = contradicted(fit.targets.invert(predicted), data.losses, data.repeats)
        scores = np.where(is_outlier, scores, predicted)
    # No proposal can beat an infeasible leader, so the search would always seem to have stalled.
    scores = scores + (np.ptp(scores) + 1) * ~data.feasible
    return np.where(data.failed, np.inf, scores) if fit.model.noisy else scores


def draw_starts(
    rows: Rows, scores: Values, region: Region | None, rng: np.random.Generator
) -> Rows:
    """Return the best few rows that `region` allows, and a few more from their better half."""
    ranked = np.argsort(scores, kind="stable")
    if region and (is_allowed := ~region.excludes(rows)).any():
        ranked = ranked[is_allowed[ranked]]
    best = np.arange(min(policy.N_STARTS // 2, len(ranked)))
    others = (len(ranked) / 2 * rng.random(policy.N_STARTS // 2) ** 2).astype(int)
    return rows[ranked[np.union1d(best, others)]]

"""Which told designs a search should start from and improve on."""

from typing import NamedTuple

import numpy as np
from moocore import pareto_rank

from binopt._models import Data, Fit, Fits, contradicted
from binopt._strategies import _policy as policy
from binopt._strategies._regions import Region
from binopt.space import Rows, Values


class Ranking(NamedTuple):
    """A score for each told design, lowest for the best."""

    scores: Values
    stall: int  # the evaluations since the last improvement


def told_targets(data: Data, fits: Fits) -> Values:
    """Return the objectives of the told designs on the scale of the targets, without the noise."""
    columns = zip(fits.objectives, data.losses.T, strict=True)
    return np.column_stack([_denoised(data, fit, losses) for fit, losses in columns])


def rank_told(data: Data, targets: Values, noisy: bool, rng: np.random.Generator) -> Ranking:
    """Rank by the objective, or by non-dominated sorting (Deb et al. 2002) with random ties."""
    if targets.shape[1] == 1:
        scores = targets[:, 0]
    else:
        is_eligible = data.feasible & ~data.failed
        scores = np.full(len(targets), float(len(targets)))
        scores[is_eligible] = pareto_rank(targets[is_eligible]) if is_eligible.any() else 0
        scores[data.failed] += 1
    # No proposal can beat an infeasible leader, so the search would always seem to have stalled.
    penalty = (np.ptp(scores) + 1) * ~data.feasible
    if data.limits:
        scores = np.where(data.violation > 0, scores.max() + data.violation, scores)
    scores = np.where(data.failed & (noisy or bool(data.limits)), np.inf, scores + penalty)
    if targets.shape[1] == 1 or not data.feasible[scores.argmin()]:
        return Ranking(scores, len(scores) - 1 - int(scores.argmin()))
    stall = int((scores[::-1] == scores.min()).argmax())
    return Ranking(scores + rng.random(len(scores)), stall)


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


def _denoised(data: Data, fit: Fit, losses: Values) -> Values:
    if not fit.model.noisy:
        return fit.targets.values
    predicted = fit.predict_targets(data.rows)
    is_outlier = contradicted(fit.targets.invert(predicted), losses, data.repeats)
    return np.where(is_outlier, fit.targets.values, predicted)

"""Measuring a known design again, under noise."""

from dataclasses import dataclass

import numpy as np

from binopt._acquisition import log_improvement
from binopt._models import Data, Fits, estimates, noise_bound
from binopt._strategies import _policy as policy
from binopt.space import Rows, Values
from binopt.surrogates import Posterior


@dataclass(frozen=True)
class Confirmation:
    """Repeats a design that is far better than all others in an objective, until that is sure."""

    fits: Fits

    def propose(self, data: Data, pending: Rows, n: int, rng: np.random.Generator) -> Rows:
        due = set()
        for fit, losses in zip(self.fits.objectives, data.losses.T, strict=True):
            scores = estimates(fit.predict(data.rows), losses, data.repeats)
            scores = np.where(data.feasible & ~data.failed, scores, np.inf)
            leader, bound = int(scores.argmin()), noise_bound(losses)
            own = next((group for group in data.repeats if leader in group), [leader])
            best, worst = float(losses[own].min()), float(losses[own].max())
            is_outlier = best + bound < np.delete(scores, own).min(initial=np.inf) < np.inf
            disagree = len(own) < policy.MAX_CONFIRMATIONS and worst > best + bound
            if is_outlier and (len(own) == 1 or disagree):
                due.add(leader)
        return _repeatable(data, data.rows[sorted(due)], pending)[:n]


def with_repeats(data: Data, fits: Fits, new: Rows, pending: Rows, n: int) -> Rows:
    """Return up to `n` rows: the `new` ones, or leading designs that are worth more than those.

    The worth of an evaluation is its knowledge gradient (Frazier et al. 2008): by how much it is
    expected to lower the best estimate. Its effect on the estimates of other designs is ignored.
    """
    posteriors = [fit.posterior() for fit in fits.objectives]
    told = data.rows[data.feasible & ~data.failed]
    told = told[data.space.first_new(told, len(told), set())]
    if len(told) < 2:
        return new
    means = np.column_stack([posterior.mean_std(told)[0] for posterior in posteriors])
    # With several objectives, they take turns.
    column = len(data.rows) % len(posteriors)
    posterior, order = posteriors[column], np.argsort(means[:, column], kind="stable")
    best, second = means[order[:2], column]
    leaders = _repeatable(data, told[order[: policy.N_REPEATABLE]], pending)
    mean, shift = _expected_shift(posterior, leaders)
    gaps = np.maximum(mean - best, second - mean)  # the leader competes with the runner-up
    repeat_worth = log_improvement(gaps, shift, 0.0)
    is_useful = repeat_worth > np.log(policy.LEAST_REPEAT_WORTH)
    new_worth = log_improvement(*_expected_shift(posterior, new), best)
    ranked = np.argsort(-repeat_worth, kind="stable")[: is_useful.sum()]
    chosen = np.argsort(-np.append(new_worth, repeat_worth[ranked]), kind="stable")[:n]
    return np.vstack([new, leaders[ranked]])[np.sort(chosen)]


def _expected_shift(posterior: Posterior, rows: Rows) -> tuple[Values, Values]:
    """Return the mean at each row, and the standard deviation of its change by one measurement."""
    mean, std = posterior.mean_std(rows)
    return mean, std**2 / np.sqrt(std**2 + posterior.noise + 1e-18)


def _repeatable(data: Data, rows: Rows, pending: Rows) -> Rows:
    """Return the rows that may be proposed and are not pending."""
    rows = rows[data.space.feasible(rows)]
    return rows[data.space.first_new(rows, len(rows), set(data.space.class_keys(pending)))]

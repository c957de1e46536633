"""Bayesian optimization (Jones et al. 1998), the default loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from binopt._acquisition import (
    Acquisition,
    Compressed,
    ExpectedImprovement,
    Feasibility,
    HypervolumeImprovement,
    Sum,
    as_predictor,
)
from binopt._models import Data, Fits
from binopt._strategies import _policy as policy
from binopt._strategies._parts import Rule
from binopt._strategies._ranking import draw_starts, rank_told, told_targets
from binopt._strategies._regions import Region, draw_tabu_region, draw_trust_region
from binopt._strategies._search import Minimizer
from binopt._study import leading_indices
from binopt.solvers import oversize
from binopt.space import Rows, Values
from binopt.surrogates import Posterior


@dataclass(frozen=True)
class BayesianLoop:
    """Minimises an acquisition on the posteriors, anew for each part of a batch.

    The acquisition is the expected gain, times the probabilities of keeping each limit and of not
    failing. Each search takes the designs chosen before it as having their predicted values: the
    Kriging believer of Ginsbourger et al. (2010).
    """

    fits: Fits
    minimizer: Minimizer
    rule: Rule
    margin: float = policy.MARGIN

    def propose(self, data: Data, pending: Rows, n: int, rng: np.random.Generator) -> Rows:
        space, targets = data.space, told_targets(data, self.fits)
        chosen, is_batch = pending, n + len(pending) > 1
        for size in np.bincount(np.arange(n) % policy.MAX_SEARCHES).tolist():
            scores, stall = rank_told(data, targets, self.fits.objective.model.noisy, rng)
            region = draw_trust_region(space, data.rows, scores, stall, rng)
            region = region or draw_tabu_region(space, data.rows, scores, stall, rng)
            starts = draw_starts(data.rows, scores, region, rng)
            leaders = starts if targets.shape[1] == 1 else _pareto_rows(data, targets, region)
            believed = chosen[-policy.MAX_CONDITIONED :]
            acquisition = self._acquisition(data, leaders, believed, region, rng)
            predictor = as_predictor(acquisition, self._gradient(rng))
            rows = self.minimizer.minima(predictor, starts, data, chosen, size, is_batch, rng)
            chosen = np.vstack([chosen, rows])
        return chosen[len(pending) :]

    def gain(self, data: Data, pending: Rows, rng: np.random.Generator) -> Acquisition:
        """Return −log of the expected gain, without the margin or a region."""
        targets = told_targets(data, self.fits)
        scores, _ = rank_told(data, targets, self.fits.objective.model.noisy, rng)
        leaders = draw_starts(data.rows, scores, None, rng)
        leaders = leaders if targets.shape[1] == 1 else _pareto_rows(data, targets, None)
        plain = replace(self, rule=ExpectedImprovement, margin=0.0)
        return plain._acquisition(data, leaders, pending[-policy.MAX_CONDITIONED :], None, rng)

    def _acquisition(
        self,
        data: Data,
        leaders: Rows,
        pending: Rows,
        region: Region | None,
        rng: np.random.Generator,
    ) -> Acquisition:
        limits = []
        for fit, limit in zip(self.fits.limits, data.limits, strict=True):
            posterior = _believing(fit.posterior(), pending)
            low, high = fit.warp(limit.low), fit.warp(limit.high)
            limits.append(Feasibility(posterior, high, low))
        parts: list[Acquisition] = list(limits)
        # Until a design keeps the limits, keeping them is the only aim.
        if not limits or (data.feasible & ~data.failed).any():
            leaders = np.vstack([data.space.repair(leaders, rng), pending])
            leaders = leaders[~region.excludes(leaders)] if region else leaders
            for feasibility in limits:
                leaders = leaders[np.exp(-feasibility(leaders)) > policy.LEADER_FEASIBILITY]
            parts.append(self._gain(data, leaders, pending, rng))
        if self.fits.failures:
            failures = self.fits.failures.posterior()
            midway = (failures.targets.min() + failures.targets.max()) / 2
            success = Feasibility(
                failures, midway, noise=failures.noise, power=policy.SUCCESS_POWER
            )
            parts = [Compressed(Sum(parts)), success]
        return Sum([*parts, region] if region else parts)

    def _gain(
        self, data: Data, leaders: Rows, pending: Rows, rng: np.random.Generator
    ) -> Acquisition:
        """Return the acquisition that rates an improvement on `leaders`."""
        posteriors = [fit.posterior() for fit in self.fits.objectives]
        front = np.column_stack([posterior.mean_std(leaders)[0] for posterior in posteriors])
        worst = np.array([posterior.targets.max() for posterior in posteriors])
        # In a large space a full margin takes so many changes that a result says little of each.
        margin = self.margin / oversize(data.space) ** 2 * (rng.random() < policy.MARGIN_SHARE)
        posteriors = [_believing(posterior, pending) for posterior in posteriors]
        if len(posteriors) == 1:
            return self.rule(posteriors[0], front.min(initial=worst[0]) - margin)
        margin *= policy.PARETO_MARGIN
        return HypervolumeImprovement(posteriors, front - margin, _reference(front, worst))

    def _gradient(self, rng: np.random.Generator) -> Callable[[Rows], Rows] | None:
        """Return the gradient of a random weighted sum of the models, if they have gradients."""
        fits = self.fits.objectives + self.fits.limits
        gradients = [fit.gradient for fit in fits if fit.gradient]
        if len(gradients) < 2:
            return next(iter(gradients), None)
        terms = list(zip(rng.dirichlet(np.ones(len(gradients))), gradients, strict=True))
        return lambda rows: np.sum([weight * gradient(rows) for weight, gradient in terms], axis=0)


def _believing(posterior: Posterior, pending: Rows) -> Posterior:
    return posterior.condition_on(pending) if len(pending) else posterior


def _pareto_rows(data: Data, targets: Values, region: Region | None) -> Rows:
    is_eligible = data.feasible & ~data.failed
    if region and region.is_tabu:
        is_eligible &= ~region.excludes(data.rows)
    return data.rows[leading_indices(targets, is_eligible)]


def _reference(front: Values, worst: Values) -> Values:
    """Return a point beyond the front's worst value in each objective."""
    if not len(front):
        return worst
    return front.max(axis=0) + policy.REFERENCE_SLACK * np.maximum(np.ptp(front, axis=0), 1)

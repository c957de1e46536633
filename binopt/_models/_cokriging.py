"""A model that is a weighted sum of the models of its sources, plus a model of what they miss.

This is recursive co-kriging (Le Gratiet and Garnier 2014), with any regressor for each term.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from binopt._models._regressor import Fit
from binopt._study import FidelityLevels
from binopt.space import Rows, Values
from binopt.surrogates import Posterior

Map = Callable[[Values], Values]


@dataclass(frozen=True)
class Summand:
    """One independent model in the sum, which was fitted to rows at `level`."""

    source: int | str  # a level, or the name of a related study
    level: int
    fit: Fit
    posterior: Posterior
    weight: float = 1.0
    is_residual: bool = False  # it counts in the units that it was fitted to, not in its own scale
    is_uncertain: bool = True  # whether its variance counts

    def mean_std(self, rows: Rows) -> tuple[Values, Values]:
        mean, std = self.posterior.mean_std(rows)
        if self.is_residual:  # the lower side is what an improvement depends on
            mean, low = self.fit.targets.invert(self.posterior.unwarp(np.array([mean, mean - std])))
            std = mean - low
        return self.weight * mean, abs(self.weight) * std * self.is_uncertain


@dataclass(frozen=True)
class CoKriging:
    """The `Posterior` of a sum, at one level whichever level the rows hold."""

    summands: Sequence[Summand]
    levels: FidelityLevels
    targets: Values
    noise: float
    warp: Map
    unwarp: Map

    def mean_std(self, rows: Rows) -> tuple[Values, Values]:
        parts = [each.mean_std(self.levels.moved(rows, each.level)) for each in self.summands]
        means, stds = np.array(parts, dtype=float).swapaxes(0, 1)
        return means.sum(axis=0), np.sqrt(np.square(stds).sum(axis=0))

    def condition_on(self, rows: Rows) -> Self:
        def conditioned(each: Summand) -> Summand:
            own = self.levels.moved(rows, each.level)
            return replace(each, posterior=each.posterior.condition_on(own))

        summands = [conditioned(each) if each.is_uncertain else each for each in self.summands]
        return replace(self, summands=summands)

    def sample(self, rows: Rows, normals: Values) -> Values:
        mean, std = self.mean_std(rows)
        return mean + std * normals

    def seen_from(self, level: int) -> Self:
        """Return the posterior with only the variance that an evaluation at `level` removes."""
        costs = self.levels.costs
        if level not in (each.source for each in self.summands):
            return self
        summands = [
            replace(each, is_uncertain=False) if costs[each.level] > costs[level] else each
            for each in self.summands
        ]
        return replace(self, summands=summands)


@dataclass(frozen=True)
class SumFit(Fit):
    """A fit whose posterior is a `CoKriging`. Its `model` is that of the last summand."""

    combined: CoKriging

    @classmethod
    def of(cls, fit: Fit, source: int | str, level: int, levels: FidelityLevels) -> Self:
        """Return an ordinary fit as a sum of one."""
        own = fit.posterior()
        summands = [Summand(source, level, fit, own)]
        combined = CoKriging(summands, levels, own.targets, own.noise, own.warp, own.unwarp)
        return cls(fit.model, fit.targets, combined)

    @property
    def sources(self) -> list[int | str]:
        """The sources that it leans on."""
        return [each.source for each in self.combined.summands[:-1]]

    @property
    def _last(self) -> Summand:
        return self.combined.summands[-1]

    def posterior(self) -> CoKriging:  # type: ignore[override]
        return self.combined

    def predict_targets(self, rows: Rows) -> Values:
        if not self.sources:
            return self._last.fit.predict_targets(
                self.combined.levels.moved(rows, self._last.level)
            )
        return self.combined.unwarp(self.combined.mean_std(rows)[0])

    def predict_with_std(self, rows: Rows) -> tuple[Values, Values]:
        if not (self.sources and self.model.gives_std):  # it raises if there is no uncertainty
            return self._last.fit.predict_with_std(
                self.combined.levels.moved(rows, self._last.level)
            )
        mean, std = self.combined.mean_std(rows)
        middle, high, low = self.targets.invert(
            self.combined.unwarp(mean + np.outer([0, 1, -1], std))
        )
        return middle, high / 2 - low / 2

    @property
    def gradient(self) -> Callable[[Rows], Any] | None:
        summands, levels = self.combined.summands, self.combined.levels
        if summands[-1].fit.gradient is None:
            return None

        def of(each: Summand, rows: Rows) -> Any:
            assert each.fit.gradient is not None
            unit = np.ptp(each.fit.targets.invert(np.array([0.0, 1.0]))) if each.is_residual else 1
            return each.weight * unit * each.fit.gradient(levels.moved(rows, each.level))

        return lambda rows: np.sum([of(each, rows) for each in summands], axis=0)

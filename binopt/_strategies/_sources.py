"""Choosing the level with the design, and starting from what the sources know."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from moocore import pareto_rank
from numpy.typing import NDArray

from binopt._models import Agreement, Data, Fits, SourceFits, SourceModels
from binopt._strategies import _policy as policy
from binopt._strategies._bayesian import BayesianLoop
from binopt.space import NoFeasibleDesign, Rows, Space, Values

# As a strategy's `propose`, but filled up with random designs. Without fits: first designs.
Search = Callable[[Data, Fits | None, Rows, int, np.random.Generator], Rows]


def level_spaces(space: Space, models: SourceModels) -> dict[int, Space]:
    """Return the part of `space` at each level that it allows, from the cheapest."""
    if space.fidelity is None:
        return {0: space}
    spaces, site = {}, space.site_names.index(space.fidelity)
    if not space.layout.free[site]:
        return {int(space.layout.least[site]): space}
    for level in models.levels.by_cost:
        with suppress(ValueError):  # the rules or the candidates may leave no design at a level
            spaces[level] = space.fixing({space.fidelity: models.levels.names[level]})
    return spaces


@dataclass
class SourcePlan:
    """One ask of a study with sources.

    Each level first gets a few designs that a source knows, which show how alike they are. Then the
    level with the most expected improvement for its cost is taken (after Huang et al. 2006), where
    a cheap level is credited only with the part of the uncertainty that it can remove.
    """

    data: Data
    models: SourceModels
    spaces: dict[int, Space]
    search: Search
    loop: Callable[[Fits], BayesianLoop]
    n_initial: int  # the first designs of a study without sources
    keep: bool
    rng: np.random.Generator

    def rows(self, pending: Rows, n: int) -> Rows:
        """Return `n` rows to evaluate, or all that are left."""
        levels, self._open = self.models.levels, list(self.spaces)
        self._top, self._waiting = self._open[-1], pending
        self._told = {level: self.data.at_level(level) for level in levels.by_cost}
        portion = n if len(self._open) == 1 else math.ceil(n / policy.MAX_SEARCHES)
        while (left := n + len(pending) - len(self._waiting)) and self._top in self._open:
            level, rows = self._step(min(portion, left))
            self._waiting = np.vstack([self._waiting, rows])
            if not len(rows):
                self._open.remove(level)
        return self._waiting[len(pending) :]

    def _step(self, n: int) -> tuple[int, Rows]:
        """Return the next level, and up to `n` rows at it; none if it has no design left."""
        top, cheap = self._top, self._open[:-1]
        for level in self._open:
            if (n_lacking := self._n_first(level) - self._n_started(level)) > 0:
                if level != self._open[0] and len(self._told[cheap[0]].rows) < policy.N_PAIRS:
                    return cheap[0], self._first(cheap[0], n)  # there is nothing to pair with yet
                return level, self._first(level, min(n, n_lacking))
        if not self._is_ready(top):
            if not cheap or self._n_started(top) == len(self._told[top].rows):
                return top, self._first(top, n)
            level = cheap[0]  # while the dear results are awaited
            if self._is_ready(level):
                return level, self._found(level, self._told[level], self._fits_at(level), n)
            return level, self._first(level, n)

        is_helped = any(fit.sources for fit in self._fits.by_level[top].values())
        for level in cheap:
            if self._room(level) and len(rows := self._unpaired(level, min(n, self._room(level)))):
                return level, rows
        if not is_helped and len(self._told[top].rows) < self.n_initial:
            return top, self._first(top, n)
        view = self._with_hints(top, self._told[top], self._fits_at(top))
        offers = [self._offer(level, n) for level in cheap if self._is_useful(level)]
        if offers := [offer for offer in offers if len(offer[2])]:
            worth, level, rows = min(offers, key=lambda offer: offer[0])
            rivals = np.vstack([view.hints, self._moved(rows, top)])
            if worth < self._worth(top, view, self._fits_at(top), rivals).min():
                return level, rows
        return top, self._found(top, view, self._fits_at(top), n)

    def _offer(self, level: int, n: int) -> tuple[float, int, Rows]:
        """Search a cheap level, and return the `_worth` of its best row, the level and the rows."""
        view, fits = self._screened(level)
        view = self._with_hints(level, view, fits)
        rows = self._found(level, view, fits, min(n, self._room(level)))
        least = -np.log(policy.LEAST_CHEAP_GAIN / self.models.levels.costs[level])
        return self._worth(level, view, fits, rows).min(initial=least), level, rows

    def _worth(self, level: int, view: Data, fits: Fits, rows: Rows) -> Values:
        """Return −log of the expected gain for the cost."""
        if not len(rows):
            return np.empty(0)
        gain = self.loop(fits).gain(view, self._moved(self._waiting, level), self.rng)
        return gain(rows) + np.log(self.models.levels.costs[level])

    def _found(self, level: int, view: Data, fits: Fits | None, n: int) -> Rows:
        space, waiting = self.spaces[level], self._moved(self._waiting, level)
        view = replace(view, space=space, taken=self._taken())
        if level == self._top:
            return self.search(view, fits, waiting, n, self.rng)
        with suppress(NoFeasibleDesign):
            return self.search(view, fits, waiting, n, self.rng)
        return waiting[:0]

    # First designs

    def _n_first(self, level: int) -> int:
        """Return how many designs a level needs before it is modelled."""
        costs, n_studies = self.models.levels.costs, len(self.models.related)
        n_pairs = min(self.n_initial, policy.N_PAIRS + max(0, n_studies - 1))
        if level == self._top:
            has_source = any(len(self._told[each].rows) for each in self._cheaper(level))
            return n_pairs if n_studies or has_source or len(self._open) > 1 else self.n_initial
        if level != self._open[0]:
            return n_pairs
        affordable = int(policy.FIRST_CHEAP_COST * costs[self._top] / costs[level])
        return max(n_pairs, min(self.n_initial, affordable))

    def _n_started(self, level: int) -> int:
        return len(self._told[level].rows) + int(
            (self.models.levels.of(self._waiting) == level).sum()
        )

    def _is_ready(self, level: int) -> bool:
        own = self._told[level]
        return len(own.rows) >= max(self._n_first(level), own.n_until_two_outcomes)

    def _first(self, level: int, n: int) -> Rows:
        """Return designs that a source knows, from its best to its worst, and then random ones."""
        n_started, rows = self._n_started(level), self.data.rows[:0]
        known = list(self._ranked_sources(level).values())
        while known and len(rows) < n and (index := n_started + len(rows)) < self._n_first(level):
            ranked = known[index % len(known)]
            share = policy.PAIR_QUANTILES[index // len(known) % len(policy.PAIR_QUANTILES)]
            choices = np.roll(ranked, -int(share * len(ranked)), axis=0)
            if index >= policy.N_PAIRS * len(known) or not len(
                new := self._new(level, choices, 1, rows)
            ):
                break
            rows = np.vstack([rows, new])
        return rows if len(rows) else self._found(level, self._told[level], None, n)

    def _unpaired(self, level: int, n: int) -> Rows:
        """Return the latest designs of the dearest level that `level` lacks."""
        own = self._told[self._top]
        return self._new(level, own.rows[~own.failed][::-1][: policy.N_UNPAIRED], n)

    # What the sources know

    def _cheaper(self, level: int) -> list[int]:
        by_cost = self.models.levels.by_cost
        return by_cost[: by_cost.index(level)]

    def _ranked_sources(self, level: int) -> dict[int | str, Rows]:
        """Return the designs of each source of a level that have a value, best first."""
        ranked: dict[int | str, Rows] = {}
        for each in self._cheaper(level)[::-1]:
            ranked[each] = self._told[each].rows[_ranked(self._told[each])]
        for study in self.models.related:
            if losses := list(study.losses(self.data).values()):
                ranked[study.name] = study.rows[_pareto_order(np.column_stack(losses))]
        return {source: rows for source, rows in ranked.items() if len(rows)}

    def _with_hints(self, level: int, view: Data, fits: Fits) -> Data:
        """Add to `view` the most promising designs that only the sources of `level` know."""
        used = {each for fit in self._fits.by_level[self._top].values() for each in fit.sources}
        known = [_ends(rows) for each, rows in self._ranked_sources(level).items() if each in used]
        rows = self._new(level, np.vstack([view.rows[:0], *known]), math.inf)
        best = np.argsort(self._worth(level, view, fits, rows), kind="stable")[: policy.N_HINTS]
        return replace(view, hints=rows[best])

    def _screened(self, level: int) -> tuple[Data, Fits]:
        """Return the designs told at `level`, with the values expected of them at the target."""
        own, fits = self._told[level], {}
        # Of many results, only the promising and the latest are predicted.
        chosen = np.union1d(_ends(_ranked(own)), np.flatnonzero(~own.failed)[-policy.N_LATEST :])
        losses = {}
        for key, fit in self._fits.by_level[self._top].items():
            predicted = fit.predict_targets(own.rows[chosen.astype(int)])
            targets = copy.copy(fit.targets)
            targets.values = np.full(len(own.rows), predicted.max(initial=0))
            targets.values[chosen.astype(int)] = predicted
            losses[key] = np.where(own.failed, np.nan, targets.invert(targets.values))
            is_objective = key in (each.key for each in own.objectives)
            combined = fit.combined.seen_from(level) if is_objective else fit.combined
            fits[key] = replace(fit, targets=targets, combined=combined)
        return own.with_losses(losses), self._fits.of(own, fits)

    # Spending

    def _is_useful(self, level: int) -> bool:
        return self._agreement[level].is_used and self._room(level) > 0

    def _room(self, level: int) -> int:
        """Return how many more designs a cheap level may have, for what the dearest has cost.

        Expected improvement looks one step ahead, and cannot see when a level is not worth its
        total. So this bounds the loss from a useless level, and grows with the agreement.
        """
        costs, agreement = self.models.levels.costs, self._agreement[level]
        correlation = _at_least(agreement.correlation, len(self._told[self._top].rows))
        share = policy.MAX_CHEAP_SHARE * correlation**2
        share = max(policy.LEAST_CHEAP_SHARE, share * agreement.is_used) / len(
            self._cheaper(self._top)
        )
        allowed = share * (self._n_asked(self._top) + policy.HEAD_START) * costs[self._top]
        return max(0, int(allowed / costs[level]) + self._n_first(level) - self._n_asked(level))

    def _n_asked(self, level: int) -> int:
        """Return the designs of a level, without those that were told from elsewhere."""
        return self._n_started(level) - sum(t.asked_at is None for t in self._told[level].told)

    # Shared

    @cached_property
    def _fits(self) -> SourceFits:
        return self.models.fitted(self.data, keep=self.keep)

    @cached_property
    def _agreement(self) -> dict[int | str, Agreement]:
        return self.models.agreement(self.data, self._top, self.keep)

    def _fits_at(self, level: int) -> Fits:
        return self._fits.of(self.data, self._fits.by_level[level])

    def _moved(self, rows: Rows, level: int) -> Rows:
        return self.models.levels.moved(rows, level)

    def _taken(self) -> set[bytes]:
        return self.data.taken | set(self.data.space.class_keys(self._waiting))

    def _new(self, level: int, rows: Rows, n: float, others: Rows | None = None) -> Rows:
        """Return the first `n` of the designs that are allowed and new at `level`."""
        space, rows, taken = self.spaces[level], self._moved(rows, level), self._taken()
        taken |= set() if others is None else set(space.class_keys(others))
        rows = rows[space.feasible(rows)]
        return rows[space.first_new(rows, int(min(n, len(rows))), taken)]


def _at_least(correlation: float, n: int) -> float:
    """Return the size of a correlation of `n` pairs, less one standard error (Fisher 1921)."""
    size = np.arctanh(min(abs(np.nan_to_num(correlation)), 0.99))
    return max(0.0, np.tanh(size - max(1, n - 3) ** -0.5))


def _ranked(data: Data) -> NDArray[Any]:
    """Return the indices of the results with a value, from the best; those within limits first."""
    order = np.flatnonzero(~data.failed)
    order = order[_pareto_order(data.losses[order])]
    return order[np.argsort(data.violation[order], kind="stable")]


def _pareto_order(losses: Values) -> NDArray[Any]:
    ranks = pareto_rank(losses) if losses.shape[1] > 1 and len(losses) else losses[:, 0]
    return np.argsort(ranks, kind="stable")


def _ends(ranked: NDArray[Any]) -> NDArray[Any]:
    """Return the best of a ranking, and its worst, which are the best if a source is inverted."""
    return np.delete(ranked, np.s_[policy.N_BEST : -policy.N_WORST], axis=0)

"""Which strategy chooses the next designs."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from binopt._models import Data, Fits, Models, SourceModels
from binopt._strategies import _policy as policy
from binopt._strategies._base import Strategy
from binopt._strategies._bayesian import BayesianLoop
from binopt._strategies._first_designs import FirstDesigns
from binopt._strategies._greedy import GreedyLoop
from binopt._strategies._optimistic import OptimisticLoop
from binopt._strategies._parts import RULES, make_parts
from binopt._strategies._repeats import Confirmation, with_repeats
from binopt._strategies._search import Minimizer
from binopt._strategies._sources import SourcePlan, level_spaces
from binopt._study import Goal, check_choice
from binopt.space import NoFeasibleDesign, Rows, Space


class Method(NamedTuple):
    """The parameters of `BinaryActiveOptimizer` that say how to search, with their defaults."""

    surrogate: Any = "auto"
    solver: Any = "auto"
    acquisition: str = "auto"
    on_duplicate: str = "next_best"
    n_initial_points: Any = "auto"
    noisy: bool = False


class Planner:
    """A checked method: first designs, then one of the loops, and random designs for the rest."""

    def __init__(
        self, method: Method, space: Space, goal: Goal, seed: int, related: Sequence[Any] = ()
    ) -> None:
        check_choice("on_duplicate", method.on_duplicate, ["next_best", "random"])
        check_choice("noisy", method.noisy, [False, True])
        self.space, self.goal, self._seed, self._noisy = space, goal, seed, method.noisy
        self.related, has_sources = list(related), bool(related) or space.fidelity is not None
        self._is_plain = goal.n_objectives == 1 and not goal.limits and not has_sources
        model, self._acquisition, self.solver = make_parts(
            method.surrogate,
            method.acquisition,
            method.solver,
            space,
            seed,
            method.noisy,
            self._is_plain,
        )
        self._minimizer = Minimizer(self.solver, method.on_duplicate == "next_best")
        self._is_bayesian = model.is_bayesian and self._acquisition != "mean"
        models_failures = self._is_bayesian and self._acquisition == "ei"
        self.models: Models | SourceModels = Models(
            model, models_failures, self._acquisition != "mean"
        )
        if has_sources:
            self.models = SourceModels(model, models_failures, space, related)
            self._spaces = level_spaces(space, self.models)

        is_auto = method.n_initial_points == "auto"
        self._first = FirstDesigns(patterns=self._is_bayesian and is_auto)
        n_initial = self._first.count(space) if is_auto else method.n_initial_points
        check_scalar(n_initial, "n_initial_points", Integral, min_val=0)
        self._n_initial = min(n_initial, space.size) if is_auto else n_initial
        self._n_least = min(self._n_initial, policy.N_INITIAL) if is_auto else n_initial

    def n_initial(self, data: Data) -> int:
        """Return how many of the first results come from first designs."""
        if isinstance(self.models, Models):
            # While all outcomes are equal there is no model, but also no progress to wait for.
            n_equal = data.n_until_two_outcomes
            return max(self._n_initial, n_equal if n_equal <= len(data.rows) else 0)
        at_target = np.flatnonzero(data.levels == self.models.levels.target)
        n_pairs = min(self._n_initial, policy.N_PAIRS)
        return (
            int(np.append(0, at_target + 1)[n_pairs]) if len(at_target) >= n_pairs else sys.maxsize
        )

    def next_rows(self, data: Data, pending: Rows, n: int, n_trials: int, keep: bool) -> Rows:
        """Return `n` rows to evaluate, or all that are left. `keep` is as in `Models.fitted`."""
        # The random numbers depend only on these counts, so a look at a study changes nothing.
        rng = np.random.default_rng([self._seed, n_trials, len(data.rows)])
        if isinstance(models := self.models, SourceModels):
            spaces = self._spaces if data.space is self.space else level_spaces(data.space, models)
            loop = partial(BayesianLoop, minimizer=self._minimizer, rule=RULES[self._acquisition])
            plan = SourcePlan(data, models, spaces, self._search, loop, self._n_initial, keep, rng)
            return plan.rows(pending, n)
        if len(data.rows) < max(self._n_least, data.n_until_two_outcomes):
            return self._search(data, None, pending, n, rng)
        # A batch takes the first designs that are still missing, and the model proposes the rest.
        n_first = min(n, self._n_initial - len(data.rows) - len(pending))
        first = self._search(data, None, pending, n_first, rng) if n_first > 0 else pending[:0]
        if len(first) == n:
            return first
        data = (
            replace(data, taken=data.taken | set(data.space.class_keys(first)))
            if len(first)
            else data
        )
        fits, pending = models.fitted(data, keep=keep), np.vstack([pending, first])
        return np.vstack([first, self._search(data, fits, pending, n - len(first), rng)])

    def _search(
        self, data: Data, fits: Fits | None, pending: Rows, n: int, rng: np.random.Generator
    ) -> Rows:
        """Return `n` rows that the fits suggest, or without fits first designs."""
        if fits is None:
            return _new_rows(self._first, data, pending, n, rng)
        if not self._noisy:
            return _new_rows(self._loop(fits), data, pending, n, rng)
        confirmed = Confirmation(fits).propose(data, pending, n, rng)
        pending, n = np.vstack([pending, confirmed]), n - len(confirmed)
        rows = _new_rows(self._loop(fits), data, pending, n, rng) if n else confirmed[:0]
        if self._is_bayesian:
            rows = with_repeats(data, fits, rows, pending, n)
        return np.vstack([confirmed, rows])

    def _loop(self, fits: Fits) -> Strategy:
        if self._acquisition == "mean":
            return GreedyLoop(fits, self._minimizer)
        loop = BayesianLoop if self._is_bayesian or not self._is_plain else OptimisticLoop
        return loop(fits, self._minimizer, RULES[self._acquisition])


def _new_rows(
    strategy: Strategy, data: Data, pending: Rows, n: int, rng: np.random.Generator
) -> Rows:
    """Return the strategy's rows that are allowed and new, filled up with random ones."""
    space, rows = data.space, data.rows[:0]
    if space.is_constrained or len(data.taken) < space.size:
        with suppress(NoFeasibleDesign):  # `top_up` may still find one near the known designs
            rows = strategy.propose(data, pending, n, rng)
    rows = rows[space.feasible(rows)]
    rows = rows[space.first_new(rows, len(rows), data.taken)]
    return space.top_up(rows, n, data.taken, rng, data.rows)

"""Which strategy chooses the next designs."""

from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from binopt._models import Data, Fits, Models
from binopt._strategies._base import Strategy
from binopt._strategies._bayesian import BayesianLoop
from binopt._strategies._first_designs import FirstDesigns
from binopt._strategies._greedy import GreedyLoop
from binopt._strategies._optimistic import OptimisticLoop
from binopt._strategies._parts import RULES, make_parts
from binopt._strategies._repeats import Confirmation
from binopt._strategies._search import Minimizer
from binopt._study import check_choice
from binopt.space import NoFeasibleDesign, Rows, Space, Values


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

    def __init__(self, method: Method, space: Space, seed: int) -> None:
        check_choice("on_duplicate", method.on_duplicate, ["next_best", "random"])
        check_choice("noisy", method.noisy, [False, True])
        self._seed, self._noisy = seed, method.noisy
        model, self._acquisition, self.solver = make_parts(
            method.surrogate, method.acquisition, method.solver, space, seed, method.noisy
        )
        self._minimizer = Minimizer(self.solver, method.on_duplicate == "next_best")
        self._is_bayesian = model.is_bayesian and self._acquisition != "mean"
        self.models = Models(model, self._is_bayesian and self._acquisition == "ei")

        is_auto = method.n_initial_points == "auto"
        self._first = FirstDesigns(patterns=self._is_bayesian and is_auto)
        n_initial = self._first.count(space) if is_auto else method.n_initial_points
        self._n_initial = check_scalar(n_initial, "n_initial_points", Integral, min_val=0)

    def n_initial(self, losses: Values) -> int:
        """Return how many results a model waits for: the first designs, and two outcomes."""
        is_other = (losses != losses[:1]) & ~(np.isnan(losses) & np.isnan(losses[:1]))
        return max(self._n_initial, int(np.append(is_other, True).argmax()) + 1)

    def next_rows(self, data: Data, pending: Rows, n: int, n_trials: int, keep: bool) -> Rows:
        """Return `n` rows to evaluate, or all that are left. `keep` is as in `Models.fitted`."""
        # The random numbers depend only on these counts, so a look at a study changes nothing.
        rng = np.random.default_rng([self._seed, n_trials, len(data.rows)])
        space, repeats = data.space, data.rows[:0]
        strategy: Strategy = self._first
        if len(data.taken) < space.size and len(data.rows) >= self.n_initial(data.losses):
            fits = self.models.fitted(data, keep=keep)
            strategy = self._loop(fits)
            if self._noisy:
                repeats = Confirmation(fits).propose(data, pending, n, rng)
        rows, n = data.rows[:0], n - len(repeats)
        with suppress(NoFeasibleDesign):  # `top_up` may still find one near the known designs
            rows = strategy.propose(data, np.vstack([pending, repeats]), n, rng) if n else rows
        rows = rows[space.feasible(rows)]
        rows = rows[space.first_new(rows, len(rows), data.taken)]
        return np.vstack([repeats, space.top_up(rows, n, data.taken, rng, data.rows)])

    def _loop(self, fits: Fits) -> Strategy:
        if self._acquisition == "mean":
            return GreedyLoop(fits, self._minimizer)
        loop = BayesianLoop if self._is_bayesian else OptimisticLoop
        return loop(fits, self._minimizer, RULES[self._acquisition])

"""How the next designs are chosen: at random at first, then new and spread-out model minima."""

from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from binopt._acquisition import Acquisition
from binopt._batches import spread
from binopt._fences import Fence, close_basins, keep_close
from binopt._method import check_choice, make_parts
from binopt._model import Fit, Model
from binopt._study import SIGNS, Study
from binopt.space import NoFeasibleDesign, Rows, Seed, Space, Values, patchy_rows

N_INITIAL_POINTS, MAX_PATCHY_POINTS = 10, 24
N_STARTS = 8  # known designs that a solver is given to start from
SPARE_CANDIDATES = 128  # rows asked of the solver beyond a batch, to choose distant ones from
# Most searches count only an improvement by this many standard deviations of the targets. Without
# that, the countless small chances next to the best design outweigh every bolder step. In a
# large space it shrinks, or it would take so many changes that a result says little of any one.
MARGIN, BOLD_SHARE = 0.25, 0.7
MAX_SEARCHES = 8  # for one batch
MAX_BELIEVED = 128  # of the latest designs in flight


class Strategy:
    """The optimizer's parameters, checked together and turned into working parts."""

    def __init__(
        self,
        space: Space,
        surrogate: Any,
        solver: Any,
        acquisition: str,
        on_duplicate: str,
        n_initial_points: Any,
        direction: str,
        noisy: bool,
        random_state: Seed,
    ) -> None:
        check_choice("on_duplicate", on_duplicate, ["next_best", "random"])
        check_choice("direction", direction, SIGNS)
        check_choice("noisy", noisy, [False, True])
        if n_initial_points != "auto":
            check_scalar(n_initial_points, "n_initial_points", Integral, min_val=0)
        self._avoid_known = on_duplicate == "next_best"
        self._seed = int(np.random.default_rng(random_state).integers(2**32))
        self._noisy = noisy

        parts = make_parts(surrogate, acquisition, solver, space, self._seed, noisy)
        regressor, self._acquisition, self.solver = parts
        self._is_bayesian = self._acquisition != "mean" and hasattr(regressor, "latent")
        failures_apart = self._is_bayesian and self._acquisition == "ei"
        self.model = Model(regressor, SIGNS[direction], noisy, failures_apart)

        self._is_patchy = self._is_bayesian and n_initial_points == "auto"
        self._n_initial = N_INITIAL_POINTS if n_initial_points == "auto" else n_initial_points
        if self._is_patchy:
            self._n_initial = max(N_INITIAL_POINTS, min(space.n_sites // 2, MAX_PATCHY_POINTS))

    def next_rows(self, history: Study, n: int, *, keep: bool) -> Rows:
        """Return `n` rows that are neither known nor pending, or all that are left."""
        # Nothing but the counts goes into the random numbers, so looking never changes a run.
        rng = np.random.default_rng([self._seed, len(history.trials), len(history.told)])
        space, taken = history.space, history.taken
        rows = np.empty((0, space.n_columns))
        if len(taken) < space.size and self._has_enough(history.values):
            with suppress(NoFeasibleDesign):  # the known designs may still lead to one, below
                rows = self._minima(history, self.model.fitted(history, keep=keep), n, rng)
        elif self._is_patchy:
            rows = patchy_rows(space, n, rng)
        return space.top_up(_without(taken, rows, space), n, taken, rng, history.rows)

    def _has_enough(self, values: Values) -> bool:
        """Tell whether there is anything to learn: two outcomes, and the first designs done."""
        return len(values) >= self._n_initial and len(np.unique(values)) > 1

    def _minima(self, history: Study, fit: Fit, n: int, rng: np.random.Generator) -> Rows:
        """Return at most `n` low rows of the acquisition, apart from each other and the pending."""
        scores = self._scores(history, fit)
        flying = pending = history.pending_rows
        # A posterior takes the designs in flight as known, and is searched anew for the next.
        for size in np.bincount(np.arange(n) % (MAX_SEARCHES if self._is_bayesian else 1)).tolist():
            objective, starts = self._landscape(history, fit, scores, flying, rng)
            alone = n == 1 and not len(pending)
            found, values = self.solver.solve(
                objective,
                history.space,
                1 if alone else size + SPARE_CANDIDATES,
                # A search that may end on a known design should not start on one.
                exclude=np.vstack([history.rows, flying]) if self._avoid_known else None,
                starts=starts if self._avoid_known else None,
                random_state=rng,
            )
            rows = history.space.check_rows(found)
            if len(rows) and not alone:
                rows = spread((rows, values), size, objective, flying, history, rng)
            flying = np.vstack([flying, rows[:size]])
        return flying[len(pending) :]

    def _scores(self, history: Study, fit: Fit) -> Values:
        """Rate each told design as one to build on and to beat; the lowest is the best."""
        scores = fit.targets.values
        if self._noisy:  # the luckiest draw is not the design to build on
            scores = np.ravel(fit.surrogate.predict(history.rows))
        # No proposal can match an infeasible leader, so the search would seem stalled for ever.
        scores = scores + (np.ptp(scores) + 1) * ~history.feasible
        return np.where(np.isnan(history.values), np.inf, scores) if self._noisy else scores

    def _landscape(
        self, history: Study, fit: Fit, scores: Values, flying: Rows, rng: np.random.Generator
    ) -> tuple[Any, Rows]:
        """Return what one search is to minimise, and the known rows for it to start from."""
        space, known = history.space, history.rows
        if self._acquisition == "mean":
            return fit.surrogate, _promising(known, scores, None, rng)
        fence = keep_close(space, known, scores, rng) if self._is_bayesian else None
        fence = fence or close_basins(space, known, scores, rng)
        starts = _promising(known, scores, fence, rng)
        if not self._is_bayesian:
            return Acquisition(fit.surrogate, self._acquisition, scores.min(), fence), starts

        posterior, flying = fit.surrogate.latent(), flying[-MAX_BELIEVED:]
        leaders = np.vstack([space.repair(starts, rng), flying])
        leaders = leaders[~fence.bars(leaders)] if fence else leaders
        best = posterior.predict(leaders).min(initial=posterior.targets.max())
        best -= MARGIN / space.oversize**2 * (rng.random() < BOLD_SHARE)
        posterior = posterior.believing(flying) if len(flying) else posterior
        failures = fit.failures.latent() if fit.failures else None
        return Acquisition(posterior, self._acquisition, best, fence, failures), starts


def _promising(known: Rows, targets: Values, fence: Fence | None, rng: np.random.Generator) -> Rows:
    """Pick the best few open rows, and a few more from their better half."""
    ranked = np.argsort(targets, kind="stable")
    if fence and (is_open := ~fence.bars(known)).any():
        ranked = ranked[is_open[ranked]]
    best = np.arange(min(N_STARTS // 2, len(ranked)))
    others = (len(ranked) / 2 * rng.random(N_STARTS // 2) ** 2).astype(int)
    return known[ranked[np.union1d(best, others)]]


def _without(taken: set[bytes], rows: Rows, space: Space) -> Rows:
    """Return the feasible rows that are equivalent to no taken one, nor to an earlier one."""
    rows = rows[space.feasible(rows)]
    return rows[space.first_new(rows, len(rows), taken)]

"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi 1983), with automatic temperatures."""

from statistics import median
from typing import Literal

import numpy as np

from binopt.solvers._base import Search
from binopt.solvers._population import PopulationSolver
from binopt.solvers._qubo import Qubo, can_compile
from binopt.space import Rows, Values

_HOT, _COLD = 0.5, 0.07  # temperatures, as fractions of the median |Δ value| of a move; our tuning
_N_PROBES = 8  # local minima from which a QUBO's temperatures are estimated


class AnnealingSolver(PopulationSolver):
    """Cool several Metropolis chains side by side.

    The temperatures are scaled to the changes of value that moves cause, so no unit is assumed.
    A model with ``to_qubo`` is annealed in compiled code.

    Parameters
    ----------
    population_size : int, default=16
        The number of chains.
    n_iterations : int or "auto", default="auto"
        The number of temperatures. At each, a chain tries one move, or on a QUBO one at every site.
        "auto" is 256, or without a QUBO twice the neighbours of a design if that is more.
        Given `starts`, it takes no more moves for a larger space than for one of 128 sites.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [0, 1], [1, 0]], [0, -2, 1])
    >>> AnnealingSolver().solve(model, 2, exclude=[[0, 1]], random_state=0)[0]
    array([[1., 1.]])
    """

    _least_iterations = 256

    def __init__(
        self, *, population_size: int = 16, n_iterations: int | Literal["auto"] = "auto"
    ) -> None:
        self.population_size = population_size
        self.n_iterations = n_iterations

    def search(self, search: Search) -> None:
        """Anneal the model, or its QUBO."""
        if can_compile(search.model, search.space):
            qubo = Qubo(search)
            qubo.score_around(self._run_chains(qubo))
            return
        space, rng, size = search.space, search.rng, self.population_size
        rows = search.population(size)
        values = search.score(rows)
        # A sequential sweep tries every move sooner than random draws do.
        first_moves = rng.integers(space.n_neighbors + 1, size=size)
        typical_cost = 0.0
        schedule = np.geomspace(_HOT, _COLD, self._n_iterations(search) - 1)
        for step, temperature in enumerate(schedule):
            trials = space.step(rows, first_moves + step, rng)
            trial_values = search.score(trials)
            with np.errstate(invalid="ignore"):  # between two infinite values
                costs = trial_values - values
            # A running average, since a model is often flatter near its minimum.
            if len(sizes := np.abs(costs[np.isfinite(costs) & (costs != 0)])):
                weight = 0.1 if typical_cost else 1.0
                typical_cost += weight * (median(sizes.tolist()) - typical_cost)
            rejected = costs > temperature * typical_cost * rng.standard_exponential(size)
            rows = np.where(rejected[:, None], rows, trials)
            values = np.where(rejected, values, trial_values)

    def _run_chains(self, qubo: Qubo) -> Rows:
        """Return the local minimum that each compiled chain ends in."""
        rows = qubo.search.population(self.population_size)
        temperatures = _temperatures(qubo, self._n_iterations(qubo.search, compiled=True))
        return qubo.descend(qubo.anneal(rows, temperatures))


def _temperatures(qubo: Qubo, n: int) -> Values:
    """Return a geometric schedule, scaled to the uphill moves out of a few local minima."""
    minima = qubo.descend(qubo.search.random_rows(_N_PROBES))
    costs = np.sort(qubo.costs(minima), axis=None)
    uphill = costs[costs > 1e-12]
    typical, cheap = uphill[[len(uphill) // 2, len(uphill) // 20]] if len(uphill) else (1.0, 1.0)
    return np.exp(np.linspace(np.log(0.3 * typical), np.log(0.25 * cheap), n))

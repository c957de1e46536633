"""Iterated local search (Lourenço, Martin and Stützle 2003): descend, perturb, descend again."""

from typing import Literal

import numpy as np

from binopt.solvers._base import Search
from binopt.solvers._population import PopulationSolver
from binopt.solvers._qubo import Qubo, can_compile
from binopt.space import Rows


class LocalSearchSolver(PopulationSolver):
    """Take every move that improves a design, and perturb the design when none does.

    A perturbation starts from the best minimum that its descent has found. A model with
    ``to_qubo`` is descended in compiled code.

    Parameters
    ----------
    population_size : int, default=16
        The number of descents that run side by side.
    n_iterations : int or "auto", default="auto"
        The number of moves that each tries, or on a QUBO the number of minima that each visits.
        "auto" is 256, or without a QUBO twice the neighbours of a design if that is more.
        Given `starts`, it takes no more moves for a larger space than for one of 128 sites.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [0, 1], [1, 0]], [0, -2, 1])
    >>> LocalSearchSolver().solve(model, 2, starts=[[1, 0]], random_state=0)[0]
    array([[0., 1.]])
    """

    _least_iterations = 256

    def __init__(
        self, *, population_size: int = 16, n_iterations: int | Literal["auto"] = "auto"
    ) -> None:
        self.population_size = population_size
        self.n_iterations = n_iterations

    def search(self, search: Search) -> None:
        """Descend on the model, or on its QUBO."""
        if can_compile(search.model, search.space):
            self._search_qubo(search)
            return
        space, size = search.space, self.population_size
        rows = search.population(size)
        values = search.score(rows)
        bests, best_values = rows.copy(), values.copy()
        first_moves = search.rng.integers(space.n_neighbors + 1, size=size)
        failures = np.zeros(size, dtype=int)
        for step in range(self._n_iterations(search) - 1):
            trials = space.step(rows, first_moves + step, search.rng)
            # The moves are taken in turn, so this many failures in a row prove a local minimum.
            if (stuck := failures >= space.n_neighbors).any():
                trials[stuck] = _perturb(search, bests[stuck])
            trial_values = search.score(trials)
            moved = stuck | (trial_values < values)
            rows[moved], values[moved] = trials[moved], trial_values[moved]
            failures = np.where(moved, 0, failures + 1)
            better = values <= best_values
            bests[better], best_values[better] = rows[better], values[better]

    def _search_qubo(self, search: Search) -> None:
        qubo = Qubo(search)
        bests = qubo.descend(search.population(self.population_size))
        best_energies = qubo.energies(bests)
        for _ in range(self._n_iterations(search, compiled=True) - 1):
            rows = qubo.descend(_perturb(search, bests))
            energies = qubo.energies(rows)
            better = energies <= best_energies
            bests[better], best_energies[better] = rows[better], energies[better]
        qubo.score_around(bests)


def _perturb(search: Search, rows: Rows) -> Rows:
    """Change from two sites to half of them, since no one length suits every model."""
    lengths = search.rng.integers(2, max(2, search.space.n_sites // 2) + 1, size=len(rows))
    return search.space.mutate(rows, search.rng, lengths)

"""The artificial bee colony algorithm (Karaboga and Basturk 2007), on discrete sites."""

from typing import Literal

import numpy as np

from binopt.solvers._base import Search
from binopt.solvers._models import Predictor
from binopt.solvers._population import PopulationSolver
from binopt.space import Space

_CROSSOVER_SHARE = 0.1  # of the sites, which a bee copies from another source


class BeeColonySolver(PopulationSolver):
    """Try variations of a few designs (food sources), and abandon those that stop improving.

    Half of the bees are employed, one at each source. The others are onlookers, which favour
    good sources by rank, so the model's scale does not matter.

    Parameters
    ----------
    population_size : int, default=32
        The number of bees.
    n_iterations : int or "auto", default="auto"
        The number of cycles, in each of which every bee tries one design.
        "auto" is 128, or twice the neighbours of a design if that is more.
        Given `starts`, it takes no more moves for a larger space than for one of 128 sites.
    patience : int, optional
        The number of failed visits after which a source is replaced by a random one. By default,
        twice the number of neighbours of a design.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [0, 1], [1, 0]], [0, -2, 1])
    >>> BeeColonySolver().solve(model, 2, random_state=0)[0]
    array([[0., 1.]])
    """

    def __init__(
        self,
        *,
        population_size: int = 32,
        n_iterations: int | Literal["auto"] = "auto",
        patience: int | None = None,
    ) -> None:
        self.population_size = population_size
        self.n_iterations = n_iterations
        self.patience = patience

    def check(self, model: Predictor, space: Space) -> None:
        """Refuse bad parameters. Any model is accepted."""
        super().check(model, space)
        if self.patience is not None:
            self._check_counts("patience")

    def search(self, search: Search) -> None:
        """Run the employed, onlooker and scout phases together, once a cycle."""
        space, rng, n_bees = search.space, search.rng, self.population_size
        n_sources = (n_bees + 1) // 2
        patience = self.patience or 2 * space.n_neighbors
        weights = 1 / np.arange(1, n_sources + 1)
        weights /= weights.sum()

        rows = search.population(n_bees)
        values = search.score(rows)
        best = np.argsort(values, kind="stable")[:n_sources]
        sources, values = rows[best], values[best]
        failures = np.zeros(n_sources, dtype=int)
        for _ in range(self._n_iterations(search) - 1):
            # An abandoned source ranks last, and its employed bee scouts for a random one.
            abandoned = np.flatnonzero(failures > patience)
            if len(abandoned):
                sources[abandoned], values[abandoned] = search.random_rows(len(abandoned)), np.inf
            ranking = np.argsort(values, kind="stable")
            onlookers = rng.choice(ranking, n_bees - n_sources, p=weights)
            visited = np.append(np.arange(n_sources), onlookers)
            partners = sources[rng.choice(ranking, n_bees, p=weights)]
            copied = rng.random((n_bees, space.n_sites)) < _CROSSOVER_SHARE
            trials = space.mix(sources[visited], partners, copied, rng)
            # Where the crossover changed nothing, mutate one site.
            trials = space.mutate(trials, rng, (trials == sources[visited]).all(axis=1))
            trials[abandoned] = sources[abandoned]
            trials = search.renew(trials)
            for source, trial, value in zip(visited, trials, search.score(trials), strict=True):
                failures[source] = 0 if value < values[source] else failures[source] + 1
                if value <= values[source]:
                    sources[source], values[source] = trial, value

"""A genetic algorithm with binary tournaments, uniform crossover and (μ + λ) selection."""

from typing import Literal

import numpy as np

from binopt.solvers._base import Search
from binopt.solvers._models import Predictor
from binopt.solvers._population import PopulationSolver
from binopt.space import Space


class GeneticSolver(PopulationSolver):
    """Breed a population, and keep the best of parents and children.

    Parameters
    ----------
    population_size : int, default=32
        The number of survivors, and of children in a generation.
    n_iterations : int or "auto", default="auto"
        The number of generations.
        "auto" is 128, or twice the neighbours of a design if that is more.
        Given `starts`, it takes no more moves for a larger space than for one of 128 sites.
    crossover_rate : float, default=0.9
        The share of children that have two parents.
    n_mutations : float, default=0.5
        The mean number of sites changed at random in a child.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [0, 1], [1, 0]], [0, -2, 1])
    >>> GeneticSolver().solve(model, 2, random_state=0)[0]
    array([[0., 1.]])
    """

    def __init__(
        self,
        *,
        population_size: int = 32,
        n_iterations: int | Literal["auto"] = "auto",
        crossover_rate: float = 0.9,
        n_mutations: float = 0.5,
    ) -> None:
        self.population_size = population_size
        self.n_iterations = n_iterations
        self.crossover_rate = crossover_rate
        self.n_mutations = n_mutations

    def check(self, model: Predictor, space: Space) -> None:
        """Refuse bad parameters. Any model is accepted."""
        super().check(model, space)
        self._check_reals("crossover_rate", high=1)
        self._check_reals("n_mutations")

    def search(self, search: Search) -> None:
        """Breed the generations."""
        space, rng, size = search.space, search.rng, self.population_size
        rows = search.population(size)
        values = search.score(rows)
        for _ in range(self._n_iterations(search) - 1):
            first, second = rng.integers(size, size=(2, 2, size))
            mothers, fathers = rows[np.where(values[first] <= values[second], first, second)]
            crossed = rng.random((size, 1)) < self.crossover_rate
            from_father = crossed & (rng.random((size, space.n_sites)) < 0.5)
            children = space.mix(mothers, fathers, from_father, rng)
            children = space.mutate(children, rng, rng.poisson(self.n_mutations, size))
            children = search.renew(children)
            # Children come first and so win ties, which lets the population cross a plateau.
            rows, values = np.vstack([children, rows]), np.append(search.score(children), values)
            survivors = np.argsort(values, kind="stable")[:size]
            rows, values = rows[survivors], values[survivors]

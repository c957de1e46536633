"""Discrete particle swarm optimisation (Kennedy and Eberhart 1997)."""

from typing import Literal

import numpy as np
from scipy.special import expit

from binopt.solvers._base import Search
from binopt.solvers._models import Predictor
from binopt.solvers._population import PopulationSolver
from binopt.space import Space


class DPSOSolver(PopulationSolver):
    """A particle swarm in which the sigmoid of a velocity is the probability that a bit is 1.

    An integer or real is drawn from a normal distribution around the middle of the particle's and
    the swarm's best, as wide as they are apart (the bare-bones swarm of Kennedy 2003).

    Parameters
    ----------
    population_size : int, default=32
        The number of particles.
    n_iterations : int or "auto", default="auto"
        The number of times that the swarm is scored.
        "auto" is 128, or twice the neighbours of a design if that is more.
        Given `starts`, it takes no more moves for a larger space than for one of 128 sites.
    inertia : float, default=1.0
        The share of its velocity that a particle keeps. Below 1, settled bits drift back to chance.
    cognitive : float, default=4.0
        The pull towards a particle's own best row.
    social : float, default=1.0
        The pull towards the swarm's best row. A stronger one makes the swarm collapse early.
    max_velocity : float, optional
        The bound on a velocity. By default a settled particle flips a bit every third step.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [0, 1], [1, 0]], [0, -2, 1])
    >>> DPSOSolver().solve(model, 2, random_state=0)[0]
    array([[0., 1.]])
    """

    def __init__(
        self,
        *,
        population_size: int = 32,
        n_iterations: int | Literal["auto"] = "auto",
        inertia: float = 1.0,
        cognitive: float = 4.0,
        social: float = 1.0,
        max_velocity: float | None = None,
    ) -> None:
        self.population_size = population_size
        self.n_iterations = n_iterations
        self.inertia = inertia
        self.cognitive = cognitive
        self.social = social
        self.max_velocity = max_velocity

    def check(self, model: Predictor, space: Space) -> None:
        """Refuse bad parameters. Any model is accepted."""
        super().check(model, space)
        self._check_reals("inertia", "cognitive", "social")
        if self.max_velocity is not None:
            self._check_reals("max_velocity")

    def search(self, search: Search) -> None:
        """Update the velocities and draw new positions, once an iteration."""
        space, rng = search.space, search.rng
        limit = np.log(3 * space.n_columns) if self.max_velocity is None else self.max_velocity
        rows = search.population(self.population_size)
        bests, best_values = rows.copy(), search.score(rows)
        velocities = np.zeros_like(rows)
        for _ in range(self._n_iterations(search) - 1):
            own_pull, swarm_pull, chance = rng.random((3, *rows.shape))
            velocities *= self.inertia
            velocities += self.cognitive * own_pull * (bests - rows)
            leader = bests[best_values.argmin()]
            velocities += self.social * swarm_pull * (leader - rows)
            velocities = velocities.clip(-limit, limit)
            drawn = (chance < expit(velocities)).astype(float)
            if not space.is_bit.all():
                numbers = rng.normal((bests + leader) / 2, np.abs(bests - leader))
                drawn = np.where(space.is_bit, drawn, numbers)
            rows = search.renew(space.repair(drawn, rng, rows))
            values = search.score(rows)
            better = values <= best_values
            bests[better], best_values[better] = rows[better], values[better]

"""The budget that the population solvers share."""

from typing import Any, ClassVar, Literal

from binopt.solvers._base import Solver
from binopt.space import Space


class PopulationSolver(Solver):
    """A solver that calls the model `n_iterations` times, on `population_size` rows each time."""

    population_size: int
    n_iterations: int | Literal["auto"]
    _least_iterations: ClassVar[int] = 128

    def check(self, model: Any, space: Space) -> None:
        """Refuse bad parameters. Any model will do."""
        self._check_counts("population_size")
        self._check_counts("n_iterations", auto=True)

    def _n_iterations(self, space: Space, *, compiled: bool = False) -> int:
        """Resolve "auto", which in a large space is enough to try every move twice."""
        if self.n_iterations != "auto":
            return self.n_iterations
        # A compiled iteration visits every site, so there the size does not matter.
        return max(self._least_iterations, 0 if compiled else 2 * space.n_neighbors)

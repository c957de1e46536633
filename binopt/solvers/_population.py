"""The base class of the solvers that score a population of rows at each iteration."""

from typing import ClassVar, Literal

from binopt.solvers._base import Search, Solver
from binopt.solvers._models import Predictor
from binopt.solvers._scale import oversize
from binopt.space import Space

_LEAST_SWEEPS = 16


class PopulationSolver(Solver):
    """A solver that calls the model `n_iterations` times, on `population_size` rows each time."""

    population_size: int
    n_iterations: int | Literal["auto"]
    _least_iterations: ClassVar[int] = 128

    def check(self, model: Predictor, space: Space) -> None:
        """Refuse bad parameters. Any model is accepted."""
        self._check_counts("population_size")
        self._check_counts("n_iterations", auto=True)

    def _n_iterations(self, search: Search, *, compiled: bool = False) -> int:
        """Resolve "auto": enough iterations to try every move twice.

        That takes time quadratic in the sites. A search from good starting rows need not try
        every move, so in a large space its iterations are capped.
        """
        if self.n_iterations != "auto":
            return self.n_iterations
        share = 1 / oversize(search.space) if len(search.starts) else 1
        if compiled:  # each iteration visits every site
            return max(_LEAST_SWEEPS, round(share * self._least_iterations))
        return max(self._least_iterations, round(share * 2 * search.space.n_neighbors))

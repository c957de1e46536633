"""The budget that the population solvers share."""

from typing import Any, ClassVar, Literal

from binopt.solvers._base import Search, Solver
from binopt.space import Space

_LEAST_SWEEPS = 16


class PopulationSolver(Solver):
    """A solver that calls the model `n_iterations` times, on `population_size` rows each time."""

    population_size: int
    n_iterations: int | Literal["auto"]
    _least_iterations: ClassVar[int] = 128

    def check(self, model: Any, space: Space) -> None:
        """Refuse bad parameters. Any model will do."""
        self._check_counts("population_size")
        self._check_counts("n_iterations", auto=True)

    def _n_iterations(self, search: Search, *, compiled: bool = False) -> int:
        """Resolve "auto": enough to try every move twice, unless that is more than the job needs.

        A row costs the model in proportion to its sites, so trying every move costs their square.
        Only a search from random rows needs that; one from good rows gains by any move it finds.
        """
        if self.n_iterations != "auto":
            return self.n_iterations
        share = 1 / search.space.oversize if len(search.starts) else 1
        if compiled:  # each iteration visits every site
            return max(_LEAST_SWEEPS, round(share * self._least_iterations))
        return max(self._least_iterations, round(share * 2 * search.space.n_neighbors))

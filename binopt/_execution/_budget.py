"""How many calls, and how much cost, the runs of a study may spend together."""

import math
from numbers import Real
from typing import Any

from binopt._study import Study, Trial
from binopt.space import Fidelity

DEFAULT_CALLS = 100


class Budget:
    """Limits on the trials that runs have started. Trials told from elsewhere are free."""

    def __init__(self, study: Study, n_calls: int | None, max_cost: float | None) -> None:
        self._study = study
        self.max_cost = max_cost
        default = DEFAULT_CALLS if max_cost is None else math.inf
        self.n_calls: float = default if n_calls is None else n_calls
        self._costs: dict[int, float] = {}  # by trial
        if max_cost is not None:
            least = self._dearest_cost  # of a call that can win
            if not (isinstance(max_cost, Real) and least <= max_cost < math.inf):
                raise ValueError(f"max_cost must be a number from {least:g} up, not {max_cost!r}.")

    @property
    def n_made(self) -> int:
        """The calls that have ended, in this run or any other."""
        return self._study.n_calls - sum(map(self._study.is_call, self._study.pending))

    @property
    def cost(self) -> float:
        """The cost of the calls that have ended."""
        return self._cost_of([trial for trial in self._study.trials if trial.state != "pending"])

    @property
    def n_affordable(self) -> float:
        """How many more trials can be started, whichever levels they get."""
        n = self.n_calls - self._study.n_calls
        if self.max_cost is None:
            return n
        left = self.max_cost - self._cost_of(self._study.trials)
        return min(n, math.floor(left / self._dearest_cost + 1e-9))

    @property
    def is_spent(self) -> bool:
        """Whether no trial can be started, and none of a run is pending within the budget."""
        is_finished = self.n_affordable < 1 and self.n_made == self._study.n_calls
        return is_finished or self.n_made >= self.n_calls

    def fixed(self) -> dict[Any, Any] | None:
        """Return the dearest level for the last call, since no other level can win."""
        if self.max_cost is None or self.n_affordable > 1:
            return None
        return {self._study.space.fidelity: self._fidelity.categories[self._fidelity.target]}

    @property
    def _fidelity(self) -> Fidelity:
        for block in self._study.space.blocks:
            if isinstance(block, Fidelity):
                return block
        raise ValueError("max_cost needs a space with a Fidelity block; otherwise use n_calls.")

    @property
    def _dearest_cost(self) -> float:
        return float(self._fidelity.costs.max())

    def _cost_of(self, trials: list[Trial]) -> float:
        space, block = self._study.space, self._fidelity
        trials = [each for each in trials if self._study.is_call(each)]
        for trial in trials:
            if trial.number not in self._costs:
                level = space.inverse_transform(trial.row[None])[0][space.fidelity]
                self._costs[trial.number] = block.costs[block.categories.index(level)]
        return math.fsum(self._costs[trial.number] for trial in trials)

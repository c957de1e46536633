"""How many calls, and how much cost, the runs of a study may spend together."""

import math
from numbers import Real
from typing import Any

from binopt._study import FidelityLevels, Study, Trial

DEFAULT_CALLS = 100


class Budget:
    """Limits on the trials that runs have started. Trials told from elsewhere are free."""

    def __init__(self, study: Study, n_calls: int | None, max_cost: float | None) -> None:
        self._study = study
        self.max_cost = max_cost
        default = DEFAULT_CALLS if max_cost is None else math.inf
        self.n_calls: float = default if n_calls is None else n_calls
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
        space = self._study.space
        if space.fidelity is None or self.n_affordable > 1:
            return None
        levels = FidelityLevels(space)
        return {space.fidelity: levels.names[levels.target]}

    @property
    def _dearest_cost(self) -> float:
        if self._study.space.fidelity is None:
            raise ValueError("max_cost needs a space with a Fidelity block; otherwise use n_calls.")
        return float(FidelityLevels(self._study.space).costs.max())

    def _cost_of(self, trials: list[Trial]) -> float:
        return self._study.cost_of(list(filter(self._study.is_call, trials)))

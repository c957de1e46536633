"""The levels of a space's `Fidelity`. A space without one has a single level, which costs 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._study._trial import Trial
from binopt.space import Fidelity, Rows, Space


class FidelityLevels:
    """Reads and sets the level of rows. A level is an index into `names` and `costs`."""

    def __init__(self, space: Space) -> None:
        self.names: tuple[Any, ...] = (None,)
        self.costs, self.target = np.ones(1), 0
        self._columns, self._codes = slice(0, 0), np.empty((1, 0))
        for block, columns in zip(space.blocks, space.slices, strict=True):
            if isinstance(block, Fidelity):
                self.names, self.costs, self.target = block.categories, block.costs, block.target
                self._columns, self._codes = columns, block.codes
        self.by_cost: list[int] = np.argsort(self.costs, kind="stable").tolist()

    def of(self, rows: Rows) -> NDArray[np.int64]:
        """Return the level of each row."""
        return (rows[:, None, self._columns] == self._codes).all(axis=2).argmax(axis=1)

    def of_trial(self, trial: Trial) -> int:
        return int(self.of(trial.row[None])[0]) if len(self.names) > 1 else 0

    def moved(self, rows: Rows, level: int) -> Rows:
        """Return the same designs at `level`."""
        rows = np.array(rows, dtype=float)
        rows[:, self._columns] = self._codes[level]
        return rows

"""The told trials as models and strategies see them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from binopt._study import Study
from binopt.space import Rows, Space, Values


@dataclass(frozen=True)
class Data:
    """One state of a study, with every value as a loss: lower is better, and NaN is a failure."""

    space: Space
    rows: Rows
    losses: Values
    feasible: NDArray[np.bool_]  # whether each row may win
    repeats: list[list[int]]  # the indices of each design with several values
    taken: set[bytes]  # the class keys of the designs that are known or pending
    revision: int  # rises whenever the told data changes
    n_corrections: int

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(
            study.space,
            study.rows,
            study.goal.sign * study.values,
            study.feasible,
            study.repeats,
            study.taken,
            study.revision,
            study.n_corrections,
        )

    @property
    def failed(self) -> NDArray[np.bool_]:
        return np.isnan(self.losses)

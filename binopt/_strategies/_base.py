"""The interface of a strategy."""

from typing import Protocol

import numpy as np

from binopt._models import Data
from binopt.space import Rows


class Strategy(Protocol):
    """One way to choose designs."""

    def propose(self, data: Data, pending: Rows, n: int, rng: np.random.Generator) -> Rows:
        """Return at most `n` rows to evaluate, given the told `data` and the `pending` rows."""

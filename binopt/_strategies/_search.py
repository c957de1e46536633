"""Running a solver for one design or for a batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from binopt._models import Data
from binopt._strategies import _policy as policy
from binopt._strategies._batches import spread
from binopt.space import Rows


@dataclass(frozen=True)
class Minimizer:
    """Runs the solver. With `avoids_known`, it looks only for designs that are new."""

    solver: Any
    avoids_known: bool

    def minima(
        self,
        predictor: Any,
        starts: Rows,
        data: Data,
        pending: Rows,
        n: int,
        is_batch: bool,
        rng: np.random.Generator,
    ) -> Rows:
        """Return at most `n` low rows of `predictor`; in a batch, apart from all others."""
        hints = data.hints
        if len(hints):
            starts = np.vstack([hints[: policy.N_HINT_STARTS], starts])
        found, values = self.solver.solve(
            predictor,
            data.space,
            n + policy.SPARE_CANDIDATES if is_batch else 1,
            exclude=np.vstack([data.rows, pending]) if self.avoids_known else None,
            # A search that may end on a known design should not start on one.
            starts=starts if self.avoids_known else None,
            random_state=rng,
        )
        rows = data.space.check_rows(found)
        if len(hints):
            rows, values = np.vstack([rows, hints]), np.append(values, predictor.predict(hints))
            order = np.argsort(values, kind="stable")
            rows, values = rows[order], values[order]
        if len(rows) and is_batch:
            rows = spread((rows, values), n, predictor, pending, data, rng)
        return rows[:n]

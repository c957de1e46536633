"""What a study has found."""

import copy
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import OptimizeResult

from binopt._history import History
from binopt.space import Design, Values

if TYPE_CHECKING:
    import pandas as pd

SIGNS = {"minimize": 1, "maximize": -1}


class Result(OptimizeResult):
    """The best design of a study, and all the others.

    Attributes
    ----------
    x : design
        The best design.
    fun : float
        Its value; in a noisy study, the model's estimate of it.
    x_iters : list of designs
        Every design told, in the order told.
    func_vals : ndarray
        Their values, with NaN for a failure.
    scores : ndarray
        What they are ranked by: `func_vals`, or in a noisy study the model's estimates.
    trials : list of int
        Their trial numbers.
    infos : list
        The ``info`` that each was told with.
    nfev : int
        How many there are.
    success : bool
        Whether any has a value.
    direction : {"minimize", "maximize"}
    space : Space
    site_names : list
        The columns of `to_dataframe`: those of the first data frame told, or the space's own.
    """

    def to_dataframe(self) -> "pd.DataFrame":
        """Return a table indexed by trial: a column for each site, ``y``, and any ``info``."""
        import pandas as pd

        sites = np.array(self.x_iters, dtype=self.space.block.dtype)
        sites = sites.reshape(self.nfev, self.space.n_sites)
        index = pd.Index(self.trials, name="trial")
        frame = pd.DataFrame(sites, index, self.site_names, dtype=sites.dtype)
        more = {"y": self.func_vals}
        if any(info is not None for info in self.infos):
            more["info"] = self.infos
        return pd.concat([frame, pd.DataFrame(more, index)], axis=1)

    def near_optimal(
        self, rtol: float = 0.1, atol: float = 0, min_distance: int = 1
    ) -> list[Design]:
        """Return good designs that differ from each other, to choose from on other grounds.

        Parameters
        ----------
        rtol, atol : float
            A design counts if ``|y - best| <= atol + rtol * |best|``.
        min_distance : int, default=1
            A design is left out if it differs from a better one that is listed at fewer sites.

        Returns
        -------
        list of designs
            Best first.
        """
        if not (rtol >= 0 and atol >= 0 and min_distance >= 1):
            raise ValueError("rtol and atol must be 0 or more, and min_distance 1 or more.")
        gaps = np.abs(self.scores - self.fun)
        close = np.flatnonzero(gaps <= atol + rtol * abs(self.fun))
        close = close[np.argsort(gaps[close], kind="stable")]
        rows = self.space.transform([self.x_iters[index] for index in close])
        kept = []
        while len(rows):
            kept.append(rows[0].copy())
            rows = rows[self.space.distances(rows, rows[:1])[:, 0] >= min_distance]
        return self.space.inverse_transform(kept)

    def __repr__(self) -> str:
        n_failed = np.isnan(self.func_vals).sum()
        return f"Result(fun={self.fun:.6g}, nfev={self.nfev}, failed={n_failed},\n x={self.x!r})"


def summarize(history: History, direction: str, scores: Values) -> Result:
    """Return the result in which the told design with the best of `scores` wins."""
    x, fun = None, np.nan
    if history.has_value:
        best = np.nanargmin(SIGNS[direction] * scores)
        x, fun = history.space.inverse_transform(history.rows[[best]])[0], float(scores[best])
    return Result(
        x=x,
        fun=fun,
        x_iters=history.space.inverse_transform(history.rows),
        func_vals=history.values,
        scores=scores,
        trials=[trial.number for trial in history.told],
        infos=[copy.deepcopy(trial.info) for trial in history.told],
        nfev=len(scores),
        success=history.has_value,
        direction=direction,
        space=history.space,
        site_names=list(history.columns or history.space.site_names),
    )

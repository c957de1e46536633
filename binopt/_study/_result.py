"""The result that users get."""

import copy
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import OptimizeResult

from binopt._study import Study
from binopt._study._ranking import best_index, near_optimal_places
from binopt._study._text import facts_lines, facts_of, facts_table
from binopt.space import Design, Values

if TYPE_CHECKING:
    import pandas as pd


class Result(OptimizeResult):
    """The best design of a study, and all the others.

    Attributes
    ----------
    x : design
        The best design that keeps the constraints.
    fun : float
        Its value; in a noisy study, the model's estimate of it.
    best_trial : int
        Its trial number.
    x_iters : list of designs
        Every design told, in the order told.
    rows : ndarray
        The same as models see them, read-only.
    func_vals : ndarray
        Their values, with NaN for a failure.
    scores : ndarray
        What they are ranked by: `func_vals`, or in a noisy study the model's estimates.
    trials : list of int
        Their trial numbers.
    infos : list
        The ``info`` that each was told with.
    errors : list of str or None
        Why each failed, where that is known.
    asked_at, told_at : ndarray
        When each was asked for (NaN if it was not) and told, in seconds since 1970.
    nfev : int
        How many there are.
    success : bool
        Whether any is feasible and has a value. If not, `x` and `best_trial` are None, `fun` NaN.
    direction : {"minimize", "maximize"}
    space : Space
    site_names : list
        The columns of `to_dataframe`: those of the first data frame told, or the space's own.
    """

    @property
    def is_estimate(self) -> bool:
        """Whether `fun` and `scores` are a model's estimates, as in a noisy study."""
        return not np.array_equal(self.scores, self.func_vals, equal_nan=True)

    def to_dataframe(self, *, details: bool = False) -> "pd.DataFrame":
        """Return a table indexed by trial: a column for each site, ``y``, and any ``info``.

        With `details`, it also has ``error``, and ``asked_at`` and ``told_at`` in UTC.
        Where a site has one of these names, the other column gets an underscore, as in ``y_``.
        """
        import pandas as pd

        index = pd.Index(self.trials, name=self._unused_name("trial"))
        space, levels = self.space, self.space.decode(self.rows)
        sites = [
            pd.DataFrame(block.values(levels[:, own]), index, self.site_names[own], block.dtype)
            for block, own in zip(space.blocks, space.site_slices, strict=True)
        ]
        table = {self._unused_name("y"): self.func_vals}
        if any(info is not None for info in self.infos):
            table[self._unused_name("info")] = self.infos
        if details:
            table[self._unused_name("error")] = self.errors
            for name in ("asked_at", "told_at"):
                table[self._unused_name(name)] = pd.to_datetime(self[name], unit="s", utc=True)
        return pd.concat([*sites, pd.DataFrame(table, index)], axis=1)

    def near_optimal(
        self, rtol: float = 0.1, atol: float = 0, min_distance: float = 1
    ) -> list[Design]:
        """Return good feasible designs that really differ, to choose from on other grounds.

        Parameters
        ----------
        rtol, atol : float
            A design counts if ``|y - best| <= atol + rtol * |best|``.
        min_distance : float, default=1
            A design is left out if it differs at fewer sites from a better one that is listed,
            or is equivalent to it. A real counts as one site from a tenth of its range on, and
            in proportion below that.

        Returns
        -------
        list of designs
            Best first.
        """
        places = near_optimal_places(self, rtol, atol, min_distance)
        return self.space.inverse_transform(self.rows[places])

    def _unused_name(self, name: str) -> str:
        return self._unused_name(name + "_") if name in self.site_names else name

    def __repr__(self) -> str:
        return "Result\n" + facts_lines(facts_of(self))

    def _repr_html_(self) -> str:
        # The classes keep a notebook's MathJax from reading the user's dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{facts_table(facts_of(self))}</div>'


def summarize(history: Study, direction: str, scores: Values) -> Result:
    """Return the result in which the feasible told design with the best of `scores` wins."""
    x, fun = None, np.nan
    if (best := best_index(history, direction, scores)) is not None:
        x, fun = history.space.inverse_transform(history.rows[[best]])[0], float(scores[best])
    return Result(
        x=x,
        fun=fun,
        best_trial=None if best is None else history.told[best].number,
        x_iters=history.space.inverse_transform(history.rows),
        rows=history.rows,
        func_vals=history.values.copy(),
        scores=scores,
        trials=[trial.number for trial in history.told],
        infos=[None if trial.info is None else copy.deepcopy(trial.info) for trial in history.told],
        errors=[trial.error for trial in history.told],
        asked_at=np.array([trial.asked_at for trial in history.told], dtype=float),
        told_at=np.array([trial.told_at for trial in history.told], dtype=float),
        nfev=len(scores),
        success=best is not None,
        direction=direction,
        space=history.space,
        site_names=list(history.columns or history.space.site_names),
    )

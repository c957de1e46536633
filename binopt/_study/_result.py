"""The result that users get."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import OptimizeResult

from binopt._inputs import unused_name
from binopt._study._goal import Goal
from binopt._study._history import History
from binopt._study._ranking import best_index, first_apart
from binopt._study._text import facts_lines, facts_table
from binopt.space import Design, Values, as_plain

if TYPE_CHECKING:
    import pandas as pd


class Result(OptimizeResult):
    """The best design of a study, and all the others.

    Attributes
    ----------
    x : design
        The best design that keeps the constraints.
    fun : float
        Its value: the mean of its repeats, or in a noisy study the model's estimate.
    best_trial : int
        Its trial number.
    x_iters : list of designs
        Every design told, in the order told.
    rows : ndarray
        The same as models see them, read-only.
    func_vals : ndarray
        Their values, with NaN for a failure.
    scores : ndarray
        What they are ranked by: `func_vals`, the means of repeats, or the model's estimates.
    feasible : ndarray of bool
        Whether each may win.
    excluded : dict
        The rule that keeps a trial from winning, by trial number.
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
    n_initial : int
        How many of them were first designs, which come before any model.
    success : bool
        Whether any is feasible and has a value. If not, `x` and `best_trial` are None, `fun` NaN.
    direction : {"minimize", "maximize"}
    space : Space
    site_names : list
        The columns of `to_dataframe`: those of the first data frame told, or the space's own.
    """

    @property
    def is_estimate(self) -> bool:
        """Whether `fun` and `scores` are estimates from noisy values, and not the values told."""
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
        return unused_name(name, self.site_names)

    def __dir__(self) -> list[str]:
        return [*self, *(name for name in vars(Result) if not name.startswith("_"))]

    def __repr__(self) -> str:
        return "Result\n" + facts_lines(facts_of(self))

    def _repr_html_(self) -> str:
        # The classes keep a notebook's MathJax from reading the user's dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{facts_table(facts_of(self))}</div>'


def summarize(history: History, goal: Goal, scores: Values, columns: list[Any] | None) -> Result:
    """Return the result in which the feasible told design with the best of `scores` wins."""
    told, designs = history.told, history.space.inverse_transform(history.rows)
    best = best_index(goal.sign * scores, history.feasible)
    broken = zip(told, history.broken_rules, strict=True)
    return Result(
        x=None if best is None else copy.deepcopy(designs[best]),
        fun=np.nan if best is None else float(scores[best]),
        best_trial=None if best is None else told[best].number,
        x_iters=designs,
        rows=history.rows,
        func_vals=history.values.copy(),
        scores=scores,
        feasible=history.feasible,
        excluded={trial.number: rule for trial, rule in broken if rule},
        trials=[trial.number for trial in told],
        infos=[None if trial.info is None else copy.deepcopy(trial.info) for trial in told],
        errors=[trial.error for trial in told],
        asked_at=np.array([trial.asked_at for trial in told], dtype=float),
        told_at=np.array([trial.told_at for trial in told], dtype=float),
        nfev=len(told),
        n_initial=0,
        success=best is not None,
        direction=goal.direction,
        space=history.space,
        site_names=list(columns or history.space.site_names),
    )


def near_optimal_places(
    result: Result, rtol: float, atol: float, min_distance: float, limit: int | None = None
) -> list[int]:
    """Return the places among the told of the first `limit` designs of `Result.near_optimal`."""
    if not (rtol >= 0 and atol >= 0 and min_distance > 0):
        raise ValueError("rtol and atol must be 0 or more, and min_distance above 0.")
    space, gaps = result.space, np.abs(result.scores - result.fun)
    close = np.flatnonzero(gaps <= atol + rtol * abs(result.fun))
    close = close[np.argsort(gaps[close], kind="stable")]
    close = close[result.feasible[close]]
    rows, n = result.rows[close], len(close) if limit is None else limit
    if min_distance <= 1 and space.size < np.inf:  # without reals, to differ is to be a site apart
        return close[space.first_new(rows, n, set())].tolist()
    return close[first_apart(space, rows, n, min_distance)].tolist()


def facts_of(result: Result) -> dict[str, str]:
    """Return what a summary says, line by line."""
    failed = np.flatnonzero(np.isnan(result.func_vals))
    facts = {"best": "none: no design is feasible and has a value"}
    if result.success:
        kind = "lowest" if result.direction == "minimize" else "highest"
        kind += " estimate" if result.is_estimate else " value"
        facts["best"] = f"{result.fun:.10g} in trial {result.best_trial} (the {kind})"
        facts["x"] = repr(as_plain(result.x))
    facts["evaluations"] = f"{result.nfev:,}" + f", {len(failed):,} failed" * bool(len(failed))
    if result.success:
        n_since = result.nfev - 1 - result.trials.index(result.best_trial)
        facts["evaluations"] += f"; {n_since:,} since the best"
    if len(values := np.sort(np.delete(result.func_vals, failed))):
        median = values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2
        facts["values"] = f"{values[0]:.6g} to {values[-1]:.6g}, median {median:.6g}"
    if len(failed):
        reason = result.errors[failed[-1]] or "no reason given"
        facts["last failure"] = f"trial {result.trials[failed[-1]]}: {reason}"
    if result.excluded:
        named = [f"trial {number}: {rule}" for number, rule in result.excluded.items()]
        facts["cannot win"] = "; ".join(named)
    facts["space"] = repr(result.space)
    return facts | ({"ended": result.message} if "message" in result else {})

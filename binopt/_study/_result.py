"""The result that users get."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from binopt._inputs import Shapes, add_shapes, column_names, column_title, unused_name
from binopt._study._levels import FidelityLevels
from binopt._study._ranking import first_apart
from binopt._study._text import facts_lines, facts_table
from binopt.space import Design, as_plain

if TYPE_CHECKING:
    import pandas as pd


class Result(OptimizeResult):
    """The best design of a study, and all the others.

    Attributes
    ----------
    x : design
        The best design that keeps the constraints and the limits. With several objectives, the
        Pareto set, as a list.
    fun : float
        Its value: the mean of its repeats, or in a noisy study the model's estimate. With several
        objectives, an array of shape (designs, objectives).
    best_trial : int
        Its trial number, or a list of theirs.
    x_iters : list of designs
        Every design told, in the order told.
    rows : ndarray
        The same as models see them, read-only.
    func_vals : ndarray
        Their values, with NaN for a failure; with several objectives, a column for each.
    outputs : list of dict
        What the simulator returned for each. Its arrays are read-only.
    scores : ndarray
        What they are ranked by: `func_vals`, the means of repeats, or the model's estimates.
    feasible : ndarray of bool
        Whether each may win.
    at_target : ndarray of bool
        Whether each is at the dearest level of the space's `Fidelity`; only those may win.
    costs : ndarray
        What each cost; 1 without a `Fidelity`.
    cost : float
        Their sum.
    related : list of dict
        What the study keeps of each related study.
    violation : ndarray
        How far each is outside the limits, in units of the outputs' ranges; 0 inside them.
    excluded : dict
        The rule of the space that keeps a trial from winning, by trial number.
    nearest_miss : int or None
        While no trial keeps the limits, the one that comes closest.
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
    direction : {"minimize", "maximize"}, or a list of those
    goal : object
        It has the objectives' ``names`` and ``signs``, and the ``limits``.
    space : Space
    site_names : list
        The columns of `to_dataframe`: those of the first data frame told, or the space's own.
    """

    @property
    def is_estimate(self) -> bool:
        """Whether `fun` and `scores` are estimates from noisy values, and not the values told."""
        return not np.array_equal(self.scores, self.func_vals, equal_nan=True)

    def to_dataframe(self, *, details: bool = False) -> "pd.DataFrame":
        """Return a table indexed by trial, with the sites, ``y``, the outputs and any ``info``.

        ``y`` is the objective; several have a column each. So has each entry of an array.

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
        table = self._value_columns()
        if any(info is not None for info in self.infos):
            table[unused_name("info", [*table, *self.site_names])] = self.infos
        if details:
            table[unused_name("error", [*table, *self.site_names])] = self.errors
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
            A design counts if ``|y - best| <= atol + rtol * |best|``. With several objectives,
            that must hold in each for one member of the Pareto set.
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

    def hypervolume(self, reference: ArrayLike) -> float:
        """Return the volume of objective space that the Pareto set dominates.

        Parameters
        ----------
        reference : array-like
            The worst value of interest for each objective, in its own units and sign.
        """
        from moocore import hypervolume

        signs, reference = self.goal.signs, np.ravel(reference).astype(float)
        if reference.shape != signs.shape or not np.isfinite(reference).all():
            raise ValueError(f"reference needs a finite number for each of {self.goal.names}.")
        front = signs * np.reshape(self.fun, (-1, len(signs)))
        return float(hypervolume(front, signs * reference)) if self.success else 0.0

    def _value_columns(self) -> dict[Any, Any]:
        """Return the columns of the objectives, and then those of the outputs."""
        shapes: Shapes = {}
        levels = FidelityLevels(self.space)
        of_trials = levels.of(self.rows)
        for level in levels.by_cost:  # where the levels differ, the dearest decides
            own: Shapes = {}
            for index in np.flatnonzero(of_trials == level).tolist():
                add_shapes(
                    own, {} if np.isnan(self.func_vals[index]).any() else self.outputs[index]
                )
            shapes |= {
                name: (shape, is_complex or shapes.get(name) == (shape, True))
                for name, (shape, is_complex) in own.items()
            }
        columns: dict[str, Any] = {}
        sizes = {name: shape for name, (shape, _) in shapes.items()}
        for name, (shape, is_complex) in shapes.items():
            table = np.full((self.nfev, *shape), np.nan, complex if is_complex else float)
            for index, outputs in enumerate(self.outputs):
                if name in outputs and np.shape(outputs[name]) == shape:
                    table[index] = outputs[name]
            titles = column_names(column_title(name, sizes), shape)
            columns |= zip(titles, table.reshape(self.nfev, -1).T, strict=True)
        goal, objectives = self.goal, {}
        names = goal.names if goal.n_objectives > 1 else ["y"]
        values = self.func_vals.reshape(-1, goal.n_objectives).T
        for name, own, objective, column in zip(
            names, goal.names, goal.objectives, values, strict=True
        ):
            if name == own and not callable(objective):
                columns.pop(name, None)
            objectives[unused_name(name, columns)] = column
        return {self._unused_name(name): each for name, each in (objectives | columns).items()}

    def _unused_name(self, name: str) -> str:
        return unused_name(name, self.site_names)

    def __dir__(self) -> list[str]:
        return [*self, *(name for name in vars(Result) if not name.startswith("_"))]

    def __repr__(self) -> str:
        return "Result\n" + facts_lines(facts_of(self))

    def _repr_html_(self) -> str:
        # The classes keep a notebook's MathJax from reading the user's dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{facts_table(facts_of(self))}</div>'


def near_optimal_places(
    result: Result, rtol: float, atol: float, min_distance: float, limit: int | None = None
) -> list[int]:
    """Return the places among the told of the first `limit` designs of `Result.near_optimal`."""
    if not (rtol >= 0 and atol >= 0 and min_distance > 0):
        raise ValueError("rtol and atol must be 0 or more, and min_distance above 0.")
    space, n_objectives = result.space, result.goal.n_objectives
    scores, gaps = result.scores.reshape(-1, n_objectives), np.full(result.nfev, np.inf)
    for best in np.reshape(result.fun, (-1, n_objectives)):
        differences = np.abs(scores - best)
        is_close = (differences <= atol + rtol * np.abs(best)).all(axis=1) & result.feasible
        gaps[is_close] = np.minimum(gaps, differences.max(axis=1))[is_close]
    close = np.argsort(gaps, kind="stable")[: np.isfinite(gaps).sum()]
    rows, n = result.rows[close], len(close) if limit is None else limit
    if min_distance <= 1 and space.size < np.inf:  # without reals, to differ is to be a site apart
        return close[space.first_new(rows, n, set())].tolist()
    return close[first_apart(space, rows, n, min_distance)].tolist()


def facts_of(result: Result) -> dict[str, str]:
    """Return what a summary says, line by line."""
    goal, values = result.goal, result.func_vals.reshape(-1, result.goal.n_objectives)
    failed = np.flatnonzero(np.isnan(values[:, 0]))
    facts = {} if goal.names == ["y"] and not goal.limits else {"goal": str(goal)}
    facts |= _winner_facts(result)
    facts["evaluations"] = f"{result.nfev:,}" + f", {len(failed):,} failed" * bool(len(failed))
    if goal.limits:
        facts["evaluations"] += f", {np.count_nonzero(result.violation):,} outside the limits"
    if result.success:
        latest = max(map(result.trials.index, np.ravel(result.best_trial)))
        facts["evaluations"] += f"; {result.nfev - 1 - latest:,} since the best"
    if result.space.fidelity is not None:
        facts["cost"] = f"{result.cost:,.10g}; {result.at_target.sum():,} at the dearest level"
    values = np.sort(values[result.at_target & ~np.isnan(values[:, 0]), 0])
    if goal.n_objectives == 1 and len(values):
        median = values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2
        facts["values"] = f"{values[0]:.6g} to {values[-1]:.6g}, median {median:.6g}"
    if len(failed):
        reason = result.errors[failed[-1]] or "no reason given"
        facts["last failure"] = f"trial {result.trials[failed[-1]]}: {reason}"
    if result.excluded:
        named = [f"trial {number}: {rule}" for number, rule in result.excluded.items()]
        facts["cannot win"] = "; ".join(named)
    facts["space"] = repr(result.space)
    is_news = result.get("message") not in (None, facts.get("best"))
    return facts | ({"ended": result.message} if is_news else {})


def _winner_facts(result: Result) -> dict[str, str]:
    if result.nearest_miss is not None:
        return {"best": result.limits_message}
    if not result.success:
        return {"best": "none: no design is feasible and has a value"}
    if result.goal.n_objectives > 1:
        spans = zip(result.goal.names, result.fun.min(axis=0), result.fun.max(axis=0), strict=True)
        ranges = ", ".join(f"{name} from {low:.6g} to {high:.6g}" for name, low, high in spans)
        trials = ", ".join(map(str, result.best_trial))
        return {"Pareto set": f"{len(result.x)} design(s): {ranges}", "trials": trials}
    kind = "lowest" if result.direction == "minimize" else "highest"
    kind += " estimate" if result.is_estimate else " value"
    best = f"{result.fun:.10g} in trial {result.best_trial} (the {kind})"
    return {"best": best, "x": repr(as_plain(result.x))}

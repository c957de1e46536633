"""One objective or output of a study, and the models that are fitted to it for a picture."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from binopt._optimizer import BinaryActiveOptimizer
from binopt._strategies import read_part
from binopt._study import Report
from binopt.plots._studies import LARGEST, Indices, StudyLike, as_result, as_table, output_values
from binopt.space import Rows, Values

MAX_SAMPLES = 500  # told designs that a model is fitted to for a picture


class Quantity:
    """The values of one objective or output, with the method that models them.

    The parameters are those of `plot_importance`.

    Attributes
    ----------
    result : Result
    name : str
    is_objective : bool
    sign : int
        -1 if it is maximized or has only a lower limit, and otherwise 1.
    values : ndarray
        For each told trial, with NaN for a failure.
    sample : ndarray of int
        The indices of the trials that new models are fitted to, in the order told. All
        those at a cheaper fidelity are among them.
    valued : ndarray of int
        Those of `sample` that have a value at the target fidelity.
    """

    def __init__(
        self,
        study: StudyLike,
        output: str | None = None,
        surrogate: Any = None,
        max_samples: int = MAX_SAMPLES,
    ) -> None:
        self.result = result = as_result(study)
        goal = result.goal
        if output is None and goal.n_objectives > 1:
            raise ValueError(
                f"The study has several objectives; pass one of {goal.names} as output."
            )
        self.name = goal.names[0] if output is None else output
        self.is_objective, self._function = self.name in goal.names, None
        if self.is_objective:
            column = goal.names.index(self.name)
            self.sign = int(goal.signs[column])
            self.values = as_table(result, result.func_vals)[:, column]
            if callable(goal.objectives[column]) and not goal.absent_functions:
                self._function = goal.objectives[column]
        else:
            low, high = goal.limits.get(self.name, (None, None))
            self.sign = -1 if low is not None and high is None else 1
            self.values = output_values(result, self.name)
        target = np.flatnonzero(result.at_target)
        chosen = target[_sample(self.values[target], max_samples)]
        self.sample = np.union1d(chosen, np.flatnonzero(~result.at_target))
        self.valued = chosen[~np.isnan(self.values[chosen])]

        self._method: dict[str, Any] = {"noisy": result.is_estimate}
        self._own: BinaryActiveOptimizer | None = None
        if isinstance(study, BinaryActiveOptimizer):
            self._method["noisy"] = study.study_.is_noisy
            if surrogate is None:
                self._method |= _parts_of(study)
                self._own = study if goal.names == [self.name] else None
        if surrogate is not None:
            self._method["surrogate"] = surrogate

    @property
    def label(self) -> str:
        return "value" if self.name == "y" else self.name

    @cached_property
    def model(self) -> BinaryActiveOptimizer:
        """The study's own optimizer if it predicts just this quantity, or else a new one."""
        return self._own or self.fitted(self.sample)

    def predict(self, rows: Rows) -> Values:
        return np.clip(self.model.predict_rows(rows), -LARGEST, LARGEST)

    def fitted(self, indices: Indices) -> BinaryActiveOptimizer:
        """Return a new optimizer with the study's method, which knows only these trials."""
        goal: dict[str, Any] = {
            "objective": self._function,
            "direction": "minimize" if self.sign > 0 else "maximize",
        }
        optimizer = clone(
            BinaryActiveOptimizer(self.result.space, random_state=0, **goal, **self._method)
        )
        optimizer.study_.related = self.result.related
        self.tell(optimizer, indices)
        return optimizer

    def tell(self, optimizer: BinaryActiveOptimizer, indices: Indices) -> None:
        """Add these trials to an optimizer from `fitted`."""
        results = self.result.outputs if self._function else self.values
        reports = [
            Report(None if np.isnan(self.values[i]) else results[i], row=self.result.rows[i])
            for i in indices
        ]
        with _without_warnings():
            optimizer.study_.record(reports)


def _parts_of(optimizer: BinaryActiveOptimizer) -> dict[str, Any]:
    """Return the parts of the method that were passed, or else those that the study has stored."""
    parts = {name: getattr(optimizer, name) for name in ("surrogate", "solver", "acquisition")}
    stored = optimizer.study_.method
    with _without_warnings():
        return {
            n: read_part(stored.get(n, own)) if own == "auto" else own for n, own in parts.items()
        }


def _sample(values: Values, n: int) -> Indices:
    """Return the indices of up to `n` random trials. Failures displace values only up to half."""
    if n < 2:
        raise ValueError(f"max_samples must be 2 or more, not {n!r}.")
    order = np.random.default_rng(0).permutation(len(values))
    failed = np.isnan(values[order])
    if failed.all():
        raise ValueError("There is no model to draw: no design has been told with a value.")
    spare = failed & (failed.cumsum() > max(n // 2, n - np.sum(~failed)))
    return np.sort(order[~spare][:n])


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Keep a copy of a study from repeating its warnings, with other trial numbers."""
    logger, drop_all = logging.getLogger("binopt"), lambda record: False
    logger.addFilter(drop_all)
    try:
        yield
    finally:
        logger.removeFilter(drop_all)

"""The model of some outputs, which predicts them in their shapes and through a function."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt import surrogates
from binopt._inputs import Outputs
from binopt._models._columns import Columns, value_or_nan
from binopt._models._regressor import RegressorModel
from binopt.space import Rows, Space, Values

MAX_NUMBERS = 2**20  # rows times columns, at a time
MAX_DIRECTIONS, DIRECTION_SAMPLES = 16, 64  # of the finite differences, and what they come from
STEP = 0.3  # of the finite differences, in standard deviations; a long one smooths a kink


class OutputModel:
    """One network for all outputs if the surrogate is a network, and otherwise processes."""

    def __init__(self, template: RegressorModel, space: Space) -> None:
        self._is_network = template.takes_many_outputs
        self.regressor: Any = (
            template.unfitted().regressor
            if self._is_network
            else surrogates.MultiOutputProcess(space)
        )

    def fit(
        self, rows: Rows, trials: Sequence[Outputs], losses: Values, names: Sequence[str]
    ) -> "OutputFit":
        columns = Columns(names, trials)
        table = columns.table(trials)
        self.regressor.fit(rows, table, **{} if self._is_network else {"losses": losses})
        # An output that has never been negative stays positive, for a root or a logarithm.
        floor = np.where((least := table.min(axis=0)) >= 0, least / 2, -np.inf)
        latest = table[-DIRECTION_SAMPLES:].copy()
        return OutputFit(self.regressor, columns, floor, trials[int(losses.argmin())], latest)


@dataclass(frozen=True)
class OutputFit:
    """A regressor that has been fitted to the columns of some outputs."""

    regressor: Any
    columns: Columns
    floor: Values
    others: Outputs  # of the best trial; they stand in for the outputs without columns
    latest: Values  # rows of the table

    def predict(self, rows: Rows, name: str, return_std: bool) -> Any:
        """Return one output as (rows, *shape), and if asked the deviation of its error."""
        if not return_std:
            return np.concatenate([self.columns.output(each, name) for each in self.tables(rows)])
        mean, std = (each.reshape(len(rows), -1) for each in self.regressor.predict(rows, True))
        mean = np.maximum(mean, self.floor)
        return self.columns.output(mean, name), np.abs(self.columns.output(std, name))

    def tables(self, rows: Rows) -> Iterator[NDArray[np.float64]]:
        """Yield the predicted columns, for some rows at a time."""
        n_chunks = math.ceil(len(rows) * max(self.columns.size, 1024) / MAX_NUMBERS)
        for chunk in np.array_split(rows, min(n_chunks, len(rows))):
            table = self.regressor.predict(chunk).reshape(len(chunk), -1)
            yield np.maximum(table, self.floor, out=table)

    def magnitude_gains(self, rows: Rows, trials: Sequence[Outputs]) -> dict[str, float]:
        """Return, from −1 to 1 for each complex output, the gain by `by_magnitude`."""
        gains: dict[str, float] = {}
        if not self.columns.complex_names:
            return gains
        table = np.vstack(list(self.tables(rows)))
        for name in sorted(self.columns.complex_names):
            missing = np.full(self.columns.shapes[name], np.nan)
            true = np.abs(np.array([each.get(name, missing) for each in trials]))
            plain, rescaled = (
                np.nansum(np.abs(np.abs(self.columns.output(table, name, flag)) - true))
                for flag in (False, True)
            )
            gains[name] = float(np.nan_to_num((plain - rescaled) / (plain + rescaled + 1e-300)))
        return gains

    @cached_property
    def directions(self) -> tuple[Values, Values]:
        """Return steps along the principal components, and the map from slopes to a gradient."""
        scale = np.where(self.latest.std(axis=0) > 0, self.latest.std(axis=0), np.inf)
        targets = (self.latest - self.latest.mean(axis=0)) / scale
        _, sizes, basis = np.linalg.svd(targets, full_matrices=False)
        count = min(MAX_DIRECTIONS, int(np.sum(sizes > 1e-6 * sizes[0])))
        lengths = STEP * sizes[:count, None] / math.sqrt(len(targets))
        return lengths * basis[:count] * self.latest.std(axis=0), basis[:count] / lengths / scale


@dataclass(frozen=True)
class Composition:
    """The loss that the user's function gives for the predicted outputs; NaN where it fails."""

    fit: OutputFit
    function: Callable[[Outputs], Any]
    sign: int
    by_magnitude: frozenset[str]

    def __call__(self, rows: Rows) -> Values:
        return np.concatenate([self._losses(table) for table in self.fit.tables(rows)])

    def gradient(self, rows: Rows) -> Rows:
        """Apply the chain rule, with the function's gradient at the mean of the rows' outputs."""
        middle = sum(table.sum(axis=0) for table in self.fit.tables(rows)) / len(rows)
        steps, to_gradient = self.fit.directions
        above, below = (np.maximum(middle + side * steps, self.fit.floor) for side in (1, -1))
        slopes = np.nan_to_num(self._losses(above) / 2 - self._losses(below) / 2)
        return self.fit.regressor.predict_gradient(rows, slopes @ to_gradient)

    def _losses(self, table: NDArray[np.float64]) -> Values:
        trials = self.fit.columns.dicts(table, self.by_magnitude, self.fit.others)
        with np.errstate(all="ignore"):
            values = np.array([value_or_nan(self.function, each) for each in trials])
        return np.where(np.isfinite(values), self.sign * values, np.nan)

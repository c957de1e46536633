"""The increasing map between the user's values and the targets that a surrogate is fitted to."""

from typing import Any

import numpy as np

from binopt._study import OUTLIER_GAP, median_deviation, relative_gaps
from binopt.space import Values

CLOSED_GAP = 2.0  # in median deviations: what a gap that sets outliers apart is shrunk to


class Targets:
    """Standardised targets for `values` that are to be minimised, with NaN for a failure.

    Gaps that set outliers apart are closed, so that one 1e30 does not flatten all the rest. With
    `log`, the low values are then stretched apart. A failure is a little worse than any value.
    """

    def __init__(self, values: Values, log: bool) -> None:
        succeeded = ~np.isnan(values)
        # In quarters, differences and sums of two values cannot overflow.
        self._quarters, ranks = np.unique(values[succeeded] / 4, return_inverse=True)
        self._unit, gaps = median_deviation(self._quarters) or 1.0, relative_gaps(self._quarters)
        self._heights = np.append(0.0, np.cumsum(np.where(gaps > OUTLIER_GAP, CLOSED_GAP, gaps)))

        heights = np.full(len(values), 1.1 * self._heights[-1] or 1.0)
        heights[succeeded] = self._heights[ranks]
        self._log_scale = (heights.mean() or 1.0) if log else None
        warped = np.log1p(heights / self._log_scale) if self._log_scale else heights
        self._offset, self._scale = warped.mean(), warped.std() or 1.0
        self.values: Values = (warped - self._offset) / self._scale

    def transform(self, values: Any) -> Any:
        """Return the target that any finite value would have, or an array of them."""
        inside = np.clip(values / 4, self._quarters[0], self._quarters[-1])
        beyond = (values / 4 - inside) / self._unit
        heights = np.interp(inside, self._quarters, self._heights) + beyond
        if self._log_scale:  # below 0 it is the logarithm's tangent, which is defined for any value
            ratios = heights / self._log_scale
            heights = np.log1p(np.maximum(ratios, 0)) + np.minimum(ratios, 0)
        return (heights - self._offset) / self._scale

    def invert(self, targets: Values) -> Values:
        """Return the values that `targets` stand for."""
        heights = self._unwarp(targets)
        # Measured from the nearest known value, a small error never spans a gap that was closed.
        nearest = np.searchsorted((self._heights[1:] + self._heights[:-1]) / 2, heights)
        with np.errstate(over="ignore"):  # an estimate may lie beyond the largest float
            values = self._quarters[nearest] + (heights - self._heights[nearest]) * self._unit
            return np.nan_to_num(4 * values, nan=np.nan)

    def invert_std(self, targets: Values, std: Values) -> Values:
        """Return the spread in values that a spread `std` around `targets` stands for."""
        return 4 * self._unit * (self._unwarp(targets + std) - self._unwarp(targets - std)) / 2

    def _unwarp(self, targets: Values) -> Values:
        warped = targets * self._scale + self._offset
        return self._log_scale * np.expm1(warped) if self._log_scale else warped

"""The rising map between the user's values and the targets that a surrogate is fitted to."""

import numpy as np

from binopt.space import Values

WILD_GAP = 30.0  # in median deviations: a wider gap between sorted values marks outliers
TAMED_GAP = 2.0  # what such a gap is shrunk to


class Targets:
    """Standardised targets for `values` that are to be minimised, with NaN for a failure.

    Gaps that set outliers apart are closed, so that one 1e30 does not flatten all the rest. With
    `log`, the low values are then stretched apart. A failure is a little worse than any value.
    """

    def __init__(self, values: Values, log: bool) -> None:
        succeeded = ~np.isnan(values)
        # In quarters, differences and sums of two values cannot overflow.
        self._quarters, ranks = np.unique(values[succeeded] / 4, return_inverse=True)
        self._unit = np.median(np.abs(self._quarters - np.median(self._quarters))) or 1.0
        with np.errstate(over="ignore"):
            gaps = np.diff(self._quarters) / self._unit
        self._heights = np.append(0.0, np.cumsum(np.where(gaps > WILD_GAP, TAMED_GAP, gaps)))

        heights = np.full(len(values), 1.1 * self._heights[-1] or 1.0)
        heights[succeeded] = self._heights[ranks]
        self._knee = (heights.mean() or 1.0) if log else None
        warped = np.log1p(heights / self._knee) if self._knee else heights
        self._offset, self._scale = warped.mean(), warped.std() or 1.0
        self.values: Values = (warped - self._offset) / self._scale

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
        return self._knee * np.expm1(warped) if self._knee else warped

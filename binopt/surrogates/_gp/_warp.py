"""A monotonic map that makes skewed values more nearly normal (a warped GP; Snelson 2003)."""

import math

import numpy as np

from binopt.surrogates._gp._parameters import Array

SKEWS = -3.0, 6.0  # the limits, from our own tuning


class Warp:
    """t = log(1 + κv) / κ, standardised, where v is the distance from an extreme, over the range.

    κ = sinh(skew). Above 0 it stretches the low values apart, and below 0 the high ones. Outside
    the range of the values it continues as a straight line.
    """

    def __init__(self, values: Array, skew: float) -> None:
        bend = math.sinh(round(min(max(skew, SKEWS[0]), SKEWS[1]), 12)) or 1e-12
        self._end, self._range = values.min() if bend > 0 else values.max(), np.ptp(values)
        # Ties at the extreme, such as yields of 0, make the likelihood grow with κ without bound.
        n_ties = np.count_nonzero(values == self._end) - 1
        self._bend = math.copysign(min(abs(bend), len(values) / (n_ties + 1e-9)), bend)
        logs = np.log1p(self._bend * (values - self._end) / (self._range or 1))
        bent = logs / self._bend
        self._offset, self._scale = bent.mean(), bent.std() or 1.0
        self.targets: Array = (bent - self._offset) / self._scale
        self.log_jacobian = float(-logs.sum() - len(values) * math.log(self._scale))

    def apply(self, values: Array) -> Array:
        """Return the targets of any values."""
        linear = self._bend * (values - self._end) / (self._range or 1)
        inside = np.clip(linear, 0, abs(self._bend))
        logs = np.log1p(inside) + (linear - inside) / (1 + inside)
        return (logs / self._bend - self._offset) / self._scale

    def invert(self, targets: Array, noise: float = 0.0) -> Array:
        """Return the mean of the values, if the targets scatter with the variance `noise`."""
        logs = self._bend * (targets * self._scale + self._offset)
        logs += (self._bend * self._scale) ** 2 * noise / 2
        inside = np.clip(logs, 0, math.log1p(abs(self._bend)))
        linear = np.expm1(inside) + (logs - inside) * np.exp(inside)
        return self._end + self._range * linear / self._bend

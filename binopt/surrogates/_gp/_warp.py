"""A monotonic map that makes skewed values more nearly normal (a warped GP; Snelson 2003)."""

import math

import numpy as np

from binopt.surrogates._gp._parameters import Array

# With ties at an extreme, the likelihood grows without bound with the skew. Hence these limits.
SKEWS = -3.0, 6.0


class Warp:
    """t = log(1 + κv) / κ, standardised, where v is the distance from an extreme, over the range.

    κ = sinh(skew). Above 0 it stretches the low values apart, and below 0 the high ones. Past the
    extreme, where v is negative, it continues as a straight line.
    """

    def __init__(self, values: Array, skew: float) -> None:
        self._bend = math.sinh(round(min(max(skew, SKEWS[0]), SKEWS[1]), 12)) or 1e-12
        self._end = values.min() if self._bend > 0 else values.max()
        self._range = np.ptp(values)
        logs = np.log1p(self._bend * (values - self._end) / (self._range or 1))
        bent = logs / self._bend
        self._offset, self._scale = bent.mean(), bent.std() or 1.0
        self.targets: Array = (bent - self._offset) / self._scale
        self.log_jacobian = float(-logs.sum() - len(values) * math.log(self._scale))

    def apply(self, values: Array) -> Array:
        """Return the targets of any values."""
        linear = self._bend * (values - self._end) / (self._range or 1)
        logs = np.log1p(np.maximum(linear, 0)) + np.minimum(linear, 0)
        return (logs / self._bend - self._offset) / self._scale

    def invert(self, targets: Array, noise: float = 0.0) -> Array:
        """Return the mean of the values, if the targets scatter with the variance `noise`."""
        logs = self._bend * (targets * self._scale + self._offset)
        logs += (self._bend * self._scale) ** 2 * noise / 2
        linear = np.expm1(np.clip(logs, 0, 100)) + np.minimum(logs, 0)
        return self._end + self._range * linear / self._bend

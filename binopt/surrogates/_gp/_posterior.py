"""The posterior that `GPRegressor` hands out: on the user's rows, with the warp of the values."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from binopt.space import Rows, Values
from binopt.surrogates._gp._process import GaussianPosterior
from binopt.surrogates._gp._warp import Warp


@dataclass
class WarpedPosterior:
    """A `Posterior`. The values were divided by 2 ** `exponent` before the warp."""

    gaussian: GaussianPosterior
    value_warp: Warp
    exponent: int
    scaling: tuple[Values, Values] | None  # the centre and width of each column, without a space

    def __post_init__(self) -> None:
        self.targets, self.noise = self.gaussian.targets, self.gaussian.noise

    def mean_std(self, rows: Rows) -> tuple[Values, Values]:
        return self.gaussian.mean_std(scaled(rows, self.scaling))

    def condition_on(self, rows: Rows) -> Self:
        return replace(self, gaussian=self.gaussian.condition_on(scaled(rows, self.scaling)))

    def sample(self, rows: Rows, normals: Values) -> Values:
        mean, std = self.mean_std(rows)
        return mean + std * normals

    def warp(self, values: Values) -> Values:
        return self.value_warp.apply(np.ldexp(values, -self.exponent))

    def unwarp(self, targets: Values, noise: float = 0.0) -> Values:
        return np.ldexp(self.value_warp.invert(targets, noise), self.exponent)


def scaled(rows: Rows, scaling: tuple[Values, Values] | None) -> Rows:
    """Map each column to about the range from 0 to 1. A constant column becomes 0.5."""
    if scaling is None:
        return rows
    centre, width = scaling
    return 0.5 + np.divide(rows - centre, width, out=np.zeros(rows.shape), where=width > 0)

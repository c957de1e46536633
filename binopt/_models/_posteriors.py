"""Posteriors for the regressors that have none of their own, and for pipelines."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from binopt.space import Rows, Values
from binopt.surrogates import Posterior

ASSUMED_STD = 0.2  # of the targets, for a regressor that gives no uncertainty


class RegressorPosterior:
    """The prediction and the uncertainty of a regressor, read as a normal distribution."""

    noise = 0.0

    def __init__(self, regressor: Any, targets: Values, gives_std: bool) -> None:
        self._regressor, self.targets, self._gives_std = regressor, targets, gives_std

    def mean_std(self, rows: Rows) -> tuple[Values, Values]:
        if not len(rows):
            return np.empty(0), np.empty(0)
        if self._gives_std:
            return self._regressor.predict(rows, return_std=True)
        return np.ravel(self._regressor.predict(rows)), np.full(len(rows), ASSUMED_STD)

    def warp(self, values: Values) -> Values:
        return values

    def unwarp(self, targets: Values) -> Values:
        return targets

    def condition_on(self, rows: Rows) -> Self:
        """Return the same posterior, since only a new fit could change it."""
        return self

    def sample(self, rows: Rows, normals: Values) -> Values:
        mean, std = self.mean_std(rows)
        return mean + std * normals


class TransformedPosterior:
    """The posterior of a pipeline's last step, as a function of the pipeline's input."""

    def __init__(self, inner: Posterior, transformers: Sequence[Any]) -> None:
        self._inner, self._transformers = inner, transformers
        self.targets, self.noise = inner.targets, inner.noise
        self.warp, self.unwarp = inner.warp, inner.unwarp

    def mean_std(self, rows: Rows) -> tuple[Values, Values]:
        return self._inner.mean_std(self._transform(rows))

    def condition_on(self, rows: Rows) -> Self:
        return type(self)(self._inner.condition_on(self._transform(rows)), self._transformers)

    def sample(self, rows: Rows, normals: Values) -> Values:
        return self._inner.sample(self._transform(rows), normals)

    def _transform(self, rows: Rows) -> Rows:
        for transformer in self._transformers if len(rows) else ():
            rows = transformer.transform(rows)
        return rows

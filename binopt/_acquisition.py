"""What a solver minimises: a model's prediction, less a reward for its uncertainty."""

import inspect
from typing import Any

import numpy as np
from scipy.special import erfcx, ndtr
from sklearn.pipeline import Pipeline

from binopt._niches import ClosedBasins
from binopt.space import Rows, Values

LCB_WIDTH = 2.0  # standard deviations


def lower_confidence_bound(mean: Values, std: Values, best: float) -> Values:
    return mean - LCB_WIDTH * std


def negative_log_expected_improvement(mean: Values, std: Values, best: float) -> Values:
    """Return −log E[max(best − y, 0)], which keeps a slope where the expectation underflows."""
    std = np.maximum(std, 1e-9)
    z = (best - mean) / std
    # E / std = φ(z) + zΦ(z). Below zero, φ(z) is taken out, and the rest tends to 1 / z².
    above, below = np.maximum(z, 0), np.minimum(z, 0)
    rest = 1 + below * np.sqrt(np.pi / 2) * erfcx(-below / np.sqrt(2))
    rest = np.where(below < -1e4, 1 / (1 + below**2), rest)
    log_density = -(z**2) / 2 - np.log(2 * np.pi) / 2
    log_above = np.log(np.exp(log_density) + above * ndtr(above) + (z < 0))
    return -np.log(std) - np.where(z < 0, log_density + np.log(rest), log_above)


RULES = {"lcb": lower_confidence_bound, "ei": negative_log_expected_improvement}


class Acquisition:
    """A model seen through one of `RULES`, as a model to minimise.

    `best` is the lowest target so far. Rows in the `closed` basins are the worst possible.
    """

    def __init__(self, model: Any, name: str, best: float, closed: ClosedBasins | None) -> None:
        self._model, self._rule, self._best, self._closed = model, RULES[name], best, closed
        if hasattr(model, "predict_gradient"):
            # The mean's gradient only leads to candidates; `predict` chooses among them.
            self.predict_gradient = model.predict_gradient

    def predict(self, rows: Rows) -> Values:
        values = np.full(len(rows), np.inf)
        is_open = ~self._closed.contain(rows) if self._closed else np.ones(len(rows), dtype=bool)
        if is_open.any():
            mean, std = self._model.predict(rows[is_open], return_std=True)
            values[is_open] = self._rule(mean, std, self._best)
        return values


def gives_std(model: Any) -> bool:
    """Tell, before it is fitted, whether `model` supports ``predict(X, return_std=True)``."""
    if isinstance(model, Pipeline):
        return gives_std(model[-1])
    has_parameter = "return_std" in inspect.signature(model.predict).parameters
    return getattr(model, "gives_std", has_parameter)

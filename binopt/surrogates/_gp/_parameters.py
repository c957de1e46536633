"""The named hyperparameters, kept in one vector θ."""

import copy
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._priors import Normal

Array: TypeAlias = NDArray[Any]
# A backward pass: takes the loss's gradient in a result, and adds its gradient in θ to an array.
# Throughout, `d_x` is the gradient of the loss with respect to x.
Backward: TypeAlias = Callable[[Array, Array], None]


class Parameters:
    """Assigns each hyperparameter its place in θ, and records its name and its prior.

    `overrides` holds priors, by full name, that replace those which the parts ask for.
    """

    def __init__(
        self, prefer_smooth: bool = False, overrides: dict[str, Normal] | None = None
    ) -> None:
        self._overrides = overrides or {}
        self._prefer_smooth, self._prefix = prefer_smooth, ""
        self.priors: list[tuple[float, float]] = []
        self.places: dict[str, slice] = {}

    def within(self, part: str) -> Self:
        """Return a view that prefixes the names which it adds with `part`."""
        view = copy.copy(self)
        view._prefix = f"{self._prefix}{part}."
        return view

    def vector(self, name: str, prior: Normal, size: int) -> slice:
        """Add `size` independent hyperparameters, and return their place in θ."""
        mean, std, is_roughness = self._overrides.get(self._prefix + name, prior)
        if is_roughness and self._prefer_smooth:
            mean, std = mean + _priors.SMOOTHING_SHIFT, std * _priors.SMOOTHING_SCALE
        place = self.places[self._prefix + name] = slice(len(self.priors), len(self.priors) + size)
        self.priors += [(mean, std)] * size
        return place

    def scalar(self, name: str, prior: Normal) -> int:
        """Add one hyperparameter, and return its index in θ."""
        return int(self.vector(name, prior, 1).start)


def root_softmax(logits: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Return √softmax, and the map from a gradient in its logarithm to that in the logits."""
    weights = np.exp(logits - logits.max())
    weights /= weights.sum()
    return np.sqrt(weights), lambda d_logs: (d_logs - weights * d_logs.sum()) / 2


def no_gradient(d_result: Array, d_theta: Array) -> None:
    """Do the backward pass of a result that does not depend on θ."""

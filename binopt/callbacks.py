"""Reasons to stop `minimize` early.

A callback is any function that takes the result so far, and returns True to stop the run.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from binopt._study import SIGNS, Result

__all__ = ["StopAtDeadline", "StopAtValue", "StopOnNoProgress"]


class Stopper(ABC):
    """A callback that `minimize` asks before the first call of every run too."""

    @abstractmethod
    def __call__(self, result: Result) -> bool:
        """Tell whether to stop."""


@dataclass(frozen=True)
class StopAtValue(Stopper):
    """Stop once the best value is as good as `value`, in the direction of the study.

    Parameters
    ----------
    value : float
        Good enough.
    """

    value: float

    def __call__(self, result: Result) -> bool:
        """Tell whether to stop."""
        return bool(SIGNS[result.direction] * (result.fun - self.value) <= 0)


@dataclass(frozen=True)
class StopAtDeadline(Stopper):
    """Start no call that is expected to end more than `seconds` after the start of the run.

    A call is expected to take as long as the longest of the last 10. Before its first call, a
    resumed run goes by the shortest of the study's last 10.

    Parameters
    ----------
    seconds : float
        Counted from the call of `minimize`. Calls under way are finished.
    """

    seconds: float

    def __call__(self, result: Result) -> bool:
        """Tell whether to stop."""
        return bool(result.elapsed + result.call_seconds > self.seconds)


@dataclass(frozen=True)
class StopOnNoProgress(Stopper):
    """Stop when the last `patience` evaluations have not improved on those before them.

    Only designs that the model has proposed count, and not the random first ones.

    Parameters
    ----------
    patience : int
        Calls of the objective, failures included.
    min_delta : float, default=0.0
        An improvement of this size or less is none.
    """

    patience: int
    min_delta: float = 0.0

    def __post_init__(self) -> None:
        if self.patience < 1 or self.min_delta < 0:
            raise ValueError("patience must be 1 or more, and min_delta 0 or more.")

    def __call__(self, result: Result) -> bool:
        """Tell whether to stop."""
        if min(result.n_calls, result.nfev - max(result.n_initial, 1)) < self.patience:
            return False
        best = np.minimum.accumulate(np.fmin(SIGNS[result.direction] * result.scores, np.inf))
        return bool(best[-1] >= best[-1 - self.patience] - self.min_delta)

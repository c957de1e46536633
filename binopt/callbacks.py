"""Reasons to stop `minimize` early.

A callback is any function that takes the result so far, and returns True to stop the run.
"""

from dataclasses import dataclass

import numpy as np

from binopt._study import SIGNS, Result

__all__ = ["StopAtDeadline", "StopAtValue", "StopOnNoProgress"]


@dataclass(frozen=True)
class StopAtValue:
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
class StopAtDeadline:
    """Start no more evaluations once the run has lasted `seconds`.

    Parameters
    ----------
    seconds : float
        Counted from the call of `minimize`. Evaluations under way are finished.
    """

    seconds: float

    def __call__(self, result: Result) -> bool:
        """Tell whether to stop."""
        return bool(result.elapsed >= self.seconds)


@dataclass(frozen=True)
class StopOnNoProgress:
    """Stop when the last `patience` evaluations have not improved on those before them.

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
        if result.n_calls < self.patience or result.nfev <= self.patience:
            return False
        best = np.minimum.accumulate(np.fmin(SIGNS[result.direction] * result.scores, np.inf))
        return bool(best[-1] >= best[-1 - self.patience] - self.min_delta)

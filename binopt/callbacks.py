"""Reasons to stop `minimize` early.

A callback is any function that takes the result so far, and returns True to stop the run.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from binopt._study import Result
from binopt.space import Values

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
    value : float or list of float
        Good enough. With several objectives, a number for each, which one design must reach in
        all of them. Only a design that keeps the limits counts.
    """

    value: float | Sequence[float]

    def __call__(self, result: Result) -> bool:
        """Tell whether to stop."""
        target, signs = _for_each_objective(self.value, "value", result), result.goal.signs
        if not result.success:
            return False
        gaps = signs * (np.reshape(result.fun, (-1, len(signs))) - target)
        return bool((gaps <= 0).all(axis=1).any())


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

    Only designs that the model has proposed count, and not the random first ones. With several
    objectives, an improvement is a design that none of the earlier ones matches in every objective.
    Until a design keeps the limits, an improvement is one that comes closer to them.

    Parameters
    ----------
    patience : int
        Calls of the objective, failures included. With a `Fidelity`, those at the dearest level.
    min_delta : float or list of float, default=0.0
        An improvement of this size or less is none. One for all objectives, or one for each.
    """

    patience: int
    min_delta: float | Sequence[float] = 0.0

    def __post_init__(self) -> None:
        if self.patience < 1 or not np.all(np.asarray(self.min_delta) >= 0):
            raise ValueError("patience must be 1 or more, and min_delta 0 or more.")

    def __call__(self, result: Result) -> bool:
        """Tell whether to stop."""
        signs, min_delta = result.goal.signs, self.min_delta
        if np.ndim(min_delta):
            _for_each_objective(min_delta, "min_delta", result)
        counted = np.flatnonzero(result.at_target)
        counted = counted[counted >= max(result.n_initial, 1)]
        if min(result.n_calls, len(counted)) < self.patience:
            return False
        losses = signs * result.scores.reshape(-1, len(signs))
        has_value = ~np.isnan(losses[:, 0])
        is_new = np.arange(result.nfev) >= counted[-self.patience]
        old, new = (losses[has_value & result.feasible & each] for each in (~is_new, is_new))
        if not len(old) and not len(new):
            misses = np.where(
                has_value & result.at_target & (result.violation > 0), result.violation, np.inf
            )
            return bool(misses[is_new].min() >= misses[~is_new].min())
        # No progress if an old design epsilon-dominates each new one.
        return all((old - min_delta <= each).all(axis=1).any() for each in new)


def _for_each_objective(numbers: float | Sequence[float], name: str, result: Result) -> Values:
    array = np.ravel(np.asarray(numbers, dtype=float))
    if len(array) != result.goal.n_objectives or np.isnan(array).any():
        raise ValueError(f"{name} needs a number for each of {result.goal.names}, not {numbers!r}.")
    return array

"""Reading a study, which is an optimizer or a result, without changing it."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from binopt._optimizer import BinaryActiveOptimizer
from binopt._strategies import read_part
from binopt._study import OUTLIER_GAP, Result, relative_gaps
from binopt.space import Design, Values

StudyLike: TypeAlias = BinaryActiveOptimizer | Result
Indices: TypeAlias = NDArray[np.intp]

MAX_SAMPLES = 500  # told designs that a model is fitted to for a picture
LARGEST = 1e300  # values are clipped to this, so that sums and axis margins cannot overflow


def as_result(study: Any) -> Result:
    """Return what a study has found so far, which may be nothing."""
    if isinstance(study, BinaryActiveOptimizer):
        study.study_.refresh()
        return study.summarize()
    if not isinstance(study, Result):
        raise TypeError(f"Expected an optimizer or its result, not {type(study).__name__}.")
    return study


def refit(study: StudyLike, result: Result, told: Indices, surrogate: Any) -> BinaryActiveOptimizer:
    """Return a new optimizer with the study's method, fitted only to the trials `told`."""
    settings = {"direction": result.direction, "noisy": result.is_estimate}
    if isinstance(study, BinaryActiveOptimizer):
        settings["noisy"] = study.study_.is_noisy
        for name in ["surrogate", "solver", "acquisition"] if surrogate is None else []:
            own, stored = getattr(study, name), study.study_.method.get(name, "auto")
            settings[name] = read_part(stored) if own == "auto" else own
    if surrogate is not None:
        settings["surrogate"] = surrogate
    optimizer = clone(BinaryActiveOptimizer(result.space, random_state=0, **settings))
    return optimizer.fit([result.x_iters[i] for i in told], result.func_vals[told])


def model_of(
    study: StudyLike, result: Result, surrogate: Any, max_samples: int
) -> BinaryActiveOptimizer:
    """Return an optimizer's own model, or fit one if there is none or `surrogate` is another."""
    if isinstance(study, BinaryActiveOptimizer) and surrogate is None:
        return study
    return refit(study, result, sample_trials(result, max_samples), surrogate)


def sample_trials(result: Result, n: int) -> Indices:
    """Return the indices of up to `n` random told trials, with at most half of them failures."""
    if n < 2:
        raise ValueError(f"max_samples must be 2 or more, not {n!r}.")
    order = np.random.default_rng(0).permutation(result.nfev)
    failed = np.isnan(result.func_vals[order])
    if failed.all():
        raise ValueError("There is no model to draw: no design has been told with a value.")
    spare = failed & (failed.cumsum() > max(n // 2, n - np.sum(~failed)))
    return np.sort(order[~spare][:n])


def far_off(losses: Values) -> NDArray[np.bool_]:
    """Return which losses, such as a penalty of 1e30, would flatten all others on an axis."""
    distinct = np.unique(losses[np.isfinite(losses)])
    if len(distinct) > 2:
        gaps = relative_gaps(distinct.clip(-LARGEST, LARGEST)).clip(max=LARGEST)
        # A converged search has a tiny median deviation, so the gap must also dwarf the range of
        # the better values. At least half of the distinct values stay on the axis.
        is_wide = gaps[1:] / OUTLIER_GAP > gaps[:-1].cumsum().clip(min=1)
        is_wide[: len(distinct) // 2 - 1] = False
        if is_wide.any():
            return losses > distinct[1 + is_wide.argmax()]
    return np.zeros(losses.shape, dtype=bool)


def winner(x: Any) -> Design:
    """Return the best design of a study, or `x` itself if it is a design."""
    if not isinstance(x, StudyLike):
        return x
    if not (result := as_result(x)).success:
        raise ValueError("There is no design to draw: none is feasible and has a value.")
    return result.x

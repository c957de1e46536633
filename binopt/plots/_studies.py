"""Reading a study, which is an optimizer or a result, without changing it."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from binopt._optimizer import BinaryActiveOptimizer
from binopt._study import Result
from binopt.space import Design, Values

Study: TypeAlias = BinaryActiveOptimizer | Result
Indices: TypeAlias = NDArray[np.intp]

MAX_SAMPLES = 500  # told designs that a model is fitted to for a picture
FAR = 30.0  # a gap this many times the range of all better values sets the worse ones apart
LARGEST = 1e300  # of the values drawn, which leaves room for sums and for an axis's margins


def as_result(study: Any) -> Result:
    """Return what a study has found so far, which may be nothing."""
    if isinstance(study, BinaryActiveOptimizer):
        study.study_.refresh()
        return study.summarize()
    if not isinstance(study, Result):
        raise TypeError(f"Expected an optimizer or its result, not {type(study).__name__}.")
    return study


def new_fit(study: Study, result: Result, told: Indices, surrogate: Any) -> BinaryActiveOptimizer:
    """Fit `surrogate`, or else one like the study's, to some of the told designs alone."""
    settings = {"direction": result.direction, "noisy": result.is_estimate}
    if isinstance(study, BinaryActiveOptimizer):
        method = ["surrogate", "solver", "acquisition"] if surrogate is None else []
        settings |= {name: getattr(study, name) for name in ["noisy", *method]}
    if surrogate is not None:
        settings["surrogate"] = surrogate
    optimizer = clone(BinaryActiveOptimizer(result.space, random_state=0, **settings))
    return optimizer.fit([result.x_iters[i] for i in told], result.func_vals[told])


def model_of(
    study: Study, result: Result, surrogate: Any, max_samples: int
) -> BinaryActiveOptimizer:
    """Return an optimizer's own model, or fit one if there is none or `surrogate` is another."""
    if isinstance(study, BinaryActiveOptimizer) and surrogate is None:
        return study
    return new_fit(study, result, some_told(result, max_samples), surrogate)


def some_told(result: Result, n: int) -> Indices:
    """Return the places of up to `n` told designs; failures take at most half of a selection."""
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
    quarters = np.unique(losses[np.isfinite(losses)]) / 4  # whose differences cannot overflow
    for index in range(max(1, len(quarters) // 2), len(quarters) - 1):
        if (quarters[index + 1] - quarters[index]) / FAR > quarters[index] - quarters[0]:
            return losses / 4 > quarters[index]
    return np.zeros(losses.shape, dtype=bool)


def winner(x: Any) -> Design:
    """Return the best design of a study; a design stands for itself."""
    if not isinstance(x, Study):
        return x
    if not (result := as_result(x)).success:
        raise ValueError("There is no design to draw: none is feasible and has a value.")
    return result.x

"""Predictions against values that the model has not seen."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray
from scipy.stats import spearmanr
from sklearn.metrics import r2_score
from sklearn.utils import check_scalar

from binopt._inputs import check_same_order, read_designs, read_values
from binopt._optimizer import BinaryActiveOptimizer
from binopt._study import SIGNS, Result
from binopt.plots._studies import (
    MAX_SAMPLES,
    Indices,
    StudyLike,
    as_result,
    far_off,
    model_of,
    refit,
    sample_trials,
)
from binopt.plots._style import BLACK, axes, dots, legend, literal, next_series
from binopt.space import Values


def plot_parity(
    model: Any,
    X: Any = None,
    y: ArrayLike | None = None,
    *,
    cv: int = 5,
    surrogate: Any = None,
    max_samples: int = MAX_SAMPLES,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw predicted against evaluated values, with R² and the rank correlation.

    A model that interpolates looks perfect on its own data. So a study is cross-validated, or
    tested on those of `X` that it has not been told. Failures are left out.

    Parameters
    ----------
    model : optimizer, result or fitted regressor
        A regressor needs `X` and `y`, and only the caller knows whether it has seen them.
    X, y : optional
        Designs to test on, or for a regressor its rows, and their values.
    cv : int, default=5
        The number of folds. Repeats of a design and its equivalents share a fold.
    surrogate : str or regressor, optional
        The model to fit. By default the optimizer's, or "auto" for a result.
    max_samples : int, default=500
        Of a larger study, a random selection of this size is used for any new fit.
    label : str, optional
        Names the points in the legend.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    if (X is None) != (y is None) or (X is None and not isinstance(model, StudyLike)):
        raise TypeError("Pass an optimizer or a result alone, or a model with both X and y.")
    check_same_order(y, X=X)
    if not isinstance(model, StudyLike):
        predicted = np.ravel(model.predict(X))
        name, sign, true = "given data", 1, read_values(y, len(predicted))
    elif X is None:
        result = as_result(model)
        sign = SIGNS[result.direction]
        told = sample_trials(result, max_samples)
        name, true = f"{cv}-fold cross-validation", result.func_vals[told]
        predicted = np.full(len(told), np.nan)
        for is_out, fit in folds(model, result, told, cv, surrogate):
            predicted[is_out] = fit.predict_rows(result.rows[told[is_out]])
    else:
        result = as_result(model)
        name, sign = "held out", SIGNS[result.direction]
        true, predicted = _hold_out(model, result, X, y, surrogate, max_samples)
    return draw_parity(true, predicted, sign, name if label is None else literal(label), ax)


def draw_parity(true: Values, predicted: Values, sign: int, name: str, ax: Axes | None) -> Axes:
    far = far_off(sign * true)
    penalty = (sign * true[far]).min(initial=np.inf)
    shown = np.isfinite(true) & ~far
    # A value that the model takes for a penalty would flatten the other axis.
    halfway = penalty / 2 + (sign * true[shown]).max() / 2 if shown.any() else np.inf
    mistaken = shown & (sign * predicted > halfway)
    shown &= ~mistaken
    if not shown.any():
        raise ValueError("No design to test on has a value and is new to the model.")
    true, predicted = true[shown], predicted[shown]
    text = f"{name}: {len(true):,} values"
    text += f", and {far.sum():,} far off" * bool(far.any())
    text += f", and {mistaken.sum():,} wrongly predicted far off" * bool(mistaken.any())
    text += _scores(true, predicted)

    ax = axes(ax)
    style = next_series(ax)
    dots(ax, true, predicted, color=style["color"], gid=style["gid"], alpha=0.6, label=text)
    ends = [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    ax.plot(ends, ends, color=BLACK, linewidth=0.6)
    ax.set(xlabel="evaluated value", ylabel="predicted value", box_aspect=1)
    legend(ax, loc="upper left")
    return ax


def folds(
    study: StudyLike, result: Result, told: Indices, cv: int, surrogate: Any
) -> Iterator[tuple[NDArray[np.bool_], BinaryActiveOptimizer]]:
    """Yield for each fold which of `told` it holds, and a model that is fitted to the others."""
    check_scalar(cv, "cv", Integral, min_val=2)
    rows, true = result.rows[told], result.func_vals[told]
    keys, has_value = result.space.class_keys(rows), ~np.isnan(true)
    designs = list(dict.fromkeys(key for key, has in zip(keys, has_value, strict=True) if has))
    if len(designs) < max(cv, 4):
        raise ValueError(
            f"Cross-validation needs {max(cv, 4)} different designs with a value, and there are "
            f"{len(designs)}."
        )
    assigned = np.random.default_rng(0).permutation(len(designs)) % cv
    fold_of = dict(zip(designs, assigned, strict=True))
    own = np.array([fold_of.get(key, -1) for key in keys])  # every fit learns from failures
    for fold in range(cv):
        yield own == fold, refit(study, result, told[own != fold], surrogate)


def _hold_out(
    study: StudyLike, result: Result, X: Any, y: Any, surrogate: Any, max_samples: int
) -> tuple[Values, Any]:
    space = result.space
    names = None if result.site_names == space.site_names else result.site_names
    rows, _ = read_designs(X, space, names)
    known = set(space.class_keys(result.rows))
    is_known = [key in known for key in space.class_keys(rows)]
    true = np.where(is_known, np.nan, read_values(y, len(rows)))
    return true, model_of(study, result, surrogate, max_samples).predict(rows)


def _scores(true: Values, predicted: Values) -> str:
    if not (np.ptp(true) and np.ptp(predicted)):
        return ""
    ranks = spearmanr(true, predicted).statistic
    unit = np.abs(true).max()  # scaled, so that the squares cannot overflow
    return f"\nR² = {r2_score(true / unit, predicted / unit):.3g}, rank correlation {ranks:.2f}"

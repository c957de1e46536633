"""Predictions against values that the model had not seen."""

from contextlib import suppress
from itertools import pairwise
from numbers import Integral
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike
from scipy.stats import spearmanr
from sklearn.metrics import r2_score
from sklearn.utils import check_scalar

from binopt._inputs import check_same_order, read_designs, read_values
from binopt._optimizer import BinaryActiveOptimizer
from binopt.plots._quantity import MAX_SAMPLES, Quantity
from binopt.plots._studies import Indices, StudyLike, far_off
from binopt.plots._style import BESIDE, BLACK, axes, dots, legend, literal, next_series
from binopt.space import Rows, Values

MIN_DESIGNS = 4
N_FIRST = 20  # designs that forward validation starts from, or half of them if that is fewer
N_UPDATES = 20  # of the model in forward validation


def plot_parity(
    model: Any,
    X: Any = None,
    y: ArrayLike | None = None,
    *,
    cv: int | Literal["forward"] = "forward",
    output: str | None = None,
    surrogate: Any = None,
    max_samples: int = MAX_SAMPLES,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw predicted against evaluated values, for designs that the model had not seen.

    The legend gives R² and the rank correlation. If the model has an uncertainty, bars span two
    standard deviations each way, and the legend gives the share of values within them, which
    should be about 95%. Failures are left out.

    Parameters
    ----------
    model : optimizer, result or fitted regressor
        A regressor needs `X` and `y`, and only the caller knows whether it has seen them.
    X, y : optional
        Designs to test on, or for a regressor its rows, and their values. Those that a study has
        been told are left out.
    cv : "forward" or int, default="forward"
        Forward validation predicts each design from trials told before it, as the search must. A
        number of folds cross-validates instead. That suits a table of unrelated designs, but
        flatters a search, whose later designs are close to its earlier ones.
    output, surrogate, max_samples
        As for `plot_importance`.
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
        mean = np.ravel(model.predict(X))
        table = np.array([read_values(y, len(mean)), mean, np.full(len(mean), np.nan)])
        return _draw(table, 1, "given data" if label is None else literal(label), "value", ax)

    quantity = Quantity(model, output, surrogate, max_samples)
    if X is not None:
        name, table = "held out", _hold_out(quantity, X, y)
    elif cv == "forward":
        name, table = "forward validation", _forward(quantity)
    else:
        name, table = f"{cv}-fold cross-validation", _cross_validate(quantity, cv)
    name = name if label is None else literal(label)
    return _draw(table, quantity.sign, name, literal(quantity.label), ax)


# Each of these three returns the true values, the predictions and their deviations, as three rows.
def _forward(quantity: Quantity) -> Values:
    """Tell a new model the trials in order, and predict each group before it is told."""
    rows, sample = quantity.result.rows, quantity.sample
    new = np.array([group[0] for group in _designs(quantity, MIN_DESIGNS)])
    counts = np.geomspace(min(N_FIRST, len(new) // 2), len(new), N_UPDATES + 1).round().astype(int)
    optimizer, n_told, tables = quantity.fitted(sample[:0]), 0, []
    for start, stop in pairwise(np.unique(counts)):
        n_before = int(sample.searchsorted(new[start]))
        quantity.tell(optimizer, sample[n_told:n_before])
        optimizer.fit_models(keep=True)  # warm starts, as in the search
        tested, n_told = new[start:stop], n_before
        tables.append(_test(optimizer, rows[tested], quantity.values[tested]))
    return np.hstack(tables)


def _cross_validate(quantity: Quantity, cv: int) -> Values:
    """Predict each fold from the others. Repeats of a design and its equivalents share a fold."""
    check_scalar(cv, "cv", Integral, min_val=2)
    designs, tables = _designs(quantity, max(cv, MIN_DESIGNS)), []
    order = np.random.default_rng(0).permutation(len(designs))
    for fold in range(cv):
        tested = np.concatenate([designs[index] for index in order[fold::cv]])
        optimizer = quantity.fitted(np.setdiff1d(quantity.sample, tested))
        tables.append(_test(optimizer, quantity.result.rows[tested], quantity.values[tested]))
    return np.hstack(tables)


def _hold_out(quantity: Quantity, X: Any, y: Any) -> Values:
    result, space = quantity.result, quantity.result.space
    rows, _ = read_designs(
        X, space, None if result.site_names == space.site_names else result.site_names
    )
    known = set(space.class_keys(result.rows))
    is_known = [key in known for key in space.class_keys(rows)]
    return _test(quantity.model, rows, np.where(is_known, np.nan, read_values(y, len(rows))))


def _designs(quantity: Quantity, least: int) -> list[Indices]:
    """Return the trials of each design that has a value, in the order first told."""
    groups: dict[bytes, list[int]] = {}
    keys = quantity.result.space.class_keys(quantity.result.rows[quantity.valued])
    for index, key in zip(quantity.valued.tolist(), keys, strict=True):
        groups.setdefault(key, []).append(index)
    if len(groups) < least:
        raise ValueError(
            f"Validation needs {least} different designs with a value, and there are {len(groups)}."
        )
    return list(map(np.array, groups.values()))


def _test(optimizer: BinaryActiveOptimizer, rows: Rows, true: Values) -> Values:
    with suppress(ValueError):  # from a model that gives no uncertainty
        mean, std = optimizer.predict_rows(rows, return_std=True)
        if optimizer.study_.is_noisy:  # a measurement scatters more than the mean that is predicted
            std = np.hypot(std, _noise(optimizer))
        return np.array([true, mean, std])
    return np.array([true, optimizer.predict_rows(rows), np.full(len(rows), np.nan)])


def _noise(optimizer: BinaryActiveOptimizer) -> float:
    """Return the root mean square of a told value's expected error, as in EM for the noise."""
    study = optimizer.study_
    used = study.at_target & ~np.isnan(study.values) & ~far_off(study.goal.sign * study.values)
    mean, std = optimizer.predict_rows(study.rows[used], return_std=True)
    return float(np.hypot.reduce(np.hypot(study.values[used] - mean, std)) / used.sum() ** 0.5)


def _draw(table: Values, sign: int, name: str, quantity: str, ax: Axes | None) -> Axes:
    true, predicted, _ = table
    far = far_off(sign * true)
    penalty = (sign * true[far]).min(initial=np.inf)
    shown = np.isfinite(true) & ~far
    # A prediction that is nearer to a penalty than to the other values would flatten its axis.
    halfway = penalty / 2 + (sign * true[shown]).max() / 2 if shown.any() else np.inf
    mistaken = shown & (sign * predicted > halfway)
    shown &= ~mistaken
    if not shown.any():
        raise ValueError("No design to test on has a value and is new to the model.")
    true, predicted, std = table[:, shown]
    text = f"{name}: {len(true):,} values"
    text += f", and {far.sum():,} far off" * bool(far.any())
    text += f", and {mistaken.sum():,} wrongly predicted far off" * bool(mistaken.any())
    text += _scores(true, predicted)

    ax = axes(ax)
    style = next_series(ax)
    if np.isfinite(std).all():
        text += f"\n{np.mean(abs(true - predicted) <= 2 * std):.0%} within two deviations"
        bars = np.array([[true, predicted - 2 * std], [true, predicted + 2 * std]]).transpose(
            2, 0, 1
        )
        lines = LineCollection(list(bars), color=style["color"], alpha=0.25, linewidth=0.6)
        ax.add_collection(lines, autolim=False)
    dots(ax, true, predicted, color=style["color"], gid=style["gid"], alpha=0.6, label=text)
    ends = [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    ax.plot(ends, ends, color=BLACK, linewidth=0.6)
    ax.set(xlabel=f"evaluated {quantity}", ylabel=f"predicted {quantity}", box_aspect=1)
    legend(ax, **BESIDE)  # inside, it would hide the worst predictions
    return ax


def _scores(true: Values, predicted: Values) -> str:
    if not (np.ptp(true) and np.ptp(predicted)):
        return ""
    ranks = spearmanr(true, predicted).statistic
    unit = np.abs(true).max()  # scaled, so that the squares cannot overflow
    return f"\nR² = {r2_score(true / unit, predicted / unit):.3g}, rank correlation {ranks:.2f}"

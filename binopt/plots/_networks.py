"""Plots of a network: its training loss, its feature maps, and IBO's descent on it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline

from binopt._optimizer import BinaryActiveOptimizer
from binopt.plots._style import BLACK, BLUE, GREEN, ORANGE, SHADES, axes, integer_ticks, legend
from binopt.solvers import IBOSolver, IBOTrace
from binopt.space import Design, Seed, as_space


def plot_loss(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a network's training and validation loss.

    Parameters
    ----------
    model : optimizer or fitted regressor
        With ``loss_curve_``, as "cnn" and "mlp" have. In a study, each warm update adds a point.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    network = _surrogate(model)
    while isinstance(network, Pipeline):
        network = network[-1]
    _require(network, "loss_curve_", '"cnn" or "mlp"')
    ax = axes(ax)
    training, validation = network.loss_curve_, getattr(network, "validation_loss_curve_", None)
    if validation:
        # Without a validation set, only the updates after the first training are validated.
        steps = np.arange(len(training) - len(validation), len(training)) + 1
        ax.plot(steps, validation, "--", color=ORANGE, label="validation")
    ax.plot(np.arange(len(training)) + 1, training, color=BLUE, label="training")
    ax.set(
        xlabel="epoch or update" if getattr(network, "warm_start", None) is True else "epoch",
        ylabel="loss" if validation is None else "squared error / variance",
        yscale="log",
    )
    integer_ticks(ax.xaxis)
    legend(ax)
    return ax


def plot_feature_maps(
    model: Any, x: Design, *, layer: int = -1, member: int = 0, ax: Axes | None = None
) -> Axes:
    """Draw the activation of each channel of a convolution at each site of a design.

    Parameters
    ----------
    model : optimizer or fitted CNNRegressor
        The network.
    x : design
        The rows of a grid are drawn one after another, with lines between them.
    layer, member : int, default=-1 and 0
        Which convolution of which network in the ensemble, counted as in a list.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    network = _surrogate(model)
    _require(network, "feature_maps", '"cnn"')
    for name, index, n in [
        ("layer", layer, len(network.kernel_sizes)),
        ("member", member, network.n_members),
    ]:
        if index not in range(-n, n):
            raise ValueError(f"{name} must be from {-n} to {n - 1}, not {index!r}.")
    rows = [x] if network.space is None else as_space(network.space).transform([x])
    maps = network.feature_maps(rows, layer)[0, member]

    ax = axes(ax)
    image = ax.imshow(maps.reshape(len(maps), -1), SHADES, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="activation")
    if maps.ndim > 2:
        for end in np.arange(1, maps.shape[1]) * maps[0, 0].size:
            ax.axvline(end - 0.5, color="white", linewidth=1)
    ax.set(xlabel="site, row after row" if maps.ndim > 2 else "site", ylabel="channel")
    integer_ticks(ax.xaxis)
    integer_ticks(ax.yaxis)
    return ax


def plot_ibo_trace(trace: Any, *, random_state: Seed = 0, ax: Axes | None = None) -> Axes:
    """Draw IBO's descent: the prediction for the soft designs, and for those they round to.

    Parameters
    ----------
    trace : IBOTrace or optimizer
        What `IBOSolver.trace` returned. For an optimizer, a descent from random starts is made on
        its model's prediction, and drawn in the user's units.
    random_state : int or numpy.random.Generator, default=0
        Draws those starts.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    if isinstance(trace, BinaryActiveOptimizer):
        regressor, solver = trace.surrogate_, trace.solver_
        solver = solver if isinstance(solver, IBOSolver) else IBOSolver()
        path = solver.trace(regressor, trace.space_, random_state=random_state)
        sign, fit = trace.study_.goal.sign, trace.fit_models().objective
        soft, rounded = (sign * fit.targets.invert(v) for v in (path.soft_values, path.values))
    elif isinstance(trace, IBOTrace):
        sign, soft, rounded = 1, trace.soft_values, trace.values
    else:
        raise TypeError(f"Expected an optimizer or an IBOTrace, not {type(trace).__name__}.")

    ax = axes(ax)
    for values, name, colour, dash in (soft, "soft", ORANGE, "--"), (rounded, "rounded", BLUE, "-"):
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75], axis=1)
        ax.plot(median, dash, color=colour, label=f"{name}: median and quartiles")
        ax.fill_between(range(len(values)), low, high, color=colour, alpha=0.2, linewidth=0)
    best = np.minimum.accumulate(sign * rounded)
    ax.plot(sign * np.median(best, axis=1), "-.", color=GREEN, label="best so far: median start")
    ax.plot(sign * best.min(axis=1), ":", color=BLACK, label="best so far: best start")
    ax.set(xlabel="iteration", ylabel=f"prediction, over {rounded.shape[1]:,} starts")
    integer_ticks(ax.xaxis)
    legend(ax)
    return ax


def _surrogate(model: Any) -> Any:
    return model.surrogate_ if isinstance(model, BinaryActiveOptimizer) else model


def _require(model: Any, attribute: str, which: str) -> None:
    if not hasattr(model, attribute):
        raise ValueError(
            f"This {type(model).__name__} has no {attribute}. Pass a fitted network, or an "
            f"optimizer whose surrogate is {which}."
        )

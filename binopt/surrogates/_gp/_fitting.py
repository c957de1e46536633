"""When the MAP fit of the hyperparameters is repeated, from which starts, and on which samples.

The state is JSON data: the MAP "estimates" of z for each candidate process, the process "chosen",
the "count" of fits so far, the "n_samples" of the last, and the latest standardised "errors" out of
sample.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.space import Rows, Seed, Values
from binopt.surrogates._gp._calibration import N_ERRORS
from binopt.surrogates._gp._process import GaussianPosterior, Process
from binopt.surrogates._gp._warp import Warp

# All from our own tuning, for the quality of the search against the time of an ask.
FIT_SAMPLES = 300, 1000  # the most samples in a MAP fit: as a rule, and in a large space
MAX_FIT_ENTRIES = 2 * 10**6  # in those samples' rows
GROWTH = 1.15  # of the data, between one MAP fit and the next
N_STEPS = 15  # of L-BFGS from the last estimate; a random restart gets twice as many
CROSS_VALIDATED = range(16, 80)  # samples of a first fit; with more, its stages give the errors
FEW_SAMPLES = 100  # with fewer, the maximum moves enough to be worth frequent restarts


def updated_fit(
    last: dict[str, Any],
    processes: list[Process],
    rows: Rows,
    values: Values,
    random_state: Seed,
    room: int = 0,
) -> dict[str, Any]:
    """Return the state for this data, given that of the `last` fit.

    In a large space, `room` is the number of samples that the posterior takes.
    """
    n, state, noisy = len(values), last, processes[0].noisy
    is_warm = _suits(last, processes, n)
    if is_warm and n < max(last["n_samples"] + 3, last["n_samples"] * GROWTH):
        return last
    seed = int(np.random.default_rng(random_state).integers(2**32))
    rng = np.random.default_rng([seed, n])
    most = int(np.clip(min(room, MAX_FIT_ENTRIES // rows.shape[1]), *FIT_SAMPLES))
    # With noise the lowest values are the luckiest, and would make the noise look smaller.
    used = rng.permutation(np.arange(n) if noisy else select(values, most))[:most]
    sizes, errors = [len(used)], []
    if is_warm:
        latest = select(values, most)
        n_new = int((latest >= last["n_samples"]).sum())
        before_refit = _condition(last, processes, rows[latest], values[latest])[0]
        errors = last["errors"] + _errors(before_refit, n_new)
    else:
        state = _blank(processes)
    if not is_warm or n > 2 * last["n_samples"]:
        # Restarts are cheap on a subset, where the marginal likelihood also has fewer maxima.
        sizes = [size for size in (40, 60, 90, 150) if size < len(used)] + sizes
    for before, size in pairwise([0, *sizes]):
        subset = rows[used[:size]], values[used[:size]]
        if before and not is_warm:
            errors += _errors(_condition(state, processes, *subset)[0], size - before)
        state = _fit_once(state, processes, *subset, rng)
    if not is_warm and n in CROSS_VALIDATED:
        errors = _cross_validate(state, processes, rows[used], values[used], rng)
    if is_warm and not noisy and most < min(n, room):
        # A subset of a search's results looks rougher than the objective is. So keep the old
        # estimate if it explains the posterior's larger set of samples better.
        fuller = select(values, room)
        better = min(last, state, key=lambda t: _loss(t, processes, rows[fuller], values[fuller]))
        state = better | {"count": state["count"]}
    return state | {"n_samples": n, "errors": np.round(errors[-N_ERRORS:], 3).tolist()}


def _blank(processes: list[Process]) -> dict[str, Any]:
    return {"count": 0, "chosen": 0, "estimates": [None] * len(processes)}


def _errors(posterior: GaussianPosterior, n: int) -> list[float]:
    """Return the standardised errors of the last `n` samples, each given all before it."""
    return posterior.whitened_targets[len(posterior.targets) - n :].tolist()


def _cross_validate(
    state: dict[str, Any],
    processes: list[Process],
    rows: Rows,
    values: Values,
    rng: np.random.Generator,
) -> list[float]:
    """Return the errors of two folds of a quarter, each under a MAP fit to the other samples."""
    errors, n, chosen = [], len(values) // 4, [processes[state["chosen"]]]
    for _ in range(2):
        fitted = _fit_once(_blank(chosen), chosen, rows[:-n], values[:-n], rng)
        fold = _condition(fitted, chosen, rows, values)[0]
        final = _condition(state, processes, rows, values)[0]
        # If the final fit is more confident than this one, that too is yet to be validated.
        excess = max(1.0, float(np.mean(fold.deviations[-n:] / final.deviations[-n:])))
        errors += [error * excess for error in _errors(fold, n)]
        rows, values = np.roll(rows, n, axis=0), np.roll(values, n)
    return errors


def _condition(
    state: dict[str, Any], processes: list[Process], rows: Rows, values: Values
) -> tuple[GaussianPosterior, Warp]:
    z = np.array(state["estimates"][state["chosen"]])
    return processes[state["chosen"]].condition(rows, values, z)


def _loss(state: dict[str, Any], processes: list[Process], rows: Rows, values: Values) -> float:
    z = np.array(state["estimates"][state["chosen"]])
    posterior, warp = _condition(state, processes, rows, values)
    return posterior.negative_log_likelihood() - warp.log_jacobian + z @ z / 2


def _fit_once(
    state: dict[str, Any],
    processes: list[Process],
    rows: Rows,
    values: Values,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Continue from the last estimate; at times also restart, and refit every process."""
    is_early = len(rows) < FEW_SAMPLES
    is_thorough = state["count"] % (2 if is_early else 3) == 0
    losses, points = np.full(len(processes), np.inf), list(state["estimates"])
    for index, process in enumerate(processes):
        if is_early or is_thorough or index == state["chosen"]:
            starts = [] if points[index] is None else [(np.array(points[index]), N_STEPS)]
            if is_thorough:
                starts.append((process.guess(rows, values, rng), 2 * N_STEPS))
            losses[index], z = process.map_fit(rows, values, starts)
            points[index] = z.round(4).tolist()
    losses += [process.penalty for process in processes]
    return {"count": state["count"] + 1, "chosen": int(losses.argmin()), "estimates": points}


def _suits(state: dict[str, Any], processes: list[Process], n_samples: int) -> bool:
    """Tell whether `state`, which may come from a file, belongs to these processes and data."""
    try:
        points = [np.array(z, dtype=float) for z in state["estimates"]]
        return (
            [z.shape for z in points] == [(process.n_parameters,) for process in processes]
            and all(np.isfinite(z).all() for z in points)
            and all(type(error) is float and np.isfinite(error) for error in [] + state["errors"])
            and type(state["count"]) is type(state["chosen"]) is int
            and 0 <= state["chosen"] < len(processes)
            and state["n_samples"] <= n_samples
        )
    except (KeyError, TypeError, ValueError):
        return False


def select(values: Values, most: int) -> NDArray[np.int64]:
    """Return the indices of at most `most` samples: the lowest, the latest, and others evenly."""
    if len(values) <= most:
        return np.arange(len(values))
    chosen = np.zeros(len(values), dtype=bool)
    chosen[np.argsort(values, kind="stable")[: most // 2]] = True
    chosen[np.flatnonzero(~chosen)[-(most // 3) :]] = True
    others = np.flatnonzero(~chosen)
    chosen[others[np.linspace(0, len(others) - 1, most - chosen.sum()).astype(int)]] = True
    return np.flatnonzero(chosen)

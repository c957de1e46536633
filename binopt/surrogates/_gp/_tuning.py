"""When the hyperparameters are tuned, from which starts, and on which samples.

The state is JSON data: "z" for each reading of the rows, the reading "chosen", the "count" of
tunings so far, and the "n_samples" of the last.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.space import Rows, Seed, Values
from binopt.surrogates._gp._process import Process

TUNING_SAMPLES = 300, 1000  # the most, as a rule; and in a large space, whose structure takes more
MAX_TUNING_NUMBERS = 2 * 10**6  # in those samples' rows
GROWTH = 1.15  # of the data, between one tuning and the next
N_STEPS = 15  # of a tuning that goes on from the last one; a fresh start gets twice as many
DOUBT = 5.0  # nats that another reading of the rows must gain, as it has more to tune
YOUNG = 100  # samples; until then the evidence shifts enough to be worth frequent fresh starts


def tuned(
    last: dict[str, Any],
    processes: list[Process],
    rows: Rows,
    values: Values,
    random_state: Seed,
    room: int = 0,
) -> dict[str, Any]:
    """Return the hyperparameters for this data, given those of the `last` fit.

    In a large space, `room` is the number of samples that the posterior takes.
    """
    n, tuning, noisy = len(values), last, processes[0].noisy
    is_warm = _suits(last, processes, n)
    if is_warm and n < max(last["n_samples"] + 3, last["n_samples"] * GROWTH):
        return last
    seed = int(np.random.default_rng(random_state).integers(2**32))
    rng = np.random.default_rng([seed, n])
    most = int(np.clip(min(room, MAX_TUNING_NUMBERS // rows.shape[1]), *TUNING_SAMPLES))
    # With noise the lowest values are the luckiest, and would make the noise look smaller.
    used = rng.permutation(np.arange(n) if noisy else select(values, most))[:most]
    sizes = [len(used)]
    if not is_warm:
        tuning = {"count": 0, "chosen": 0, "z": [None] * len(processes)}
    if not is_warm or n > 2 * last["n_samples"]:
        # Starts are cheap on part of the data, where the evidence also has fewer peaks.
        sizes = [size for size in (40, 60, 90, 150) if size < len(used)] + sizes
    for size in sizes:
        tuning = _tune_once(tuning, processes, rows[used[:size]], values[used[:size]], rng)
    if is_warm and not noisy and most < min(n, room):
        # A selection lacks the results that led the search to its designs, and so passes for
        # rougher than the objective is. The fuller data of the posterior has the last word.
        fuller = select(values, room)
        better = min(last, tuning, key=lambda t: _loss(t, processes, rows[fuller], values[fuller]))
        tuning = better | {"count": tuning["count"]}
    return tuning | {"n_samples": n}


def _loss(tuning: dict[str, Any], processes: list[Process], rows: Rows, values: Values) -> float:
    z = np.array(tuning["z"][tuning["chosen"]])
    posterior, warp = processes[tuning["chosen"]].condition(rows, values, z)
    return posterior.surprise() - warp.log_jacobian + z @ z / 2


def _tune_once(
    tuning: dict[str, Any],
    processes: list[Process],
    rows: Rows,
    values: Values,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Tune on from the last hyperparameters, and at times from fresh ones and for all readings."""
    is_young = len(rows) < YOUNG
    is_thorough = tuning["count"] % (2 if is_young else 3) == 0
    losses, points = np.full(len(processes), np.inf), list(tuning["z"])
    for index, process in enumerate(processes):
        if is_young or is_thorough or index == tuning["chosen"]:
            starts = [] if points[index] is None else [(np.array(points[index]), N_STEPS)]
            if is_thorough:
                starts.append((process.guess(rows, values, rng), 2 * N_STEPS))
            losses[index], z = process.tune(rows, values, starts)
            points[index] = z.round(4).tolist()
    losses[1:] += DOUBT
    return {"count": tuning["count"] + 1, "chosen": int(losses.argmin()), "z": points}


def _suits(tuning: dict[str, Any], processes: list[Process], n_samples: int) -> bool:
    """Tell whether `tuning`, which may come from a file, belongs to these processes and data."""
    try:
        points = [np.array(z, dtype=float) for z in tuning["z"]]
        return (
            [z.shape for z in points] == [(process.n_parameters,) for process in processes]
            and all(np.isfinite(z).all() for z in points)
            and type(tuning["count"]) is type(tuning["chosen"]) is int
            and 0 <= tuning["chosen"] < len(processes)
            and tuning["n_samples"] <= n_samples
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

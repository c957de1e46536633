"""How far to trust the outputs' prediction of a score over the score's own model.

This is stacking (Wolpert 1992), by least squares on errors out of sample: both models predict each
result before they learn from it. All differences are in standard deviations of the score's model.
"""

from typing import NamedTuple

import numpy as np

# All from our own tuning.
MAX_DEVIATION = 6.0
N_RECORDS, MEMORY = 40, 0.93  # a record's weight shrinks by this factor with each later one
PRIOR_WEIGHT, PRIOR_COUNT = 0.6, 2.0


class Stack(NamedTuple):
    """The score's error is about ``weight * (difference + bias)``, with the deviation `spread`."""

    weight: float
    bias: float
    spread: float


def stack(records: list[list[float]]) -> Stack:
    """Fit to records of (result − score's prediction, outputs' prediction − score's prediction)."""
    pairs = np.reshape(records, (-1, 2))
    shares = MEMORY ** np.arange(len(pairs))[::-1]
    means = shares @ pairs / (shares.sum() + PRIOR_COUNT)
    (errors, both), (_, differences) = (pairs - means).T * shares @ (pairs - means)
    weight = np.clip((both + PRIOR_COUNT * PRIOR_WEIGHT) / (differences + PRIOR_COUNT), 0, 1)
    left = errors - 2 * weight * both + weight**2 * differences
    spread = np.sqrt(min(1, (left + PRIOR_COUNT) / (errors + PRIOR_COUNT)))
    return Stack(float(weight), float(means[0] - means[1]), float(spread))

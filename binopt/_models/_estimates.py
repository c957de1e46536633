"""The best estimate of each told design's loss under noise."""

import numpy as np
from numpy.typing import NDArray

from binopt._study import median_deviation
from binopt.space import Values

# Our own choice: about four standard deviations. The spread of all values bounds the noise.
BEYOND_NOISE = 6.0  # median deviations


def noise_bound(losses: Values) -> float:
    """Return a difference between two losses that noise alone would hardly ever cause."""
    return 4 * BEYOND_NOISE * median_deviation(losses[~np.isnan(losses)] / 4)


def measured(losses: Values, repeats: list[list[int]]) -> Values:
    """Return the median of each design's losses, which one faulty measurement does not move."""
    medians = losses.copy()
    for group in repeats:
        medians[group] = 2 * np.median(losses[group] / 2)
    return medians


def contradicted(predicted: Values, losses: Values, repeats: list[list[int]]) -> NDArray[np.bool_]:
    """Return where a prediction is further from the measurements than noise can explain.

    A smooth model cannot follow one design that is far better than all others.
    """
    return np.abs(predicted / 2 - measured(losses, repeats) / 2) > noise_bound(losses) / 2


def estimates(predicted: Values, losses: Values, repeats: list[list[int]]) -> Values:
    """Return the predictions, or the measurements where they contradict them; NaN for a failure."""
    use_measured = np.isnan(losses) | contradicted(predicted, losses, repeats)
    return np.where(use_measured, measured(losses, repeats), predicted)

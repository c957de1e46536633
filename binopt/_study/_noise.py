"""What repeated evaluations of a design say about its value, and about the noise."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from binopt._study._outliers import median_deviation
from binopt.space import Values

# Our own choice. Where repeats scatter less, the noise does not change which designs lead.
NOISE_SHARE = 0.05  # of the spread of all values


def group_indices(keys: Iterable[Hashable], values: Values) -> list[list[int]]:
    """Return the indices of each design's evaluations, without the failures."""
    groups = defaultdict(list)
    for index, (key, failed) in enumerate(zip(keys, np.isnan(values).tolist(), strict=True)):
        if not failed:
            groups[key].append(index)
    return list(groups.values())


def repeat_means(values: Values, repeats: list[list[int]]) -> Values:
    """Return the values, with those of each group of `repeats` replaced by their mean."""
    means = values.copy()
    for group in repeats:
        own = values[group]
        mean = np.sum(own / len(own), axis=0)  # which cannot overflow
        means[group] = np.where((own == own[0]).all(axis=0), own[0], mean)
    return means


def shows_noise(values: Values, repeats: list[list[int]]) -> bool:
    """Tell whether the pooled standard deviation of the `repeats` is large enough to matter."""
    if not repeats:
        return False
    residuals = (values / 4 - repeat_means(values, repeats) / 4)[np.concatenate(repeats)]
    deviation = np.hypot.reduce(residuals) / (len(residuals) - len(repeats)) ** 0.5
    return bool(deviation > NOISE_SHARE * median_deviation(values[~np.isnan(values)] / 4))

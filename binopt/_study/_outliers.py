"""Robust measures of spread, which find the values that lie far from all others."""

import numpy as np

from binopt.space import Values

OUTLIER_GAP = 30.0  # in median deviations: a wider gap between sorted values sets outliers apart


def median_deviation(values: Values) -> float:
    """Return the median absolute deviation (MAD) of the distinct values."""
    distinct = np.unique(values)
    return float(np.median(np.abs(distinct - np.median(distinct))))


def relative_gaps(values: Values) -> Values:
    """Return the gaps between sorted distinct values, in units of their `median_deviation`."""
    with np.errstate(over="ignore"):
        return np.diff(values) / (median_deviation(values) or 1.0)

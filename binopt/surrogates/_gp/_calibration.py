"""The factor by which the deviations are scaled, so that they match errors out of sample.

A MAP fit to few samples explains them too well, and a search picks the designs on which the model
errs. So each result is predicted by hyperparameters that were fitted without it (prequential
validation; Dawid 1984), and the factor is the root mean square of the standardised errors.
"""

import numpy as np

# All from our own tuning, for a coverage of about 95% within two deviations.
N_ERRORS = 40  # the latest, which are kept
MAX_ERROR = 5.0  # so that one outlier does not widen all intervals
PRIOR_FACTOR, PRIOR_COUNT = 1.4, 4  # as if so many errors of that size had been seen


def deviation_factor(errors: list[float]) -> float:
    """Return the factor for these errors, each in units of its predicted deviation."""
    squares = np.minimum(np.square(errors), MAX_ERROR**2)
    total = squares.sum() + PRIOR_COUNT * PRIOR_FACTOR**2
    return float(np.sqrt(total / (len(errors) + PRIOR_COUNT)))

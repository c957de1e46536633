"""The normal priors of the built-in hyperparameters.

None comes from a paper. They are heuristics from our own tuning on the benchmarks, for targets of
unit variance and features of about unit length.
"""

import math
from typing import NamedTuple


class Normal(NamedTuple):
    """A normal prior of a hyperparameter.

    Attributes
    ----------
    mean, std : float
    is_roughness : bool, default=False
        Whether high values let the term fit noise. Under noise the prior is then lowered.
    """

    mean: float
    std: float
    is_roughness: bool = False


# The observations
LOG_NOISE, LOG_NOISE_IF_NOISY = Normal(-6, 2), Normal(-1, 1)
SKEW = Normal(0, 1)
# Among this many sites all designs are far apart, so a rough function cannot be told from noise.
MIN_SITES_TO_SMOOTH = 8
SMOOTHING_SHIFT, SMOOTHING_SCALE = -0.7, 0.45  # of the mean and the std of a roughness prior

# The encodings
CATEGORY_SIGNAL = Normal(0, 1)
LOGIT_SIGNAL_SHARE = Normal(1, 1.5)
LOG_RELEVANCE = Normal(0, 1)  # of each principal component of the descriptors
LOG_CATEGORY_LENGTH = Normal(0, 0.3)
NUMBER_SIGNAL = Normal(0, 0.7)
NUMBER_LENGTH = Normal(0, 1.5)
LOG_SITE_WEIGHT = Normal(0, 1, is_roughness=True)
LOG_BLOCK_WEIGHT = Normal(0, 1)

# The terms. Priors of variances are wide, so that the data can switch a term off.
LOG_RBF_VARIANCE = Normal(-1, 2.5)
LOG_FEATURE_VARIANCE = Normal(-2, 2.5)  # of each term that is linear in some features
LOG_WINDOW_VARIANCE = Normal(-3, 2.5)
LOG_RESIDUAL_VARIANCE = Normal(-3, 1.3)
LOG_SITE_PRECISION = Normal(0.2, 1.2, is_roughness=True)  # a precision is 1 / length scale²
LOG_PATTERN_PRECISION = Normal(-0.3, 1, is_roughness=True)
LOG_INVARIANT_PRECISION = Normal(1.2, 1, is_roughness=True)
LOG_PATTERN_SITE_PRECISION = Normal(-2, 1.5, is_roughness=True)

# The spectrum
OUTSIDE_SIGNAL = Normal(0, 1)
TILT = Normal(0, 0.7)
LOG_SATURATION = Normal(0, 1.5)
LOG_FREQUENCY_WEIGHT = Normal(0, 1)

# The pair statistics
LOG_LAYER_WEIGHT = Normal(0, 0.7)
LOG_PAIR_WEIGHT = Normal(0, 1)
LOG_MEAN_WEIGHT = Normal(0, 1.5)

# A table is a space of a few separate factors, some of them categorical. It is searched with few
# results, which cannot fix a hyperparameter, so these narrower priors replace those above. They
# expect mostly main effects.
IN_A_TABLE = {
    "log_site_weights": Normal(0, 0.3),
    "RBF.log_variance": Normal(-0.7, 1),
    "RBF.log_precision": Normal(0.5, 0.6, is_roughness=True),
    "Polynomial.log_linear": Normal(-0.5, 1),
    "Polynomial.log_quadratic": Normal(-2.5, 1),
}


def log_factor_weight(n_levels: int | None) -> Normal:
    """Return the prior of a block's weight in a table: more categories make a larger difference."""
    return Normal(0.7 * math.log(4 if n_levels is None else min(n_levels, 16)), 0.5)


def logit_descriptor_share(n_levels: int) -> Normal:
    """Trust descriptors little at first, unless there are too many categories to try each."""
    return Normal(math.log(min(n_levels, 200) / 48), 1.5)

"""The part of a table's values that is repeatable, but that no other design predicts (a nugget)."""

import numpy as np

from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._encodings import Encoding, is_table
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._term import Designs, Gradient, Term, scaled_exp

PRECISION = 200.0  # so high that only nearly equal designs are correlated


class Residual(Term):
    """A squared exponential kernel with a very short length scale, for tables of factors.

    Unlike noise, it leaves no doubt about a design that has been evaluated.
    """

    def __init__(self, blocks: list[Encoding], parameters: Parameters) -> None:
        self.applies = is_table(blocks)
        if self.applies:
            self._variance = parameters.scalar("log_variance", _priors.LOG_RESIDUAL_VARIANCE)

    def cross(self, a: Designs, b: Designs) -> Array:
        return scaled_exp(-PRECISION * a.site_distances(b), a.theta[self._variance])

    def diagonal(self, a: Designs) -> Array:
        return np.full(len(a), np.exp(a.theta[self._variance]))

    def gradient(self, a: Designs, d_gram: Array, gradient: Gradient) -> None:
        d_exponent = d_gram * self.cross(a, a)
        gradient.theta[self._variance] += d_exponent.sum()
        gradient.site_distances -= PRECISION * d_exponent

"""The squared exponential kernel on the site features (Rasmussen and Williams, eq. 4.9)."""

import numpy as np

from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._encodings import Encoding
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._term import Designs, Gradient, Term, scaled_exp


class RBF(Term):
    """``variance * exp(-precision * |s - s'|² / 2)``: any smooth function of the sites."""

    def __init__(self, blocks: list[Encoding], parameters: Parameters) -> None:
        self._variance = parameters.scalar("log_variance", _priors.LOG_RBF_VARIANCE)
        self._precision = parameters.scalar("log_precision", _priors.LOG_SITE_PRECISION)

    def cross(self, a: Designs, b: Designs) -> Array:
        return a.cached(self._cross, b)

    def diagonal(self, a: Designs) -> Array:
        return np.full(len(a), np.exp(a.theta[self._variance]))

    def gradient(self, a: Designs, d_gram: Array, gradient: Gradient) -> None:
        d_exponent = d_gram * self.cross(a, a)
        gradient.theta[self._variance] += d_exponent.sum()
        d_distances = -np.exp(a.theta[self._precision]) * d_exponent
        gradient.theta[self._precision] += np.vdot(d_distances, a.site_distances(a))
        gradient.site_distances += d_distances

    def _cross(self, a: Designs, b: Designs) -> Array:
        exponent = -np.exp(a.theta[self._precision]) * a.site_distances(b)
        return scaled_exp(exponent, a.theta[self._variance])

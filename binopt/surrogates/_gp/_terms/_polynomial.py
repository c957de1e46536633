"""A dot product kernel of degree two on the site features (Rasmussen and Williams, sec. 4.2.2)."""

import numpy as np

from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._encodings import Encoding
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._term import Designs, Gradient, Term


class Polynomial(Term):
    """``linear * s·s' + quadratic * (s·s')²``: main effects, and interactions of two sites."""

    def __init__(self, blocks: list[Encoding], parameters: Parameters) -> None:
        self._linear = parameters.scalar("log_linear", _priors.LOG_FEATURE_VARIANCE)
        self._quadratic = parameters.scalar("log_quadratic", _priors.LOG_FEATURE_VARIANCE)

    def cross(self, a: Designs, b: Designs) -> Array:
        return self._polynomial(a.site_products(b), a.theta)

    def diagonal(self, a: Designs) -> Array:
        return self._polynomial(a.site_squares, a.theta)

    def gradient(self, a: Designs, d_gram: Array, gradient: Gradient) -> None:
        linear, quadratic = np.exp(a.theta[[self._linear, self._quadratic]])
        products = a.site_products(a)
        weighted = d_gram * products
        gradient.theta[self._linear] += linear * weighted.sum()
        gradient.theta[self._quadratic] += quadratic * np.vdot(weighted, products)
        gradient.site_products += linear * d_gram + 2 * quadratic * weighted

    def _polynomial(self, products: Array, theta: Array) -> Array:
        result = np.exp(theta[self._quadratic]) * products
        result += np.exp(theta[self._linear])
        result *= products
        return result

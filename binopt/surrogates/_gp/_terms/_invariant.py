"""A kernel that is invariant under a group, by summing over it (Haasdonk and Burkhardt 2007)."""

from collections.abc import Iterator

import numpy as np

from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._encodings import Encoding
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._term import Designs, Gradient, Term, scaled_exp


class Invariant(Term):
    """A squared exponential kernel between one design and each equivalent form of the other.

    It applies where the space's `canonical` makes shifted or reflected designs equivalent.
    """

    def __init__(self, blocks: list[Encoding], parameters: Parameters) -> None:
        self._blocks, self._n_sites = blocks, sum(block.n_sites for block in blocks)
        self.applies = len(blocks[0].images) > 1
        if self.applies:
            self._variance = parameters.scalar("log_variance", _priors.LOG_RBF_VARIANCE)
            self._precision = parameters.scalar("log_precision", _priors.LOG_INVARIANT_PRECISION)

    def cross(self, a: Designs, b: Designs) -> Array:
        total = np.zeros((len(a), len(b)), a.theta.dtype)
        for exponent in self._exponents(a, b):
            total += scaled_exp(exponent, a.theta[self._variance])
        return total

    def diagonal(self, a: Designs) -> Array:
        forms = a.cached(self._forms)
        exponents = np.vecdot(forms, forms[0]) - np.vecdot(forms[0], forms[0])
        return scaled_exp(exponents, a.theta[self._variance]).sum(axis=0)

    def gradient(self, a: Designs, d_gram: Array, gradient: Gradient) -> None:
        for exponent in self._exponents(a, a):
            d_exponent = d_gram * scaled_exp(exponent.copy(), a.theta[self._variance])
            gradient.theta[self._variance] += d_exponent.sum()
            gradient.theta[self._precision] += np.vdot(d_exponent, exponent)

    def _forms(self, a: Designs) -> Array:
        """Return the scaled features as (images, designs, features), the identity first."""
        pairs = zip(self._blocks, a.values, strict=True)
        points = [block.fixed_points(own[block.images]).swapaxes(1, 2) for block, own in pairs]
        forms = np.concatenate(
            [p.reshape(*p.shape[:2], -1) for p in points], 2, dtype=a.theta.dtype
        )
        return forms * np.sqrt(np.exp(a.theta[self._precision]) / self._n_sites)

    def _exponents(self, a: Designs, b: Designs) -> Iterator[Array]:
        own, others = a.cached(self._forms)[0], b.cached(self._forms)
        squares = (np.vecdot(own, own)[:, None] + np.vecdot(others[0], others[0])) / 2
        return (own @ form.T - squares for form in others)

"""The kernel: a constant, which stands for the unknown mean, plus a sum of terms."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from binopt.space import Block, Rows
from binopt.surrogates._gp._encodings import encoding_of
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._sites import Sites
from binopt.surrogates._gp._term import Designs, Gradient, Term
from binopt.surrogates._gp._terms._pair_statistics import PairStatistics
from binopt.surrogates._gp._terms._polynomial import Polynomial
from binopt.surrogates._gp._terms._rbf import RBF
from binopt.surrogates._gp._terms._residual import Residual
from binopt.surrogates._gp._terms._spectrum import Spectrum
from binopt.surrogates._gp._terms._windows import Windows

Terms: TypeAlias = Sequence[type[Term]]
DEFAULT_KERNEL: Terms = (RBF, Polynomial, Residual, Windows, Spectrum, PairStatistics)


class Kernel:
    """The covariance function of rows that code these blocks."""

    def __init__(self, blocks: Sequence[Block], terms: Terms, parameters: Parameters) -> None:
        ends = np.cumsum([block.n_columns for block in blocks])
        self.encodings = [
            encoding_of(block, slice(end - block.n_columns, end), parameters.within(f"block{i}"))
            for i, (block, end) in enumerate(zip(blocks, ends, strict=True))
        ]
        self._sites = Sites(self.encodings, parameters)
        built = (term(self.encodings, parameters.within(term.__name__)) for term in terms)
        self.terms = [term for term in built if term.applies]

    def designs(self, rows: Rows, theta: Array) -> Designs:
        """Decode rows for the other methods, which then compute in the precision of θ."""
        values = [encoding.read(rows, theta.dtype) for encoding in self.encodings]
        return Designs(values, theta, self._sites)

    def guess(self, a: Designs, targets: Array, rng: np.random.Generator) -> Array:
        """Return `a.theta` with random starts where the marginal likelihood has many maxima."""
        theta = a.theta.copy()
        for encoding, values in zip(self.encodings, a.values, strict=True):
            encoding.guess(values, targets, theta, rng)
        return theta

    def cross(self, a: Designs, b: Designs) -> Array:
        total = np.ones((len(a), len(b)), a.theta.dtype)
        for term in self.terms:
            total += term.cross(a, b)
        a.forget_pairs()
        return total

    def diagonal(self, a: Designs) -> Array:
        return sum((term.diagonal(a) for term in self.terms), np.ones(len(a), a.theta.dtype))

    def gram(self, designs: Designs, theta: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Return the Gram matrix under θ, and the map from a gradient in it to that in θ."""
        a = replace(designs, theta=theta)
        total = np.ones((len(a), len(a)), theta.dtype)
        for term in self.terms:
            total += term.gram(a)

        def backward(d_gram: Array) -> Array:
            gradient = Gradient(np.zeros(len(theta)), np.zeros_like(total), np.zeros_like(total))
            for term in self.terms:
                term.gradient(a, d_gram, gradient)
            return gradient.through_sites(a)

        return total, backward

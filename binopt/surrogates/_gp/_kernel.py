"""The kernel: a constant, which stands for the unknown mean, plus a sum of terms."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from binopt.space import Block, Rows
from binopt.surrogates._gp._encodings import Encoding, encoding_of
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._sites import Sites
from binopt.surrogates._gp._symmetry import Symmetry
from binopt.surrogates._gp._term import Designs, Gradient, Term
from binopt.surrogates._gp._terms._invariant import Invariant
from binopt.surrogates._gp._terms._pair_statistics import PairStatistics
from binopt.surrogates._gp._terms._polynomial import Polynomial
from binopt.surrogates._gp._terms._rbf import RBF
from binopt.surrogates._gp._terms._residual import Residual
from binopt.surrogates._gp._terms._spectrum import Spectrum
from binopt.surrogates._gp._terms._windows import Windows

Terms: TypeAlias = Sequence[type[Term]]
DEFAULT_KERNEL: Terms = (
    RBF,
    Polynomial,
    Residual,
    Windows,
    Spectrum,
    PairStatistics,
    Invariant,
)


class Kernel:
    """The covariance function of rows that code these blocks."""

    def __init__(
        self,
        blocks: Sequence[Block],
        terms: Terms,
        parameters: Parameters,
        symmetry: Symmetry | None = None,
    ) -> None:
        identity = np.arange(sum(block.n_sites for block in blocks))
        sources, group = map(np.array, symmetry or (identity, [identity]))
        self.encodings: list[Encoding] = []
        column = site = 0
        for index, block in enumerate(blocks):
            columns = slice(column, column + block.n_columns)
            images = group[:, site : site + block.n_sites] - site
            self.encodings += [
                encoding_of(block, columns, images, parameters.within(f"block{index}"))
            ]
            column, site = columns.stop, site + block.n_sites
        self._sites = Sites(self.encodings, sources, parameters)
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

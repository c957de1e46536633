"""Matches of small windows, for objectives that are sums of local effects."""

import numpy as np

from binopt._jit import cached_njit
from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._encodings import MIN_PATTERN_SITES, Categories, Encoding
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._term import Designs, Gradient, Term


class Windows(Term):
    """The share of the windows of a categorical block in which two designs agree.

    A window starts at every site, and wraps round the edges. Each shape has its own variance.
    """

    def __init__(self, blocks: list[Encoding], parameters: Parameters) -> None:
        self._shapes = [
            (index, block.n_levels, _window_sites(block.shape, sides))
            for index, block in enumerate(blocks)
            if isinstance(block, Categories) and block.n_sites >= MIN_PATTERN_SITES
            for sides in _window_shapes(block)
        ]
        self.applies = bool(self._shapes)
        prior = _priors.LOG_WINDOW_VARIANCE
        self._variances = parameters.vector("log_variances", prior, len(self._shapes))

    def cross(self, a: Designs, b: Designs) -> Array:
        total = np.zeros((len(a), len(b)), a.theta.dtype)
        pairs = zip(a.cached(self._codes), b.cached(self._codes), strict=True)
        for variance, (codes, others) in zip(np.exp(a.theta[self._variances]), pairs, strict=True):
            add_matches(total, codes, others, variance / len(codes))
        return total

    def diagonal(self, a: Designs) -> Array:
        return np.full(len(a), np.exp(a.theta[self._variances]).sum())

    def gram(self, a: Designs) -> Array:
        return (np.exp(a.theta[self._variances]) @ self._matches(a)).reshape(len(a), -1)

    def gradient(self, a: Designs, d_gram: Array, gradient: Gradient) -> None:
        d_variances = self._matches(a) @ d_gram.ravel()
        gradient.theta[self._variances] += np.exp(a.theta[self._variances]) * d_variances

    def _matches(self, a: Designs) -> Array:
        """Return the share of matching windows, as (shapes, pairs of designs)."""
        if self not in a.constants:
            shares = np.zeros((len(self._shapes), len(a), len(a)), a.theta.dtype)
            for share, codes in zip(shares, self._codes(a), strict=True):
                add_matches(share, codes, codes, shares.dtype.type(1 / len(codes)))
            a.constants[self] = shares.reshape(len(shares), -1)
        return a.constants[self]

    def _codes(self, a: Designs) -> list[Array]:
        """Return a hash of the contents of each window, as (windows, designs) for each shape."""
        result = []
        for index, n_levels, members in self._shapes:
            levels = a.values[index].astype(np.int16)
            codes = levels[members[0]]
            for sites in members[1:]:
                codes *= np.int16(n_levels % 2**14 | 1)  # odd, so that overflow drops no site
                codes += levels[sites]
            result.append(codes)
        return result


def _window_shapes(block: Categories) -> list[Array]:
    """Return runs along the longest axis, pairs along the others, and a square if there is room."""
    longest, *others = np.eye(len(block.shape), dtype=int)[np.argsort(block.shape)[::-1]]
    extents = [longest, 2 * longest, *others, *(longest + axis for axis in others[:1])]
    if block.n_levels == 2:
        extents.append(4 * longest)
    return [extent + 1 for extent in extents if (extent < block.shape).all()]


def _window_sites(shape: tuple[int, ...], sides: Array) -> Array:
    """Return the flat indices of the sites, as (sites of a window, windows)."""
    inside = np.indices(tuple(sides)).reshape(len(sides), -1, 1)
    places = np.indices(shape).reshape(len(sides), 1, -1) + inside
    return np.ravel_multi_index(tuple(places), shape, mode="wrap")


@cached_njit(nogil=True)
def add_matches(total: Array, codes: Array, others: Array, weight: Array) -> None:
    """Add `weight` for each window in which a design and another have the same contents.

    Consecutive designs of a search differ in few windows, so only those update the counts.
    """
    n = others.shape[1]
    padded = np.zeros((len(others), -(-n // 128) * 128), np.int16)  # to whole SIMD registers
    padded[:, :n] = others
    counts = np.zeros(padded.shape[1], np.int16)
    for i in range(codes.shape[1]):
        for window in range(len(codes)):
            new, old = codes[window, i], codes[window, i - 1]
            if i == 0:
                for j in range(len(counts)):
                    counts[j] += np.int16(padded[window, j] == new)
            elif new != old:
                for j in range(len(counts)):
                    counts[j] += np.int16(padded[window, j] == new)
                    counts[j] -= np.int16(padded[window, j] == old)
        for j in range(n):
            total[i, j] += weight * np.float32(counts[j])

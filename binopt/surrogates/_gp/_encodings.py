"""From the sites of a block to numbers. Arrays are (sites, designs), for the compiled loops.

The value at a site has a point (an embedding, in which similar values are close), a signal (one
number, such as a refractive index) and a length (its extent in a sequence). All three are learnt.
Each row of `images` permutes the block's sites into an equivalent design.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import helmert

from binopt.space import Block, Categorical, Rows
from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._parameters import Array, Backward, Parameters, no_gradient, root_softmax

MIN_PATTERN_SITES = 6  # a smaller block is a few separate factors, not a sequence or a mask
MAX_EMBEDDED_SIGNALS = 8  # the signals of more categories would fit any small set of results
MAX_VERTICES = 16, 128  # of an exact simplex: in any block, and over all sites of a small one


class Categories:
    """The encoding of a categorical block. Its values are the indices of the categories.

    A category's point joins three parts, with learnt shares: a vertex of a simplex, which sets it
    apart from all others; its descriptors; and its signal.
    """

    def __init__(
        self, block: Categorical, columns: slice, images: Array, parameters: Parameters
    ) -> None:
        self.shape, self.n_sites, self.n_levels = block.shape, block.n_sites, len(block.codes)
        self._block, self._columns, self.images = block, columns, images
        width = min(MAX_VERTICES[1] // self.n_sites, 2**20 // self.n_levels)
        self.vertices = _simplex(self.n_levels, max(MAX_VERTICES[0], width))
        n_learnt = self.n_levels * (self.n_sites >= MIN_PATTERN_SITES)
        self._learns_signal = n_learnt > 2
        n_signals = n_learnt * self._learns_signal
        self._signals = parameters.vector("signals", _priors.CATEGORY_SIGNAL, n_signals)
        self._lengths = parameters.vector("log_lengths", _priors.LOG_CATEGORY_LENGTH, n_learnt)
        self._embeds_signal = self._learns_signal and self.n_levels <= MAX_EMBEDDED_SIGNALS
        prior = _priors.LOGIT_SIGNAL_SHARE
        self._signal_share = parameters.vector("logit_signal", prior, int(self._embeds_signal))

        descriptors = block.descriptors
        if descriptors is None or self.n_levels <= 2:
            descriptors = np.empty((self.n_levels, 0))
        sizes, n = np.sqrt(np.mean(descriptors**2, axis=0)), descriptors.shape[1]
        prior = _priors.logit_descriptor_share(self.n_levels)
        self._descriptor_share = parameters.vector("logit_descriptors", prior, min(n, 1))
        self._relevances = parameters.vector("log_relevances", _priors.LOG_RELEVANCE, n)
        self._log_sizes = np.log(sizes / sizes.sum())
        self._table = np.hstack([self.vertices, descriptors / sizes])
        extra_parts = 1 + np.arange(n + self._embeds_signal)
        self._part_of_column = np.append(np.zeros(self.vertices.shape[1], int), extra_parts)

    def read(self, rows: Rows, dtype: np.dtype) -> Array:
        levels = self._block.decode(rows[:, self._columns])
        return np.minimum(levels.T, self.n_levels - 1, order="C")

    def fixed_points(self, levels: Array) -> Array:
        return self.vertices.take(levels, axis=0)

    def points(self, levels: Array, theta: Array) -> tuple[Array, Backward]:
        if not self._part_of_column.any():
            return self.vertices.astype(theta.dtype).take(levels, axis=0), no_gradient
        described = theta[self._descriptor_share] + theta[self._relevances] + self._log_sizes
        roots, to_logits = root_softmax(np.concatenate([[0], described, theta[self._signal_share]]))
        table = self._table
        if self._embeds_signal:
            signals, back_to_signals = self._standard_signals(theta)
            table = np.column_stack([table, signals])
        points = (table * roots[self._part_of_column]).astype(theta.dtype).take(levels, axis=0)

        def backward(d_points: Array, d_theta: Array) -> None:
            d_logs = np.einsum("snd,snd->d", d_points, points)
            d_logits = to_logits(np.bincount(self._part_of_column, d_logs))
            d_described = d_logits[1 : 1 + len(described)]
            d_theta[self._relevances] += d_described
            d_theta[self._descriptor_share] += d_described.sum()
            if self._embeds_signal:
                d_theta[self._signal_share] += d_logits[-1]
                back_to_signals(self._sum(levels, d_points[..., -1]) * roots[-1], d_theta)

        return points, backward

    def signal(self, levels: Array, theta: Array) -> tuple[Array, Backward]:
        if not self._learns_signal:
            return self.vertices[:, 0].astype(theta.dtype).take(levels), no_gradient
        signals, backward = self._standard_signals(theta)
        return signals.take(levels), lambda d, d_theta: backward(self._sum(levels, d), d_theta)

    def length(self, levels: Array, theta: Array) -> tuple[Array, Backward]:
        table = np.exp(theta[self._lengths] - theta[self._lengths].mean())

        def backward(d_lengths: Array, d_theta: Array) -> None:
            d_logs = self._sum(levels, d_lengths) * table
            d_theta[self._lengths] += d_logs - d_logs.mean()

        return table.take(levels), backward

    def guess(self, levels: Array, targets: Array, theta: Array, rng: np.random.Generator) -> None:
        """Start θ at signals near the categories' main effects, and lengths in proportion."""
        if self.n_sites < MIN_PATTERN_SITES:
            return
        signals = self.vertices[:, 0]
        if self._learns_signal:
            effects = self._sum(levels, np.broadcast_to(targets - targets.mean(), levels.shape))
            signals = 0.7 * effects / (effects.std() or 1) + 0.5 * rng.normal(size=self.n_levels)
            theta[self._signals] = signals
        theta[self._lengths] = 0.3 * rng.normal() * (rng.random() < 0.7) * signals

    def _standard_signals(self, theta: Array) -> tuple[Array, Backward]:
        centred = theta[self._signals] - theta[self._signals].mean()
        size = math.sqrt(np.mean(centred**2) + 0.01)
        signals = centred / size

        def backward(d_signals: Array, d_theta: Array) -> None:
            d_centred = (d_signals - signals * np.mean(d_signals * signals)) / size
            d_theta[self._signals] += d_centred - d_centred.mean()

        return signals, backward

    def _sum(self, levels: Array, values: Array) -> Array:
        return np.bincount(levels.ravel(), values.ravel(), self.n_levels)


class Numbers:
    """The encoding of a block of integers or reals. Its values run from −1 to 1."""

    def __init__(self, block: Block, columns: slice, images: Array, parameters: Parameters) -> None:
        self.shape, self.n_sites, self._columns = block.shape, block.n_sites, columns
        self.images = images
        self._gain = parameters.scalar("signal_gain", _priors.NUMBER_SIGNAL)
        self._stretch = parameters.scalar("length_gain", _priors.NUMBER_LENGTH)

    def read(self, rows: Rows, dtype: np.dtype) -> Array:
        return np.ascontiguousarray(2 * rows[:, self._columns].T - 1, dtype)

    def fixed_points(self, codes: Array) -> Array:
        return codes[..., None] * 3**0.5  # of unit variance, like the vertices of categories

    def points(self, codes: Array, theta: Array) -> tuple[Array, Backward]:
        return self.fixed_points(codes), no_gradient

    def signal(self, codes: Array, theta: Array) -> tuple[Array, Backward]:
        def backward(d_signal: Array, d_theta: Array) -> None:
            d_theta[self._gain] += np.vdot(d_signal, codes)

        return theta[self._gain] * codes, backward

    def length(self, codes: Array, theta: Array) -> tuple[Array, Backward]:
        stretch = math.tanh(theta[self._stretch])

        def backward(d_lengths: Array, d_theta: Array) -> None:
            d_theta[self._stretch] += np.vdot(d_lengths, codes) * (1 - stretch**2)

        return 1 + stretch * codes, backward

    def guess(self, codes: Array, targets: Array, theta: Array, rng: np.random.Generator) -> None:
        """Start θ where the numbers are either the signal or the lengths."""
        theta[[self._gain, self._stretch]] = (0, 1.5) if rng.random() < 0.5 else (1, 0)


Encoding = Categories | Numbers


def encoding_of(block: Block, columns: slice, images: Array, parameters: Parameters) -> Encoding:
    if isinstance(block, Categorical):
        return Categories(block, columns, images, parameters)
    return Numbers(block, columns, images, parameters)


def is_table(blocks: Sequence[Block] | Sequence[Encoding]) -> bool:
    """Tell whether the blocks are separate factors, not patterns, and some are categorical."""
    has_categories = any(isinstance(block, Categorical | Categories) for block in blocks)
    return has_categories and all(block.n_sites < MIN_PATTERN_SITES for block in blocks)


def _simplex(n_levels: int, width: int) -> Array:
    """Return the vertices of a regular simplex: unit vectors that are equally far apart."""
    if n_levels > width:  # random directions are only nearly equidistant
        vertices = np.random.default_rng(0).normal(size=(n_levels, width))
    else:
        vertices = -helmert(n_levels).T if n_levels > 1 else np.ones((1, 1))
    return vertices / np.linalg.norm(vertices, axis=1, keepdims=True)

"""The views of a design: candidate kernels, of which each group of outputs takes a weighted sum.

Most views are linear in some features, and give each feature a variance. The rest are kernels on
the whole design.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import fft
from scipy.linalg import block_diag

from binopt.space import Block, Rows
from binopt.surrogates._gp._encodings import MIN_PATTERN_SITES, Encoding, Numbers
from binopt.surrogates._gp._kernel import Kernel
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._term import scaled_exp
from binopt.surrogates._multi._reflection import Reflection, fit_reflections

# All from our own tuning.
MAX_COSINES, MAX_FOURIER = 256, 96  # features of a block; the lowest frequencies are kept
MAX_PATTERNS = 4  # blocks that are read as a sequence or a mask; the largest are kept
MAX_SINGLE_SITES = 32  # with more, only the sites of small blocks have a view each
BLURS = 0, 0.7, 1.5, 3, 6  # of the linear views, in sites
NONLINEAR_BLUR, LEAST_GAIN = 1.0, 0.05  # a frequency that this blur damps further is left out
PRECISIONS = 0.5, 2.0
MAX_DEGREE = 6  # of the polynomial in a single number
# The hyperparameters of an encoding on which a reflection depends.
WAVE_PARAMETERS = "signals", "log_lengths", "signal_gain", "length_gain"


class Family(NamedTuple):
    """Features as (features, designs), and the variance that each view gives to each feature."""

    features: Callable[[list[Array], Array], Array]  # of the sites' values and θ
    profiles: Array  # (views, features)


class Seen(NamedTuple):
    """Some designs, as the views see them."""

    features: Array  # (designs, features)
    points: list[Array]  # (designs, coordinates), of about unit length: as they are, and blurred


class Views:
    """The views of the rows that code these blocks."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        parameters = Parameters()
        self._encodings = encodings = Kernel(blocks, [], parameters).encodings
        largest = sorted(range(len(blocks)), key=lambda i: -encodings[i].n_sites)[:MAX_PATTERNS]
        self._patterns = {
            i: encodings[i] for i in largest if blocks[i].n_sites >= MIN_PATTERN_SITES
        }
        sequences: dict[int, dict[int, Encoding]] = {}
        for index, block in self._patterns.items():
            if max(block.shape) == block.n_sites:
                sequences.setdefault(block.n_sites, {})[index] = block
        n_fixed = len(parameters.priors)
        self._reflections = [
            Reflection(each, parameters.within(f"sequence{n}")) for n, each in sequences.items()
        ]
        self._priors, self.n_parameters = np.array(parameters.priors, float), len(parameters.priors)
        self._is_free = np.arange(self.n_parameters) >= n_fixed
        for index, name in itertools.product(itertools.chain(*sequences.values()), WAVE_PARAMETERS):
            self._is_free[parameters.places.get(f"block{index}.{name}", slice(0))] = True
        self._families = [
            *_single_sites(encodings),
            *itertools.starmap(_cosines, self._patterns.items()),
            *itertools.starmap(_fourier, self._patterns.items()),
            *map(_waves, self._reflections),
        ]
        self.profiles = block_diag(*(each.profiles for each in self._families)).astype(np.float32)
        self.n_views = len(self.profiles) + (2 + len(PRECISIONS)) * (1 + bool(self._patterns))

    def fit(self, rows: Rows, targets: Array, last: Any, rng: np.random.Generator) -> Array:
        """Return the θ under which the sequences' reflections explain `targets` best."""
        if not self._reflections:
            return self._priors[:, 0]
        values, priors, is_free = self._read(rows), self._priors, self._is_free
        return fit_reflections(self._reflections, priors, is_free, values, targets, last, rng)

    def see(self, rows: Rows, theta: Array) -> Seen:
        values, theta = self._read(rows), theta.astype(np.float32)
        features = np.vstack([each.features(values, theta) for each in self._families])
        pairs = zip(self._encodings, values, strict=True)
        sites = np.vstack([_flat(encoding.points(own, theta)[0]) for encoding, own in pairs])
        points = [sites / math.sqrt(sum(map(len, values)))]
        if blurred := [_blurred(block, values[index]) for index, block in self._patterns.items()]:
            points.append(np.vstack(blurred) / math.sqrt(len(blurred)))
        return Seen(features.T.astype(np.float32), [each.T.astype(np.float32) for each in points])

    def nonlinear(self, a: Seen, b: Seen) -> Iterator[Array]:
        """Yield the covariances under linear, quadratic and RBF kernels on each kind of points."""
        for first, second in zip(a.points, b.points, strict=True):
            products = first @ second.T
            yield from (products, products**2)
            exponents = products - np.vecdot(first, first)[:, None] / 2
            exponents -= np.vecdot(second, second) / 2
            yield from (scaled_exp(precision * exponents, 0.0) for precision in PRECISIONS)

    def grams(self, rows: Rows, theta: Array) -> Iterator[Array]:
        """Yield the Gram matrix of each view."""
        seen = self.see(rows, theta)
        features = seen.features - seen.features.mean(axis=0)
        for profile in self.profiles:
            own = features[:, profile > 0]
            yield (own * profile[profile > 0]) @ own.T
        yield from self.nonlinear(seen, seen)

    def _read(self, rows: Rows) -> list[Array]:
        return [encoding.read(rows, np.dtype("float32")) for encoding in self._encodings]


def _single_sites(blocks: list[Encoding]) -> list[Family]:
    is_small = sum(block.n_sites for block in blocks) <= MAX_SINGLE_SITES
    chosen = [(i, b) for i, b in enumerate(blocks) if is_small or b.n_sites < MIN_PATTERN_SITES]
    return list(itertools.starmap(_sites, chosen[:MAX_SINGLE_SITES]))


def _sites(index: int, block: Encoding) -> Family:
    """Return views of each site alone: its category, or a line and a polynomial in its number."""
    is_number, degrees = isinstance(block, Numbers), np.arange(1, MAX_DEGREE + 1)

    def features(values: list[Array], theta: Array) -> Array:
        if is_number:
            return _flat(np.polynomial.legendre.legvander(values[index], MAX_DEGREE)[..., 1:])
        return _flat(block.fixed_points(values[index]))

    profiles = np.array([degrees == 1, 1 / degrees]) if is_number else np.ones(_depth(block))
    return Family(features, np.kron(np.eye(block.n_sites), profiles))


def _cosines(index: int, block: Encoding) -> Family:
    """Return views in which the effect of a site varies more or less smoothly along each axis."""
    squares = _cosine_frequencies(block.shape) ** 2
    kept = np.argsort(squares.sum(axis=1), kind="stable")[: max(1, MAX_COSINES // _depth(block))]
    blurs = np.array(list(itertools.product(BLURS, repeat=min(len(block.shape), 2))))
    blurs = np.pad(blurs, ((0, 0), (0, len(block.shape) - blurs.shape[1])), mode="edge")
    profiles = np.exp(-(blurs**2) @ squares[kept].T / 2)
    profiles[profiles < 1e-6] = 0  # denormal numbers are slow

    def features(values: list[Array], theta: Array) -> Array:
        return _flat(_modes(fft.dctn, block, values[index])[kept])

    return Family(features, np.repeat(profiles, _depth(block), axis=1))


def _blurred(block: Encoding, values: Array) -> Array:
    gains = np.exp(-((_cosine_frequencies(block.shape) * NONLINEAR_BLUR) ** 2).sum(axis=1) / 2)
    kept = gains > LEAST_GAIN
    gains = (gains[kept] / np.linalg.norm(gains)).astype(np.float32)
    return _flat(_modes(fft.dctn, block, values)[kept] * gains[:, None, None])


def _fourier(index: int, block: Encoding) -> Family:
    """Return a view of the amplitude and one of the power at each frequency, and of all powers."""
    frequencies = _frequencies(block.shape, fft.fftfreq)
    places = np.indices(block.shape).reshape(len(block.shape), -1)
    opposite: Any = np.ravel_multi_index(tuple(-places), block.shape, mode="wrap")
    order = np.argsort((frequencies**2).sum(axis=1), kind="stable")
    kept = order[order <= opposite[order]][: max(1, MAX_FOURIER // _depth(block))]

    def features(values: list[Array], theta: Array) -> Array:
        modes = _flat(_modes(fft.fftn, block, values[index])[kept])
        return np.vstack([modes.real, modes.imag, modes.real**2 + modes.imag**2])

    single = np.repeat(np.eye(len(kept)), _depth(block), axis=1)
    powers = np.vstack([single, single.sum(axis=0)])
    return Family(features, block_diag(np.hstack([single, single]), powers))


def _waves(reflection: Reflection) -> Family:
    """Return views of the reflected amplitude and power in narrow bands, and in wide ones."""

    def features(values: list[Array], theta: Array) -> Array:
        real, imag = reflection.amplitudes(values, theta)
        return np.vstack([real, imag, real**2 + imag**2])

    def bands(width: int) -> Array:
        places = np.arange(reflection.n_frequencies)
        return np.maximum(0, 1 - np.abs(places[::width, None] - places) / width)

    powers = np.vstack([bands(2), bands(16)])
    return Family(features, block_diag(np.hstack([bands(3), bands(3)]), powers))


def _frequencies(shape: tuple[int, ...], along: Callable[[int], Array]) -> Array:
    """Return the frequency of each mode of a transform, as (modes, axes)."""
    return np.reshape(np.meshgrid(*map(along, shape), indexing="ij"), (len(shape), -1)).T


@lru_cache(maxsize=32)
def _cosine_frequencies(shape: tuple[int, ...]) -> Array:
    return _frequencies(shape, lambda n: np.pi * np.arange(n) / n)


def _modes(transform: Callable[..., Array], block: Encoding, values: Array) -> Array:
    """Return the transform of the sites' points over a block's axes, as (modes, designs, depth)."""
    points = block.fixed_points(values).astype(np.float32)
    grid = points.reshape(*block.shape, *points.shape[1:])
    return transform(grid, axes=range(len(block.shape)), norm="ortho").reshape(points.shape)


def _depth(block: Encoding) -> int:
    return 1 if isinstance(block, Numbers) else block.vertices.shape[1]


def _flat(points: Array) -> Array:
    """Rearrange (places, designs, depth) as (features, designs)."""
    return points.swapaxes(1, 2).reshape(-1, points.shape[1])

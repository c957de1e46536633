"""How often values meet at each offset in a mask or lattice, wherever in it they do."""

import itertools
import math

import numpy as np

from binopt._jit import cached_njit
from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._encodings import MIN_PATTERN_SITES, Categories, Encoding
from binopt.surrogates._gp._parameters import Array, Backward, Parameters
from binopt.surrogates._gp._terms._patterns import PatternTerm

MAX_LAYERS = 8
MAX_OFFSET = 5
MAX_FEATURES = 1024


class PairStatistics(PatternTerm):
    """RBF and linear kernels on the means and periodic autocovariances of each mask or lattice.

    A short axis that is shorter than all others counts layers or sublattices, which are kept apart.
    """

    def __init__(self, blocks: list[Encoding], parameters: Parameters) -> None:
        masks = [
            _Autocovariances(index, block, parameters.within(f"block{index}"))
            for index, block in enumerate(blocks)
            if block.n_sites >= MIN_PATTERN_SITES and max(block.shape) < block.n_sites
        ]
        super().__init__([mask for mask in masks if mask.has_offsets], parameters)


class _Autocovariances:
    def __init__(self, index: int, block: Encoding, parameters: Parameters) -> None:
        self._index, self._block = index, block
        sites = np.arange(block.n_sites).reshape(block.shape)
        shortest, next_shortest = sorted(block.shape)[:2]
        if shortest < next_shortest and shortest <= MAX_LAYERS:
            sites = np.moveaxis(sites, block.shape.index(shortest), 0)
        else:
            sites = sites[None]
        self._sites, cell = sites.reshape(len(sites), -1), sites.shape[1:]
        n_layers = len(sites)
        depth = block.vertices.shape[1] if isinstance(block, Categories) else 1
        offsets = _offsets(cell, MAX_FEATURES // (n_layers * depth) ** 2)
        self.has_offsets = len(offsets) > 1
        places = np.indices(cell).reshape(len(cell), 1, -1) + offsets.T[:, :, None]
        self._partners = np.ravel_multi_index(tuple(places), cell, mode="wrap")

        # A feature's log weight is a sum over its distance, its two layers and its bond.
        offset, first, _, second, _ = np.indices((len(offsets), *(n_layers, depth) * 2)).reshape(
            5, -1
        )
        distance = np.abs(offsets).max(axis=1)[offset]
        layers = parameters.vector("log_layer_weights", _priors.LOG_LAYER_WEIGHT, n_layers)
        reach = parameters.vector("log_offset_weights", _priors.LOG_PAIR_WEIGHT, distance.max() + 1)
        self._groups = [(reach, distance), (layers, first), (layers, second)]
        if depth > 1:
            bond = (offset * n_layers + first) * n_layers + second
            bonds = parameters.vector("log_bond_weights", _priors.LOG_PAIR_WEIGHT, bond.max() + 1)
            self._groups.append((bonds, bond))
        self._layer_of_mean = np.repeat(np.arange(n_layers), depth)
        self._means = parameters.vector("log_mean_weights", _priors.LOG_MEAN_WEIGHT, n_layers)
        self._precision = parameters.scalar("log_precision", _priors.LOG_PATTERN_PRECISION)
        self._variance = parameters.scalar("log_linear", _priors.LOG_FEATURE_VARIANCE)
        self._unit = math.sqrt(math.prod(cell) / len(offset)) * depth

    def features(self, values: list[Array], theta: Array) -> tuple[Array, Array, Backward]:
        points = self._block.fixed_points(values[self._index]).astype(theta.dtype)[self._sites]
        points = np.ascontiguousarray(np.moveaxis(points, 3, 1)).reshape(-1, *points.shape[1:3])
        means = points.mean(axis=1)
        covariances = _covariances(points - means[:, None], self._partners)
        logs = sum(theta[place][group] for place, group in self._groups)
        logs = np.append(logs, theta[self._means][self._layer_of_mean])
        plain = np.vstack([covariances * self._unit, means]) * np.exp(logs / 2)[:, None]
        inverse_length, scale = np.exp(theta[[self._precision, self._variance]] / 2)

        def backward(d_both: Array, d_theta: Array) -> None:
            d_smooth, d_linear = np.vecdot(d_both.reshape(2, *plain.shape), plain) / 2
            d_theta[self._precision] += d_smooth.sum() * inverse_length
            d_theta[self._variance] += d_linear.sum() * scale
            d_logs = d_smooth * inverse_length + d_linear * scale
            for place, group in self._groups:
                d_theta[place] += np.bincount(group, d_logs[: len(covariances)])
            d_theta[self._means] += np.bincount(self._layer_of_mean, d_logs[len(covariances) :])

        return plain * inverse_length, plain * scale, backward


def _offsets(cell: tuple[int, ...], most: int) -> Array:
    """Return 0 and one of each pair ±δ of offsets, in the widest box with at most `most`."""
    for reach in range(MAX_OFFSET, 0, -1):
        sides = [range(-min(reach, (n - 1) // 2), min(reach, n // 2) + 1) for n in cell]
        if math.prod(map(len, sides)) < 2 * min(most, 64):
            return np.array(
                [each for each in itertools.product(*sides) if each >= (0,) * len(cell)]
            )
    return np.zeros((1, len(cell)), dtype=int)


@cached_njit(fastmath=True, nogil=True)
def _covariances(points: Array, partners: Array) -> Array:
    """Return the mean of points[a, i] · points[b, partners[δ, i]], as (δ · a · b, designs)."""
    n_kinds, n_places, n = points.shape
    result = np.zeros((len(partners), n_kinds, n_kinds, n), points.dtype)
    for offset, a, b in np.ndindex(len(partners), n_kinds, n_kinds):
        total = result[offset, a, b]
        for place in range(n_places):
            first, second = points[a, place], points[b, partners[offset, place]]
            for j in range(n):
                total[j] += first[j] * second[j]
    result /= n_places
    return result.reshape(-1, n)

"""A mask or lattice seen through how often values meet at each offset, wherever that is."""

import itertools
import math

import numpy as np

from binopt._jit import cached_njit
from binopt.surrogates._gp._channels import Categories, Channel
from binopt.surrogates._gp._priors import Array, Backward, Priors

MAX_LAYERS = 8
MAX_OFFSET = 5
MAX_FEATURES = 1024


class Pairs:
    """The means and periodic covariances of one block of two or more dimensions.

    A short axis that is shorter than all others counts layers or sublattices, which are kept apart.
    """

    def __init__(self, channel: Channel, priors: Priors) -> None:
        self._channel = channel
        sites = np.arange(channel.n_sites).reshape(channel.shape)
        shortest, next_shortest = sorted(channel.shape)[:2]
        if shortest < next_shortest and shortest <= MAX_LAYERS:
            sites = np.moveaxis(sites, channel.shape.index(shortest), 0)
        else:
            sites = sites[None]
        self._sites, cell = sites.reshape(len(sites), -1), sites.shape[1:]
        n_layers = len(sites)
        depth = channel.corners.shape[1] if isinstance(channel, Categories) else 1
        offsets = _offsets(cell, MAX_FEATURES // (n_layers * depth) ** 2)
        self.is_useful = len(offsets) > 1
        places = np.indices(cell).reshape(len(cell), 1, -1) + offsets.T[:, :, None]
        self._partners = np.ravel_multi_index(tuple(places), cell, mode="wrap")

        # The weight of a feature is shared with those of its distance, its layers and its bond.
        offset, first, _, second, _ = np.indices((len(offsets), *(n_layers, depth) * 2)).reshape(
            5, -1
        )
        distance = np.abs(offsets).max(axis=1)[offset]
        layers = priors.vector(0, 0.7, n_layers)
        self._groups = [
            (priors.vector(0, 1, distance.max() + 1), distance),
            (layers, first),
            (layers, second),
        ]
        if depth > 1:
            bond = (offset * n_layers + first) * n_layers + second
            self._groups.append((priors.vector(0, 1, bond.max() + 1), bond))
        self._layer_of_mean = np.repeat(np.arange(n_layers), depth)
        self._means = priors.vector(0, 1.5, n_layers)
        self._sharpness = priors.roughness(-0.3, 1, 1).start
        self._variance = priors.scalar(-2, 2.5)  # wide, so that the data can switch the term off
        self._unit = math.sqrt(math.prod(cell) / len(offset)) * depth

    def features(self, values: list[Array], theta: Array) -> tuple[Array, Array, Backward]:
        """Return the features of a smooth term and of a linear one, each as (features, designs)."""
        points = self._channel.fixed_points(values[0]).astype(theta.dtype)[self._sites]
        points = np.ascontiguousarray(np.moveaxis(points, 3, 1)).reshape(-1, *points.shape[1:3])
        means = points.mean(axis=1)
        covariances = _covariances(points - means[:, None], self._partners)
        logs = sum(theta[place][group] for place, group in self._groups)
        logs = np.append(logs, theta[self._means][self._layer_of_mean])
        plain = np.vstack([covariances * self._unit, means]) * np.exp(logs / 2)[:, None]
        sharpness, scale = (math.exp(theta[at] / 2) for at in (self._sharpness, self._variance))

        def backward(slope: Array, gradient: Array) -> None:
            of_smooth, of_linear = np.vecdot(slope.reshape(2, *plain.shape), plain) / 2
            gradient[self._sharpness] += of_smooth.sum() * sharpness
            gradient[self._variance] += of_linear.sum() * scale
            of_logs = of_smooth * sharpness + of_linear * scale
            for place, group in self._groups:
                gradient[place] += np.bincount(group, of_logs[: len(covariances)])
            gradient[self._means] += np.bincount(self._layer_of_mean, of_logs[len(covariances) :])

        return plain * sharpness, plain * scale, backward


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

"""Samples of fabrication errors."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from binopt.objectives._types import Reals


class Errors(NamedTuple):
    """The checked parameters of a `Tolerance`."""

    thickness_nm: float
    thickness_relative: float
    etch_nm: float
    n_samples: int
    seed: int

    def draw(self, layers_nm: Reals) -> tuple[Reals, Reals]:
        """Return perturbed thicknesses as (samples, layers), and the etch bias of each sample.

        No thickness becomes negative, and a layer of 0 nm stays absent.
        """
        # A Latin hypercube: each row has the same normal quantiles, in a random order.
        quantiles = ndtri((np.arange(self.n_samples) + 0.5) / self.n_samples)
        rows = np.tile(quantiles / quantiles.std(), (1 + len(layers_nm), 1))
        normals = np.random.default_rng(self.seed).permuted(rows, axis=1)
        std_nm = np.hypot(self.thickness_nm, self.thickness_relative * layers_nm) * (layers_nm > 0)
        perturbed = np.maximum(layers_nm + std_nm * normals[1:].T, 0)
        return np.ascontiguousarray(perturbed), self.etch_nm * normals[0]

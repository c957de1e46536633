"""Rugged functions of bits that need no simulator."""

import numpy as np

from binopt.objectives._problem import Problem
from binopt.space import Binary, Levels, Seed, Values


class LowAutocorrelation(Problem):
    """Minus the merit factor of a sequence of spins: −N² / (2 Σ_k (Σ_i s_i s_(i+k))²)."""

    def __init__(self, n_bits: int) -> None:
        if n_bits < 2:
            raise ValueError(f"An autocorrelation needs at least 2 bits, not {n_bits}.")
        self.space = Binary(n_bits)

    def _evaluate(self, levels: Levels) -> Values:
        n = self.space.n_sites
        # Padding to 2N keeps the correlation from wrapping round; its true values are integers.
        power = np.abs(np.fft.rfft(2.0 * levels - 1, 2 * n)) ** 2
        correlations = np.rint(np.fft.irfft(power)[:, 1:n])
        return -(n**2) / (2 * np.vecdot(correlations, correlations))


class SpinGlass(Problem):
    """The energy per spin of a Sherrington-Kirkpatrick glass with random normal couplings."""

    def __init__(self, n_bits: int, seed: Seed) -> None:
        self.space = Binary(n_bits)
        normal = np.random.default_rng(seed).normal(size=(n_bits, n_bits))
        self.couplings = np.triu(normal, 1) / np.sqrt(n_bits)

    def _evaluate(self, levels: Levels) -> Values:
        spins = 2.0 * levels - 1
        return np.vecdot(spins @ self.couplings, spins) / self.space.n_sites


class NKLandscape(Problem):
    """The mean of random terms, each set by one bit and the next four, cyclically."""

    _WINDOW = 5

    def __init__(self, n_bits: int, seed: Seed) -> None:
        self.space = Binary(n_bits)
        self.table = np.random.default_rng(seed).random((n_bits, 2**self._WINDOW))

    def _evaluate(self, levels: Levels) -> Values:
        sites = np.arange(self.space.n_sites)
        codes = sum(levels.take(sites + j, axis=1, mode="wrap") << j for j in range(self._WINDOW))
        return self.table[sites, codes].mean(axis=1)

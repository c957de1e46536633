"""The wave that a sequence reflects, as a function of frequency.

Site i has a signal a_i and a length, as in the kernel term `Spectrum`. The step to the next site
reflects ρ = tanh(gain · (a_i − a_(i+1))), and the echoes add up by Airy's formula, layer by layer
(Rouard's method). At a low gain this is the Fourier transform of the steps. The signals, the
lengths and the gain are learnt from the outputs.
"""

import math

import numpy as np
from scipy.optimize import minimize

from binopt._jit import cached_njit
from binopt.surrogates._gp._encodings import Encoding, Numbers
from binopt.surrogates._gp._parameters import Array, Parameters
from binopt.surrogates._gp._priors import Normal

# All from our own tuning.
LOG_GAIN, OUTSIDE_SIGNAL = Normal(-2, 1), Normal(0, 1.5)
PER_FRINGE = 6  # frequencies
MAX_FREQUENCIES = 160
LEAST_RESIDUAL = 0.01  # as a share of a column's variance
N_SAMPLES, N_COLUMNS = 32, 24  # that a fit uses
N_GUESSES, N_FIRST_STARTS, N_STEPS = 32, 3, 12


class Reflection:
    """The reflection of one sequence: one-dimensional blocks of equal length, by their index."""

    def __init__(self, blocks: dict[int, Encoding], parameters: Parameters) -> None:
        self._blocks = blocks
        n_sites = blocks[min(blocks)].n_sites
        self._step = 2 * math.pi / (PER_FRINGE * n_sites)
        # Lengths that vary freely put new information at higher frequencies.
        reach = 2 if any(isinstance(block, Numbers) for block in blocks.values()) else 1
        self.n_frequencies = min(reach * PER_FRINGE * n_sites, MAX_FREQUENCIES)
        self._gain = parameters.scalar("log_gain", LOG_GAIN)
        self._outside = parameters.vector("outside_signals", OUTSIDE_SIGNAL, 2)

    def amplitudes(self, values: list[Array], theta: Array) -> Array:
        """Return the real and the imaginary parts, as (2, frequencies, designs)."""
        signal = sum(block.signal(values[i], theta)[0] for i, block in self._blocks.items())
        length = math.prod(block.length(values[i], theta)[0] for i, block in self._blocks.items())
        before, after = theta[self._outside]
        steps = np.diff(signal, axis=0, prepend=before, append=after)
        shares = np.tanh(-np.exp(theta[self._gain]) * steps).clip(-0.99, 0.99)
        angles = self._step * length
        return _reflect(shares, np.cos(angles), np.sin(angles), self.n_frequencies)

    def misfit(self, values: list[Array], theta: Array, targets: Array) -> float:
        """Return how badly each column is explained by a line in the power at one frequency.

        It is the negative log likelihood, averaged over that frequency and summed over columns.
        """
        real, imag = self.amplitudes(values, theta)
        power = real**2 + imag**2
        power -= power.mean(axis=1, keepdims=True)
        explained = (power @ targets) ** 2 / (np.vecdot(power, power)[:, None] + 1e-20)
        left = np.maximum(1 - explained.astype(float) / len(targets), 0) + LEAST_RESIDUAL
        least = left.min(axis=0)
        sums = ((least / left) ** (len(targets) / 2)).sum(axis=0)
        return float(np.sum(len(targets) / 2 * np.log(least) - np.log(sums)))

    def guess(self, values: list[Array], theta: Array, rng: np.random.Generator) -> None:
        """Move θ to a random start."""
        for i, block in self._blocks.items():
            block.guess(values[i], rng.standard_normal((values[i].shape[1],)), theta, rng)
        theta[self._outside] = rng.normal()


def fit_reflections(
    reflections: list[Reflection],
    priors: Array,
    is_free: Array,
    values: list[Array],
    targets: Array,
    last: list[float] | None,
    rng: np.random.Generator,
) -> Array:
    """Return the MAP estimate of θ where it `is_free`, from the `last` one and new starts."""
    columns = np.unique(np.linspace(0, targets.shape[1] - 1, N_COLUMNS, dtype=int))
    values, targets = [each[:, :N_SAMPLES] for each in values], targets[:N_SAMPLES, columns]
    targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-6)
    mean, std = priors[is_free].T

    def theta_of(z: Array) -> Array:
        theta = priors[:, 0].astype(np.float32)
        theta[is_free] = mean + std * z.clip(-5, 5)
        return theta

    def loss(z: Array) -> float:
        return sum(each.misfit(values, theta_of(z), targets) for each in reflections) + z @ z / 2

    guesses = np.tile(priors[:, 0], (N_GUESSES, 1))
    for theta in guesses:
        for each in reflections:
            each.guess(values, theta, rng)
    starts = sorted((guesses[:, is_free] - mean) / std, key=loss)
    starts = starts[: N_FIRST_STARTS if last is None else 1]
    if last is not None:
        starts.append((np.array(last)[is_free] - mean) / std)
    options = {"maxfun": N_STEPS * (len(mean) + 1), "eps": 0.003, "ftol": 1e-3}
    results = [minimize(loss, z, method="L-BFGS-B", options=options) for z in starts]
    return theta_of(min(results, key=lambda result: result.fun).x)


@cached_njit(fastmath=True, nogil=True, error_model="numpy")
def _reflect(shares: Array, cos: Array, sin: Array, n_frequencies: int) -> Array:
    """Apply r ← (ρ + r·exp(iφ)) / (1 + ρ·r·exp(iφ)) from the last site to the first."""
    n, one = shares.shape[1], np.float32(1)
    result = np.zeros((2, n_frequencies, n), np.float32)
    result[0] = shares[-1]
    for site in range(len(cos) - 1, -1, -1):
        share, c, s = shares[site], cos[site], sin[site]
        turn_real, turn_imag = c.copy(), s.copy()
        for f in range(n_frequencies):
            real, imag = result[0, f], result[1, f]
            for j in range(n):
                a = real[j] * turn_real[j] - imag[j] * turn_imag[j]
                b = real[j] * turn_imag[j] + imag[j] * turn_real[j]
                below, beside = one + share[j] * a, share[j] * b
                scale = one / (below * below + beside * beside)
                real[j] = ((share[j] + a) * below + b * beside) * scale
                imag[j] = (b * below - (share[j] + a) * beside) * scale
            for j in range(n):
                a = turn_real[j] * c[j] - turn_imag[j] * s[j]
                turn_imag[j] = turn_real[j] * s[j] + turn_imag[j] * c[j]
                turn_real[j] = a
    return result

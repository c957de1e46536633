"""The power spectrum of a sequence, which does not depend on where a pattern lies.

Site i has a signal a_i and a length, and ends at t_i. The transform of the steps,
X(ω) = Σ (a_(i+1) − a_i) exp(iωt_i), is the wave that the sequence reflects in the first Born
approximation. With equal lengths it is the Fourier transform, and |X|² holds the autocorrelations.
"""

import math

import numpy as np

from binopt._jit import cached_njit
from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._encodings import MIN_PATTERN_SITES, Encoding, Numbers
from binopt.surrogates._gp._parameters import Array, Backward, Parameters, root_softmax
from binopt.surrogates._gp._terms._patterns import PatternTerm

MAX_FREQUENCIES = 128
MAX_LOG_GAIN = 20.0  # any power is saturated by then, and its square still fits single precision
N_KNOTS = 6  # of the piecewise linear log weight of the frequencies
BANDS = 1, 7, 20  # the linear features sum the power over this many bands, at three resolutions


class Spectrum(PatternTerm):
    """RBF and linear kernels on the power spectrum of each sequence.

    One-dimensional blocks of equal length are one sequence, such as materials and thicknesses.
    """

    def __init__(self, blocks: list[Encoding], parameters: Parameters) -> None:
        sequences: dict[int, dict[int, Encoding]] = {}
        for index, block in enumerate(blocks):
            if block.n_sites >= MIN_PATTERN_SITES and max(block.shape) == block.n_sites:
                sequences.setdefault(block.n_sites, {})[index] = block
        spectra = [_Power(s, parameters.within(f"block{min(s)}")) for s in sequences.values()]
        super().__init__(spectra, parameters)


class _Power:
    """The power at each frequency of one sequence, saturating as a reflectance does."""

    def __init__(self, blocks: dict[int, Encoding], parameters: Parameters) -> None:
        self._blocks = blocks
        self._n_sites = blocks[min(blocks)].n_sites
        self._step = math.pi / self._n_sites
        # Lengths that vary freely put new information above the Nyquist frequency.
        reach = 3 if any(isinstance(block, Numbers) for block in blocks.values()) else 1
        self._n = min(reach * self._n_sites, MAX_FREQUENCIES)
        frequencies = (np.arange(self._n) + 0.5) * self._step
        self._log_step_gain = 2 * np.log(2 * np.sin(np.minimum(frequencies, math.pi) / 2))
        self._knots = _triangles(self._n, N_KNOTS)
        bands = [_triangles(self._n, min(count, self._n)) for count in BANDS]
        self._bands = np.hstack([each / np.sqrt(each.sum(axis=0)) for each in bands]).T
        self._scale_of_band = np.repeat(np.arange(len(bands)), [each.shape[1] for each in bands])

        self._outside = parameters.scalar("outside_signal", _priors.OUTSIDE_SIGNAL)
        self._tilt = parameters.scalar("tilt", _priors.TILT)  # 0: of the signal; 1: of its steps
        self._saturation = parameters.scalar("log_saturation", _priors.LOG_SATURATION)
        self._weights = parameters.vector("log_weights", _priors.LOG_FREQUENCY_WEIGHT, N_KNOTS)
        self._precision = parameters.scalar("log_precision", _priors.LOG_PATTERN_PRECISION)
        self._variances = parameters.vector("log_bands", _priors.LOG_FEATURE_VARIANCE, len(BANDS))

    def features(self, values: list[Array], theta: Array) -> tuple[Array, Array, Backward]:
        power, back_to_power = self._power(values, theta)
        knee = math.exp(theta[self._saturation])
        damping = 1 / (1 + knee * power)
        level = (1 + knee) * power * damping - 1  # 0 at the power of a random design
        roots, to_logits = root_softmax(self._knots @ theta[self._weights])
        roots = roots.astype(theta.dtype)[:, None]
        terms = np.stack([level, level**2 - 0.5]) * roots
        inverse_length = math.exp(theta[self._precision] / 2)
        scales = np.exp(theta[self._variances] / 2)[self._scale_of_band, None]
        bands = (self._bands * scales).astype(theta.dtype)
        smooth, linear = terms[0] * inverse_length, bands @ terms

        def backward(d_both: Array, d_theta: Array) -> None:
            d_smooth, d_linear = d_both[: self._n], d_both[self._n :].reshape(linear.shape)
            d_theta[self._precision] += np.vdot(d_smooth, smooth) / 2
            per_band = np.einsum("tbn,tbn->b", d_linear, linear)
            d_theta[self._variances] += np.bincount(self._scale_of_band, per_band) / 2
            d_terms = bands.T @ d_linear
            d_terms[0] += d_smooth * inverse_length
            per_frequency = np.einsum("tfn,tfn->f", d_terms, terms)
            d_theta[self._weights] += to_logits(per_frequency) @ self._knots
            d_level = (d_terms[0] + 2 * level * d_terms[1]) * roots * damping**2
            d_theta[self._saturation] += knee * np.vdot(d_level, power * (1 - power))
            back_to_power(d_level * (1 + knee), d_theta)

        return smooth, linear.reshape(-1, power.shape[1]), backward

    def _power(self, values: list[Array], theta: Array) -> tuple[Array, Backward]:
        signals = [block.signal(values[i], theta) for i, block in self._blocks.items()]
        lengths = [block.length(values[i], theta) for i, block in self._blocks.items()]
        signal = sum(each for each, _ in signals) - theta[self._outside]
        steps, angles = np.zeros((2, self._n_sites + 1, signal.shape[1]), theta.dtype)
        steps[:-1] = signal
        steps[1:] -= signal
        length = math.prod(each for each, _ in lengths)
        np.cumsum(length * (self._step / 2), axis=0, out=angles[1:])
        waves = steps, np.cos(angles), np.sin(angles)
        amplitudes = _transform(*waves, self._n)
        log_gain = (theta[self._tilt] - 1) * self._log_step_gain
        gain = (np.exp(np.minimum(log_gain, MAX_LOG_GAIN)) / self._n_sites).astype(theta.dtype)
        gain = gain[:, None]
        power = (amplitudes[0] ** 2 + amplitudes[1] ** 2) * gain

        def backward(d_power: Array, d_theta: Array) -> None:
            d_theta[self._tilt] += np.vecdot(d_power, power) @ (
                self._log_step_gain * (log_gain < MAX_LOG_GAIN)
            )
            d_steps, d_phases = _transform_backward(*waves, amplitudes * (2 * d_power * gain))
            d_signal = d_steps[:-1] - d_steps[1:]
            d_theta[self._outside] -= d_signal.sum()
            d_log_length = np.cumsum(d_phases[:0:-1], axis=0)[::-1] * (length * self._step)
            for (_, to_signal), (own, to_length) in zip(signals, lengths, strict=True):
                to_signal(d_signal, d_theta)
                to_length(d_log_length / np.maximum(own, 1e-9), d_theta)

        return power, backward


def _triangles(n_points: int, n: int) -> Array:
    """Return `n` evenly spaced triangles that add up to 1, as (points, triangles)."""
    places = (np.arange(n_points) + 0.5) / n_points * (n - 1)
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(n)))


@cached_njit(fastmath=True, inline="always")
def _turn(real: Array, imag: Array, cos: Array, sin: Array) -> None:
    """Rotate each phasor by twice its angle, which gives the next frequency without a sine."""
    for j in range(len(real)):
        c, s = cos[j] * cos[j] - sin[j] * sin[j], (cos[j] + cos[j]) * sin[j]
        real[j], imag[j] = real[j] * c - imag[j] * s, real[j] * s + imag[j] * c


@cached_njit(fastmath=True, nogil=True)
def _transform(steps: Array, cos: Array, sin: Array, n_frequencies: int) -> Array:
    """Return Σ steps · exp(i (2f + 1) angle) over the sites, as (real and imag, f, designs)."""
    n = steps.shape[1]
    result = np.zeros((2, n_frequencies, n), steps.dtype)
    for site in range(len(steps)):
        c, s = cos[site], sin[site]
        real, imag = steps[site] * c, steps[site] * s
        for f in range(n_frequencies):
            sum_real, sum_imag = result[0, f], result[1, f]
            for j in range(n):
                sum_real[j] += real[j]
                sum_imag[j] += imag[j]
            _turn(real, imag, c, s)
    return result


@cached_njit(fastmath=True, nogil=True)
def _transform_backward(steps: Array, cos: Array, sin: Array, d_sums: Array) -> tuple[Array, Array]:
    """Return the gradients with respect to the steps and to twice the angles."""
    d_steps, d_phases = np.zeros_like(steps), np.zeros_like(steps)
    orders = (np.arange(d_sums.shape[1]) + 0.5).astype(steps.dtype)
    for site in range(len(steps)):
        c, s, along, across = cos[site], sin[site], d_steps[site], d_phases[site]
        real, imag = c.copy(), s.copy()
        for f, order in enumerate(orders):
            d_real, d_imag = d_sums[0, f], d_sums[1, f]
            for j in range(len(real)):
                along[j] += d_real[j] * real[j] + d_imag[j] * imag[j]
                across[j] += order * (d_imag[j] * real[j] - d_real[j] * imag[j])
            _turn(real, imag, c, s)
    return d_steps, d_phases * steps

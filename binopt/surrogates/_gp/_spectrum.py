"""A sequence seen through its power spectrum, which does not care where a pattern lies.

Site i has a signal a_i and a length, and ends at t_i. The transform of the steps,
X(ω) = Σ (a_(i+1) − a_i) exp(iωt_i), is the wave that the sequence would scatter once. With equal
lengths it is the plain Fourier transform, and |X|² holds the autocorrelations.
"""

import math

import numpy as np

from binopt._jit import cached_njit
from binopt.surrogates._gp._channels import Channel, Numbers
from binopt.surrogates._gp._priors import Array, Backward, Priors, shares

MAX_FREQUENCIES = 128
MAX_LOG_GAIN = 20.0  # any power is saturated by then, and its square still fits single precision
N_KNOTS = 6  # of the weight of each frequency
BANDS = 1, 7, 20  # the linear features sum over this many bands, so neighbours share what is learnt


class Spectrum:
    """The saturating power at each frequency of the blocks that lie along one sequence."""

    def __init__(self, channels: list[Channel], priors: Priors) -> None:
        self._channels = channels
        self._n_sites = channels[0].n_sites
        self._step = math.pi / self._n_sites
        # Lengths that vary freely put new information above the Nyquist frequency.
        reach = 3 if any(isinstance(channel, Numbers) for channel in channels) else 1
        self._n = min(reach * self._n_sites, MAX_FREQUENCIES)
        frequencies = (np.arange(self._n) + 0.5) * self._step
        self._log_step_gain = 2 * np.log(2 * np.sin(np.minimum(frequencies, math.pi) / 2))
        self._knots = _triangles(self._n, N_KNOTS)
        bands = [_triangles(self._n, min(count, self._n)) for count in BANDS]
        self._bands = np.hstack([each / np.sqrt(each.sum(axis=0)) for each in bands]).T
        self._scale_of_band = np.repeat(np.arange(len(bands)), [each.shape[1] for each in bands])

        self._outside = priors.scalar(0, 1)  # the signal beyond both ends
        self._tilt = priors.scalar(0, 0.7)  # 0 for the signal's own spectrum, 1 for its steps'
        self._saturation = priors.scalar(0, 1.5)
        self._weights = priors.vector(0, 1, N_KNOTS)
        self._sharpness = priors.roughness(-0.3, 1, 1).start
        self._variances = priors.vector(-2, 2.5, len(BANDS))

    def features(self, values: list[Array], theta: Array) -> tuple[Array, Array, Backward]:
        """Return the features of a smooth term and of a linear one, each as (features, designs)."""
        power, back_to_power = self._power(values, theta)
        knee = math.exp(theta[self._saturation])
        damping = 1 / (1 + knee * power)
        level = (1 + knee) * power * damping - 1  # 0 at the power of a random design
        roots, to_logits = shares(self._knots @ theta[self._weights])
        roots = roots.astype(theta.dtype)[:, None]
        terms = np.stack([level, level**2 - 0.5]) * roots
        sharpness = math.exp(theta[self._sharpness] / 2)
        scales = np.exp(theta[self._variances] / 2)[self._scale_of_band, None]
        bands = (self._bands * scales).astype(theta.dtype)
        smooth, linear = terms[0] * sharpness, bands @ terms

        def backward(slope: Array, gradient: Array) -> None:
            of_smooth, of_linear = slope[: self._n], slope[self._n :].reshape(linear.shape)
            gradient[self._sharpness] += np.vdot(of_smooth, smooth) / 2
            per_band = np.einsum("tbn,tbn->b", of_linear, linear)
            gradient[self._variances] += np.bincount(self._scale_of_band, per_band) / 2
            of_terms = bands.T @ of_linear
            of_terms[0] += of_smooth * sharpness
            per_frequency = np.einsum("tfn,tfn->f", of_terms, terms)
            gradient[self._weights] += to_logits(per_frequency) @ self._knots
            of_level = (of_terms[0] + 2 * level * of_terms[1]) * roots * damping**2
            gradient[self._saturation] += knee * np.vdot(of_level, power * (1 - power))
            back_to_power(of_level * (1 + knee), gradient)

        return smooth, linear.reshape(-1, power.shape[1]), backward

    def _power(self, values: list[Array], theta: Array) -> tuple[Array, Backward]:
        signals = [c.signal(v, theta) for c, v in zip(self._channels, values, strict=True)]
        lengths = [c.length(v, theta) for c, v in zip(self._channels, values, strict=True)]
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

        def backward(slope: Array, gradient: Array) -> None:
            gradient[self._tilt] += np.vecdot(slope, power) @ (
                self._log_step_gain * (log_gain < MAX_LOG_GAIN)
            )
            of_steps, of_phases = _transform_backward(*waves, amplitudes * (2 * slope * gain))
            of_signal = of_steps[:-1] - of_steps[1:]
            gradient[self._outside] -= of_signal.sum()
            of_log_length = np.cumsum(of_phases[:0:-1], axis=0)[::-1] * (length * self._step)
            for (_, to_signal), (own, to_length) in zip(signals, lengths, strict=True):
                to_signal(of_signal, gradient)
                to_length(of_log_length / np.maximum(own, 1e-9), gradient)

        return power, backward


def _triangles(n_points: int, n: int) -> Array:
    """Return `n` evenly spaced triangles that add up to 1, as (points, triangles)."""
    places = (np.arange(n_points) + 0.5) / n_points * (n - 1)
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(n)))


@cached_njit(fastmath=True, inline="always")
def _turn(real: Array, imag: Array, cos: Array, sin: Array) -> None:
    """Turn each phasor by twice its angle: on to the next frequency, with no sine to compute."""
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
def _transform_backward(steps: Array, cos: Array, sin: Array, slope: Array) -> tuple[Array, Array]:
    """Return the gradients with respect to the steps and to twice the angles."""
    of_steps, of_phases = np.zeros_like(steps), np.zeros_like(steps)
    orders = (np.arange(slope.shape[1]) + 0.5).astype(steps.dtype)
    for site in range(len(steps)):
        c, s, along, across = cos[site], sin[site], of_steps[site], of_phases[site]
        real, imag = c.copy(), s.copy()
        for f, order in enumerate(orders):
            of_real, of_imag = slope[0, f], slope[1, f]
            for j in range(len(real)):
                along[j] += of_real[j] * real[j] + of_imag[j] * imag[j]
                across[j] += order * (of_imag[j] * real[j] - of_real[j] * imag[j])
            _turn(real, imag, c, s)
    return of_steps, of_phases * steps

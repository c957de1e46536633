"""The covariance of two designs: a weighted sum of terms, each on one view of them.

    k = 1 + w₀ exp(−c d²) + w₁ s·s' + w₂ (s·s')² + w₃ exp(−|p − p'|² / 2 − e d²) + l·l' + Σ v m

Here s are the site features and d² = |s − s'|² / 2; p and l are the smooth and the linear features
of the spectra and pair statistics; and m is the share of windows of one shape that match.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from binopt.space import Block, Categorical, Rows
from binopt.surrogates._gp._channels import Categories, Channel, Numbers
from binopt.surrogates._gp._pairs import Pairs
from binopt.surrogates._gp._priors import Array, Backward, Priors
from binopt.surrogates._gp._sites import Sites
from binopt.surrogates._gp._spectrum import Spectrum
from binopt.surrogates._gp._windows import add_matches, windows_of

LEAST_PATTERN = 6  # sites; fewer have no pattern worth a view of its own
LEAST_EXPONENT = -30.0  # denormal numbers are slow


@dataclass
class Features:
    """Some designs as the kernel sees them; all but `windows` are (designs, features)."""

    sites: Array
    smooth: Array
    linear: Array
    windows: list[Array]

    @cached_property
    def half_squares(self) -> tuple[Array, Array]:
        return np.vecdot(self.sites, self.sites) / 2, np.vecdot(self.smooth, self.smooth) / 2

    def followed_by(self, other: "Features") -> "Features":
        return Features(
            np.vstack([self.sites, other.sites]),
            np.vstack([self.smooth, other.smooth]),
            np.vstack([self.linear, other.linear]),
            [np.hstack(pair) for pair in zip(self.windows, other.windows, strict=True)],
        )


class Kernel:
    """The kernel for rows made of these blocks. It computes in the precision of θ."""

    def __init__(self, blocks: Sequence[Block], priors: Priors, *, patterns: bool = True) -> None:
        ends = np.cumsum([block.n_columns for block in blocks])
        self._channels = [
            _channel(block, slice(end - block.n_columns, end), priors)
            for block, end in zip(blocks, ends, strict=True)
        ]
        self._sites = Sites(self._channels, priors)
        self._views: list[tuple[Spectrum | Pairs, list[int]]] = []
        self._windows = []
        sequences: dict[int, list[int]] = {}
        for index, channel in enumerate(self._channels):
            if not patterns or channel.n_sites < LEAST_PATTERN:
                continue
            if isinstance(channel, Categories):
                self._windows += [(each, index) for each in windows_of(channel)]
            if max(channel.shape) == channel.n_sites:
                sequences.setdefault(channel.n_sites, []).append(index)
            elif (pairs := Pairs(channel, priors)).is_useful:
                self._views.append((pairs, [index]))
        for members in sequences.values():
            self._views.append((Spectrum([self._channels[i] for i in members], priors), members))

        self._weights = priors.vector([-1, -2, -2, -1], 2.5, 4)
        self._sharpness = priors.roughness([0.2, -2], [1.2, 1.5], 2)
        self._window_weights = priors.vector(-3, 2.5, len(self._windows))

    def read(self, rows: Rows, dtype: np.dtype) -> list[Array]:
        """Return what each block holds, which is all that the other methods take."""
        return [channel.read(rows, dtype) for channel in self._channels]

    def guess(
        self, values: list[Array], targets: Array, theta: Array, rng: np.random.Generator
    ) -> None:
        """Put a random start into those entries of θ on which the evidence has many peaks."""
        for channel, own in zip(self._channels, values, strict=True):
            channel.guess(own, targets, theta, rng)

    def features(self, values: list[Array], theta: Array) -> Features:
        return self._features(values, theta)[0]

    def variance(self, a: Features, theta: Array) -> Array:
        """Return k of each design with itself."""
        w, square = np.exp(theta[self._weights]), 2 * a.half_squares[0]
        fixed = 1 + w[0] + w[3] * bool(self._views) + np.exp(theta[self._window_weights]).sum()
        return fixed + square * (w[1] + w[2] * square) + np.vecdot(a.linear, a.linear)

    def covariance(self, a: Features, b: Features, theta: Array) -> Array:
        """Return k as (designs of `a`, designs of `b`)."""
        total = self._terms(a, b, theta)[0]
        weights = np.exp(theta[self._window_weights])
        for weight, codes, others in zip(weights, a.windows, b.windows, strict=True):
            add_matches(total, codes, others, weight / len(codes))
        return total

    def gram(self, rows: Rows, dtype: np.dtype) -> Callable[[Array], tuple[Array, Backward]]:
        """Return the function from θ to the covariances of `rows`, and their backward pass."""
        values, n = self.read(rows, dtype), len(rows)
        matches = np.zeros((len(self._windows), n, n), dtype)
        for share, (windows, index) in zip(matches, self._windows, strict=True):
            codes = windows.codes(values[index])
            add_matches(share, codes, codes, dtype.type(1 / len(codes)))

        def at(theta: Array) -> tuple[Array, Backward]:
            a, back_to_features = self._features(values, theta)
            total, dot, closeness, site_term, pattern_term = self._terms(a, a, theta)
            w, (c, e) = np.exp(theta[self._weights]), np.exp(theta[self._sharpness])
            v = np.exp(theta[self._window_weights])

            def backward(slope: Array, gradient: Array) -> None:
                on_sites, on_patterns, on_dot = slope * site_term, slope * pattern_term, slope * dot
                sums = on_sites.sum(), w[1] * on_dot.sum(), w[2] * np.vdot(on_dot, dot)
                gradient[self._weights] += *sums, on_patterns.sum()
                on_closeness = c * on_sites, e * on_patterns
                gradient[self._sharpness] += [np.vdot(each, closeness) for each in on_closeness]
                gradient[self._window_weights] += v * (matches.reshape(-1, n * n) @ slope.ravel())
                of_sites = _pull(np.add(*on_closeness), a.sites)
                of_sites += (w[1] * slope + 2 * w[2] * on_dot) @ a.sites
                halves = of_sites, _pull(on_patterns, a.smooth), slope @ a.linear
                back_to_features(*(2 * half for half in halves), gradient)

            return total + np.tensordot(v, matches, 1), backward

        return at

    def _terms(self, a: Features, b: Features, theta: Array) -> tuple[Array, ...]:
        """Return k without the windows; s·s'; −d²; and the two exponential terms."""
        w, (c, e) = np.exp(theta[self._weights]), np.exp(theta[self._sharpness])
        dot = a.sites @ b.sites.T
        closeness = dot - a.half_squares[0][:, None]
        closeness -= b.half_squares[0]
        site_term = _scaled_exp(c * closeness, w[0])
        total = w[2] * dot
        total += w[1]
        total *= dot
        total += site_term
        total += 1
        pattern_term = np.zeros((), theta.dtype)
        if self._views:
            exponent = a.smooth @ b.smooth.T
            exponent -= a.half_squares[1][:, None]
            exponent -= b.half_squares[1]
            exponent += e * closeness
            pattern_term = _scaled_exp(exponent, w[3])
            total += pattern_term
            total += a.linear @ b.linear.T
        return total, dot, closeness, site_term, pattern_term

    def _features(self, values: list[Array], theta: Array) -> tuple[Features, Callable[..., None]]:
        sites, back_to_sites = self._sites.features(values, theta)
        parts = [view.features([values[i] for i in own], theta) for view, own in self._views]
        nothing = np.empty((0, len(sites)), theta.dtype)
        smooth = np.vstack([nothing, *(part[0] for part in parts)]).T
        linear = np.vstack([nothing, *(part[1] for part in parts)]).T
        windows = [each.codes(values[index]) for each, index in self._windows]

        def backward(of_sites: Array, of_smooth: Array, of_linear: Array, gradient: Array) -> None:
            back_to_sites(of_sites, gradient)
            for own_smooth, own_linear, back in parts:
                first, of_smooth = np.split(of_smooth, [len(own_smooth)], axis=1)
                second, of_linear = np.split(of_linear, [len(own_linear)], axis=1)
                back(np.ascontiguousarray(np.hstack([first, second]).T), gradient)

        return Features(sites, smooth, linear, windows), backward


def _channel(block: Block, columns: slice, priors: Priors) -> Channel:
    if isinstance(block, Categorical):
        return Categories(block, columns, priors)
    return Numbers(block, columns, priors)


def _scaled_exp(exponent: Array, weight: float) -> Array:
    """Return weight · exp(exponent), in place. Rounding may have put an exponent above 0."""
    np.exp(exponent.clip(LEAST_EXPONENT, 0, out=exponent), out=exponent)
    exponent *= weight
    return exponent


def _pull(weights: Array, points: Array) -> Array:
    """Return Σ_j weights_ij (points_j − points_i), the slope of −|point_i − point_j|² / 2."""
    return weights @ points - weights.sum(axis=1, keepdims=True) * points

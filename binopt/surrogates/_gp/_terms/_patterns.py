"""The form that the terms on statistics of a whole pattern share."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._parameters import Array, Backward, Parameters
from binopt.surrogates._gp._term import Designs, Gradient, Term, scaled_exp


class Statistics(Protocol):
    def features(self, values: list[Array], theta: Array) -> tuple[Array, Array, Backward]:
        """Return p and l as (features, designs). The backward pass takes d_p stacked on d_l."""


class _Features(NamedTuple):
    smooth: Array
    linear: Array
    half_squares: Array  # of the smooth ones
    parts: list[tuple[Array, Array, Backward]]


class PatternTerm(Term):
    """``variance * exp(-|p - p'|² / 2 - site_precision * |s - s'|² / 2) + l·l'``.

    p and l are the smooth and the linear features of some statistics, and s the site features.
    """

    def __init__(self, statistics: Sequence[Statistics], parameters: Parameters) -> None:
        self._statistics, self.applies = statistics, bool(statistics)
        if self.applies:
            self._variance = parameters.scalar("log_variance", _priors.LOG_RBF_VARIANCE)
            prior = _priors.LOG_PATTERN_SITE_PRECISION
            self._site_precision = parameters.scalar("log_site_precision", prior)

    def cross(self, a: Designs, b: Designs) -> Array:
        total = a.cached(self._features).linear.T @ b.cached(self._features).linear
        total += a.cached(self._rbf, b)
        return total

    def diagonal(self, a: Designs) -> Array:
        linear = a.cached(self._features).linear
        return np.exp(a.theta[self._variance]) + np.einsum("fn,fn->n", linear, linear)

    def gradient(self, a: Designs, d_gram: Array, gradient: Gradient) -> None:
        d_exponent = d_gram * a.cached(self._rbf, a)
        totals = d_exponent.sum(axis=0)
        gradient.theta[self._variance] += totals.sum()
        d_distances = -np.exp(a.theta[self._site_precision]) * d_exponent
        gradient.theta[self._site_precision] += np.vdot(d_distances, a.site_distances(a))
        gradient.site_distances += d_distances
        for smooth, linear, backward in a.cached(self._features).parts:
            halves = smooth @ d_exponent - smooth * totals, linear @ d_gram
            backward(2 * np.vstack(halves), gradient.theta)

    def _features(self, a: Designs) -> _Features:
        parts = [each.features(a.values, a.theta) for each in self._statistics]
        smooth, linear = parts[0][:2]
        if len(parts) > 1:
            smooth, linear = np.vstack([p[0] for p in parts]), np.vstack([p[1] for p in parts])
        return _Features(smooth, linear, np.einsum("fn,fn->n", smooth, smooth) / 2, parts)

    def _rbf(self, a: Designs, b: Designs) -> Array:
        first, second = a.cached(self._features), b.cached(self._features)
        exponent = first.smooth.T @ second.smooth
        exponent -= first.half_squares[:, None]
        exponent -= second.half_squares
        exponent -= np.exp(a.theta[self._site_precision]) * a.site_distances(b)
        return scaled_exp(exponent, a.theta[self._variance])

"""The interface of a kernel term, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from binopt.surrogates._gp._encodings import Encoding
from binopt.surrogates._gp._parameters import Array, Backward, Parameters
from binopt.surrogates._gp._sites import Sites

MIN_EXPONENT = -30.0  # below it come denormal numbers, which are slow
T = TypeVar("T")


@dataclass(eq=False)
class Designs:
    """Some designs under one θ. What is computed from them is cached, and so shared by the terms.

    Attributes
    ----------
    values : list of ndarray of shape (n_sites, n_designs)
        For each block, the indices of its categories, or its numbers scaled from −1 to 1.
    theta : ndarray
        The hyperparameters. Terms compute in its precision.
    constants : dict
        A place for what does not depend on θ. It is kept between the steps of a fit.
    """

    values: list[Array]
    theta: Array
    site_map: Sites
    constants: dict[Any, Any] = field(default_factory=dict)
    _cache: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return int(self.values[0].shape[1])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}}

    def cached(self, function: Callable[..., T], *other: "Designs") -> T:
        """Return ``function(self)`` or ``function(self, other)``, computed only once."""
        key = (function, None) if other == (self,) else (function, *other)  # no reference cycle
        if key not in self._cache:
            self._cache[key] = function(self, *other)
        return self._cache[key]

    def forget_pairs(self) -> None:
        """Free what was cached for pairs of designs."""
        self._cache = {key: value for key, value in self._cache.items() if len(key) == 1}

    @property
    def sites(self) -> Array:
        """The site features s, of shape (n_designs, n_features) and about unit length."""
        return self.cached(_site_features)[0]

    @property
    def site_squares(self) -> Array:
        """s·s of each design."""
        return self.cached(_site_squares)

    def site_products(self, other: "Designs") -> Array:
        """Return s·s' for each pair."""
        return self.cached(_site_products, other)

    def site_distances(self, other: "Designs") -> Array:
        """Return ‖s − s'‖² / 2 for each pair: about the weighted share of sites that differ."""
        return self.cached(_site_distances, other)


@dataclass
class Gradient:
    """The gradient of the loss, to which each term adds its part.

    Attributes
    ----------
    theta : ndarray
        With respect to the hyperparameters.
    site_products, site_distances : ndarray of shape (n_designs, n_designs)
        With respect to these matrices of `Designs`. The kernel takes them back to θ.
    """

    theta: Array
    site_products: Array
    site_distances: Array

    def through_sites(self, a: Designs) -> Array:
        """Return the whole gradient in θ, by the chain rule through the site features."""
        sites, backward = a.cached(_site_features)
        d_sites = (self.site_products - self.site_distances) @ sites
        d_sites += self.site_distances.sum(axis=1, keepdims=True) * sites
        backward(2 * d_sites, self.theta)
        return self.theta


class Term(ABC):
    """One positive semi-definite summand of `GPRegressor`'s kernel.

    Parameters
    ----------
    blocks : list
        An encoding of each block of the space, with its `shape` and `n_sites`, and for categories
        `n_levels`.
    parameters : object
        ``parameters.scalar(name, prior)`` and ``parameters.vector(name, prior, size)`` declare
        hyperparameters with a `Normal` prior, and return their place in θ.

    Attributes
    ----------
    applies : bool
        False if the space has nothing for this term. The kernel then leaves it out.
    """

    applies = True

    @abstractmethod
    def __init__(self, blocks: list[Encoding], parameters: Parameters) -> None: ...

    @abstractmethod
    def cross(self, a: Designs, b: Designs) -> Array:
        """Return the covariances, of shape (len(a), len(b))."""

    @abstractmethod
    def diagonal(self, a: Designs) -> Array:
        """Return the variance of each design."""

    @abstractmethod
    def gradient(self, a: Designs, d_gram: Array, gradient: Gradient) -> None:
        """Add the gradient of ``sum(d_gram * cross(a, a))``, where `d_gram` is symmetric."""

    def gram(self, a: Designs) -> Array:
        """Return ``cross(a, a)`` in a fit, where an override can make use of `a.constants`."""
        return self.cross(a, a)


def scaled_exp(exponent: Array, log_factor: float) -> Array:
    """Return exp(exponent + log_factor), in place. An exponent above 0 is a rounding error."""
    np.exp(exponent.clip(MIN_EXPONENT, 0, out=exponent), out=exponent)
    exponent *= np.exp(log_factor)
    return exponent


def _site_features(a: Designs) -> tuple[Array, Backward]:
    return a.site_map.features(a.values, a.theta)


def _site_squares(a: Designs) -> Array:
    return np.vecdot(a.sites, a.sites)


def _site_products(a: Designs, b: Designs) -> Array:
    return a.sites @ b.sites.T


def _site_distances(a: Designs, b: Designs) -> Array:
    distances = a.site_squares[:, None] / 2 - a.site_products(b)
    distances += b.site_squares / 2
    return distances

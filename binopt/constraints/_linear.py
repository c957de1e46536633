"""Bounds on a weighted sum."""

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from binopt.constraints._base import Layout, Levels, Mask
from binopt.constraints._bounded import BoundedSum
from binopt.constraints._sums import Floats, Terms

_SINGLE_PRECISION = 2.0**-23
# 1, 1, 0 could be 0.5, 0.5, 0 rounded, but nobody means that. A term is taken to be known to this
# share of the whole sum or better.
_COARSEST_ROUNDING = 0.005


class Linear(BoundedSum):
    """Bounds on a weighted sum of a design's numbers.

    Parameters
    ----------
    coefficients : float, array-like or dict
        One for all sites, or one a site: in the shape of the block, or flat in the order of a row.
        A dict has them by the key of an entry or the name of a site, and leaves out the others.
    low, high : float, optional
        The least and the greatest sum, both inclusive, up to rounding.
    key : str, int or list, optional
        The entries of a dict or list space to sum over. By default, the whole design.

    Examples
    --------
    >>> from binopt.space import Real, Space
    >>> shares = Space(Real(0, 1, shape=4), constraints=[Linear(1, low=1, high=1)])
    >>> float(shares.rvs()[0].sum().round(9))
    1.0
    """

    def __init__(
        self,
        coefficients: ArrayLike | Mapping[str, ArrayLike],
        *,
        low: float | None = None,
        high: float | None = None,
        key: Any = None,
    ) -> None:
        self.coefficients: Any
        if not isinstance(coefficients, Mapping):
            self.coefficients = _checked_coefficients(coefficients)
        elif key is None and coefficients and all(isinstance(name, str) for name in coefficients):
            self.coefficients = {
                k: _checked_coefficients(v).tolist() for k, v in coefficients.items()
            }
        else:
            raise ValueError(
                f"A dict of coefficients needs text keys, and no key=; got {coefficients!r}."
            )
        super().__init__(low, high, key)

    def terms(self, layout: Layout) -> Terms:
        """Return the coefficient of each site."""
        weights = np.zeros(layout.n_sites)
        for sites, shape, given in self._parts(layout):
            if np.shape(given) not in ((), shape, sites.shape):
                raise ValueError(
                    f"{self!r} needs one coefficient, or one a site in the shape {shape}."
                )
            weights[sites] += np.ravel(given)
        for _, block, own in layout.entries:
            if block.is_number or not weights[own].any():
                continue
            values = block.values(np.arange(block.n_allowed)).tolist()
            if not all(isinstance(v, numbers.Real) and math.isfinite(v) for v in values):
                raise ValueError(
                    f"{self!r} needs numbers, but {block!r} holds other values. Name another entry "
                    "with key=, or use Count."
                )
        return Terms(weights, np.full(layout.n_sites, np.nan), *self.bounds)

    def _parts(self, layout: Layout) -> Iterator[tuple[Levels, tuple[int, ...], Any]]:
        """Yield groups of sites, each with its shape and its coefficients."""
        if not isinstance(self.coefficients, dict):
            entries = self.entries(layout)
            sites = np.r_[tuple(entry.sites for entry in entries)]
            yield (
                sites,
                entries[0].block.shape if len(entries) == 1 else sites.shape,
                self.coefficients,
            )
            return
        places: dict[Any, Any] = {name: ([i], ()) for i, name in enumerate(layout.site_names)}
        places |= {name: (np.r_[sites], block.shape) for name, block, sites in layout.entries}
        for name, given in self.coefficients.items():
            if name not in places:
                known = [entry.name for entry in layout.entries if isinstance(entry.name, str)]
                raise ValueError(
                    f"{self!r} names {name!r}, which is no entry or site of the space. It has "
                    f"{known or layout.site_names[:10]}."
                )
            yield np.array(places[name][0]), places[name][1], given

    def tolerates(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether each sum is within the bounds, up to the rounding of its reals."""
        weights, _, low, high = self.terms(layout)
        values, is_real = np.zeros(levels.shape), np.zeros(layout.n_sites, dtype=bool)
        for _, block, sites in layout.entries:
            if weights[sites].any():
                values[:, sites] = block.values(levels[:, sites])
                is_real[sites] = block.is_number and block.dtype == float
        is_real &= weights != 0
        totals, sizes = values @ weights, np.abs(values) @ np.abs(weights)
        misses = np.maximum(low - totals, totals - high)
        kept = misses <= 1e-14 * sizes
        if not kept.all():  # whatever may be proposed is tolerated
            kept |= layout.allows(levels) & self.holds(layout.nearest(levels), layout)
        if is_real.any():
            for index in np.flatnonzero(~kept):
                reals, factors = values[index, is_real], np.abs(weights[is_real])
                errors = np.minimum(factors * _half_units(reals), _COARSEST_ROUNDING * sizes[index])
                # A miss of exactly all the half units would need every value to be a rounded tie.
                slack = 0.999 * errors.sum() + _SINGLE_PRECISION * np.abs(reals) @ factors
                kept[index] = misses[index] < slack
        return np.asarray(kept)


def _half_units(values: Floats) -> Floats:
    """Return the largest rounding error of each value, judging by the digits of them all.

    They may have been written with equal decimal places or with equal significant digits.
    """
    texts = [f"{abs(value):.6e}".split("e") for value in values]  # as in single precision
    n_digits = np.array([len(digits.rstrip("0")) - 1 for digits, _ in texts])
    exponents = np.array([int(exponent) for _, exponent in texts])
    last_place = min(0, (exponents - n_digits + 1).min())
    last_digit = np.minimum(0, exponents - n_digits.max() + 1)
    return np.where(values == 0, 0, 10.0 ** np.maximum(last_place, last_digit) / 2)


def _checked_coefficients(given: Any) -> Floats:
    try:
        coefficients = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"coefficients must be numbers, not {given!r}.") from error
    if not np.isfinite(coefficients).all():
        raise ValueError(f"coefficients must be finite numbers, not {given!r}.")
    coefficients.flags.writeable = False
    return coefficients

"""Reflection and transmission of plane waves by planar stacks.

This is the characteristic matrix method (Born and Wolf, Principles of Optics, section 1.6).
u and v are the tangential fields: u is electric in TE and magnetic in TM. With q = n cos θ, a
medium has the admittance Y = q in TE and q / n² in TM, and a forward wave has v = Y u. A layer of
phase thickness δ = 2π q d / λ maps (u, v) from its back face to its front face by

    [[cos δ, −i sin δ / Y], [−i Y sin δ, cos δ]].

The matrix grows as exp(Im δ). That factor is tracked separately, so thick metal cannot overflow.
A "wave" is one wavelength, angle and polarization. Real and imaginary parts are stored as separate
rows of `_BLOCK` waves, so that the compiler vectorises the loops.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numba
import numpy as np
from numpy.typing import NDArray

from binopt._jit import cached_njit
from binopt.objectives._incoherent import Response, combine
from binopt.objectives._types import Complexes, Reals
from binopt.space import Levels

QUANTITIES = ("transmittance", "reflectance", "absorptance")

_BLOCK = 128  # waves that are computed together; their rows fit in the L1 cache
_RESCALE_EVERY = 32  # layers; in the stop band of a deep mirror the fields grow without bound

# Row numbers in a medium, a layer's matrix and the fields. A complex value takes two rows.
_CYCLES_PER_NM, _Y, _OVER_Y = 0, 2, 4
_COS, _SIN_OVER_Y, _Y_SIN, _DECAY = 0, 2, 4, 6
_U, _V, _POWER = 0, 2, 4

# Taylor coefficients, highest first. The library's sin and exp would not be vectorised.
_SIN_OVER_X = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(11))])
_COSINE = np.array([(-1) ** k / math.factorial(2 * k) for k in reversed(range(11))])
_EXPM1_OVER_X = np.array([1 / math.factorial(k + 1) for k in reversed(range(8))])

_inlined = numba.njit(inline="always")
_compiled = cached_njit(nogil=True, fastmath={"contract"}, error_model="numpy")


class StackSolver:
    """Solve any stack of given materials for a fixed set of incident plane waves.

    Parameters
    ----------
    indices : ndarray of shape (materials, wavelengths)
        The refractive index of each material that layers may hold.
    n_in, n_out : ndarray of shape (wavelengths,)
        The indices of the half-spaces. That of the incident medium is real.
    wavelengths_nm, angles_deg : ndarray
        One-dimensional. Each wavelength arrives at each angle.
    polarizations : sequence of {"TE", "TM"}
        Those to average over.
    coherent_nm : float
        Layers thicker than this are incoherent.
    common_nm : float, optional
        The thickness of every layer, if they all have the same. The matrices are then tabulated.
    """

    def __init__(
        self,
        indices: Complexes,
        *,
        n_in: Reals,
        n_out: Complexes,
        wavelengths_nm: Reals,
        angles_deg: Reals,
        polarizations: Sequence[str],
        coherent_nm: float,
        common_nm: float | None = None,
    ) -> None:
        self._coherent_nm = coherent_nm
        if not angles_deg.any():
            polarizations = ["TE"]  # at normal incidence the two are the same
        self.shape = (len(polarizations), len(angles_deg), len(wavelengths_nm))
        permittivity = np.vstack([indices, n_out, n_in])[:, None] ** 2
        q_in = n_in * np.cos(np.radians(angles_deg))[:, None]
        q = np.sqrt(permittivity - permittivity[-1] + q_in**2)
        q = q.real + 1j * np.abs(q.imag)  # the root that decays, even if k is −0.0
        q[q == 0] = 1e-100  # exactly at a critical angle, sin δ / Y is then its limit
        y = np.stack([q if kind == "TE" else q / permittivity for kind in polarizations], axis=1)
        cycles_per_nm = np.broadcast_to(q[:, None] / wavelengths_nm, y.shape)

        # The last two media are the half-spaces: the exit medium, then the incident one.
        self._media = _in_blocks([cycles_per_nm, y, 1 / y])
        self._is_lossless = np.array([not medium[:, 1::2].any() for medium in self._media])
        self._common_nm = common_nm
        self._table = _tabulate(self._media[: len(indices) if common_nm else 0], common_nm or 0.0)

    def solve(self, stacks: Levels, layers_nm: Reals, quantity: str) -> Reals:
        """Return one of `QUANTITIES` as (stacks, angles, wavelengths).

        `stacks` holds positions in ``indices``, the incident side first, and `layers_nm` has the
        thicknesses in the same shape, or in one row for all stacks.
        """
        thickest, kind = layers_nm.max(initial=0), QUANTITIES.index(quantity)
        if thickest <= self._coherent_nm:
            table = (
                self._table
                if layers_nm.min(initial=thickest) == thickest == self._common_nm
                else self._table[:0]
            )
            shares = _shares(stacks, layers_nm, self._media, self._is_lossless, table, kind)
            return self._average(shares)
        responses = map(self._response, stacks, np.broadcast_to(layers_nm, stacks.shape))
        shares = np.array([(f[-1], r, 1 - r - f[-1])[kind] for r, f in responses])
        return self._average(shares.clip(0, 1))

    def absorption(self, stack: Levels, layers_nm: Reals) -> Reals:
        """Return the power absorbed in each layer of one stack: (layers, angles, wavelengths)."""
        fluxes = self._response(stack, layers_nm).fluxes
        return self._average(np.maximum(fluxes[:-1] - fluxes[1:], 0))

    def _response(self, stack: Levels, layers_nm: Reals) -> Response:
        media = np.concatenate([[-1], stack, [-2]])
        depths = np.concatenate([[np.inf], layers_nm, [np.inf]])
        thick = [0, *(1 + np.flatnonzero(layers_nm > self._coherent_nm)), len(media) - 1]

        def group(first: int, last: int) -> Response:
            path = np.arange(first, last, np.sign(last - first))[1:]
            tables = self._media, self._is_lossless, media[first], media[last]
            return Response(*_face_fluxes(media[path], depths[path], *tables))

        forward = [group(first, last) for first, last in pairwise(thick)]
        backward = [group(last, first) for first, last in pairwise(thick[:-1])]
        attenuations = [
            np.exp(-4 * np.pi * depths[i] * self._media[media[i], :, _CYCLES_PER_NM + 1].ravel())
            for i in thick[1:-1]
        ]
        return combine(forward, backward, attenuations)

    def _average(self, shares: Reals) -> Reals:
        """Turn (n, waves) into (n, angles, wavelengths), by the mean over the polarizations."""
        shares = shares[:, : math.prod(self.shape)].reshape(len(shares), *self.shape)
        return shares[:, 0] if self.shape[0] == 1 else (shares[:, 0] + shares[:, 1]) / 2


def _in_blocks(quantities: list[Complexes]) -> Reals:
    """Lay out complex arrays of (media, ...) as real (media, blocks, rows, waves of a block)."""
    rows = np.stack([part for z in quantities for part in (z.real, z.imag)], axis=1)
    rows = rows.reshape(*rows.shape[:2], -1)
    rows = np.pad(rows, [(0, 0), (0, 0), (0, -rows.shape[2] % _BLOCK)], mode="edge")
    return np.ascontiguousarray(rows.reshape(*rows.shape[:2], -1, _BLOCK).swapaxes(1, 2))


@_compiled
def _tabulate(media: Reals, thickness_nm: float) -> Reals:
    shape = (*media.shape[:2], _DECAY + 1, _BLOCK)
    table = _aligned(shape[0] * shape[1] * shape[2]).reshape(shape)
    for material, block in np.ndindex(media.shape[:2]):
        _fill_matrix(table[material, block], media[material, block], thickness_nm, False)
    return table


@_compiled
def _shares(
    stacks: Levels,
    layers_nm: Reals,
    media: Reals,
    is_lossless: NDArray[np.bool_],
    table: Reals,
    quantity: int,
) -> Reals:
    """Propagate a transmitted wave of u = 1 back to the front face, and return T, R or A."""
    back, front = media[-2], media[-1]
    shares = np.empty((len(stacks), len(front) * _BLOCK))
    fields = _aligned(_POWER + 1)
    scratch = _aligned(_DECAY + 1)
    for block in range(len(front)):
        for stack in range(len(stacks)):
            _start(fields, back[block])
            for layer in range(stacks.shape[1] - 1, -1, -1):
                material = stacks[stack, layer]
                if len(table):
                    _apply_matrix(fields, table[material, block], is_lossless[material])
                else:
                    thickness_nm = layers_nm[stack % len(layers_nm), layer]
                    _fill_matrix(
                        scratch, media[material, block], thickness_nm, is_lossless[material]
                    )
                    _apply_matrix(fields, scratch, is_lossless[material])
                if layer % _RESCALE_EVERY == _RESCALE_EVERY - 1:
                    _rescale(fields)
            _power_share(shares[stack, block * _BLOCK :], fields, front[block, _Y], quantity)
    return shares


@_compiled
def _face_fluxes(
    stack: Levels,
    layers_nm: Reals,
    media: Reals,
    is_lossless: NDArray[np.bool_],
    front: int,
    back: int,
) -> tuple[Reals, Reals]:
    """Return R and the Poynting flux through each face of one stack, between any two media."""
    n_layers, n_blocks = len(stack), media.shape[1]
    reflectance = np.empty((n_blocks, _BLOCK))
    fluxes = np.empty((n_layers + 1, n_blocks, _BLOCK))
    factors = np.empty((n_layers + 1, _BLOCK))  # by which each layer scaled the power of the fields
    fields, matrix = _aligned(_POWER + 1), _aligned(_DECAY + 1)
    for block in range(n_blocks):
        _start(fields, media[back, block])
        for face in range(n_layers, -1, -1):
            if face < n_layers:
                medium = stack[face]
                _fill_matrix(matrix, media[medium, block], layers_nm[face], is_lossless[medium])
                _apply_matrix(fields, matrix, is_lossless[medium])
                if face % _RESCALE_EVERY == _RESCALE_EVERY - 1:
                    _rescale(fields)
            for w in range(_BLOCK):
                u, v = _get(fields, _U, w), _get(fields, _V, w)
                fluxes[face, block, w] = u.real * v.real + u.imag * v.imag
                factors[face, w], fields[_POWER, w] = fields[_POWER, w], 1.0
        scale = fields[_POWER]
        for w in range(_BLOCK):
            y, u, v = _get(media[front, block], _Y, w), _get(fields, _U, w), _get(fields, _V, w)
            # No wave arrives through a medium in which it is evanescent.
            inverse = 1 / _norm(y * u + v) if y.real > 0 else 0.0
            reflectance[block, w] = _norm(y * u - v) * inverse
            scale[w] = 4 * _norm(y) * inverse / max(y.real, 1e-300)
        for face in range(n_layers + 1):
            for w in range(_BLOCK):
                fluxes[face, block, w] *= scale[w]
                scale[w] *= factors[face, w]
    return reflectance.ravel(), fluxes.reshape(n_layers + 1, -1)


@_inlined
def _start(fields: Reals, medium: Reals) -> None:
    """Set the fields to a wave of u = 1 that leaves into `medium`."""
    for w in range(_BLOCK):
        y = _get(medium, _Y, w)
        _put(fields, _U, w, 1 + 0j)
        _put(fields, _V, w, y)
        fields[_POWER, w] = max(y.real, 0.0)


@_inlined
def _fill_matrix(matrix: Reals, medium: Reals, thickness_nm: float, is_lossless: bool) -> None:
    """Write cos δ, sin δ / Y and Y sin δ, each times exp(−Im δ), and that factor's square."""
    for w in range(_BLOCK):
        matrix[_COS, w], matrix[_COS + 1, w] = _cos_sin(medium[_CYCLES_PER_NM, w] * thickness_nm)
    for w in range(_BLOCK):
        matrix[_DECAY, w], matrix[_Y_SIN, w] = 1.0, 0.0
    if not is_lossless:
        for w in range(_BLOCK):
            exponent = -4 * math.pi * medium[_CYCLES_PER_NM + 1, w] * thickness_nm
            matrix[_DECAY, w], matrix[_Y_SIN, w] = _exp_expm1(exponent)
    for w in range(_BLOCK):
        cos, sin, sinh = matrix[_COS, w], matrix[_COS + 1, w], -matrix[_Y_SIN, w] / 2
        sine = complex(sin * (1 - sinh), cos * sinh)
        _put(matrix, _COS, w, complex(cos * (1 - sinh), -sin * sinh))
        _put(matrix, _SIN_OVER_Y, w, sine * _get(medium, _OVER_Y, w))
        _put(matrix, _Y_SIN, w, sine * _get(medium, _Y, w))


@_inlined
def _apply_matrix(fields: Reals, matrix: Reals, is_lossless: bool) -> None:
    """Multiply the fields by a layer's matrix. A lossless layer has a real δ: half the work."""
    if is_lossless:
        for w in range(_BLOCK):
            c, a, b = matrix[_COS, w], matrix[_SIN_OVER_Y, w], matrix[_Y_SIN, w]
            u, v = _get(fields, _U, w), _get(fields, _V, w)
            _put(fields, _U, w, complex(c * u.real + a * v.imag, c * u.imag - a * v.real))
            _put(fields, _V, w, complex(c * v.real + b * u.imag, c * v.imag - b * u.real))
    else:
        for w in range(_BLOCK):
            u, v, cos = _get(fields, _U, w), _get(fields, _V, w), _get(matrix, _COS, w)
            _put(fields, _U, w, cos * u - _times_i(_get(matrix, _SIN_OVER_Y, w) * v))
            _put(fields, _V, w, cos * v - _times_i(_get(matrix, _Y_SIN, w) * u))
            fields[_POWER, w] *= matrix[_DECAY, w]


@_inlined
def _rescale(fields: Reals) -> None:
    for w in range(_BLOCK):
        inverse = 1 / (_norm(_get(fields, _U, w)) + _norm(_get(fields, _V, w)))
        fields[_POWER, w] *= inverse
        for row in range(_POWER):
            fields[row, w] *= math.sqrt(inverse)


@_inlined
def _power_share(shares: Reals, fields: Reals, y_front: Reals, quantity: int) -> None:
    """Split the fields at the front face into the incident and the reflected wave."""
    for w in range(_BLOCK):
        y, u, v = y_front[w], _get(fields, _U, w), _get(fields, _V, w)
        yu = complex(y * u.real, y * u.imag)
        incident, reflected, transmitted = _norm(yu + v), _norm(yu - v), 4 * y * fields[_POWER, w]
        absorbed = max(incident - reflected - transmitted, 0.0)
        share = transmitted if quantity == 0 else reflected if quantity == 1 else absorbed
        shares[w] = min(share / incident, 1.0)


@_inlined
def _cos_sin(cycles: float) -> tuple[float, float]:
    half = math.pi * (cycles - np.rint(cycles))
    sin, cos = half * _polynomial(_SIN_OVER_X, half * half), _polynomial(_COSINE, half * half)
    return 1 - 2 * sin * sin, 2 * sin * cos


@_inlined
def _exp_expm1(x: float) -> tuple[float, float]:
    """Return exp(x) and exp(x) − 1 for x ≤ 0, both with a small relative error."""
    small = max(x, -750.0) / 1024
    expm1 = small * _polynomial(_EXPM1_OVER_X, small)
    exp = 1 + expm1
    for _ in range(10):
        exp, expm1 = exp * exp, expm1 * (2 + expm1)
    return (1 + expm1 if x > -1 else exp), expm1


@_inlined
def _polynomial(coefficients: Reals, x: float) -> float:
    total = 0.0
    for k in range(len(coefficients)):
        total = total * x + coefficients[k]
    return total


@_inlined
def _aligned(n_rows: int) -> Reals:
    """Return empty rows that start on a cache line, so that no vector straddles two."""
    spare = np.empty(n_rows * _BLOCK + 8)
    start = 8 - np.int64(spare.ctypes.data) % 64 // 8
    return spare[start : start + n_rows * _BLOCK].reshape(n_rows, _BLOCK)


@_inlined
def _get(rows: Reals, row: int, w: int) -> complex:
    return complex(rows[row, w], rows[row + 1, w])


@_inlined
def _put(rows: Reals, row: int, w: int, z: complex) -> None:
    rows[row, w], rows[row + 1, w] = z.real, z.imag


@_inlined
def _times_i(z: complex) -> complex:
    return complex(-z.imag, z.real)


@_inlined
def _norm(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag

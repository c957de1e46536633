"""The Dirichlet-to-Neumann map of a layer: from the fields on its faces to the normal fluxes.

Inside a layer the coefficients of the field obey P u'' = H u along the depth, with P and H sparse.
`modal_blocks` solves the eigenproblem of (H, P). With loss that is not Hermitian, and costs far
more than the rest of a solve. So `slab_blocks` makes the depth one finite element of high degree,
whose interior unknowns are removed by static condensation. In the eigenbasis of that element they
decouple, and each takes one sparse solve.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from binopt._jit import cached_njit
from binopt.objectives._elements import reference_element
from binopt.objectives._types import Complexes, Reals


def slab_blocks(
    h: Complexes, p: Complexes, thickness: float, degree: int
) -> tuple[Complexes, Complexes]:
    """Return the Dirichlet-to-Neumann blocks (near, far) of a layer.

    The flux out through a face is ``near @ u`` on that face plus ``far @ u`` on the other.
    """
    poles, couplings = _depth_modes(degree)
    h, p = h * thickness, p / thickness
    near, far = (_sparse_product(h, part) for part in _resolvent_sums(h, p, poles, couplings))
    return h / 3 + p - near, h / 6 - p - far


def modal_blocks(
    h: NDArray[Any], p: NDArray[Any], thickness: float
) -> tuple[Complexes, Complexes, int]:
    """Return the blocks (near, far) of one slice of a lossless layer, and the number of slices."""
    if not h.imag.any():  # at normal incidence; real arithmetic is three times as fast
        h, p = h.real, p.real
    squares, modes = eigh(h, p, check_finite=False)
    decay = np.sqrt(np.where(squares == 0, 1e-30, squares) + 0j)
    # The blocks have a pole where a slice holds a whole number of a mode's half-waves.
    half_waves, n_slices = decay.imag * thickness / np.pi, 1
    while np.any(np.abs(half_waves / n_slices - np.rint(half_waves / n_slices).clip(1)) < 1e-4):
        n_slices += 1
    exponents = decay * thickness / n_slices
    near = decay / np.tanh(exponents)
    far = 2 * decay * np.exp(-exponents) / np.expm1(-2 * exponents)  # −decay / sinh, no overflow
    fluxes = p @ modes
    near, far = (fluxes * factors.real @ fluxes.conj().T for factors in (near, far))
    return near, far, n_slices


@cache
def _depth_modes(degree: int) -> tuple[Reals, Reals]:
    """Return the eigenvalues of the interior, and how each mode couples a face to either face."""
    mass, _, stiffness = reference_element(degree)
    # The stiffness is the well-conditioned one of the two, so it goes on the right.
    inverse_poles, modes = eigh(mass[1:-1, 1:-1], stiffness[1:-1, 1:-1])
    overlaps = mass[[0, -1], 1:-1] @ modes
    return 1 / inverse_poles, overlaps[0] * overlaps / inverse_poles


@cached_njit(nogil=True, fastmath={"contract"})
def _resolvent_sums(h: Complexes, p: Complexes, poles: Reals, weights: Reals) -> Complexes:
    """Return Σ_j weights[i, j] (h + poles[j] p)⁻¹ h for each i."""
    n = len(h)
    sums = np.zeros((len(weights), n, n), dtype=np.complex128)
    matrix, solution = np.empty_like(h), np.empty_like(h)
    for j, pole in enumerate(poles):
        for row in range(n):
            for column in range(n):
                matrix[row, column] = h[row, column] + pole * p[row, column]
                solution[row, column] = h[row, column]
        _solve_in_place(matrix, solution)
        for i in range(len(weights)):
            _add_multiple(sums[i].ravel(), weights[i, j], solution.ravel())
    return sums


@cached_njit(nogil=True, fastmath={"contract"})
def _solve_in_place(matrix: Complexes, right: Complexes) -> None:
    """Gaussian elimination with row pivoting that skips zeros: O(n²) on a cyclic band."""
    n = len(matrix)
    for k in range(n):
        pivot = k  # a swap widens the band, so only a far larger entry is worth one
        for row in range(k + 1, n):
            if matrix[row, k] != 0 and _size(matrix[row, k]) > 10 * _size(matrix[pivot, k]):
                pivot = row
        if pivot != k:
            for column in range(n):
                matrix[k, column], matrix[pivot, column] = matrix[pivot, column], matrix[k, column]
                right[k, column], right[pivot, column] = right[pivot, column], right[k, column]
        inverse = 1 / matrix[k, k]
        for row in range(k + 1, n):
            if matrix[row, k] != 0:
                factor = -matrix[row, k] * inverse
                _add_multiple(matrix[row, k + 1 :], factor, matrix[k, k + 1 :])
                _add_multiple(right[row], factor, right[k])
    for k in range(n - 1, -1, -1):
        for column in range(k + 1, n):
            if matrix[k, column] != 0:
                _add_multiple(right[k], -matrix[k, column], right[column])
        inverse = 1 / matrix[k, k]
        for column in range(n):
            right[k, column] *= inverse


@cached_njit(nogil=True, fastmath={"contract"})
def _sparse_product(sparse: Complexes, dense: Complexes) -> Complexes:
    product = np.zeros_like(dense)
    for row in range(len(sparse)):
        for column in range(len(dense)):
            if sparse[row, column] != 0:
                _add_multiple(product[row], sparse[row, column], dense[column])
    return product


@numba.njit(inline="always")
def _add_multiple(target: Complexes, factor: complex, source: Complexes) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@numba.njit(inline="always")
def _size(z: complex) -> float:
    return abs(z.real) + abs(z.imag)

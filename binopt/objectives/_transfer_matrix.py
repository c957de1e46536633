"""Coherent transmittance of lossless planar stacks at normal incidence."""

import numba
import numpy as np

from binopt.objectives._material import Reals
from binopt.space import Levels

_BLOCK = 256  # wavelengths carried through the stack together, so that they stay in the L1 cache
_RESCALE_EVERY = 64  # layers; in the stop band of a deep mirror the fields grow without bound


def layer_matrices(indices: Reals, thickness_nm: float, wavelengths_nm: Reals) -> Reals:
    """Tabulate the characteristic matrix [[cos δ, −i sin δ / n], [−i n sin δ, cos δ]].

    `indices` is (materials, wavelengths). The result is (materials, 3, wavelengths), holding the
    three real numbers cos δ, sin δ / n and n sin δ.
    """
    phase = 2 * np.pi * indices * thickness_nm / wavelengths_nm
    return np.stack([np.cos(phase), np.sin(phase) / indices, np.sin(phase) * indices], axis=1)


@numba.njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def transmittances(stacks: Levels, matrices: Reals, n_in: Reals, n_out: Reals) -> Reals:
    """Return T as (stacks, wavelengths), for stacks of row numbers in `matrices`, lit side first.

    The fields (E, H) = (1, n_out) of the transmitted wave are carried back to the lit side.
    """
    n_stacks, n_layers = stacks.shape
    result = np.empty((n_stacks, len(n_in)))
    e_re, e_im = np.empty(_BLOCK), np.empty(_BLOCK)
    h_re, h_im = np.empty(_BLOCK), np.empty(_BLOCK)
    for stack in range(n_stacks):
        for start in range(0, len(n_in), _BLOCK):
            block = slice(start, start + _BLOCK)
            power, front, back = result[stack, block], n_in[block], n_out[block]
            size = len(power)
            for w in range(size):
                e_re[w], e_im[w], h_re[w], h_im[w] = 1.0, 0.0, back[w], 0.0
                power[w] = 4 * front[w] * back[w]
            for layer in range(n_layers - 1, -1, -1):
                matrix = matrices[stacks[stack, layer]]
                cos, sin_over_n, n_sin = matrix[0, block], matrix[1, block], matrix[2, block]
                for w in range(size):
                    c, a, b = cos[w], sin_over_n[w], n_sin[w]
                    er, ei, hr, hi = e_re[w], e_im[w], h_re[w], h_im[w]
                    e_re[w], e_im[w] = c * er + a * hi, c * ei - a * hr
                    h_re[w], h_im[w] = c * hr + b * ei, c * hi - b * er
                if layer % _RESCALE_EVERY == _RESCALE_EVERY - 1:
                    for w in range(size):
                        scale = 1 / (abs(e_re[w]) + abs(e_im[w]) + abs(h_re[w]) + abs(h_im[w]))
                        e_re[w], e_im[w] = scale * e_re[w], scale * e_im[w]
                        h_re[w], h_im[w] = scale * h_re[w], scale * h_im[w]
                        power[w] *= scale * scale
            for w in range(size):
                n = front[w]
                power[w] /= (n * e_re[w] + h_re[w]) ** 2 + (n * e_im[w] + h_im[w]) ** 2
    return result

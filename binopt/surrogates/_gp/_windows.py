"""A design seen through small windows, for objectives that add up local terms."""

import numpy as np

from binopt._jit import cached_njit
from binopt.surrogates._gp._channels import Categories
from binopt.surrogates._gp._priors import Array


class Windows:
    """A window of one shape at every site of a block, wrapping round its edges."""

    def __init__(self, channel: Categories, sides: Array) -> None:
        self._n_levels = channel.n_levels
        inside = np.indices(tuple(sides)).reshape(len(sides), -1, 1)
        places = np.indices(channel.shape).reshape(len(sides), 1, -1) + inside
        self._sites = np.ravel_multi_index(tuple(places), channel.shape, mode="wrap")

    def codes(self, levels: Array) -> Array:
        """Return a number for the contents of each window, as (windows, designs)."""
        levels = levels.astype(np.int16)
        codes = levels[self._sites[0]]
        for sites in self._sites[1:]:
            codes *= np.int16(self._n_levels % 2**14 | 1)  # odd, so that overflow forgets no site
            codes += levels[sites]
        return codes


def windows_of(channel: Categories) -> list[Windows]:
    """Return runs along the longest axis, pairs along the others, and a square if there is room."""
    if not channel.shape:
        return []
    longest, *others = np.eye(len(channel.shape), dtype=int)[np.argsort(channel.shape)[::-1]]
    extents = [longest, 2 * longest, *others, *(longest + axis for axis in others[:1])]
    if channel.n_levels == 2:
        extents.append(4 * longest)
    return [Windows(channel, extent + 1) for extent in extents if (extent < channel.shape).all()]


@cached_njit(nogil=True)
def add_matches(total: Array, codes: Array, others: Array, weight: Array) -> None:
    """Add `weight` for each window in which a design and another have the same contents.

    The counts are carried on from one design to the next, which in a search differs in few windows.
    """
    n = others.shape[1]
    padded = np.zeros((len(others), -(-n // 128) * 128), np.int16)  # leaves no scalar remainder
    padded[:, :n] = others
    counts = np.zeros(padded.shape[1], np.int16)
    for i in range(codes.shape[1]):
        for window in range(len(codes)):
            new, old = codes[window, i], codes[window, i - 1]
            if i == 0:
                for j in range(len(counts)):
                    counts[j] += np.int16(padded[window, j] == new)
            elif new != old:
                for j in range(len(counts)):
                    counts[j] += np.int16(padded[window, j] == new)
                    counts[j] -= np.int16(padded[window, j] == old)
        for j in range(n):
            total[i, j] += weight * np.float32(counts[j])

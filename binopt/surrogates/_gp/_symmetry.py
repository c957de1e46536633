"""The symmetries of a space: sites that rules tie together, and moves that `canonical` undoes."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from binopt.space import Space
from binopt.surrogates._gp._parameters import Array

MAX_IMAGES = 32  # the kernel's cost grows with their number
N_PROBES = 4  # random designs on which a move must leave the canonical form unchanged


class Symmetry(NamedTuple):
    """For each site the site that it copies; and a group of permutations of the sites."""

    sources: tuple[int, ...]
    group: tuple[tuple[int, ...], ...]


@lru_cache(maxsize=8)
def symmetry_of(space: Space) -> Symmetry | None:
    """Return the symmetries, if any. Shifts and reflections are found by trying `canonical`."""
    group = {tuple(range(space.n_sites))}
    if space.canonical is not None:
        rows = space.sample(N_PROBES, np.random.default_rng(0))
        for move in _moves(space):
            moved = space.encode(space.decode(rows)[:, move])
            if space.feasible(moved).all() and space.class_keys(moved) == space.class_keys(rows):
                group = _extended(group, move)
    if len(group) == 1 and len(space.free_sites) == space.n_sites:
        return None
    return Symmetry(tuple(space.source_sites.tolist()), tuple(sorted(group)))


def _moves(space: Space) -> Iterator[Array]:
    """Yield reflections, turns and cyclic shifts, each of all blocks of one shape together."""
    for shape in dict.fromkeys(block.shape for block in space.blocks if block.shape):
        sites = np.arange(np.prod(shape)).reshape(shape)
        images = [np.flip(sites, axis) for axis in (*range(len(shape)), None)]
        if len(shape) == 2 and shape[0] == shape[1]:
            images += [sites.T, np.rot90(sites)]
        images += [np.roll(sites, 1, axis) for axis in range(len(shape))]
        for image in images:
            move = np.arange(space.n_sites)
            for block, own in zip(space.blocks, space.site_slices, strict=True):
                if block.shape == shape:
                    move[own] = own.start + image.ravel()
            yield move


def _extended(group: set[tuple[int, ...]], move: Array) -> set[tuple[int, ...]]:
    """Return the group that `move` and `group` generate, or `group` if that is too large."""
    generators, larger, new = np.array([move, *group]), set(group), group
    while new and len(larger) <= MAX_IMAGES:
        new = {tuple(each) for old in new for each in np.array(old)[generators].tolist()} - larger
        larger |= new
    return larger if len(larger) <= MAX_IMAGES else group

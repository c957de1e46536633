"""A move that shifts a segment of a design along an axis, and so keeps its local pattern."""

import numpy as np

from binopt.space import Levels, Space


def slide(space: Space, levels: Levels, rng: np.random.Generator, short: bool = False) -> Levels:
    """Return `levels` with a segment of each shifted by one or two sites along an axis.

    The sites ahead of it are overwritten and those behind it repeated, so one layer of a stack
    grows as another shrinks. Blocks of one shape move together. With `short`, the lengths of the
    segments are about log-uniform. The result may break constraints.
    """
    axes = [(b.shape, axis, side) for b in space.blocks for axis, side in enumerate(b.shape)]
    weights = np.array([(side - 1) ** 2 for *_, side in axes])
    if not weights.any():
        return space.moves.mutate_levels(levels, rng, 1)
    shape, axis, side = axes[rng.choice(len(axes), p=weights / weights.sum())]
    lines = np.moveaxis(np.arange(np.prod(shape)).reshape(shape), axis, -1).reshape(-1, side)
    lines = lines[rng.integers(len(lines), size=len(levels))]
    start, stop = rng.integers(side, size=(2, len(levels), 1))
    if short:
        lengths = np.rint(np.abs(stop - start) ** rng.random(start.shape)).astype(int)
        stop = start + np.sign(stop - start) * lengths
    places = np.arange(side)
    inside = (places >= np.minimum(start, stop)) & (places <= np.maximum(start, stop))
    shift = np.where(start < stop, 1, -1) * (1 + (rng.random(start.shape) < 0.3))
    sources = places + inside * shift
    sources -= shift * ((sources < 0) | (sources >= side))

    levels, each = levels.copy(), np.arange(len(levels))[:, None]
    for block, sites in zip(space.blocks, space.site_slices, strict=True):
        if block.shape == shape:
            levels[each, sites.start + lines] = levels[each, sites.start + lines[each, sources]]
    return levels

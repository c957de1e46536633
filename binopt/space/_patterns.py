"""Draws and moves that use the shape of a space: sites next to each other often act together."""

import numpy as np
import scipy

from binopt.space._categories import Categorical
from binopt.space._space import Space
from binopt.space._types import Rows

LEAST_SITES = 8  # of a block that can hold a pattern
MAX_BLUR = 1.2  # sites
BIAS = 0.5  # towards some categories, in standard deviations of the field
MAX_FIELDS = 16


def patchy_rows(space: Space, n: int, rng: np.random.Generator) -> Rows:
    """Return at most `n` random feasible rows that differ in grain and in composition.

    Uniformly random designs all look alike from afar: fine-grained, with equal shares of each
    category. These show a model what coarser ones do too. Each site takes the category whose
    blurred random field is highest there.
    """
    levels = space.decode(space.sample(n, rng))
    for block, sites in zip(space.blocks, space.site_slices, strict=True):
        is_large = block.n_sites >= LEAST_SITES
        if isinstance(block, Categorical) and is_large and 1 < block.n_levels <= MAX_FIELDS:
            for design in levels:
                noise = rng.normal(size=(len(block.codes), *block.shape))
                blur = [0] + [rng.uniform(0, MAX_BLUR)] * len(block.shape)
                fields = scipy.ndimage.gaussian_filter(noise, blur).reshape(len(noise), -1)
                fields -= fields.mean(axis=1, keepdims=True)
                bias = BIAS * fields.std() * rng.normal(size=(len(fields), 1))
                design[sites] = (fields + bias).argmax(axis=0)
    return space.repair(space.encode(levels), rng)


def slide(space: Space, rows: Rows, rng: np.random.Generator, short: bool = False) -> Rows:
    """Return feasible `rows` with a stretch of each moved a site or two along an axis.

    The sites ahead of it are overwritten and those behind it repeated, so one layer of a stack
    grows as another shrinks. Blocks of one shape move together. With `short`, the lengths of the
    stretches are about even on a log scale.
    """
    axes = [(b.shape, axis, side) for b in space.blocks for axis, side in enumerate(b.shape)]
    odds = np.array([(side - 1) ** 2 for *_, side in axes])
    if not odds.any():
        return space.mutate(rows, rng)
    shape, axis, side = axes[rng.choice(len(axes), p=odds / odds.sum())]
    lines = np.moveaxis(np.arange(np.prod(shape)).reshape(shape), axis, -1).reshape(-1, side)
    lines = lines[rng.integers(len(lines), size=len(rows))]
    start, stop = rng.integers(side, size=(2, len(rows), 1))
    if short:
        lengths = np.rint(np.abs(stop - start) ** rng.random(start.shape)).astype(int)
        stop = start + np.sign(stop - start) * lengths
    places = np.arange(side)
    inside = (places >= np.minimum(start, stop)) & (places <= np.maximum(start, stop))
    shift = np.where(start < stop, 1, -1) * (1 + (rng.random(start.shape) < 0.3))
    sources = places + inside * shift
    sources -= shift * ((sources < 0) | (sources >= side))

    levels, each = space.decode(rows), np.arange(len(rows))[:, None]
    for block, sites in zip(space.blocks, space.site_slices, strict=True):
        if block.shape == shape:
            levels[each, sites.start + lines] = levels[each, sites.start + lines[each, sources]]
    return space.repair(space.encode(levels), rng, rows)

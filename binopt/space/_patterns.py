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

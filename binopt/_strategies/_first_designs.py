"""The designs that are evaluated before there is a model."""

from dataclasses import dataclass

import numpy as np
import scipy

from binopt._models import Data
from binopt._strategies import _policy as policy
from binopt.space import Block, Categorical, Levels, Rows, Space


@dataclass(frozen=True)
class FirstDesigns:
    """Random designs that cover the levels of each categorical factor evenly.

    With `patterns`, sequences and masks also vary in feature size and in composition. Uniformly
    random ones all have fine features and equal shares of each category.
    """

    patterns: bool

    def count(self, space: Space) -> int:
        """Return how many first designs a space needs: at least enough to try every level."""
        needs = [
            -(-block.n_allowed // block.n_sites) for block in space.blocks if _is_factor(block)
        ]
        needs.append(space.n_sites // 2 if self.patterns else 0)
        return max(policy.N_INITIAL, min(max(needs), policy.MAX_INITIAL))

    def propose(self, data: Data, pending: Rows, n: int, rng: np.random.Generator) -> Rows:
        space = data.space
        if not (self.patterns or any(map(_is_factor, space.blocks))):
            return data.rows[:0]  # the planner adds uniformly random designs
        levels = space.decode(space.sample(n, rng))
        known = space.decode(np.vstack([data.rows, pending]))
        for block, sites in zip(space.blocks, space.site_slices, strict=True):
            if _is_factor(block):
                levels[:, sites] = _least_used(block, known[:, sites], len(levels), rng)
            elif self.patterns and isinstance(block, Categorical) and block.n_allowed > 1:
                for design in levels:
                    design[sites] = _smooth_field(block, rng)
        return space.repair(space.encode(space.rules.coarsen(levels, rng)), rng)


def _is_factor(block: Block) -> bool:
    """Tell whether a block is a few separate choices, rather than a pattern."""
    is_small = block.n_sites < policy.LEAST_PATTERN_SITES
    return isinstance(block, Categorical) and (
        is_small or block.n_allowed > policy.MAX_PATTERN_LEVELS
    )


def _least_used(block: Block, known: Levels, n: int, rng: np.random.Generator) -> Levels:
    """Return `n` designs whose sites each take a level that has been used least at that site.

    Among those, a level that has been used least in the whole block comes first.
    """
    counts = np.array([np.bincount(site, minlength=block.n_levels) for site in known.T.astype(int)])
    counts = counts[:, : block.n_allowed]  # without the categories that only old trials have
    totals, levels = counts.sum(axis=0), np.empty((n, block.n_sites), dtype=int)
    for design, site in np.ndindex(levels.shape):
        level = np.lexsort([rng.random(len(totals)), totals, counts[site]])[0]
        levels[design, site] = level
        counts[site, level] += 1
        totals[level] += 1
    return levels


def _smooth_field(block: Block, rng: np.random.Generator) -> Levels:
    """Give each site the category whose blurred random field is highest there."""
    noise = rng.normal(size=(block.n_allowed, *block.shape))
    blur = [0] + [rng.uniform(0, policy.MAX_BLUR)] * len(block.shape)
    fields = scipy.ndimage.gaussian_filter(noise, blur).reshape(len(noise), -1)
    fields -= fields.mean(axis=1, keepdims=True)
    bias = policy.LEVEL_BIAS * fields.std() * rng.normal(size=(len(fields), 1))
    return (fields + bias).argmax(axis=0)
